#include "bridge/jobs/input.h"

#include <errno.h>
#include <termios.h>
#include <unistd.h>

#include "bridge/jobs/job.h"
#include "protocol/budget.h"

#define LOG_DELAY_MS 50

/* For every job together. */
static struct budget allowance = {INPUT_LINE_MAX + 16 * MIB};

static struct job *job_of(struct input *input)
{
    return CONTAINER_OF(input, struct job, input);
}

/* True if the allowance covers a queue of that length. */
static bool cover(struct input *input, size_t queued)
{
    size_t needed = excess(queued, WINDOW_MIN + (input->stream.position - input->stream.consumed));
    budget_settle(&allowance, &input->share, needed);
    return input->share == needed;
}

void input_detach(struct job *job, const struct fault *why)
{
    struct input *input = &job->input;
    stream_close(&input->stream, why);
    input->stream = (struct stream){0};
    cover(input, ring_len(&input->queue));
}

/* ---- The journal ---- */

void input_log_length(struct job *job)
{
    alarm_cancel(&job->input.log_alarm);
    if (job->input.unlogged == 0)
        return;
    struct buf payload = {0};
    json_open_object(&payload, NULL);
    json_put_u64(&payload, "length", job->input.unlogged);
    json_close_object(&payload);
    if (job_log(job, RECORD_STDIN_LENGTH, &payload))
        job->input.unlogged = 0;
}

/* Lengths add up until the job answers or a moment has passed, so a keystroke and its echo wake a
 * reader once. While the journal is full they go on adding up, and stdin still flows. */
static void on_log_due(struct alarm *alarm)
{
    struct job *job = CONTAINER_OF(alarm, struct job, input.log_alarm);
    if (journal_room(&job->journal) == 0)
        return;
    input_log_length(job);
    job_update(job);
}

static bool log_accepted(struct job *job, const uint8_t *data, size_t len)
{
    job->input.accepted += len;
    if (!job->spec.record_stdin) {
        job->input.unlogged += len;
        return true;
    }
    for (size_t at = 0; at < len; at += MESSAGE_MAX)
        if (!journal_append(&job->journal, RECORD_STDIN, data + at, min_u64(len - at, MESSAGE_MAX)))
            return false;
    return true;
}

/* ---- The pipe ---- */

static void close_pipe(struct input *input)
{
    bulk_pipe_forget(&input->bulk);
    watch_close(&input->pipe);
    ring_free(&input->queue);
}

static void refuse_more(struct job *job, const char *reason)
{
    struct fault why;
    fault_set(&why, FAULT_CLOSED, "job %s %s", job->spec.id, reason);
    job->input.is_open = false;
    close_pipe(&job->input);
    input_detach(job, &why);
}

void input_end(struct job *job)
{
    input_log_length(job);
    refuse_more(job, "has ended");
}

void input_free(struct job *job)
{
    alarm_cancel(&job->input.log_alarm);
    refuse_more(job, "was removed");
}

/* Returns how much went in. A broken pipe ends the input. */
static size_t write_some(struct job *job, const uint8_t *data, size_t len)
{
    struct input *input = &job->input;
    if (!watch_is_open(&input->pipe))
        return 0;
    ssize_t written = write(input->pipe.fd, data, len);
    if (written < 0 && errno != EAGAIN && errno != EINTR)
        refuse_more(job, "has closed its stdin");
    if (written <= 0)
        return 0;
    bulk_pipe_note(&input->bulk, input->pipe.fd, (size_t)written);
    return (size_t)written;
}

static void on_writable(struct watch *watch)
{
    struct input *input = CONTAINER_OF(watch, struct input, pipe);
    struct span spans[2];
    ring_spans(&input->queue, input->queue.start, ring_len(&input->queue), spans);
    size_t written = write_some(job_of(input), spans[0].data, spans[0].len);
    ring_drop(&input->queue, input->queue.start + written);
    job_update(job_of(input));
}

/* The queue must have room reserved, so that nothing can fail once some has been written. */
static void pass_on(struct job *job, const uint8_t *data, size_t len)
{
    struct input *input = &job->input;
    if (len > 0)
        input->is_mid_line = data[len - 1] != '\n';
    size_t written = len > 0 && ring_len(&input->queue) == 0 ? write_some(job, data, len) : 0;
    if (input->is_open)
        ring_add(&input->queue, data + written, len - written);
}

/* A terminal has no end-of-file, only a key for it, which in mid-line just sends the line. */
static void type_end_of_file(struct job *job)
{
    struct termios settings;
    bool is_known = tcgetattr(job->input.pipe.fd, &settings) == 0;
    if (is_known && !(settings.c_lflag & ICANON) && !(settings.c_lflag & ISIG))
        return; /* a raw terminal would take it as data */
    uint8_t key = is_known ? settings.c_cc[VEOF] : 4;
    ring_add(&job->input.queue, (uint8_t[]){key, key}, job->input.is_mid_line ? 2 : 1);
}

int input_connect(struct job *job, int fd)
{
    int error = watch_open(&job->input.pipe, fd, on_writable);
    if (!error && job->spec.pty && !job->input.is_open)
        type_end_of_file(job);
    return error;
}

static void take_end_of_file(struct job *job)
{
    job->input.is_open = false;
    input_log_length(job);
    journal_append(&job->journal, RECORD_STDIN_CLOSED, "", 0);
    if (job->spec.pty && watch_is_open(&job->input.pipe))
        type_end_of_file(job);
}

static void release_window(struct job *job)
{
    struct stream *stream = &job->input.stream;
    if (!job->spec.record_stdin || journal_room(&job->journal) > 0)
        stream_consume(stream, excess(stream->position, ring_len(&job->input.queue)));
}

void input_update(struct job *job)
{
    struct input *input = &job->input;
    if (input->is_open && stream_is_complete(&input->stream))
        take_end_of_file(job);
    if (input->unlogged > 0 && !alarm_is_set(&input->log_alarm))
        alarm_set(&input->log_alarm, LOG_DELAY_MS, on_log_due);
    release_window(job);

    bool is_empty = ring_len(&input->queue) == 0;
    if (input->stream.peer_closed || (is_empty && stream_is_complete(&input->stream)))
        input_detach(job, NULL);
    if (is_empty && !input->is_open)
        close_pipe(input);
    if (is_empty && input->queue.capacity >
                        2 * excess(input->stream.limit, input->stream.consumed) + WINDOW_MIN)
        ring_free(&input->queue);
    cover(input, ring_len(&input->queue));
    watch_want(&input->pipe, is_empty ? 0 : UV_WRITABLE);
}

/* ---- Where input comes from ---- */

static void on_stream_changed(struct stream *stream)
{
    job_update(CONTAINER_OF(stream, struct job, input.stream));
}

static void on_stream_data(struct stream *stream, const uint8_t *data, size_t len)
{
    struct job *job = CONTAINER_OF(stream, struct job, input.stream);
    if (ring_reserve(&job->input.queue, len) && log_accepted(job, data, len)) {
        pass_on(job, data, len);
    } else {
        struct fault why;
        fault_set(&why, FAULT_NO_MEMORY, "the bridge has no memory for the stdin of job %s",
                  job->spec.id);
        input_detach(job, &why);
    }
    job_update(job);
}

bool input_attach(struct job *job, const struct request *request, struct json args,
                  struct fault *fault)
{
    static const struct stream_ops ops = {.changed = on_stream_changed, .deliver = on_stream_data};
    struct input *input = &job->input;
    if (!json_is_set(json_get(args, "stdin_stream")))
        return true;
    if (!request_open_stream(request, args, "stdin_stream", &input->stream, STREAM_RECEIVES, 0,
                             &ops, fault))
        return false;
    if (!input->is_open) {
        struct fault why;
        fault_set(&why, FAULT_CLOSED, "the stdin of job %s is closed", job->spec.id);
        input_detach(job, &why);
    }
    return true;
}

bool input_add_whole(struct job *job, const void *data, size_t len, struct fault *fault)
{
    struct input *input = &job->input;
    if (!input->is_open)
        return fault_set(fault, FAULT_CLOSED, "the stdin of job %s is closed", job->spec.id);
    if (!cover(input, ring_len(&input->queue) + len))
        return fault_set(
            fault, FAULT_LIMIT,
            "too much input is waiting to be read; try again once job %s has taken some",
            job->spec.id);
    if (job->spec.record_stdin && !journal_has_reserve(&job->journal))
        return fault_set(fault, FAULT_LIMIT,
                         "the journal of job %s is full; attach to the job and read it",
                         job->spec.id);
    if (!ring_reserve(&input->queue, len) || !log_accepted(job, data, len))
        return fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for this input");
    pass_on(job, data, len);
    return input->is_open ||
           fault_set(fault, FAULT_CLOSED, "job %s has closed its stdin", job->spec.id);
}
