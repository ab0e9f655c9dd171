#include "host/tunnels/tunnel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Requests that wait for a caller, so that a few at once need no further round trip. */
#define ACCEPTS_AHEAD 4
#define RETRY_MS      500

static void top_up_after(struct tunnel_listener *listener, uint64_t ms);

/* ---- Tunnels ---- */

/* A refusal closes the streams too, but it is the reply that says why. */
static void on_stream(struct host_tunnel *tunnel)
{
    if (tunnel->is_open)
        tunnel->changed(tunnel);
}

static void on_in(struct stream *stream)
{
    on_stream(CONTAINER_OF(stream, struct host_tunnel, duplex.in));
}

static void on_out(struct stream *stream)
{
    on_stream(CONTAINER_OF(stream, struct host_tunnel, duplex.out));
}

static struct buf listen_request(const char *name, const char *cookie, uint16_t port)
{
    struct buf members = {0};
    json_put_text(&members, "name", name);
    json_put_text(&members, "cookie", cookie);
    json_put_u64(&members, "port", port);
    return members;
}

static void on_reopened(struct call *call)
{
    struct tunnel_listener *listener = CONTAINER_OF(call, struct tunnel_listener, reopening);
    listener->epoch = json_u64_or(json_get(call->reply, "epoch"), listener->epoch);
    if (!fault_is_set(&call->fault))
        memcpy(listener->instance, listener->client->instance, sizeof listener->instance);
    else if (!fault_is(&call->fault, FAULT_OUTCOME_UNKNOWN))
        fail_with_fault(&listener->failure, &call->fault);
    call_end(call);
    top_up_after(listener, 0);
}

/* A job that has outlived the bridge still calls at the same port, with the same cookie. */
static void reopen(struct tunnel_listener *listener)
{
    struct buf members = listen_request(listener->name, listener->cookie, listener->port);
    listener->reopening.finished = on_reopened;
    if (!listener->reopening.client &&
        call_start(&listener->reopening, listener->client, "tunnel.listen", &members, NULL))
        top_up_after(listener, RETRY_MS);
    buf_free(&members);
}

static void on_accept_refused(struct tunnel_listener *listener, struct host_tunnel *tunnel)
{
    const struct fault *why = &tunnel->refusal;
    bool is_lost = fault_is(why, FAULT_OUTCOME_UNKNOWN);
    if (!is_lost && !fault_is(why, FAULT_LIMIT) && !listener->failure.code)
        fail_with_fault(&listener->failure, why);
    listener->ops->discard(tunnel);
    top_up_after(listener, is_lost ? 0 : RETRY_MS);
}

static void on_reply(struct call *call)
{
    struct host_tunnel *tunnel = CONTAINER_OF(call, struct host_tunnel, opening);
    struct tunnel_listener *listener = tunnel->listener;
    tunnel->refusal = call->fault;
    tunnel->is_open = !fault_is_set(&call->fault);
    call_end(call);
    if (listener && !tunnel->is_open) {
        on_accept_refused(listener, tunnel);
        return;
    }
    if (listener) {
        listener->waiting_count--;
        top_up_after(listener, 0);
    }
    tunnel->changed(tunnel);
}

/* Frees `members`. */
static gw_code ask(struct host_tunnel *tunnel, gw_client *client, const char *op,
                   struct buf *members, gw_error *error)
{
    static const struct stream_ops in_ops = {.changed = on_in}, out_ops = {.changed = on_out};
    uint32_t up = client_new_stream_id(client), down = client_new_stream_id(client);
    json_put_u64(members, "up", up);
    json_put_u64(members, "down", down);
    tunnel->opening.finished = on_reply;
    gw_code code = call_start(&tunnel->opening, client, op, members, error);
    buf_free(members);
    if (code)
        return code;
    stream_open(&tunnel->duplex.out, &client->mux, up, STREAM_SENDS, 0, &out_ops);
    stream_open(&tunnel->duplex.in, &client->mux, down, STREAM_RECEIVES, 0, &in_ops);
    return GW_OK;
}

gw_code tunnel_connect(struct host_tunnel *tunnel, gw_client *client, uint16_t port,
                       gw_error *error)
{
    struct buf members = {0};
    json_put_u64(&members, "port", port);
    return ask(tunnel, client, "tunnel.connect", &members, error);
}

void tunnel_close(struct host_tunnel *tunnel, const struct fault *why)
{
    struct tunnel_listener *listener = tunnel->listener;
    call_end(&tunnel->opening);
    duplex_close(&tunnel->duplex, why);
    if (!listener)
        return;
    tunnel->listener = NULL;
    list_remove(&tunnel->in_listener);
    listener->tunnel_count--;
    listener->waiting_count -= !tunnel->is_open;
    top_up_after(listener, 0);
}

/* ---- Listeners ---- */

static struct buf name_and_epoch(const struct tunnel_listener *listener)
{
    struct buf members = {0};
    json_put_text(&members, "name", listener->name);
    json_put_u64(&members, "epoch", listener->epoch);
    return members;
}

static bool accept_one(struct tunnel_listener *listener)
{
    struct host_tunnel *tunnel = listener->ops->make(listener->owner);
    if (!tunnel)
        return false;
    tunnel->listener = listener;
    list_append(&listener->tunnels, &tunnel->in_listener);
    listener->tunnel_count++;
    listener->waiting_count++;
    struct buf members = name_and_epoch(listener);
    if (ask(tunnel, listener->client, "tunnel.accept", &members, NULL) == GW_OK)
        return true;
    listener->ops->discard(tunnel);
    return false;
}

static void top_up(uv_timer_t *timer)
{
    struct tunnel_listener *listener = CONTAINER_OF(timer, struct tunnel_listener, top_up);
    if (!listener->failure.code && strcmp(listener->instance, listener->client->instance) != 0) {
        reopen(listener);
        return;
    }
    while (!listener->failure.code && listener->waiting_count < ACCEPTS_AHEAD &&
           listener->tunnel_count < listener->ops->tunnels_max) {
        if (!accept_one(listener)) {
            top_up_after(listener, RETRY_MS);
            return;
        }
    }
}

/* Never at once: a tunnel may be closing because its whole conversation is being thrown away. */
static void top_up_after(struct tunnel_listener *listener, uint64_t ms)
{
    uv_timer_start(&listener->top_up, top_up, ms, 0);
}

static gw_code take_name(struct tunnel_listener *listener, const struct listener_options *options,
                         gw_error *error)
{
    struct buf members = listen_request(options->name, options->cookie, options->port);
    struct call call = {0};
    gw_code code = call_run(&call, listener->client, "tunnel.listen", &members, error);
    uint64_t port = json_u64_or(json_get(call.reply, "port"), 0);
    if (!code && (port == 0 || port > UINT16_MAX))
        code = fail(error, GW_ERR_PROTOCOL, "the bridge did not say which port it listens on");
    listener->port = (uint16_t)port;
    listener->epoch = json_u64_or(json_get(call.reply, "epoch"), 0);
    (void)snprintf(listener->name, sizeof listener->name, "%s", options->name);
    (void)snprintf(listener->cookie, sizeof listener->cookie, "%s",
                   json_text_or(json_get(call.reply, "cookie"), ""));
    memcpy(listener->instance, listener->client->instance, sizeof listener->instance);
    call_end(&call);
    return code;
}

gw_code listener_open(gw_client *client, const struct listener_options *options,
                      struct tunnel_listener **listener, gw_error *error)
{
    *listener = NULL;
    struct tunnel_listener *made = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made =
        (struct tunnel_listener){.client = client, .ops = options->ops, .owner = options->owner};
    gw_code code = take_name(made, options, error);
    if (code) {
        free(made);
        return code;
    }
    list_init(&made->tunnels);
    uv_timer_init(&client->loop->uv, &made->top_up);
    top_up_after(made, 0);
    *listener = made;
    return GW_OK;
}

static void free_listener(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct tunnel_listener, top_up));
}

void listener_close(struct tunnel_listener *listener, bool keep_port)
{
    if (!listener)
        return;
    LIST_EACH (struct host_tunnel, tunnel, &listener->tunnels, in_listener)
        listener->ops->discard(tunnel);
    call_end(&listener->reopening);
    if (!keep_port && !listener->failure.code) {
        struct buf members = name_and_epoch(listener);
        (void)call_start(NULL, listener->client, "tunnel.unlisten", &members, NULL);
        buf_free(&members);
    }
    client_flush(listener->client);
    uv_close((uv_handle_t *)&listener->top_up, free_listener);
}
