#include "host/agent/mcp/config.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/agent/credentials/credentials.h"
#include "host/core/text.h"

#define SERVERS_MAX 32

struct mcp_reading {
    struct mcp_config *config;
    const char *const *environment;
    struct mcp_server *server; /* the one being read */
    gw_error *error;
};

static gw_code refuse(const struct mcp_reading *reader, const char *problem, const char *detail)
{
    return fail(reader->error, GW_ERR_INVALID, "%s %s%s", reader->server->upstream.title, problem,
                detail);
}

/* ---- ${NAME} and ${NAME:-default} ---- */

static const char *look_up(const char *const *variables, const char *name, size_t len)
{
    for (; *variables; variables++) {
        if (strncmp(*variables, name, len) == 0 && (*variables)[len] == '=')
            return *variables + len + 1;
    }
    return NULL;
}

/* Replaces the reference at *text, and moves past it. Anything else is a plain '$'. */
static gw_code expand_one(const struct mcp_reading *reader, const char **text, struct buf *out)
{
    const char *name = *text + strlen("${"), *end = strchr(name, '}');
    size_t len = strspn(name, TEXT_ALNUM "_");
    bool has_default = end && text_starts(name + len, ":-");
    if (!len || !(has_default || name + len == end)) {
        buf_add_char(out, *(*text)++);
        return GW_OK;
    }
    const char *value = look_up(reader->environment, name, len);
    *text = end + 1;
    if (has_default && !(value && *value))
        buf_add(out, name + len + strlen(":-"), (size_t)(end - name) - len - strlen(":-"));
    else if (value)
        buf_add_text(out, value);
    else
        return fail(reader->error, GW_ERR_INVALID, "%s needs the variable %.*s, which is not set",
                    reader->server->upstream.title, (int)len, name);
    return GW_OK;
}

/* `*text` is the config's own, and stays "" after a failure. */
static gw_code read_text(const struct mcp_reading *reader, struct json value, const char *key,
                         const char **text)
{
    const char *rest = json_text(value);
    *text = "";
    if (!rest)
        return refuse(reader, "has something other than a string in its ", key);
    struct buf out = {0};
    gw_code code = GW_OK;
    for (const char *reference; !code && (reference = strstr(rest, "${"));) {
        buf_add(&out, rest, (size_t)(reference - rest));
        rest = reference;
        code = expand_one(reader, &rest, &out);
    }
    const char *kept =
        buf_add_text(&out, rest) ? string_list_add(&reader->config->texts, buf_text(&out)) : NULL;
    buf_free(&out);
    if (code || !kept)
        return code ? code : fail_no_memory(reader->error);
    *text = kept;
    return GW_OK;
}

/* ---- A program ---- */

/* A server acts for the sandbox, so it gets the keys that are kept from that only by name. */
static void inherit(const struct mcp_reading *reader)
{
    struct string_list *env = &reader->server->env;
    size_t given = env->count;
    for (const char *const *item = reader->environment; *item; item++) {
        bool is_given = false;
        for (size_t i = 0; i < given; i++)
            is_given |= strncmp(env->items[i], *item, strcspn(*item, "=") + 1) == 0;
        if (!is_given && !gw_is_host_secret(*item) && !is_model_secret(*item))
            string_list_add(env, *item);
    }
}

static gw_code read_program(const struct mcp_reading *reader, struct json given)
{
    struct mcp_server *server = reader->server;
    const char *text;
    gw_code code = read_text(reader, json_get(given, "command"), "command", &text);
    string_list_add(&server->argv, text);
    JSON_EACH (arg, json_get(given, "args")) {
        if (code || (code = read_text(reader, arg, "args", &text)))
            return code;
        string_list_add(&server->argv, text);
    }
    JSON_EACH_MEMBER (name, json_get(given, "env")) {
        if (code || (code = read_text(reader, json_next(name), "env", &text)))
            return code;
        if (!text_is_made_of(json_text(name), TEXT_ALNUM "_"))
            return refuse(reader, "has a variable with a bad name: ", json_text_or(name, ""));
        string_list_printf(&server->env, "%s=%s", json_text(name), text);
    }
    inherit(reader);
    server->cwd = ".";
    if (!code && json_is_set(json_get(given, "cwd")))
        code = read_text(reader, json_get(given, "cwd"), "cwd", &server->cwd);
    return !code && (server->argv.failed || server->env.failed) ? fail_no_memory(reader->error)
                                                                : code;
}

/* ---- A URL ---- */

static gw_code read_url(const struct mcp_reading *reader, struct json given)
{
    struct mcp_server *server = reader->server;
    struct upstream *upstream = &server->upstream;
    gw_code code = read_text(reader, json_get(given, "url"), "url", &server->url);
    if (!code && !upstream_takes(server->url))
        return refuse(reader, "needs an http:// or https:// URL, with no space in it", "");
    JSON_EACH_MEMBER (name, json_get(given, "headers")) {
        const char *value;
        if (code || (code = read_text(reader, json_next(name), "headers", &value)))
            return code;
        if (!text_is_made_of(json_text(name), TEXT_ALNUM "_-.") || strpbrk(value, "\r\n"))
            return refuse(reader, "has a header with a bad name, or a line break in it: ",
                          json_text_or(name, ""));
        string_list_printf(&upstream->headers, "%s: %s", json_text(name), value);
        /* An error may quote a token without the "Bearer " before it. */
        const char *space = strrchr(value, ' ');
        string_list_add(&upstream->secrets, value);
        string_list_add(&upstream->secrets, space ? space + 1 : NULL);
    }
    return !code && (upstream->headers.failed || upstream->secrets.failed)
               ? fail_no_memory(reader->error)
               : code;
}

/* ---- The list ---- */

static const struct member {
    const char *key;
    enum json_type type;
    const char *transport; /* NULL: either */
} members[] = {
    {"type", JSON_STRING, NULL},      {"command", JSON_STRING, "stdio"},
    {"args", JSON_ARRAY, "stdio"},    {"env", JSON_OBJECT, "stdio"},
    {"cwd", JSON_STRING, "stdio"},    {"url", JSON_STRING, "http"},
    {"headers", JSON_OBJECT, "http"}, {"description", JSON_STRING, NULL},
};

/* One that was skipped, such as "disabled", could give the sandbox more than the user meant. */
static gw_code check_member(const struct mcp_reading *reader, struct json key,
                            const char *transport)
{
    for (const struct member *member = members; member < members + COUNT_OF(members); member++) {
        if (!json_is(key, member->key) ||
            (member->transport && strcmp(member->transport, transport) != 0))
            continue;
        return json_is_set(json_next(key)) && json_type(json_next(key)) != member->type
                   ? refuse(reader, "has the wrong kind of value for its ", member->key)
                   : GW_OK;
    }
    return refuse(reader, "takes command, args, env and cwd, or url and headers, but not ",
                  json_text_or(key, ""));
}

static gw_code read_server(struct mcp_reading *reader, const char *name, struct json given)
{
    struct mcp_config *config = reader->config;
    struct mcp_server *server = reader->server = &config->servers[config->count++];
    server->name = string_list_add(&config->texts, name);
    server->upstream.title = string_list_printf(&config->texts, "the host's MCP server %s", name);
    if (!server->name || !server->upstream.title)
        return fail_no_memory(reader->error);

    bool is_program = json_is_set(json_get(given, "command"));
    const char *transport = is_program ? "stdio" : "http";
    const char *type = json_text_or(json_get(given, "type"), transport);
    if (strcmp(type, transport) != 0 && (is_program || strcmp(type, "streamable-http") != 0))
        return refuse(reader, "must be a command of type stdio or a URL of type http, not ", type);
    JSON_EACH_MEMBER (key, given) {
        gw_code code = check_member(reader, key, transport);
        if (code)
            return code;
    }
    return is_program ? read_program(reader, given) : read_url(reader, given);
}

static gw_code read_servers(struct mcp_reading *reader, struct json servers)
{
    struct mcp_config *config = reader->config;
    *config = (struct mcp_config){.servers = calloc(SERVERS_MAX, sizeof *config->servers)};
    if (!json_exists(servers) || !config->servers)
        return fail_no_memory(reader->error);
    JSON_EACH_MEMBER (key, servers) {
        const char *name = json_text_or(key, "");
        if (config->count == SERVERS_MAX)
            return fail(reader->error, GW_ERR_LIMIT, "the host can serve at most %d MCP servers",
                        SERVERS_MAX);
        if (mcp_server_named(config, name))
            return fail(reader->error, GW_ERR_INVALID, "two MCP servers are named %s", name);
        gw_code code = read_server(reader, name, json_next(key));
        if (code)
            return code;
    }
    return GW_OK;
}

gw_code mcp_config_read(struct mcp_config *config, const char *json, const char *const *environment,
                        gw_error *error)
{
    if (!json)
        return GW_OK;
    struct mcp_reading reader = {.config = config, .environment = environment, .error = error};
    struct json_doc doc = {0};
    gw_code code = read_servers(&reader, json_parse(&doc, json, strlen(json), JSON_DEPTH_MAX));
    json_doc_free(&doc);
    return code;
}

void mcp_config_free(struct mcp_config *config)
{
    for (size_t i = 0; i < config->count; i++) {
        upstream_free(&config->servers[i].upstream);
        string_list_free(&config->servers[i].argv);
        string_list_free(&config->servers[i].env);
    }
    free(config->servers);
    string_list_free(&config->texts);
}

const struct mcp_server *mcp_server_named(const struct mcp_config *config, const char *name)
{
    for (size_t i = 0; i < config->count; i++) {
        if (strcmp(config->servers[i].name, name) == 0)
            return &config->servers[i];
    }
    return NULL;
}
