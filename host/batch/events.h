/* A batch's events.jsonl, which is all that it remembers beside its results. Lines are only ever
 * appended, by the one process that holds the file's lock, and any number may read along. A line
 * that a crash has torn is ended by the next writer, and skipped by all. A zeroed struct is closed,
 * and owns its memory. */
#ifndef HOST_BATCH_EVENTS_H
#define HOST_BATCH_EVENTS_H

#include "host/batch/roster.h"

struct events {
    bool is_open;
    int fd;
    struct buf path;
    uint64_t offset;   /* of the first byte that has not been fetched */
    struct buf unread; /* what has been, from `taken` on */
    size_t taken;
    struct roster roster; /* after the lines that were read */
};

/* GW_ERR_NOT_FOUND if the folder holds no batch. */
gw_code events_open_to_read(struct events *events, const char *folder, gw_error *error);
/* Makes the file if need be. GW_ERR_CONFLICT if another has it open to write. */
gw_code events_open_to_write(struct events *events, const char *folder, gw_error *error);
void events_close(struct events *events);

/* Applies lines up to one that is worth telling, which is then roster.event; or GW_AGAIN. */
gw_code events_next(struct events *events, gw_error *error);
gw_code events_catch_up(struct events *events, gw_error *error);
bool events_have_writer(const struct events *events);

/* Appends whole lines, and catches up with them. */
gw_code events_append(struct events *events, const struct buf *lines, gw_error *error);

/* Begins a line in `out`, for more members and event_close(). `attempt` and `text` may be NULL. */
void event_open(struct buf *out, gw_batch_event_type type, const struct attempt *attempt,
                const char *text);
void event_close(struct buf *out);
/* A whole line, with a text and no attempt. */
void event_printf(struct buf *out, gw_batch_event_type type, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
