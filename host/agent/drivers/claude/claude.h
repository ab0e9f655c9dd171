/* What the parts of the Claude Code driver share. */
#ifndef HOST_AGENT_DRIVERS_CLAUDE_CLAUDE_H
#define HOST_AGENT_DRIVERS_CLAUDE_CLAUDE_H

#include "host/agent/drivers/driver.h"

#define CLAUDE_HOST_SERVER "host" /* the MCP server that the host's tools appear under */

/* Those that its own interface takes too. */
void claude_add_options(const struct launch *launch, struct string_list *argv,
                        struct string_list *env);
bool claude_read_output(struct conversation *talk, struct json line);
void claude_read_input(struct conversation *talk, struct json line);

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

/* ---- Messages of the type "system" (claude_system.c) ---- */

/* Its ACP adapter passes some of them on too. */
bool claude_read_system(struct conversation *talk, struct json line);
/* Warns of each MCP server and plugin that an "init" lists as failed. */
void claude_warn_of_start(struct conversation *talk, struct json init);

#endif
