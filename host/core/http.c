#include "host/core/http.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CONNECT_TIMEOUT_MS 30000L

struct http {
    gw_loop *loop;
    CURLM *multi;
    uv_timer_t timer;
};

struct socket_watch {
    uv_poll_t poll;
    gw_loop *loop;
    curl_socket_t fd;
};

/* ---- The system's CAs ----
 *
 * Where curl trusts both a folder and a bundle, it parses all of the bundle for each connection,
 * which costs 50 ms and 1 MiB. From the folder it reads only the CA that is needed. So the folder
 * is used alone until it fails to vouch for a server. */

static atomic_bool needs_bundle;
static const char *system_bundle; /* or NULL, unless there is a folder too */

static void find_system_bundle(void)
{
#if LIBCURL_VERSION_NUM >= 0x074600
    const curl_version_info_data *info = curl_version_info(CURLVERSION_NOW);
    system_bundle = info->age >= CURLVERSION_SEVENTH && info->capath ? info->cainfo : NULL;
#endif
}

static bool leave_out_bundle(struct transfer *transfer)
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, find_system_bundle);
    transfer->lacks_bundle = system_bundle && !needs_bundle;
    return !transfer->lacks_bundle || !curl_easy_setopt(transfer->easy, CURLOPT_CAINFO, NULL);
}

/* That server has been sent nothing but the handshake. */
static bool restart_with_bundle(struct transfer *transfer)
{
    CURLM *multi = transfer->loop->http->multi;
    needs_bundle = true;
    transfer->lacks_bundle = false;
    return !curl_multi_remove_handle(multi, transfer->easy) &&
           !curl_easy_setopt(transfer->easy, CURLOPT_CAINFO, system_bundle) &&
           !curl_multi_add_handle(multi, transfer->easy);
}

/* ---- curl on the loop ---- */

static void act(gw_loop *loop, curl_socket_t fd, int events)
{
    int count;
    CURLMcode status = curl_multi_socket_action(loop->http->multi, fd, events, &count);
    if (status != CURLM_OK)
        loop_log(loop, GW_LOG_DEBUG, "curl: %s", curl_multi_strerror(status));
    for (const CURLMsg *news; (news = curl_multi_info_read(loop->http->multi, &count));) {
        char *owner = NULL;
        if (news->msg != CURLMSG_DONE ||
            curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &owner) != CURLE_OK)
            continue;
        struct transfer *transfer = (void *)owner;
        CURLcode result = news->data.result;
        if (result != CURLE_PEER_FAILED_VERIFICATION || !transfer->lacks_bundle ||
            !restart_with_bundle(transfer))
            transfer->done(transfer, result);
    }
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    const struct socket_watch *watch = CONTAINER_OF(poll, struct socket_watch, poll);
    int flags = (events & UV_READABLE ? CURL_CSELECT_IN : 0) |
                (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
    act(watch->loop, watch->fd, status < 0 ? CURL_CSELECT_ERR : flags);
}

static void free_watch(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct socket_watch, poll));
}

static struct socket_watch *new_watch(gw_loop *loop, curl_socket_t fd)
{
    struct socket_watch *watch = malloc(sizeof *watch);
    if (!watch || uv_poll_init_socket(&loop->uv, &watch->poll, fd) < 0) {
        free(watch);
        return NULL;
    }
    watch->loop = loop;
    watch->fd = fd;
    if (curl_multi_assign(loop->http->multi, fd, watch) == CURLM_OK)
        return watch;
    uv_close((uv_handle_t *)&watch->poll, free_watch);
    return NULL;
}

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *user, void *assigned)
{
    (void)easy;
    struct socket_watch *watch = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (watch)
            uv_close((uv_handle_t *)&watch->poll, free_watch);
        return 0;
    }
    if (!watch && !(watch = new_watch(user, fd)))
        return -1;
    int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    return uv_poll_start(&watch->poll, events, on_socket_ready) < 0 ? -1 : 0;
}

static void on_timeout(uv_timer_t *timer)
{
    act(CONTAINER_OF(timer, struct http, timer)->loop, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timeout(CURLM *multi, long ms, void *user)
{
    (void)multi;
    uv_timer_t *timer = &((gw_loop *)user)->http->timer;
    return ms < 0 ? uv_timer_stop(timer) : uv_timer_start(timer, on_timeout, (uint64_t)ms, 0);
}

gw_code http_init(gw_loop *loop, gw_error *error)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail(error, GW_ERR_IO, "libcurl could not start");
    struct http *http = malloc(sizeof *http);
    if (!http || !(http->multi = curl_multi_init())) {
        free(http);
        curl_global_cleanup();
        return fail_no_memory(error);
    }
    http->loop = loop;
    loop->http = http;
    uv_timer_init(&loop->uv, &http->timer);
    if (curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket) ||
        curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, loop) ||
        curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timeout) ||
        curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, loop))
        return fail(error, GW_ERR_UNSUPPORTED, "this libcurl cannot run on an event loop");
    return GW_OK;
}

static void free_http(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct http, timer));
}

void http_cleanup(gw_loop *loop)
{
    if (!loop->http)
        return;
    curl_multi_cleanup(loop->http->multi);
    curl_global_cleanup();
    uv_close((uv_handle_t *)&loop->http->timer, free_http);
}

/* ---- Transfers ---- */

static bool is_loopback(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    struct in_addr address;
    bool has_host = parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
                    !curl_url_get(parsed, CURLUPART_HOST, &host, 0);
    bool is_local =
        has_host &&
        (strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
         (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127));
    curl_free(host);
    curl_url_cleanup(parsed);
    return is_local;
}

static bool configure(struct transfer *transfer, const char *url)
{
    CURL *easy = transfer->easy;
    const gw_loop *loop = transfer->loop;
    return !curl_easy_setopt(easy, CURLOPT_URL, url) &&
           !curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer) &&
           !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->detail) &&
           !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "gangway/" GW_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_PROXY, is_loopback(url) ? "" : loop->proxy) &&
           !curl_easy_setopt(easy, CURLOPT_NOPROXY, loop->no_proxy) &&
           (loop->ca_file ? !curl_easy_setopt(easy, CURLOPT_CAINFO, loop->ca_file) &&
                                !curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, loop->ca_file)
                          : leave_out_bundle(transfer));
}

gw_code transfer_init(struct transfer *transfer, gw_loop *loop, const char *url, gw_error *error)
{
    *transfer = (struct transfer){.loop = loop};
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return fail(error, GW_ERR_INVALID, "\"%.200s\" is not an http:// or https:// URL", url);
    if ((transfer->easy = curl_easy_init()) && configure(transfer, url))
        return GW_OK;
    transfer_end(transfer);
    return fail_no_memory(error);
}

/* For each send and receive curl searches its whole pool for the connection, so that gets a pool to
 * itself. And it receives no more at once than its buffer holds, though it does not use that. */
gw_code transfer_connect_only(struct transfer *transfer, gw_error *error)
{
    CURL *easy = transfer->easy;
    if (!(transfer->own_pool = curl_share_init()))
        return fail_no_memory(error);
    if (curl_share_setopt(transfer->own_pool, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) ||
        curl_easy_setopt(easy, CURLOPT_SHARE, transfer->own_pool) ||
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)sizeof transfer->loop->inbox) ||
        curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L) ||
        curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1))
        return fail(error, GW_ERR_UNSUPPORTED, "this libcurl cannot hand over a connection");
    return GW_OK;
}

gw_code transfer_start(struct transfer *transfer, void (*done)(struct transfer *, CURLcode),
                       gw_error *error)
{
    transfer->done = done;
    loop_now(transfer->loop);
    CURLMcode status = curl_multi_add_handle(transfer->loop->http->multi, transfer->easy);
    return status ? fail(error, GW_ERR_IO, "libcurl: %s", curl_multi_strerror(status)) : GW_OK;
}

void transfer_end(struct transfer *transfer)
{
    if (!transfer->easy)
        return;
    curl_multi_remove_handle(transfer->loop->http->multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    curl_share_cleanup(transfer->own_pool);
    transfer->easy = NULL;
    transfer->own_pool = NULL;
}

const char *transfer_explain(const struct transfer *transfer, CURLcode result)
{
    return transfer->detail[0] ? transfer->detail : curl_easy_strerror(result);
}
