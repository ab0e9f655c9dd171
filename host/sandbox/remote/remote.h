/* Remote sandboxes: a folder and a bridge with no port, in any Linux box that a command leads into.
 * These are the operations that ssh.c and exec.c share. A sandbox owns its folder there, and
 * nothing else. */
#ifndef HOST_SANDBOX_REMOTE_REMOTE_H
#define HOST_SANDBOX_REMOTE_REMOTE_H

#include "host/sandbox/remote/way.h"

extern const struct remote_kind ssh_kind, exec_kind;

/* For a kind's own `plan` and `is_complete` to end in. */
gw_code remote_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
bool remote_is_complete(const struct saved *saved);

gw_code remote_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
gw_code remote_destroy(gw_sandbox *sandbox, gw_error *error);
gw_code remote_locate(gw_sandbox *sandbox, uint16_t port, gw_error *error);
gw_code remote_route(gw_sandbox *sandbox, struct route *route, gw_error *error);
gw_code remote_attend(gw_sandbox *sandbox, gw_error *error);
gw_code remote_refresh(gw_sandbox *sandbox, gw_error *error);
gw_code remote_list(struct sandbox_listing *listing, const struct sandbox_kind *kind,
                    gw_error *error);
gw_code remote_revive(gw_sandbox *sandbox, gw_error *error);
gw_code remote_stop(gw_sandbox *sandbox, gw_error *error);
gw_code remote_replace(gw_sandbox *sandbox, gw_error *error);

#define REMOTE_OPERATIONS                                                                          \
    .create = remote_create, .destroy = remote_destroy, .locate = remote_locate,                   \
    .route = remote_route, .attend = remote_attend, .refresh = remote_refresh,                     \
    .list = remote_list, .revive = remote_revive, .stop_bridge = remote_stop,                      \
    .replace_bridge = remote_replace

#endif
