/* Codex's credentials, and OpenAI's API. */
#include "host/agent/drivers/codex/codex.h"

#define OPENAI_URL   "https://api.openai.com/v1"
#define URL_VARIABLE "OPENAI_BASE_URL"

static const struct companion openai[] = {
    {"OPENAI_ORGANIZATION", "OpenAI-Organization: "},
    {"OPENAI_PROJECT", "OpenAI-Project: "},
    {0},
};

static const struct credential_kind kinds[] = {
    {"CODEX_API_KEY", CODEX_KEY_VARIABLE, "authorization", URL_VARIABLE, OPENAI_URL, openai},
    {"OPENAI_API_KEY", NULL, "authorization", URL_VARIABLE, OPENAI_URL, openai},
    {GATEWAY_KEY_VARIABLE, CODEX_KEY_VARIABLE, "authorization", GATEWAY_URL_VARIABLE,
     GATEWAY_URL "/v1", NULL},
    {0},
};

static const gw_model_endpoint endpoints[] = {
    {"codex", NULL, VARIABLES(URL_VARIABLE), VARIABLES("CODEX_API_KEY", "OPENAI_API_KEY")},
    {"codex", NULL, VARIABLES(GATEWAY_URL_VARIABLE), VARIABLES(GATEWAY_KEY_VARIABLE)},
    {0},
};

/* The search comes first, to be left out: it also opens any page. */
static const char *const routes[] = {"POST /alpha/search", "POST /responses",
                                     "POST /responses/compact", "GET /models", NULL};
static const char *const parameters[] = {"client_version=", NULL};
static const char *const headers[] = {"openai-beta", "originator", "version",         "session_id",
                                      "session-id",  "thread-id",  "conversation_id", "x-codex-",
                                      "x-openai-",   NULL};
static const struct relay_api api = {"/v1", routes, parameters, headers};
static const struct relay_api api_without_search = {"/v1", routes + 1, parameters, headers};

const struct model_access codex_model = {
    .kinds = kinds,
    .endpoints = endpoints,
    .usual_key = "OPENAI_API_KEY",
    .url_variable = URL_VARIABLE,
    .api = &api,
    .offline_api = &api_without_search,
};
