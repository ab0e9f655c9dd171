/* Settings that an agent takes as JSON in a variable, which the user may have given too. */
#include <string.h>

#include "host/agent/drivers/acp/acp.h"

const char *variable_in(const char *const *env, const char *name)
{
    const char *value = NULL;
    size_t len = strlen(name);
    for (; env && *env; env++) {
        if (strncmp(*env, name, len) == 0 && (*env)[len] == '=')
            value = *env + len + 1;
    }
    return value && *value ? value : NULL;
}

bool holds_object(const char *const *env, const char *name)
{
    const char *text = variable_in(env, name);
    struct json_doc doc = {0};
    bool holds =
        !text || json_type(json_parse(&doc, text, strlen(text), JSON_DEPTH_MAX)) == JSON_OBJECT;
    json_doc_free(&doc);
    return holds;
}

/* NOLINTNEXTLINE(misc-no-recursion): only as deep as our own settings */
static void put_merged(struct buf *out, const char *key, struct json theirs, struct json ours)
{
    if (json_type(theirs) != JSON_OBJECT || json_type(ours) != JSON_OBJECT) {
        json_put_value(out, key, ours);
        return;
    }
    json_open_object(out, key);
    JSON_EACH_MEMBER (member, theirs) {
        const char *name = json_text_or(member, "");
        if (!json_exists(json_get(ours, name)))
            json_put_value(out, name, json_next(member));
    }
    JSON_EACH_MEMBER (member, ours) {
        const char *name = json_text_or(member, "");
        put_merged(out, name, json_get(theirs, name), json_next(member));
    }
    json_close_object(out);
}

void add_settings(struct string_list *env, const char *name, struct buf *ours)
{
    struct json_doc their_doc = {0}, our_doc = {0};
    struct buf all = {.failed = ours->failed};
    put_merged(&all, NULL, parse_own(&their_doc, variable_in(string_list_items(env), name), &all),
               parse_own(&our_doc, buf_text(ours), &all));
    env->failed |= all.failed;
    string_list_printf(env, "%s=%s", name, buf_text(&all));
    json_doc_free(&their_doc);
    json_doc_free(&our_doc);
    buf_free(&all);
    buf_free(ours);
}
