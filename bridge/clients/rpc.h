/* An RPC is a client's request, as its handler sees it: the arguments, the streams and the reply.
 *
 * A handler runs once for each request, however often the link drops, and must see to it that
 * exactly one reply is made, at once or later. The arguments hold only during the call. An rpc
 * is a plain value: copy it to reply later, which is safe even if its client is gone by then. */
#ifndef BRIDGE_CLIENTS_RPC_H
#define BRIDGE_CLIENTS_RPC_H

#include "bridge/clients/token.h"
#include "protocol/wire/stream.h"

struct rpc {
    uint64_t client; /* a serial number, never reused */
    uint64_t seq;
    enum scope scope;
    const char *op; /* for the log */
};

/* Each part of the bridge has a table of these, which ends in a zeroed entry. */
struct op {
    const char *name;
    unsigned scopes; /* who may, besides the owner */
    void (*handle)(const struct rpc *rpc, struct json args);
};

/* Frees `members`: the reply's fields, written with json_put_*() and no braces, or NULL. */
void reply(const struct rpc *rpc, struct buf *members);
void reply_fault(const struct rpc *rpc, const struct fault *fault);
void reply_error(const struct rpc *rpc, const char *code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Opens the stream whose id is args[key]. Do it within the handler, since the client's data and
 * credit follow the request at once. If the client is forgotten, the stream sees a peer's close. */
bool rpc_open_stream(const struct rpc *rpc, struct json args, const char *key,
                     struct stream *stream, enum stream_direction direction, uint64_t offset,
                     const struct stream_ops *ops, struct fault *fault);
/* Whether that would succeed. */
bool rpc_check_stream(const struct rpc *rpc, struct json args, const char *key,
                      struct fault *fault);

/* Zeroed memory for one more of the `things`, of which there are `count`; or NULL and a fault. */
void *allocate_within(size_t size, size_t count, size_t limit, const char *things,
                      struct fault *fault);

/* Typed arguments. One that is absent or null leaves *out as it is; one of the wrong type is a
 * fault. They chain with &&. Strings may come in either form of bytes, and may hold no NUL. */
bool arg_string(struct json args, const char *key, const char **out, struct fault *fault);
bool arg_u64(struct json args, const char *key, uint64_t max, uint64_t *out, struct fault *fault);
bool arg_bool(struct json args, const char *key, bool *out, struct fault *fault);
bool arg_required(struct json args, const char *key, struct fault *fault);

#endif
