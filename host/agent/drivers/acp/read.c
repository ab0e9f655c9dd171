/* The Agent Client Protocol, version 1: what the agent's lines, and ours, mean. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/agent/decode/detail.h"
#include "host/agent/drivers/acp/acp.h"
#include "host/agent/drivers/shared/claude.h"

#define AUTH_REQUIRED (-32000)

/* ---- Updates ---- */

/* A message that has no id lasts until a tool call breaks it off. */
static bool read_chunk(struct conversation *talk, struct json update, gw_event_type type)
{
    struct turn_state *turn = &talk->turn;
    turn->engaged = true;
    char id[ID_SIZE];
    set_id(id, json_text(json_get(update, "messageId")));
    if (!*id)
        snprintf(id, sizeof id, "%" PRIu64 ".%" PRIu64, talk->turn_number, turn->messages);
    if (type == GW_EVENT_TEXT && strcmp(id, turn->message_id) != 0) {
        set_id(turn->message_id, id);
        buf_clear(&talk->answer);
    }
    struct json text = json_get(json_get(update, "content"), "text");
    report_delta(talk, (gw_event){.type = type, .id = id}, text);
    return json_exists(text);
}

static const char *portable_kind(const char *kind)
{
    static const char *const kinds[][2] = {
        {"execute", "command"}, {"edit", "edit"},     {"delete", "edit"}, {"move", "edit"},
        {"read", "read"},       {"search", "search"}, {"fetch", "fetch"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kind, kinds[i][0]) == 0)
            return kinds[i][1];
    }
    return "other";
}

/* The name of a host tool, if that is what is called. Each adapter has its own way to say so. */
static const char *host_tool_of(struct json update)
{
    static const char prefix[] = "mcp__" HOST_TOOLS_SERVER "__";
    struct json meta = json_get(update, "_meta"), input = json_get(update, "rawInput");
    const char *name = json_text(json_get(json_get(meta, "claudeCode"), "toolName"));
    if (starts_with(name, prefix))
        return name + strlen(prefix);
    bool is_ours = json_is_true(json_get(meta, "is_mcp_tool_call")) &&
                   json_is(json_get(input, "server"), HOST_TOOLS_SERVER);
    return is_ours ? json_text(json_get(input, "tool")) : NULL;
}

/* Where it has edits, or is `known` to, its other locations only repeat them. */
static void locate_call(struct conversation *talk, struct json update, const char *known)
{
    buf_clear(&talk->locations);
    JSON_EACH (part, json_get(update, "content"))
        gather_location(talk, (struct location){.path = json_text(json_get(part, "path")),
                                                .old_text = json_text(json_get(part, "oldText")),
                                                .new_text = json_text(json_get(part, "newText"))});
    if (talk->locations.len || has_edits(known))
        return;
    JSON_EACH (place, json_get(update, "locations"))
        gather_location(talk, (struct location){.path = json_text(json_get(place, "path")),
                                                .line = json_u64_or(json_get(place, "line"), 0)});
}

/* An update holds only the fields that have changed. */
static gw_event describe_call(struct conversation *talk, struct json update)
{
    const char *id = json_text(json_get(update, "toolCallId"));
    const gw_event *known = find_call(talk, id);
    gw_event call = known ? *known : (gw_event){.call_id = id, .kind = "other"};
    const char *kind = json_text(json_get(update, "kind"));
    struct json own = json_get(json_get(update, "_meta"), "claudeCode");
    call.parent_id = json_text_or(json_get(own, "parentToolUseId"), call.parent_id);
    if (host_tool_of(update)) {
        call.name = host_tool_of(update);
        call.kind = "host";
    } else if (strcmp(call.kind, "host") != 0) {
        call.name = json_text_or(json_get(update, "name"), call.name ? call.name : kind);
        call.name = json_text_or(json_get(own, "toolName"), call.name);
        call.kind = kind ? portable_kind(kind) : call.kind;
    }
    call.summary = json_text_or(json_get(update, "title"), call.summary);
    /* A title that only repeats the name says less than the file does. */
    struct json path = json_get(json_first(json_get(update, "locations"), JSON_ARRAY), "path");
    if (call.name && json_is(json_get(update, "title"), call.name))
        call.summary = json_text_or(path, call.summary);
    if (json_is_set(json_get(update, "rawInput")))
        call.json = quote_json(talk, json_get(update, "rawInput"));
    locate_call(talk, update, call.locations);
    call.locations = talk->locations.len ? gathered_locations(talk) : call.locations;
    return call;
}

static void gather_output(struct conversation *talk, struct json update)
{
    struct json raw = json_get(update, "rawOutput");
    gather_text(talk, raw);
    if (talk->text.len)
        return;
    JSON_EACH (part, json_get(update, "content"))
        gather_text(talk, json_get(json_get(part, "content"), "text"));
    if (!talk->text.len)
        gather_text(talk, json_get(json_get(raw, "result"), "content")); /* of an MCP server */
    if (!talk->text.len && json_type(raw) == JSON_OBJECT)
        json_put_value(&talk->text, NULL, raw);
}

/* To OpenCode a command is "completed" however it ends. Its exit code is null if it was killed. */
static bool exited_badly(struct json update)
{
    struct json code = json_get(json_get(json_get(update, "rawOutput"), "metadata"), "exit");
    return json_exists(code) && json_u64_or(code, 1) != 0;
}

/* A call may be reported before its input is known, and is announced once it is. */
static bool read_call(struct conversation *talk, struct json update, bool is_new)
{
    struct json status = json_get(update, "status");
    const char *id = json_text(json_get(update, "toolCallId"));
    if (!id || (!is_new && !find_call(talk, id)))
        return false;
    talk->turn.engaged = true;
    talk->turn.messages += is_new;
    bool has_input = json_count(json_get(update, "rawInput")) > 0;
    const gw_event *known = find_call(talk, id);
    bool is_announced = known && known->type == GW_EVENT_TOOL_CALL;
    report_call(talk, describe_call(talk, update), has_input || json_is(status, "in_progress"));
    if (json_is(status, "in_progress"))
        report_running(talk, id);
    else if (!is_announced)
        queue_call(talk, id);
    if (json_is(status, "completed") || json_is(status, "failed")) {
        gather_output(talk, update);
        report_result(talk, id, json_is(status, "failed") || exited_badly(update));
    }
    return true;
}

/* The cost is a running total, which may start again from zero in a new process. */
static bool read_cost(struct conversation *talk, struct json cost)
{
    double total = json_double_or(json_get(cost, "amount"), -1);
    if (total < 0 || !json_is(json_get(cost, "currency"), "USD"))
        return true;
    gw_usage usage = {.cost_usd = total >= talk->total_cost ? total - talk->total_cost : total};
    if (talk->turn.active)
        usage_add(&talk->turn.usage, &usage);
    talk->total_cost = total;
    return true;
}

/* Only Claude's adapter says that it queues prompts. */
static bool is_claude(const struct conversation *talk)
{
    return talk->can_steer;
}

/* Claude's adapter also passes on an account that says more. */
static bool read_compaction(struct conversation *talk, struct json update)
{
    struct json status = json_get(update, "status");
    if (json_is(status, "completed") && !is_claude(talk))
        emit(talk, (gw_event){.type = GW_EVENT_COMPACTION});
    else if (json_is(status, "failed"))
        report_warning(talk, (gw_event){.kind = "other"}, "the history could not be compacted: %s",
                       json_text_or(json_get(update, "error"), "the agent did not say why"));
    return true;
}

static bool read_notice(struct conversation *talk, struct json notice)
{
    const char *title = json_text_or(json_get(notice, "title"), "");
    const char *more = json_text(json_get(notice, "description"));
    bool is_told = is_claude(talk) && strstr(title, "MCP server"); /* by name, at its "init" */
    if (!is_told && !json_is(json_get(notice, "severity"), "info"))
        report_warning(talk, (gw_event){.kind = "other"}, "%s%s%s", title, more ? ": " : "",
                       more ? more : "");
    return true;
}

static bool is_routine(struct json type)
{
    return json_is(type, "available_commands_update") || json_is(type, "current_mode_update") ||
           json_is(type, "config_option_update") || json_is(type, "session_info_update") ||
           json_is(type, "user_message_chunk") || json_is(type, "compaction_summary_chunk");
}

static bool read_update(struct conversation *talk, struct json update)
{
    struct json type = json_get(update, "sessionUpdate");
    if (read_codex_update(talk, update))
        return true;
    if (json_is(type, "notice"))
        return read_notice(talk, update);
    if (!talk->ready)
        return true; /* the history, replayed while the session loads */
    if (json_is(type, "compaction_update"))
        return read_compaction(talk, update);
    if (json_is(type, "usage_update")) {
        talk->turn.context_tokens = json_u64_or(json_get(update, "used"), 0);
        talk->turn.context_size = json_u64_or(json_get(update, "size"), 0);
        return read_cost(talk, json_get(update, "cost"));
    }
    if (is_routine(type))
        return true;
    if (!talk->turn.active)
        return false;
    if (json_is(type, "agent_message_chunk"))
        return read_chunk(talk, update, GW_EVENT_TEXT);
    if (json_is(type, "agent_thought_chunk"))
        return read_chunk(talk, update, GW_EVENT_REASONING);
    if (json_is(type, "tool_call") || json_is(type, "tool_call_update"))
        return read_call(talk, update, json_is(type, "tool_call"));
    if (!json_is(type, "plan"))
        return false;
    report_whole_plan(talk, json_get(update, "entries"), "content", NULL);
    return true;
}

/* ---- Requests and replies ---- */

static bool read_request(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "id"), params = json_get(line, "params");
    if (!json_is(json_get(line, "method"), "session/request_permission")) {
        refuse_request(talk, id, json_text_or(json_get(line, "method"), ""));
        return true;
    }
    struct json call = json_get(params, "toolCall");
    talk->turn.engaged = true;
    report_call(talk, describe_call(talk, call), true);
    return report_request(talk, REQUEST_APPROVAL, id, describe_call(talk, call),
                          json_get(params, "options"));
}

static bool wants_login(struct json error)
{
    int64_t code = 0;
    return json_to_i64(json_get(error, "code"), &code) && code == AUTH_REQUIRED;
}

static gw_event read_ending(struct json line)
{
    struct json error = json_get(line, "error");
    struct json reason = json_get(json_get(line, "result"), "stopReason");
    if (json_exists(error)) {
        struct json kind = json_get(json_get(error, "data"), "errorKind");
        bool refused = wants_login(error) || json_is(kind, "authentication_failed");
        return (gw_event){.outcome = refused ? GW_TURN_UNAUTHORIZED : GW_TURN_FAILED,
                          .error = json_text(json_get(error, "message"))};
    }
    if (json_is(reason, "refusal"))
        return (gw_event){.outcome = GW_TURN_FAILED, .error = "the agent refused to go on"};
    return (gw_event){.outcome = json_is(reason, "cancelled")           ? GW_TURN_INTERRUPTED
                                 : json_is(reason, "max_tokens")        ? GW_TURN_MAX_TOKENS
                                 : json_is(reason, "max_turn_requests") ? GW_TURN_MAX_STEPS
                                                                        : GW_TURN_COMPLETED};
}

/* Each prompt gets a reply of its own, and the turn lasts until that of the last one. */
static bool read_prompt_reply(struct conversation *talk, struct json line)
{
    struct json counts = json_get(json_get(line, "result"), "usage");
    gw_usage usage = {
        .input_tokens = json_u64_or(json_get(counts, "inputTokens"), 0),
        .output_tokens = json_u64_or(json_get(counts, "outputTokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(counts, "cachedReadTokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(counts, "cachedWriteTokens"), 0),
        .cost_usd = -1,
    };
    usage_add(&talk->turn.usage, &usage);
    talk->turn.messages++;
    if (json_is(json_get(line, "id"), talk->turn.prompt_id)) {
        if (!subagents_are_working(talk))
            withdraw_requests(talk);
        gw_event end = read_ending(line);
        if (talk->turn.broke && end.outcome == GW_TURN_COMPLETED)
            end = (gw_event){.outcome = GW_TURN_FAILED, .error = buf_text(&talk->answer)};
        note_ending(talk, end);
        talk->turn.finished = true;
        talk->turn.cut_short = false;
        claude_end_if_over(talk);
    }
    return true;
}

static void keep_offers(struct conversation *talk, struct json offers)
{
    buf_clear(&talk->offers);
    json_put_value(&talk->offers, NULL, offers);
    talk->out_of_memory |= talk->offers.failed;
}

static void forget_conversation(struct conversation *talk)
{
    talk->forgotten = *talk->id;
    talk->total_cost = 0;
    set_id(talk->id, NULL);
}

/* Another way might open a browser, and wait for ever. With this one the agent looks for a key in
 * its environment. */
static void choose_login(struct conversation *talk, struct json methods)
{
    JSON_EACH (method, methods) {
        const char *id = json_text_or(json_get(method, "id"), "");
        if (!*talk->login && strstr(id, "api-key") &&
            !json_is(json_get(method, "type"), "terminal"))
            set_id(talk->login, id);
    }
}

static void read_capabilities(struct conversation *talk, struct json result)
{
    struct json offers = json_get(result, "agentCapabilities");
    if (json_u64_or(json_get(result, "protocolVersion"), 0) != ACP_VERSION) {
        if (!talk->refusal.len)
            buf_printf(&talk->refusal, "it does not speak version %d of ACP", ACP_VERSION);
        return;
    }
    keep_offers(talk, offers);
    choose_login(talk, json_get(result, "authMethods"));
    struct json of_sessions = json_get(offers, "sessionCapabilities");
    talk->takes_instructions = json_is_set(json_get(of_sessions, "systemPrompt"));
    talk->takes_title = json_is_set(json_get(of_sessions, "title"));
    struct json own = json_get(json_get(offers, "_meta"), "claudeCode");
    talk->can_steer = json_is_true(json_get(own, "promptQueueing"));
    talk->text_only = !json_is_true(json_get(json_get(offers, "promptCapabilities"), "image"));
    talk->stdio_mcp_only = !json_is_true(json_get(json_get(offers, "mcpCapabilities"), "http"));
    if (!json_is_true(json_get(offers, "loadSession")) &&
        !json_is_set(json_get(of_sessions, "resume")))
        forget_conversation(talk);
    talk->step = ACP_INITIALIZED;
    struct json info = json_get(result, "agentInfo");
    tell_witness(talk->witness, (struct fact){FACT_CLI, .name = json_text(json_get(info, "name")),
                                              .version = json_text(json_get(info, "version"))});
}

static void read_refusal(struct conversation *talk, struct json id, struct json error)
{
    if (wants_login(error) && talk->step == ACP_INITIALIZED && *talk->login) {
        talk->step = ACP_LOGIN_WANTED;
    } else if (json_is(id, "resume") && !wants_login(error)) {
        forget_conversation(talk);
        talk->step = ACP_NOT_RESUMED;
    } else if (!talk->refusal.len) {
        rpc_note_refusal(talk, error);
        if (wants_login(error) || json_is(id, "login"))
            buf_add_text(&talk->refusal,
                         "; give it its key with gw_agent_options.env, or log it in "
                         "inside the sandbox");
    }
}

static bool read_reply(struct conversation *talk, struct json line, const char *agent)
{
    struct json id = json_get(line, "id"), result = json_get(line, "result");
    struct json error = json_get(line, "error");
    if (starts_with(json_text(id), "prompt"))
        return talk->turn.active && read_prompt_reply(talk, line);
    /* The start does not depend on either of these. */
    if (json_is(id, "effort"))
        talk->step = ACP_EFFORT_SET;
    if (json_is(id, "title") || json_is(id, "effort"))
        return true;

    if (json_exists(error)) {
        read_refusal(talk, id, error);
    } else if (json_is(id, "login")) {
        talk->step = ACP_LOGGED_IN;
    } else if (json_is(id, "initialize")) {
        read_capabilities(talk, result);
    } else if (json_is(id, "open") || json_is(id, "resume")) {
        set_id(talk->id, json_text_or(json_get(result, "sessionId"), talk->id));
        keep_offers(talk, result);
        talk->step = ACP_OPENED;
        report_ready(talk, agent);
    } else if (json_is(id, "mode") || json_is(id, "model")) {
        talk->step = json_is(id, "mode") ? ACP_MODE_SET : ACP_MODEL_SET;
    } else {
        return false;
    }
    return !json_exists(error) || talk->step == ACP_LOGIN_WANTED;
}

bool acp_read_output(struct conversation *talk, struct json line, const char *agent)
{
    struct json method = json_get(line, "method"), params = json_get(line, "params");
    if (json_is_set(json_get(line, "id")))
        return json_exists(method) ? read_request(talk, line) : read_reply(talk, line, agent);
    if (json_is(method, "session/update"))
        return read_update(talk, json_get(params, "update"));
    if (json_is(method, "_claude/sdkMessage"))
        return read_claude_message(talk, json_get(params, "message"));
    return json_is(method, "auth/status_update") || json_is(method, "_auth/status_update") ||
           json_is(method, "quota/status_update");
}

/* ---- Our own lines ---- */

static gw_outcome read_choice(const struct cli_request *request, struct json chosen)
{
    const gw_event *asked = &request->asked->event;
    const char *id = json_text(chosen);
    gw_outcome outcome = GW_APPROVAL_WITHDRAWN;
    struct json_doc doc = {0};
    JSON_EACH (option, json_parse(&doc, asked->text, asked->text_len, JSON_DEPTH_MAX)) {
        if (id && json_is(json_get(option, "optionId"), id)) {
            bool allows = starts_with(json_text(json_get(option, "kind")), "allow");
            outcome = allows ? GW_APPROVAL_ALLOWED : GW_APPROVAL_DENIED;
        }
    }
    json_doc_free(&doc);
    return outcome;
}

/* The last block is the prompt; those before it are the instructions and images. */
static void read_prompt(struct conversation *talk, struct json id, struct json blocks)
{
    JSON_EACH (block, blocks) {
        buf_clear(&talk->text);
        gather_text(talk, json_get(block, "text"));
        gather_image(talk, json_get(block, "mimeType"), json_get(block, "data"));
    }
    const char *text = buf_text(&talk->text);
    bool compacts = starts_with(text, "/compact") && strcspn(text, " \t\n") == strlen("/compact");
    report_prompt(talk, json_text(id));
    talk->turn.finished = false;
    talk->turn.compacts = compacts;
}

static void read_host_call(struct conversation *talk, struct json params)
{
    gw_event call = {.name = json_text(json_get(params, "name")),
                     .kind = "host",
                     .json = quote_json(talk, json_get(params, "arguments"))};
    call.call_id = find_host_call(talk, call.name);
    report_request(talk, REQUEST_TOOL, json_get(params, "call"), call, (struct json){0});
}

static void read_host_result(struct conversation *talk, struct json params)
{
    settle_request(talk, find_wire_request(talk, json_get(params, "call")), 0);
    talk->is_host_result = quote_json(talk, params) != NULL;
}

void acp_read_input(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "id"), method = json_get(line, "method");
    struct json params = json_get(line, "params");
    if (json_is(method, "session/prompt"))
        read_prompt(talk, id, json_get(params, "prompt"));
    else if (json_is(method, HOST_CALL_METHOD))
        read_host_call(talk, params);
    else if (json_is(method, HOST_RESULT_METHOD))
        read_host_result(talk, params);
    JSON_EACH (name, json_get(json_get(params, "_meta"), ACP_LEFT_OUT))
        warn_of_mcp_server(talk, json_text_or(name, "?"), "the agent lacks its transport");

    struct cli_request *request = json_exists(method) ? NULL : find_wire_request(talk, id);
    struct json chosen = json_get(json_get(json_get(line, "result"), "outcome"), "optionId");
    if (request)
        settle_request(talk, request, read_choice(request, chosen));
}
