/* Codex's app-server protocol: what its lines, and ours, mean. */
#include <string.h>

#include "host/agent/codex.h"

/* ---- Items ---- */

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
    {"mcpToolCall", NULL, "other", "server", "arguments", NULL},
    {"dynamicToolCall", NULL, "host", NULL, "arguments", NULL},
};

static const struct tool_item *tool_item_of(struct json item)
{
    for (size_t i = 0; i < COUNT_OF(tool_items); i++) {
        if (json_is(json_get(item, "type"), tool_items[i].type))
            return &tool_items[i];
    }
    return NULL;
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
    }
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

static void begin_message(struct conversation *talk, const char *id)
{
    if (strcmp(talk->turn.message_id, id) == 0)
        return;
    set_id(talk->turn.message_id, id);
    buf_clear(&talk->answer);
}

static bool is_plain_item(struct json type)
{
    return json_is(type, "userMessage") || json_is(type, "agentMessage") ||
           json_is(type, "reasoning") || json_is(type, "contextCompaction");
}

static bool read_item_started(struct conversation *talk, struct json params)
{
    struct json item = json_get(params, "item");
    const struct tool_item *tool = tool_item_of(item);
    if (tool)
        report_call(talk, describe_call(talk, tool, item), true);
    return tool || is_plain_item(json_get(item, "type"));
}

static bool read_item_completed(struct conversation *talk, struct json params)
{
    struct json item = json_get(params, "item"), type = json_get(item, "type");
    const char *id = json_text_or(json_get(item, "id"), "message");
    if (tool_item_of(item))
        return finish_call(talk, item);
    if (json_is(type, "contextCompaction"))
        emit(talk, (gw_event){.type = GW_EVENT_COMPACTION});
    if (json_is(type, "agentMessage") && strcmp(talk->turn.message_id, id) != 0) {
        begin_message(talk, id);
        report_delta(talk, (gw_event){.type = GW_EVENT_TEXT, .id = id}, json_get(item, "text"));
    }
    return is_plain_item(type);
}

static bool read_text(struct conversation *talk, struct json params)
{
    const char *id = json_text_or(json_get(params, "itemId"), "message");
    begin_message(talk, id);
    report_delta(talk, (gw_event){.type = GW_EVENT_TEXT, .id = id}, json_get(params, "delta"));
    return true;
}

static bool read_reasoning(struct conversation *talk, struct json params)
{
    gw_event delta = {.type = GW_EVENT_REASONING,
                      .id = json_text_or(json_get(params, "itemId"), "reasoning")};
    report_delta(talk, delta, json_get(params, "delta"));
    return true;
}

/* ---- Turns ---- */

/* It is also sent again unchanged, so a call counts only if the thread's total has moved. */
static bool read_usage(struct conversation *talk, struct json params)
{
    struct json counts = json_get(params, "tokenUsage"), last = json_get(counts, "last");
    uint64_t total = json_u64_or(json_get(json_get(counts, "total"), "totalTokens"), 0);
    gw_usage usage = {
        .output_tokens = json_u64_or(json_get(last, "outputTokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(last, "cachedInputTokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(last, "cacheWriteInputTokens"), 0),
        .cost_usd = -1,
    };
    usage.input_tokens = excess(json_u64_or(json_get(last, "inputTokens"), 0),
                                usage.cache_read_tokens + usage.cache_write_tokens);
    if (total != talk->total_tokens && talk->turn.active)
        usage_add(&talk->turn.usage, &usage);
    talk->total_tokens = total;
    return true;
}

/* "codexErrorInfo" is a word, or an object whose one member may hold a status. */
static int error_status(struct json error)
{
    struct json info = json_get(error, "codexErrorInfo");
    if (json_is(info, "unauthorized"))
        return 401;
    struct json name = json_first(info, JSON_OBJECT);
    return json_exists(name) ? http_status(json_get(json_next(name), "httpStatusCode")) : 0;
}

/* The last error comes again with turn/completed. */
static bool read_error(struct conversation *talk, struct json params)
{
    struct json error = json_get(params, "error");
    const char *message = json_text_or(json_get(error, "message"), "error");
    if (json_is_true(json_get(params, "willRetry"))) {
        report_retry(talk,
                     (gw_event){.text = json_text_or(json_get(error, "additionalDetails"), message),
                                .status = error_status(error)});
    }
    return true;
}

static bool read_turn_started(struct conversation *talk, struct json params)
{
    report_activity(talk);
    talk->turn.finished = false;
    set_id(talk->turn.id, json_text(json_get(json_get(params, "turn"), "id")));
    return true;
}

static void complete_turn(struct conversation *talk)
{
    struct json_doc doc = {0};
    gw_event end = {.outcome = GW_TURN_COMPLETED};
    if (talk->turn.structured) {
        const struct buf *answer = &talk->answer;
        end.json =
            quote_json(talk, json_parse(&doc, buf_text(answer), answer->len, JSON_DEPTH_MAX));
    }
    report_end(talk, end);
    json_doc_free(&doc);
}

static bool read_turn_completed(struct conversation *talk, struct json params)
{
    struct json turn = json_get(params, "turn"), status = json_get(turn, "status");
    struct json error = json_get(turn, "error");
    if (*talk->turn.id && !json_is(json_get(turn, "id"), talk->turn.id))
        return false;
    withdraw_requests(talk);
    if (json_is(status, "interrupted")) {
        report_end(talk, (gw_event){.outcome = GW_TURN_INTERRUPTED});
    } else if (!json_is(status, "completed")) {
        report_end(talk, (gw_event){.outcome = GW_TURN_FAILED,
                                    .error = json_text(json_get(error, "message")),
                                    .status = error_status(error)});
    } else if (talk->turn.awaiting) {
        /* A prompt that came too late to steer gets a turn of its own, which is still ours. */
        talk->turn.finished = true;
        talk->turn.engaged = false;
    } else {
        complete_turn(talk);
    }
    return true;
}

static bool read_resolved(struct conversation *talk, struct json params)
{
    struct request *request = find_wire_request(talk, json_get(params, "requestId"));
    settle_request(talk, request, GW_APPROVAL_WITHDRAWN);
    return true;
}

static bool read_nothing(struct conversation *talk, struct json params)
{
    (void)talk, (void)params;
    return true;
}

/* Subagents have threads of their own, and items can trail a turn that was interrupted. */
static bool is_elsewhere(const struct conversation *talk, struct json params, bool of_turn)
{
    struct json thread = json_get(params, "threadId"), turn = json_get(params, "turnId");
    if (*talk->id && json_is_set(thread) && !json_is(thread, talk->id))
        return true;
    return of_turn && (!talk->turn.active || (json_is_set(turn) && !json_is(turn, talk->turn.id)));
}

static bool read_notification(struct conversation *talk, const char *method, struct json params)
{
    static const struct {
        const char *method;
        bool (*read)(struct conversation *talk, struct json params);
        bool of_turn;
    } readers[] = {
        {"item/agentMessage/delta", read_text, true},
        {"item/reasoning/summaryTextDelta", read_reasoning, true},
        {"item/reasoning/textDelta", read_reasoning, true},
        {"item/started", read_item_started, true},
        {"item/completed", read_item_completed, true},
        {"error", read_error, true},
        {"thread/tokenUsage/updated", read_usage, false},
        {"turn/started", read_turn_started, false},
        {"turn/completed", read_turn_completed, true},
        {"serverRequest/resolved", read_resolved, false},
        {"item/commandExecution/outputDelta", read_nothing, false},
        {"thread/started", read_nothing, false},
        {"thread/status/changed", read_nothing, false},
        {"thread/readState/changed", read_nothing, false},
        {"turn/diff/updated", read_nothing, false},
        {"account/rateLimits/updated", read_nothing, false},
    };
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (strcmp(method, readers[i].method) == 0)
            return !is_elsewhere(talk, params, readers[i].of_turn) && readers[i].read(talk, params);
    }
    return false;
}

/* ---- Requests and replies ---- */

/* A request for a file change names only its item, which holds the diff. */
static gw_event describe_approval(struct conversation *talk, struct json params, bool for_edit)
{
    const char *item = json_text(json_get(params, "itemId"));
    const char *command = json_text(json_get(params, "command"));
    const gw_event *call = find_call(talk, item);
    gw_event about = call ? *call
                          : (gw_event){.call_id = item,
                                       .name = for_edit ? "apply_patch" : "shell",
                                       .kind = for_edit ? "edit" : "command",
                                       .json = quote_json(talk, params)};
    about.summary = command ? command : about.summary;
    return about;
}

static bool read_request(struct conversation *talk, const char *method, struct json line)
{
    const struct json nothing = {0};
    struct json id = json_get(line, "id"), params = json_get(line, "params");
    bool for_edit = strcmp(method, "item/fileChange/requestApproval") == 0;
    if (for_edit || strcmp(method, "item/commandExecution/requestApproval") == 0) {
        gw_event about = describe_approval(talk, params, for_edit);
        return report_request(talk, REQUEST_APPROVAL, id, about, nothing);
    }
    if (strcmp(method, "item/tool/call") == 0) {
        gw_event call = {.call_id = json_text(json_get(params, "callId")),
                         .name = json_text(json_get(params, "tool")),
                         .kind = "host",
                         .json = quote_json(talk, json_get(params, "arguments"))};
        return report_request(talk, REQUEST_TOOL, id, call, nothing);
    }
    /* It asks about a call of an MCP tool as if the server had. */
    struct json meta = json_get(params, "_meta"), purpose = json_get(meta, "codex_approval_kind");
    if (strcmp(method, "mcpServer/elicitation/request") == 0 && json_exists(purpose)) {
        gw_event about = {.name = json_text(json_get(params, "serverName")),
                          .kind = "other",
                          .summary = json_text(json_get(params, "message")),
                          .json = quote_json(talk, json_get(meta, "tool_params"))};
        return report_request(talk, REQUEST_APPROVAL, id, about, purpose);
    }
    report_request(talk, REQUEST_CHORE, id, (gw_event){0}, nothing);
    return false;
}

static bool read_prompt_reply(struct conversation *talk, struct json line)
{
    struct turn *turn = &talk->turn;
    struct json error = json_get(line, "error");
    const char *id = json_text(json_get(json_get(json_get(line, "result"), "turn"), "id"));
    bool began_another = id && strcmp(id, turn->id) != 0;
    turn->awaiting = false;
    if (began_another) {
        set_id(turn->id, id);
        turn->finished = false;
    } else if (turn->finished) {
        complete_turn(talk);
    } else if (json_exists(error) && !*turn->id) {
        const char *message = json_text(json_get(error, "message"));
        report_end(talk, (gw_event){.outcome = GW_TURN_FAILED, .error = message});
    }
    return !json_exists(error);
}

static bool read_reply(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "id"), error = json_get(line, "error");
    struct json thread = json_get(json_get(line, "result"), "thread");
    if (talk->turn.active && json_is(id, talk->turn.prompt_id))
        return read_prompt_reply(talk, line);
    if (talk->ready)
        return !json_exists(error);

    if (json_exists(error) && json_is(id, "resume")) {
        talk->forgotten = true;
        talk->total_tokens = 0;
        set_id(talk->id, NULL);
        talk->step = CODEX_NOT_RESUMED;
    } else if (json_exists(error)) {
        rpc_note_refusal(talk, error);
    } else if (json_is(id, "initialize")) {
        talk->step = CODEX_INITIALIZED;
    } else if (json_exists(thread)) {
        set_id(talk->id, json_text(json_get(thread, "id")));
        talk->step = CODEX_OPENED;
        talk->can_steer = true;
        report_ready(talk, codex_driver.name);
    }
    return !json_exists(error);
}

bool codex_read_output(struct conversation *talk, struct json line)
{
    const char *method = json_text(json_get(line, "method"));
    if (!json_is_set(json_get(line, "id")))
        return method && read_notification(talk, method, json_get(line, "params"));
    return method ? read_request(talk, method, line) : read_reply(talk, line);
}

void codex_read_input(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "id"), method = json_get(line, "method");
    struct json params = json_get(line, "params"), result = json_get(line, "result");
    bool compacts = json_is(method, "thread/compact/start");
    if (compacts || json_is(method, "turn/start")) {
        if (compacts)
            buf_add_text(&talk->text, "/compact");
        gather_text(talk, json_get(params, "input"));
        report_prompt(talk, json_text(id));
        talk->turn.awaiting = json_text(id) != NULL;
        talk->turn.structured |= json_is_set(json_get(params, "outputSchema"));
    } else if (!json_exists(method)) {
        bool allowed = json_is(json_get(result, "decision"), "accept") ||
                       json_is(json_get(result, "action"), "accept");
        settle_request(talk, find_wire_request(talk, id),
                       allowed ? GW_APPROVAL_ALLOWED : GW_APPROVAL_DENIED);
    }
}
