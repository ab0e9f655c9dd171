/* What the server answers to each request. The server owns the site, and each body. */
#ifndef HOST_INSPECTOR_ROUTES_H
#define HOST_INSPECTOR_ROUTES_H

#include "host/inspector/guard.h"
#include "host/inspector/page.h"
#include "host/inspector/streams.h"

struct site {
    gw_loop *loop;
    struct subject *subject;
    struct guard guard;
    struct inspector_page page;
    struct list streams;
};

/* libmicrohttpd's handlers for a request and for its end. `user` is the site. */
enum MHD_Result route_request(void *user, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_len, void **state);
void forget_request(void *user, struct MHD_Connection *connection, void **state,
                    enum MHD_RequestTerminationCode why);

#endif
