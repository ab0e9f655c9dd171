/* Claude Code's credentials. */
#include "host/agent/drivers/claude/claude.h"
#include "host/agent/drivers/shared/vendors.h"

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

static const struct credential_kind at_bedrock = {"CLAUDE_CODE_USE_BEDROCK", .companions = bedrock},
                                    at_vertex = {"CLAUDE_CODE_USE_VERTEX", .companions = vertex},
                                    subscription = {"CLAUDE_CODE_OAUTH_TOKEN",
                                                    .url_variable = ANTHROPIC_URL_VARIABLE,
                                                    .default_url = ANTHROPIC_URL,
                                                    .api = &anthropic_api};

static const gw_model_endpoint endpoints[] = {
    {"claude", "CLAUDE_CODE_USE_BEDROCK",
     VARIABLES("ANTHROPIC_BEDROCK_*BASE_URL", "AWS_ENDPOINT_URL*"),
     VARIABLES("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY")},
    {"claude", "CLAUDE_CODE_USE_VERTEX", VARIABLES("ANTHROPIC_VERTEX_BASE_URL"),
     VARIABLES("GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_USE_VERTEX")},
    {"claude", NULL, VARIABLES(ANTHROPIC_URL_VARIABLE),
     VARIABLES("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")},
    {"claude", NULL, VARIABLES(ANTHROPIC_URL_VARIABLE), VARIABLES("ANTHROPIC_CUSTOM_HEADERS")},
    {"claude", NULL, VARIABLES(GATEWAY_URL_VARIABLE), VARIABLES(GATEWAY_KEY_VARIABLE)},
    {0},
};

const struct model_access claude_model = {
    /* The order is Claude Code's own. */
    .kinds = KINDS(&at_bedrock, &at_vertex, &anthropic_token, &anthropic_key, &subscription,
                   &anthropic_by_gateway),
    .endpoints = endpoints,
    .usual_key = "ANTHROPIC_API_KEY",
    .other_keys = " (or ANTHROPIC_AUTH_TOKEN, or CLAUDE_CODE_OAUTH_TOKEN)",
};
