#include "bridge/jobs/output.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bridge/jobs/journal/durable.h"

/* A terminal does not say how much it holds, but it is never more than this. */
#define TERMINAL_HOLDS_MAX (128 * KIB)

#define EACH_TAP(tap, output)                                                                      \
    for (struct tap *tap = (output)->taps; tap < (output)->taps + 2; tap++)

void output_init(struct job_output *output, const struct spec *spec, struct journal *journal,
                 struct job_input *input, void (*changed)(struct job_output *output))
{
    *output =
        (struct job_output){.spec = spec, .journal = journal, .input = input, .changed = changed};
}

static void close_tap(struct tap *tap)
{
    bulk_pipe_forget(&tap->bulk);
    poller_close(&tap->poller);
    tap->owed = 0;
    tap->awaits_disk = false;
}

/* The journal is closed, but a kept child must neither block nor die of a broken pipe. */
static ssize_t discard(struct tap *tap)
{
    char scratch[16 * KIB];
    ssize_t len = read(tap->poller.fd, scratch, sizeof scratch);
    if (len > 0)
        tap->output->discarded += (size_t)len;
    return len;
}

/* Returns as read() does. It may overdraw the room by up to a page, since a shorter read of a pipe
 * in packet mode (O_DIRECT) would discard the rest of the packet. */
static ssize_t read_into_journal(struct tap *tap, size_t room)
{
    struct journal *journal = tap->output->journal;
    room = max_u64(room, (size_t)getpagesize());
    if (journal->spool && !tap->output->spec->pty)
        return journal_splice(journal, tap->poller.fd, tap->type, room);
    struct iovec pieces[OUTPUT_PIECES_MAX];
    size_t count = journal_lay_out(journal, room, pieces);
    if (count == 0) {
        errno = ENOMEM;
        return -1;
    }
    uint64_t offset = journal_end(journal);
    journal_set_at_risk(journal, true);
    ssize_t len = bulk_pipe_read(&tap->bulk, tap->poller.fd, pieces, count);
    if (len <= 0) {
        journal_set_at_risk(journal, false);
        return len;
    }
    journal_commit(journal, tap->type, (size_t)len);
    if (journal->spool)
        spool_save(journal->spool, &journal->memory, offset);
    return len;
}

/* Returns true if it got something. */
static bool read_once(struct tap *tap)
{
    struct journal *journal = tap->output->journal;
    bool is_closed = journal_is_closed(journal);
    size_t room = is_closed ? 0 : journal_room(journal);
    tap->awaits_disk = !is_closed && journal_awaits_disk(journal);
    if (!is_closed && (room == 0 || tap->awaits_disk))
        return false;
    tap->output->last_read = tap;
    input_log_length(tap->output->input);
    ssize_t len = is_closed ? discard(tap) : read_into_journal(tap, room);
    if (len > 0) {
        tap->owed = excess(tap->owed, (size_t)len);
        bulk_pipe_note(&tap->bulk, tap->poller.fd, (size_t)len);
    } else if (len < 0 && errno == EAGAIN) {
        tap->owed = 0;
    } else if (len < 0 && errno == ENOMEM) {
        tap->is_starved = true;
    } else if (len == 0 || errno != EINTR) {
        close_tap(tap); /* a terminal says EIO where a pipe says end-of-file */
    }
    return len > 0;
}

static void on_readable(struct poller *poller)
{
    struct tap *tap = CONTAINER_OF(poller, struct tap, poller);
    read_once(tap);
    tap->output->changed(tap->output);
}

bool output_connect(struct job_output *output, int which, int fd)
{
    struct tap *tap = &output->taps[which - STDOUT_FILENO];
    *tap = (struct tap){.output = output,
                        .type = which == STDOUT_FILENO ? RECORD_STDOUT : RECORD_STDERR};
    return poller_open(&tap->poller, fd, on_readable);
}

void output_close(struct job_output *output)
{
    EACH_TAP (tap, output)
        close_tap(tap);
}

/* Those who read a job that a failing disk has stalled are told so, once. */
static void tell_of_disk(struct job_output *output)
{
    const struct store *store = output->journal->store;
    bool is_failing = store && store->error;
    if (is_failing && !output->told_of_disk) {
        struct buf note = {0};
        json_open_object(&note, NULL);
        json_put_text(&note, "bridge", "blocked");
        json_put_text(&note, "reason", strerror(store->error));
        json_close_object(&note);
        journal_log(output->journal, RECORD_NOTE, &note);
    }
    output->told_of_disk = is_failing;
}

void output_update(struct job_output *output)
{
    tell_of_disk(output);
    bool can_take = journal_is_closed(output->journal) || journal_room(output->journal) > 0;
    /* If both wait for the disk they take turns, or one could keep the other waiting for ever. */
    bool is_contested = output->taps[0].awaits_disk && output->taps[1].awaits_disk;
    EACH_TAP (tap, output) {
        tap->awaits_disk &=
            journal_awaits_disk(output->journal) || (is_contested && tap == output->last_read);
        poller_want(&tap->poller,
                    can_take && !tap->is_starved && !tap->awaits_disk ? UV_READABLE : 0);
        tap->is_starved = false;
    }
}

void output_mark_owed(struct job_output *output)
{
    EACH_TAP (tap, output) {
        int held;
        if (!poller_is_open(&tap->poller))
            continue;
        bool is_known = !output->spec->pty && ioctl(tap->poller.fd, FIONREAD, &held) == 0;
        tap->owed = is_known ? (size_t)held : TERMINAL_HOLDS_MAX;
    }
}

bool output_pay(struct job_output *output)
{
    size_t owed = 0;
    EACH_TAP (tap, output) {
        while (tap->owed > 0 && read_once(tap))
            continue;
        owed += tap->owed;
    }
    return owed == 0;
}

bool output_has_ended(const struct job_output *output)
{
    return !poller_is_open(&output->taps[0].poller) && !poller_is_open(&output->taps[1].poller);
}
