/* `gangway inspect`: a sandbox, a recording or a batch in the browser, served or as one file. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/agent/options.h"
#include "host/cli/base/flag_names.h"
#include "host/cli/box/box.h"
#include "host/cli/debug/debug.h"
#include "host/inspector/batch/report.h"
#include "host/inspector/saved_page.h"
#include "host/inspector/server.h"
#include "protocol/disk/draft.h"

const struct option_spec inspect_options[] = {
    {"html", 0, OPTION_TEXT, "OUT", "write the page and its data as one file, and serve nothing"},
    {"listen", 0, OPTION_NUMBER, "PORT", "serve on this port of 127.0.0.1, not on any free one"},
    {0},
};

/* ---- Serving ---- */

static int print_address(const struct cli *cli, const char *address, bool is_first)
{
    struct buf line = {0};
    if (cli_has(cli, "json")) {
        json_open_object(&line, NULL);
        json_put_text(&line, "url", address);
        json_close_object(&line);
    } else {
        cli_say(is_first ? "open this address, which works once. Ctrl-C stops serving it."
                         : "it was opened, and that browser stays in. For another browser:");
        buf_add_text(&line, address);
    }
    /* A script may have read the first line and closed the pipe. */
    bool is_printed = buf_add_char(&line, '\n') && write_fully(STDOUT_FILENO, line.data, line.len);
    int status = is_printed || !is_first ? 0 : stdout_failure();
    buf_free(&line);
    return status;
}

static int announce(const struct cli *cli, const struct inspector *inspector, struct buf *announced)
{
    struct buf address = {0};
    inspector_put_address(inspector, &address);
    if (cli->args[1])
        buf_printf(&address, "&job=%s", cli->args[1]);
    bool is_new = !address.failed && strcmp(address.data, buf_text(announced)) != 0;
    int status = is_new ? print_address(cli, address.data, announced->len == 0) : 0;
    buf_free(announced);
    *announced = address;
    return status;
}

static int serve_until_stopped(struct cli *cli, struct subject *subject)
{
    struct inspector *inspector;
    struct buf announced = {0};
    uint16_t port = (uint16_t)cli_number(cli, "listen", 0);
    gw_code code = inspector_start(cli->loop, subject, port, &inspector, &cli->error);
    int status = 0;
    while (code == GW_OK && !cli_take_signal(cli) &&
           !(status = announce(cli, inspector, &announced)))
        code = inspector_step(inspector, &cli->error);
    inspector_stop(inspector);
    buf_free(&announced);
    return code == GW_OK ? status : cli_report(cli);
}

/* The page prompts as `gangway agent BOX` would: with this command's variables, and its ledger. */
static int serve(struct cli *cli, struct subject *subject)
{
    if (!subject->client)
        return serve_until_stopped(cli, subject);
    struct agent_plan plan = {0};
    char *ledger = NULL;
    bool is_ready =
        agent_plan_read_variables(cli, &plan) && find_ledger(cli, cli->args[0], &ledger);
    struct actions actions = {
        .provider = box_provider_options(cli),
        .credentials = plan.options.credentials,
        .ledger = ledger,
        .reword = name_flags,
    };
    if ((subject->sandbox = cli_sandbox(cli))) {
        subject->provider = cli_provider(cli);
        actions.box = cli->args[0];
    } else {
        actions.bridge = (gw_client_options){.size = sizeof actions.bridge,
                                             .url = cli->args[0],
                                             .token = cli_bridge_token(cli),
                                             .give_up_ms = actions.provider.give_up_ms};
    }
    subject->actions = &actions;
    int status = is_ready ? serve_until_stopped(cli, subject) : cli_report(cli);
    subject->actions = NULL;
    actions_end(&actions);
    agent_plan_free(&plan);
    free(ledger);
    return status;
}

/* ---- One file ---- */

static int cannot_write(const char *path)
{
    return cli_fail("cannot write %s: %s", path, strerror(errno));
}

static gw_code fill_page(struct cli *cli, struct subject *subject, FILE *file)
{
    return subject->batch ? batch_report_write(subject->batch, file, &cli->error)
                          : saved_page_write(subject, cli->args[1], file, &cli->error);
}

/* Closes the file. */
static int write_page(struct cli *cli, struct subject *subject, FILE *file, const char *path)
{
    if (!file)
        return cannot_write(path);
    gw_code code = fill_page(cli, subject, file);
    bool is_written = !ferror(file);
    is_written &= fclose(file) == 0;
    return code ? cli_report(cli) : is_written ? 0 : cannot_write(path);
}

/* What is there is replaced only by a whole page. */
static int replace_with_page(struct cli *cli, struct subject *subject, const char *path)
{
    struct drafting drafting = {0};
    struct draft draft;
    struct fault fault;
    int status = draft_open(&draft, &drafting, path, S_IRUSR | S_IWUSR, DRAFT_EXACT, &fault)
                     ? write_page(cli, subject, draft_stream(&draft), path)
                     : cli_fail("%s", fault.message);
    if (status == 0 && !draft_commit(&draft, NULL, &fault))
        status = cli_fail("%s", fault.message);
    draft_close(&draft);
    return status;
}

static int save_page(struct cli *cli, struct subject *subject, const char *path)
{
    struct stat target, source;
    if (strcmp(path, "-") == 0) /* main() reports a failure to write */
        return fill_page(cli, subject, stdout) ? cli_report(cli) : 0;
    if (subject->recording && stat(path, &target) == 0 && stat(cli->args[0], &source) == 0 &&
        target.st_dev == source.st_dev && target.st_ino == source.st_ino)
        return cli_fail("%s is the recording itself; give --html another name", path);
    if (lstat(path, &target) == 0 && !S_ISREG(target.st_mode))
        return write_page(cli, subject, fopen(path, "w"), path);
    return replace_with_page(cli, subject, path);
}

/* ---- The command ---- */

static bool has_job(struct cli *cli, struct subject *subject, const char *name)
{
    const gw_job_list *jobs;
    if (subject_list(subject, &jobs, &cli->error))
        return false;
    for (size_t i = 0; i < jobs->count; i++) {
        if (job_goes_by(jobs->jobs[i], name))
            return true;
    }
    return !name ||
           set_error(&cli->error, GW_ERR_NOT_FOUND,
                     "%s has no job or session named %s; leave the name out to see them all",
                     subject->name, name);
}

static bool open_subject(struct cli *cli, struct subject *subject, gw_recording **recording)
{
    if (!open_box_or_file(cli, &subject->client, recording))
        return false;
    const char *slash = *recording ? strrchr(cli->args[0], '/') : NULL;
    subject->name =
        slash ? slash + 1 : cli->args[0]; /* the page may be passed on, but not the path */
    subject->recording = *recording;
    return true;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int inspect_batch(struct cli *cli, const char *out)
{
    if (cli->args[1])
        return cli_fail(
            "a batch's folder takes no JOB; for one attempt, name its ID/NUMBER/run.gwr");
    char **secrets = cli_secrets(cli);
    if (!secrets)
        return cli_report(cli);
    struct batch_folder folder;
    struct subject subject = {.batch = &folder};
    bool is_open = batch_folder_open(&folder, cli->args[0], (const char *const *)secrets,
                                     &cli->error) == GW_OK &&
                   (out || (folder.provider = cli_provider(cli)));
    cli_catch_signals(cli);
    int status = !is_open ? cli_report(cli)
                 : out    ? save_page(cli, &subject, out)
                          : serve(cli, &subject);
    batch_folder_close(&folder);
    cli_secrets_free(secrets);
    return status;
}

int inspect_command(struct cli *cli)
{
    const char *out = cli_text(cli, "html");
    if (out && (cli_has(cli, "listen") || cli_has(cli, "json")))
        return cli_fail("--html serves nothing, so it takes neither --listen nor --json");
    if (cli_number(cli, "listen", 0) > UINT16_MAX)
        return cli_fail("--listen needs a port, from 1 to 65535");

    struct subject subject = {0};
    gw_recording *recording;
    bool is_open = open_subject(cli, &subject, &recording);
    if (!is_open && !cli_sandbox(cli) && is_folder(cli->args[0]))
        return inspect_batch(cli, out);
    char **secrets = is_open ? cli_secrets(cli) : NULL;
    subject.secrets = (const char *const *)secrets;
    cli_catch_signals(cli);
    int status = !secrets || !has_job(cli, &subject, cli->args[1]) ? cli_report(cli)
                 : out                                             ? save_page(cli, &subject, out)
                                                                   : serve(cli, &subject);
    subject_free(&subject);
    gw_recording_close(recording);
    cli_secrets_free(secrets);
    return status;
}
