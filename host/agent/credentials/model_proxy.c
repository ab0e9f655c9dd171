#include "host/agent/credentials/model_proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/relay/upstream.h"
#include "host/core/text.h"

#define CALLS_MAX 64
#define PURPOSE   "model"

struct model_proxy {
    struct relay relay;
    struct upstream upstream;
    struct buf url; /* the upstream's, with no slash at its end */
    char base_url[sizeof "http://127.0.0.1:65535/v1"];
};

gw_code model_proxy_check(const struct model_proxy_options *options, gw_error *error)
{
    if (!upstream_takes(options->upstream) || strpbrk(options->upstream, "?#"))
        return fail(
            error, GW_ERR_INVALID,
            "GW_AGENT_KEY_ON_HOST needs the model's base URL to be http:// or https://, with no "
            "query or space in it");
    if (!text_is_word(options->key))
        return fail(
            error, GW_ERR_INVALID,
            "the model's key holds a space or a control character; check how it was copied");
    return GW_OK;
}

static bool keep_options(struct model_proxy *proxy, const struct model_proxy_options *options)
{
    struct string_list *headers = &proxy->upstream.headers;
    size_t url_len = strlen(options->upstream);
    while (options->upstream[url_len - 1] == '/')
        url_len--;
    string_list_printf(headers, "%s: %s%s", options->key_header,
                       strcmp(options->key_header, "authorization") == 0 ? "Bearer " : "",
                       options->key);
    for (const char *line = options->more_headers; line && *(line += strspn(line, "\r\n"));) {
        size_t len = strcspn(line, "\r\n");
        string_list_printf(headers, "%.*s", (int)len, line);
        line += len;
    }
    return !headers->failed && string_list_add(&proxy->upstream.secrets, options->key) &&
           buf_add(&proxy->url, options->upstream, url_len);
}

static void serve(struct relay_call *call)
{
    const struct model_proxy *proxy = CONTAINER_OF(call->relay, struct model_proxy, relay);
    upstream_call(&proxy->upstream, call, proxy->url.data, call->request.target);
}

gw_code model_proxy_start(gw_client *client, const struct model_proxy_options *options,
                          struct model_proxy **proxy, gw_error *error)
{
    *proxy = NULL;
    gw_code code = model_proxy_check(options, error);
    if (code)
        return code;
    struct model_proxy *made = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (struct model_proxy){
        .relay = {.purpose = PURPOSE, .api = options->api, .serve = serve, .calls_max = CALLS_MAX},
        .upstream = {.title = "the model"},
    };
    code = keep_options(made, options)
               ? relay_open(&made->relay, client, options->session, options->noted, error)
               : fail_no_memory(error);
    if (code) {
        model_proxy_stop(made);
        return code;
    }
    (void)snprintf(made->base_url, sizeof made->base_url, "http://127.0.0.1:%u%s", made->relay.port,
                   options->api->base_path);
    *proxy = made;
    return GW_OK;
}

void model_proxy_stop(struct model_proxy *proxy)
{
    if (!proxy)
        return;
    relay_close(&proxy->relay);
    upstream_free(&proxy->upstream);
    buf_free(&proxy->url);
    free(proxy);
}

void model_proxy_give_up_port(struct model_proxy *proxy)
{
    proxy->relay.gives_up_port = true;
}

gw_code model_proxy_close_port(gw_client *client, const char *session, gw_error *error)
{
    char name[LISTENER_LABEL_MAX + 1];
    struct buf members = {0};
    (void)snprintf(name, sizeof name, PURPOSE "/%s", session);
    json_put_text(&members, "name", name);
    gw_code code = call_run(NULL, client, "tunnel.unlisten", &members, error);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

const char *model_proxy_base_url(const struct model_proxy *proxy)
{
    return proxy->base_url;
}

const struct relay *model_proxy_relay(const struct model_proxy *proxy)
{
    return &proxy->relay;
}
