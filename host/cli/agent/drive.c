#include "host/cli/agent/drive.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/box/box.h"
#include "host/cli/box/expiry.h"

#define EVENTS_AT_ONCE 256 /* before stdin gets a turn */

struct agent_view agent_view_of(const struct cli *cli)
{
    return (struct agent_view){.style = cli_has(cli, "json") ? VIEW_JSON : VIEW_TURN,
                               .verbose = cli_has(cli, "verbose")};
}

bool drive_open(struct drive *drive, struct cli *cli, gw_client *client, const char *box,
                const gw_agent_options *options)
{
    *drive = (struct drive){
        .cli = cli,
        .box = box,
        .view = agent_view_of(cli),
        .input = input_kind_of(cli),
        .total.cost_usd = -1,
    };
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
    buf_free(&drive->lines.unread);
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
        finish(drive, stdout_failure());
    } else if (event->type == GW_EVENT_TURN_END) {
        drive->saw_end = true;
        drive->turns++;
        add_to_total(&drive->total, event->usage);
        drive->code = drive->signal ? 128 + drive->signal : gw_outcome_exit_code(event->outcome);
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
        finish(drive, GW_EXIT_WAITING);
    } else if (drive->input != INPUT_JSON && !*drive->asking &&
               request->type == GW_EVENT_APPROVAL_REQUEST) {
        if (drive->prompting)
            fputc('\n', stderr);
        drive->prompting = false;
        ask_person(request);
        snprintf(drive->asking, sizeof drive->asking, "%s", request->id);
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
    } else if (!drive->open_ended && !drive->saw_end && status->turn) {
        finish(drive, cli_fail("the session %s has no turn to show: its last has ended, but how is "
                               "unknown, since the "
                               "journal of its latest CLI does not hold that; give it a prompt",
                               status->session));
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

/* Lines that a signal overtakes are dropped. */
static void read_input(struct drive *drive)
{
    size_t len;
    if (!lines_read(&drive->lines)) {
        finish(drive, EXIT_GANGWAY);
        return;
    }
    for (const char *line; (line = lines_next(&drive->lines, &len));) {
        if (drive->done || cli_pending_signal())
            continue;
        keep_sandbox_alive(drive, true);
        take_line(drive, line, len);
    }
    if (!drive->lines.has_ended)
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

int print_detached(bool json, const char *session, uint64_t turn)
{
    if (!json)
        return print_line("%s", session);
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "type", "detached");
    json_put_text(&line, "session", session);
    json_put_u64(&line, "turn", turn);
    json_close_object(&line);
    return print_json_and_free(&line);
}

static int say_detached(struct drive *drive, const gw_agent_status *status)
{
    cli_say("turn %" PRIu64 " is running; for its answer: gangway wait %s %s", status->turn,
            drive->box, status->session);
    cli_say_deadline(drive->cli);
    return print_detached(drive->view.style == VIEW_JSON, status->session, status->turn);
}

int drive_prompt(struct drive *drive, const struct agent_plan *plan, bool compact)
{
    gw_error *error = &drive->cli->error;
    gw_code code =
        compact ? gw_agent_compact(drive->agent, plan->prompt, error)
                : gw_agent_prompt_with_images(drive->agent, plan->prompt, plan->images, error);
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
