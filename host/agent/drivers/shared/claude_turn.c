/* When a turn of Claude Code's is over, and how it went.
 *
 * A subagent runs in the background by default. The agent then gives a result at once, and another
 * after each subagent's report. Only "idle" says that no more will come; it does not wait for a
 * background shell. With a CLI that does not say "idle", we count the subagents ourselves. */
#include <string.h>

#include "host/agent/drivers/shared/claude.h"

void claude_end_if_over(struct conversation *talk)
{
    const struct turn_state *turn = &talk->turn;
    bool busy = talk->activity == ACTIVITY_UNTOLD ? subagents_are_working(talk)
                                                  : talk->activity == ACTIVITY_BUSY;
    if (!turn->active || !turn->finished || turn->awaiting || (turn->delegated && busy))
        return;
    /* It stops them at its limit on cost, and gives no result for that. */
    if (turn->cut_short)
        note_ending(talk,
                    (gw_event){.outcome = talk->terms.max_cost ? GW_TURN_MAX_COST : GW_TURN_FAILED,
                               .error = "a subagent was stopped before it had finished"});
    report_noted_end(talk);
}

static void read_session_id(struct conversation *talk, struct json line)
{
    const char *id = json_text(json_get(line, "session_id"));
    if (id)
        report_conversation(talk, id);
}

bool claude_read_init(struct conversation *talk, struct json line)
{
    read_session_id(talk, line);
    tell_witness(talk->witness,
                 (struct fact){FACT_CLI,
                               .version = json_text(json_get(line, "claude_code_version")),
                               .model = json_text(json_get(line, "model")), .tells_calls = true});
    report_activity(talk);
    if (!talk->turn.begun)
        claude_warn_of_start(talk, line);
    talk->turn.begun = true;
    talk->turn.finished = false;
    return true;
}

bool claude_read_state(struct conversation *talk, struct json line)
{
    talk->activity = json_is(json_get(line, "state"), "idle") ? ACTIVITY_IDLE : ACTIVITY_BUSY;
    claude_end_if_over(talk);
    /* A result repeats the answer, so it can be longer than all that the journal keeps. */
    if (talk->adrift && talk->activity == ACTIVITY_IDLE && talk->turn.engaged)
        report_end(talk, (gw_event){.outcome = GW_TURN_FAILED, .error = RESULT_LOST});
    return true;
}

/* A prompt that is interrupted while it waits in the queue never gets a result. */
bool claude_read_lifecycle(struct conversation *talk, struct json line)
{
    struct turn_state *turn = &talk->turn;
    if (json_is(json_get(line, "state"), "cancelled") && !turn->engaged &&
        json_is(json_get(line, "command_uuid"), turn->prompt_id)) {
        note_ending(talk, (gw_event){.outcome = GW_TURN_INTERRUPTED});
        turn->awaiting = false;
        turn->finished = true;
        claude_end_if_over(talk);
    }
    return true;
}

/* ---- Tasks ---- */

bool claude_read_task_start(struct conversation *talk, struct json line)
{
    struct json type = json_get(line, "task_type");
    report_running(talk, json_text(json_get(line, "tool_use_id")));
    if (json_is_true(json_get(line, "ambient")) || json_is_true(json_get(line, "skip_transcript")))
        return true;
    talk->turn.delegated = talk->terms.strict;
    bool is_workflow = json_is(type, "local_workflow");
    if (!is_workflow && !json_is(type, "local_agent"))
        return true;
    struct subagent *subagent = add_subagent(talk, json_text(json_get(line, "task_id")));
    if (subagent) {
        subagent->working = true;
        subagent->is_workflow = is_workflow;
    }
    return true;
}

/* This is for the cap on tokens. The next result gives the true account. */
bool claude_read_task_progress(struct conversation *talk, struct json line)
{
    struct subagent *subagent = find_subagent(talk, json_text(json_get(line, "task_id")));
    uint64_t total = json_u64_or(json_get(json_get(line, "usage"), "total_tokens"), 0);
    if (subagent && subagent->is_workflow && total > subagent->total_tokens) {
        talk->turn.estimate.input_tokens += total - subagent->total_tokens;
        subagent->total_tokens = total;
    }
    return true;
}

/* The agent is told of a failure, and decides what to do about it. */
bool claude_read_task_end(struct conversation *talk, struct json line)
{
    struct json status = json_get(line, "status");
    struct subagent *subagent = find_subagent(talk, json_text(json_get(line, "task_id")));
    if (!subagent)
        return true;
    subagent->working = false;
    if (json_is(status, "failed"))
        report_warning(talk, (gw_event){.kind = "subagent"}, "a subagent failed: %s",
                       json_text_or(json_get(line, "summary"), "it did not say why"));
    if (json_is(status, "stopped") || talk->turn.stopping) {
        talk->turn.cut_short = true;
        claude_end_if_over(talk);
    }
    return true;
}

/* ---- Results ---- */

gw_usage claude_usage(struct json usage)
{
    return (gw_usage){
        .input_tokens = json_u64_or(json_get(usage, "input_tokens"), 0),
        .output_tokens = json_u64_or(json_get(usage, "output_tokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(usage, "cache_read_input_tokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(usage, "cache_creation_input_tokens"), 0),
        .cost_usd = -1,
    };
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
        usage = claude_usage(json_get(result, "usage"));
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
static bool covers_last_prompt(const struct turn_state *turn, struct json result)
{
    struct json covered = json_get(result, "user_message_uuids");
    JSON_EACH (id, covered) {
        if (json_is(id, turn->prompt_id))
            return true;
    }
    bool tells = json_exists(covered) || json_exists(json_get(result, "origin"));
    return !tells || !*turn->prompt_id;
}

/* Some of its own commands, such as /review, do ask the model. One that it turns down, such as
 * /login, is not named in the result. */
static void warn_if_unasked(struct conversation *talk, struct json result)
{
    const char *command = json_text(json_get(result, "local_command"));
    if (usage_tokens(&talk->turn.usage) || subagents_are_working(talk))
        return;
    if (command && strcmp(command, "compact") != 0)
        report_warning(talk, (gw_event){.kind = "other", .name = command},
                       "/%s is a command of Claude Code's own, so the model was not asked",
                       command);
    else if (!command && talk->terms.strict && !json_u64_or(json_get(result, "num_turns"), 1))
        report_warning(talk, (gw_event){.kind = "other"},
                       "Claude Code answered by itself, so the model was not asked");
}

/* Each of these comes as a success. */
static void look_behind_success(struct conversation *talk, struct json result)
{
    const char *reason = json_text_or(json_get(result, "terminal_reason"), "completed");
    const char *prompt = json_text(json_get(json_get(result, "prompt_ending"), "kind"));
    struct json stop = json_get(result, "stop_reason");
    if (prompt && strstr(prompt, "hook"))
        note_failure(talk, "a hook kept the prompt from the model");
    else if (json_is(stop, "refusal"))
        note_failure(talk, "the model refused to go on");
    else if (json_is(stop, "max_tokens") || json_is(stop, "model_context_window_exceeded"))
        note_failure(talk, "the model's answer was cut off at its limit on length");
    else if (strcmp(reason, "hook_stopped") == 0)
        note_failure(talk, "a hook stopped the turn before the model had finished");
    else if (strcmp(reason, "stop_hook_prevented") == 0)
        report_warning(talk, (gw_event){.kind = "hook", .name = "Stop"},
                       "a Stop hook ended the turn, after the model had answered");
    else if (strcmp(reason, "completed") != 0)
        note_failure(talk, "Claude Code ended the turn before the model had finished: %s", reason);
    else
        warn_if_unasked(talk, result);
}

static void read_success(struct conversation *talk, struct json line)
{
    size_t len;
    const char *answer = json_string(json_get(line, "result"), &len);
    if (answer) {
        buf_clear(&talk->answer);
        talk->out_of_memory |= !buf_add(&talk->answer, answer, len);
    }
    if (covers_last_prompt(&talk->turn, line))
        talk->turn.awaiting = false;
    look_behind_success(talk, line);
    note_ending(talk, (gw_event){.outcome = GW_TURN_COMPLETED,
                                 .json = quote_json(talk, json_get(line, "structured_output"))});
}

static void read_failure(struct conversation *talk, struct json line, gw_outcome outcome)
{
    gather_text(talk, json_get(line, "result"));
    JSON_EACH (error, json_get(line, "errors"))
        gather_text(talk, error);
    talk->turn.awaiting = false;
    note_ending(talk, (gw_event){.outcome = outcome,
                                 .error = buf_text(&talk->text),
                                 .status = http_status(json_get(line, "api_error_status"))});
}

bool claude_read_result(struct conversation *talk, struct json line)
{
    struct turn_state *turn = &talk->turn;
    if (json_is(json_get(line, "startup_failure_reason"), "resume_target_not_found")) {
        talk->forgotten = true;
        report_conversation(talk, NULL);
        return true;
    }
    if (!turn->active)
        return false;

    read_session_id(talk, line);
    settle_usage(talk, line);
    gw_outcome outcome = read_outcome(line);
    if (outcome == GW_TURN_COMPLETED)
        read_success(talk, line);
    else
        read_failure(talk, line, outcome);
    turn->engaged = turn->cut_short = false;
    turn->finished = true;
    claude_end_if_over(talk);
    return true;
}
