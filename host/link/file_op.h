/* One file operation as the host sees it: the request, its streams, and a channel over them that
 * runs the loop whenever it has to wait. The caller owns it, and closes it whatever
 * happens. One that is never started still keeps the link alive during work on the host's disk. */
#ifndef HOST_LINK_FILE_OP_H
#define HOST_LINK_FILE_OP_H

#include "host/link/client.h"
#include "protocol/disk/channel.h"

enum file_op_flag {
    FILE_OP_SENDS = 1,
    FILE_OP_RECEIVES = 2,
    FILE_OP_BURST = 4, /* it receives a whole tree, and starts with a wide window */
    FILE_OP_EAGER = 8, /* sending never waits: the stream buffers it all */
};

struct file_op {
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

void file_op_init(struct file_op *op, gw_client *client);
/* Adds the streams to `members`, frees that, and sends the request. */
gw_code file_op_start(struct file_op *op, const char *name, struct buf *members, unsigned flags,
                      gw_error *error);
/* Gives up whatever is unfinished. */
void file_op_close(struct file_op *op);

/* Limits the waiting from now on, which is at first without limit. False if it has failed. */
bool file_op_allow(struct file_op *op, int timeout_ms);
/* How much can be sent without waiting. */
size_t file_op_room(const struct file_op *op);
/* Sends what is left, and waits for the bridge's word that all is done. It may be called again. */
bool file_op_finish(struct file_op *op);
/* Why the channel, or the work that used it, returned false. */
gw_code file_op_explain(const struct file_op *op, gw_error *error);

/* Writes patterns, which end in NULL and may be NULL, as an array. */
void put_patterns(struct buf *members, const char *key, const char *const *patterns);

#endif
