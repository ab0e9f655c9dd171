#include "bridge/clients/dispatch.h"

#include <stdlib.h>
#include <unistd.h>

#include "bridge/clients/spawns.h"
#include "bridge/os/bridge.h"

#define PENDING_MAX 4096

static const struct op *const *tables;

static bool allows(enum scope scope, const struct op *op)
{
    return (op->scopes | SCOPE_OWNER) & scope;
}

static const struct op *find_op(struct json name)
{
    for (size_t i = 0; tables[i]; i++)
        for (const struct op *op = tables[i]; op->name; op++)
            if (json_is(name, op->name))
                return op;
    return NULL;
}

static void dispatch(struct client *client, uint64_t seq, struct json message)
{
    struct json name = json_get(message, "op");
    if (json_is(name, "bye")) {
        client->leaving = true;
        return;
    }
    if (client->end_reason || token_has_expired(client->token))
        return; /* its connection is about to be closed */
    const struct op *op = find_op(name);
    struct rpc rpc = {client->serial, seq, client->token->scope, op ? op->name : "a request"};
    client->pending++;

    if (seq == 0 || !json_text(name))
        reply_error(&rpc, FAULT_INVALID,
                    "a request needs an \"op\", and a \"seq\" that counts up from 1");
    else if (!op)
        reply_error(&rpc, FAULT_UNSUPPORTED, "this bridge (version %s) has no operation \"%.64s\"",
                    GW_VERSION, json_text(name));
    else if (!allows(rpc.scope, op))
        reply_error(&rpc, FAULT_FORBIDDEN,
                    "a token of scope %s may not use %s; ask the sandbox's owner",
                    scope_name(rpc.scope), op->name);
    else if (client->pending > PENDING_MAX)
        reply_error(&rpc, FAULT_LIMIT, "this client already has %d requests waiting", PENDING_MAX);
    else
        op->handle(&rpc, message);
}

void dispatch_start(const struct op *const *served)
{
    tables = served;
    clients_start(dispatch);
}

void dispatch_put_hello(struct buf *out, const struct client *client)
{
    json_open_object(out, NULL);
    json_put_text(out, "op", "hello");
    json_put_u64(out, "protocol", WIRE_VERSION);
    json_put_text(out, "version", GW_VERSION);
    json_put_text(out, "instance", bridge.instance);
    json_put_i64(out, "pid", getpid());
    json_put_u64(out, "conversation", client->serial);
    json_put_text(out, "scope", scope_name(client->token->scope));
    json_put_bytes_text(out, "directory", bridge.directory);
    json_put_bytes_text(out, "home", getenv("HOME"));
    json_put_bytes_text(out, "state", bridge.state_dir);
    spawns_put(out, client);
    json_open_array(out, "capabilities");
    for (size_t i = 0; tables[i]; i++)
        for (const struct op *op = tables[i]; op->name; op++)
            if (allows(client->token->scope, op))
                json_put_text(out, NULL, op->name);
    json_close_array(out);
    json_open_array(out, "features");
    json_put_text(out, NULL, "drop_when_full");
    json_put_text(out, NULL, "durable_jobs");
    json_put_text(out, NULL, COMPRESSION_NAME);
    json_put_text(out, NULL, "cues");
    json_put_text(out, NULL, "edits");
    json_close_array(out);
    json_close_object(out);
}
