#include "bridge/jobs/keyed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bridge/jobs/description.h"
#include "bridge/jobs/registry.h"
#include "protocol/wire/budget.h"

#define KEY_MAX        256
#define KEY_HASH_LEN   16
#define KEYS_MAX       (256 * KIB)
#define CHECKPOINT_MAX (64 * KIB)

struct key {
    char text[KEY_MAX + 1]; /* empty for none */
    uint8_t hash[SHA256_LEN];
    uint64_t request; /* the client's id for this one request, or 0 */
};

static bool read_key(struct json args, struct key *key, struct fault *fault)
{
    const char *text = "";
    if (!arg_string(args, "key", &text, fault) ||
        !arg_u64(args, "request", UINT64_MAX, &key->request, fault))
        return false;
    if (strlen(text) > KEY_MAX)
        return fault_set(fault, FAULT_INVALID, "a key is at most %d bytes", KEY_MAX);
    memcpy(key->text, text, strlen(text) + 1);
    sha256_of(text, strlen(text), key->hash);
    return true;
}

/* Also makes room to remember it, so that use_key() cannot fail. */
static bool check_key(struct job *job, const struct key *key, struct fault *fault)
{
    if (!key->text[0])
        return true;
    for (size_t at = 0; at < job->keys.len; at += KEY_HASH_LEN)
        if (memcmp(job->keys.data + at, key->hash, KEY_HASH_LEN) == 0)
            return fault_set(fault, FAULT_EXISTS, "job %s already has \"%s\"", job->spec.id,
                             key->text);
    job->keys.max = KEYS_MAX * KEY_HASH_LEN;
    job->keys.failed = false;
    return buf_reserve(&job->keys, KEY_HASH_LEN) ||
           fault_set(fault, job->keys.len == job->keys.max ? FAULT_LIMIT : FAULT_NO_MEMORY,
                     "job %s can remember no more keys", job->spec.id);
}

static void use_key(struct job *job, const struct key *key)
{
    if (key->text[0])
        buf_add(&job->keys, key->hash, KEY_HASH_LEN);
    if (key->request)
        job->requests[job->request_count++ % REQUESTS_KEPT] = key->request;
}

/* True if it was carried out before, and only the reply was lost. Then this has replied. */
static bool reply_if_repeated(const struct job *job, const struct rpc *rpc, const struct key *key)
{
    for (size_t i = 0; key->request && i < REQUESTS_KEPT; i++) {
        if (job->requests[i] == key->request) {
            reply(rpc, NULL);
            return true;
        }
    }
    return false;
}

static void reply_with_offset(const struct rpc *rpc, uint64_t offset)
{
    struct buf members = {0};
    json_put_u64(&members, "offset", offset);
    reply(rpc, &members);
}

/* ---- Input ---- */

static void give_input(struct job *job, const struct rpc *rpc, const struct key *key,
                       const void *data, size_t len)
{
    struct fault fault;
    uint64_t offset = journal_end(&job->journal);
    if (reply_if_repeated(job, rpc, key))
        return;
    if (check_key(job, key, &fault) && input_add_whole(&job->input, data, len, &fault)) {
        use_key(job, key);
        reply_with_offset(rpc, offset);
    } else {
        reply_fault(rpc, &fault);
    }
    job_update(job);
}

/* An input too long for a message. It is gathered first, so the job never gets part of it. */
struct long_input {
    struct stream stream;
    struct rpc rpc;
    char job_id[JOB_ID_MAX + 1];
    uint64_t job_serial;
    struct key key;
    struct buf data;
    size_t share;
};

static struct budget long_input_allowance = {INPUT_LINE_MAX};

static void free_long_input(struct long_input *input)
{
    stream_close(&input->stream, NULL);
    budget_settle(&long_input_allowance, &input->share, 0);
    buf_free(&input->data);
    free(input);
}

static void on_long_input_changed(struct stream *stream)
{
    struct long_input *input = CONTAINER_OF(stream, struct long_input, stream);
    if (!stream_is_complete(stream) && !stream->peer_closed && !input->data.failed)
        return;
    struct job *job = registry_find(input->job_id);
    if (!stream_is_complete(stream) || stream->end != input->share || input->data.failed)
        reply_error(&input->rpc, FAULT_INVALID,
                    "the input was not sent whole at its stated size, or memory is short; the job "
                    "got none of it");
    else if (!job || job->serial != input->job_serial)
        reply_error(&input->rpc, FAULT_NOT_FOUND, "job %s was removed", input->job_id);
    else
        give_input(job, &input->rpc, &input->key, input->data.data, input->data.len);
    free_long_input(input);
}

static void on_long_input_data(struct stream *stream, const uint8_t *data, size_t len)
{
    buf_add(&CONTAINER_OF(stream, struct long_input, stream)->data, data, len);
    stream_consume(stream, stream->position);
    on_long_input_changed(stream);
}

static bool expect_long_input(const struct job *job, const struct rpc *rpc, const struct key *key,
                              struct json args, struct fault *fault)
{
    static const struct stream_ops ops = {.changed = on_long_input_changed,
                                          .deliver = on_long_input_data};
    uint64_t size = 0;
    if (!arg_required(args, "size", fault) || !arg_u64(args, "size", INPUT_LINE_MAX, &size, fault))
        return false;
    if (size > long_input_allowance.left)
        return fault_set(fault, FAULT_LIMIT,
                         "other long inputs are still arriving; try again when they are in");
    struct long_input *input = malloc(sizeof *input);
    if (!input)
        return fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for this input");
    *input = (struct long_input){
        .rpc = *rpc, .job_serial = job->serial, .key = *key, .data.max = max_u64(size, 1)};
    memcpy(input->job_id, job->spec.id, sizeof input->job_id);
    budget_settle(&long_input_allowance, &input->share, size);
    if (rpc_open_stream(rpc, args, "stream", &input->stream, STREAM_RECEIVES, 0, &ops, fault))
        return true; // NOLINT(clang-analyzer-unix.Malloc): the mux holds it, by its stream
    free_long_input(input);
    return false;
}

void add_input(const struct rpc *rpc, struct json args)
{
    struct job *job = requested_job(rpc, args);
    if (!job)
        return;
    struct fault fault;
    struct key key = {0};
    size_t len;
    const char *data = json_bytes(json_get(args, "data"), &len);
    bool has_key = read_key(args, &key, &fault);
    if (has_key && data)
        give_input(job, rpc, &key, data, len);
    else if (has_key && !json_is_set(json_get(args, "stream")))
        reply_error(rpc, FAULT_INVALID,
                    "an input needs \"data\", or a \"stream\" and its \"size\"");
    else if (!has_key || !expect_long_input(job, rpc, &key, args, &fault))
        reply_fault(rpc, &fault);
}

/* ---- Notes ---- */

static bool check_note(struct job *job, struct json data, uint64_t checkpoint, struct fault *fault)
{
    if (journal_is_closed(&job->journal))
        return fault_set(fault, FAULT_CLOSED, "job %s has ended", job->spec.id);
    if (!journal_has_reserve(&job->journal))
        return fault_set(fault, FAULT_LIMIT,
                         "the journal of job %s is full; attach to the job and read it",
                         job->spec.id);
    if (checkpoint == NO_OFFSET)
        return true;
    if (checkpoint < journal_oldest(&job->journal) || checkpoint > journal_end(&job->journal))
        return fault_set(fault, FAULT_INVALID,
                         "a checkpoint must be an offset that the journal keeps");
    if (!can_be_kept(data, CHECKPOINT_MAX))
        return fault_set(fault, FAULT_LIMIT, "a checkpoint's data is at most 64 KiB and %d levels",
                         KEPT_DEPTH_MAX);
    return true;
}

static bool log_note(struct job *job, const struct key *key, struct json data, struct fault *fault)
{
    struct buf payload = {0};
    json_open_object(&payload, NULL);
    json_put_text(&payload, "key", key->text[0] ? key->text : NULL);
    json_put_value(&payload, "data", data);
    json_close_object(&payload);
    return journal_log(&job->journal, RECORD_NOTE, &payload) ||
           fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for this note");
}

/* Without memory the old checkpoint stands, which only makes a replay longer. */
static void set_checkpoint(struct job *job, uint64_t offset, struct json data)
{
    struct buf checkpoint = {0};
    json_open_object(&checkpoint, NULL);
    json_put_u64(&checkpoint, "offset", offset);
    json_put_value(&checkpoint, "data", data);
    json_close_object(&checkpoint);
    if (checkpoint.failed) {
        buf_free(&checkpoint);
        return;
    }
    buf_free(&job->checkpoint);
    job->checkpoint = checkpoint;
    if (job->spec.checkpoints)
        job->journal.pinned = offset;
    job_save_summary(job);
}

void add_note(const struct rpc *rpc, struct json args)
{
    struct job *job = requested_job(rpc, args);
    if (!job)
        return;
    struct fault fault;
    struct key key = {0};
    struct json data = json_get(args, "data");
    uint64_t offset = journal_end(&job->journal), checkpoint = NO_OFFSET;
    bool has_key = read_key(args, &key, &fault);
    if (has_key && reply_if_repeated(job, rpc, &key))
        return;
    if (!has_key || !arg_required(args, "data", &fault) ||
        !arg_u64(args, "checkpoint", INT64_MAX, &checkpoint, &fault) ||
        !check_key(job, &key, &fault) || !check_note(job, data, checkpoint, &fault) ||
        !log_note(job, &key, data, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    use_key(job, &key);
    if (checkpoint != NO_OFFSET)
        set_checkpoint(job, checkpoint, data);
    reply_with_offset(rpc, offset);
    job_update(job);
}
