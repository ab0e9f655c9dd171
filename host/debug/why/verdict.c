/* From evidence to a sentence. Each rule either declines, or names the cause and finishes the
 * sentence; the first that speaks wins. A rule says no more than its evidence shows. */
#include "host/debug/why/verdict.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "protocol/base/signals.h"

#define COMMAND_MAX    80
#define SILENCE_US     5000000  /* an agent that is quiet for less is simply at work */
#define RETRY_STALE_US 30000000 /* an attempt that has not failed by now may be succeeding */

typedef bool rule_fn(const struct evidence *evidence, struct finding *finding);

/* ---- Words ---- */

static PRINTF_LIKE(3, 4) bool find(struct finding *finding, const char *cause, const char *format,
                                   ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(&finding->sentence, format, args);
    va_end(args);
    finding->cause = cause;
    return true;
}

#define SAY(finding, ...)    buf_printf(&(finding)->sentence, __VA_ARGS__)
#define ADVISE(finding, ...) buf_printf(&(finding)->advice, __VA_ARGS__)

/* Lives until the end of the statement that made it. */
struct clause {
    char text[256];
};

static struct clause since(const struct evidence *evidence, uint64_t time_us)
{
    uint64_t count = excess(evidence->time_us, time_us) / 1000000;
    const char *unit = count < 120 ? "second" : count < 7200 ? "minute" : "hour";
    count /= count < 120 ? 1 : count < 7200 ? 60 : 3600;
    struct clause clause = {"less than a second"};
    if (count)
        (void)snprintf(clause.text, sizeof clause.text, "%" PRIu64 " %s%s", count, unit,
                       count == 1 ? "" : "s");
    return clause;
}

static struct clause name_of(const struct suspect *suspect)
{
    const char *command = suspect->process.command;
    size_t len = strnlen(command, COMMAND_MAX);
    while (len && (command[len] & 0xC0) == 0x80)
        len--;
    struct clause clause;
    (void)snprintf(clause.text, sizeof clause.text, "`%.*s%s` (pid %" PRId64 ")", (int)len, command,
                   command[len] ? "..." : "", suspect->process.pid);
    return clause;
}

static struct clause call_of(const gw_event *call)
{
    struct buf line = {0};
    struct clause clause;
    add_call(&line, call);
    (void)snprintf(clause.text, sizeof clause.text, "`%s`", buf_text(&line));
    buf_free(&line);
    return clause;
}

static const char *text_of(struct json object, const char *key)
{
    return json_text_or(json_get(object, key), "");
}

static uint64_t number_of(struct json object, const char *key)
{
    return json_u64_or(json_get(object, key), 0);
}

static bool flag_of(struct json object, const char *key)
{
    return json_is_true(json_get(object, key));
}

/* What commands call it. */
static const char *handle_of(const struct evidence *evidence)
{
    return evidence->agent ? evidence->agent->session : text_of(evidence->job, "job");
}

static void say_silence(const struct evidence *evidence, struct finding *finding)
{
    const struct job_history *history = &evidence->history;
    if (history->output_us)
        SAY(finding, "; it last printed %s ago", since(evidence, history->output_us).text);
    else if (history->is_whole)
        SAY(finding, "; it has printed nothing since it started %s ago",
            since(evidence, number_of(evidence->job, "started_us")).text);
}

/* ---- Jobs whose program has ended ---- */

static bool left_descendants(const struct evidence *evidence, struct finding *finding)
{
    const struct suspect *holder = pick_suspect(evidence, holds_output);
    const struct suspect *left = holder ? holder : pick_suspect(evidence, is_alive);
    if (!left || program_of(evidence) || !number_of(evidence->job, "pid"))
        return false;
    struct json result = json_get(evidence->job, "result");
    find(finding, holder ? "pipe_held" : "lingering", "%s, but its descendant %s %s",
         json_is_set(result) ? text_of(result, "message") : "has exited", name_of(left).text,
         holder ? "still holds its output open" : "lives on");
    if (json_is_set(result))
        ADVISE(finding, "`gangway kill BOX %s` ends what is left.", handle_of(evidence));
    else
        ADVISE(finding, "The job ends as soon as the bridge has dealt with what is left.");
    return true;
}

/* The usual end of a CLI is to be stopped after its turn, which is not the news. */
static bool turn_ended(const struct evidence *evidence, struct finding *finding)
{
    const struct job_history *history = &evidence->history;
    gw_outcome outcome = history->turn_end.outcome;
    struct json result = json_get(evidence->job, "result");
    bool is_idle = evidence->agent->state == GW_AGENT_IDLE;
    bool was_dismissed =
        flag_of(result, "stopped") || json_is(json_get(result, "reason"), "exited");
    if (!outcome || outcome == GW_TURN_CRASHED || !(json_is_set(result) ? was_dismissed : is_idle))
        return false;
    bool completed = outcome == GW_TURN_COMPLETED;
    bool was_interrupted = outcome == GW_TURN_INTERRUPTED;
    bool was_capped = outcome >= GW_TURN_TIMED_OUT && outcome <= GW_TURN_MAX_STEPS;
    find(finding, completed ? "idle" : "turn_failed",
         "is waiting for a prompt: turn %" PRIu64 " %s %s ago", evidence->agent->turn,
         completed         ? "completed"
         : was_interrupted ? "was interrupted"
         : was_capped      ? "was stopped"
                           : "failed",
         since(evidence, history->turn_end.time_us).text);
    if (history->turn_end.error.len && !was_interrupted)
        SAY(finding, " (%s)", history->turn_end.error.data);
    if (json_is_set(result))
        SAY(finding, ", and its CLI has ended");
    return true;
}

/* An undo or a fork is a job that runs no CLI. */
static bool was_rewound(const struct evidence *evidence, struct finding *finding)
{
    const struct buf *rewind = &evidence->history.rewind;
    return rewind->len && evidence->agent->state != GW_AGENT_WORKING &&
           find(finding, "idle", "is waiting for a prompt: %s", rewind->data);
}

static const char *killer_of(const struct evidence *evidence, struct json result)
{
    const struct job_history *history = &evidence->history;
    int number = signal_number(text_of(result, "signal"));
    if (history->stopped_by_bridge)
        return "the bridge stopped it as it shut down";
    if (history->was_unattended)
        return "the bridge stopped it, since its wrapper was out of reach for too long";
    if (flag_of(result, "stopped"))
        return "a client asked for it to be stopped";
    if (number > 0 && number <= 64 && history->signals_sent >> (number - 1) & 1)
        return "a client sent that signal";
    bool has_key =
        json_is(json_get(result, "signal"), "INT") || json_is(json_get(result, "signal"), "QUIT");
    if (has_key && flag_of(evidence->job, "pty"))
        return "it may have been typed at its terminal";
    static const char *const faults[] = {"SEGV", "BUS", "ILL", "FPE", "ABRT"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (json_is(json_get(result, "signal"), faults[i]))
            return "that is how a program crashes";
    return history->is_whole || history->has_turn_start
               ? "no client sent that signal, so it came from inside the sandbox"
               : "the end of its journal does not show who sent it";
}

static bool has_ended(const struct evidence *evidence, struct finding *finding)
{
    struct json result = json_get(evidence->job, "result"), reason = json_get(result, "reason");
    if (!json_is_set(result))
        return false;
    const char *message = text_of(result, "message");
    uint64_t code = number_of(result, "code");
    char signal[SIGNAL_NAME_SIZE];
    if (evidence->agent)
        SAY(finding, evidence->history.turn_end.outcome == GW_TURN_CRASHED
                         ? "lost its CLI in mid-turn, which "
                         : "has no CLI: that ");
    if (flag_of(result, "out_of_memory"))
        return find(finding, "out_of_memory", "%s", message);
    if (json_is(reason, "not_started"))
        return find(finding, "not_started", "did not start: %s", message);
    if (json_is(reason, "timed_out"))
        return find(finding, "timed_out", "%s", message);
    if (json_is(reason, "signaled") || flag_of(result, "stopped"))
        return find(finding, "killed", "%s: %s", message, killer_of(evidence, result));
    if (code > 128 && code < 128 + 32)
        ADVISE(finding, "A shell exits with that code when a child of it was ended by signal %s.",
               signal_name((int)code - 128, signal));
    return find(finding, json_is(reason, "exited") ? "exited" : "lost", "%s", message);
}

/* ---- Any live job ---- */

static bool is_in_transition(const struct evidence *evidence, struct finding *finding)
{
    struct json state = json_get(evidence->job, "state");
    if (json_is(state, "restarting"))
        return find(finding, "restarting", "has failed, and is waiting for restart %" PRIu64,
                    number_of(evidence->job, "restarts"));
    if (json_is(state, "stopping") && program_of(evidence))
        return find(finding, "stopping", "was told to stop, but %s has not ended yet",
                    name_of(program_of(evidence)).text);
    if (json_is(state, "stopping"))
        return find(finding, "stopping", "has exited, and the bridge is finishing its journal");
    return !number_of(evidence->job, "pid") && find(finding, "starting", "is about to start");
}

static bool is_blocked(const struct evidence *evidence, struct finding *finding)
{
    struct json job = evidence->job, blocked = json_get(job, "blocked");
    if (!json_is_set(blocked))
        return false;
    struct json result = json_get(job, "result");
    if (json_is_set(result))
        SAY(finding, "%s, but the last of its output is held up because ",
            text_of(result, "message"));
    else
        SAY(finding, pick_suspect(evidence, writes_output) ? "is blocked because "
                                                           : "can print no more because ");
    if (json_is(blocked, "disk")) {
        ADVISE(finding, "Free some of the sandbox's disk, and it goes on by itself.");
        return find(finding, "disk", "its journal cannot be written: %s",
                    text_of(job, "disk_error"));
    }
    if (number_of(job, "acknowledged") >
        json_u64_or(json_get(evidence->before, "acknowledged"), UINT64_MAX))
        return find(finding, "slow_reader", "its consumer reads more slowly than it writes");
    ADVISE(finding, "`gangway attach BOX %s` reads it, which makes room.", handle_of(evidence));
    if (json_is(blocked, "quota"))
        return find(finding, "journal_full",
                    "its journal is full, and none of that may be dropped");
    return find(finding, "unread", "nobody reads its output: %s",
                flag_of(job, "consumer_connected") ? "its consumer is connected, but takes nothing"
                                                   : "no consumer is connected");
}

static bool say_stopped(const struct evidence *evidence, struct finding *finding,
                        const struct suspect *stopped)
{
    if (!stopped || !is_stopped(stopped))
        return false;
    bool is_traced = is_in_state(stopped, "t");
    if (!is_traced && stopped == program_of(evidence))
        ADVISE(finding, "`gangway kill BOX %s --signal CONT` lets it go on.", handle_of(evidence));
    else if (!is_traced)
        ADVISE(finding, "`gangway exec BOX -c 'kill -CONT %" PRId64 "'` lets it go on.",
               stopped->process.pid);
    return find(finding, "stopped", "is stopped: %s was suspended by %s", name_of(stopped).text,
                is_traced ? "a debugger" : "a signal");
}

static bool program_is_stopped(const struct evidence *evidence, struct finding *finding)
{
    return say_stopped(evidence, finding, program_of(evidence));
}

static bool descendant_is_stopped(const struct evidence *evidence, struct finding *finding)
{
    return say_stopped(evidence, finding, pick_suspect(evidence, is_stopped));
}

static bool uses_cpu(const struct evidence *evidence, struct finding *finding)
{
    const struct suspect *busy = pick_suspect(evidence, is_busy);
    if (!busy)
        return false;
    find(finding, "busy", "is busy on the CPU: %s is using %u%% of a core", name_of(busy).text,
         busy->process.cpu_percent);
    say_silence(evidence, finding);
    return true;
}

static bool makes_progress(const struct evidence *evidence, struct finding *finding)
{
    if (!json_exists(evidence->before))
        return false;
    if (evidence->history.output_us > number_of(evidence->before, "time_us"))
        return find(finding, "active", "is at work: it printed while it was watched");
    const struct suspect *started = pick_suspect(evidence, is_new);
    return started &&
           find(finding, "active", "is at work: it has just started %s", name_of(started).text);
}

static bool wants_input(const struct evidence *evidence, struct finding *finding)
{
    const struct suspect *reader = pick_suspect(evidence, reads_stdin);
    const struct suspect *poller = pick_suspect(evidence, polls_stdin);
    if (reader)
        find(finding, "stdin", "is blocked reading stdin, in %s", name_of(reader).text);
    else if (poller)
        find(finding, "stdin", "is waiting for stdin or some other event, in %s",
             name_of(poller).text);
    else
        return false;
    say_silence(evidence, finding);
    ADVISE(finding, "`gangway attach BOX %s` connects your own stdin to it.", handle_of(evidence));
    return true;
}

static bool waits(const struct evidence *evidence, struct finding *finding)
{
    const struct suspect *inner = innermost(evidence, UINT64_MAX);
    if (inner)
        find(finding, "waiting", "is waiting: %s %s", name_of(inner).text, activity_of(inner));
    else
        find(finding, "unknown", "is running, but its processes cannot be seen");
    say_silence(evidence, finding);
    return true;
}

/* ---- A live agent ---- */

static bool awaits_answer(const struct evidence *evidence, struct finding *finding)
{
    const gw_event *request = evidence->agent->requests[0];
    if (!request)
        return false;
    bool is_approval = request->type == GW_EVENT_APPROVAL_REQUEST;
    find(finding, is_approval ? "approval" : "host_tool", "has been waiting for %s for %s %s",
         since(evidence, request->time_us).text, is_approval ? "approval of" : "the host to run",
         call_of(request).text);
    if (is_approval)
        ADVISE(finding, "`gangway approve BOX %s allow` (or `deny`) answers it.", request->id);
    else if (!flag_of(evidence->job, "consumer_connected"))
        SAY(finding, ", but no controller is attached");
    return true;
}

static bool runs_tool(const struct evidence *evidence, struct finding *finding)
{
    const gw_event *call = NULL;
    /* A subagent's call is closer to the work than the subagent. */
    for (const gw_event *const *open = evidence->agent->calls; *open; open++) {
        const char *parent = (*open)->parent_id;
        if ((*open)->started_us && (!call || (parent && strcmp(parent, call->call_id) == 0)))
            call = *open;
    }
    if (!call)
        return false;
    find(finding, "tool", "has been running %s for %s", call_of(call).text,
         since(evidence, call->started_us).text);

    const struct suspect *inner =
        innermost(evidence, excess(evidence->time_us, call->started_us) / 1000 + 100);
    if (inner && inner != program_of(evidence))
        SAY(finding, "; %s %s", name_of(inner).text, activity_of(inner));
    ADVISE(finding, "`gangway interrupt BOX %s` stops the tool and the turn.", handle_of(evidence));
    return true;
}

static bool lacks_key(const struct evidence *evidence, struct finding *finding)
{
    if (evidence->agent->state != GW_AGENT_WORKING ||
        !json_is(json_get(json_get(evidence->job, "meta"), "key"), "host") ||
        flag_of(evidence->job, "consumer_connected"))
        return false;
    ADVISE(finding, "`gangway attach BOX %s` holds the key, and the turn goes on.",
           handle_of(evidence));
    return find(
        finding, "no_key",
        "cannot reach the model: its key stays on the host, and no controller holds the key now");
}

static bool retries_model(const struct evidence *evidence, struct finding *finding)
{
    const struct job_history *history = &evidence->history;
    int status = history->retry.status;
    if (!history->retry.since_us ||
        excess(evidence->time_us, history->retry.next_us) > RETRY_STALE_US)
        return false;
    if (status)
        find(finding, "model_error", "is held up because the model API is answering %d", status);
    else
        find(finding, "model_error", "is held up because its calls to the model API fail");
    if (history->retry.text.len)
        SAY(finding, " (%s)", history->retry.text.data);
    SAY(finding, "; it has been retrying for %s", since(evidence, history->retry.since_us).text);
    if (status == 429)
        ADVISE(finding,
               "That is a rate limit or a spent quota: wait, or look at the key's limits.");
    else if (status == 401 || status == 403)
        ADVISE(finding, "The credential is refused, and retrying will not help.");
    return true;
}

static bool is_in_turn(const struct evidence *evidence, struct finding *finding)
{
    if (evidence->agent->state != GW_AGENT_WORKING)
        return false;
    if (excess(evidence->time_us, evidence->history.output_us) >= SILENCE_US &&
        uses_cpu(evidence, finding))
        return true;
    find(finding, "model",
         "seems to be waiting for the model: turn %" PRIu64 " has no tool running",
         evidence->agent->turn);
    say_silence(evidence, finding);
    return true;
}

static bool is_between_turns(const struct evidence *evidence, struct finding *finding)
{
    if (evidence->agent->state == GW_AGENT_IDLE)
        return find(finding, "idle", "is waiting for a prompt");
    return find(finding, "starting", "is starting: its CLI has run for %s without becoming ready",
                since(evidence, number_of(evidence->job, "started_us")).text);
}

/* ---- The order of the rules. The last of each list always speaks. ---- */

static rule_fn *const job_rules[] = {
    is_blocked,         left_descendants,
    has_ended,          is_in_transition,
    program_is_stopped, uses_cpu,
    makes_progress,     descendant_is_stopped,
    wants_input,        waits,
};

static rule_fn *const live_agent_rules[] = {
    is_blocked,    left_descendants, is_in_transition, program_is_stopped,
    awaits_answer, runs_tool,        lacks_key,        retries_model,
    is_in_turn,    was_rewound,      turn_ended,       is_between_turns,
};

static rule_fn *const ended_agent_rules[] = {is_blocked, left_descendants, was_rewound, turn_ended,
                                             has_ended};

void judge(const struct evidence *evidence, struct finding *finding)
{
    bool has_result = json_is_set(json_get(evidence->job, "result"));
    rule_fn *const *rule = !evidence->agent ? job_rules
                           : has_result     ? ended_agent_rules
                                            : live_agent_rules;
    SAY(finding, "%s %s ", evidence->agent ? "Session" : "Job", handle_of(evidence));
    while (!(*rule)(evidence, finding))
        rule++;
    SAY(finding, ".");
}
