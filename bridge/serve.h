/* Bringing the bridge up, in order, and running it. */
#ifndef BRIDGE_SERVE_H
#define BRIDGE_SERVE_H

#include "protocol/fault.h"

struct settings {
    const char *bind, *state_dir, *token_sha256;
    uint64_t port, job_quota, total_quota; /* a quota of 0 means the default */
    bool daemon;
};

/* Returns only if the bridge could not start. */
void serve(const struct settings *settings, const char *argv0, struct fault *fault);

#endif
