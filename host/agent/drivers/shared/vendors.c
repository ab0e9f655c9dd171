#include "host/agent/drivers/shared/vendors.h"

#include "protocol/base/json.h"

#define GATEWAY_URL "https://ai-gateway.vercel.sh"

/* ---- Anthropic ---- */

static const struct relay_api messages = {
    .base_path = "",
    .routes = VARIABLES("POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models"),
    .parameters = VARIABLES("beta=", "limit="),
    .headers = VARIABLES("anthropic-", "x-app", "x-claude-code-"),
};

const struct model_api anthropic_api = {"anthropic", ANTHROPIC_URL_VARIABLE, &messages, &messages};

static const struct companion anthropic[] = {{"ANTHROPIC_CUSTOM_HEADERS", ""}, {0}};

#define AT_ANTHROPIC ANTHROPIC_URL_VARIABLE, ANTHROPIC_URL, &anthropic_api, anthropic

const struct credential_kind anthropic_token = {"ANTHROPIC_AUTH_TOKEN", NULL, "authorization",
                                                AT_ANTHROPIC},
                             anthropic_key = {"ANTHROPIC_API_KEY", NULL, "x-api-key", AT_ANTHROPIC},
                             anthropic_by_gateway = {GATEWAY_KEY_VARIABLE,
                                                     "ANTHROPIC_AUTH_TOKEN",
                                                     "authorization",
                                                     GATEWAY_URL_VARIABLE,
                                                     GATEWAY_URL,
                                                     &anthropic_api,
                                                     NULL};

/* ---- OpenAI ---- */

/* The search comes first, to be left out: it also opens any page. */
static const char *const routes[] = {"POST /alpha/search", "POST /responses",
                                     "POST /responses/compact", "GET /models", NULL};
static const char *const parameters[] = {"client_version=", NULL};
static const char *const headers[] = {"openai-beta", "originator", "version",         "session_id",
                                      "session-id",  "thread-id",  "conversation_id", "x-codex-",
                                      "x-openai-",   NULL};
static const struct relay_api responses = {"/v1", routes, parameters, headers};
static const struct relay_api without_search = {"/v1", routes + 1, parameters, headers};

const struct model_api openai_api = {"openai", OPENAI_URL_VARIABLE, &responses, &without_search};

static const struct companion openai[] = {
    {"OPENAI_ORGANIZATION", "OpenAI-Organization: "},
    {"OPENAI_PROJECT", "OpenAI-Project: "},
    {0},
};

#define AT_OPENAI OPENAI_URL_VARIABLE, OPENAI_URL, &openai_api, openai

const struct credential_kind codex_key = {"CODEX_API_KEY", OPENAI_KEY_VARIABLE, "authorization",
                                          AT_OPENAI},
                             openai_key = {OPENAI_KEY_VARIABLE, NULL, "authorization", AT_OPENAI},
                             openai_by_gateway = {GATEWAY_KEY_VARIABLE,
                                                  OPENAI_KEY_VARIABLE,
                                                  "authorization",
                                                  GATEWAY_URL_VARIABLE,
                                                  GATEWAY_URL "/v1",
                                                  &openai_api,
                                                  NULL};

void put_codex_provider(struct buf *out, const char *key, const char *base_url,
                        const char *key_variable)
{
    json_open_object(out, key);
    json_put_text(out, "name", "Gangway");
    json_put_text(out, "base_url", base_url);
    json_put_text(out, "env_key", key_variable);
    json_put_text(out, "wire_api", "responses");
    /* As the built-in provider has them. */
    json_put_bool(out, "supports_standalone_web_search", true);
    json_open_object(out, "env_http_headers");
    json_put_text(out, "OpenAI-Organization", "OPENAI_ORGANIZATION");
    json_put_text(out, "OpenAI-Project", "OPENAI_PROJECT");
    json_close_object(out);
    json_close_object(out);
}
