/* What `gangway batch` shows: on a terminal a table that is drawn over and over, with the news
 * above it; elsewhere a line for each event; or JSON. The caller owns the view and its buf. */
#ifndef HOST_CLI_BATCH_VIEW_H
#define HOST_CLI_BATCH_VIEW_H

#include "host/cli/base/cli.h"

struct batch_view {
    struct cli *cli;
    gw_batch *batch;
    const char *out;
    bool is_json, is_live;
    int stdout_status; /* the exit code, once stdout is of no more use */

    bool is_drawn; /* the table is on the screen */
    uint64_t drawn_at;
    struct buf warned; /* the starts of the warnings that were shown above it */
};

/* ---- view.c ---- */

void batch_view_event(struct batch_view *view, const gw_batch_event *event);
/* The last words. Returns the exit code. */
int batch_view_end(struct batch_view *view);

/* ---- table.c ---- */

/* Finds out whether there is to be one. */
void batch_table_open(struct batch_view *view);
/* Draws it if that is due, and returns how long it is until the next time; or GW_FOREVER. */
int batch_table_draw(struct batch_view *view);
void batch_table_erase(struct batch_view *view);

/* Such as 45s, 3m07s or 2h05m. */
void add_duration(struct buf *out, uint64_t ms);
/* Such as "3 passed, 1 failed, $0.42". */
void add_counts(struct buf *out, const gw_batch_status *status);
/* The task's id, and the attempt's number if there are several. */
void add_label(struct buf *out, const gw_batch_status *status, const gw_attempt *attempt);

#endif
