/* What the drivers for the Agent Client Protocol share: that for any agent, and OpenCode's. */
#ifndef HOST_AGENT_DRIVERS_ACP_ACP_H
#define HOST_AGENT_DRIVERS_ACP_ACP_H

#include "host/agent/decode/meaning.h"
#include "host/agent/drivers/shared/lines.h"
#include "host/agent/drivers/shared/vendors.h"

extern const struct driver acp_driver, opencode_driver;

#define ACP_VERSION  1
#define ACP_LEFT_OUT "gangway/leftOut" /* in a new session's "_meta": names of MCP servers */

/* talk->offers holds the agent's capabilities until ACP_OPENED, and then the session's settings. */
enum acp_step {
    ACP_START,
    ACP_INITIALIZED,
    ACP_LOGIN_WANTED,
    ACP_LOGGED_IN,
    ACP_NOT_RESUMED,
    ACP_OPENED,
    ACP_MODE_SET,
    ACP_MODEL_SET,
    ACP_EFFORT_SET
};

/* The id of a prompt's reply ends a turn. The steps are those of Claude's adapter. */
#define ACP_CUES                                                                                   \
    .input_cues = {.begin = {"\"method\":\"session/prompt\""}},                                    \
    .output_cues = {.step = {"\"subtype\":\"task_notification\"", "\"subtype\":\"success\""},      \
                    .end = {"\"prompt-"}}

/* ---- What we say (acp.c), and what lines mean (read.c): the members of a driver ---- */

bool acp_greet(const struct conversation *talk, const struct cli_launch *launch, struct buf *out);
void acp_prompt(const struct conversation *talk, const struct cli_launch *launch,
                const struct prompt *prompt, struct buf *out);
bool acp_interrupt(const struct conversation *talk, const char *nonce, struct buf *out);
void acp_answer(const struct cli_request *request, const struct cli_launch *launch,
                const struct cli_answer *answer, struct buf *out);
/* `agent` is the driver's name. */
bool acp_read_output(struct conversation *talk, struct json line, const char *agent);
void acp_read_input(struct conversation *talk, struct json line);

/* ---- What the adapters for Claude Code and Codex need, and add (adapters.c) ---- */

const char *adapters_objection(const gw_agent_options *options);
void adapters_command(const struct conversation *talk, const struct cli_launch *launch,
                      struct string_list *argv, struct string_list *env);
/* Writes a member of a new session's "_meta". */
void put_claude_options(struct buf *out);
/* A message that Claude's adapter passes on from Claude Code. */
bool read_claude_message(struct conversation *talk, struct json message);
/* Takes what is Codex's own from an update. False if that leaves more to be read. */
bool read_codex_update(struct conversation *talk, struct json update);

/* ---- Settings that an agent takes as JSON in a variable (variables.c) ---- */

/* The value in the last "NAME=value" of the list, or NULL. */
const char *variable_in(const char *const *env, const char *name);
/* True also if the variable is not there. */
bool holds_object(const char *const *env, const char *name);
/* Adds the variable, with `ours` laid over any object that `env` has in it. Frees `ours`. */
void add_settings(struct string_list *env, const char *name, struct buf *ours);

#endif
