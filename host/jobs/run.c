/* gw_run(): a job from start to end in one call. */
#include <stdlib.h>

#include "host/jobs/job.h"

#define COLLECTED_MAX (64 * MIB)

struct output {
    gw_output output;
    struct buf out, err;
};

struct run_input {
    gw_job *job;
    const char *data;
    size_t len;
};

void gw_output_free(gw_output *output)
{
    if (!output)
        return;
    struct output *whole = CONTAINER_OF(output, struct output, output);
    free((void *)output->result);
    buf_free(&whole->out);
    buf_free(&whole->err);
    free(whole);
}

static gw_code feed_some(struct run_input *feed, gw_error *error)
{
    size_t len = min_u64(feed->len, gw_job_room(feed->job));
    gw_code code = len ? gw_job_write(feed->job, feed->data, len, error) : GW_OK;
    feed->data += len;
    feed->len -= len;
    if (len && feed->len == 0)
        gw_job_close_stdin(feed->job);
    return code;
}

static gw_code collect(struct output *whole, const gw_job *job, const gw_record *record,
                       gw_error *error)
{
    if (record->type != GW_RECORD_STDOUT && record->type != GW_RECORD_STDERR)
        return GW_OK;
    if (buf_add(record->type == GW_RECORD_STDOUT ? &whole->out : &whole->err, record->data,
                record->len))
        return GW_OK;
    return fail(error, GW_ERR_LIMIT,
                "job %s wrote more than the 64 MiB that can be collected; read it with gw_spawn(), "
                "or have it write a file",
                job->id);
}

/* With an id the job may be an earlier call's, and have the start of this input already. */
static gw_code skip_what_it_has(struct run_input *feed, gw_error *error)
{
    gw_job *job = feed->job;
    uint64_t had = json_u64_or(json_get(job->opening.reply, "stdin_bytes"), 0);
    if (!(job->info->flags & GW_JOB_STDIN))
        had = feed->len;
    if (had > feed->len)
        return fail(error, GW_ERR_CONFLICT,
                    "job %s already has more stdin than this input, and goes on; choose another id",
                    job->id);
    feed->data += had;
    feed->len -= had;
    if (feed->len == 0)
        gw_job_close_stdin(job);
    return GW_OK;
}

/* The caller abandons the handle after a failure, so one on a job that is not ours is closed. */
static gw_code start(struct run_input *feed, gw_view *view, gw_job_options *options,
                     gw_error *error)
{
    bool may_be_repeat = options->id && feed->len > 0;
    options->size = sizeof *options;
    options->flags =
        (options->flags & ~GW_JOB_STDIN) | GW_JOB_ASYNC | (feed->len ? GW_JOB_STDIN : 0);
    gw_code code = gw_spawn(view, options, &feed->job, error);
    if (code || !may_be_repeat || (code = call_wait(&feed->job->opening, GW_FOREVER, error)))
        return code;
    if (feed->job->failure.code)
        return fail_as(error, &feed->job->failure);
    if ((code = skip_what_it_has(feed, error))) {
        gw_job_close(feed->job);
        feed->job = NULL;
    }
    return code;
}

/* A job that does not read all its input is no failure, so feeding just stops. */
static gw_code pump(struct run_input *feed, struct output *whole, gw_error *error)
{
    gw_job *job = feed->job;
    gw_code code;
    while (!(code = feed_some(feed, error))) {
        bool is_feeding = feed->len > 0 && stream_is_open(&job->input);
        const gw_record *record;
        code = gw_job_next(job, &record, is_feeding ? 0 : GW_FOREVER, error);
        if (code == GW_AGAIN)
            code = client_wait(job->client, job_can_go_on, job, GW_FOREVER, error);
        else if (code == GW_OK)
            code = collect(whole, job, record, error);
        if (code)
            break;
    }
    return code == GW_END ? GW_OK : code;
}

gw_code gw_run(gw_view *view, const gw_job_options *given_options, const void *input,
               size_t input_len, gw_output **output, gw_error *error)
{
    *output = NULL;
    gw_job_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code)
        return code;
    if (options.flags & GW_JOB_DETACH)
        return fail(error, GW_ERR_INVALID,
                    "gw_run() waits for its job; use gw_spawn() for a detached one");
    struct output *whole = malloc(sizeof *whole);
    if (!whole)
        return fail_no_memory(error);
    *whole = (struct output){.out.max = COLLECTED_MAX, .err.max = COLLECTED_MAX};

    struct run_input feed = {.data = input ? input : "", .len = input ? input_len : 0};
    if ((code = start(&feed, view, &options, error)) || (code = pump(&feed, whole, error))) {
        gw_job_abandon(feed.job);
        gw_output_free(&whole->output);
        return code;
    }
    whole->output = (gw_output){feed.job->result, buf_text(&whole->out), buf_text(&whole->err),
                                whole->out.len, whole->err.len};
    feed.job->result = NULL;
    gw_job_close(feed.job);
    *output = &whole->output;
    return GW_OK;
}
