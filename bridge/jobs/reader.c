#include "bridge/jobs/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/jobs/journal/repair.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"
#include "protocol/wire/mux.h"

#define PAGE_FLOOR (8 * KIB)
#define PAGE_MAX   (512 * KIB)
#define SPARE_MS   SECOND_MS

/* A stretch of the journal, read from disk by a worker thread. */
struct page {
    uv_work_t work;
    struct reader *reader; /* NULL if it left while the page was loading */
    struct segment segment;
    bool needs_repair;
    uint64_t offset;
    size_t len, share;
    int error;
    bool is_loaded;
    uint8_t data[];
};

struct reader {
    struct list node;
    struct job *job;
    uint64_t client;
    struct stream stream;
    struct page *page;
    uint64_t repaired_until;
    /* A consumer's start may be in mid-record, so it counts only once a record has been taken. */
    uint64_t unproven_start, acknowledged_before;
};

/* Fresh memory costs more than reading into it does, so one full page is kept for a moment. */
static struct {
    struct page *page;
    struct alarm expiry;
} spare;

static void free_spare(struct alarm *alarm)
{
    (void)alarm;
    free(spare.page);
    spare.page = NULL;
}

static bool is_full_page(size_t len)
{
    return len > PAGE_MAX / 4;
}

static struct page *allocate_page(size_t len)
{
    struct page *page = spare.page;
    if (!page || !is_full_page(len))
        return malloc(sizeof *page + (is_full_page(len) ? PAGE_MAX : len));
    spare.page = NULL;
    return page;
}

static void free_page(struct page *page)
{
    budget_settle(&bridge.budget, &page->share, 0);
    if (spare.page || !is_full_page(page->len)) {
        free(page);
        return;
    }
    spare.page = page;
    alarm_set(&spare.expiry, SPARE_MS, free_spare);
}

static void drop_page(struct reader *reader)
{
    if (reader->page && reader->page->is_loaded)
        free_page(reader->page);
    else if (reader->page)
        reader->page->reader = NULL;
    reader->page = NULL;
}

static uint64_t acknowledged_by(const struct reader *reader)
{
    return reader->stream.consumed == reader->unproven_start ? 0 : reader->stream.consumed;
}

static void close_reader(struct reader *reader, const struct fault *why)
{
    struct job *job = reader->job;
    if (job->consumer == reader) {
        job->consumer = NULL;
        journal_acknowledge(&job->journal,
                            acknowledged_by(reader) ? 0 : reader->acknowledged_before, 0);
    }
    drop_page(reader);
    stream_close(&reader->stream, why);
    list_remove(&reader->node);
    free(reader);
}

static bool set_gap(struct fault *fault, const struct job *job, uint64_t offset)
{
    return fault_set(fault, FAULT_GAP,
                     "job %s no longer keeps offset %" PRIu64 "; its journal starts at %" PRIu64,
                     job->spec.id, offset, journal_oldest(&job->journal));
}

static void fail_reader(struct reader *reader, int error)
{
    struct fault why;
    if (reader->stream.position < journal_oldest(&reader->job->journal))
        set_gap(&why, reader->job, reader->stream.position);
    else
        fault_set(&why, FAULT_IO, "the journal of job %s cannot be read: %s", reader->job->spec.id,
                  strerror(error));
    close_reader(reader, &why);
}

/* ---- From disk ---- */

static void load_page(uv_work_t *work)
{
    struct page *page = CONTAINER_OF(work, struct page, work);
    struct buf records = {0};
    bool is_sound = !page->needs_repair || repair_segment(&page->segment, &records);
    off_t position = (off_t)(SEGMENT_HEADER_LEN + page->offset - page->segment.base);
    int fd = is_sound ? open(page->segment.path, O_RDONLY | O_CLOEXEC) : -1;
    page->error = fd >= 0 && read_at(fd, page->data, page->len, position) ? 0 : errno;
    buf_free(&records);
    close_fd(&fd);
}

static void on_page_loaded(uv_work_t *work, int status)
{
    (void)status;
    struct page *page = CONTAINER_OF(work, struct page, work);
    page->is_loaded = true;
    if (!page->reader)
        free_page(page);
    else if (page->error)
        fail_reader(page->reader, page->error);
    else
        stream_wake(&page->reader->stream);
}

static bool request_page(struct reader *reader, uint64_t offset)
{
    const struct store *store = reader->job->journal.store;
    struct page wanted = {.reader = reader, .offset = offset};
    if (!store || !store_locate(store, offset, &wanted.segment))
        return fail_with(ENOENT);
    wanted.needs_repair = offset >= reader->repaired_until && offset < store->inherited;
    reader->repaired_until = wanted.segment.end;
    uint64_t len = min_u64(min_u64(wanted.segment.end, reader->stream.limit) - offset, PAGE_MAX);
    budget_settle(&bridge.budget, &wanted.share, excess(len, PAGE_FLOOR));
    wanted.len = min_u64(len, PAGE_FLOOR + wanted.share);

    struct page *page = allocate_page(wanted.len);
    if (!page) {
        budget_settle(&bridge.budget, &wanted.share, 0);
        return fail_with(ENOMEM);
    }
    *page = wanted;
    reader->page = page;
    return succeeds(-uv_queue_work(bridge.loop, &page->work, load_page, on_page_loaded));
}

static size_t fetch_from_disk(struct reader *reader, uint64_t offset, void *out, size_t len)
{
    const struct page *page = reader->page;
    if (page && !page->is_loaded)
        return 0;
    if (page && offset >= page->offset && offset < page->offset + page->len) {
        len = min_u64(len, page->offset + page->len - offset);
        memcpy(out, page->data + (offset - page->offset), len);
        if (offset + len == page->offset + page->len)
            drop_page(reader);
        return len;
    }
    drop_page(reader);
    if (!request_page(reader, offset))
        fail_reader(reader, errno);
    return 0;
}

/* ---- The stream ---- */

static size_t fetch(struct stream *stream, uint64_t offset, void *out, size_t len)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);
    const struct journal *journal = &reader->job->journal;
    len = min_u64(len, excess(journal_visible(journal), offset));
    if (len == 0)
        return 0;
    if (offset < journal->memory.start)
        return fetch_from_disk(reader, offset, out, len);
    return ring_get(&journal->memory, offset, out, len);
}

static void on_changed(struct stream *stream)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stream);
    struct job *job = reader->job;
    bool is_consumer = job->consumer == reader;
    if (is_consumer)
        journal_acknowledge(&job->journal, acknowledged_by(reader),
                            stream->limit - stream->consumed);
    if (stream->peer_closed)
        close_reader(reader, NULL);
    if (is_consumer)
        job_update(job);
}

static struct reader *open_reader(struct job *job, const struct rpc *rpc, struct json args,
                                  uint64_t start, struct fault *fault)
{
    static const struct stream_ops ops = {.changed = on_changed, .fetch = fetch};
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for another reader");
        return NULL;
    }
    if (!rpc_open_stream(rpc, args, "stream", &reader->stream, STREAM_SENDS, start, &ops, fault)) {
        free(reader);
        return NULL;
    }
    reader->job = job;
    reader->client = rpc->client;
    list_append(&job->readers, &reader->node);
    return reader;
}

/* Nobody starts past the exit record, so every reader learns how the job ended. */
static bool read_start(const struct job *job, struct json args, uint64_t *start,
                       struct fault *fault)
{
    const struct journal *journal = &job->journal;
    if (!arg_u64(args, "from", INT64_MAX, start, fault))
        return false;
    if (*start > journal_end(journal))
        return fault_set(fault, FAULT_INVALID,
                         "offset %" PRIu64 " is past the end of the journal of job %s, at %" PRIu64,
                         *start, job->spec.id, journal_end(journal));
    *start = min_u64(*start, journal->exit_offset);
    return true;
}

bool reader_observe(struct job *job, const struct rpc *rpc, struct json args, uint64_t *start,
                    struct fault *fault)
{
    *start = 0;
    if (!read_start(job, args, start, fault))
        return false;
    *start = max_u64(*start, journal_oldest(&job->journal));
    return open_reader(job, rpc, args, *start, fault) != NULL;
}

static void set_displaced(struct fault *fault, const struct job *job)
{
    fault_set(fault, FAULT_DISPLACED, "another client has attached to job %s, which goes on",
              job->spec.id);
}

/* One who names an epoch is coming back, and must not take the job from a successor. Its own id
 * tells more, since the epoch also rose if its last request was carried out and the reply lost. */
static bool check_claim(const struct job *job, struct json args, uint64_t *id, struct fault *fault)
{
    uint64_t epoch = job->epoch;
    bool must_be_back = false;
    if (!arg_u64(args, "epoch", UINT64_MAX, &epoch, fault) ||
        !arg_u64(args, "consumer", UINT64_MAX, id, fault) ||
        !arg_bool(args, "if_consumer", &must_be_back, fault))
        return false;
    if (*id && *id == job->consumer_id)
        return true;
    if (must_be_back)
        return fault_set(fault, FAULT_CONFLICT, "this client was not the consumer of job %s",
                         job->spec.id);
    if (epoch == job->epoch || journal_is_closed(&job->journal))
        return true;
    set_displaced(fault, job);
    return false;
}

bool reader_consume(struct job *job, const struct rpc *rpc, struct json args, uint64_t *start,
                    struct fault *fault)
{
    uint64_t id = 0;
    /* An older host cannot ask for this, and could never again use the name of such a session. */
    bool takes_gap = job->spec.checkpoints && !job_has_output(job);
    *start = job->journal.acknowledged;
    if (!arg_bool(args, "takes_gap", &takes_gap, fault) || !read_start(job, args, start, fault) ||
        !check_claim(job, args, &id, fault))
        return false;
    if (*start < journal_oldest(&job->journal) && !takes_gap)
        return set_gap(fault, job, *start);
    *start = max_u64(*start, journal_oldest(&job->journal));
    struct reader *reader = open_reader(job, rpc, args, *start, fault);
    if (!reader)
        return false;

    struct fault displaced;
    set_displaced(&displaced, job);
    if (job->consumer)
        close_reader(job->consumer, &displaced);
    input_detach(&job->input, &displaced);
    if (!input_attach(&job->input, rpc, args, id && id == job->consumer_id, fault)) {
        close_reader(reader, fault);
        return false;
    }
    job->consumer = reader;
    job->consumer_id = id;
    job->epoch++;
    reader->unproven_start = *start < journal_end(&job->journal) ? *start : NO_OFFSET;
    reader->acknowledged_before = job->journal.acknowledged;
    /* What it goes back to read again must not be dropped from under it. */
    job->journal.acknowledged = min_u64(job->journal.acknowledged, *start);
    return true;
}

bool reader_is_connected(const struct reader *reader)
{
    return reader && reader->stream.mux && reader->stream.mux->connected;
}

bool reader_belongs_to(const struct reader *reader, const struct rpc *rpc)
{
    return reader && reader->client == rpc->client;
}

void readers_update(struct job *job)
{
    const struct journal *journal = &job->journal;
    LIST_EACH (struct reader, reader, &job->readers, node) {
        if (journal_is_closed(journal))
            stream_end(&reader->stream, journal_end(journal));
        if (reader->stream.position < min_u64(journal_visible(journal), reader->stream.limit))
            stream_wake(&reader->stream);
    }
}

void readers_dismiss(struct job *job, const struct fault *why)
{
    LIST_EACH (struct reader, reader, &job->readers, node)
        close_reader(reader, why);
}
