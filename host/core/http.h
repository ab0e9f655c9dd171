/* libcurl on the loop. Every connection that the library makes starts here, so all of them share
 * the proxy and CA settings. The owner of a transfer embeds it, and must end it. */
#ifndef HOST_CORE_HTTP_H
#define HOST_CORE_HTTP_H

#include <curl/curl.h>

#include "host/core/loop.h"

struct transfer {
    CURL *easy; /* the owner sets further options on it before starting */
    CURLSH *own_pool;
    gw_loop *loop;
    bool lacks_bundle;                                        /* of the system's CAs */
    void (*done)(struct transfer *transfer, CURLcode result); /* may end the transfer */
    char detail[CURL_ERROR_SIZE];
};

/* For gw_loop_new() and gw_loop_free(). */
gw_code http_init(gw_loop *loop, gw_error *error);
void http_cleanup(gw_loop *loop);

/* Makes `easy` for an http:// or https:// URL. Loopback is never reached through a proxy. */
gw_code transfer_init(struct transfer *transfer, gw_loop *loop, const char *url, gw_error *error);
/* Makes it end once it is connected, and leave the connection to curl_easy_send() and _recv(). */
gw_code transfer_connect_only(struct transfer *transfer, gw_error *error);
gw_code transfer_start(struct transfer *transfer, void (*done)(struct transfer *, CURLcode),
                       gw_error *error);
/* Abandons it if it is running, and frees `easy`. Harmless on a zeroed or ended transfer. */
void transfer_end(struct transfer *transfer);

/* curl's most exact words for a failure. */
const char *transfer_explain(const struct transfer *transfer, CURLcode result);

#endif
