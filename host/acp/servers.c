#include "host/acp/servers.h"

#include <string.h>
#include <sys/stat.h>

#include "host/core/text.h"

#define SERVER_NAME_MAX 48
#define LITERAL_DOLLAR  "${0:-$}" /* the default of a variable that is never set */

/* The editor has expanded what it means to, so no ${NAME} is left for us. */
static void put_literal(struct buf *out, const char *key, const char *text)
{
    struct buf escaped = {0};
    for (const char *at = text; at && *at; at++) {
        if (text_starts(at, "${"))
            buf_add_text(&escaped, LITERAL_DOLLAR);
        else
            buf_add_char(&escaped, *at);
    }
    json_put_text(out, key, text ? buf_text(&escaped) : NULL);
    out->failed |= escaped.failed;
    buf_free(&escaped);
}

static void put_pairs(struct buf *out, const char *key, struct json pairs)
{
    json_open_object(out, key);
    JSON_EACH (pair, pairs)
        put_literal(out, json_text_or(json_get(pair, "name"), ""),
                    json_text(json_get(pair, "value")));
    json_close_object(out);
}

static void put_server(struct buf *out, const char *name, struct json server, const char *folder)
{
    json_open_object(out, name);
    json_put_text(out, "type", json_text(json_get(server, "type")));
    if (json_is_set(json_get(server, "url"))) {
        put_literal(out, "url", json_text(json_get(server, "url")));
        put_pairs(out, "headers", json_get(server, "headers"));
    } else {
        put_literal(out, "command", json_text(json_get(server, "command")));
        json_open_array(out, "args");
        JSON_EACH (arg, json_get(server, "args"))
            put_literal(out, NULL, json_text(arg));
        json_close_array(out);
        put_pairs(out, "env", json_get(server, "env"));
        put_literal(out, "cwd", folder);
    }
    json_close_object(out);
}

/* An editor's names are for people, and ours become part of the names of tools. */
static void make_plain(char name[SERVER_NAME_MAX + 1], const char *given)
{
    size_t len = min_u64(strlen(given), SERVER_NAME_MAX);
    for (size_t i = 0; i < len; i++)
        name[i] = (char)(strchr(TEXT_ALNUM "-", given[i]) ? given[i] : '_');
    name[len] = '\0';
}

void servers_merge(const char *own, struct json editors, const char *folder, struct buf *out)
{
    struct json_doc doc = {0};
    own = text_or(own, "{}");
    struct json owns = json_parse(&doc, own, strlen(own), JSON_DEPTH_MAX);
    out->failed |= !json_exists(owns);
    json_open_object(out, NULL);
    JSON_EACH_MEMBER (name, owns)
        json_put_value(out, json_text(name), json_next(name));
    JSON_EACH (server, editors) {
        char name[SERVER_NAME_MAX + 1];
        make_plain(name, json_text_or(json_get(server, "name"), ""));
        if (!json_exists(json_get(owns, name)))
            put_server(out, name, server, folder);
    }
    json_close_object(out);
    json_doc_free(&doc);
}

static void list_if_file(struct json word, const char *folder, struct string_list *files)
{
    const char *text = json_text_or(word, "");
    struct buf path = {0};
    struct stat status;
    files->failed |= !buf_printf(&path, "%s/%s", *text == '/' ? "" : folder, text + (*text == '/'));
    if (stat(buf_text(&path), &status) == 0 && S_ISREG(status.st_mode))
        string_list_add(files, path.data);
    buf_free(&path);
}

void servers_list_files(struct json editors, const char *folder, struct string_list *files)
{
    JSON_EACH (server, editors) {
        list_if_file(json_get(server, "command"), folder, files);
        JSON_EACH (arg, json_get(server, "args"))
            list_if_file(arg, folder, files);
    }
}
