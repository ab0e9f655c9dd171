#include "host/agent/credentials/model_proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/agent/credentials/model_call.h"

#define CALLS_MAX  64
#define BODIES_MAX (2 * MODEL_BODY_MAX) /* of all the requests that are held */

static bool is_one_word(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

gw_code model_proxy_check(const struct model_proxy_options *options, gw_error *error)
{
    const char *url = options->upstream;
    if ((strncasecmp(url, "https://", 8) != 0 && strncasecmp(url, "http://", 7) != 0) ||
        !is_one_word(url) || strpbrk(url, "?#"))
        return fail(
            error, GW_ERR_INVALID,
            "GW_AGENT_KEY_ON_HOST needs the model's base URL to be http:// or https://, with no "
            "query or space in it");
    if (!is_one_word(options->key))
        return fail(
            error, GW_ERR_INVALID,
            "the model's key holds a space or a control character; check how it was copied");
    return GW_OK;
}

static bool keep_options(struct model_proxy *proxy, const struct model_proxy_options *options)
{
    size_t url_len = strlen(options->upstream);
    while (options->upstream[url_len - 1] == '/')
        url_len--;
    struct buf *lines = &proxy->own_headers;
    buf_printf(lines, "%s: %s%s\naccept-encoding: identity\nExpect:\n%s\n", options->key_header,
               strcmp(options->key_header, "authorization") == 0 ? "Bearer " : "", options->key,
               options->more_headers ? options->more_headers : "");
    for (size_t i = 0; i < lines->len; i++)
        if (lines->data[i] == '\n' || lines->data[i] == '\r')
            lines->data[i] = '\0';
    return !lines->failed && buf_add(&proxy->upstream, options->upstream, url_len) &&
           buf_add_text(&proxy->key, options->key);
}

static gw_code take_port(struct model_proxy *proxy, gw_client *client, const char *session,
                         gw_error *error)
{
    static const struct listener_ops ops = {model_call_new, model_call_discard, CALLS_MAX};
    char name[LISTENER_LABEL_MAX + 1], cookie[COOKIE_DIGITS + 1];
    (void)snprintf(name, sizeof name, "model/%s", session);
    const struct listener_options options = {
        .name = name, .cookie = cookie, .ops = &ops, .owner = proxy};
    gw_code code = random_hex(cookie, COOKIE_DIGITS, error);
    if (code || (code = listener_open(client, &options, &proxy->listener, error)))
        return code;
    (void)snprintf(proxy->base_url, sizeof proxy->base_url, "http://127.0.0.1:%u%s",
                   proxy->listener->port, proxy->api->base_path);
    (void)snprintf(proxy->dummy_key, sizeof proxy->dummy_key, DUMMY_PREFIX "%.*s", COOKIE_DIGITS,
                   proxy->listener->cookie);
    return GW_OK;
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
    *made = (struct model_proxy){.loop = client->loop, .api = options->api, .bodies = {BODIES_MAX}};
    code = keep_options(made, options) ? take_port(made, client, options->session, error)
                                       : fail_no_memory(error);
    if (code)
        model_proxy_stop(made);
    else
        *proxy = made;
    return code;
}

void model_proxy_stop(struct model_proxy *proxy)
{
    if (!proxy)
        return;
    listener_close(proxy->listener, true);
    buf_free(&proxy->upstream);
    buf_free(&proxy->key);
    buf_free(&proxy->own_headers);
    free(proxy);
}

const char *model_proxy_base_url(const struct model_proxy *proxy)
{
    return proxy->base_url;
}

const char *model_proxy_dummy_key(const struct model_proxy *proxy)
{
    return proxy->dummy_key;
}
