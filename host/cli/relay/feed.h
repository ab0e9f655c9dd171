/* Our stdin on its way to a job. The caller owns the feed, and the job that it borrows. */
#ifndef HOST_CLI_RELAY_FEED_H
#define HOST_CLI_RELAY_FEED_H

#include "host/cli/base/cli.h"

#define NO_DETACH_KEY (-1)

/* Zero it, and set the first part. */
struct feed {
    gw_job *job;
    bool forwards;  /* without this, a raw terminal is still read for the detach key */
    bool is_repeat; /* an earlier command may have given the job the start of this same input */
    int detach_key;

    /* private */
    bool has_ended;
    uint64_t to_skip;
    struct buf typed; /* what the job has no room for yet */
};

enum feed_news {
    FEED_GOES_ON,
    FEED_DETACHED,
    FEED_HUNG_UP,
    FEED_BROKEN,   /* the job cannot have all its input; the reason has been printed */
    FEED_MISMATCH, /* this is not the input that the job began with; likewise */
};

/* Call it before each wait. True if stdin is to be polled. */
bool feed_prepare(struct feed *feed);
/* Call it when stdin is readable. */
enum feed_news feed_read(struct feed *feed);
void feed_free(struct feed *feed);

#endif
