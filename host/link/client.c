#include "host/link/client.h"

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
    return ((gw_client *)client)->mux.connected;
}

gw_code gw_client_ready(gw_client *client, int timeout_ms, gw_error *error)
{
    return client_wait(client, is_up, client, timeout_ms, error);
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

uint64_t client_new_unique(gw_client *client)
{
    return ++client->last_unique;
}

uint64_t gw_client_bridge_pid(const gw_client *client)
{
    return client->pid;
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
