/* What an owner does to a session from the page: a prompt, an interrupt or an undo. These can take
 * minutes, so each session that is acted on gets a thread, with a loop and a link of its own. After
 * a prompt that thread is the session's controller until the turn ends, as `gangway agent` would
 * be.
 *
 *   {"id", "session", "turn", "kind": "prompt", "text"}
 *   {"id", "session", "turn", "kind": "interrupt"}
 *   {"id", "session", "turn", "kind": "undo", "to", "dry_run", "files_only", "drop_others"}
 *
 * The page makes up the `id`, and an action is done once however often it is sent. `turn` is the
 * last that the page has seen: if another has begun since, the action is refused.
 *
 * The caller owns the struct and all that it points to, and fills in the public fields. */
#ifndef HOST_INSPECTOR_ACTIONS_H
#define HOST_INSPECTOR_ACTIONS_H

#include <gangway.h>

#include "protocol/base/buf.h"

struct actions {
    const char *box; /* a sandbox's name for `provider`, or else NULL for `bridge` */
    gw_provider_options provider;
    gw_client_options bridge;
    const char *const *credentials; /* these two as in gw_agent_options */
    const char *ledger;
    void (*reword)(char *message); /* turns the library's names for options into the user's */

    /* private */
    struct session_worker *workers;
    struct action *newest;
};

/* Does not wait. Begins the action unless it is known, and appends how it stands: {"done": false},
 * or {"done": true, "error", "warnings": [...], "changes": [{"kind", "path"}], "change_count"}. */
gw_code actions_take(struct actions *actions, const char *request, struct buf *out,
                     gw_error *error);
/* Gives up what is under way. Turns go on. */
void actions_end(struct actions *actions);

#endif
