#include "bridge/jobs/input.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

#include "bridge/jobs/journal/durable.h"
#include "protocol/wire/budget.h"

#define LOG_DELAY_MS 50

/* For every job together. */
static struct budget allowance = {INPUT_LINE_MAX + 16 * MIB};

void input_init(struct job_input *input, const struct spec *spec, struct journal *journal,
                void (*changed)(struct job_input *input))
{
    *input =
        (struct job_input){.spec = spec, .journal = journal, .changed = changed, .queue.file = -1};
}

/* True if the allowance covers a queue of that length. */
static bool cover(struct job_input *input, size_t queued)
{
    size_t needed = excess(queued, WINDOW_MIN + (input->stream.position - input->stream.consumed));
    budget_settle(&allowance, &input->share, needed);
    return input->share == needed;
}

void input_detach(struct job_input *input, const struct fault *why)
{
    stream_close(&input->stream, why);
    input->stream = (struct stream){0};
    cover(input, queue_len(&input->queue));
}

/* ---- The journal ---- */

void input_log_length(struct job_input *input)
{
    alarm_cancel(&input->log_alarm);
    if (input->unlogged == 0)
        return;
    struct buf payload = {0};
    json_open_object(&payload, NULL);
    json_put_u64(&payload, "length", input->unlogged);
    json_close_object(&payload);
    if (journal_log(input->journal, RECORD_STDIN_LENGTH, &payload))
        input->unlogged = 0;
}

/* Lengths add up until the job answers or a moment has passed, so a keystroke and its echo wake a
 * reader once. While the journal is full they go on adding up, and stdin still flows. */
static void on_log_due(struct alarm *alarm)
{
    struct job_input *input = CONTAINER_OF(alarm, struct job_input, log_alarm);
    if (journal_room(input->journal) == 0)
        return;
    input_log_length(input);
    input->changed(input);
}

static bool log_accepted(struct job_input *input, const uint8_t *data, size_t len)
{
    input->accepted += len;
    if (!input->spec->record_stdin) {
        input->unlogged += len;
        return true;
    }
    for (size_t at = 0; at < len; at += MESSAGE_MAX)
        if (!journal_append(input->journal, RECORD_STDIN, data + at,
                            min_u64(len - at, MESSAGE_MAX)))
            return false;
    return true;
}

/* ---- The pipe ---- */

static void close_pipe(struct job_input *input)
{
    bulk_pipe_forget(&input->bulk);
    poller_close(&input->pipe);
    queue_clear(&input->queue);
}

static void refuse_more(struct job_input *input, const char *reason)
{
    struct fault why;
    fault_set(&why, FAULT_CLOSED, "job %s %s", input->spec->id, reason);
    input->is_open = false;
    close_pipe(input);
    input_detach(input, &why);
}

void input_end(struct job_input *input)
{
    input_log_length(input);
    refuse_more(input, "has ended");
}

void input_free(struct job_input *input)
{
    alarm_cancel(&input->log_alarm);
    refuse_more(input, "was removed");
    queue_free(&input->queue);
}

/* Returns how much went in. A broken pipe ends the input. */
static size_t note_written(struct job_input *input, ssize_t written)
{
    if (written < 0 && errno != EAGAIN && errno != EINTR)
        refuse_more(input, "has closed its stdin");
    if (written <= 0)
        return 0;
    bulk_pipe_note(&input->bulk, input->pipe.fd, (size_t)written);
    return (size_t)written;
}

static void empty_queue(struct job_input *input)
{
    if (queue_len(&input->queue) == 0 || input->is_pipe_full || !poller_is_open(&input->pipe))
        return;
    journal_set_at_risk(input->journal, input->spec->pty);
    note_written(input, queue_deliver(&input->queue, input->pipe.fd, input->spec->pty));
    journal_set_at_risk(input->journal, false);
    input->is_pipe_full = queue_len(&input->queue) > 0;
}

static void on_writable(struct poller *poller)
{
    struct job_input *input = CONTAINER_OF(poller, struct job_input, pipe);
    input->is_pipe_full = false;
    input->changed(input);
}

/* The queue must be prepared, so that nothing can fail once some has been written. A durable job
 * gets nothing before a savepoint has it. */
static void pass_on(struct job_input *input, const uint8_t *data, size_t len)
{
    if (len == 0)
        return;
    input->is_mid_line = data[len - 1] != '\n';
    size_t written = 0;
    if (input->queue.file < 0 && queue_len(&input->queue) == 0 && poller_is_open(&input->pipe)) {
        written = note_written(input, write(input->pipe.fd, data, len));
        input->is_pipe_full = written < len;
    }
    if (input->is_open)
        queue_add(&input->queue, data + written, len - written);
}

/* A terminal has no end-of-file, only a key for it, which in mid-line just sends the line. */
static void type_end_of_file(struct job_input *input)
{
    struct termios settings;
    bool is_known = tcgetattr(input->pipe.fd, &settings) == 0;
    if (is_known && !(settings.c_lflag & ICANON) && !(settings.c_lflag & ISIG))
        return; /* a raw terminal would take it as data */
    uint8_t key = is_known ? settings.c_cc[VEOF] : 4;
    uint8_t keys[] = {key, key};
    if (queue_prepare(&input->queue, keys, sizeof keys))
        queue_add(&input->queue, keys, input->is_mid_line ? 2 : 1);
}

bool input_connect(struct job_input *input, int fd)
{
    input->is_pipe_full = false;
    if (!poller_open(&input->pipe, fd, on_writable))
        return false;
    if (input->spec->pty && !input->is_open)
        type_end_of_file(input);
    return true;
}

bool input_reconnect(struct job_input *input, int fd)
{
    if (fd >= 0)
        return poller_open(&input->pipe, fd, on_writable);
    input->is_open = false;
    queue_clear(&input->queue);
    return true;
}

static void take_end_of_file(struct job_input *input)
{
    input->is_open = false;
    input_log_length(input);
    journal_append(input->journal, RECORD_STDIN_CLOSED, "", 0);
    if (input->spec->pty && poller_is_open(&input->pipe))
        type_end_of_file(input);
}

static void release_window(struct job_input *input)
{
    struct stream *stream = &input->stream;
    if (!input->spec->record_stdin || journal_room(input->journal) > 0)
        stream_consume(stream, excess(stream->position, queue_len(&input->queue)));
}

void input_update(struct job_input *input)
{
    if (input->is_open && stream_is_complete(&input->stream))
        take_end_of_file(input);
    if (input->unlogged > 0 && !alarm_is_set(&input->log_alarm))
        alarm_set(&input->log_alarm, LOG_DELAY_MS, on_log_due);
}

void input_deliver(struct job_input *input)
{
    empty_queue(input);
    release_window(input);

    bool is_empty = queue_len(&input->queue) == 0;
    if (input->stream.peer_closed || (is_empty && stream_is_complete(&input->stream)))
        input_detach(input, NULL);
    if (is_empty && !input->is_open)
        close_pipe(input);
    if (is_empty && input->queue.ring.capacity >
                        2 * excess(input->stream.limit, input->stream.consumed) + WINDOW_MIN)
        queue_clear(&input->queue);
    cover(input, queue_len(&input->queue));
    poller_want(&input->pipe, is_empty ? 0 : UV_WRITABLE);
}

/* ---- Where input comes from ---- */

static void on_stream_changed(struct stream *stream)
{
    struct job_input *input = CONTAINER_OF(stream, struct job_input, stream);
    input->changed(input);
}

static void on_stream_data(struct stream *stream, const uint8_t *data, size_t len)
{
    struct job_input *input = CONTAINER_OF(stream, struct job_input, stream);
    size_t skipped = min_u64(len, input->repeated);
    input->repeated -= skipped;
    data += skipped;
    len -= skipped;
    if (queue_prepare(&input->queue, data, len) && log_accepted(input, data, len)) {
        input->from_consumer += len;
        pass_on(input, data, len);
    } else {
        struct fault why;
        fault_set(&why, FAULT_NO_MEMORY, "the bridge has no memory for the stdin of job %s",
                  input->spec->id);
        input_detach(input, &why);
    }
    input->changed(input);
}

bool input_attach(struct job_input *input, const struct rpc *rpc, struct json args, bool is_back,
                  struct fault *fault)
{
    static const struct stream_ops ops = {.changed = on_stream_changed, .deliver = on_stream_data};
    if (!is_back)
        input->from_consumer = 0;
    if (!json_is_set(json_get(args, "stdin_stream")))
        return true;
    uint64_t from = input->from_consumer;
    if (is_back && input->is_open &&
        !arg_u64(args, "stdin_from", input->from_consumer, &from, fault))
        return false;
    input->repeated = input->from_consumer - from;
    if (!rpc_open_stream(rpc, args, "stdin_stream", &input->stream, STREAM_RECEIVES, 0, &ops,
                         fault))
        return false;
    if (!input->is_open) {
        struct fault why;
        fault_set(&why, FAULT_CLOSED, "the stdin of job %s is closed", input->spec->id);
        input_detach(input, &why);
    }
    return true;
}

bool input_add_whole(struct job_input *input, const void *data, size_t len, struct fault *fault)
{
    if (!input->is_open)
        return fault_set(fault, FAULT_CLOSED, "the stdin of job %s is closed", input->spec->id);
    if (!cover(input, queue_len(&input->queue) + len))
        return fault_set(
            fault, FAULT_LIMIT,
            "too much input is waiting to be read; try again once job %s has taken some",
            input->spec->id);
    if (input->spec->record_stdin && !journal_has_reserve(input->journal))
        return fault_set(fault, FAULT_LIMIT,
                         "the journal of job %s is full; attach to the job and read it",
                         input->spec->id);
    if (!queue_prepare(&input->queue, data, len) || !log_accepted(input, data, len))
        return fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for this input");
    pass_on(input, data, len);
    return input->is_open ||
           fault_set(fault, FAULT_CLOSED, "job %s has closed its stdin", input->spec->id);
}
