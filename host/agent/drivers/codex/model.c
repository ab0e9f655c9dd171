/* Codex's credentials. */
#include "host/agent/drivers/codex/codex.h"

static const gw_model_endpoint endpoints[] = {
    {"codex", NULL, VARIABLES(OPENAI_URL_VARIABLE),
     VARIABLES("CODEX_API_KEY", OPENAI_KEY_VARIABLE)},
    {"codex", NULL, VARIABLES(GATEWAY_URL_VARIABLE), VARIABLES(GATEWAY_KEY_VARIABLE)},
    {0},
};

const struct model_access codex_model = {
    .kinds = KINDS(&codex_key, &openai_key, &openai_by_gateway),
    .endpoints = endpoints,
    .usual_key = OPENAI_KEY_VARIABLE,
};
