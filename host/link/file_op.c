#include "host/link/file_op.h"

#define STEP_INTERVAL_MS     5
#define PROGRESS_INTERVAL_MS 50

static struct conduit *conduit_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct conduit, channel);
}

static const struct fault *refusal(const struct conduit *conduit)
{
    return fault_is_set(&conduit->call.fault)     ? &conduit->call.fault
           : fault_is_set(&conduit->input.fault)  ? &conduit->input.fault
           : fault_is_set(&conduit->output.fault) ? &conduit->output.fault
                                                  : NULL;
}

static void report_progress(struct conduit *conduit)
{
    conduit->reported_at = conduit->stepped_at;
    conduit->progress.bytes = conduit->channel.data_bytes;
    if (conduit->options && conduit->options->on_progress)
        conduit->options->on_progress(conduit->options->user, &conduit->progress);
}

/* Lets the link work, without waiting. */
static bool step(struct conduit *conduit)
{
    gw_loop *loop = conduit->client->loop;
    if (conduit->timeout_ms != 0 && gw_loop_step(loop, 0) != GW_OK) {
        fail(&conduit->interruption, GW_ERR_CANCELLED, "the transfer was cancelled");
        return false;
    }
    conduit->stepped_at = loop_now(loop);
    if (conduit->stepped_at - conduit->reported_at >= PROGRESS_INTERVAL_MS)
        report_progress(conduit);
    return true;
}

static bool pulse(struct channel *channel)
{
    struct conduit *conduit = conduit_of(channel);
    return loop_now(conduit->client->loop) - conduit->stepped_at < STEP_INTERVAL_MS ||
           step(conduit);
}

static bool await(struct conduit *conduit, ready_fn *ready)
{
    if (ready(conduit))
        return true;
    int timeout_ms = timeout_until(conduit->client->loop, conduit->deadline);
    conduit->interruption.code =
        client_wait(conduit->client, ready, conduit, timeout_ms, &conduit->interruption);
    return conduit->interruption.code == GW_OK;
}

static bool can_receive(void *arg)
{
    const struct conduit *conduit = arg;
    const struct stream *output = &conduit->output;
    return ring_len(&output->ring) > 0 || stream_is_complete(output) || output->peer_closed ||
           refusal(conduit);
}

static size_t receive(struct channel *channel, void *out, size_t size)
{
    struct conduit *conduit = conduit_of(channel);
    if (!step(conduit) || !await(conduit, can_receive))
        return 0;
    stream_want_window(&conduit->output, 0); /* from here on it tunes itself */
    size_t len = stream_read(&conduit->output, out, size);
    if (len == 0 && !refusal(conduit))
        fault_set(&channel->fault, FAULT_CORRUPT, "the bridge ended a transfer halfway");
    return len;
}

static bool can_send(void *arg)
{
    const struct conduit *conduit = arg;
    return stream_room(&conduit->input) > 0 || conduit->input.peer_closed || refusal(conduit);
}

static bool send_bytes(struct channel *channel, const void *data, size_t len)
{
    struct conduit *conduit = conduit_of(channel);
    bool eager = conduit->flags & CONDUIT_EAGER;
    if ((!eager && !await(conduit, can_send)) || refusal(conduit))
        return false;
    if (conduit->input.peer_closed)
        return fault_set(&channel->fault, FAULT_CORRUPT, "the bridge ended a transfer halfway");
    if (!stream_write(&conduit->input, data, len))
        return fault_set(&channel->fault, FAULT_NO_MEMORY, "no memory for a transfer");
    return eager || step(conduit);
}

void conduit_init(struct conduit *conduit, gw_client *client)
{
    static const struct channel_ops ops = {receive, send_bytes, pulse};
    *conduit = (struct conduit){.channel.ops = &ops, .client = client};
    conduit_allow(conduit, GW_FOREVER);
}

static void open_stream(struct conduit *conduit, struct stream *stream, uint32_t id,
                        enum stream_direction direction)
{
    if (id != 0)
        stream_open(stream, &conduit->client->mux, id, direction, 0, NULL);
}

gw_code conduit_start(struct conduit *conduit, const char *op, struct buf *members, unsigned flags,
                      gw_error *error)
{
    uint32_t input = 0, output = 0;
    if (flags & CONDUIT_SENDS)
        json_put_u64(members, "input", input = client_new_stream_id(conduit->client));
    if (flags & CONDUIT_RECEIVES)
        json_put_u64(members, "output", output = client_new_stream_id(conduit->client));
    gw_code code = call_start(&conduit->call, conduit->client, op, members, error);
    buf_free(members);
    if (code != GW_OK)
        return code;
    conduit->flags = flags;
    open_stream(conduit, &conduit->input, input, STREAM_SENDS);
    open_stream(conduit, &conduit->output, output, STREAM_RECEIVES);
    stream_want_window(&conduit->output, flags & CONDUIT_BURST ? BURST_WINDOW : FIRST_WINDOW);
    return GW_OK;
}

void conduit_close(struct conduit *conduit)
{
    call_end(&conduit->call);
    stream_close(&conduit->input, NULL);
    stream_close(&conduit->output, NULL);
    channel_free(&conduit->channel);
}

bool conduit_allow(struct conduit *conduit, int timeout_ms)
{
    conduit->timeout_ms = timeout_ms;
    conduit->deadline = deadline_after(conduit->client->loop, timeout_ms);
    conduit->interruption.code = GW_OK;
    return !fault_is_set(&conduit->channel.fault);
}

size_t conduit_room(const struct conduit *conduit)
{
    if (conduit->input.peer_closed || refusal(conduit))
        return PIECE_MAX; /* the attempt will tell why not */
    size_t room = stream_room(&conduit->input);
    return room - min_u64(room, room / PIECE_MAX * PIECE_HEADER_LEN);
}

static bool is_answered(void *arg)
{
    const struct conduit *conduit = arg;
    return conduit->call.done || refusal(conduit);
}

bool conduit_finish(struct conduit *conduit)
{
    conduit->flags |= CONDUIT_EAGER;
    if (!channel_flush(&conduit->channel))
        return false;
    stream_end(&conduit->input, conduit->input.ring.end);
    if (!await(conduit, is_answered) || refusal(conduit))
        return false;
    report_progress(conduit);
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

gw_code conduit_explain(const struct conduit *conduit, gw_error *error)
{
    const struct fault *fault = &conduit->channel.fault;
    if (fault_is(fault, FAULT_CORRUPT))
        return fail(error, GW_ERR_PROTOCOL, "%s", fault->message);
    if (fault_is_set(fault))
        return fail_with_fault(error, fault);
    if (conduit->interruption.code == GW_AGAIN)
        return GW_AGAIN;
    if (conduit->interruption.code != GW_OK)
        return fail_as(error, &conduit->interruption);
    return refusal(conduit) ? fail_in_sandbox(error, refusal(conduit)) : fail_no_memory(error);
}

void put_patterns(struct buf *members, const char *key, const char *const *patterns)
{
    json_open_array(members, key);
    for (; patterns && *patterns; patterns++)
        json_put_bytes_text(members, NULL, *patterns);
    json_close_array(members);
}
