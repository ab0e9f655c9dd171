/* `bridge` and `doctor`: tools for setting up. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/sandbox/commands.h"

#define ECHOED "gangway"

const struct option_spec bridge_options[] = {
    {"out", 'o', OPTION_TEXT, "FILE", "where to write it; - is stdout"},
    {"arch", 0, OPTION_TEXT, "x86_64|aarch64", "the machine that is to run it"},
    {0},
};

/* ---- bridge ---- */

/* Returns 0 or an errno value. An old file is unlinked, since a running one cannot be written. */
static int write_executable(const char *path, const void *data, size_t size)
{
    struct stat old;
    if (lstat(path, &old) == 0 && S_ISREG(old.st_mode) && unlink(path) != 0)
        return errno;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0777);
    if (fd < 0)
        return errno;
    int trouble = write_fully(fd, data, size) ? 0 : errno;
    return close(fd) != 0 && !trouble ? errno : trouble;
}

int command_bridge(struct cli *cli)
{
    size_t size;
    const void *executable = gw_bridge_executable(&size);
    const char *path = cli_text(cli, "out"), *machine = cli_text(cli, "arch");
    if (machine && gw_bridge_executable_for(machine, &executable, &size, &cli->error))
        return cli_report(cli);
    bool to_stdout = path && strcmp(path, "-") == 0;
    if (!path || (to_stdout && isatty(STDOUT_FILENO)))
        return cli_fail("say where to write the bridge, with --out FILE");
    int trouble = !to_stdout ? write_executable(path, executable, size)
                  : write_fully(STDOUT_FILENO, executable, size) ? 0
                                                                 : errno;
    return trouble ? cli_fail("cannot write the bridge to %s: %s", path, strerror(trouble)) : 0;
}

/* ---- doctor ---- */

static bool check_create(struct cli *cli)
{
    return cli_create_sandbox(cli, NULL, GW_SANDBOX_TEMPORARY) != NULL;
}

static bool check_echo(struct cli *cli)
{
    gw_view *view;
    gw_output *output;
    gw_job_options job = {.size = sizeof job, .shell = "echo " ECHOED "; command -v git >&2 || :"};
    if (gw_sandbox_view(cli_sandbox(cli), &view, &cli->error) ||
        gw_run(view, &job, NULL, 0, &output, &cli->error))
        return false;
    bool echoed = output->result->status == 0 && strcmp(output->out, ECHOED "\n") == 0;
    if (!echoed)
        set_error(&cli->error, GW_ERR_PROVIDER, "echo printed \"%.100s\" in the sandbox: %s",
                  output->out, output->result->message);
    else if (!strstr(output->err, "git"))
        cli_say("warning: the sandbox has no git, which a patch or a branch needs");
    gw_output_free(output);
    return echoed;
}

static bool check_destroy(struct cli *cli)
{
    return !gw_sandbox_destroy(cli_sandbox(cli), &cli->error);
}

static const struct doctor_check {
    const char *name, *description;
    bool (*run)(struct cli *cli);
} checks[] = {
    {"create", "create a sandbox, launch the bridge and connect", check_create},
    {"echo", "run echo through the bridge", check_echo},
    {"destroy", "destroy the sandbox", check_destroy},
};

static int print_check(const struct cli *cli, const struct doctor_check *check, bool passed,
                       uint64_t ms)
{
    if (!cli_has(cli, "json"))
        return print_line("%-6s  %s (%" PRIu64 " ms)", passed ? "ok" : "failed", check->description,
                          ms);
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "check", check->name);
    json_put_bool(&json, "ok", passed);
    json_put_u64(&json, "ms", ms);
    json_put_text(&json, "error", passed ? NULL : cli->error.message);
    json_close_object(&json);
    return print_json_and_free(&json);
}

int command_doctor(struct cli *cli)
{
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        uint64_t began = cli_now_ms();
        bool passed = checks[i].run(cli);
        int status = print_check(cli, &checks[i], passed, cli_now_ms() - began);
        if (!passed || status)
            return passed ? status : cli_report(cli);
    }
    return 0;
}
