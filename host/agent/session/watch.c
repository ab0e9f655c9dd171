/* Watching over a turn: its caps, its silences, and stopping it. Each finding goes into the journal
 * as a note, so that a replay tells the same story with no clock. */
#include <inttypes.h>

#include "host/agent/session/agent.h"

#define HEED_MS (10 * SECOND_MS) /* for a CLI to act on an interrupt, before it is stopped */

static uint64_t after(uint64_t time, uint64_t delay)
{
    return time + min_u64(delay, NEVER - time);
}

/* ---- Stopping ---- */

static gw_code send_interrupt(gw_agent *agent, gw_error *error)
{
    char nonce[NONCE_LEN + 1];
    struct buf lines = {0};
    if (!agent->talk->turn.engaged && loop_now(agent->client->loop) < agent->watch.held_until)
        return GW_OK;
    gw_code code = random_hex(nonce, NONCE_LEN, error);
    if (code != GW_OK || !agent->settings.driver->interrupt(agent->talk, nonce, &lines))
        return code;
    agent->watch.interrupt_sent = true;
    LIST_EACH (struct cli_request, request, &agent->talk->requests, link)
        request->answered |= request->kind != REQUEST_CHORE;
    LIST_EACH (struct subagent, subagent, &agent->talk->subagents, link)
        subagent->interrupted = *subagent->turn_id;
    return agent_post(agent, NULL, &lines, error);
}

gw_code stop_turn(gw_agent *agent, gw_outcome why, gw_error *error)
{
    struct turn_watch *watch = &agent->watch;
    if (watch->stopping_turn == agent->talk->turn_number)
        return GW_OK;
    watch->stopping_turn = agent->talk->turn_number;
    watch->held_until = loop_now(agent->client->loop) + agent->settings.driver->uptake_ms;
    /* A CLI that reads no commands can only be stopped. */
    watch->interrupt_sent = agent->talk->wrapping == WRAPPED_TEXT;
    watch->stop_deadline = watch->interrupt_sent ? 0 : watch->held_until + HEED_MS;

    struct buf note = {0};
    begin_note(&note, "stop", watch->stopping_turn);
    json_put_text(&note, "outcome", gw_outcome_name(why));
    gw_code code = agent_post_note(agent, NULL, &note, error);
    return code == GW_OK && !watch->interrupt_sent ? send_interrupt(agent, error) : code;
}

/* A subagent may begin its turn after the others were interrupted. */
static bool is_interrupt_due(const gw_agent *agent)
{
    LIST_EACH (struct subagent, subagent, &agent->talk->subagents, link) {
        if (subagent->working && *subagent->turn_id && !subagent->interrupted)
            return true;
    }
    return !agent->watch.interrupt_sent;
}

static gw_code press_stop(gw_agent *agent, uint64_t now, uint64_t *wake, gw_error *error)
{
    struct turn_watch *watch = &agent->watch;
    if (now < watch->stop_deadline) {
        *wake = min_u64(*wake, now < watch->held_until ? watch->held_until : watch->stop_deadline);
        return is_interrupt_due(agent) ? send_interrupt(agent, error) : GW_OK;
    }
    watch->stop_deadline = NEVER;
    struct buf members = {0};
    json_put_text(&members, "job", gw_job_id(agent->job));
    gw_code code = call_start(NULL, agent->client, "job.stop", &members, error);
    buf_free(&members);
    return code;
}

/* ---- Stalls ---- */

void watch_hear(gw_agent *agent)
{
    agent->watch.heard = loop_now(agent->client->loop);
    agent->watch.stall_told = false;
}

static void tell_stall(struct call *call)
{
    gw_agent *agent = CONTAINER_OF(call, gw_agent, watch.processes);
    const struct conversation *talk = agent->talk;
    if (!agent->watch.stall_told || !agent_is_running(agent))
        return;
    uint64_t silent_ms = loop_now(agent->client->loop) - agent->watch.heard;
    const struct held_event *tool = LIST_HEAD_ITEM(struct held_event, &talk->calls, link);
    struct buf text = {0}, note = {0};
    buf_printf(&text, "%s has been silent for %" PRIu64 " s", agent->settings.driver->title,
               silent_ms / SECOND_MS);
    if (tool)
        buf_printf(&text, ", while running %.80s", tool->event.name);

    begin_note(&note, "stall", talk->turn_number);
    json_put_text(&note, "text", buf_text(&text));
    json_open_object(&note, "stall");
    json_put_u64(&note, "silent_ms", silent_ms);
    json_put_text(&note, "last_event", gw_event_type_name(talk->last_type));
    json_put_value(&note, "processes", json_get(call->reply, "processes"));
    json_close_object(&note);
    agent_post_note(agent, NULL, &note, NULL);
    buf_free(&text);
}

static gw_code watch_silence(gw_agent *agent, uint64_t now, uint64_t *wake, gw_error *error)
{
    struct turn_watch *watch = &agent->watch;
    uint64_t due = after(watch->heard, agent->settings.options.stall_ms);
    if (watch->stall_told || agent->talk->request_count)
        return GW_OK;
    if (now < due) {
        *wake = min_u64(*wake, due);
        return GW_OK;
    }
    watch->stall_told = true;
    struct buf members = {0};
    json_put_text(&members, "job", gw_job_id(agent->job));
    json_put_bool(&members, "processes", true);
    call_end(&watch->processes);
    watch->processes.finished = tell_stall;
    gw_code code = call_start(&watch->processes, agent->client, "job.get", &members, error);
    buf_free(&members);
    return code;
}

/* ---- Caps ---- */

static gw_outcome reason_to_stop(const gw_agent *agent, uint64_t now, uint64_t *wake)
{
    const gw_agent_options *options = &agent->settings.options;
    const struct turn_state *turn = &agent->talk->turn;
    uint64_t tokens = usage_tokens(&turn->usage) + usage_tokens(&turn->estimate);
    uint64_t due = options->timeout_ms ? after(agent->watch.began, options->timeout_ms) : NEVER;
    if (turn->refused_status)
        return GW_TURN_UNAUTHORIZED; /* no retry makes a bad key good */
    if (options->max_tokens && tokens >= options->max_tokens)
        return GW_TURN_MAX_TOKENS;
    /* The CLI's own cap leaves out its subagents. */
    if (options->max_steps && turn->delegated && turn->steps > options->max_steps)
        return GW_TURN_MAX_STEPS;
    if (now >= due)
        return GW_TURN_TIMED_OUT;
    *wake = min_u64(*wake, due);
    return 0;
}

gw_code watch_turn(gw_agent *agent, uint64_t *wake, gw_error *error)
{
    struct turn_watch *watch = &agent->watch;
    uint64_t turn = agent->talk->turn_number, now = loop_now(agent->client->loop);
    if (agent->startup.under_way && now < agent->startup.deadline)
        *wake = agent->startup.deadline;
    if (!agent->talk->turn.active)
        return GW_OK;
    if (watch->stopping_turn == turn)
        return press_stop(agent, now, wake, error);
    if (!agent_is_consumer(agent))
        return GW_OK;
    if (watch->turn != turn) {
        watch->turn = turn;
        watch->began = now;
        watch_hear(agent);
    }
    gw_outcome why = reason_to_stop(agent, now, wake);
    if (!why)
        return watch_silence(agent, now, wake, error);
    gw_code code = stop_turn(agent, why, error);
    return code == GW_OK ? press_stop(agent, now, wake, error) : code;
}
