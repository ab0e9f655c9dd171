#include "host/link/client.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/link/dial.h"
#include "host/link/trace.h"

#define GIVE_UP_DEFAULT_MS (5 * MINUTE_MS)
#define PING_DEFAULT_MS    (5 * SECOND_MS)
#define PING_MIN_MS        200
#define WINDOWS_MAX        (64 * MIB)
#define GOODBYE_MS         1000

/* ---- Where to ---- */

static bool is_printable(const char *text, char lowest)
{
    for (; *text; text++)
        if (*text < lowest || *text > '~')
            return false;
    return true;
}

static gw_code aim_url(gw_client *client, const char *url, gw_error *error)
{
    bool is_secure = url && strncasecmp(url, "wss://", 6) == 0;
    if (!url || (!is_secure && strncasecmp(url, "ws://", 5) != 0))
        return fail(error, GW_ERR_INVALID, "a bridge's URL starts with ws:// or wss://");
    const char *host = url + (is_secure ? 6 : 5);
    int host_len = (int)strcspn(host, "/?");
    const char *path = host + host_len + (host[host_len] == '/');
    if (host_len == 0 || !is_printable(url, '!') || strpbrk(url, "@#"))
        return fail(error, GW_ERR_INVALID,
                    "a bridge's URL needs a host, and can hold no space, user name or fragment");

    struct buf full = {0}, address = {0};
    buf_printf(&full, "%s://%.*s%s%s%cclient=%s", is_secure ? "https" : "http", host_len, host,
               *path && *path != '?' ? "/" : WIRE_PATH, path, strchr(path, '?') ? '&' : '?',
               client->id);
    buf_add(&address, host, (size_t)host_len);
    gw_code code = full.failed || address.failed ? fail_no_memory(error) : GW_OK;
    if (!code) {
        free(client->url);
        free(client->address);
        client->url = buf_take(&full);
        client->address = buf_take(&address);
    }
    buf_free(&full);
    buf_free(&address);
    return code;
}

static gw_code aim_headers(gw_client *client, const gw_client_options *options, gw_error *error)
{
    if (!options->token || !*options->token)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "the bridge's token is missing; the command takes it from GANGWAY_TOKEN");
    if (!is_printable(options->token, '!'))
        return fail(
            error, GW_ERR_INVALID,
            "the bridge's token holds a space or a control character; check how it was copied");
    buf_clear(&client->headers);
    buf_printf(&client->headers, "Authorization: Bearer %s\r\n", options->token);
    for (const char *const *header = options->headers; header && *header; header++) {
        if (!is_printable(*header, ' ') || !strchr(*header, ':'))
            return fail(error, GW_ERR_INVALID, "a header must read \"Name: value\", on one line");
        buf_printf(&client->headers, "%s\r\n", *header);
    }
    return client->headers.failed ? fail_no_memory(error) : GW_OK;
}

gw_code client_aim(gw_client *client, const gw_client_options *options, gw_error *error)
{
    gw_code code = aim_url(client, options->url, error);
    return code ? code : aim_headers(client, options, error);
}

/* ---- Life ---- */

static gw_client *new_client(gw_loop *loop, const gw_client_options *options)
{
    gw_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->loop = loop;
    client->view.client = client;
    client->user = options->user;
    client->trace = trace_new(loop);
    client->budget.left = WINDOWS_MAX;
    client->hello_text.max = FRAME_MAX;
    client->give_up_ms = options->give_up_ms ? options->give_up_ms : GIVE_UP_DEFAULT_MS;
    uint64_t ping =
        options->ping_ms ? options->ping_ms : min_u64(PING_DEFAULT_MS, client->give_up_ms / 5);
    list_init(&client->calls);
    mux_init(&client->mux, &client_mux_ops, &client->budget, max_u64(ping, PING_MIN_MS),
             loop_now(loop));
    uv_timer_init(&loop->uv, &client->timer);
    uv_idle_init(&loop->uv, &client->flusher);
    return client;
}

gw_code gw_connect(gw_loop *loop, const gw_client_options *given_options, gw_client **client_out,
                   gw_error *error)
{
    *client_out = NULL;
    gw_client_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code || (code = loop_admit(loop, NULL, error)))
        return code;
    gw_client *client = new_client(loop, &options);
    if (!client)
        return fail_no_memory(error);
    if (!(code = random_hex(client->id, WIRE_ID_LEN, error)) &&
        !(code = client_aim(client, &options, error))) {
        memcpy(&client->backoff.seed, client->id, sizeof client->backoff.seed);
        dial_start(client);
        if (!(options.flags & GW_CONNECT_ASYNC))
            code = gw_client_ready(client, GW_FOREVER, error);
    }
    if (code)
        gw_client_free(client);
    else
        *client_out = client;
    return code;
}

static bool is_down(void *client)
{
    return !((gw_client *)client)->mux.connected;
}

/* The bridge hangs up in answer, which shows that it has had everything before the goodbye. */
static void say_goodbye(gw_client *client)
{
    client->is_leaving = true;
    if (!client->mux.connected || !mux_send(&client->mux, "bye", NULL))
        return;
    client_flush(client);
    if (loop_wait(client->loop, is_down, client, GOODBYE_MS, NULL) == GW_ERR_CANCELLED)
        gw_loop_cancel(client->loop); /* it was meant for a call that can report it */
}

static void on_closed(uv_handle_t *handle)
{
    gw_client *client = handle->data;
    if (--client->closing_handles == 0)
        free(client);
}

static void close_handle(gw_client *client, uv_handle_t *handle)
{
    handle->data = client;
    client->closing_handles++;
    uv_close(handle, on_closed);
}

void gw_client_free(gw_client *client)
{
    if (!client || !loop_may_free(client->loop, client))
        return;
    say_goodbye(client);
    struct fault why;
    struct list calls;
    fault_set(&why, FAULT_CLOSED, "the client was freed");
    dial_stop(client);
    calls_take_all(client, &calls);
    calls_fail(&calls, &why);
    mux_reset(&client->mux, &why);

    list_remove(&client->in_news);
    trace_free(client->trace);
    json_doc_free(&client->hello_doc);
    buf_free(&client->hello_text);
    buf_free(&client->headers);
    free(client->directory);
    free(client->address);
    free(client->url);
    close_handle(client, (uv_handle_t *)&client->timer);
    close_handle(client, (uv_handle_t *)&client->flusher);
}

/* ---- Waiting ---- */

struct client_wait {
    gw_client *client;
    ready_fn *ready;
    void *arg;
};

static bool is_ready_or_failed(void *arg)
{
    const struct client_wait *wait = arg;
    return wait->client->failure.code || (wait->ready && wait->ready(wait->arg));
}

gw_code client_wait(gw_client *client, ready_fn *ready, void *arg, int timeout_ms, gw_error *error)
{
    if (uv_is_active((uv_handle_t *)&client->flusher))
        client_flush(client);
    struct client_wait wait = {client, ready, arg};
    gw_code code = loop_wait(client->loop, is_ready_or_failed, &wait, timeout_ms, error);
    if (code || !client->failure.code || (ready && ready(arg)))
        return code;
    return fail_as(error, &client->failure);
}

static bool is_up(void *client)
{
    return !is_down(client);
}

gw_code gw_client_ready(gw_client *client, int timeout_ms, gw_error *error)
{
    return client_wait(client, is_up, client, timeout_ms, error);
}

void gw_client_retry(gw_client *client)
{
    if (!client->mux.connected && !client->loop->in_log)
        dial_start(client);
}

/* ---- The rest ---- */

gw_code gw_client_stop_bridge(gw_client *client, gw_error *error)
{
    return call_run(NULL, client, "bridge.stop", NULL, error);
}

uint32_t client_new_stream_id(gw_client *client)
{
    return ++client->last_stream_id;
}

gw_view *gw_client_view(gw_client *client)
{
    return &client->view;
}

const char *gw_view_directory(const gw_view *view)
{
    return view->client->directory ? view->client->directory : "";
}

void *gw_client_user(const gw_client *client)
{
    return client->user;
}

gw_client *gw_loop_next_client(gw_loop *loop)
{
    gw_client *client = LIST_HEAD_ITEM(gw_client, &loop->news, in_news);
    if (client)
        list_remove(&client->in_news);
    return client;
}
