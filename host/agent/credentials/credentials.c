#include "host/agent/credentials/credentials.h"

#include <string.h>

#include "host/agent/drivers/codex/codex.h"
#include "host/core/error.h"

extern char **environ;

#define ANTHROPIC_URL "https://api.anthropic.com"
#define OPENAI_URL    "https://api.openai.com/v1"
#define GATEWAY_URL   "https://ai-gateway.vercel.sh"

static const char *const bedrock[] = {"AWS_REGION",
                                      "AWS_DEFAULT_REGION",
                                      "AWS_ACCESS_KEY_ID",
                                      "AWS_SECRET_ACCESS_KEY",
                                      "AWS_SESSION_TOKEN",
                                      "AWS_BEARER_TOKEN_BEDROCK",
                                      "ANTHROPIC_BEDROCK_BASE_URL",
                                      "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
                                      NULL};
static const char *const vertex[] = {"CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID",
                                     "ANTHROPIC_VERTEX_BASE_URL", "CLAUDE_CODE_SKIP_VERTEX_AUTH",
                                     NULL};
static const char *const anthropic[] = {"ANTHROPIC_CUSTOM_HEADERS", NULL};
static const char *const openai[] = {"OPENAI_ORGANIZATION", "OPENAI_PROJECT", NULL};

/* In order of preference, which for Claude Code is its own. */
static const struct kind {
    const char *agent, *variable;
    const char *given_as; /* default: the same name */
    const char *header;
    const char *url_variable, *default_url;
    const char *const *companions;
} kinds[] = {
    {"claude", "CLAUDE_CODE_USE_BEDROCK", NULL, NULL, NULL, NULL, bedrock},
    {"claude", "CLAUDE_CODE_USE_VERTEX", NULL, NULL, NULL, NULL, vertex},
    {"claude", "ANTHROPIC_AUTH_TOKEN", NULL, "authorization", "ANTHROPIC_BASE_URL", ANTHROPIC_URL,
     anthropic},
    {"claude", "ANTHROPIC_API_KEY", NULL, "x-api-key", "ANTHROPIC_BASE_URL", ANTHROPIC_URL,
     anthropic},
    {"claude", "CLAUDE_CODE_OAUTH_TOKEN", NULL, NULL, "ANTHROPIC_BASE_URL", ANTHROPIC_URL, NULL},
    {"claude", "AI_GATEWAY_API_KEY", "ANTHROPIC_AUTH_TOKEN", "authorization", "AI_GATEWAY_BASE_URL",
     GATEWAY_URL, NULL},
    {"codex", "CODEX_API_KEY", CODEX_KEY_VARIABLE, "authorization", "OPENAI_BASE_URL", OPENAI_URL,
     openai},
    {"codex", "OPENAI_API_KEY", NULL, "authorization", "OPENAI_BASE_URL", OPENAI_URL, openai},
    {"codex", "AI_GATEWAY_API_KEY", CODEX_KEY_VARIABLE, "authorization", "AI_GATEWAY_BASE_URL",
     GATEWAY_URL "/v1", NULL},
};

static const char *value_of(const char *assignment, const char *name)
{
    size_t len = strlen(name);
    return strncmp(assignment, name, len) == 0 && assignment[len] == '=' ? assignment + len + 1
                                                                         : NULL;
}

/* The last one counts, and an empty one is unset. */
static const char *look_in(const char *const *list, const char *name)
{
    const char *value = NULL;
    for (; list && *list; list++) {
        const char *found = value_of(*list, name);
        value = found ? found : value;
    }
    return value && *value ? value : NULL;
}

static const char *const *host_variables(const gw_agent_options *options)
{
    return options->credentials ? options->credentials : (const char *const *)environ;
}

static const char *look_up(const gw_agent_options *options, const char *name)
{
    const char *value = look_in(options->env, name);
    return value ? value : look_in(host_variables(options), name);
}

static const struct kind *choose_from(const char *const *list, const char *agent)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *value = look_in(list, kinds[i].variable);
        bool switched_off = value && (strcmp(value, "0") == 0 || strcmp(value, "false") == 0);
        if (value && !switched_off && strcmp(kinds[i].agent, agent) == 0)
            return &kinds[i];
    }
    return NULL;
}

/* Returns the list's copy of the value. */
static const char *pass(struct credentials *found, const char *name, const char *value)
{
    const char *copy = value ? string_list_printf(&found->env, "%s=%s", name, value) : NULL;
    return copy ? value_of(copy, name) : NULL;
}

/* What the CLI would make of the companions, had it been given them. */
static void put_headers(struct credentials *found)
{
    static const char *const headers[][2] = {{"ANTHROPIC_CUSTOM_HEADERS", ""},
                                             {"OPENAI_ORGANIZATION", "OpenAI-Organization: "},
                                             {"OPENAI_PROJECT", "OpenAI-Project: "}};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        const char *value = credentials_value(found, headers[i][0]);
        if (value)
            buf_printf(&found->more_headers, "%s%s\n", headers[i][1], value);
    }
}

static const struct kind *choose(const gw_agent_options *options)
{
    const struct kind *kind = choose_from(options->env, options->agent);
    return kind ? kind : choose_from(host_variables(options), options->agent);
}

static const char *url_of(const struct kind *kind, const gw_agent_options *options)
{
    const char *url = kind->url_variable ? look_up(options, kind->url_variable) : NULL;
    return url ? url : kind->default_url;
}

bool credentials_find(struct credentials *found, const gw_agent_options *options)
{
    const struct kind *kind = choose(options);
    if (!kind)
        return true;

    found->chosen = kind->variable;
    found->given_as = kind->given_as ? kind->given_as : kind->variable;
    found->header = kind->header;
    found->secret = pass(found, found->given_as, look_up(options, kind->variable));
    if (kind->url_variable) {
        const char *name =
            strcmp(kind->agent, "claude") == 0 ? "ANTHROPIC_BASE_URL" : "OPENAI_BASE_URL";
        found->base_url = pass(found, name, url_of(kind, options));
    }
    for (const char *const *name = kind->companions; name && *name; name++)
        pass(found, *name, look_up(options, *name));
    put_headers(found);
    return !found->env.failed && !found->more_headers.failed;
}

void credentials_free(struct credentials *found)
{
    string_list_free(&found->env);
    buf_free(&found->more_headers);
    *found = (struct credentials){0};
}

const char *credentials_value(const struct credentials *found, const char *variable)
{
    size_t len = strcspn(variable, "=");
    for (const char *const *item = string_list_items(&found->env); *item; item++) {
        if (strncmp(*item, variable, len) == 0 && (*item)[len] == '=')
            return *item + len + 1;
    }
    return NULL;
}

const char *credentials_model_url(const gw_agent_options *options)
{
    const struct kind *kind = choose(options);
    for (size_t i = 0; !kind && i < COUNT_OF(kinds); i++)
        if (kinds[i].url_variable && strcmp(kinds[i].agent, options->agent) == 0)
            kind = &kinds[i];
    return kind ? url_of(kind, options) : NULL;
}

bool credentials_needed(const char *agent)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].agent, agent) == 0)
            return true;
    }
    return false;
}

gw_code credentials_missing(const struct driver *driver, gw_error *error)
{
    return fail(
        error, GW_ERR_UNAUTHORIZED,
        "there is no credential for %s: set %s, or use GW_AGENT_OWN_LOGIN if the CLI in the "
        "sandbox is logged in already",
        driver->title,
        driver == &codex_driver
            ? "OPENAI_API_KEY"
            : "ANTHROPIC_API_KEY (or ANTHROPIC_AUTH_TOKEN, or CLAUDE_CODE_OAUTH_TOKEN)");
}

bool is_credential(const char *assignment)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (value_of(assignment, kinds[i].variable))
            return true;
    }
    return false;
}

void unset_credentials(struct string_list *env)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        string_list_add(env, kinds[i].variable);
}
