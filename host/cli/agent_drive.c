#include "host/cli/agent_drive.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/sandbox.h"

#define INPUT_CHUNK    (64 * KIB)
#define INPUT_MAX      (128 * MIB)
#define EVENTS_AT_ONCE 256 /* before stdin gets a turn */

bool drive_open(struct drive *drive, struct cli *cli, gw_client *client, const char *box,
                const gw_agent_options *options)
{
    bool json = cli_has(cli, "json");
    /* A job in the background would be stopped by reading its terminal. */
    bool in_front = isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
    *drive = (struct drive){
        .cli = cli,
        .box = box,
        .view = {.style = json ? VIEW_JSON : VIEW_TURN, .verbose = cli_has(cli, "verbose")},
        .unread.max = INPUT_MAX,
        .total.cost_usd = -1,
    };
    if (json && (in_front || !isatty(STDIN_FILENO)))
        drive->input = INPUT_JSON;
    else if (in_front && isatty(STDERR_FILENO))
        drive->input = INPUT_ANSWERS;

    gw_agent_options completed = *options;
    char *ledger;
    if (!find_ledger(cli, box, &ledger))
        return false;
    completed.ledger = ledger;
    gw_code code = gw_agent_open(client, &completed, &drive->agent, &cli->error);
    free(ledger);
    return code == GW_OK;
}

void drive_close(struct drive *drive)
{
    gw_agent_close(drive->agent);
    buf_free(&drive->unread);
}

static void finish(struct drive *drive, int code)
{
    drive->done = true;
    drive->code = code;
}

/* ---- Events ---- */

static void add_to_total(gw_usage *total, const gw_usage *usage)
{
    total->input_tokens += usage->input_tokens;
    total->output_tokens += usage->output_tokens;
    total->cache_read_tokens += usage->cache_read_tokens;
    total->cache_write_tokens += usage->cache_write_tokens;
    if (usage->cost_usd >= 0)
        total->cost_usd = (total->cost_usd > 0 ? total->cost_usd : 0) + usage->cost_usd;
}

static void take_event(struct drive *drive, const gw_event *event)
{
    if (event->type == GW_EVENT_APPROVAL_OUTCOME && strcmp(event->id, drive->asking) == 0) {
        *drive->asking = '\0';
        fputs("(settled elsewhere)\n", stderr);
    }
    if (event->type == GW_EVENT_TURN_START && drive->prompting) {
        drive->prompting = false;
        fputc('\n', stderr);
    }
    if (!agent_view_show(&drive->view, event)) {
        finish(drive, EXIT_GANGWAY);
    } else if (event->type == GW_EVENT_TURN_END) {
        drive->saw_end = true;
        drive->turns++;
        add_to_total(&drive->total, event->usage);
        drive->code = drive->signal ? 128 + drive->signal : turn_exit_code(event);
        drive->done = !drive->open_ended && event->turn >= drive->last_turn;
        drive->signal = 0;
    }
}

/* GW_AGAIN or GW_END once all that has come is shown; GW_OK if there may be more. */
static gw_code take_events(struct drive *drive)
{
    for (int i = 0; i < EVENTS_AT_ONCE && !drive->done; i++) {
        const gw_event *event;
        gw_code code = gw_agent_next(drive->agent, &event, 0, &drive->cli->error);
        if (code != GW_OK)
            return code;
        take_event(drive, event);
    }
    return GW_OK;
}

/* ---- When all has been shown ---- */

void say_pending(const char *box, const gw_event *request)
{
    bool is_approval = request->type == GW_EVENT_APPROVAL_REQUEST;
    fprintf(stderr, "gangway: the agent is waiting for %s ",
            is_approval ? "approval of" : "a result of");
    print_call(stderr, request);
    fputc('\n', stderr);
    if (!is_approval)
        return;
    fprintf(stderr, "gangway: to answer: gangway approve %s ", box);
    print_plain(stderr, request->id);
    fputs(" allow|deny\n", stderr);
}

static void keep_sandbox_alive(struct drive *drive, bool alive)
{
    gw_sandbox *sandbox = cli_sandbox(drive->cli);
    if (sandbox && drive->input == INPUT_CONVERSATION)
        gw_sandbox_keep_alive(sandbox, alive);
}

static void face_request(struct drive *drive, const gw_event *request)
{
    agent_view_break(&drive->view);
    if (drive->input == INPUT_NONE) {
        say_pending(drive->box, request);
        drive->left_running = true;
        finish(drive, EXIT_APPROVAL_PENDING);
    } else if (drive->input != INPUT_JSON && !*drive->asking &&
               request->type == GW_EVENT_APPROVAL_REQUEST) {
        ask_person(drive, request);
    }
}

static void rest(struct drive *drive)
{
    const gw_agent_status *status = gw_agent_describe(drive->agent);
    if (status->behind)
        return;
    if (*status->requests) {
        face_request(drive, *status->requests);
    } else if (status->state == GW_AGENT_WORKING) {
        return;
    } else if (!drive->open_ended && !drive->saw_end) {
        finish(drive,
               cli_fail("the session %s has no turn to show: give it a prompt", status->session));
    } else if (!drive->open_ended || drive->input == INPUT_NONE) {
        drive->done = true;
    } else if (drive->input == INPUT_CONVERSATION && !drive->prompting) {
        agent_view_break(&drive->view);
        fputs("> ", stderr);
        drive->prompting = true;
        keep_sandbox_alive(drive, false);
    }
}

/* ---- Stdin and signals ---- */

static void take_lines(struct drive *drive)
{
    struct buf *unread = &drive->unread;
    size_t start = 0;
    char *newline;
    while (!drive->done && !cli_pending_signal() &&
           (newline = memchr(unread->data + drive->scanned, '\n', unread->len - drive->scanned))) {
        drive->scanned = (size_t)(newline - unread->data) + 1;
        *newline = '\0';
        keep_sandbox_alive(drive, true);
        take_line(drive, unread->data + start, drive->scanned - 1 - start);
        start = drive->scanned;
    }
    if (cli_pending_signal())
        start = unread->len;
    buf_drop_front(unread, start);
    drive->scanned = unread->len;
}

static void read_input(struct drive *drive)
{
    char *room = buf_reserve(&drive->unread, INPUT_CHUNK);
    if (!room) {
        finish(drive, cli_fail("a line on stdin is longer than %zu MiB", INPUT_MAX / MIB));
        return;
    }
    ssize_t len = read(STDIN_FILENO, room, INPUT_CHUNK);
    if (len < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (len > 0)
        buf_commit(&drive->unread, (size_t)len);
    else if (drive->unread.len)
        buf_add_char(&drive->unread, '\n');
    take_lines(drive);
    if (len > 0)
        return;
    if (drive->prompting || *drive->asking)
        fputc('\n', stderr);
    drive->input = INPUT_NONE;
}

/* Ctrl-C interrupts the turn. A second one, or any other signal, only ends this process. */
static void take_signal(struct drive *drive)
{
    int number = cli_take_signal(drive->cli);
    bool working = gw_agent_describe(drive->agent)->state == GW_AGENT_WORKING;
    agent_view_break(&drive->view);
    if (*drive->asking || drive->prompting)
        fputc('\n', stderr);
    *drive->asking = '\0';
    if (number != SIGINT || drive->signal || !working) {
        finish(drive, 128 + number);
        return;
    }
    drive->signal = number;
    drive->open_ended &= drive->input == INPUT_CONVERSATION;
    gw_code code = gw_agent_interrupt(drive->agent, &drive->cli->error);
    if (code != GW_OK && code != GW_ERR_CANCELLED)
        finish(drive, cli_report(drive->cli));
}

static void wait_for_news(struct drive *drive, int timeout_ms)
{
    bool listening = drive->input == INPUT_ANSWERS ? *drive->asking : drive->input != INPUT_NONE;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    cli_poll(drive->cli, &input, listening ? 1 : 0, timeout_ms);
    if (input.revents && !cli_pending_signal())
        read_input(drive);
}

int drive_follow(struct drive *drive)
{
    while (!drive->done) {
        gw_code code = cli_pending_signal() ? GW_ERR_CANCELLED : take_events(drive);
        if (code == GW_AGAIN || code == GW_END)
            rest(drive);
        if (code == GW_ERR_CANCELLED) {
            take_signal(drive);
        } else if (code > GW_END) {
            agent_view_break(&drive->view);
            finish(drive, cli_report(drive->cli));
        } else if (!drive->done) {
            wait_for_news(drive, code == GW_OK ? 0 : GW_FOREVER);
        }
    }
    agent_view_break(&drive->view);
    return drive->code;
}

/* ---- One prompt ---- */

static int say_detached(struct drive *drive, const gw_agent_status *status)
{
    drive->left_running = true;
    cli_say("turn %" PRIu64 " is running; for its answer: gangway wait %s %s", status->turn,
            drive->box, status->session);
    cli_say_deadline(drive->cli);
    if (drive->view.style != VIEW_JSON)
        return printf("%s\n", status->session) < 0 || fflush(stdout) != 0 ? EXIT_GANGWAY : 0;
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "type", "detached");
    json_put_text(&line, "session", status->session);
    json_put_u64(&line, "turn", status->turn);
    json_close_object(&line);
    bool printed = print_json_line(&line);
    buf_free(&line);
    return printed ? 0 : EXIT_GANGWAY;
}

int drive_prompt(struct drive *drive, const struct agent_plan *plan, bool compact)
{
    gw_error *error = &drive->cli->error;
    gw_code code = compact ? gw_agent_compact(drive->agent, plan->prompt, error)
                           : gw_agent_prompt(drive->agent, plan->prompt, error);
    if (code == GW_ERR_CANCELLED)
        return 128 + cli_take_signal(drive->cli);
    if (code != GW_OK)
        return cli_report(drive->cli);
    const gw_agent_status *status = gw_agent_describe(drive->agent);
    if (plan->options.flags & GW_AGENT_DETACH)
        return say_detached(drive, status);
    drive->last_turn = status->turn;
    return drive_follow(drive);
}

int agent_run_once(struct cli *cli, gw_client *client, const char *box,
                   const struct agent_plan *plan)
{
    struct drive drive;
    if (!drive_open(&drive, cli, client, box, &plan->options))
        return cli_report(cli);
    int code = drive_prompt(&drive, plan, false);
    if (!drive.left_running && gw_agent_stop(drive.agent, &cli->error) != GW_OK && code == 0)
        code = cli_report(cli);
    drive_close(&drive);
    return code;
}
