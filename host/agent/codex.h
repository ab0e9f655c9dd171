/* What the two halves of the Codex driver share. */
#ifndef HOST_AGENT_CODEX_H
#define HOST_AGENT_CODEX_H

#include "host/agent/driver.h"

enum codex_step { CODEX_START, CODEX_INITIALIZED, CODEX_NOT_RESUMED, CODEX_OPENED };

/* The provider that takes its key from the environment, as the built-in one will not. */
#define CODEX_PROVIDER     "gangway"
#define CODEX_KEY_VARIABLE "OPENAI_API_KEY"

bool codex_read_output(struct conversation *talk, struct json line);
void codex_read_input(struct conversation *talk, struct json line);

#endif
