/* What the parts of the Codex driver share. */
#ifndef HOST_AGENT_DRIVERS_CODEX_CODEX_H
#define HOST_AGENT_DRIVERS_CODEX_CODEX_H

#include "host/agent/decode/meaning.h"
#include "host/agent/drivers/shared/lines.h"
#include "host/agent/drivers/shared/vendors.h"

extern const struct driver codex_driver;
extern const struct model_access codex_model;
extern const struct cli_tui codex_tui;
extern const struct cli_wrap codex_wrap;

enum codex_step { CODEX_START, CODEX_INITIALIZED, CODEX_NOT_RESUMED, CODEX_OPENED };

bool codex_read_output(struct conversation *talk, struct json line);
void codex_read_input(struct conversation *talk, struct json line);
bool codex_read_exec_output(struct conversation *talk, struct json line);
gw_usage codex_exec_usage(struct json counts);

/* ---- What each notification means (notify.c) ---- */

bool codex_read_notification(struct conversation *talk, const char *method, struct json params);

/* ---- Threads and turns (turn.c) ---- */

bool codex_is_own_thread(const struct conversation *talk, struct json params);
/* The subagent whose thread the message is about, or NULL. */
struct subagent *codex_subagent(const struct conversation *talk, struct json params);
/* The call that started that subagent, or NULL. */
const char *codex_parent_id(const struct conversation *talk, struct json params);
/* False for what trails an interrupted turn, or belongs to a thread that we do not follow. */
bool codex_is_current(const struct conversation *talk, struct json params);

bool codex_read_prompt_reply(struct conversation *talk, struct json line);
bool codex_read_turn_started(struct conversation *talk, struct json params);
bool codex_read_turn_completed(struct conversation *talk, struct json params);
void codex_read_remnant(struct conversation *talk, const char *text, size_t len);
bool codex_read_thread_status(struct conversation *talk, struct json params);
bool codex_read_usage(struct conversation *talk, struct json params);
bool codex_read_error(struct conversation *talk, struct json params);

/* ---- Items (items.c) ---- */

bool codex_read_item_started(struct conversation *talk, struct json params);
bool codex_read_item_completed(struct conversation *talk, struct json params);
bool codex_read_text(struct conversation *talk, struct json params);
bool codex_read_reasoning(struct conversation *talk, struct json params);

#endif
