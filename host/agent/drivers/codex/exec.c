/* What the lines of `codex exec --json` mean. Each such process is one turn, and takes no answers.
 * Only a wrapped CLI prints them. */
#include "host/agent/drivers/codex/codex.h"

static const struct tool_item {
    const char *type, *name, *kind;
    const char *input; /* the member that is its input */
} tool_items[] = {
    {"command_execution", "shell", "command", "command"},
    {"file_change", "apply_patch", "edit", "changes"},
    {"web_search", "web_search", "search", "query"},
    {"collab_tool_call", "agent", "other", "prompt"},
    {"mcp_tool_call", NULL, "other", "arguments"},
};

static const struct tool_item *tool_item_of(struct json item)
{
    for (size_t i = 0; i < COUNT_OF(tool_items); i++) {
        if (json_is(json_get(item, "type"), tool_items[i].type))
            return &tool_items[i];
    }
    return NULL;
}

static void begin_call(struct conversation *talk, const struct tool_item *tool, struct json item)
{
    struct json input = json_get(item, tool->input);
    gw_event call = {.call_id = json_text(json_get(item, "id")),
                     .name = tool->name ? tool->name : json_text(json_get(item, "tool")),
                     .kind = tool->kind};
    if (tool->name) {
        json_open_object(&talk->json, NULL);
        json_put_value(&talk->json, tool->input, input);
        json_close_object(&talk->json);
        call.json = talk->json.failed ? NULL : talk->json.data;
    } else {
        call.json = quote_json(talk, input);
    }
    JSON_EACH (change, json_get(item, "changes")) {
        buf_printf(&talk->text, "%s%s", talk->text.len ? ", " : "",
                   json_text_or(json_get(change, "path"), "?"));
    }
    call.summary =
        talk->text.len ? talk->text.data : json_text_or(json_get(item, "server"), json_text(input));
    report_call(talk, call, true);
}

static bool finish_call(struct conversation *talk, const struct tool_item *tool, struct json item)
{
    const char *id = json_text(json_get(item, "id"));
    struct json status = json_get(item, "status");
    if (!find_call(talk, id))
        begin_call(talk, tool, item);
    buf_clear(&talk->text);
    gather_text(talk, json_get(item, "aggregated_output"));
    gather_text(talk, json_get(json_get(item, "result"), "content"));
    gather_text(talk, json_get(json_get(item, "error"), "message"));
    return report_result(talk, id, json_is_set(status) && !json_is(status, "completed"));
}

static bool read_item_started(struct conversation *talk, struct json line)
{
    struct json item = json_get(line, "item");
    const struct tool_item *tool = tool_item_of(item);
    if (tool)
        begin_call(talk, tool, item);
    return true;
}

static bool read_message(struct conversation *talk, struct json item)
{
    bool is_answer = json_is(json_get(item, "type"), "agent_message");
    if (is_answer)
        buf_clear(&talk->answer);
    report_delta(talk,
                 (gw_event){.type = is_answer ? GW_EVENT_TEXT : GW_EVENT_REASONING,
                            .id = json_text_or(json_get(item, "id"), "message")},
                 json_get(item, "text"));
    return true;
}

static bool read_item_completed(struct conversation *talk, struct json line)
{
    static const struct meaning meanings[] = {
        {"agent_message", .read = read_message},
        {"reasoning", .read = read_message},
        {"error", .warning = "other", .member = "message"},
        {.type = "todo_list"},
    };
    struct json item = json_get(line, "item");
    const struct tool_item *tool = tool_item_of(item);
    return tool ? finish_call(talk, tool, item)
                : read_by_table(talk, meanings, COUNT_OF(meanings),
                                json_text(json_get(item, "type")), item);
}

static bool read_thread_started(struct conversation *talk, struct json line)
{
    report_conversation(talk, json_text(json_get(line, "thread_id")));
    report_activity(talk);
    return true;
}

/* Any other comes again with turn.failed. */
static bool read_error(struct conversation *talk, struct json line)
{
    const char *message = json_text(json_get(line, "message"));
    if (starts_with(message, "Reconnecting"))
        report_retry(talk, (gw_event){.text = message});
    return true;
}

gw_usage codex_exec_usage(struct json counts)
{
    gw_usage usage = {
        .output_tokens = json_u64_or(json_get(counts, "output_tokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(counts, "cached_input_tokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(counts, "cache_write_input_tokens"), 0),
        .cost_usd = -1,
    };
    usage.input_tokens = excess(json_u64_or(json_get(counts, "input_tokens"), 0),
                                usage.cache_read_tokens + usage.cache_write_tokens);
    return usage;
}

/* Its count is that of the whole thread. */
static bool read_turn_completed(struct conversation *talk, struct json line)
{
    const gw_usage total = codex_exec_usage(json_get(line, "usage")),
                   *before = &talk->counted_before;
    talk->turn.usage = (gw_usage){
        .input_tokens = excess(total.input_tokens, before->input_tokens),
        .output_tokens = excess(total.output_tokens, before->output_tokens),
        .cache_read_tokens = excess(total.cache_read_tokens, before->cache_read_tokens),
        .cache_write_tokens = excess(total.cache_write_tokens, before->cache_write_tokens),
        .cost_usd = -1,
    };
    report_end(talk, (gw_event){.outcome = GW_TURN_COMPLETED});
    return true;
}

static bool read_turn_failed(struct conversation *talk, struct json line)
{
    report_end(talk, (gw_event){.outcome = GW_TURN_FAILED,
                                .error = json_text(json_get(json_get(line, "error"), "message"))});
    return true;
}

bool codex_read_exec_output(struct conversation *talk, struct json line)
{
    static const struct meaning meanings[] = {
        {"thread.started", .read = read_thread_started},
        {"item.started", .read = read_item_started},
        {"item.completed", .read = read_item_completed},
        {"error", .read = read_error},
        {"turn.completed", .read = read_turn_completed},
        {"turn.failed", .read = read_turn_failed},
        {.type = "turn.started"},
        {.type = "item.updated"},
    };
    return read_by_table(talk, meanings, COUNT_OF(meanings), json_text(json_get(line, "type")),
                         line);
}
