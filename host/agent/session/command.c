/* gw_agent_command(): a session driven by lines of JSON, for programs in any language. */
#include <string.h>

#include "host/agent/session/agent.h"
#include "host/agent/settings/images.h"

#define FIELDS_MAX 4

/* A value that is not a string stands for its JSON. NULL if it is missing. */
static const char *as_text(struct json value, struct buf *room)
{
    if (json_text(value) || !json_is_set(value))
        return json_text(value);
    json_put_value(room, NULL, value);
    return buf_text(room);
}

static gw_code obey_prompt(gw_agent *agent, struct json command, gw_error *error)
{
    struct json given = json_get(command, "images");
    const char *text = json_text(json_get(command, "text"));
    if (!text && (json_is_set(json_get(command, "text")) || !json_is_set(given)))
        return fail(error, GW_ERR_INVALID, "a prompt needs \"text\": a string with no NUL in it");
    gw_images *images = NULL;
    gw_code code = images_add_json(&images, given, error);
    if (code == GW_OK)
        code = gw_agent_prompt_with_images(agent, text, images, error);
    gw_images_free(images);
    return code;
}

static gw_code obey_compact(gw_agent *agent, struct json command, gw_error *error)
{
    return gw_agent_compact(agent, json_text(json_get(command, "text")), error);
}

static gw_code obey_approve(gw_agent *agent, struct json command, gw_error *error)
{
    const char *id = json_text(json_get(command, "id"));
    struct json allow = json_get(command, "allow");
    if (json_type(allow) != JSON_BOOL)
        return fail(error, GW_ERR_INVALID, "an approval needs \"allow\": true or false");
    if (!json_is_true(allow))
        return gw_agent_deny(agent, id, json_text(json_get(command, "reason")), error);
    struct buf room = {0};
    const char *input = as_text(json_get(command, "input"), &room);
    gw_code code = room.failed ? fail_no_memory(error) : gw_agent_allow(agent, id, input, error);
    buf_free(&room);
    return code;
}

static gw_code obey_tool_result(gw_agent *agent, struct json command, gw_error *error)
{
    struct buf room = {0};
    const char *output = as_text(json_get(command, "output"), &room);
    gw_code code = room.failed
                       ? fail_no_memory(error)
                       : gw_agent_tool_result(agent, json_text(json_get(command, "id")), output,
                                              json_is_true(json_get(command, "failed")), error);
    buf_free(&room);
    return code;
}

static gw_code obey_interrupt(gw_agent *agent, struct json command, gw_error *error)
{
    (void)command;
    return gw_agent_interrupt(agent, error);
}

static gw_code obey_start(gw_agent *agent, struct json command, gw_error *error)
{
    (void)command;
    return gw_agent_start(agent, GW_FOREVER, error);
}

static gw_code obey_stop(gw_agent *agent, struct json command, gw_error *error)
{
    (void)command;
    return gw_agent_stop(agent, error);
}

static const struct command_type {
    const char *name;
    gw_code (*obey)(gw_agent *agent, struct json command, gw_error *error); /* or NULL */
    const char *fields[FIELDS_MAX]; /* beside type and ref */
} command_types[] = {
    {"prompt", obey_prompt, {"text", "images"}},
    {"compact", obey_compact, {"text"}},
    {"approve", obey_approve, {"id", "allow", "reason", "input"}},
    {"tool_result", obey_tool_result, {"id", "output", "failed"}},
    {"interrupt", obey_interrupt, {0}},
    {"start", obey_start, {0}},
    {"stop", obey_stop, {0}},
    {"status", NULL, {0}},
    {"detach", NULL, {0}},
};

static void warn_of_unknown_fields(gw_loop *loop, const struct command_type *type,
                                   struct json command)
{
    JSON_EACH_MEMBER (key, command) {
        bool is_known = json_is(key, "type") || json_is(key, "ref");
        for (size_t i = 0; i < FIELDS_MAX && type->fields[i]; i++)
            is_known |= json_is(key, type->fields[i]);
        if (!is_known)
            loop_log(loop, GW_LOG_WARNING,
                     "the command \"%s\" has no field \"%.80s\", so that was ignored", type->name,
                     json_text_or(key, ""));
    }
}

static gw_code obey(gw_agent *agent, struct json command, gw_error *error)
{
    for (size_t i = 0; i < COUNT_OF(command_types); i++) {
        const struct command_type *type = &command_types[i];
        if (!json_is(json_get(command, "type"), type->name))
            continue;
        warn_of_unknown_fields(agent->client->loop, type, command);
        return type->obey ? type->obey(agent, command, error) : GW_OK;
    }
    return fail(error, GW_ERR_INVALID,
                "a command is a JSON object whose \"type\" is prompt, compact, approve, "
                "tool_result, interrupt, start, stop, status or detach");
}

static void put_status(struct buf *out, const gw_agent_status *status)
{
    static const char *const states[] = {"stopped", "starting", "idle", "working"};
    json_put_text(out, "session", status->session);
    json_put_text(out, "agent", status->agent);
    json_put_text(out, "conversation", status->conversation);
    json_put_text(out, "state", states[status->state]);
    json_put_u64(out, "turn", status->turn);
    json_put_bool(out, "behind", status->behind);
    json_open_array(out, "pending");
    for (const gw_event *const *request = status->requests; *request; request++)
        json_put_text(out, NULL, (*request)->id);
    json_close_array(out);
}

static char *make_reply(gw_agent *agent, struct json ref, const gw_error *failure)
{
    struct buf reply = {0};
    json_open_object(&reply, NULL);
    json_put_text(&reply, "type", failure ? "error" : "done");
    json_put_value(&reply, "ref", ref);
    if (failure) {
        json_put_text(&reply, "code", gw_code_name(failure->code));
        json_put_text(&reply, "error", failure->message);
    } else {
        put_status(&reply, gw_agent_describe(agent));
    }
    json_close_object(&reply);
    return buf_take(&reply);
}

gw_code gw_agent_command(gw_agent *agent, const char *line, size_t len, char **reply,
                         gw_error *error)
{
    gw_error failure;
    struct json_doc doc = {0};
    struct json command = json_parse(&doc, line, len, JSON_DEPTH_MAX);
    struct json type = json_get(command, "type"), ref = json_get(command, "ref");
    gw_code code = obey(agent, command, &failure);
    bool is_wanted = code || json_exists(ref) || json_is(type, "status");
    *reply = is_wanted ? make_reply(agent, ref, code ? &failure : NULL) : NULL;
    if (code)
        fail_as(error, &failure);
    else if (is_wanted && !*reply)
        code = fail_no_memory(error);
    else if (json_is(type, "detach"))
        code = GW_END;
    json_doc_free(&doc);
    return code;
}
