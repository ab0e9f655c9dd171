#include "bridge/files/task.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "bridge/clients/clients.h"
#include "bridge/files/work.h"
#include "bridge/os/bridge.h"
#include "protocol/disk/disk.h"

/* A transfer waits on its client, so one in a queue could be waiting for another that waits for it:
 * past the limit they are refused. Other operations wait only on the disk, and take turns. */
#define TRANSFERS_MAX 256
#define QUICK_WIDTH   64
#define QUICK_QUEUE   16384

static struct lane quick = {.width = QUICK_WIDTH}, streaming = {.width = TRANSFERS_MAX};
static struct list transfers = {&transfers, &transfers};
static size_t transfer_count;
static size_t uploads_leaving, uploads_left; /* of those that were given up */

struct runner {
    struct file_task task;
    struct work work;
    task_fn *run;
    struct buf text;
    struct json_doc doc;
    struct json args;
    bool succeeded;

    /* The loop's alone. */
    struct rpc rpc;
    struct stream input, output;
    size_t output_share; /* of the bridge's budget */
    struct list in_transfers;
    bool is_upload, finished, evicted;

    /* Both threads', under the lock. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct ring inbox, outbox;
    uint64_t outbox_limit; /* the thread sends no more once the outbox ends past this */
    bool input_ended, wants_room;
    size_t uploads_left; /* as the loop last told it */
    atomic_bool cancelled, compresses;
    int cancel_fd; /* for a thread that waits in poll() */
};

/* ---- On the task's thread ---- */

static struct runner *runner_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct runner, task.channel);
}

static bool pulse(struct channel *channel)
{
    return !runner_of(channel)->cancelled ||
           fault_set(&channel->fault, FAULT_CLOSED, "the client gave the operation up");
}

static size_t receive(struct channel *channel, void *out, size_t size)
{
    struct runner *runner = runner_of(channel);
    struct ring *inbox = &runner->inbox;
    pthread_mutex_lock(&runner->lock);
    while (ring_len(inbox) == 0 && !runner->input_ended && !runner->cancelled)
        pthread_cond_wait(&runner->changed, &runner->lock);
    size_t len = ring_get(inbox, inbox->start, out, size);
    ring_drop(inbox, inbox->start + len);
    pthread_mutex_unlock(&runner->lock);
    if (!pulse(channel))
        return 0;
    if (len == 0)
        fault_set(&channel->fault, FAULT_CORRUPT, "the input ended before its end piece");
    work_notify(&runner->work);
    return len;
}

static bool send_bytes(struct channel *channel, const void *data, size_t len)
{
    struct runner *runner = runner_of(channel);
    pthread_mutex_lock(&runner->lock);
    while (runner->outbox.end > runner->outbox_limit && !runner->cancelled)
        pthread_cond_wait(&runner->changed, &runner->lock);
    bool added = ring_add(&runner->outbox, data, len);
    pthread_mutex_unlock(&runner->lock);
    work_notify(&runner->work);
    return added ? pulse(channel) : fault_set_errno(&channel->fault, ENOMEM, "cannot send");
}

/* The bridge has only zstd's fastest level, which keeps it small. */
static int choose_level(struct channel *channel)
{
    return runner_of(channel)->compresses ? LEVEL_FAST : LEVEL_NONE;
}

static bool make_room(struct channel *channel)
{
    struct runner *runner = runner_of(channel);
    pthread_mutex_lock(&runner->lock);
    size_t before = runner->uploads_left;
    runner->wants_room = true;
    pthread_mutex_unlock(&runner->lock);
    work_notify(&runner->work);

    pthread_mutex_lock(&runner->lock);
    while (runner->wants_room && !runner->cancelled)
        pthread_cond_wait(&runner->changed, &runner->lock);
    bool is_made = runner->uploads_left != before;
    pthread_mutex_unlock(&runner->lock);
    return is_made;
}

bool task_await(struct file_task *task, int fd)
{
    struct runner *runner = runner_of(&task->channel);
    if (runner->cancel_fd < 0) {
        int created = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (created < 0)
            return fault_set_errno(task->fault, errno, "cannot wait");
        pthread_mutex_lock(&runner->lock);
        runner->cancel_fd = created;
        pthread_mutex_unlock(&runner->lock);
    }
    struct pollfd fds[] = {{.fd = fd, .events = POLLIN},
                           {.fd = runner->cancel_fd, .events = POLLIN}};
    if (!runner->cancelled && poll(fds, COUNT_OF(fds), -1) < 0 && errno != EINTR)
        return fault_set_errno(task->fault, errno, "cannot wait");
    return pulse(&task->channel);
}

static void run_task(struct work *work)
{
    struct runner *runner = CONTAINER_OF(work, struct runner, work);
    struct file_task *task = &runner->task;
    runner->succeeded = runner->run(task, runner->args) && channel_flush(&task->channel);
    channel_free(&task->channel);
    draft_log_close(&task->draft_log);
}

/* ---- On the loop ---- */

static void unlist(struct runner *runner)
{
    transfer_count -= list_is_linked(&runner->in_transfers);
    list_remove(&runner->in_transfers);
}

static const struct fault *explain_failure(struct runner *runner)
{
    if (runner->evicted)
        fault_set(runner->task.fault, FAULT_LIMIT,
                  "the bridge gave this transfer or watch up to make room for others, while the "
                  "link was down");
    return runner->task.fault;
}

/* Those who wait for room on the disk go on once every upload that was given up has gone. */
static void announce_room(void)
{
    if (uploads_leaving > 0)
        return;
    LIST_EACH (struct runner, runner, &transfers, in_transfers) {
        pthread_mutex_lock(&runner->lock);
        if (runner->wants_room)
            runner->uploads_left = uploads_left;
        runner->wants_room = false;
        pthread_mutex_unlock(&runner->lock);
        pthread_cond_signal(&runner->changed);
    }
}

static void release(struct runner *runner, const struct fault *why)
{
    stream_close(&runner->input, why);
    stream_close(&runner->output, why);
    budget_settle(&bridge.budget, &runner->output_share, 0);
    unlist(runner);
    if (runner->evicted && runner->is_upload) {
        uploads_leaving--;
        uploads_left++;
        announce_room();
    }
    close_fd(&runner->cancel_fd);
    ring_free(&runner->inbox);
    ring_free(&runner->outbox);
    pthread_cond_destroy(&runner->changed);
    pthread_mutex_destroy(&runner->lock);
    json_doc_free(&runner->doc);
    buf_free(&runner->text);
    buf_free(&runner->task.reply);
    free(runner);
}

static void fail_task(struct runner *runner)
{
    reply_fault(&runner->rpc, explain_failure(runner));
    release(runner, runner->task.fault);
}

/* Tells the thread how the streams stand. The outbox's share of the budget grows as it fills, up to
 * the client's credit, so an idle watch takes none. */
static void update(struct runner *runner, bool cancel)
{
    const struct stream *output = &runner->output;
    pthread_mutex_lock(&runner->lock);
    ring_drop(&runner->outbox, output->consumed);
    size_t window = min_u64(excess(output->limit, output->consumed), WINDOW_MAX);
    size_t wanted = min_u64(excess(window, WINDOW_MIN), 2 * ring_len(&runner->outbox));
    budget_settle(&bridge.budget, &runner->output_share, wanted);
    runner->outbox_limit = output->consumed + WINDOW_MIN + runner->output_share;
    runner->compresses = compression_level(output) != LEVEL_NONE;
    runner->input_ended = stream_is_complete(&runner->input);
    if (cancel || runner->input.peer_closed || output->peer_closed)
        runner->cancelled = true;
    if (runner->cancelled && runner->cancel_fd >= 0)
        (void)eventfd_write(runner->cancel_fd, 1);
    pthread_mutex_unlock(&runner->lock);
    pthread_cond_signal(&runner->changed);

    if (runner->finished && (!stream_is_open(output) || output->consumed >= output->end))
        release(runner, NULL);
    else if (runner->finished && runner->evicted)
        release(runner, explain_failure(runner));
}

static void input_changed(struct stream *stream)
{
    update(CONTAINER_OF(stream, struct runner, input), false);
}

static void deliver(struct stream *stream, const uint8_t *data, size_t len)
{
    struct runner *runner = CONTAINER_OF(stream, struct runner, input);
    stream_want_window(stream, 0); /* from here on it tunes itself */
    pthread_mutex_lock(&runner->lock);
    bool added = ring_add(&runner->inbox, data, len);
    pthread_mutex_unlock(&runner->lock);
    if (!added) {
        struct fault why;
        fault_set_errno(&why, ENOMEM, "cannot receive");
        stream_close(stream, &why);
    }
    update(runner, !added);
}

static void output_changed(struct stream *stream)
{
    update(CONTAINER_OF(stream, struct runner, output), false);
}

static size_t fetch(struct stream *stream, uint64_t offset, void *out, size_t len)
{
    struct runner *runner = CONTAINER_OF(stream, struct runner, output);
    pthread_mutex_lock(&runner->lock);
    len = ring_get(&runner->outbox, offset, out, len);
    pthread_mutex_unlock(&runner->lock);
    return len;
}

static void on_news(struct work *work)
{
    struct runner *runner = CONTAINER_OF(work, struct runner, work);
    pthread_mutex_lock(&runner->lock);
    uint64_t consumed = runner->inbox.start;
    bool wants_room = runner->wants_room;
    pthread_mutex_unlock(&runner->lock);
    if (wants_room) {
        tasks_give_up_absent_uploads();
        announce_room();
    }
    stream_consume(&runner->input, consumed);
    stream_wake(&runner->output);
    update(runner, false);
}

/* The runner stays until the client has taken all the output. */
static void on_done(struct work *work, int error)
{
    struct runner *runner = CONTAINER_OF(work, struct runner, work);
    if (error != 0)
        fault_set_errno(runner->task.fault, error, "cannot start a thread");
    if (!runner->succeeded) {
        fail_task(runner);
        return;
    }
    stream_wake(&runner->output);
    reply(&runner->rpc, &runner->task.reply);
    runner->task.reply = (struct buf){0};
    stream_close(&runner->input, NULL);
    stream_end(&runner->output, runner->outbox.end);
    runner->finished = true;
    update(runner, false);
}

static bool open_streams(struct runner *runner, struct json args, unsigned flags)
{
    static const struct stream_ops input_ops = {.changed = input_changed, .deliver = deliver};
    static const struct stream_ops output_ops = {.changed = output_changed, .fetch = fetch};
    struct fault *fault = runner->task.fault;
    if ((flags & TASK_INPUT) && !rpc_open_stream(&runner->rpc, args, "input", &runner->input,
                                                 STREAM_RECEIVES, 0, &input_ops, fault))
        return false;
    stream_want_window(&runner->input, flags & TASK_BURST ? BURST_WINDOW : FIRST_WINDOW);
    return !(flags & TASK_OUTPUT) || rpc_open_stream(&runner->rpc, args, "output", &runner->output,
                                                     STREAM_SENDS, 0, &output_ops, fault);
}

static void offer_compression(struct runner *runner, struct json args)
{
    if (!stream_is_open(&runner->output) || !json_is(json_get(args, "compress"), COMPRESSION_NAME))
        return;
    runner->task.channel.choose_level = choose_level;
    runner->compresses = compression_level(&runner->output) != LEVEL_NONE;
}

/* The thread is only told to stop, so a write that it completes first is still answered as done. */
static void evict(struct runner *runner)
{
    runner->evicted = true;
    uploads_leaving += runner->is_upload;
    unlist(runner);
    update(runner, true);
}

void tasks_give_up_absent_uploads(void)
{
    LIST_EACH (struct runner, runner, &transfers, in_transfers) {
        const struct client *client = client_find(runner->rpc.client);
        if (runner->is_upload && !(client && client->carrier))
            evict(runner);
    }
}

/* A killed host's transfers would hold their places for the hour that it is remembered. */
static bool evict_longest_away(void)
{
    struct runner *chosen = NULL;
    uint64_t soonest = UINT64_MAX;
    LIST_EACH (struct runner, runner, &transfers, in_transfers) {
        const struct client *client = client_find(runner->rpc.client);
        if (client && !client->carrier && client->expiry.due < soonest) {
            chosen = runner;
            soonest = client->expiry.due;
        }
    }
    if (chosen)
        evict(chosen);
    return chosen != NULL;
}

static bool admit(struct runner *runner, bool is_transfer)
{
    struct fault *fault = runner->task.fault;
    if (!is_transfer)
        return quick.waiting < QUICK_QUEUE ||
               fault_set(fault, FAULT_LIMIT, "%d file operations are waiting for the disk",
                         QUICK_QUEUE);
    if (transfer_count == TRANSFERS_MAX && !evict_longest_away())
        return fault_set(fault, FAULT_LIMIT,
                         "the bridge has %d transfers and watches open; close some", TRANSFERS_MAX);
    list_append(&transfers, &runner->in_transfers);
    transfer_count++;
    return true;
}

static bool keep_arguments(struct runner *runner, struct json args)
{
    struct fault *fault = runner->task.fault;
    runner->args = json_copy(&runner->doc, &runner->text, args);
    return json_exists(runner->args) || fault_set_errno(fault, ENOMEM, "cannot keep the request");
}

void task_start(const struct rpc *rpc, struct json args, task_fn *run, unsigned flags)
{
    static const struct channel_ops channel_ops = {receive, send_bytes, pulse};
    struct runner *runner = malloc(sizeof *runner);
    if (!runner) {
        reply_error(rpc, FAULT_NO_MEMORY, "the bridge has no memory for a file operation");
        return;
    }
    *runner = (struct runner){
        .task = {.channel = {.ops = &channel_ops, .make_room = make_room},
                 .fault = &runner->task.channel.fault},
        .work = {.run = run_task, .news = on_news, .done = on_done},
        .run = run,
        .rpc = *rpc,
        .is_upload = (flags & TASK_INPUT) && !(flags & TASK_OUTPUT),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .outbox_limit = WINDOW_MIN,
        .cancel_fd = -1,
    };
    draft_log_init(&runner->task.draft_log);
    bool is_transfer = flags != 0;
    if (!open_streams(runner, args, flags) || !keep_arguments(runner, args) ||
        !admit(runner, is_transfer)) {
        fail_task(runner);
        return;
    }
    offer_compression(runner, args);
    work_start(&runner->work, is_transfer ? &streaming : &quick);
}
