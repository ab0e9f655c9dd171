/* Claude Code's credentials, and Anthropic's API. */
#include "host/agent/drivers/claude/claude.h"

#define ANTHROPIC_URL "https://api.anthropic.com"
#define URL_VARIABLE  "ANTHROPIC_BASE_URL"

static const struct companion bedrock[] = {
    {.variable = "AWS_REGION"},
    {.variable = "AWS_DEFAULT_REGION"},
    {.variable = "AWS_ACCESS_KEY_ID"},
    {.variable = "AWS_SECRET_ACCESS_KEY"},
    {.variable = "AWS_SESSION_TOKEN"},
    {.variable = "AWS_BEARER_TOKEN_BEDROCK"},
    {.variable = "ANTHROPIC_BEDROCK_BASE_URL"},
    {.variable = "CLAUDE_CODE_SKIP_BEDROCK_AUTH"},
    {0},
};
static const struct companion vertex[] = {
    {.variable = "CLOUD_ML_REGION"},
    {.variable = "ANTHROPIC_VERTEX_PROJECT_ID"},
    {.variable = "ANTHROPIC_VERTEX_BASE_URL"},
    {.variable = "CLAUDE_CODE_SKIP_VERTEX_AUTH"},
    {0},
};
static const struct companion anthropic[] = {{"ANTHROPIC_CUSTOM_HEADERS", ""}, {0}};

/* The order is Claude Code's own. */
static const struct credential_kind kinds[] = {
    {"CLAUDE_CODE_USE_BEDROCK", .companions = bedrock},
    {"CLAUDE_CODE_USE_VERTEX", .companions = vertex},
    {"ANTHROPIC_AUTH_TOKEN", NULL, "authorization", URL_VARIABLE, ANTHROPIC_URL, anthropic},
    {"ANTHROPIC_API_KEY", NULL, "x-api-key", URL_VARIABLE, ANTHROPIC_URL, anthropic},
    {"CLAUDE_CODE_OAUTH_TOKEN", NULL, NULL, URL_VARIABLE, ANTHROPIC_URL, NULL},
    {GATEWAY_KEY_VARIABLE, "ANTHROPIC_AUTH_TOKEN", "authorization", GATEWAY_URL_VARIABLE,
     GATEWAY_URL, NULL},
    {0},
};

static const gw_model_endpoint endpoints[] = {
    {"claude", "CLAUDE_CODE_USE_BEDROCK",
     VARIABLES("ANTHROPIC_BEDROCK_*BASE_URL", "AWS_ENDPOINT_URL*"),
     VARIABLES("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY")},
    {"claude", "CLAUDE_CODE_USE_VERTEX", VARIABLES("ANTHROPIC_VERTEX_BASE_URL"),
     VARIABLES("GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_USE_VERTEX")},
    {"claude", NULL, VARIABLES(URL_VARIABLE),
     VARIABLES("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")},
    {"claude", NULL, VARIABLES(URL_VARIABLE), VARIABLES("ANTHROPIC_CUSTOM_HEADERS")},
    {"claude", NULL, VARIABLES(GATEWAY_URL_VARIABLE), VARIABLES(GATEWAY_KEY_VARIABLE)},
    {0},
};

static const char *const routes[] = {"POST /v1/messages", "POST /v1/messages/count_tokens",
                                     "GET /v1/models", NULL};
static const char *const parameters[] = {"beta=", "limit=", NULL};
static const char *const headers[] = {"anthropic-", "x-app", "x-claude-code-", NULL};
static const struct relay_api api = {"", routes, parameters, headers};

const struct model_access claude_model = {
    .kinds = kinds,
    .endpoints = endpoints,
    .usual_key = "ANTHROPIC_API_KEY",
    .other_keys = " (or ANTHROPIC_AUTH_TOKEN, or CLAUDE_CODE_OAUTH_TOKEN)",
    .url_variable = URL_VARIABLE,
    .api = &api,
    .offline_api = &api,
};
