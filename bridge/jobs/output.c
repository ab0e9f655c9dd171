#include "bridge/jobs/output.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bridge/jobs/job.h"

/* A terminal does not say how much it holds, but it is never more than this. */
#define TERMINAL_HOLDS_MAX (128 * KIB)

#define EACH_TAP(tap, job)                                                                         \
    for (struct tap *tap = (job)->output.taps; tap < (job)->output.taps + 2; tap++)

static void close_tap(struct tap *tap)
{
    bulk_pipe_forget(&tap->bulk);
    watch_close(&tap->watch);
    tap->owed = 0;
}

/* The journal is closed, but a kept child must neither block nor die of a broken pipe. */
static ssize_t discard(struct tap *tap)
{
    char scratch[16 * KIB];
    ssize_t len = read(tap->watch.fd, scratch, sizeof scratch);
    if (len > 0)
        tap->job->output.discarded += (size_t)len;
    return len;
}

/* Returns as read() does. It may overdraw the room by up to a page, since a shorter read of a pipe
 * in packet mode (O_DIRECT) would discard the rest of the packet. */
static ssize_t read_into_journal(struct tap *tap, size_t room)
{
    struct iovec pieces[OUTPUT_PIECES_MAX];
    size_t count =
        journal_lay_out(&tap->job->journal, max_u64(room, (size_t)getpagesize()), pieces);
    if (count == 0) {
        errno = ENOMEM;
        return -1;
    }
    ssize_t len = bulk_pipe_read(&tap->bulk, tap->watch.fd, pieces, count);
    if (len > 0)
        journal_commit(&tap->job->journal, tap->type, (size_t)len);
    return len;
}

/* Returns true if it got something. */
static bool read_once(struct tap *tap)
{
    struct journal *journal = &tap->job->journal;
    bool is_closed = journal_is_closed(journal);
    size_t room = is_closed ? 0 : journal_room(journal);
    if (!is_closed && room == 0)
        return false;
    input_log_length(tap->job);
    ssize_t len = is_closed ? discard(tap) : read_into_journal(tap, room);
    if (len > 0) {
        tap->owed = excess(tap->owed, (size_t)len);
        bulk_pipe_note(&tap->bulk, tap->watch.fd, (size_t)len);
    } else if (len < 0 && errno == EAGAIN) {
        tap->owed = 0;
    } else if (len < 0 && errno == ENOMEM) {
        tap->is_starved = true;
    } else if (len == 0 || errno != EINTR) {
        close_tap(tap); /* a terminal says EIO where a pipe says end-of-file */
    }
    return len > 0;
}

static void on_readable(struct watch *watch)
{
    struct tap *tap = CONTAINER_OF(watch, struct tap, watch);
    read_once(tap);
    job_update(tap->job);
}

int output_connect(struct job *job, int which, int fd)
{
    struct tap *tap = &job->output.taps[which - STDOUT_FILENO];
    *tap = (struct tap){.job = job, .type = which == STDOUT_FILENO ? RECORD_STDOUT : RECORD_STDERR};
    return watch_open(&tap->watch, fd, on_readable);
}

void output_close(struct job *job)
{
    EACH_TAP (tap, job)
        close_tap(tap);
}

/* Those who read a job that a failing disk has stalled are told so, once. */
static void tell_of_disk(struct job *job)
{
    const struct store *store = job->journal.store;
    bool is_failing = store && store->error;
    if (is_failing && !job->told_of_disk) {
        struct buf note = {0};
        json_open_object(&note, NULL);
        json_put_text(&note, "bridge", "blocked");
        json_put_text(&note, "reason", strerror(store->error));
        json_close_object(&note);
        job_log(job, RECORD_NOTE, &note);
    }
    job->told_of_disk = is_failing;
}

void output_update(struct job *job)
{
    tell_of_disk(job);
    bool can_take = journal_is_closed(&job->journal) || journal_room(&job->journal) > 0;
    EACH_TAP (tap, job) {
        watch_want(&tap->watch, can_take && !tap->is_starved ? UV_READABLE : 0);
        tap->is_starved = false;
    }
}

void output_mark_owed(struct job *job)
{
    EACH_TAP (tap, job) {
        int held;
        if (!watch_is_open(&tap->watch))
            continue;
        bool is_known = !job->spec.pty && ioctl(tap->watch.fd, FIONREAD, &held) == 0;
        tap->owed = is_known ? (size_t)held : TERMINAL_HOLDS_MAX;
    }
}

bool output_pay(struct job *job)
{
    size_t owed = 0;
    EACH_TAP (tap, job) {
        while (tap->owed > 0 && read_once(tap))
            continue;
        owed += tap->owed;
    }
    return owed == 0;
}

bool output_has_ended(const struct job *job)
{
    return !watch_is_open(&job->output.taps[0].watch) && !watch_is_open(&job->output.taps[1].watch);
}
