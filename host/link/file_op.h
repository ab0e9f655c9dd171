/* One file operation as the host sees it: the request, its streams, and a channel over them that
 * runs the loop whenever it has to wait. The caller owns the conduit, and closes it whatever
 * happens. One that is never started still keeps the link alive during work on the host's disk. */
#ifndef HOST_LINK_FILE_OP_H
#define HOST_LINK_FILE_OP_H

#include "host/link/client.h"
#include "protocol/disk/channel.h"

enum conduit_flag {
    CONDUIT_SENDS = 1,
    CONDUIT_RECEIVES = 2,
    CONDUIT_BURST = 4, /* it receives a whole tree, and starts with a wide window */
    CONDUIT_EAGER = 8, /* sending never waits: the stream buffers it all */
};

struct conduit {
    struct channel channel;
    struct call call;
    unsigned flags;
    const gw_copy_options *options; /* optional; its on_progress hears of `progress` */
    gw_progress progress;

    /* private */
    gw_client *client;
    struct stream input, output; /* as the bridge names them */
    int timeout_ms;
    uint64_t deadline, stepped_at, reported_at;
    gw_error interruption; /* a timeout, a cancel or the link's failure; none of them is final */
};

void conduit_init(struct conduit *conduit, gw_client *client);
/* Adds the streams to `members`, frees that, and sends the request. */
gw_code conduit_start(struct conduit *conduit, const char *op, struct buf *members, unsigned flags,
                      gw_error *error);
/* Gives up whatever is unfinished. */
void conduit_close(struct conduit *conduit);

/* Limits the waiting from now on, which is at first without limit. False if it has failed. */
bool conduit_allow(struct conduit *conduit, int timeout_ms);
/* How much can be sent without waiting. */
size_t conduit_room(const struct conduit *conduit);
/* Sends what is left, and waits for the bridge's word that all is done. It may be called again. */
bool conduit_finish(struct conduit *conduit);
/* Why the channel, or the work that used it, returned false. */
gw_code conduit_explain(const struct conduit *conduit, gw_error *error);

/* Writes patterns, which end in NULL and may be NULL, as an array. */
void put_patterns(struct buf *members, const char *key, const char *const *patterns);

#endif
