/* The link to one bridge. It reconnects by itself, and carries every operation and every byte
 * exactly once. The caller owns a client from gw_connect(); a sandbox owns the one that it lends.
 */
#ifndef GANGWAY_CLIENT_H
#define GANGWAY_CLIENT_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_client gw_client;

/* The restricted view of a sandbox: it can run commands and use files, and nothing else. Hand it
 * to code, such as a model's tool, that should not reach the lifecycle or the network. */
typedef struct gw_view gw_view;

/* Return at once. Work can be queued meanwhile, and gw_client_ready() tells the outcome. */
#define GW_CONNECT_ASYNC 0x1u

typedef struct gw_client_options {
    size_t size;
    const char *url;            /* ws:// or wss://; the path defaults to /gangway */
    const char *token;          /* the bridge's token */
    const char *const *headers; /* more "Name: value" lines for the upgrade; ends in NULL */
    void *user;                 /* for gw_client_user() */
    uint64_t give_up_ms;        /* stop reconnecting after this much silence; default 5 minutes */
    uint32_t ping_ms;           /* default 5 s, or less if `give_up_ms` is short */
    uint32_t flags;
    /* In place of `url`: a shell command that ends in `gangway-bridge connect` and its options, as
     * "ssh HOST gangway-bridge connect". Each connection runs it, with --framed and no terminal. */
    const char *command;
} gw_client_options;

gw_code gw_connect(gw_loop *loop, const gw_client_options *options, gw_client **client,
                   gw_error *error);
/* Close the client's jobs and other handles first. It waits briefly to send what is still queued.
 * Jobs go on running. */
void gw_client_free(gw_client *client);

/* Waits until the link is up. */
gw_code gw_client_ready(gw_client *client, int timeout_ms, gw_error *error);
/* Once the link has failed, every call that needs it returns that failure. This starts trying
 * again, without waiting; handles that were open carry on from where they were. */
void gw_client_retry(gw_client *client);

/* The view lives as long as its client. */
gw_view *gw_client_view(gw_client *client);
/* The directory that relative paths start from; "" until the link has been up. */
const char *gw_view_directory(const gw_view *view);

/* The bridge's process id in the sandbox, as of the last connection; 0 if it has not said. */
uint64_t gw_client_bridge_pid(const gw_client *client);

/* Ends the bridge, which first stops all its jobs. Returns once they are gone. */
gw_code gw_client_stop_bridge(gw_client *client, gw_error *error);

/* With many clients on a loop: the next that has had news since it was last given, or NULL. */
gw_client *gw_loop_next_client(gw_loop *loop);
void *gw_client_user(const gw_client *client);

#ifdef __cplusplus
}
#endif

#endif
