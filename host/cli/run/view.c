/* A task's events, as a person or a program reads them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/base/flag_names.h"
#include "host/cli/box/box.h"
#include "host/cli/box/expiry.h"
#include "host/cli/run/run.h"

static bool is_json(const struct cli_run *run)
{
    return run->view.style == VIEW_JSON;
}

static void print_json(struct cli_run *run, const char *json)
{
    int status = is_json(run) && json && !run->stdout_status ? print_json_text(json) : 0;
    if (status)
        run_lose_stdout(run, status);
}

static void print_json_buf(struct cli_run *run, struct buf *json)
{
    json_close_object(json);
    if (json->failed)
        run_lose_stdout(run, cli_fail("out of memory"));
    print_json(run, json->data);
    buf_free(json);
}

static void show_agent_event(struct cli_run *run, const gw_event *event)
{
    run->saw_end |= event->type == GW_EVENT_TURN_END;
    if (!(is_json(run) && run->stdout_status) && !agent_view_show(&run->view, event))
        run_lose_stdout(run, stdout_failure());
}

/* ---- Steps ---- */

/* If it cannot be printed, the file stays. */
static void print_spool(struct cli_run *run)
{
    char chunk[64 * KIB];
    ssize_t len = -1;
    int fd = run->stdout_status ? -1 : open(run->spool.data, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && (len = read(fd, chunk, sizeof chunk)) > 0 && print_patch(chunk, (size_t)len))
        continue;
    if (len != 0)
        run_lose_stdout(run, stdout_failure());
    if (fd >= 0)
        close(fd);
    run->is_spool_printed = len == 0;
}

static void show_patch(struct cli_run *run, const char *path)
{
    struct stat file;
    if (run->spool.len && run->may_patch_again)
        return;
    if (run->spool.len)
        print_spool(run);
    if (!run->is_spool_printed && cli_has(run->cli, "patch") && stat(path, &file) == 0)
        say_patch_written(path, (uint64_t)file.st_size);
}

static void show_step_start(struct cli_run *run, const gw_task_event *event)
{
    run->metering = meter_start(&run->meter, 0);
    if (event->text)
        cli_say("%s: %s", gw_step_name(event->step), event->text);
}

static void show_step_end(struct cli_run *run, const gw_task_event *event)
{
    meter_clear(&run->meter);
    run->is_pulled |= event->step == GW_STEP_PULL && !event->failed;
    if (event->step == GW_STEP_SAVE)
        run->is_unsaved = event->failed;
    if (event->failed)
        return;
    if (event->step == GW_STEP_CREATE)
        buf_add_text(&run->sandbox, event->text);
    else if (event->step == GW_STEP_PUSH)
        say_pushed(&run->meter, event->text);
    else if (event->step == GW_STEP_PATCH)
        show_patch(run, event->text);
    else if (event->step == GW_STEP_CLONE)
        cli_say("cloned, at %.12s", event->text);
    else if (event->step == GW_STEP_BRANCH && event->text)
        cli_say("the work is on the branch %s", event->text);
    else if (event->step == GW_STEP_PULL)
        meter_summarise(&run->meter, "pulled");
    else if (event->step == GW_STEP_SAVE)
        cli_say("saved; `gangway replay %s` shows it again", event->text);
}

/* ---- The result ---- */

static void show_detached(struct cli_run *run, const gw_task_result *result)
{
    cli_say("turn %" PRIu64 " is running; for its answer: gangway wait %s %s", result->turn,
            result->sandbox, result->session);
    int status =
        run->stdout_status ? 0 : print_detached(is_json(run), result->session, result->turn);
    if (status)
        run_lose_stdout(run, status);
}

/* For a turn that ended under an earlier process. */
static void show_earlier_turn(struct cli_run *run, const gw_task_result *result)
{
    bool failed = result->error && !result->code;
    const gw_event end = {
        .type = GW_EVENT_TURN_END,
        .turn = result->turn,
        .text = result->text,
        .text_len = result->text_len,
        .usage = result->usage,
        .failed = failed,
        .error = failed ? result->error : NULL,
    };
    show_agent_event(run, &end);
}

static void say_how_to_go_on(struct cli_run *run, const gw_task_result *result)
{
    struct cli *cli = run->cli;
    const char *name = result->sandbox, *push = cli_text(cli, "push");
    bool is_left = result->session && (result->exit_code >= GW_EXIT_WAITING ||
                                       strcmp(result->outcome, "detached") == 0);
    char which[KIB] = ""; /* of the sandbox's projects */
    if (result->project)
        (void)snprintf(which, sizeof which, " --project %s", result->project);
    if (result->unfinished)
        cli_say("the task is not finished: the same command%s continues it",
                cli_has(cli, "redo") ? " without --redo" : "");
    else if (is_left && result->code == GW_ERR_UNSUPPORTED)
        cli_say("the rest is still in the sandbox; the warnings above say how to get it, and BOX "
                "is %s%s",
                name, which);
    else if (is_left && push && (cli_has(cli, "branch") || gw_is_git_url(push)))
        cli_say("the result is still in the sandbox: `gangway diff %s%s` prints it, and `gangway "
                "pull %s %s%s --branch NAME` makes a branch of it",
                name, which, name, gw_is_git_url(push) ? "URL" : push, which);
    else if (is_left && push)
        cli_say("the result is still in the sandbox: `gangway diff %s%s` prints it, and `gangway "
                "pull %s %s%s` brings it back",
                name, which, name, push, which);
    else if (result->session && result->exit_code > GW_EXIT_WAITING)
        cli_say("the run is still in the sandbox: `gangway logs %s %s` shows it", name,
                result->session);
    if (run->is_unsaved)
        cli_say("the recording was not saved: `gangway save %s FILE` writes it", name);
    if (result->folder)
        cli_say("the folder %s is kept; `gangway clean %s %s` removes it", result->folder, name,
                result->folder);
    else
        cli_say("sandbox %s is kept; `gangway destroy %s` ends it", name, name);
    if (cli_open_sandbox(cli, name))
        cli_say_deadline(cli);
}

static void say_what_became_of_it(struct cli_run *run, const gw_task_result *result)
{
    bool is_cancelled = result->exit_code > EXIT_SIGNALED;
    if (result->saved)
        cli_say(
            "this is the saved result of the task %s, which exited with %d; --redo runs it again",
            cli_text(run->cli, "name"), result->exit_code);
    if (result->code)
        cli_fail("%s%s", result->error,
                 strcmp(result->outcome, "unknown") == 0 ? "; --redo runs it again from the start"
                                                         : "");
    if (result->out_of_memory && !result->saved && !cli_has(run->cli, "dir"))
        cli_say("on E2B: `gangway template build big --memory 4096`, and then "
                "--template big");
    if (is_cancelled && (result->patch || result->branch) && !result->unfinished)
        cli_say("interrupted, so the %s holds the work as far as it had come%s",
                result->patch ? "patch" : "branch",
                cli_has(run->cli, "pull") && !run->is_pulled ? ", and nothing was pulled" : "");
    if (!result->patch && !run->spool.len && cli_has(run->cli, "patch") &&
        access(cli_text(run->cli, "patch"), F_OK) == 0)
        cli_say("no patch was written, so %s is an earlier one", cli_text(run->cli, "patch"));
    if (result->kept && !result->saved)
        say_how_to_go_on(run, result);
}

static void put_error(struct buf *line, const char *message)
{
    gw_error error;
    (void)snprintf(error.message, sizeof error.message, "%s", message);
    name_flags(error.message);
    json_put_text(line, "error", error.message);
}

/* The file that a printed patch passed through is gone. */
static void print_result(struct cli_run *run, const gw_task_result *result)
{
    struct json_doc doc = {0};
    struct buf line = {0};
    json_open_object(&line, NULL);
    JSON_EACH_MEMBER (key, json_parse(&doc, result->json, strlen(result->json), JSON_DEPTH_MAX))
        if (result->code && json_is(key, "error"))
            put_error(&line, result->error);
        else if (!(run->is_spool_printed && json_is(key, "patch")))
            json_put_value(&line, json_text(key), json_next(key));
    line.failed |= doc.error != NULL;
    print_json_buf(run, &line);
    json_doc_free(&doc);
}

static void show_result(struct cli_run *run, const gw_task_result *result)
{
    if (strcmp(result->outcome, "detached") == 0)
        show_detached(run, result);
    else if (result->usage && !run->saw_end && !is_json(run))
        show_earlier_turn(run, result);
    if (run->spool.len && run->may_patch_again && result->patch) {
        run->may_patch_again = false;
        show_patch(run, result->patch);
    }
    say_what_became_of_it(run, result);
    if (is_json(run))
        print_result(run, result);
    if (run->spool.len && (run->is_spool_printed || !result->patch))
        (void)unlink(run->spool.data);
}

int run_show_failure(struct cli_run *run)
{
    const gw_error *error = &run->cli->error;
    int status = cli_report(run->cli);
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "type", "result");
    json_put_text(&line, "outcome", "error");
    json_put_i64(&line, "exit_code", status);
    json_put_bool(&line, "failed", true);
    json_put_text(&line, "code", gw_code_name(error->code));
    put_error(&line, error->message);
    print_json_buf(run, &line);
    return status;
}

/* ---- Any event ---- */

static void show_reply(struct cli_run *run, const gw_task_event *event)
{
    struct json_doc doc = {0};
    if (event->failed && event->json && !is_json(run))
        cli_say("%s",
                json_text_or(
                    json_get(json_parse(&doc, event->json, strlen(event->json), 2), "error"), ""));
    json_doc_free(&doc);
    print_json(run, event->json);
}

void run_show(struct cli_run *run, const gw_task_event *event)
{
    if (event->type != GW_TASK_AGENT)
        agent_view_break(&run->view);
    switch (event->type) {
    case GW_TASK_STEP_START:
        print_json(run, event->json);
        show_step_start(run, event);
        break;
    case GW_TASK_STEP_END:
        show_step_end(run, event);
        print_json(run, event->json);
        break;
    case GW_TASK_OUTPUT:
        (void)write_fully(STDERR_FILENO, event->text, event->text_len);
        break;
    case GW_TASK_PROGRESS:
        run->metering.on_progress(run->metering.user, event->progress);
        break;
    case GW_TASK_CHANGE:
        run->metering.on_change(run->metering.user, event->change);
        break;
    case GW_TASK_AGENT:
        show_agent_event(run, event->agent);
        break;
    case GW_TASK_REPLY:
        show_reply(run, event);
        break;
    case GW_TASK_LOG:
        meter_clear(&run->meter);
        cli_say("%s%s", event->level == GW_LOG_WARNING ? "warning: " : "", event->text);
        break;
    case GW_TASK_RESULT:
        show_result(run, event->result);
        break;
    default:
        break;
    }
}
