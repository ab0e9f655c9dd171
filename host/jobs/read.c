/* A job's journal, record by record. */
#include <inttypes.h>
#include <string.h>

#include "host/jobs/info.h"
#include "host/jobs/job.h"
#include "protocol/wire/record.h"

#define SET_ASIDE_MAX (64 * MIB)
#define DAMAGED       "{\"damaged\":true}"

_Static_assert((int)GW_RECORD_SPAWNED == RECORD_SPAWNED && (int)GW_RECORD_EXITED == RECORD_EXITED,
               "the public types are the stored ones");

const char *gw_record_type_name(gw_record_type type)
{
    const char *name = type == GW_RECORD_GAP ? "gap" : record_type_name(type);
    return name ? name : "unknown";
}

/* The size of the record at `offset` if all of it is there, else 0. What cannot be a record counts
 * as a whole one, so that the reader meets it and fails. */
static size_t whole_record_at(gw_job *job, const struct ring *ring, uint64_t offset)
{
    uint8_t header[RECORD_HEADER_LEN];
    struct record record;
    if (ring_get(ring, offset, header, sizeof header) < sizeof header)
        return 0;
    if (!record_decode(header, &record))
        return sizeof header;
    if (offset + record_size(&record) <= ring->end)
        return record_size(&record);
    if (offset + record_size(&record) > job->journal.limit)
        stream_need_window(&job->journal, offset + record_size(&record) - job->journal.consumed);
    return 0;
}

static const struct ring *source_of(const gw_job *job)
{
    return job->next < job->set_aside.end ? &job->set_aside : &job->journal.ring;
}

static bool has_gap(const gw_job *job)
{
    return job->next < job->gap_end && job->next >= job->set_aside.end;
}

static bool has_news(void *arg)
{
    gw_job *job = arg;
    if (job->failure.code || !job->opening.done)
        return job->failure.code;
    return !job->journal_id || job->next >= job->until || has_gap(job) ||
           job->journal.peer_closed || stream_is_complete(&job->journal) ||
           whole_record_at(job, source_of(job), job->next) > 0;
}

static gw_code take_result(gw_job *job)
{
    struct json_doc doc = {0};
    job->result =
        result_new(json_parse(&doc, job->record.data, job->record.len, MESSAGE_DEPTH_MAX));
    json_doc_free(&doc);
    /* The bridge keeps the exit record whatever we acknowledge. */
    stream_consume(&job->journal, job->next);
    stream_close(&job->journal, NULL);
    return job->result ? GW_OK : fail_no_memory(&job->failure);
}

static gw_code take_record(gw_job *job, size_t size)
{
    buf_clear(&job->record_bytes);
    char *bytes = buf_reserve(&job->record_bytes, size);
    if (!bytes)
        return fail_no_memory(&job->failure);
    buf_commit(&job->record_bytes, ring_get(source_of(job), job->next, bytes, size));

    struct record record;
    if (record_parse((const uint8_t *)bytes, size, &record) != RECORD_WHOLE ||
        record.type == GW_RECORD_GAP)
        return fail(&job->failure, GW_ERR_PROTOCOL,
                    "no sound record starts at offset %" PRIu64
                    " of job %s; give the offset of a record, as a reader of its journal gets them",
                    job->next, job->id);
    job->record = (gw_record){
        .type = (gw_record_type)record.type,
        .offset = job->next,
        .next = job->next + size,
        .time_us = record.time_us,
        .data = bytes + RECORD_HEADER_LEN,
        .len = record.len,
    };
    if (record.type == RECORD_DAMAGED) {
        job->record.type = GW_RECORD_GAP;
        job->record.data = DAMAGED;
        job->record.len = strlen(DAMAGED);
    }
    job->next += size;
    ring_drop(&job->set_aside, job->next);
    if (ring_len(&job->set_aside) == 0)
        ring_free(&job->set_aside);
    return record.type == RECORD_EXITED ? take_result(job) : GW_OK;
}

static gw_code take_gap(gw_job *job)
{
    job->record =
        (gw_record){.type = GW_RECORD_GAP, .offset = job->next, .next = job->gap_end, .data = ""};
    job->next = job->record.next;
    return GW_OK;
}

static gw_code explain_silence(gw_job *job)
{
    const struct fault *why = &job->journal.fault;
    if (fault_is(why, FAULT_OUTCOME_UNKNOWN) || fault_is(why, FAULT_GAP))
        return GW_AGAIN;
    if (fault_is_set(why))
        return fail_with_fault(&job->failure, why);
    return fail(&job->failure, GW_ERR_PROTOCOL,
                "the journal of job %s breaks off at offset %" PRIu64
                ", which may not be where a record starts",
                job->id, job->next);
}

/* GW_AGAIN means that the job has to be joined again; other failures are in job->failure. */
static gw_code take_news(gw_job *job)
{
    if (job->failure.code)
        return job->failure.code;
    if (!job->journal_id || job->next >= job->until)
        return GW_END;
    if (has_gap(job))
        return take_gap(job);
    size_t size = whole_record_at(job, source_of(job), job->next);
    return size ? take_record(job, size) : explain_silence(job);
}

gw_code gw_job_next(gw_job *job, const gw_record **record, int timeout_ms, gw_error *error)
{
    *record = NULL;
    gw_loop *loop = job->client->loop;
    if (loop_admit(loop, job, error))
        return GW_ERR_INVALID;
    gw_job_acknowledge(job);
    if (job->result)
        return GW_END;
    uint64_t deadline = deadline_after(loop, timeout_ms);
    gw_code code;
    while (
        !(code = client_wait(job->client, has_news, job, timeout_until(loop, deadline), error))) {
        code = take_news(job);
        if (code != GW_AGAIN || (code = job_rejoin(job, error)))
            break;
    }
    if (code == GW_OK)
        *record = &job->record;
    return job->failure.code ? fail_as(error, &job->failure) : code;
}

void gw_job_acknowledge(gw_job *job)
{
    if (!job->failure.code)
        job->acknowledged = job->next;
    stream_consume(&job->journal, job->acknowledged);
}

uint64_t gw_job_offset(const gw_job *job)
{
    return job->acknowledged;
}

const gw_result *gw_job_result(const gw_job *job)
{
    return job->result;
}

/* ---- While a write waits ---- */

static uint64_t first_not_set_aside(const gw_job *job)
{
    return max_u64(job->next, job->set_aside.end);
}

bool job_has_output(gw_job *job)
{
    return whole_record_at(job, &job->journal.ring, first_not_set_aside(job)) > 0;
}

gw_code job_set_aside(gw_job *job, gw_error *error)
{
    struct ring *aside = &job->set_aside;
    if (ring_len(aside) == 0)
        aside->start = aside->end = job->next;
    for (size_t size; (size = whole_record_at(job, &job->journal.ring, aside->end)) > 0;) {
        if (ring_len(aside) + size > SET_ASIDE_MAX)
            return fail(error, GW_ERR_LIMIT,
                        "job %s wrote over 64 MiB while its stdin was written; write in parts of "
                        "gw_job_room() bytes, and read in between",
                        job->id);
        if (!ring_reserve(aside, size))
            return fail_no_memory(error);
        struct span spans[2];
        ring_spans(&job->journal.ring, aside->end, size, spans);
        ring_add(aside, spans[0].data, spans[0].len);
        ring_add(aside, spans[1].data, spans[1].len);
    }
    stream_consume(&job->journal, aside->end);
    return GW_OK;
}
