/* An agent for editors: it speaks the Agent Client Protocol, version 1, and each of its sessions is
 * one of a sandbox's. docs/reference/acp.md says what an editor gets.
 *
 * The caller carries the bytes both ways, usually over stdio. It owns the handle, and closes it
 * before its client. */
#ifndef GANGWAY_ACP_H
#define GANGWAY_ACP_H

#include "agent.h"
#include "sync.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_acp gw_acp;

#define GW_ACP_EDITOR_MCP                                                                          \
    0x1u /* run the editor's MCP servers on the host, for the agent to call                        \
          */

typedef struct gw_acp_options {
    size_t size;
    /* For each session. The editor names those and answers for them, so there can be no `session`,
     * `tools` or `approver`. `approve` is the mode that they begin in. */
    const gw_agent_options *agent;
    /* Unless NULL, the agent works in a copy of the editor's folder, synced around each turn. */
    const gw_sync_options *sync;
    /* May shorten, in place, a message of the library's before the editor gets it. */
    void (*reword)(char *message);
    uint64_t flags;
} gw_acp_options;

/* Checks the options, and does not wait. */
gw_code gw_acp_open(gw_client *client, const gw_acp_options *options, gw_acp **acp,
                    gw_error *error);
/* Turns that are running go on. CLIs that have nothing to do are stopped, which may take a few
 * seconds; their sessions can be loaded again all the same. */
void gw_acp_close(gw_acp *acp);

/* Takes the editor's next bytes, cut anywhere, and does not wait. What is wrong with a message is
 * the editor's to hear, so this fails only for lack of memory. */
gw_code gw_acp_write(gw_acp *acp, const void *data, size_t len, gw_error *error);
/* Gives the next whole lines for the editor, which hold until the next call of this function. The
 * sessions advance only in here, so keep calling. */
gw_code gw_acp_read(gw_acp *acp, const char **data, size_t *len, int timeout_ms, gw_error *error);

/* Whether a request or a turn is under way. If not, the sandbox may be left to expire. */
bool gw_acp_is_busy(const gw_acp *acp);

#ifdef __cplusplus
}
#endif

#endif
