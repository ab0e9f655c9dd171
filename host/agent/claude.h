/* What the two halves of the Claude Code driver share. */
#ifndef HOST_AGENT_CLAUDE_H
#define HOST_AGENT_CLAUDE_H

#include "host/agent/driver.h"

#define CLAUDE_HOST_SERVER "host" /* the MCP server that the host's tools appear under */

/* Those that its own interface takes too. */
void claude_add_options(const struct launch *launch, struct string_list *argv,
                        struct string_list *env);
bool claude_read_output(struct conversation *talk, struct json line);
void claude_read_input(struct conversation *talk, struct json line);
/* A retry or a compaction, which its ACP adapter passes on too. */
bool claude_read_notice(struct conversation *talk, struct json line);

#endif
