#include "host/link/file_op.h"

#define STEP_INTERVAL_MS     5
#define PROGRESS_INTERVAL_MS 50

static struct file_op *file_op_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct file_op, channel);
}

static const struct fault *refusal(const struct file_op *op)
{
    return fault_is_set(&op->call.fault)     ? &op->call.fault
           : fault_is_set(&op->input.fault)  ? &op->input.fault
           : fault_is_set(&op->output.fault) ? &op->output.fault
                                             : NULL;
}

static void report_progress(struct file_op *op)
{
    op->reported_at = op->stepped_at;
    op->progress.bytes = op->channel.data_bytes;
    if (op->options && op->options->on_progress)
        op->options->on_progress(op->options->user, &op->progress);
}

/* Lets the link work, without waiting. */
static bool step(struct file_op *op)
{
    gw_loop *loop = op->client->loop;
    if (op->timeout_ms != 0 && gw_loop_step(loop, 0) != GW_OK) {
        fail(&op->interruption, GW_ERR_CANCELLED, "the transfer was cancelled");
        return false;
    }
    op->stepped_at = loop_now(loop);
    if (op->stepped_at - op->reported_at >= PROGRESS_INTERVAL_MS)
        report_progress(op);
    return true;
}

static bool pulse(struct channel *channel)
{
    struct file_op *op = file_op_of(channel);
    return loop_now(op->client->loop) - op->stepped_at < STEP_INTERVAL_MS || step(op);
}

static bool await(struct file_op *op, ready_fn *ready)
{
    if (ready(op))
        return true;
    int timeout_ms = timeout_until(op->client->loop, op->deadline);
    op->interruption.code = client_wait(op->client, ready, op, timeout_ms, &op->interruption);
    return op->interruption.code == GW_OK;
}

static bool can_receive(void *arg)
{
    const struct file_op *op = arg;
    const struct stream *output = &op->output;
    return ring_len(&output->ring) > 0 || stream_is_complete(output) || output->peer_closed ||
           refusal(op);
}

static size_t receive(struct channel *channel, void *out, size_t size)
{
    struct file_op *op = file_op_of(channel);
    if (!step(op) || !await(op, can_receive))
        return 0;
    stream_want_window(&op->output, 0); /* from here on it tunes itself */
    size_t len = stream_read(&op->output, out, size);
    if (len == 0 && !refusal(op))
        fault_set(&channel->fault, FAULT_CORRUPT, "the bridge ended a transfer halfway");
    return len;
}

static bool can_send(void *arg)
{
    const struct file_op *op = arg;
    return stream_room(&op->input) > 0 || op->input.peer_closed || refusal(op);
}

static bool send_bytes(struct channel *channel, const void *data, size_t len)
{
    struct file_op *op = file_op_of(channel);
    bool eager = op->flags & FILE_OP_EAGER;
    if ((!eager && !await(op, can_send)) || refusal(op))
        return false;
    if (op->input.peer_closed)
        return fault_set(&channel->fault, FAULT_CORRUPT, "the bridge ended a transfer halfway");
    if (!stream_write(&op->input, data, len))
        return fault_set(&channel->fault, FAULT_NO_MEMORY, "no memory for a transfer");
    return eager || step(op);
}

static int choose_level(struct channel *channel)
{
    const struct file_op *op = file_op_of(channel);
    return op->client->features & FEATURE_COMPRESSION ? compression_level(&op->input) : LEVEL_NONE;
}

void file_op_init(struct file_op *op, gw_client *client)
{
    static const struct channel_ops ops = {receive, send_bytes, pulse};
    *op =
        (struct file_op){.channel = {.ops = &ops, .choose_level = choose_level}, .client = client};
    file_op_allow(op, GW_FOREVER);
}

static void open_stream(struct file_op *op, struct stream *stream, uint32_t id,
                        enum stream_direction direction)
{
    if (id != 0)
        stream_open(stream, &op->client->mux, id, direction, 0, NULL);
}

gw_code file_op_start(struct file_op *op, const char *name, struct buf *members, unsigned flags,
                      gw_error *error)
{
    uint32_t input = 0, output = 0;
    if (flags & FILE_OP_SENDS)
        json_put_u64(members, "input", input = client_new_stream_id(op->client));
    if (flags & FILE_OP_RECEIVES) {
        json_put_u64(members, "output", output = client_new_stream_id(op->client));
        json_put_text(members, "compress", COMPRESSION_NAME); /* an older bridge ignores it */
    }
    gw_code code = call_start(&op->call, op->client, name, members, error);
    buf_free(members);
    if (code)
        return code;
    op->flags = flags;
    open_stream(op, &op->input, input, STREAM_SENDS);
    open_stream(op, &op->output, output, STREAM_RECEIVES);
    stream_want_window(&op->output, flags & FILE_OP_BURST ? BURST_WINDOW : FIRST_WINDOW);
    return GW_OK;
}

void file_op_close(struct file_op *op)
{
    call_end(&op->call);
    stream_close(&op->input, NULL);
    stream_close(&op->output, NULL);
    channel_free(&op->channel);
}

bool file_op_allow(struct file_op *op, int timeout_ms)
{
    op->timeout_ms = timeout_ms;
    op->deadline = deadline_after(op->client->loop, timeout_ms);
    op->interruption.code = GW_OK;
    return !fault_is_set(&op->channel.fault);
}

size_t file_op_room(const struct file_op *op)
{
    if (op->input.peer_closed || refusal(op))
        return PIECE_MAX; /* the attempt will tell why not */
    size_t room = stream_room(&op->input);
    return room - min_u64(room, room / PIECE_MAX * PIECE_HEADER_LEN);
}

static bool is_answered(void *arg)
{
    const struct file_op *op = arg;
    return op->call.done || refusal(op);
}

bool file_op_finish(struct file_op *op)
{
    op->flags |= FILE_OP_EAGER;
    if (!channel_flush(&op->channel))
        return false;
    stream_end(&op->input, op->input.ring.end);
    if (!await(op, is_answered) || refusal(op))
        return false;
    report_progress(op);
    return true;
}

static gw_code fail_in_sandbox(gw_error *error, const struct fault *fault)
{
    gw_code code = fail_with_fault(error, fault);
    if (fault_is(fault, FAULT_OUTCOME_UNKNOWN) || fault_is(fault, FAULT_FORBIDDEN))
        return code;
    return fail(error, fault_is(fault, FAULT_CORRUPT) ? GW_ERR_PROTOCOL : code,
                "in the sandbox: %s", fault->message);
}

gw_code file_op_explain(const struct file_op *op, gw_error *error)
{
    const struct fault *fault = &op->channel.fault;
    if (fault_is(fault, FAULT_CORRUPT))
        return fail(error, GW_ERR_PROTOCOL, "%s", fault->message);
    if (fault_is_set(fault))
        return fail_with_fault(error, fault);
    if (op->interruption.code == GW_AGAIN)
        return GW_AGAIN;
    if (op->interruption.code != GW_OK)
        return fail_as(error, &op->interruption);
    return refusal(op) ? fail_in_sandbox(error, refusal(op)) : fail_no_memory(error);
}

void put_patterns(struct buf *members, const char *key, const char *const *patterns)
{
    json_open_array(members, key);
    for (; patterns && *patterns; patterns++)
        json_put_bytes_text(members, NULL, *patterns);
    json_close_array(members);
}
