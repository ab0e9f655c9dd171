/* A client's life: where it is aimed, connecting it, and freeing it. */
#include <stdlib.h>
#include <string.h>

#include "host/link/destination.h"
#include "host/link/dial.h"
#include "host/link/trace.h"

#define GIVE_UP_DEFAULT_MS (5 * MINUTE_MS)
#define PING_DEFAULT_MS    (5 * SECOND_MS)
#define PING_MIN_MS        200
#define WINDOWS_MAX        (64 * MIB)
#define UNIQUE_DIGITS      13 /* in hex; any JSON parser holds that many exactly */
#define GOODBYE_MS         1000

/* ---- Where to ---- */

static bool is_printable(const char *text, char lowest)
{
    for (; *text; text++)
        if (*text < lowest || *text > '~')
            return false;
    return true;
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

gw_code client_aim(gw_client *client, const gw_client_options *options, const struct route *route,
                   gw_error *error)
{
    gw_code code = destination_set(&client->to, options->url, route, client->id, error);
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
    client->outwaits_refusals = options->give_up_ms > 0;
    uint64_t ping =
        options->ping_ms ? options->ping_ms : min_u64(PING_DEFAULT_MS, client->give_up_ms / 5);
    list_init(&client->calls);
    mux_init(&client->mux, &client_mux_ops, &client->budget, max_u64(ping, PING_MIN_MS),
             loop_now(loop));
    uv_timer_init(&loop->uv, &client->timer);
    uv_idle_init(&loop->uv, &client->flusher);
    return client;
}

gw_code client_connect(gw_loop *loop, const gw_client_options *options, const struct route *route,
                       gw_client **client_out, gw_error *error)
{
    gw_client *client = new_client(loop, options);
    if (!client)
        return fail_no_memory(error);
    gw_code code;
    if (!(code = random_hex(client->id, WIRE_ID_LEN, error)) &&
        !(code = client_aim(client, options, route, error))) {
        memcpy(&client->backoff.seed, client->id, sizeof client->backoff.seed);
        char digits[UNIQUE_DIGITS + 1] = "";
        client->last_unique = strtoull(memcpy(digits, client->id, UNIQUE_DIGITS), NULL, 16);
        dial_start(client);
        if (!(options->flags & GW_CONNECT_ASYNC))
            code = gw_client_ready(client, GW_FOREVER, error);
    }
    if (code)
        gw_client_free(client);
    else
        *client_out = client;
    return code;
}

gw_code gw_connect(gw_loop *loop, const gw_client_options *given_options, gw_client **client,
                   gw_error *error)
{
    *client = NULL;
    gw_client_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code || (code = loop_admit(loop, NULL, error)))
        return code;
    if (options.url && options.command)
        return fail(error, GW_ERR_INVALID, ROUTE_OR_URL);
    struct route route = {0};
    if (!options.command || !(code = route_set(&route, options.command, error)))
        code = client_connect(loop, &options, &route, client, error);
    route_free(&route);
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
    destination_free(&client->to);
    close_handle(client, (uv_handle_t *)&client->timer);
    close_handle(client, (uv_handle_t *)&client->flusher);
}

void gw_client_retry(gw_client *client)
{
    if (!client->mux.connected && !client->loop->in_log)
        dial_start(client);
}
