/* A session's set-up: the variables, instructions, skills, MCP servers and tools of its CLI. A
 * handle that gives none has the next CLI keep them. They often hold secrets, so they lie in a
 * private file, and never in a job's meta, which observers can read. */
#include <stdlib.h>
#include <string.h>

#include "host/agent/session/agent.h"

#define SETUP_FILE     "setup.json"
#define SETUP_VERSION  1
#define SETUP_FILE_MAX (8 * MIB)
#define PARTS_MAX      4096
#define LOST_TEXT_MAX  600

static void name_servers(const char *servers, const char *whose, struct string_list *parts)
{
    struct json_doc doc = {0};
    servers = servers ? servers : "";
    JSON_EACH_MEMBER (name, json_parse(&doc, servers, strlen(servers), JSON_DEPTH_MAX))
        string_list_printf(parts, "%s MCP server %s", whose, json_text_or(name, ""));
    json_doc_free(&doc);
}

/* What the user would call each part. */
static void name_parts(const gw_agent_options *options, struct string_list *parts)
{
    name_servers(options->mcp_servers, "the", parts);
    name_servers(options->host_mcp_servers, "the host's", parts);
    if (options->instructions)
        string_list_add(parts, "the instructions");
    for (const char *const *skill = options->skills; skill && *skill; skill++)
        string_list_printf(parts, "the skill %s", *skill);
    for (const gw_tool *const *tool = options->tools; tool && *tool; tool++)
        string_list_printf(parts, "the host tool %s", (*tool)->name);
    for (const char *const *item = options->env; item && *item; item++)
        string_list_printf(parts, "the variable %.*s", (int)strcspn(*item, "="), *item);
}

/* No model's key is ever written down, and if we do not know the agent's, any variable may be one.
 */
static bool may_be_kept(const struct agent_settings *settings, const char *variable)
{
    return settings->driver->model && !is_credential(variable) &&
           !credentials_value(&settings->credentials, variable);
}

/* ---- Saving ---- */

static void put_texts(struct buf *out, const char *key, const char *const *texts)
{
    json_open_array(out, key);
    for (; texts && *texts; texts++)
        json_put_bytes_text(out, NULL, *texts);
    json_close_array(out);
}

static void put_setup(const struct agent_settings *settings, struct buf *out)
{
    gw_agent_options options = settings->options;
    struct string_list env = {0}, parts = {0};
    for (const char *const *item = options.env; item && *item; item++) {
        if (may_be_kept(settings, *item))
            string_list_add(&env, *item);
    }
    if (settings->driver->model)
        options.env = string_list_items(&env); /* each launch finds its own credentials */
    name_parts(&options, &parts);

    json_open_object(out, NULL);
    json_put_u64(out, "version", SETUP_VERSION);
    json_put_u64(out, "digest", settings_signature(settings).setup);
    put_texts(out, "parts", string_list_items(&parts));
    put_texts(out, "env", string_list_items(&env));
    put_texts(out, "skills", options.skills);
    json_put_bytes_text(out, "instructions", options.instructions);
    json_put_text(out, "mcp_servers", options.mcp_servers);
    json_close_object(out);
    out->failed |= env.failed || parts.failed;
    string_list_free(&env);
    string_list_free(&parts);
}

gw_code setup_save(gw_agent *agent, gw_error *error)
{
    if (!settings_signature(&agent->settings).setup)
        return GW_OK;
    struct buf text = {0};
    put_setup(&agent->settings, &text);
    gw_code code = agent_write_private(agent, SETUP_FILE, &text, NULL, error);
    buf_free(&text);
    return code;
}

/* ---- Recalling ---- */

static void read_texts(struct string_list *texts, struct json array)
{
    JSON_EACH (item, array)
        string_list_add(texts, json_bytes_text(item));
}

/* The sandbox could have written the file, so it is checked like a caller's options. */
static gw_code take_over(gw_agent *agent, struct json saved, gw_error *error)
{
    struct string_list env = {0}, skills = {0};
    JSON_EACH (item, json_get(saved, "env")) {
        const char *variable = json_bytes_text(item);
        if (variable && may_be_kept(&agent->settings, variable))
            string_list_add(&env, variable);
    }
    read_texts(&skills, json_get(saved, "skills"));
    const gw_agent_options given = {
        .size = sizeof given,
        .env = string_list_items(&env),
        .skills = string_list_items(&skills),
        .instructions = json_bytes_text(json_get(saved, "instructions")),
        .mcp_servers = json_text(json_get(saved, "mcp_servers")),
    };
    settings_free(&agent->kept);
    agent->kept = (struct agent_settings){0};
    gw_code code = env.failed || skills.failed ? fail_no_memory(error)
                                               : settings_read(&agent->kept, &given, error);
    string_list_free(&env);
    string_list_free(&skills);
    if (code != GW_OK)
        return code;
    gw_agent_options *options = &agent->settings.options;
    options->env = agent->kept.options.env;
    options->skills = agent->kept.options.skills;
    options->instructions = agent->kept.options.instructions;
    options->mcp_servers = agent->kept.options.mcp_servers;
    return GW_OK;
}

static bool has_text(const struct string_list *texts, const char *text)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (strcmp(texts->items[i], text) == 0)
            return true;
    }
    return false;
}

static void name_what_is_lost(const gw_agent_options *options, struct json had, struct buf *lost)
{
    struct string_list has = {0};
    size_t count = 0;
    name_parts(options, &has);
    JSON_EACH (part, had) {
        const char *name = json_bytes_text(part);
        if (++count > PARTS_MAX || lost->len > LOST_TEXT_MAX) {
            buf_add_text(lost, lost->len ? ", and more" : "");
            break;
        }
        if (name && !has_text(&has, name))
            buf_printf(lost, "%s%.100s", lost->len ? ", " : "", name);
    }
    string_list_free(&has);
}

gw_code setup_recall(gw_agent *agent, gw_error *error)
{
    uint32_t given = settings_signature(&agent->settings).setup, had = agent->running.setup;
    if (!had || given == had)
        return GW_OK;
    const gw_read_options limits = {.size = sizeof limits, .max_size = SETUP_FILE_MAX};
    const char *path = string_list_printf(&agent->launch_texts, "%s/" SETUP_FILE, agent->folder);
    if (!path)
        return fail_no_memory(error);
    char *text;
    size_t len;
    gw_code code = gw_file_read(gw_client_view(agent->client), path, &limits, &text, &len, error);
    if (code != GW_OK && code != GW_ERR_NOT_FOUND && code != GW_ERR_LIMIT)
        return code;

    struct json_doc doc = {0};
    struct json saved = json_parse(&doc, text ? text : "", text ? len : 0, JSON_DEPTH_MAX);
    bool is_of_it = json_u64_or(json_get(saved, "version"), 0) == SETUP_VERSION &&
                    json_u64_or(json_get(saved, "digest"), 0) == had;
    /* A set-up may be the very reason that a CLI did not start. */
    code = is_of_it && !given && agent->talk->ready ? take_over(agent, saved, error) : GW_OK;
    struct buf lost = {0};
    if (is_of_it)
        name_what_is_lost(&agent->settings.options, json_get(saved, "parts"), &lost);
    else
        buf_add_text(&lost, "any variables, instructions, skills, MCP servers or host tools");
    if (code == GW_OK && lost.len)
        loop_log(agent->client->loop, GW_LOG_WARNING,
                 "the session %s needs a new CLI, which will lack what was not given again: %s",
                 agent->settings.options.session, lost.data);
    buf_free(&lost);
    json_doc_free(&doc);
    free(text);
    return code;
}
