#include "host/batch/events.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "host/core/error.h"
#include "host/core/timing.h"
#include "protocol/disk/disk.h"

#define FETCH_SIZE    (16 * KIB)
#define LINE_LEN_MAX  MIB
#define LOCK_TRIES    50
#define LOCK_PAUSE_MS 20

/* ---- Opening ---- */

static gw_code open_file(struct events *events, const char *folder, int flags, gw_error *error)
{
    struct stat status;
    if (!buf_printf(&events->path, "%s/" EVENTS_FILE, folder))
        return fail_no_memory(error);
    events->fd = open(events->path.data, flags | O_NONBLOCK | O_CLOEXEC, 0666);
    events->is_open = events->fd >= 0;
    if (!events->is_open && !(flags & O_CREAT) && (errno == ENOENT || errno == ENOTDIR))
        return fail(error, GW_ERR_NOT_FOUND, "%s is not the folder of a batch", folder);
    if (!events->is_open || fstat(events->fd, &status) != 0)
        return fail_errno(error, errno, "cannot open %s", events->path.data);
    return S_ISREG(status.st_mode)
               ? GW_OK
               : fail(error, GW_ERR_INVALID, "%s is not a file", events->path.data);
}

gw_code events_open_to_read(struct events *events, const char *folder, gw_error *error)
{
    return open_file(events, folder, O_RDONLY, error);
}

/* A watcher has the lock for an instant, and a process that was just killed for a moment. */
static gw_code lock(const struct events *events, const char *folder, gw_error *error)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(events->fd, LOCK_EX | LOCK_NB) == 0)
            return GW_OK;
        if (errno != EWOULDBLOCK)
            return fail_errno(error, errno, "cannot lock %s", events->path.data);
        (void)poll(NULL, 0, LOCK_PAUSE_MS);
    }
    return fail(error, GW_ERR_CONFLICT, "another process is running the batch in %s", folder);
}

gw_code events_open_to_write(struct events *events, const char *folder, gw_error *error)
{
    gw_code code;
    if ((code = open_file(events, folder, O_RDWR | O_CREAT | O_APPEND, error)) ||
        (code = lock(events, folder, error)) || (code = events_catch_up(events, error)))
        return code;
    /* Whatever a kill cut short, the first line begins like this. */
    static const char start[] = "{\"type\":\"task\",\"version\":";
    char found[sizeof start - 1];
    ssize_t len = pread(events->fd, found, sizeof found, 0);
    if (len > 0 && !events->roster.has_begun && memcmp(found, start, (size_t)len) != 0)
        return fail(error, GW_ERR_EXISTS, "%s is not a batch's; choose another folder",
                    events->path.data);
    if (events->taken < events->unread.len && !write_all(events->fd, "\n", 1))
        return fail_errno(error, errno, "cannot write %s", events->path.data);
    return events_catch_up(events, error);
}

void events_close(struct events *events)
{
    if (events->is_open)
        close_fd(&events->fd);
    buf_free(&events->path);
    buf_free(&events->unread);
    roster_free(&events->roster);
    *events = (struct events){0};
}

bool events_have_writer(const struct events *events)
{
    if (flock(events->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    (void)flock(events->fd, LOCK_UN);
    return false;
}

/* ---- Reading ---- */

static gw_code fetch(struct events *events, gw_error *error)
{
    buf_drop_front(&events->unread, events->taken);
    events->taken = 0;
    if (events->unread.len > LINE_LEN_MAX)
        return fail(error, GW_ERR_LIMIT, "%s has a line of more than 1 MiB", events->path.data);
    char *room = buf_reserve(&events->unread, FETCH_SIZE);
    if (!room)
        return fail_no_memory(error);
    ssize_t len = pread(events->fd, room, FETCH_SIZE, (off_t)events->offset);
    if (len < 0)
        return fail_errno(error, errno, "cannot read %s", events->path.data);
    buf_commit(&events->unread, (size_t)len);
    events->offset += (uint64_t)len;
    return len ? GW_OK : GW_AGAIN;
}

gw_code events_next(struct events *events, gw_error *error)
{
    gw_code code = GW_OK;
    events->roster.event.type = 0;
    while (!code && !events->roster.event.type) {
        size_t len = events->unread.len - events->taken;
        char *line = len ? events->unread.data + events->taken : NULL;
        char *end = len ? memchr(line, '\n', len) : NULL;
        if (!end) {
            code = fetch(events, error);
            continue;
        }
        *end = '\0';
        events->taken += (size_t)(end - line) + 1;
        code = roster_apply(&events->roster, line, (size_t)(end - line), error);
    }
    return code;
}

gw_code events_catch_up(struct events *events, gw_error *error)
{
    gw_code code;
    while ((code = events_next(events, error)) == GW_OK)
        continue;
    return code == GW_AGAIN ? GW_OK : code;
}

/* ---- Writing ---- */

gw_code events_append(struct events *events, const struct buf *lines, gw_error *error)
{
    if (lines->failed)
        return fail_no_memory(error);
    if (!write_all(events->fd, lines->data, lines->len))
        return fail_errno(error, errno, "cannot write %s", events->path.data);
    return events_catch_up(events, error);
}

void event_open(struct buf *out, gw_batch_event_type type, const struct attempt *attempt,
                const char *text)
{
    buf_printf(out, "{\"type\":\"%s\"", batch_event_name(type));
    json_put_u64(out, "time_ms", calendar_now());
    if (attempt) {
        json_put_u64(out, "task", attempt->task->index);
        json_put_text(out, "id", attempt->shown.id);
        json_put_u64(out, "attempt", attempt->shown.number);
    }
    json_put_text(out, "text", text);
}

void event_close(struct buf *out)
{
    buf_add_text(out, "}\n");
}

void event_printf(struct buf *out, gw_batch_event_type type, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    out->failed |= !buf_vprintf(&text, format, args);
    va_end(args);
    event_open(out, type, NULL, text.data);
    event_close(out);
    buf_free(&text);
}
