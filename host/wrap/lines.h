/* Looking at a CLI's lines as they pass, in pieces of any size. No line is kept, so none is too
 * long. The caller owns each struct, which starts zeroed. */
#ifndef HOST_WRAP_LINES_H
#define HOST_WRAP_LINES_H

#include "host/agent/drivers/driver.h"

struct cue_watch {
    const char *const *cues; /* CUES_OF_A_ROLE of them, or fewer and a NULL */
    struct buf recent;       /* the end of the line so far; the caller frees it */
    bool is_cued;
};

/* Takes the bytes up to the newline that ends a line with a cue in it, or else all. Returns how
 * many it took. */
size_t cue_watch_take(struct cue_watch *watch, const char *data, size_t len);

/* Takes out the lines that the sandbox adds at the cues. */
struct report_filter {
    size_t held; /* how much of a line has come, all of it like the start of a report */
    enum { LINE_IN_DOUBT, LINE_OF_CLI, LINE_OF_REPORT } line;
};

/* Appends the CLI's own bytes to `out`. */
void report_filter_take(struct report_filter *filter, const char *data, size_t len,
                        struct buf *out);
/* Appends what was held back, once no more can come. */
void report_filter_end(struct report_filter *filter, struct buf *out);

#endif
