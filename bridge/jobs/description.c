#include "bridge/jobs/description.h"

#include <string.h>

#include "bridge/os/log.h"

static const char *state_name(const struct job *job)
{
    if (job->result)
        return job->run.is_live ? "lingering" : "ended";
    if (job->phase == JOB_RESTARTING)
        return "restarting";
    return job->phase > JOB_RUNNING || job->stop_wanted ? "stopping" : "running";
}

static void describe_journal(struct buf *out, struct job *job)
{
    struct journal *journal = &job->journal;
    json_put_text(out, "blocked", journal_blockage(journal));
    if (journal->store && journal->store->error)
        json_put_text(out, "disk_error", strerror(journal->store->error));
    json_put_u64(out, "oldest", journal_oldest(journal));
    json_put_u64(out, "acknowledged", journal->acknowledged);
    json_put_u64(out, "end", journal_end(journal));
    if (journal_is_closed(journal))
        json_put_u64(out, "exit_offset", journal->exit_offset);
    json_put_source(out, "checkpoint", job->checkpoint.data, job->checkpoint.len);
}

void job_describe(struct buf *out, struct job *job)
{
    spec_put(out, &job->spec);
    json_put_text(out, "state", state_name(job));
    if (job->run.pid)
        json_put_i64(out, "pid", job->run.pid);
    if (job->run.is_durable)
        json_put_bool(out, "durable", true);
    json_put_u64(out, "started_us", job->started_us);
    json_put_u64(out, "restarts", job->restarts);
    json_put_u64(out, "epoch", job->epoch);
    json_put_bool(out, "has_consumer", job->consumer != NULL);
    json_put_bool(out, "stdin_open", job->input.is_open);
    json_put_u64(out, "stdin_bytes", job->input.accepted);
    if (job->output.discarded)
        json_put_u64(out, "discarded_bytes", job->output.discarded);
    describe_journal(out, job);
    if (job->result) {
        json_put_u64(out, "ended_us", job->ended_us);
        json_put_source(out, "result", job->result, strlen(job->result));
    }
}

void job_save_summary(struct job *job)
{
    if (!job->journal.store)
        return;
    struct buf summary = {0};
    json_open_object(&summary, NULL);
    json_put_u64(&summary, "version", SUMMARY_VERSION);
    json_put_u64(&summary, "consumer", job->consumer_id);
    job_describe(&summary, job);
    json_close_object(&summary);
    if (buf_add_char(&summary, '\n'))
        store_summarize(job->journal.store, &summary);
    else
        bridge_log("no memory for the summary of job %s", job->spec.id);
    buf_free(&summary);
}
