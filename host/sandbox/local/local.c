#include "host/sandbox/local/local.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/core/child.h"
#include "host/core/timing.h"
#include "host/sandbox/create.h"
#include "host/sandbox/executable.h"
#include "host/sandbox/listing.h"
#include "host/sandbox/network.h"
#include "protocol/wire/wire.h"

#define LAUNCH_ATTEMPTS 3
#define RIVAL_WAIT_MS   200

extern char **environ;

struct bridge_files {
    char program[PATH_MAX], state[PATH_MAX];
};

/* The paths are absolute, since the bridge starts in another directory. */
static gw_code find_files(const gw_sandbox *sandbox, struct bridge_files *files, gw_error *error)
{
    char home[PATH_MAX];
    if (!realpath(sandbox->provider->home, home))
        return fail_errno(error, errno, "cannot use %s", sandbox->provider->home);
    gw_code code = store_path(home, sandbox->saved.name, "gangway-bridge", files->program, error);
    return code ? code : store_path(home, sandbox->saved.name, "bridge", files->state, error);
}

static bool is_set_in(const char *const *env, const char *variable)
{
    size_t len = strcspn(variable, "=") + 1;
    for (; *env; env++)
        if (strncmp(*env, variable, len) == 0)
            return true;
    return false;
}

static bool gather_env(struct string_list *env, const char *const *own)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (create_inherits(*variable) && !is_set_in(own, *variable) &&
            !string_list_add(env, *variable))
            return false;
    return string_list_add_all(env, own);
}

/* Runs `gangway-bridge VERB --state DIR`, with the hash of `token` if that is not NULL. */
static gw_code command_bridge(const gw_sandbox *sandbox, const char *verb, const char *token,
                              struct child *child, gw_error *error)
{
    struct bridge_files files;
    char hash[SHA256_HEX_LEN + 1] = "";
    gw_code code = find_files(sandbox, &files, error);
    if (code)
        return code;
    child->status = BRIDGE_EXIT_NOT_RUNNING;
    if (access(files.program, F_OK) != 0)
        return GW_OK;
    if (token)
        token_hash(token, hash);

    const char *argv[] = {
        files.program, verb, "--state", files.state, token ? "--token-sha256" : NULL, hash, NULL};
    code = child_run(child, sandbox->provider->loop, "/", argv, NO_STRINGS, error);
    if (code || child->status == 0 || child->status == BRIDGE_EXIT_NOT_RUNNING)
        return code;
    return fail(error, GW_ERR_IO, "`gangway-bridge %s` failed for sandbox %s: %s", verb,
                sandbox->saved.name, buf_text(&child->output));
}

static gw_code launch(gw_sandbox *sandbox, uint16_t port, bool replaces, struct child *child,
                      gw_error *error)
{
    const struct saved *saved = &sandbox->saved;
    struct bridge_files files;
    gw_code code;
    if ((code = find_files(sandbox, &files, error)) ||
        (code = executable_install_here(files.program, error)))
        return code;

    char hash[SHA256_HEX_LEN + 1], digits[8];
    token_hash(saved->token, hash);
    (void)snprintf(digits, sizeof digits, "%u", port);
    /* clang-format off */
    const char *argv[] = {files.program, "--daemon", "--port", digits, "--bind", "127.0.0.1",
                          "--state", files.state, "--token-sha256", hash,
                          replaces ? "--replace" : NULL, NULL};
    /* clang-format on */
    struct string_list env = {0};
    code = gather_env(&env, string_list_items(&saved->env))
               ? child_run(child, sandbox->provider->loop, saved->directory, argv,
                           string_list_items(&env), error)
               : fail_no_memory(error);
    string_list_free(&env);
    return code;
}

/* Takes the port and the pid from what a launch or `status` printed. */
static gw_code note_bridge(gw_sandbox *sandbox, const struct child *child, gw_error *error)
{
    struct bridge_report report;
    if (child->status != 0 || !bridge_report_read(&report, buf_text(&child->output)))
        return fail(error, GW_ERR_BRIDGE_DOWN, "the local bridge did not start: %s",
                    text_or(child->output.data, "it printed nothing"));
    sandbox->saved.ports[0] = report.port;
    sandbox->saved.pid = report.pid;
    sandbox->revived = true;
    /* Where a full disk keeps this from being saved, each later command joins the bridge anew. */
    gw_code code = handle_save(sandbox, error);
    return code == GW_ERR_DISK_FULL && sandbox->saved.ready ? GW_OK : code;
}

static gw_code join_or_launch(gw_sandbox *sandbox, uint16_t port, struct child *child,
                              gw_error *error)
{
    gw_code code = command_bridge(sandbox, "authorize", sandbox->saved.token, child, error);
    if (code)
        return code;
    if (child->status == 0)
        return command_bridge(sandbox, "status", NULL, child, error);
    code = launch(sandbox, port, false, child, error);
    if (!code && child->status == 0)
        handle_tell_of_launch(sandbox);
    return code;
}

/* The old token may have been shown to whatever took the dead bridge's port, so it is replaced.
 * A launch fails if another process has just made one, or if the old port is taken. */
static gw_code local_revive(gw_sandbox *sandbox, gw_error *error)
{
    struct child child = {.title = "the local bridge"};
    gw_token token;
    gw_code code = gw_token_new(&token, error);
    if (!code && !text_set(&sandbox->saved.token, token.secret))
        code = fail_no_memory(error);
    for (int attempt = 1; !code; attempt++) {
        code = join_or_launch(sandbox, attempt == 1 ? sandbox->saved.ports[0] : 0, &child, error);
        if (code || child.status == 0 || attempt == LAUNCH_ATTEMPTS)
            break;
        code = wait_for(sandbox->provider->loop, RIVAL_WAIT_MS, false, error);
    }
    if (!code)
        code = note_bridge(sandbox, &child, error);
    buf_free(&child.output);
    return code;
}

/* The port is never free meanwhile, so the token stays, and attached commands carry on. */
static gw_code local_replace(gw_sandbox *sandbox, gw_error *error)
{
    struct child child = {.title = "the local bridge"};
    gw_code code = launch(sandbox, sandbox->saved.ports[0], true, &child, error);
    if (!code)
        code = note_bridge(sandbox, &child, error);
    buf_free(&child.output);
    return code;
}

static gw_code local_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    struct executable bridge;
    if (network_restricts(options->network))
        return fail(error, GW_ERR_UNSUPPORTED,
                    "a local sandbox cannot have a network policy; that takes E2B or bwrap");
    if (!string_list_add_all(&sandbox->saved.env, options->env))
        return fail_no_memory(error);
    return executable_for_here(&bridge, error);
}

static gw_code make_directory(gw_sandbox *sandbox, const char *wanted, gw_error *error)
{
    char scratch[PATH_MAX], path[PATH_MAX];
    struct stat status;
    gw_code code = store_path(sandbox->provider->home, sandbox->saved.name, "work", scratch, error);
    if (code)
        return code;
    wanted = text_or(wanted, scratch);
    if ((mkdir(wanted, 0777) != 0 && errno != EEXIST) || !realpath(wanted, path) ||
        stat(path, &status) != 0)
        return fail_errno(error, errno, "cannot use %s as the working directory", wanted);
    if (!S_ISDIR(status.st_mode))
        return fail_errno(error, ENOTDIR, "cannot use %s as the working directory", wanted);
    return text_set(&sandbox->saved.directory, path) ? GW_OK : fail_no_memory(error);
}

/* A creator that was killed may have left a bridge running. */
static gw_code launch_first(gw_sandbox *sandbox, gw_error *error)
{
    struct bridge_files files;
    struct child child = {.title = "the local bridge"};
    gw_code code = find_files(sandbox, &files, error);
    sandbox->state = STATE_BRIDGE_DOWN;
    if (!code && access(files.program, F_OK) == 0)
        return local_revive(sandbox, error);
    if (!code && !(code = launch(sandbox, sandbox->saved.ports[0], false, &child, error)))
        code = note_bridge(sandbox, &child, error);
    buf_free(&child.output);
    return code;
}

static gw_code local_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    gw_code code;
    if (create_asks_for_e2b(options))
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "a local sandbox has no template, lifetime or public ports; those settings are "
                 "ignored");
    if ((code = make_directory(sandbox, options->directory, error)) ||
        (code = launch_first(sandbox, error)) || (code = handle_connect(sandbox, error)))
        return code;

    loop_log(sandbox->provider->loop, GW_LOG_WARNING,
             "a local sandbox is no isolation: its jobs run on this machine as you, in %s",
             sandbox->saved.directory);
    return create_run_setup(sandbox, options->setup, error);
}

static gw_code local_locate(gw_sandbox *sandbox, uint16_t port, gw_error *error)
{
    bool set =
        port ? text_printf(&sandbox->url, "http://127.0.0.1:%u", port)
             : text_printf(&sandbox->url, "ws://127.0.0.1:%u" WIRE_PATH, sandbox->saved.ports[0]);
    return set ? GW_OK : fail_no_memory(error);
}

/* A bridge that has come back by itself has another pid. */
static gw_code local_refresh(gw_sandbox *sandbox, gw_error *error)
{
    struct child child = {.title = "the local bridge"};
    struct bridge_report report;
    gw_code code = command_bridge(sandbox, "status", NULL, &child, error);
    if (!code)
        sandbox->state = child.status == 0 ? STATE_RUNNING : STATE_BRIDGE_DOWN;
    if (!code && child.status == 0 && bridge_report_read(&report, buf_text(&child.output)) &&
        report.port == sandbox->saved.ports[0])
        sandbox->saved.pid = report.pid;
    buf_free(&child.output);
    return code;
}

static bool is_alive(uint64_t pid)
{
    return (pid_t)pid > 0 && kill((pid_t)pid, 0) == 0;
}

/* Once the bridge is dead, its port may be anyone's. */
static gw_code local_approach(gw_sandbox *sandbox, gw_error *error)
{
    enum state state = sandbox->state;
    if (!is_alive(sandbox->saved.pid))
        (void)local_refresh(sandbox, NULL);
    sandbox->state = state;
    return is_alive(sandbox->saved.pid) ? GW_OK : handle_fail_bridge_down(sandbox, error);
}

/* On loopback, a refused connection is no passing trouble. */
static enum verdict local_judge(void *sandbox, const struct refusal *refusal, gw_error *error)
{
    if (refusal->kind != REFUSAL_NOBODY_LISTENS)
        return VERDICT_DEFAULT;
    handle_fail_bridge_down(sandbox, error);
    return VERDICT_FATAL;
}

static gw_code local_attend(gw_sandbox *sandbox, gw_error *error)
{
    (void)error;
    sandbox->client->judge = local_judge;
    sandbox->client->judge_user = sandbox;
    return GW_OK;
}

static gw_code local_stop(gw_sandbox *sandbox, gw_error *error)
{
    struct child child = {.title = "the local bridge"};
    gw_code code = command_bridge(sandbox, "stop", NULL, &child, error);
    buf_free(&child.output);
    return code;
}

static bool local_is_complete(const struct saved *saved)
{
    return saved->port_count > 0;
}

const struct sandbox_kind local_kind = {
    .id = GW_SANDBOX_LOCAL,
    .name = "local",
    .runs_in_store = true,
    .is_complete = local_is_complete,
    .list = listing_refresh,
    .plan = local_plan,
    .create = local_create,
    .locate = local_locate,
    .refresh = local_refresh,
    .approach = local_approach,
    .attend = local_attend,
    .revive = local_revive,
    .stop_bridge = local_stop,
    .replace_bridge = local_replace,
    .destroy = local_stop,
};
