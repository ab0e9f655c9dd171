/* Claude Code's stream-json protocol: what its lines, and ours, mean. */
#include <string.h>

#include "host/agent/claude.h"

#define HOST_PREFIX "mcp__" CLAUDE_HOST_SERVER "__"

static const char *own_name(const char *tool)
{
    return starts_with(tool, HOST_PREFIX) ? tool + strlen(HOST_PREFIX) : tool;
}

static gw_event describe_call(struct conversation *talk, const char *name, struct json input)
{
    static const struct {
        const char *name, *kind, *subject;
    } tools[] = {
        {"Bash", "command", "command"},    {"Write", "edit", "file_path"},
        {"Edit", "edit", "file_path"},     {"NotebookEdit", "edit", "notebook_path"},
        {"Read", "read", "file_path"},     {"Glob", "search", "pattern"},
        {"Grep", "search", "pattern"},     {"WebSearch", "search", "query"},
        {"WebFetch", "fetch", "url"},      {"Task", "other", "description"},
        {"Agent", "other", "description"}, {"Skill", "other", "skill"},
    };
    gw_event call = {.name = own_name(name), .json = quote_json(talk, input)};
    call.kind = call.name == name ? "other" : "host";
    for (size_t i = 0; name && i < COUNT_OF(tools); i++) {
        if (strcmp(tools[i].name, name) == 0) {
            call.kind = tools[i].kind;
            call.summary = json_text(json_get(input, tools[i].subject));
        }
    }
    return call;
}

static gw_usage read_usage(struct json usage)
{
    return (gw_usage){
        .input_tokens = json_u64_or(json_get(usage, "input_tokens"), 0),
        .output_tokens = json_u64_or(json_get(usage, "output_tokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(usage, "cache_read_input_tokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(usage, "cache_creation_input_tokens"), 0),
        .cost_usd = -1,
    };
}

static void begin_message(struct conversation *talk, struct json message, bool streamed)
{
    gw_usage usage = read_usage(json_get(message, "usage"));
    if (streamed)
        usage.output_tokens = 0; /* counted when the message ends */
    usage_add(&talk->turn.estimate, &usage);
    buf_clear(&talk->answer);
}

static void read_delta(struct conversation *talk, struct json delta)
{
    struct json type = json_get(delta, "type");
    gw_event event = {.id = talk->turn.message_id};
    if (json_is(type, "text_delta")) {
        event.type = GW_EVENT_TEXT;
        report_delta(talk, event, json_get(delta, "text"));
    } else if (json_is(type, "thinking_delta")) {
        event.type = GW_EVENT_REASONING;
        report_delta(talk, event, json_get(delta, "thinking"));
    } else if (json_is(type, "input_json_delta")) {
        event = (gw_event){.type = GW_EVENT_TOOL_INPUT,
                           .call_id = talk->turn.block_id,
                           .name = own_name(talk->turn.block_name)};
        report_delta(talk, event, json_get(delta, "partial_json"));
    }
}

static bool read_stream_event(struct conversation *talk, struct json line)
{
    struct json event = json_get(line, "event"), type = json_get(event, "type");
    /* A subagent's stream would interleave with this one, so its whole messages are used. */
    if (json_is_set(json_get(line, "parent_tool_use_id")))
        return true;
    if (json_is(type, "content_block_delta")) {
        read_delta(talk, json_get(event, "delta"));
    } else if (json_is(type, "content_block_start")) {
        struct json block = json_get(event, "content_block");
        set_id(talk->turn.block_id, json_text(json_get(block, "id")));
        set_id(talk->turn.block_name, json_text(json_get(block, "name")));
    } else if (json_is(type, "message_start")) {
        struct json message = json_get(event, "message");
        set_id(talk->turn.message_id, json_text(json_get(message, "id")));
        begin_message(talk, message, true);
    } else if (json_is(type, "message_delta")) {
        talk->turn.estimate.output_tokens += read_usage(json_get(event, "usage")).output_tokens;
    }
    return true;
}

/* Each block of a message comes in a line of its own, which repeats what was streamed. */
static bool read_assistant(struct conversation *talk, struct json line)
{
    struct json message = json_get(line, "message");
    const char *parent_id = json_text(json_get(line, "parent_tool_use_id"));
    const char *id = json_text_or(json_get(message, "id"), "message");
    if (json_is_set(json_get(line, "error")))
        return true; /* the result says it again */

    bool streamed = strcmp(id, talk->turn.message_id) == 0;
    if (!streamed && strcmp(id, talk->turn.whole_id) != 0) {
        set_id(talk->turn.whole_id, id);
        gw_usage usage = read_usage(json_get(message, "usage"));
        if (parent_id)
            usage_add(&talk->turn.estimate, &usage);
        else
            begin_message(talk, message, false);
    }
    JSON_EACH (block, json_get(message, "content")) {
        struct json type = json_get(block, "type");
        if (json_is(type, "tool_use")) {
            const char *name = json_text(json_get(block, "name"));
            gw_event call = describe_call(talk, name, json_get(block, "input"));
            call.call_id = json_text(json_get(block, "id"));
            call.parent_id = parent_id;
            report_call(talk, call, true);
        } else if (!streamed) {
            bool thought = json_is(type, "thinking");
            gw_event delta = {.type = thought ? GW_EVENT_REASONING : GW_EVENT_TEXT,
                              .id = id,
                              .parent_id = parent_id};
            report_delta(talk, delta, json_get(block, thought ? "thinking" : "text"));
        }
    }
    return true;
}

static bool read_tool_results(struct conversation *talk, struct json line)
{
    bool understood = true;
    JSON_EACH (block, json_get(json_get(line, "message"), "content")) {
        if (!json_is(json_get(block, "type"), "tool_result"))
            continue;
        buf_clear(&talk->text);
        gather_text(talk, json_get(block, "content"));
        understood &= report_result(talk, json_text(json_get(block, "tool_use_id")),
                                    json_is_true(json_get(block, "is_error")));
    }
    return understood;
}

bool claude_read_notice(struct conversation *talk, struct json line)
{
    struct json subtype = json_get(line, "subtype");
    if (json_is(subtype, "api_retry")) {
        double delay = json_double_or(json_get(line, "retry_delay_ms"), 0);
        report_retry(talk, (gw_event){.text = json_text_or(json_get(line, "error"), "error"),
                                      .status = http_status(json_get(line, "error_status")),
                                      .attempt = json_u64_or(json_get(line, "attempt"), 0),
                                      .delay_ms = delay > 0 && delay < 1e15 ? (uint64_t)delay : 0});
        return true;
    }
    if (json_is(subtype, "compact_boundary")) {
        const char *details = quote_json(talk, json_get(line, "compact_metadata"));
        emit(talk, (gw_event){.type = GW_EVENT_COMPACTION, .json = details});
        return true;
    }
    return false;
}

static void read_session_id(struct conversation *talk, struct json line)
{
    const char *id = json_text(json_get(line, "session_id"));
    if (id)
        set_id(talk->id, id);
}

static bool read_system(struct conversation *talk, struct json line)
{
    struct json subtype = json_get(line, "subtype");
    if (!json_is(subtype, "init"))
        return json_is(subtype, "status") || claude_read_notice(talk, line);
    read_session_id(talk, line);
    report_activity(talk);
    return true;
}

/* The account by model includes subagents. Without it, the cost is a running total, which starts
 * again from zero after a kill. */
static void settle_usage(struct conversation *talk, struct json result)
{
    struct json models = json_get(result, "model_usage_since_last_result");
    double total = json_double_or(json_get(result, "total_cost_usd"), -1);
    gw_usage usage = {0};
    JSON_EACH_MEMBER (name, models) {
        struct json model = json_next(name);
        usage.input_tokens += json_u64_or(json_get(model, "inputTokens"), 0);
        usage.output_tokens += json_u64_or(json_get(model, "outputTokens"), 0);
        usage.cache_read_tokens += json_u64_or(json_get(model, "cacheReadInputTokens"), 0);
        usage.cache_write_tokens += json_u64_or(json_get(model, "cacheCreationInputTokens"), 0);
        usage.cost_usd += json_double_or(json_get(model, "costUSD"), 0);
    }
    if (!json_exists(models)) {
        usage = read_usage(json_get(result, "usage"));
        usage.cost_usd = total >= talk->total_cost ? total - talk->total_cost : total;
    }
    if (total >= 0)
        talk->total_cost = total;
    usage_add(&talk->turn.usage, &usage);
    talk->turn.estimate = (gw_usage){.cost_usd = -1};
}

static gw_outcome read_outcome(struct json result)
{
    struct json subtype = json_get(result, "subtype");
    if (starts_with(json_text(json_get(result, "terminal_reason")), "aborted"))
        return GW_TURN_INTERRUPTED;
    if (json_is(subtype, "error_max_turns"))
        return GW_TURN_MAX_STEPS;
    if (json_is(subtype, "error_max_budget_usd"))
        return GW_TURN_MAX_COST;
    /* A failure of the model's API has the subtype "success". */
    if (json_is_true(json_get(result, "is_error")) || starts_with(json_text(subtype), "error"))
        return GW_TURN_FAILED;
    return GW_TURN_COMPLETED;
}

/* A prompt that came too late to join the CLI's turn gets one of its own, which is still ours. */
static bool covers_last_prompt(const struct turn *turn, struct json result)
{
    struct json covered = json_get(result, "user_message_uuids");
    JSON_EACH (id, covered) {
        if (json_is(id, turn->prompt_id))
            return true;
    }
    bool tells = json_exists(covered) || json_exists(json_get(result, "origin"));
    return !tells || !*turn->prompt_id;
}

static bool read_result(struct conversation *talk, struct json line)
{
    gw_event end = {.outcome = read_outcome(line)};
    if (end.outcome != GW_TURN_COMPLETED) {
        gather_text(talk, json_get(line, "result"));
        JSON_EACH (error, json_get(line, "errors"))
            gather_text(talk, error);
        end.error = buf_text(&talk->text);
        end.status = http_status(json_get(line, "api_error_status"));
    }
    if (json_is(json_get(line, "startup_failure_reason"), "resume_target_not_found")) {
        talk->forgotten = true;
        set_id(talk->id, NULL);
        return true;
    }
    if (!talk->turn.active)
        return false;

    read_session_id(talk, line);
    settle_usage(talk, line);
    talk->turn.engaged = false;
    if (end.outcome == GW_TURN_COMPLETED) {
        size_t len;
        const char *answer = json_string(json_get(line, "result"), &len);
        if (answer) {
            buf_clear(&talk->answer);
            talk->out_of_memory |= !buf_add(&talk->answer, answer, len);
        }
        if (!covers_last_prompt(&talk->turn, line))
            return true;
        end.json = quote_json(talk, json_get(line, "structured_output"));
    }
    report_end(talk, end);
    return true;
}

/* A prompt that is interrupted while it waits in the queue never gets a result. */
static bool read_lifecycle(struct conversation *talk, struct json line)
{
    if (json_is(json_get(line, "state"), "cancelled") && !talk->turn.engaged &&
        json_is(json_get(line, "command_uuid"), talk->turn.prompt_id))
        report_end(talk, (gw_event){.outcome = GW_TURN_INTERRUPTED});
    return true;
}

static bool read_request(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "request_id"), request = json_get(line, "request");
    struct json subtype = json_get(request, "subtype"), message = json_get(request, "message");
    if (json_is(subtype, "can_use_tool")) {
        const char *name = json_text(json_get(request, "tool_name"));
        gw_event call = describe_call(talk, name, json_get(request, "input"));
        call.call_id = json_text(json_get(request, "tool_use_id"));
        return report_request(talk, REQUEST_APPROVAL, id, call, (struct json){0});
    }
    if (!json_is(subtype, "mcp_message")) {
        report_request(talk, REQUEST_CHORE, id, (gw_event){0}, (struct json){0});
        return false;
    }
    if (!json_is(json_get(message, "method"), "tools/call"))
        return report_request(talk, REQUEST_CHORE, id, (gw_event){0}, message);

    struct json params = json_get(message, "params");
    gw_event call = {
        .call_id = json_text(json_get(json_get(params, "_meta"), "claudecode/toolUseId")),
        .name = json_text(json_get(params, "name")),
        .kind = "host",
        .json = quote_json(talk, json_get(params, "arguments")),
    };
    return report_request(talk, REQUEST_TOOL, id, call, message);
}

static bool read_cancel(struct conversation *talk, struct json line)
{
    struct request *request = find_wire_request(talk, json_get(line, "request_id"));
    settle_request(talk, request, GW_APPROVAL_WITHDRAWN);
    return true;
}

static bool read_response(struct conversation *talk, struct json line)
{
    struct json response = json_get(line, "response");
    bool succeeded = json_is(json_get(response, "subtype"), "success");
    if (!json_is(json_get(response, "request_id"), "initialize"))
        return succeeded;
    if (succeeded) {
        talk->step++;
        talk->can_steer = true;
        report_ready(talk, claude_driver.name);
    } else if (!talk->refusal.len) {
        buf_printf(&talk->refusal, "%.800s", json_text_or(json_get(response, "error"), "error"));
    }
    return succeeded;
}

bool claude_read_output(struct conversation *talk, struct json line)
{
    static const struct {
        const char *type;
        bool (*read)(struct conversation *talk, struct json line);
    } readers[] = {
        {"stream_event", read_stream_event},
        {"assistant", read_assistant},
        {"user", read_tool_results},
        {"system", read_system},
        {"result", read_result},
        {"command_lifecycle", read_lifecycle},
        {"control_request", read_request},
        {"control_cancel_request", read_cancel},
        {"control_response", read_response},
    };
    const char *type = json_text_or(json_get(line, "type"), "");
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (strcmp(type, readers[i].type) == 0)
            return readers[i].read(talk, line);
    }
    return false;
}

void claude_read_input(struct conversation *talk, struct json line)
{
    struct json type = json_get(line, "type"), response = json_get(line, "response");
    if (json_is(type, "user")) {
        gather_text(talk, json_get(json_get(line, "message"), "content"));
        report_prompt(talk, json_text(json_get(line, "uuid")));
    } else if (json_is(type, "control_response")) {
        bool allowed = json_is(json_get(json_get(response, "response"), "behavior"), "allow");
        settle_request(talk, find_wire_request(talk, json_get(response, "request_id")),
                       allowed ? GW_APPROVAL_ALLOWED : GW_APPROVAL_DENIED);
    }
}
