/* The table of the debugging commands, and `gangway save`. */
#include "host/cli/debug/debug.h"

#include <string.h>
#include <sys/stat.h>

#include "host/cli/box/box.h"

static bool is_file(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

bool open_box_or_file(struct cli *cli, gw_client **client, gw_recording **recording)
{
    const char *place = cli->args[0];
    bool is_path = !is_bridge_url(place) && strpbrk(place, "./"); /* no sandbox's name has these */
    *recording = NULL;
    *client = is_path || !cli_follow_guest(cli) ? NULL : cli_connect(cli, cli->args[0]);
    if (!*client && (is_path || (!cli_sandbox(cli) && is_file(place))))
        gw_recording_open(place, recording, &cli->error);
    return *client || *recording;
}

static int save_to(struct cli *cli, gw_client *client, const char *name, const char *path)
{
    char **secrets = cli_secrets(cli);
    const gw_save_options options = {.size = sizeof options,
                                     .secrets = (const char *const *)secrets};
    bool is_saved = secrets && gw_save(client, name, path, &options, &cli->error) == GW_OK;
    cli_secrets_free(secrets);
    if (!is_saved)
        return cli_report(cli);
    cli_say("saved; `gangway replay %s` shows it again", path);
    return 0;
}

static int save(struct cli *cli)
{
    if (strcmp(cli->args[cli->arg_count - 1], "-") == 0)
        return cli_fail(
            "a recording cannot go to stdout; name a file, or write ./- for one named -");
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client)
        return cli_report(cli);
    cli_catch_signals(cli);
    return save_to(cli, client, cli->arg_count == 3 ? cli->args[1] : NULL,
                   cli->args[cli->arg_count - 1]);
}

const struct command debug_commands[] = {
    {
        .name = "why",
        .usage = "BOX|FILE [JOB]",
        .summary = "Say what a job or a session is waiting for, or how it ended",
        .details = "Without JOB it takes the newest session or job that is running, or else the "
                   "one that\nended last. The run is not disturbed. Of a recording, it says what "
                   "was so when that\nwas saved.",
        .examples = "gangway why box\ngangway why box build --json\ngangway why ./run.gwr",
        .min_args = 1,
        .max_args = 2,
        .options = {mask_options, settings_option, json_option},
        .run = why_command,
    },
    {
        .name = "save",
        .usage = "BOX [JOB] FILE",
        .summary = "Write a job, a session or all of a sandbox's jobs as a recording",
        .details = "The secrets that this process knows are masked: the sandbox's tokens, and "
                   "variables whose\nnames suggest one, here or in an --env-file. The run is not "
                   "disturbed.",
        .examples = "gangway save box claude run.gwr\n"
                    "gangway save box all.gwr --env-file .env --mask CUSTOMER_ID",
        .min_args = 2,
        .max_args = 3,
        .options = {mask_options, settings_option},
        .run = save,
    },
    {
        .name = "replay",
        .usage = "FILE [JOB]",
        .summary = "Show a recording again, with no sandbox",
        .details = "Nothing is run. Exits 1 if the file is cut short or damaged, after showing all "
                   "that is sound.",
        .examples = "gangway replay run.gwr\ngangway replay run.gwr --speed 4 --max-pause 2s\n"
                    "gangway replay run.gwr claude --json\n"
                    "gangway replay run.gwr --format atif > trajectory.json",
        .min_args = 1,
        .max_args = 2,
        .options = {replay_options, json_option},
        .run = replay_command,
    },
    {
        .name = "inspect",
        .usage = "BOX|FILE|DIR [JOB]",
        .summary = "Watch a sandbox, a recording or a batch in the browser",
        .details =
            "Serves a page on loopback that shows each session turn by turn, with its tool calls,\n"
            "times and diffs, and why it is waiting. The sandbox's owner can also answer\n"
            "approvals, prompt, interrupt and undo there. The address works once. JOB is the\n"
            "session or job to show first; with --html, the only one to write. Secrets are masked\n"
            "as in a recording.\n"
            "DIR is a batch's folder, running or finished. It opens as a table of the attempts,\n"
            "with each one's run and diff.",
        .examples = "gangway inspect dev\n"
                    "gangway inspect run.gwr\n"
                    "gangway inspect ./results\n"
                    "gangway inspect dev claude --html report.html",
        .min_args = 1,
        .max_args = 2,
        .options = {inspect_options, mask_options, settings_option, json_option},
        .run = inspect_command,
    },
    {0},
};
