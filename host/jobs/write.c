/* What a consumer sends to its job: stdin, and the terminal's size. */
#include "host/jobs/job.h"

size_t gw_job_room(const gw_job *job)
{
    return stream_room(&job->input);
}

bool job_can_go_on(void *arg)
{
    gw_job *job = arg;
    return gw_job_room(job) > 0 || !stream_is_open(&job->input) || job_has_output(job);
}

static gw_code check_input(gw_job *job, gw_error *error)
{
    if (loop_admit(job->client->loop, job, error))
        return GW_ERR_INVALID;
    if (fault_is(&job->input.fault, FAULT_OUTCOME_UNKNOWN) && job->journal.peer_closed &&
        !job->failure.code) {
        gw_code code = job_rejoin(job, error);
        if (code)
            return code;
    }
    const struct fault *why =
        fault_is_set(&job->input_fault) ? &job->input_fault : &job->input.fault;
    if (fault_is_set(why))
        return fail_with_fault(error, why);
    if (job->input_is_ended || !stream_is_open(&job->input))
        return fail(error, GW_ERR_CLOSED, "the stdin of job %s is closed", job->id);
    return GW_OK;
}

gw_code gw_job_write(gw_job *job, const void *data, size_t len, gw_error *error)
{
    gw_code code;
    for (const char *at = data; !(code = check_input(job, error));) {
        size_t taken = min_u64(len, gw_job_room(job));
        if (!stream_write(&job->input, at, taken))
            return fail_no_memory(error);
        if (taken == len)
            break;
        at += taken;
        len -= taken;
        if ((code = job_set_aside(job, error)) ||
            (code = client_wait(job->client, job_can_go_on, job, GW_FOREVER, error)))
            break;
    }
    client_flush(job->client);
    return code;
}

void gw_job_close_stdin(gw_job *job)
{
    job->input_is_ended = true;
    stream_end(&job->input, job->input.ring.end);
    client_flush(job->client);
}

gw_code gw_job_resize(gw_job *job, uint16_t rows, uint16_t cols, gw_error *error)
{
    struct buf members = {0};
    json_put_text(&members, "job", job->id);
    json_put_u64(&members, "rows", rows);
    json_put_u64(&members, "cols", cols);
    gw_code code = call_start(NULL, job->client, "job.resize", &members, error);
    buf_free(&members);
    client_flush(job->client);
    return code;
}
