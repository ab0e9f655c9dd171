/* Claude Code's stream-json protocol: what its lines, and ours, mean. */
#include <string.h>

#include "host/agent/drivers/claude/claude.h"
#include "host/agent/drivers/shared/claude.h"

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
        {"Monitor", "other", "command"},   {"ScheduleWakeup", "other", "prompt"},
        {"CronCreate", "other", "prompt"},
    };
    gw_event call = {.name = own_name(name), .json = quote_json(talk, input)};
    call.kind = call.name == name ? "other" : "host";
    for (size_t i = 0; name && i < COUNT_OF(tools); i++) {
        if (strcmp(tools[i].name, name) == 0) {
            call.kind = tools[i].kind;
            call.summary = json_text(json_get(input, tools[i].subject));
            call.locations = claude_locate_call(talk, input);
        }
    }
    return call;
}

static void begin_message(struct conversation *talk, struct json message, bool streamed,
                          const char *parent_id)
{
    bool is_own = !parent_id;
    gw_usage usage = claude_usage(json_get(message, "usage"));
    if (streamed)
        usage.output_tokens = 0; /* counted when the message ends */
    usage_add(&talk->turn.estimate, &usage);
    talk->turn.steps++;
    /* A subagent's message comes before its end, so its output is never told. */
    tell_witness(talk->witness, (struct fact){FACT_CALL_BEGUN, parent_id, .usage = usage,
                                              .model = json_text(json_get(message, "model"))});
    if (!is_own)
        return;
    buf_clear(&talk->answer);
    set_id(talk->turn.model, json_text(json_get(message, "model")));
    talk->turn.context_tokens = usage_tokens(&usage);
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
        begin_message(talk, message, true, NULL);
    } else if (json_is(type, "message_delta")) {
        gw_usage rest = {.output_tokens = claude_usage(json_get(event, "usage")).output_tokens};
        tell_witness(talk->witness, (struct fact){FACT_CALL_ENDED, .usage = rest});
        talk->turn.estimate.output_tokens += rest.output_tokens;
        talk->turn.context_tokens += rest.output_tokens;
    }
    return true;
}

static void note_entry(struct conversation *talk, struct json line)
{
    if (talk->turn.active && !json_is_set(json_get(line, "parent_tool_use_id")))
        report_point(talk, json_text(json_get(line, "uuid")));
}

/* Each block of a message comes in a line of its own, which repeats what was streamed. */
static bool read_assistant(struct conversation *talk, struct json line)
{
    struct json message = json_get(line, "message");
    const char *parent_id = json_text(json_get(line, "parent_tool_use_id"));
    const char *id = json_text_or(json_get(message, "id"), "message");
    if (json_is_set(json_get(line, "error")))
        return true; /* the result says it again */
    note_entry(talk, line);

    bool streamed = strcmp(id, talk->turn.message_id) == 0;
    struct subagent *subagent = find_subagent(talk, json_text(json_get(line, "agent_id")));
    char *last_id = subagent ? subagent->message_id : talk->turn.whole_id;
    if (!streamed && strcmp(id, last_id) != 0) {
        set_id(last_id, id);
        begin_message(talk, message, false, parent_id);
    }
    JSON_EACH (block, json_get(message, "content")) {
        struct json type = json_get(block, "type");
        if (json_is(type, "tool_use")) {
            const char *name = json_text(json_get(block, "name"));
            gw_event call = describe_call(talk, name, json_get(block, "input"));
            call.call_id = json_text(json_get(block, "id"));
            call.parent_id = parent_id;
            report_call(talk, call, true);
            queue_call(talk, call.call_id);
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
    if (!talk->turn.active && !talk->call_count)
        return true; /* those of a subagent that was stopped trail the turn */
    note_entry(talk, line);
    JSON_EACH (block, json_get(json_get(line, "message"), "content")) {
        if (!json_is(json_get(block, "type"), "tool_result"))
            continue;
        const char *call_id = json_text(json_get(block, "tool_use_id"));
        struct json outcome = json_get(line, "tool_use_result");
        claude_read_tool_outcome(talk, find_call(talk, call_id), outcome);
        claude_read_detail(talk, find_call(talk, call_id), outcome);
        buf_clear(&talk->text);
        gather_text(talk, json_get(block, "content"));
        understood &= report_result(talk, call_id, json_is_true(json_get(block, "is_error")));
    }
    return understood;
}

/* Of a subscription's allowance. A call that is turned down is told as a retry or a result. */
static bool read_rate_limit(struct conversation *talk, struct json line)
{
    struct json info = json_get(line, "rate_limit_info"), status = json_get(info, "status");
    const char *name = json_text_or(json_get(info, "rateLimitType"), "usage");
    if (!json_is(status, "allowed"))
        report_warning(talk, (gw_event){.kind = "limit", .name = name},
                       "the account's %s limit is %s", name,
                       json_is(status, "rejected") ? "reached" : "near");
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
        /* Such as "elicitation" and "request_user_dialog", which want a person. */
        refuse_request(talk, id, json_text_or(subtype, ""));
        return true;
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
    struct cli_request *request = find_wire_request(talk, json_get(line, "request_id"));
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
    static const struct meaning meanings[] = {
        {"stream_event", .read = read_stream_event},
        {"assistant", .read = read_assistant},
        {"user", .read = read_tool_results},
        {"system", .read = claude_read_system},
        {"result", .read = claude_read_result_and_context},
        {"command_lifecycle", .read = claude_read_lifecycle},
        {"control_request", .read = read_request},
        {"control_cancel_request", .read = read_cancel},
        {"control_response", .read = read_response},
        {"rate_limit_event", .read = read_rate_limit},
        {"auth_status", .warning = "other", .member = "error"},
        {.type = "conversation_reset"}, /* the result that follows has the new id */
        {.type = "active_goal"},
        {.type = "keep_alive"},
        {.type = "prompt_suggestion"},
        {.type = "tool_progress"},
        {.type = "tool_use_summary"},
    };
    return read_by_table(talk, meanings, COUNT_OF(meanings), json_text(json_get(line, "type")),
                         line);
}

void claude_read_input(struct conversation *talk, struct json line)
{
    struct json type = json_get(line, "type"), response = json_get(line, "response");
    if (json_is(type, "user")) {
        struct json content = json_get(json_get(line, "message"), "content");
        gather_text(talk, content);
        JSON_EACH (block, content) {
            struct json source = json_get(block, "source");
            gather_image(talk, json_get(source, "media_type"), json_get(source, "data"));
        }
        report_prompt(talk, json_text(json_get(line, "uuid")));
        talk->turn.awaiting = true;
    } else if (json_is(type, "control_response")) {
        bool allowed = json_is(json_get(json_get(response, "response"), "behavior"), "allow");
        settle_request(talk, find_wire_request(talk, json_get(response, "request_id")),
                       allowed ? GW_APPROVAL_ALLOWED : GW_APPROVAL_DENIED);
    } else if (json_is(json_get(json_get(line, "request"), "subtype"), "interrupt") &&
               talk->turn.active && !talk->turn.stopping) {
        talk->turn.stopping = GW_TURN_INTERRUPTED; /* by an SDK, which leaves no note */
    }
}
