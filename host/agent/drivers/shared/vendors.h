/* The APIs of Anthropic and OpenAI, and the keys to them, which several agents take. All are
 * constants. */
#ifndef HOST_AGENT_DRIVERS_SHARED_VENDORS_H
#define HOST_AGENT_DRIVERS_SHARED_VENDORS_H

#include "host/agent/drivers/model.h"
#include "protocol/base/buf.h"

#define ANTHROPIC_URL          "https://api.anthropic.com"
#define ANTHROPIC_URL_VARIABLE "ANTHROPIC_BASE_URL"
#define OPENAI_URL             "https://api.openai.com/v1"
#define OPENAI_URL_VARIABLE    "OPENAI_BASE_URL"
#define OPENAI_KEY_VARIABLE    "OPENAI_API_KEY"

/* Vercel's AI Gateway, which serves both APIs. */
#define GATEWAY_KEY_VARIABLE "AI_GATEWAY_API_KEY"
#define GATEWAY_URL_VARIABLE "AI_GATEWAY_BASE_URL"

extern const struct model_api anthropic_api, openai_api;
extern const struct credential_kind anthropic_token, anthropic_key, anthropic_by_gateway;
extern const struct credential_kind codex_key, openai_key, openai_by_gateway;

/* Codex's provider that takes its key from the environment, as the built-in one will not. */
#define CODEX_PROVIDER "gangway"

/* Writes its definition, as an object. */
void put_codex_provider(struct buf *out, const char *key, const char *base_url,
                        const char *key_variable);

#endif
