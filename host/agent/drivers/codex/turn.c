/* When a turn of Codex's is over, and how it went.
 *
 * Each subagent has a thread of its own, whose turn may outlast the agent's. Ours lasts until all
 * of them have ended. Codex does not wake the agent for a late report, so its answer stands. */
#include <stdio.h>
#include <string.h>

#include "host/agent/decode/schema.h"
#include "host/agent/drivers/codex/codex.h"

/* ---- Threads ---- */

bool codex_is_own_thread(const struct conversation *talk, struct json params)
{
    struct json thread = json_get(params, "threadId");
    return !*talk->id || !json_is_set(thread) || json_is(thread, talk->id);
}

struct subagent *codex_subagent(const struct conversation *talk, struct json params)
{
    return find_subagent(talk, json_text(json_get(params, "threadId")));
}

const char *codex_parent_id(const struct conversation *talk, struct json params)
{
    const struct subagent *subagent = codex_subagent(talk, params);
    return subagent ? subagent->call_id : NULL;
}

bool codex_is_current(const struct conversation *talk, struct json params)
{
    const struct subagent *subagent = codex_subagent(talk, params);
    struct json turn = json_get(params, "turnId");
    if (!talk->turn.active || (!subagent && !codex_is_own_thread(talk, params)))
        return false;
    return !json_is_set(turn) || json_is(turn, subagent ? subagent->turn_id : talk->turn.id);
}

/* It is also sent again unchanged, so a call counts only if the thread's total has moved. */
bool codex_read_usage(struct conversation *talk, struct json params)
{
    struct subagent *subagent = codex_subagent(talk, params);
    if (subagent ? !codex_is_current(talk, params) : !codex_is_own_thread(talk, params))
        return true;
    struct json counts = json_get(params, "tokenUsage"), last = json_get(counts, "last");
    uint64_t total = json_u64_or(json_get(json_get(counts, "total"), "totalTokens"), 0);
    uint64_t *last_total = subagent ? &subagent->total_tokens : &talk->total_tokens;
    gw_usage usage = {
        .output_tokens = json_u64_or(json_get(last, "outputTokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(last, "cachedInputTokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(last, "cacheWriteInputTokens"), 0),
        .cost_usd = -1,
    };
    usage.input_tokens = excess(json_u64_or(json_get(last, "inputTokens"), 0),
                                usage.cache_read_tokens + usage.cache_write_tokens);
    if (total != *last_total && talk->turn.active) {
        usage_add(&talk->turn.usage, &usage);
        tell_witness(talk->witness,
                     (struct fact){FACT_CALL_ENDED, codex_parent_id(talk, params), .usage = usage});
    }
    *last_total = total;
    if (!subagent) {
        talk->turn.context_tokens = json_u64_or(json_get(last, "totalTokens"), 0);
        talk->turn.context_size = json_u64_or(json_get(counts, "modelContextWindow"), 0);
    }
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
bool codex_read_error(struct conversation *talk, struct json params)
{
    struct json error = json_get(params, "error");
    const char *message = json_text_or(json_get(error, "message"), "error");
    if (!codex_is_current(talk, params))
        return false;
    if (json_is_true(json_get(params, "willRetry"))) {
        report_retry(talk,
                     (gw_event){.text = json_text_or(json_get(error, "additionalDetails"), message),
                                .parent_id = codex_parent_id(talk, params),
                                .status = error_status(error)});
    }
    return true;
}

/* ---- Endings ---- */

/* Codex leaves it to the model's API to hold the answer to the schema, and not each one does. */
static void note_output(struct conversation *talk)
{
    struct json_doc schema_doc = {0}, answer_doc = {0};
    struct buf why = {0};
    struct json schema =
        json_parse(&schema_doc, talk->schema.data, talk->schema.len, JSON_DEPTH_MAX);
    struct json answer =
        json_parse(&answer_doc, buf_text(&talk->answer), talk->answer.len, JSON_DEPTH_MAX);
    if (!json_exists(answer))
        note_failure(talk, "the answer does not fit the output schema: it is not JSON");
    else if (!schema_admits(schema, answer, &why))
        note_failure(talk, "the answer does not fit the output schema: %s", buf_text(&why));
    note_ending(talk, (gw_event){.outcome = GW_TURN_COMPLETED, .json = quote_json(talk, answer)});
    buf_free(&why);
    json_doc_free(&schema_doc);
    json_doc_free(&answer_doc);
}

/* Codex hands a slow command back to the model, which need not wait for it. */
static void note_running_commands(struct conversation *talk)
{
    LIST_EACH (struct held_event, call, &talk->calls, link) {
        if (call->event.kind && strcmp(call->event.kind, "command") == 0)
            note_background(talk, call->event.call_id, call->event.summary, 0);
    }
}

/* A prompt that came too late to steer gets a turn of its own, which is still ours. */
static void end_if_over(struct conversation *talk)
{
    const struct turn_state *turn = &talk->turn;
    bool goes_on = turn->outcome == GW_TURN_COMPLETED && turn->awaiting;
    if (!turn->active || !turn->finished || goes_on || subagents_are_working(talk))
        return;
    withdraw_requests(talk);
    if (turn->outcome == GW_TURN_INTERRUPTED)
        talk->background_count = 0; /* our interrupt ends them all */
    else if (talk->terms.strict)
        note_running_commands(talk);
    if (talk->schema.len)
        note_output(talk);
    report_noted_end(talk);
}

static gw_event read_ending(struct json turn)
{
    struct json status = json_get(turn, "status"), error = json_get(turn, "error");
    if (json_is(status, "completed"))
        return (gw_event){.outcome = GW_TURN_COMPLETED};
    if (json_is(status, "interrupted"))
        return (gw_event){.outcome = GW_TURN_INTERRUPTED};
    return (gw_event){.outcome = GW_TURN_FAILED,
                      .error = json_text(json_get(error, "message")),
                      .status = error_status(error)};
}

/* Whoever started it can do something about a failure, unless it has already answered. */
static void end_subagent(struct conversation *talk, struct subagent *subagent, gw_event end)
{
    const char *why = end.error ? end.error : "it did not say why";
    bool unheard = talk->turn.finished && !(subagent->parent && subagent->parent->working);
    subagent->working = false;
    if (end.outcome == GW_TURN_FAILED && unheard)
        note_failure(talk, "a subagent failed after the agent had answered: %s", why);
    else if (end.outcome == GW_TURN_FAILED)
        report_warning(talk, (gw_event){.kind = "subagent"}, "a subagent failed: %s", why);
    else if (end.outcome == GW_TURN_INTERRUPTED && talk->turn.stopping)
        note_ending(talk, end);
    end_if_over(talk);
}

bool codex_read_turn_completed(struct conversation *talk, struct json params)
{
    struct json turn = json_get(params, "turn");
    struct subagent *subagent = codex_subagent(talk, params);
    const char *id = subagent ? subagent->turn_id : talk->turn.id;
    if (!codex_is_current(talk, params) || (*id && !json_is(json_get(turn, "id"), id)))
        return false;
    if (subagent) {
        end_subagent(talk, subagent, read_ending(turn));
        return true;
    }
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        if (request->kind != REQUEST_CHORE && !request->event.parent_id)
            settle_request(talk, request, GW_APPROVAL_WITHDRAWN);
    }
    report_point(talk, json_text(json_get(turn, "id")));
    note_ending(talk, read_ending(turn));
    talk->turn.finished = true;
    talk->turn.engaged = false;
    end_if_over(talk);
    return true;
}

/* turn/completed repeats the answer, so it can be longer than all that the journal keeps, and
 * nothing follows it. Only a turn has this member, and within a string its quotes are escaped. */
void codex_read_remnant(struct conversation *talk, const char *text, size_t len)
{
    char end[256];
    size_t skipped = excess(len, sizeof end - 1);
    (void)snprintf(end, sizeof end, "%.*s", (int)(len - skipped), text + skipped);
    if (strstr(end, ",\"completedAt\":"))
        report_end(talk, (gw_event){.outcome = GW_TURN_FAILED, .error = RESULT_LOST});
}

/* A subagent's thread may be closed, or break, with no turn to tell of it. */
bool codex_read_thread_status(struct conversation *talk, struct json params)
{
    struct json status = json_get(json_get(params, "status"), "type");
    struct subagent *subagent = codex_subagent(talk, params);
    if (!subagent || !subagent->working)
        return true;
    if (json_is(status, "notLoaded"))
        end_subagent(talk, subagent, (gw_event){.outcome = GW_TURN_INTERRUPTED});
    else if (json_is(status, "systemError") && !*subagent->turn_id)
        end_subagent(talk, subagent, (gw_event){.outcome = GW_TURN_FAILED});
    return true;
}

/* ---- Beginnings ---- */

bool codex_read_turn_started(struct conversation *talk, struct json params)
{
    const char *id = json_text(json_get(json_get(params, "turn"), "id"));
    if (codex_is_own_thread(talk, params)) {
        report_activity(talk);
        talk->turn.finished = false;
        set_id(talk->turn.id, id);
        return true;
    }
    struct subagent *subagent = add_subagent(talk, json_text(json_get(params, "threadId")));
    if (subagent) {
        set_id(subagent->turn_id, id);
        subagent->working = true;
        subagent->interrupted = false;
    }
    return subagent != NULL;
}

bool codex_read_prompt_reply(struct conversation *talk, struct json line)
{
    struct turn_state *turn = &talk->turn;
    struct json error = json_get(line, "error");
    const char *id = json_text(json_get(json_get(json_get(line, "result"), "turn"), "id"));
    const char *message = json_text_or(json_get(error, "message"), "error");
    turn->awaiting = false;
    if (id && strcmp(id, turn->id) != 0) {
        set_id(turn->id, id);
        turn->finished = false;
    } else if (json_exists(error) && !*turn->id) {
        note_ending(talk, (gw_event){.outcome = GW_TURN_FAILED, .error = message});
        turn->finished = true;
    } else if (json_exists(error)) {
        note_failure(talk, "Codex refused a prompt that came in mid-turn: %s", message);
    }
    end_if_over(talk);
    return true;
}
