#include "host/agent/agent.h"

#include <stdlib.h>
#include <string.h>

#define QUEUED_BYTES_MAX (256 * MIB) /* of events that wait while a call reads on */
#define LOOK_EVERY_MS    100
#define LOOK_FOR_MS      (10 * SECOND_MS) /* the host that promised a successor may have died */

/* ---- Saying things ---- */

static gw_code post(gw_agent *agent, const char *op, const char *key, struct buf *members,
                    gw_error *error)
{
    json_put_text(members, "job", gw_job_id(agent->job));
    json_put_text(members, "key", key);
    gw_code code = members->failed ? fail_no_memory(error)
                                   : call_start(NULL, agent->client, op, members, error);
    buf_free(members);
    return code;
}

gw_code agent_post(gw_agent *agent, const char *key, struct buf *lines, gw_error *error)
{
    struct buf members = {.failed = lines->failed};
    json_put_bytes(&members, "data", buf_text(lines), lines->len);
    buf_free(lines);
    return post(agent, "job.input", key, &members, error);
}

gw_code agent_send(gw_agent *agent, const char *key, struct buf *lines, gw_error *error)
{
    gw_code code = lines->failed ? fail_no_memory(error)
                                 : gw_job_send(agent->client, gw_job_id(agent->job), key,
                                               lines->data, lines->len, error);
    buf_free(lines);
    return code;
}

void begin_note(struct buf *note, const char *kind, uint64_t turn)
{
    json_open_object(note, "data");
    json_put_text(note, "agent_note", kind);
    json_put_u64(note, "turn", turn);
}

gw_code agent_post_note(gw_agent *agent, const char *key, struct buf *note, gw_error *error)
{
    json_close_object(note);
    return post(agent, "job.note", key, note, error);
}

/* ---- Checkpoints ---- */

/* Each names the one before it too, so that the last turn can be read again from its start. */
static gw_code leave_checkpoint(gw_agent *agent, gw_error *error)
{
    const struct conversation *talk = agent->talk;
    if (talk->turn_number == agent->checkpoint_turn || !decoder_is_settled(agent->decoder))
        return GW_OK;
    struct buf note = {0}, *saved = &agent->checkpoint;
    json_put_u64(&note, "checkpoint", agent->decoder->position);
    begin_note(&note, "checkpoint", talk->turn_number);
    json_open_object(&note, "previous");
    json_put_source(&note, NULL, buf_text(saved), saved->failed ? 0 : saved->len);
    json_close_object(&note);

    buf_clear(saved);
    json_put_u64(saved, "offset", agent->decoder->position);
    conversation_save(talk, saved, "state", true);
    json_put_source(&note, NULL, buf_text(saved), saved->len);
    note.failed |= saved->failed;
    agent->checkpoint_turn = talk->turn_number;
    return agent_post_note(agent, NULL, &note, error);
}

/* Loads the latest checkpoint that is at or before `wanted`, and gives the offset to read from. */
static uint64_t load_checkpoint(gw_agent *agent, const gw_job_info *info, uint64_t wanted)
{
    struct json_doc doc = {0};
    struct json job = json_parse(&doc, info->json, strlen(info->json), JSON_DEPTH_MAX);
    struct json last = json_get(json_get(job, "checkpoint"), "data");
    buf_clear(&agent->checkpoint);
    json_put_value(&agent->checkpoint, "offset", json_get(last, "offset"));
    json_put_value(&agent->checkpoint, "state", json_get(last, "state"));
    agent->checkpoint_turn = json_u64_or(json_get(last, "turn"), agent->talk->turn_number);

    uint64_t from = 0;
    const struct json choices[] = {json_get(last, "previous"), last};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        uint64_t offset = json_u64_or(json_get(choices[i], "offset"), 0);
        bool has_kept_start = wanted == 0 && !agent_is_consumer(agent);
        bool needed = from < info->oldest && !has_kept_start;
        if (offset && offset >= info->oldest && (offset <= wanted || needed)) {
            conversation_load(agent->talk, json_get(choices[i], "state"));
            from = offset;
        }
    }
    json_doc_free(&doc);
    return from;
}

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

/* Events begin with the record at `since`; those before it only bring the state up to date. */
static gw_code join(gw_agent *agent, const struct session_job *job, uint64_t since, gw_error *error)
{
    uint64_t flags = agent->settings.options.flags;
    begin_job(agent, job->info->id, job->info->meta);
    gw_attach_options options = {
        .size = sizeof options,
        .from = load_checkpoint(agent, job->info, since),
        .flags = GW_ATTACH_FROM | GW_ATTACH_ASYNC,
    };
    if (flags & GW_AGENT_OBSERVE)
        options.flags |= GW_ATTACH_OBSERVE | (flags & GW_AGENT_NO_FOLLOW ? GW_ATTACH_NO_FOLLOW : 0);
    agent->job_number = job->number;
    agent->decoder->position = options.from;
    agent->muted_until = since;
    agent->talk->muted = options.from < since;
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

static gw_code look_for_successor(gw_agent *agent, gw_error *error)
{
    struct session_index index;
    gw_code code = session_index_load(&index, agent->client, error);
    if (code == GW_OK) {
        const struct session_job *next =
            session_job_after(&index, agent->settings.options.session, agent->job_number);
        code = next ? join(agent, next, 0, error) : GW_END;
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
        gw_code code = look_for_successor(agent, error);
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
    if (agent->job_number != agent->joined_number)
        return agent->job_number < agent->joined_number;
    const gw_record *record = agent->decoder->record;
    return (record ? record->offset : agent->decoder->position) < agent->joined_end;
}

/* What a host owes the session between two records. */
static gw_code do_duties(gw_agent *agent, uint64_t *wake, gw_error *error)
{
    gw_code code = watch_turn(agent, wake, error);
    if (code == GW_OK && agent_is_consumer(agent)) {
        gw_code (*const duties[])(gw_agent *, gw_error *) = {agent_greet, answer_routine, files_ask,
                                                             leave_checkpoint};
        for (size_t i = 0; i < COUNT_OF(duties) && code == GW_OK; i++)
            code = duties[i](agent, error);
    }
    set_alarm(agent, *wake);
    return code;
}

static gw_code fetch_record(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    gw_loop *loop = agent->client->loop;
    uint64_t wake = NEVER;
    gw_code code = GW_OK;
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
    gw_code code = GW_OK;
    while (code == GW_OK)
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
        code = claim_for_caller(agent, first, error);
    return code == GW_OK ? gw_decoder_next(agent->decoder, event, error) : code;
}

gw_code gw_agent_next(gw_agent *agent, const gw_event **event, int timeout_ms, gw_error *error)
{
    uint64_t deadline = deadline_after(agent->client->loop, timeout_ms);
    gw_code code = GW_OK;
    *event = NULL;
    while (code == GW_OK && list_is_empty(&agent->talk->events)) {
        if (agent->talk->request_count && !agent->decoder->record && !agent_is_behind(agent))
            code = answer_by_callback(agent, error);
        if (code == GW_OK)
            code = agent_advance(agent, deadline, error);
    }
    return code == GW_OK ? give_event(agent, event, deadline, error) : code;
}

const gw_agent_status *gw_agent_describe(gw_agent *agent)
{
    gw_decoder_describe(agent->decoder);
    gw_agent_status *status = &agent->decoder->status;
    status->session = agent->settings.options.session;
    status->agent = agent->settings.driver->name;
    status->behind = agent_is_behind(agent) || !list_is_empty(&agent->talk->events);
    return status;
}

/* ---- Opening and closing ---- */

static gw_code read_silently(gw_agent *agent, const struct session_job *last, gw_error *error)
{
    gw_code code = join(agent, last, last->info->end, error);
    while (code == GW_OK && agent_is_behind(agent))
        code = agent_advance(agent, NEVER, error);
    return code == GW_END ? GW_OK : code;
}

static gw_code join_session(gw_agent *agent, const struct session_index *index,
                            const struct session_job *last, gw_error *error)
{
    agent->joined_number = last->number;
    agent->joined_end = last->info->end;
    switch (agent->settings.options.since) {
    case GW_SINCE_START:
        if (!agent_is_consumer(agent))
            last = session_job_after(index, last->session, 0);
        return join(agent, last, 0, error);
    case GW_SINCE_UNREAD:
        return join(agent, last, last->info->acknowledged, error);
    default:
        break;
    }
    /* Where the last turn began is known only at the end. */
    gw_code code = read_silently(agent, last, error);
    uint64_t turn_offset = agent->talk->turn_offset;
    if (code != GW_OK || agent->settings.options.since == GW_SINCE_NOW || !turn_offset)
        return code;
    for (struct held_event *held; (held = take_event(agent->talk));)
        free(held);
    return join(agent, last, turn_offset, error);
}

static gw_code find_session(gw_agent *agent, gw_error *error)
{
    struct session_index index;
    struct json_doc doc = {0};
    const struct session_job *last = NULL;
    gw_code code = session_index_load(&index, agent->client, error);
    if (code == GW_OK)
        code = session_index_choose(&index, &agent->settings.options, &last, error);
    if (code == GW_OK) {
        struct json meta = last ? parse_meta(&doc, last->info) : (struct json){0};
        agent->running = signature_of_meta(meta);
        code = settings_complete(&agent->settings, meta, error);
    }
    if (code == GW_OK && last)
        code = join_session(agent, &index, last, error);
    if (code == GW_OK && last)
        code = key_serve(agent, error);
    json_doc_free(&doc);
    session_index_free(&index);
    return code;
}

gw_code agent_new(gw_client *client, const gw_agent_options *options, gw_agent **handle,
                  gw_error *error)
{
    gw_agent *agent = *handle = calloc(1, sizeof *agent);
    if (!agent)
        return fail_no_memory(error);
    agent->client = client;
    agent->launch.options = &agent->settings.options;
    uv_timer_init(&client->loop->uv, &agent->alarm);
    gw_code code = gw_decoder_new(&agent->decoder, error);
    if (code != GW_OK)
        return code;
    agent->talk = &agent->decoder->talk;
    return settings_read(&agent->settings, options, error);
}

gw_code gw_agent_open(gw_client *client, const gw_agent_options *options, gw_agent **agent,
                      gw_error *error)
{
    gw_code code = agent_new(client, options, agent, error);
    if (code == GW_OK)
        code = find_session(*agent, error);
    if (code != GW_OK) {
        gw_agent_close(*agent);
        *agent = NULL;
    }
    return code;
}

/* The last record counts as read only if all its events have been given. */
static void sign_off(gw_agent *agent)
{
    while (agent->decoder->record && list_is_empty(&agent->talk->events))
        decode(agent);
    if (!list_is_empty(&agent->talk->events) || agent_is_behind(agent))
        return;
    gw_job_acknowledge(agent->job);
    leave_checkpoint(agent, NULL);
}

static void free_agent(uv_handle_t *alarm)
{
    free(CONTAINER_OF(alarm, gw_agent, alarm));
}

void gw_agent_close(gw_agent *agent)
{
    if (!agent)
        return;
    if (agent->job && agent_is_consumer(agent))
        sign_off(agent);
    model_proxy_stop(agent->proxy);
    call_end(&agent->watch.processes);
    call_end(&agent->files.baseline);
    call_end(&agent->files.report);
    gw_job_close(agent->job);
    gw_decoder_free(agent->decoder);
    settings_free(&agent->settings);
    string_list_free(&agent->launch_texts);
    buf_free(&agent->checkpoint);
    uv_close((uv_handle_t *)&agent->alarm, free_agent);
}
