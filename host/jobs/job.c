/* Starting a job, joining one, and letting go. */
#include "host/jobs/job.h"

#include <stdlib.h>
#include <string.h>

#include "host/jobs/info.h"

#define RANDOM_ID_LEN 12

static void refuse_input(gw_job *job, const struct fault *why)
{
    if (!fault_is_set(&job->input_fault))
        job->input_fault = *why;
    stream_close(&job->input, NULL);
}

static void note_refusal(gw_job *job, const struct fault *why)
{
    if (job->is_rejoining && (fault_is(why, FAULT_NOT_FOUND) || fault_is(why, FAULT_CONFLICT)))
        fail(
            &job->failure, GW_ERR_OUTCOME_UNKNOWN,
            "job %s is lost, and its outcome unknown: the bridge was restarted or has forgotten it",
            job->id);
    else
        fail_with_fault(&job->failure, why);
    refuse_input(job, why);
}

static bool can_resume(const gw_job *job)
{
    return job->client->features & FEATURE_DURABLE_JOBS;
}

/* In the loop, since the journal's first bytes may be right behind the reply. */
static void on_opened(struct call *call)
{
    gw_job *job = CONTAINER_OF(call, gw_job, opening);
    if (fault_is(&call->fault, FAULT_OUTCOME_UNKNOWN) && job->journal_id && can_resume(job)) {
        job_rejoin(job, NULL);
        return;
    }
    if (fault_is_set(&call->fault)) {
        note_refusal(job, &call->fault);
        return;
    }
    uint64_t start = min_u64(json_u64_or(json_get(call->reply, "offset"), 0), INT64_MAX);
    job->epoch = json_u64_or(json_get(call->reply, "epoch"), 0);
    if (job->journal_id)
        stream_open(&job->journal, &job->client->mux, job->journal_id, STREAM_RECEIVES, start,
                    NULL);
    if (!job->has_start)
        job->next = job->acknowledged = json_u64_or(json_get(call->reply, "acknowledged"), start);
    if (start < job->next || !job->journal_id)
        job->next = job->acknowledged = start;
    job->has_start = true;
    job->gap_end = start > job->set_aside.end ? start : 0;
    /* The job would wait for ever for the rest, or take a part for the whole. */
    if (job->input_is_in_doubt && json_is_true(json_get(call->reply, "stdin_open")))
        fail(&job->failure, GW_ERR_OUTCOME_UNKNOWN,
             "outcome unknown: the bridge forgot this client while stdin was under way, so job %s, "
             "which goes on, may lack some of it; stop the job, or attach to it",
             job->id);
    if (job->info)
        return;
    if (!(job->info = job_info_new(call->reply)))
        fail_no_memory(&job->failure);
    else if (!job->follows)
        job->until = job->info->end;
}

/* Frees `members`. */
static gw_code open_streams(gw_job *job, const char *op, struct buf *members, bool reads,
                            gw_error *error)
{
    gw_client *client = job->client;
    uint32_t input_id = fault_is_set(&job->input_fault) ? 0 : client_new_stream_id(client);
    uint32_t journal_id = reads ? client_new_stream_id(client) : 0;
    json_put_text(members, "job", job->id);
    if (journal_id)
        json_put_u64(members, "stream", journal_id);
    if (journal_id && !job->is_observer)
        json_put_u64(members, "consumer", job->consumer_id);
    if (input_id)
        json_put_u64(members, "stdin_stream", input_id);
    gw_code code = call_start(&job->opening, client, op, members, error);
    buf_free(members);
    if (code)
        return code;
    job->journal_id = journal_id;
    if (input_id)
        stream_open(&job->input, &client->mux, input_id, STREAM_SENDS, 0, NULL);
    return GW_OK;
}

/* If the first request was never answered, the job may be another's, or another may have had it
 * since. Only a plain attach that has written nothing can do no harm then. */
static void put_claim(struct buf *members, const gw_job *job, bool has_written)
{
    if (job->info)
        json_put_u64(members, "epoch", job->epoch);
    else
        json_put_bool(members, "if_consumer", job->is_spawned || has_written);
    json_put_u64(members, "stdin_from", job->input_base);
}

/* Takes what the bridge has not said that the job has, to be sent again. */
static struct ring take_unsent_input(gw_job *job)
{
    struct ring unsent = {0};
    if (can_resume(job)) {
        unsent = job->input.ring;
        job->input.ring = (struct ring){0};
        job->input_base += unsent.start;
    } else if (ring_len(&job->input.ring) > 0) {
        job->input_is_in_doubt |= fault_is(&job->input.fault, FAULT_OUTCOME_UNKNOWN);
        refuse_input(job, &job->journal.fault);
    }
    stream_close(&job->input, NULL);
    job->input = (struct stream){0};
    return unsent;
}

static gw_code resend_input(gw_job *job, const struct ring *unsent)
{
    if (!stream_is_open(&job->input))
        return GW_OK;
    struct span spans[2];
    ring_spans(unsent, unsent->start, ring_len(unsent), spans);
    if (!stream_write(&job->input, spans[0].data, spans[0].len) ||
        !stream_write(&job->input, spans[1].data, spans[1].len))
        return fail_no_memory(&job->failure);
    if (job->input_is_ended)
        stream_end(&job->input, ring_len(unsent));
    return GW_OK;
}

gw_code job_rejoin(gw_job *job, gw_error *error)
{
    if (job->client->failure.code)
        return fail_as(error, &job->client->failure);
    struct buf members = {0};
    struct ring unsent = take_unsent_input(job);
    if (job->has_start)
        json_put_u64(&members, "from", max_u64(job->next, job->set_aside.end));
    json_put_bool(&members, "takes_gap", true);
    if (!job->is_observer)
        put_claim(&members, job, unsent.end > 0);
    stream_close(&job->journal, NULL);
    job->journal = (struct stream){0};
    job->is_rejoining = true;
    call_end(&job->opening);
    gw_code code = open_streams(job, job->is_observer ? "job.observe" : "job.attach", &members,
                                true, &job->failure);
    if (!code)
        code = resend_input(job, &unsent);
    ring_free(&unsent);
    return code ? fail_as(error, &job->failure) : GW_OK;
}

static gw_code new_job(gw_client *client, const char *id, gw_job **out, gw_error *error)
{
    if (loop_admit(client->loop, NULL, error))
        return GW_ERR_INVALID;
    if (id && (!*id || strlen(id) > JOB_ID_MAX)) {
        fail(error, GW_ERR_INVALID, "a job's id is 1 to %d letters, digits, '.', '_' and '-'",
             JOB_ID_MAX);
        return GW_ERR_INVALID;
    }
    gw_job *job = *out = malloc(sizeof *job);
    if (!job)
        return fail_no_memory(error);
    *job = (gw_job){.client = client,
                    .follows = true,
                    .opening.finished = on_opened,
                    .until = UINT64_MAX,
                    .consumer_id = client_new_unique(client)};
    if (!id)
        return random_hex(job->id, RANDOM_ID_LEN, error);
    memcpy(job->id, id, strlen(id) + 1);
    return GW_OK;
}

static gw_code finish_opening(gw_job **job, gw_code code, gw_error *error)
{
    if (!code && (*job)->failure.code)
        code = fail_as(error, &(*job)->failure);
    if (code) {
        gw_job_close(*job);
        *job = NULL;
    }
    return code;
}

/* ---- Spawning ---- */

static void put_strings(struct buf *out, const char *const *strings)
{
    for (; strings && *strings; strings++)
        json_put_bytes_text(out, NULL, *strings);
}

static gw_code check_environment(const char *const *env, gw_error *error)
{
    for (; env && *env; env++)
        if (strchr(*env, '=') && gw_is_host_secret(*env))
            return fail(error, GW_ERR_INVALID,
                        "%.*s never enters a sandbox, since it controls the sandbox; leave it out",
                        (int)strcspn(*env, "="), *env);
    return GW_OK;
}

static gw_code put_meta(struct buf *out, const char *meta, gw_error *error)
{
    if (!meta)
        return GW_OK;
    struct json_doc doc = {0};
    json_put_value(out, "meta", json_parse(&doc, meta, strlen(meta), MESSAGE_DEPTH_MAX - 1));
    gw_code code =
        doc.error ? fail(error, GW_ERR_INVALID, "a job's meta is not JSON: %s", doc.error) : GW_OK;
    json_doc_free(&doc);
    return code;
}

static gw_code put_spawn(struct buf *out, const gw_job_options *options, gw_error *error)
{
    uint32_t flags = options->flags | (options->flags & GW_JOB_DETACH ? GW_JOB_RECORD : 0);
    if (!options->argv == !options->shell)
        return fail(error, GW_ERR_INVALID, "a job needs either `argv` or `shell`");
    if (flags & GW_JOB_RESTART && (flags & GW_JOB_STDIN || !(flags & GW_JOB_DETACH)))
        return fail(error, GW_ERR_INVALID, "only a detached job without stdin can be restarted");
    if (flags & GW_JOB_DROP_WHEN_FULL && !(flags & GW_JOB_RECORD))
        return fail(error, GW_ERR_INVALID, "only a recorded job can drop output when full");
    const char *const shell_argv[] = {"/bin/sh", "-c", options->shell, NULL};
    json_open_array(out, "argv");
    put_strings(out, options->argv ? options->argv : shell_argv);
    json_close_array(out);
    json_put_bool(out, "takes_gap", true);
    json_put_bytes_text(out, "cwd", options->cwd);
    json_put_bytes_text(out, "user", options->user);
    for (const struct job_flag *known = job_flags; known->flag; known++)
        if (flags & known->flag)
            json_put_bool(out, known->name, true);
    if (options->timeout_ms)
        json_put_u64(out, "timeout_ms", options->timeout_ms);
    if (options->grace_ms)
        json_put_u64(out, "grace_ms", options->grace_ms);
    if (options->rows && options->cols) {
        json_put_u64(out, "rows", options->rows);
        json_put_u64(out, "cols", options->cols);
    }
    gw_code code = check_environment(options->env, error);
    return code ? code : put_meta(out, options->meta, error);
}

/* The bridge applies these in order, so the job's own outrank the profile's. */
static void put_environment(struct buf *out, const struct buf *profile, const char *const *env)
{
    json_open_array(out, "env");
    for (size_t at = 0; profile && at < profile->len; at += strlen(profile->data + at) + 1)
        json_put_bytes_text(out, NULL, profile->data + at);
    put_strings(out, env);
    json_close_array(out);
}

/* A spawn that was never begun is sent as it was. One that may have been is only looked for: here
 * if it is detached, and else by on_opened(). */
static bool repeat_spawn(struct call *call)
{
    gw_job *job = CONTAINER_OF(call, gw_job, opening);
    if (job->consumer_id <= job->client->last_spawn) {
        json_put_bool(&call->request, "if_exists", true);
        call->repeat = call_resend;
        return !job->journal_id && call_resend(call);
    }
    if (!call_resend(call))
        return false;
    if (fault_is(&job->input.fault, FAULT_OUTCOME_UNKNOWN)) {
        uint32_t input_id = job->input.id;
        struct ring unsent = take_unsent_input(job);
        stream_open(&job->input, &job->client->mux, input_id, STREAM_SENDS, 0, NULL);
        (void)resend_input(job, &unsent);
        ring_free(&unsent);
    }
    return true;
}

gw_code job_spawn(gw_client *client, const gw_job_options *options, const struct buf *profile,
                  const struct buf *more, gw_job **job, gw_error *error)
{
    *job = NULL;
    struct buf members = {0};
    gw_code code = put_spawn(&members, options, error);
    put_environment(&members, profile, options->env);
    if (more)
        json_put_source(&members, NULL, more->data, more->len);
    if (!code && !(code = new_job(client, options->id, job, error))) {
        (*job)->is_spawned = true;
        bool is_detached = options->flags & GW_JOB_DETACH;
        if (is_detached || !(options->flags & GW_JOB_STDIN))
            fault_set(&(*job)->input_fault, FAULT_INVALID,
                      "only the consumer of a job with GW_JOB_STDIN can write to it");
        json_put_u64(&members, "request", (*job)->consumer_id);
        code = open_streams(*job, "job.spawn", &members, !is_detached, error);
        (*job)->opening.repeat = repeat_spawn;
    }
    buf_free(&members);
    if (!code && !(options->flags & GW_JOB_ASYNC))
        code = call_wait(&(*job)->opening, GW_FOREVER, error);
    if (*job && code == GW_ERR_CANCELLED && !options->id)
        gw_job_ask_to_stop(*job, NULL); /* the caller would never learn its id */
    return finish_opening(job, code, error);
}

/* ---- Joining and leaving ---- */

gw_code gw_attach(gw_client *client, const char *id, const gw_attach_options *given_options,
                  gw_job **job_out, gw_error *error)
{
    *job_out = NULL;
    gw_attach_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code || (code = new_job(client, id ? id : "", job_out, error)))
        return finish_opening(job_out, code, error);

    gw_job *job = *job_out;
    struct buf members = {0};
    job->is_observer = options.flags & GW_ATTACH_OBSERVE;
    job->follows = !(job->is_observer && options.flags & GW_ATTACH_NO_FOLLOW);
    if (job->is_observer)
        fault_set(&job->input_fault, FAULT_INVALID, "an observer cannot write to a job");
    job->has_start = job->is_observer || options.flags & GW_ATTACH_FROM;
    json_put_bool(&members, "takes_gap", !job->has_start || options.flags & GW_ATTACH_TAKE_GAP);
    if (options.flags & GW_ATTACH_FROM) {
        job->next = job->acknowledged = options.from;
        json_put_u64(&members, "from", options.from);
    }
    code =
        open_streams(job, job->is_observer ? "job.observe" : "job.attach", &members, true, error);
    if (!code && !(options.flags & GW_ATTACH_ASYNC))
        code = call_wait(&job->opening, GW_FOREVER, error);
    return finish_opening(job_out, code, error);
}

void gw_job_close(gw_job *job)
{
    if (!job || !loop_may_free(job->client->loop, job))
        return;
    /* The bridge will open its end of the stream all the same, and must hear of the close. */
    if (job->journal_id && !job->opening.done && !stream_is_open(&job->journal))
        stream_open(&job->journal, &job->client->mux, job->journal_id, STREAM_RECEIVES, 0, NULL);
    call_end(&job->opening);
    stream_close(&job->journal, NULL);
    stream_close(&job->input, NULL);
    client_flush(job->client);
    ring_free(&job->set_aside);
    buf_free(&job->record_bytes);
    free(job->result);
    free(job->info);
    free(job);
}

/* After a refusal the id may be another's job, and a refusal may still be on its way. */
gw_code gw_job_ask_to_stop(gw_job *job, gw_error *error)
{
    if (job->failure.code)
        return fail_as(error, &job->failure);
    struct buf members = {0};
    json_put_text(&members, "job", job->id);
    if (!job->info && job->journal_id && !job->is_observer)
        json_put_bool(&members, "if_consumer", true);
    gw_code code = call_start(NULL, job->client, "job.stop", &members, error);
    buf_free(&members);
    client_flush(job->client);
    return code;
}

void gw_job_abandon(gw_job *job)
{
    if (job && !job->result)
        gw_job_ask_to_stop(job, NULL);
    gw_job_close(job);
}

const char *gw_job_id(const gw_job *job)
{
    return job->id;
}

const gw_job_info *gw_job_describe(const gw_job *job)
{
    return job->info;
}
