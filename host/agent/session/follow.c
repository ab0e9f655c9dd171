/* Following a session's journals from job to job, and doing a host's duties on the way. */
#include <inttypes.h>

#include "host/agent/session/agent.h"
#include "host/agent/session/checkpoint.h"

#define QUEUED_BYTES_MAX (256 * MIB) /* of events that wait while a call reads on */
#define LOOK_EVERY_MS    100
#define LOOK_FOR_MS      (10 * SECOND_MS) /* the host that promised a successor may have died */

/* ---- Joining a job ---- */

static void begin_job(gw_agent *agent, const char *id, const char *meta)
{
    gw_decoder_begin(agent->decoder, id, meta);
    gw_job_close(agent->job);
    agent->job = NULL;
    agent->muted_until = agent->next_look = agent->last_look = 0;
    agent->talk->muted = false;
}

void agent_adopt(gw_agent *agent, gw_job *job, const char *meta)
{
    begin_job(agent, gw_job_id(job), meta);
    agent->job = job;
    agent->job_number++;
    buf_clear(&agent->checkpoint);
    agent->checkpoint_turn = agent->talk->turn_number;
}

/* A running CLI's journal drops what follows its last checkpoint only for a turn that fills it. */
static void resume_past_gap(gw_agent *agent, const gw_job_info *info)
{
    agent->talk->offset = agent->decoder->position;
    if (!info->result)
        report_activity(agent->talk);
    else if (!agent->talk->id[0] && agent_is_consumer(agent))
        loop_log(agent->client->loop, GW_LOG_WARNING,
                 "the journal of %s is no longer kept, so the session begins a new conversation",
                 info->id);
}

gw_code agent_join(gw_agent *agent, const struct session_job *job, uint64_t since, bool only_looks,
                   gw_error *error)
{
    uint64_t flags = agent->settings.options.flags | (only_looks ? GW_AGENT_OBSERVE : 0);
    begin_job(agent, job->info->id, job->info->meta);
    gw_attach_options options = {
        .size = sizeof options,
        .from = checkpoint_load(agent, job->info, since),
        .flags = GW_ATTACH_FROM | GW_ATTACH_TAKE_GAP | GW_ATTACH_ASYNC,
    };
    if (flags & GW_AGENT_OBSERVE)
        options.flags |= GW_ATTACH_OBSERVE | (flags & GW_AGENT_NO_FOLLOW ? GW_ATTACH_NO_FOLLOW : 0);
    agent->job_number = job->number;
    agent->decoder->position = options.from;
    agent->muted_until = since;
    agent->talk->muted = options.from < since;
    if (options.from < job->info->oldest && checkpoint_is_lost(job->info))
        resume_past_gap(agent, job->info);
    return gw_attach(agent->client, job->info->id, &options, &agent->job, error);
}

static void on_alarm(uv_timer_t *alarm)
{
    gw_client *client = CONTAINER_OF(alarm, gw_agent, alarm)->client;
    if (!list_is_linked(&client->in_news))
        list_append(&client->loop->news, &client->in_news);
}

/* The alarm is for a loop that is not ours. */
static void set_alarm(gw_agent *agent, uint64_t wake)
{
    if (wake == NEVER)
        uv_timer_stop(&agent->alarm);
    else
        uv_timer_start(&agent->alarm, on_alarm, excess(wake, loop_now(agent->client->loop)), 0);
}

static gw_code look_for_successor(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    gw_job_list *all;
    struct session_index index = {0};
    gw_code code = job_search_run(&agent->search, agent->client, deadline, &all, error);
    if (code == GW_OK)
        code = session_index_make(&index, all, error);
    if (code == GW_OK) {
        const struct session_job *next =
            session_job_after(&index, agent->settings.options.session, agent->job_number);
        code = next ? agent_join(agent, next, 0, false, error) : GW_END;
    }
    session_index_free(&index);
    return code;
}

/* An observer goes on to the CLI that takes this one's place, and waits for one that is due. */
static gw_code join_successor(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    const struct conversation *talk = agent->talk;
    gw_loop *loop = agent->client->loop;
    if (agent_is_consumer(agent) || (agent->settings.options.flags & GW_AGENT_NO_FOLLOW &&
                                     agent->job_number >= agent->joined_number))
        return GW_END;
    uint64_t now = loop_now(loop);
    if (now >= agent->next_look) {
        bool is_due = talk->replaced || (talk->forgotten && !talk->ready);
        agent->last_look = agent->last_look ? agent->last_look : now + LOOK_FOR_MS;
        gw_code code = look_for_successor(agent, deadline, error);
        if (code != GW_END || !is_due || now >= agent->last_look)
            return code;
        agent->next_look = loop_now(loop) + LOOK_EVERY_MS;
    }
    set_alarm(agent, agent->next_look);
    int pause = timeout_until(loop, min_u64(deadline, agent->next_look));
    gw_code code = loop_wait(loop, NULL, NULL, pause, error);
    return code == GW_AGAIN && agent->next_look < deadline ? GW_OK : code;
}

/* ---- Reading on ---- */

bool agent_is_behind(const gw_agent *agent)
{
    if (agent->end_is_unknown || agent->search.found)
        return true;
    if (agent->job_number != agent->joined_number)
        return agent->job_number < agent->joined_number;
    const gw_record *record = agent->decoder->record;
    return (record ? record->offset : agent->decoder->position) < agent->joined_end;
}

/* What a host owes the session between two records. */
static gw_code serve(gw_agent *agent, uint64_t *wake, gw_error *error)
{
    gw_code code = agent_greet(agent, error);
    if (code == GW_OK)
        code = answer_routine(agent, wake, error);
    if (code == GW_OK)
        code = files_ask(agent, error);
    return code == GW_OK ? checkpoint_leave(agent, error) : code;
}

static gw_code do_duties(gw_agent *agent, uint64_t *wake, gw_error *error)
{
    gw_code code = watch_turn(agent, wake, error);
    if (code == GW_OK && agent_is_consumer(agent))
        code = serve(agent, wake, error);
    set_alarm(agent, *wake);
    return code;
}

/* The bridge takes requests in order, so the end that it gives lies past any prompt that it got. */
static gw_code find_end(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    struct call *query = &agent->end_query;
    struct buf members = {0};
    json_put_text(&members, "job", gw_job_id(agent->job));
    gw_code code =
        query->client ? GW_OK : call_start(query, agent->client, "job.get", &members, error);
    buf_free(&members);
    if (code == GW_OK)
        code = call_wait(query, timeout_until(agent->client->loop, deadline), error);
    if (!query->done)
        return code;
    agent->end_is_unknown = code == GW_ERR_OUTCOME_UNKNOWN;
    agent->joined_number = agent->job_number;
    agent->joined_end = json_u64_or(json_get(query->reply, "end"), 0);
    call_end(query);
    return GW_OK;
}

static gw_code fail_displaced(const gw_agent *agent, gw_code code, gw_error *error)
{
    fail(error, code, "another client has taken over the session %s",
         agent->settings.options.session);
    if (!error)
        return code;
    if (agent->prompts_sent > 1 && !agent->prompts_in_doubt)
        return fail(error, code, "%s; this one had sent %" PRIu64 " prompts", error->message,
                    agent->prompts_sent);
    return fail(error, code, "%s; %s", error->message,
                agent->prompts_in_doubt ? "the session's log shows which prompts were sent"
                : agent->prompts_sent   ? "this one's prompt was sent, so do not send it again"
                                        : "no prompt was sent by this one");
}

static gw_code fetch_record(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    gw_loop *loop = agent->client->loop;
    uint64_t wake = NEVER;
    gw_code code = GW_OK;
    if (agent->end_is_unknown)
        return find_end(agent, deadline, error);
    if (!agent_is_running(agent))
        return agent->job ? join_successor(agent, deadline, error) : GW_END;
    if (!agent_is_behind(agent))
        code = do_duties(agent, &wake, error);
    if (code != GW_OK)
        return code;

    const gw_record *record;
    code = gw_job_next(agent->job, &record, timeout_until(loop, min_u64(deadline, wake)), error);
    if (code == GW_END)
        return join_successor(agent, deadline, error);
    /* In a conflict, another host was quicker to spawn this CLI. */
    if (code == GW_ERR_DISPLACED || code == GW_ERR_CONFLICT)
        return fail_displaced(agent, code, error);
    if (code != GW_OK)
        return code == GW_AGAIN && wake < deadline ? GW_OK : code;
    gw_decoder_feed(agent->decoder, record);
    if (record->type == GW_RECORD_STDOUT || record->type == GW_RECORD_STDIN)
        watch_hear(agent);
    return GW_OK;
}

static void decode(gw_agent *agent)
{
    struct conversation *talk = agent->talk;
    bool was_active = talk->turn.active;
    decoder_step(agent->decoder);
    if (was_active && !talk->turn.active)
        files_note_turn_end(agent);
    host_mcp_hear(agent, was_active && !talk->turn.active);
    if (talk->muted && !agent->decoder->record && agent->decoder->position >= agent->muted_until) {
        talk->muted = false;
        announce_requests(talk);
    }
}

gw_code agent_advance(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    if (!agent->decoder->record)
        return fetch_record(agent, deadline, error);
    if (agent->talk->queued_bytes > QUEUED_BYTES_MAX)
        return fail(error, GW_ERR_LIMIT,
                    "too many of the agent's events are unread: read them first");
    decode(agent);
    return agent->talk->out_of_memory ? fail_no_memory(error) : GW_OK;
}

gw_code agent_catch_up(gw_agent *agent, gw_error *error)
{
    gw_code code = loop_admit(agent->client->loop, NULL, error);
    if (code == GW_OK)
        code = agent_resume_start(agent, NEVER, error);
    while (code == GW_OK || (code == GW_AGAIN && agent_is_behind(agent)))
        code = agent_advance(agent, agent_is_behind(agent) ? NEVER : 0, error);
    return code == GW_AGAIN || code == GW_END ? GW_OK : code;
}

static gw_code give_event(gw_agent *agent, const gw_event **event, uint64_t deadline,
                          gw_error *error)
{
    gw_event *first = &LIST_HEAD_ITEM(struct held_event, &agent->talk->events, link)->event;
    gw_code code = GW_OK;
    if (agent_is_consumer(agent) && first->type == GW_EVENT_TURN_END)
        code = files_tell_before(agent, first, deadline, error);
    else if (agent_is_consumer(agent) && first->type == GW_EVENT_TOOL_REQUEST)
        code = claim_for_caller(agent, first, deadline, error);
    return code == GW_OK ? gw_decoder_next(agent->decoder, event, error) : code;
}

gw_code gw_agent_next(gw_agent *agent, const gw_event **event, int timeout_ms, gw_error *error)
{
    uint64_t deadline = deadline_after(agent->client->loop, timeout_ms);
    *event = NULL;
    gw_code code = loop_admit(agent->client->loop, agent, error);
    if (code == GW_OK)
        code = agent_resume_start(agent, deadline, error);
    if (code == GW_OK)
        code = errand_finish(agent, deadline, error);
    while (code == GW_OK && list_is_empty(&agent->talk->events)) {
        if (agent->talk->request_count && !agent->decoder->record && !agent_is_behind(agent))
            code = answer_by_callback(agent, deadline, error);
        if (code == GW_OK) /* a callback may have begun one */
            code = agent_resume_start(agent, deadline, error);
        if (code == GW_OK && list_is_empty(&agent->talk->events))
            code = agent_advance(agent, deadline, error);
    }
    return code == GW_OK ? give_event(agent, event, deadline, error) : code;
}

/* The last record counts as read only if all its events have been given. */
void agent_sign_off(gw_agent *agent)
{
    while (agent->decoder->record && list_is_empty(&agent->talk->events))
        decode(agent);
    if (!list_is_empty(&agent->talk->events) || agent_is_behind(agent))
        return;
    gw_job_acknowledge(agent->job);
    checkpoint_leave(agent, NULL);
}
