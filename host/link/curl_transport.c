#include "host/link/curl_transport.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/http.h"
#include "host/core/text.h"
#include "protocol/wire/wire.h"

struct curl_connection {
    struct transport transport;
    struct transfer transfer;
    transport_opened_fn *opened;
    void *user;
};

static struct transfer *transfer_of(struct transport *transport)
{
    return &CONTAINER_OF(transport, struct curl_connection, transport)->transfer;
}

static gw_code parse(const char *url, struct destination *destination, gw_error *error)
{
    const char *scheme = strncasecmp(url, "wss:", 4) == 0 ? "https" : "http";
    const char *host = strstr(url, "://") + 3;
    int host_len = (int)strcspn(host, "/?");
    const char *path = host + host_len + (host[host_len] == '/');
    if (host_len == 0 || !text_is_word(url) || strpbrk(url, "@#"))
        return fail(error, GW_ERR_INVALID,
                    "a bridge's URL needs a host, and can hold no space, user name or fragment");
    bool has_memory = text_printf(&destination->address, "%.*s", host_len, host) &&
                      text_printf(&destination->resource, "%s://%.*s%s%s", scheme, host_len, host,
                                  *path && *path != '?' ? "/" : WIRE_PATH, path) &&
                      text_set(&destination->target, destination->resource);
    return has_memory ? GW_OK : fail_no_memory(error);
}

static enum refusal_kind kind_of(const struct transfer *transfer, CURLcode result)
{
    long cause = 0;
    switch (result) {
    case CURLE_COULDNT_CONNECT:
        curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &cause);
        return cause == ECONNREFUSED ? REFUSAL_NOBODY_LISTENS : REFUSAL_UNREACHABLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_URL_MALFORMAT:
        return REFUSAL_UNREACHABLE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return REFUSAL_UNTRUSTED;
    case CURLE_WEIRD_SERVER_REPLY:
        return REFUSAL_FOREIGN;
    default:
        return REFUSAL_BROKEN;
    }
}

static void explain(const struct transfer *transfer, CURLcode result, struct refusal *why)
{
    refusal_set(why, kind_of(transfer, result), transfer_explain(transfer, result));
}

static void on_connected(struct transfer *transfer, CURLcode result)
{
    struct curl_connection *connection = CONTAINER_OF(transfer, struct curl_connection, transfer);
    curl_socket_t fd = CURL_SOCKET_BAD;
    struct refusal why;
    if (result || (result = curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &fd)))
        explain(transfer, result, &why);
    else
        refusal_set(&why, REFUSAL_BROKEN, "the connection closed at once");
    connection->transport.fd = fd;
    connection->opened(connection->user, fd == CURL_SOCKET_BAD ? &why : NULL);
}

static void close_connection(struct transport *transport)
{
    transfer_end(transfer_of(transport));
    free(CONTAINER_OF(transport, struct curl_connection, transport));
}

static gw_code open_connection(gw_loop *loop, const struct destination *to,
                               transport_opened_fn *opened, void *user,
                               struct transport **transport, gw_error *error)
{
    struct curl_connection *connection = malloc(sizeof *connection);
    if (!connection)
        return fail_no_memory(error);
    *connection = (struct curl_connection){.transport.fd = -1, .opened = opened, .user = user};
    gw_code code;
    if ((code = transfer_init(&connection->transfer, loop, to->target, error)) ||
        (code = transfer_connect_only(&connection->transfer, error)) ||
        (code = transfer_start(&connection->transfer, on_connected, error)))
        close_connection(&connection->transport);
    else
        *transport = &connection->transport;
    return code;
}

static enum flow flow_of(const struct transfer *transfer, CURLcode result, struct refusal *why)
{
    if (result == CURLE_OK || result == CURLE_AGAIN)
        return result == CURLE_OK ? FLOW_MOVED : FLOW_BLOCKED;
    explain(transfer, result, why);
    return FLOW_ENDED;
}

static enum flow send_some(struct transport *transport, const void *data, size_t len, size_t *sent,
                           struct refusal *why)
{
    const struct transfer *transfer = transfer_of(transport);
    return flow_of(transfer, curl_easy_send(transfer->easy, data, len, sent), why);
}

static enum flow receive_some(struct transport *transport, void *out, size_t size, size_t *received,
                              struct refusal *why)
{
    const struct transfer *transfer = transfer_of(transport);
    CURLcode result = curl_easy_recv(transfer->easy, out, size, received);
    if (result != CURLE_OK || *received > 0)
        return flow_of(transfer, result, why);
    refusal_set(why, REFUSAL_BROKEN, "the connection closed");
    return FLOW_ENDED;
}

const struct transport_ops curl_transport = {
    .parse = parse,
    .open = open_connection,
    .send = send_some,
    .receive = receive_some,
    .close = close_connection,
};
