/* Codex's items: its messages, its reasoning and its calls of tools, and those of its subagents. */
#include <string.h>

#include "host/agent/decode/detail.h"
#include "host/agent/drivers/codex/codex.h"

static const struct tool_item {
    const char *type, *name, *kind;
    const char *subject; /* the member that says what it is about */
    const char *input;   /* the members that are its input; with no name, the one that is */
    const char *input2;
} tool_items[] = {
    {"commandExecution", "shell", "command", "command", "command", "cwd"},
    {"fileChange", "apply_patch", "edit", NULL, "changes", NULL},
    {"webSearch", "web_search", "search", "query", "query", "action"},
    {"imageView", "view_image", "read", "path", "path", NULL},
    {"collabAgentToolCall", "agent", "other", "prompt", "tool", "prompt"},
    {"subAgentActivity", "agent", "other", "agentPath", "kind", "agentPath"},
    {"imageGeneration", "image_generation", "other", "revisedPrompt", "revisedPrompt", NULL},
    {"sleep", "sleep", "other", NULL, "durationMs", NULL},
    {"mcpToolCall", NULL, "other", "server", "arguments", NULL},
    {"dynamicToolCall", NULL, "host", NULL, "arguments", NULL},
};

static const struct tool_item *tool_item_of(struct json item)
{
    if (json_is(json_get(item, "kind"), "completed"))
        return NULL; /* a subagent's activity, but no call */
    for (size_t i = 0; i < COUNT_OF(tool_items); i++) {
        if (json_is(json_get(item, "type"), tool_items[i].type))
            return &tool_items[i];
    }
    return NULL;
}

/* The "diff" of a file that is added or deleted is its content. */
static void locate_change(struct conversation *talk, struct json change)
{
    struct json kind = json_get(change, "kind"), type = json_get(kind, "type");
    const char *path = json_text(json_get(change, "path"));
    const char *diff = json_text_or(json_get(change, "diff"), "");
    if (json_is(type, "add"))
        gather_location(talk, (struct location){.path = path, .new_text = diff});
    else if (json_is(type, "delete"))
        gather_location(talk, (struct location){.path = path, .old_text = diff, .new_text = ""});
    else
        gather_hunks(talk, path, diff);
    gather_location(talk, (struct location){.path = json_text(json_get(kind, "move_path"))});
}

static gw_event describe_call(struct conversation *talk, const struct tool_item *tool,
                              struct json item)
{
    gw_event call = {.call_id = json_text(json_get(item, "id")), .kind = tool->kind};
    if (tool->name) {
        call.name = tool->name;
        json_open_object(&talk->json, NULL);
        json_put_value(&talk->json, tool->input, json_get(item, tool->input));
        if (tool->input2)
            json_put_value(&talk->json, tool->input2, json_get(item, tool->input2));
        json_close_object(&talk->json);
        call.json = talk->json.failed ? NULL : talk->json.data;
    } else {
        call.name = json_text(json_get(item, "tool"));
        call.json = quote_json(talk, json_get(item, tool->input));
    }
    JSON_EACH (change, json_get(item, "changes")) {
        buf_printf(&talk->text, "%s%s", talk->text.len ? ", " : "",
                   json_text_or(json_get(change, "path"), "?"));
        locate_change(talk, change);
    }
    gather_location(talk, (struct location){.path = json_text(json_get(item, "path"))});
    call.locations = gathered_locations(talk);
    call.summary = tool->subject ? json_text(json_get(item, tool->subject)) : talk->text.data;
    if (!tool->subject && !talk->text.len)
        call.summary = NULL;
    return call;
}

/* Output deltas miss whatever a command prints at once, so only the finished item counts. */
static bool finish_call(struct conversation *talk, struct json item)
{
    struct json status = json_get(item, "status");
    buf_clear(&talk->text);
    gather_text(talk, json_get(item, "aggregatedOutput"));
    gather_text(talk, json_get(item, "contentItems"));
    gather_text(talk, json_get(json_get(item, "result"), "content"));
    gather_text(talk, json_get(json_get(item, "error"), "message"));
    bool failed = json_is_set(status) && !json_is(status, "completed");
    if (failed && !talk->text.len)
        gather_text(talk, status);
    return report_result(talk, json_text(json_get(item, "id")), failed);
}

/* The others are told by their deltas or as they complete, or only repeat what we know. */
static bool is_known(struct json item)
{
    static const char *const types[] = {"agentMessage",       "reasoning",   "contextCompaction",
                                        "subAgentActivity",   "userMessage", "hookPrompt",
                                        "functionCallOutput", "plan",        "enteredReviewMode",
                                        "exitedReviewMode"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (json_is(json_get(item, "type"), types[i]))
            return true;
    }
    return false;
}

/* A new subagent counts as working before its turn has begun, unless that was told first. */
static void adopt_subagent(struct conversation *talk, struct json params, struct json thread)
{
    struct json item = json_get(params, "item");
    const char *id = json_text(thread);
    bool is_new = !find_subagent(talk, id);
    struct subagent *subagent = json_is(thread, talk->id) ? NULL : add_subagent(talk, id);
    if (!subagent || strcmp(subagent->call_id, subagent->id) != 0)
        return;
    set_id(subagent->call_id, json_text(json_get(item, "id")));
    subagent->parent = codex_subagent(talk, params);
    subagent->working |= is_new && (json_is(json_get(item, "kind"), "started") ||
                                    json_is(json_get(item, "tool"), "spawnAgent"));
}

/* Codex has two sets of tools for subagents, and the model decides which it gets. */
static void adopt_subagents(struct conversation *talk, struct json params)
{
    struct json item = json_get(params, "item");
    adopt_subagent(talk, params, json_get(item, "agentThreadId"));
    JSON_EACH (thread, json_get(item, "receiverThreadIds"))
        adopt_subagent(talk, params, thread);
}

bool codex_read_item_started(struct conversation *talk, struct json params)
{
    struct json item = json_get(params, "item");
    const struct tool_item *tool = tool_item_of(item);
    if (!tool)
        return is_known(item);
    if (!codex_is_current(talk, params))
        return false;
    gw_event call = describe_call(talk, tool, item);
    call.parent_id = codex_parent_id(talk, params);
    report_call(talk, call, true);
    adopt_subagents(talk, params);
    return true;
}

/* With `whole`, the text is all of its message, which may have been streamed already. */
static void read_message(struct conversation *talk, struct json params, const char *id,
                         struct json text, bool whole)
{
    struct subagent *subagent = codex_subagent(talk, params);
    char *last_id = subagent ? subagent->message_id : talk->turn.message_id;
    bool is_new = strcmp(last_id, id) != 0;
    set_id(last_id, id);
    if (is_new && !subagent)
        buf_clear(&talk->answer);
    gw_event delta = {.type = GW_EVENT_TEXT, .id = id, .parent_id = codex_parent_id(talk, params)};
    if (is_new || !whole)
        report_delta(talk, delta, text);
}

bool codex_read_item_completed(struct conversation *talk, struct json params)
{
    struct json item = json_get(params, "item"), type = json_get(item, "type");
    struct background *left = find_background(talk, json_text(json_get(item, "id")));
    forget_background(talk, left);
    if (!codex_is_current(talk, params))
        return left || is_known(item);
    if (tool_item_of(item)) {
        adopt_subagents(talk, params);
        return finish_call(talk, item);
    }
    if (json_is(type, "contextCompaction"))
        emit(talk,
             (gw_event){.type = GW_EVENT_COMPACTION, .parent_id = codex_parent_id(talk, params)});
    if (json_is(type, "agentMessage"))
        read_message(talk, params, json_text_or(json_get(item, "id"), "message"),
                     json_get(item, "text"), true);
    return is_known(item);
}

bool codex_read_text(struct conversation *talk, struct json params)
{
    if (!codex_is_current(talk, params))
        return false;
    const char *id = json_text_or(json_get(params, "itemId"), "message");
    read_message(talk, params, id, json_get(params, "delta"), false);
    return true;
}

bool codex_read_reasoning(struct conversation *talk, struct json params)
{
    if (!codex_is_current(talk, params))
        return false;
    gw_event delta = {.type = GW_EVENT_REASONING,
                      .id = json_text_or(json_get(params, "itemId"), "reasoning"),
                      .parent_id = codex_parent_id(talk, params)};
    report_delta(talk, delta, json_get(params, "delta"));
    return true;
}
