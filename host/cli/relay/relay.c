/* A job on our own stdio, signals and terminal. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/base/terminal.h"
#include "host/cli/relay/feed.h"
#include "host/cli/relay/relay.h"
#include "host/cli/relay/view.h"

#define STILL_RELAYING   (-1)
#define DETACH_KEY       "ctrl-]"
#define LAST_CHANCE_MS   250 /* for a job to end by itself once nobody reads our stdout */
#define ABANDON_GRACE_MS 1000
#define REDRAW_MS        100

struct job_relay {
    struct cli *cli;
    gw_view *view;
    const char *box;
    gw_job *job;
    unsigned flags;
    int status; /* STILL_RELAYING, or our exit code */
    struct feed feed;
    bool watches_stdout;
    bool was_signalled, owes_interrupt, abandons;
    uint64_t redraw_at, unread_since; /* 0 for not at all */
    struct buf json;
};

const struct option_spec relay_options[] = {
    {"detach-key", 0, OPTION_TEXT, "KEY",
     "the key that detaches from a terminal: ctrl-X or none (default " DETACH_KEY ")"},
    {0},
};

static bool read_detach_key(const struct cli *cli, int *key)
{
    const char *text = cli_has(cli, "detach-key") ? cli_text(cli, "detach-key") : DETACH_KEY;
    bool is_control =
        strlen(text) == 6 && strncmp(text, "ctrl-", 5) == 0 && text[5] >= '@' && text[5] <= 'z';
    *key = is_control ? text[5] & 0x1F : NO_DETACH_KEY;
    return is_control || strcmp(text, "none") == 0;
}

bool relay_options_are_valid(const struct cli *cli)
{
    int key;
    if (read_detach_key(cli, &key))
        return true;
    cli_say("--detach-key takes a key such as ctrl-] or ctrl-q, or \"none\"");
    return false;
}

/* ---- Leaving ---- */

static void leave_running(struct job_relay *relay, int status)
{
    const char *id = gw_job_id(relay->job);
    terminal_restore(true);
    if (!(relay->flags & RELAY_OBSERVER))
        cli_say("detached; job %s goes on. To come back: gangway attach %s %s", id, relay->box, id);
    relay->status = status;
}

static void report_failure(struct job_relay *relay)
{
    const gw_error *error = &relay->cli->error;
    terminal_restore(true);
    relay->status = cli_report(relay->cli);
    if (error->code == GW_ERR_LINK_LOST || error->code == GW_ERR_BRIDGE_DOWN ||
        error->code == GW_ERR_PAUSED)
        cli_say("to go on where this stopped: gangway %s %s %s --from %" PRIu64,
                relay->flags & RELAY_OBSERVER ? "logs" : "attach", relay->box,
                gw_job_id(relay->job), gw_job_offset(relay->job));
}

static void give_up(struct job_relay *relay, int number)
{
    if (!(relay->flags & RELAY_OWNER)) {
        leave_running(relay, EXIT_SIGNALED + number);
        return;
    }
    terminal_restore(true);
    cli_say("gave up on job %s; it is told to stop, if the link is up", gw_job_id(relay->job));
    relay->abandons = true;
    relay->status = EXIT_SIGNALED + number;
}

/* As a local program would die of SIGPIPE. */
static void lose_stdout(struct job_relay *relay)
{
    if (relay->flags & RELAY_OWNER)
        relay->abandons =
            !gw_job_describe(relay->job) ||
            gw_job_stop(relay->view, gw_job_id(relay->job), ABANDON_GRACE_MS, NULL) != GW_OK;
    relay->status = EXIT_SIGNALED + SIGPIPE;
}

/* ---- Signals ---- */

/* Not before the spawn is answered, since the id may turn out to be another's job. A further signal
 * cuts the call short, and is then handled in its turn. */
static void pass_interrupt_on(struct job_relay *relay)
{
    if (!relay->owes_interrupt || !gw_job_describe(relay->job) || relay->status != STILL_RELAYING)
        return;
    relay->owes_interrupt = false;
    gw_job_signal(relay->view, gw_job_id(relay->job), "INT", NULL);
}

static void take_signal(struct job_relay *relay)
{
    int number = cli_take_signal(relay->cli);
    bool is_pty = relay->flags & RELAY_PTY;
    if (!number)
        return;
    if (relay->flags & RELAY_OBSERVER || (number != SIGINT && !(relay->flags & RELAY_OWNER)) ||
        (number == SIGHUP && is_pty))
        leave_running(relay, EXIT_SIGNALED + number);
    else if (relay->was_signalled && !(is_pty && number == SIGINT))
        give_up(relay, number);
    else if (number == SIGINT)
        relay->owes_interrupt = true;
    else
        gw_job_ask_to_stop(relay->job, NULL);
    relay->was_signalled = true;
    pass_interrupt_on(relay);
}

/* Programs redraw only for a size that differs, so a redraw is one column less for a moment. */
static void send_size(struct job_relay *relay, bool one_less)
{
    uint16_t rows, cols;
    if (terminal_size(&rows, &cols))
        gw_job_resize(relay->job, rows, one_less && cols > 1 ? cols - 1 : cols, NULL);
    relay->redraw_at = one_less ? cli_now_ms() + REDRAW_MS : 0;
}

/* ---- Output ---- */

static bool write_output(struct job_relay *relay, int fd, const char *data, size_t len)
{
    for (size_t done = 0; (done += write_until_signal(fd, data + done, len - done)) < len;) {
        if (errno == EINTR) {
            take_signal(relay);
        } else if (errno == EPIPE) {
            lose_stdout(relay);
        } else {
            relay->status = fd == STDOUT_FILENO ? stdout_failure() : EXIT_GANGWAY;
            relay->abandons = relay->flags & RELAY_OWNER;
        }
        if (relay->status != STILL_RELAYING)
            return false;
    }
    return true;
}

static bool show(struct job_relay *relay, const gw_record *record)
{
    if (relay->flags & RELAY_JSON) {
        buf_clear(&relay->json);
        record_put_json(&relay->json, record);
        if (end_json_line(&relay->json))
            return write_output(relay, STDOUT_FILENO, relay->json.data, relay->json.len);
        relay->status = cli_fail("out of memory");
        return false;
    }
    if (record->type == GW_RECORD_STDOUT)
        return write_output(relay, STDOUT_FILENO, record->data, record->len);
    if (record->type == GW_RECORD_STDERR)
        return write_output(relay, STDERR_FILENO, record->data, record->len);
    record_remark(gw_job_id(relay->job), record);
    return true;
}

static void finish(struct job_relay *relay)
{
    const gw_result *result = gw_job_result(relay->job);
    terminal_restore(result && result->reason != GW_JOB_EXITED);
    if (result && !(relay->flags & RELAY_JSON))
        result_remark(gw_job_id(relay->job), result);
    relay->status = result && !(relay->flags & RELAY_OBSERVER) ? result->status : 0;
}

/* Asking for the next record acknowledges this one, so that happens only once it is written. */
static void show_what_has_come(struct job_relay *relay)
{
    const gw_record *record;
    gw_code code;
    while (!(code = gw_job_next(relay->job, &record, 0, &relay->cli->error)))
        if (!show(relay, record))
            return;
    if (code == GW_END)
        finish(relay);
    else if (code != GW_AGAIN)
        report_failure(relay);
}

/* ---- Input ---- */

static void take_input(struct job_relay *relay)
{
    enum feed_news news = feed_read(&relay->feed);
    if (news == FEED_DETACHED || news == FEED_HUNG_UP) {
        leave_running(relay, news == FEED_DETACHED ? 0 : EXIT_SIGNALED + SIGHUP);
    } else if (news != FEED_GOES_ON) {
        relay->status = EXIT_GANGWAY;
        relay->abandons = news == FEED_BROKEN && relay->flags & RELAY_OWNER;
    }
}

/* ---- The loop ---- */

static void wait_for_work(struct job_relay *relay)
{
    struct pollfd fds[] = {
        {.fd = feed_prepare(&relay->feed) ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = relay->watches_stdout && !relay->unread_since ? STDOUT_FILENO : -1},
    };
    cli_poll(relay->cli, fds, COUNT_OF(fds),
             relay->redraw_at || relay->unread_since ? REDRAW_MS / 2 : GW_FOREVER);
    if (fds[1].revents)
        relay->unread_since = cli_now_ms();
    if (cli_take_resize() || (relay->redraw_at && cli_now_ms() >= relay->redraw_at))
        send_size(relay, false);

    if (cli_pending_signal())
        take_signal(relay);
    else if (relay->unread_since && cli_now_ms() - relay->unread_since >= LAST_CHANCE_MS)
        lose_stdout(relay);
    else if (fds[0].revents)
        take_input(relay);
}

static void take_over_terminal(struct job_relay *relay)
{
    cli_catch_resize(relay->cli);
    if (relay->flags & (RELAY_STDIN | RELAY_REDRAW) && !(relay->flags & RELAY_JSON))
        terminal_make_raw();
    if (relay->flags & RELAY_REDRAW)
        send_size(relay, true);
}

int relay_job(struct cli *cli, gw_client *client, const char *box, gw_job *job, unsigned flags)
{
    struct stat out;
    struct job_relay relay = {
        .cli = cli,
        .view = gw_client_view(client),
        .box = box,
        .job = job,
        .flags = flags,
        .status = STILL_RELAYING,
        .feed = {.job = job, .forwards = flags & RELAY_STDIN, .is_repeat = flags & RELAY_REPEAT},
        .watches_stdout = fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode),
    };
    read_detach_key(cli, &relay.feed.detach_key);
    cli_catch_signals(cli);
    if (flags & RELAY_PTY)
        take_over_terminal(&relay);

    for (show_what_has_come(&relay); relay.status == STILL_RELAYING;) {
        wait_for_work(&relay);
        pass_interrupt_on(&relay);
        if (relay.status == STILL_RELAYING)
            show_what_has_come(&relay);
    }
    terminal_restore(true);
    if (relay.abandons)
        gw_job_abandon(job);
    else
        gw_job_close(job);
    feed_free(&relay.feed);
    buf_free(&relay.json);
    return relay.status;
}
