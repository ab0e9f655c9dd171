/* Creating a sandbox: the checks and the first steps that all kinds share. They fill a new handle,
 * which the caller must close whatever happens. */
#ifndef HOST_SANDBOX_CREATE_H
#define HOST_SANDBOX_CREATE_H

#include "host/sandbox/handle.h"

/* Checks the options, and notes them in the handle. */
gw_code create_plan(gw_sandbox *sandbox, const struct sandbox_kind *kind,
                    const gw_sandbox_options *options, gw_error *error);
/* The same, and saves the name. From here on, closing the handle destroys what has been made. */
gw_code create_begin(gw_sandbox *sandbox, const struct sandbox_kind *kind,
                     const gw_sandbox_options *options, gw_error *error);

/* Whether a box may have this "NAME=value" of ours: enough to find programs and read text. No
 * credential of the user's comes along unasked. */
bool create_inherits(const char *variable);
/* Whether they name a template, a lifetime or the like, which other providers ignore. */
bool create_asks_for_e2b(const gw_sandbox_options *options);
/* Runs setup commands as jobs, so that destroying the sandbox ends what they leave running. */
gw_code create_run_setup(gw_sandbox *sandbox, const char *const *commands, gw_error *error);

/* The error for a setup command that has failed, with the end of what it printed. */
gw_code fail_setup(gw_error *error, const char *command, int status, const char *out,
                   const char *err);

#endif
