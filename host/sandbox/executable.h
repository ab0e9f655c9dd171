/* The bridge that the library carries, the machines that can run it, and what it prints at its
 * launch. Owns nothing. */
#ifndef HOST_SANDBOX_EXECUTABLE_H
#define HOST_SANDBOX_EXECUTABLE_H

#include "host/core/error.h"

/* `system` and `machine` are as uname reports them; `where` names the machine in the error. */
gw_code executable_check_fit(const char *system, const char *machine, const char *where,
                             gw_error *error);

#define BRIDGE_EXIT_NOT_RUNNING 3 /* from its commands authorize, status and stop */

struct bridge_report {
    uint16_t port;
    uint64_t pid;
    char version[32]; /* or "" */
};

/* Reads the last line of `output`, since a login profile may print before it. */
bool bridge_report_read(struct bridge_report *report, const char *output);

#endif
