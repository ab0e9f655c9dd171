/* Going on with a sandbox that an earlier process made, or began to make. The caller owns each
 * handle. */
#ifndef HOST_SANDBOX_TAKE_UP_H
#define HOST_SANDBOX_TAKE_UP_H

#include <gangway.h>

/* Among the flags of gw_sandbox_options: its network policy is set after its set-up. */
#define SANDBOX_CLOSES_LATER 0x80000000U

/* As gw_sandbox_open(), but of the providers it asks only that of `kind`. */
gw_code sandbox_find(gw_provider *provider, gw_sandbox_kind kind, const char *name,
                     gw_sandbox **sandbox, gw_error *error);
/* The same, and it asks none. */
gw_code sandbox_find_saved(gw_provider *provider, const char *name, gw_sandbox **sandbox,
                           gw_error *error);

/* False if its creation was cut short. */
bool sandbox_is_made(const gw_sandbox *sandbox);
/* Completes such a one. The options must be those that it was begun with. */
gw_code sandbox_finish_creating(gw_sandbox *sandbox, const gw_sandbox_options *options,
                                gw_error *error);

#endif
