/* The bridges that the library carries, the machines that can run them, and what one prints at its
 * launch. Owns nothing. */
#ifndef HOST_SANDBOX_EXECUTABLE_H
#define HOST_SANDBOX_EXECUTABLE_H

#include "host/core/error.h"

struct executable {
    const void *data;
    size_t size;
};

/* `system` and `machine` are as uname reports them; `where` names the machine in the error. */
gw_code executable_for(struct executable *bridge, const char *system, const char *machine,
                       const char *where, gw_error *error);
gw_code executable_for_here(struct executable *bridge, gw_error *error);
/* Its SHA-256 in hex, which is worked out once in a process. */
const char *executable_hash(struct executable bridge);
/* Puts this machine's at `path`, unless it is there. */
gw_code executable_install_here(const char *path, gw_error *error);

#define BRIDGE_EXIT_NOT_RUNNING 3 /* from its commands authorize, status and stop */

struct bridge_report {
    uint16_t port; /* 0 if it has none */
    uint64_t pid;
    char version[32]; /* or "" */
};

/* Reads the last line of `output`, since a login profile may print before it. */
bool bridge_report_read(struct bridge_report *report, const char *output);

#endif
