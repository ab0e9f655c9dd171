/* Reading the messages of Claude Code that come both on its own stream and through its ACP adapter.
 * Owns nothing. */
#ifndef HOST_AGENT_DRIVERS_SHARED_CLAUDE_H
#define HOST_AGENT_DRIVERS_SHARED_CLAUDE_H

#include "host/agent/decode/meaning.h"

/* ---- Turns and tasks (claude_turn.c) ---- */

/* Ends a turn that is `finished`, unless it waits for a prompt or for subagents. */
void claude_end_if_over(struct conversation *talk);
gw_usage claude_usage(struct json usage);
bool claude_read_init(struct conversation *talk, struct json line);
bool claude_read_result(struct conversation *talk, struct json line);
bool claude_read_lifecycle(struct conversation *talk, struct json line);
bool claude_read_state(struct conversation *talk, struct json line);
bool claude_read_task_start(struct conversation *talk, struct json line);
bool claude_read_task_progress(struct conversation *talk, struct json line);
bool claude_read_task_end(struct conversation *talk, struct json line);

/* ---- Work that outlasts a turn (claude_background.c) ---- */

bool claude_read_background_tasks(struct conversation *talk, struct json line);
/* `outcome` is the "tool_use_result" of the call, which may be NULL. */
void claude_read_tool_outcome(struct conversation *talk, const gw_event *call, struct json outcome);

/* ---- Messages of the type "system" (claude_system.c) ---- */

bool claude_read_system(struct conversation *talk, struct json line);
/* Warns of each MCP server and plugin that an "init" lists as failed. */
void claude_warn_of_start(struct conversation *talk, struct json init);

#endif
