/* Bringing the bridge up, in order, and running it. */
#ifndef BRIDGE_SERVE_H
#define BRIDGE_SERVE_H

#include "bridge/clients/rpc.h"

struct serve_options {
    const char *bind, *state_dir, *token_sha256;
    uint64_t port, job_quota, total_quota; /* a quota of 0 means the default */
    uint64_t orphan_timeout_s;
    bool has_no_port, daemon, replace;
};

/* The table of each service, and then NULL. */
extern const struct op *const served_ops[];

/* Returns only if the bridge could not start. */
void serve(const struct serve_options *options, const char *argv0, struct fault *fault);

#endif
