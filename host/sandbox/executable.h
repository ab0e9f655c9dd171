/* The bridge that the library carries, and the machines that can run it. Owns nothing. */
#ifndef HOST_SANDBOX_EXECUTABLE_H
#define HOST_SANDBOX_EXECUTABLE_H

#include "host/link/error.h"

/* `system` and `machine` are as uname reports them; `where` names the machine in the error. */
gw_code executable_check_fit(const char *system, const char *machine, const char *where,
                             gw_error *error);

#endif
