/* What the parts of the Claude Code driver share. */
#ifndef HOST_AGENT_DRIVERS_CLAUDE_CLAUDE_H
#define HOST_AGENT_DRIVERS_CLAUDE_CLAUDE_H

#include "host/agent/decode/meaning.h"
#include "host/agent/drivers/shared/lines.h"

extern const struct driver claude_driver;
extern const struct model_access claude_model;
extern const struct cli_tui claude_tui;
extern const struct cli_wrap claude_wrap;

#define CLAUDE_HOST_SERVER "host" /* the MCP server that the host's tools appear under */

/* Those that its own interface takes too. */
void claude_add_options(const struct cli_launch *launch, struct string_list *argv,
                        struct string_list *env);
bool claude_read_output(struct conversation *talk, struct json line);
void claude_read_input(struct conversation *talk, struct json line);

/* ---- Files, edits, plans and the context (detail.c) ---- */

/* For gw_event.locations. */
const char *claude_locate_call(struct conversation *talk, struct json input);
/* `outcome` is the "tool_use_result" of the call, which may be NULL. */
void claude_read_detail(struct conversation *talk, const gw_event *call, struct json outcome);
bool claude_read_result_and_context(struct conversation *talk, struct json line);

#endif
