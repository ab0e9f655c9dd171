#include "bridge/clients/rpc.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bridge/clients/clients.h"
#include "bridge/os/log.h"

#define CLIENT_STREAMS_MAX 4096
#define BRIDGE_STREAMS_MAX 8192

static bool send_reply(struct client *client, uint64_t seq, const struct buf *members,
                       const struct fault *fault)
{
    struct buf all = {0};
    json_put_u64(&all, "re", seq);
    if (members)
        json_put_source(&all, NULL, members->data, members->len);
    if (fault)
        fault_put(&all, fault);
    bool sent = !(members && members->failed) && mux_send(&client->mux, "reply", &all);
    buf_free(&all);
    return sent;
}

/* Some refusals are everyday answers. Of those that may quote a command, only the code is told. */
static void log_fault(const struct rpc *rpc, const struct fault *fault)
{
    if (fault_is(fault, FAULT_NOT_FOUND) || fault_is(fault, FAULT_EXISTS) ||
        fault_is(fault, FAULT_CLOSED))
        return;
    bool may_quote = fault_is(fault, FAULT_INVALID) || fault_is(fault, FAULT_CONFLICT) ||
                     fault_is(fault, FAULT_UNSUPPORTED);
    log_refusal("client %" PRIu64 " is refused %s: %s", rpc->client, rpc->op,
                may_quote ? fault->code : fault->message);
}

static void finish(const struct rpc *rpc, const struct buf *members, const struct fault *fault)
{
    struct client *client = client_find(rpc->client);
    if (!client)
        return;
    client->pending--;
    size_t len = members ? members->len : 0;
    if (!client_can_hold(client, len) || send_reply(client, rpc->seq, members, fault))
        return;
    struct fault unsent;
    bool is_long = len > MESSAGE_MAX - KIB;
    fault_set(&unsent, is_long ? FAULT_LIMIT : FAULT_NO_MEMORY,
              "the request was carried out, but %s",
              is_long ? "its reply is over 4 MiB" : "the bridge has no memory for its reply");
    if (!send_reply(client, rpc->seq, NULL, fault ? fault : &unsent))
        client_end_soon(client, "the bridge is out of memory");
}

void reply(const struct rpc *rpc, struct buf *members)
{
    finish(rpc, members, NULL);
    if (members)
        buf_free(members);
}

void reply_fault(const struct rpc *rpc, const struct fault *fault)
{
    log_fault(rpc, fault);
    finish(rpc, NULL, fault);
}

void reply_error(const struct rpc *rpc, const char *code, const char *format, ...)
{
    struct fault fault;
    va_list args;
    va_start(args, format);
    fault_vset(&fault, code, format, args);
    va_end(args);
    reply_fault(rpc, &fault);
}

bool rpc_check_stream(const struct rpc *rpc, struct json args, const char *key, struct fault *fault)
{
    uint64_t id = 0;
    if (!arg_required(args, key, fault) || !arg_u64(args, key, UINT32_MAX, &id, fault))
        return false;
    struct client *client = client_find(rpc->client);
    if (!client)
        return fault_set(fault, FAULT_CLOSED, "the client has gone");
    if (mux_find_stream(&client->mux, (uint32_t)id))
        return fault_set(fault, FAULT_INVALID, "stream %" PRIu64 " is already open", id);
    size_t in_all = scope_limit(rpc->scope, BRIDGE_STREAMS_MAX);
    if (client->mux.stream_count >= CLIENT_STREAMS_MAX || clients_stream_count() >= in_all)
        return fault_set(
            fault, FAULT_LIMIT,
            "too many streams are open (%d for a client, %zu in all); close some first",
            CLIENT_STREAMS_MAX, in_all);
    return true;
}

bool rpc_open_stream(const struct rpc *rpc, struct json args, const char *key,
                     struct stream *stream, enum stream_direction direction, uint64_t offset,
                     const struct stream_ops *ops, struct fault *fault)
{
    if (!rpc_check_stream(rpc, args, key, fault))
        return false;
    uint32_t id = (uint32_t)json_u64_or(json_get(args, key), 0);
    stream_open(stream, &client_find(rpc->client)->mux, id, direction, offset, ops);
    return true;
}

void *allocate_within(size_t size, size_t count, size_t limit, const char *things,
                      struct fault *fault)
{
    void *memory = count < limit ? calloc(1, size) : NULL;
    if (count >= limit)
        fault_set(fault, FAULT_LIMIT, "the bridge already has %zu %s; try again when it has fewer",
                  limit, things);
    else if (!memory)
        fault_set(fault, FAULT_NO_MEMORY, "the bridge has no memory for more %s", things);
    return memory;
}

bool arg_required(struct json args, const char *key, struct fault *fault)
{
    return json_is_set(json_get(args, key)) ||
           fault_set(fault, FAULT_INVALID, "the request lacks \"%s\"", key);
}

bool arg_string(struct json args, const char *key, const char **out, struct fault *fault)
{
    struct json value = json_get(args, key);
    if (!json_is_set(value))
        return true;
    const char *text = json_bytes_text(value);
    if (!text)
        return fault_set(fault, FAULT_INVALID, "\"%s\" must be a string with no NUL in it", key);
    *out = text;
    return true;
}

bool arg_u64(struct json args, const char *key, uint64_t max, uint64_t *out, struct fault *fault)
{
    struct json value = json_get(args, key);
    if (!json_is_set(value))
        return true;
    uint64_t number;
    if (!json_to_u64(value, &number) || number > max)
        return fault_set(fault, FAULT_INVALID, "\"%s\" must be an integer from 0 to %" PRIu64, key,
                         max);
    *out = number;
    return true;
}

bool arg_bool(struct json args, const char *key, bool *out, struct fault *fault)
{
    struct json value = json_get(args, key);
    if (!json_is_set(value))
        return true;
    if (json_type(value) != JSON_BOOL)
        return fault_set(fault, FAULT_INVALID, "\"%s\" must be true or false", key);
    *out = json_is_true(value);
    return true;
}
