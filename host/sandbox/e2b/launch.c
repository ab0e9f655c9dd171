#include "host/sandbox/e2b/launch.h"

#include <stdio.h>
#include <string.h>

#include "host/sandbox/create.h"
#include "host/sandbox/e2b/api.h"
#include "host/sandbox/e2b/envd.h"
#include "host/sandbox/executable.h"

/* Outside the working directory, on the disk, and named by its content. */
#define UPLOADED_BRIDGE_PATH "/var/tmp/gangway-bridge-%.16s"
#define BRIDGE_PATH_MAX      64
#define DRAFT_DIGITS         8

/* Runs one of our own scripts, which must succeed. */
static gw_code run_step(gw_sandbox *sandbox, struct script *script, const char *step,
                        gw_error *error)
{
    gw_code code = envd_run(sandbox, script, error);
    if (code || script->status == 0)
        return code;
    const char *complaint = text_or(script->err.data, "nothing was printed");
    size_t len = strlen(complaint);
    return fail(error, GW_ERR_SETUP, "could not %s in sandbox %s (exit code %d): %.*s", step,
                sandbox->saved.name, script->status, (int)(len - (complaint[len - 1] == '\n')),
                complaint);
}

/* ---- The bridge's file ---- */

/* Prints the machine, and then the first of the files that has the hash $1. */
static const char survey_script[] = "hash=$1; shift; uname -m || exit\n"
                                    "for file; do\n"
                                    "  case $([ -x \"$file\" ] && sha256sum <\"$file\") in "
                                    "\"$hash\"*) echo \"$file\"; break; esac\n"
                                    "done";

/* Sets `path` to where `bridge` is, or belongs, and `fitting` to the one that the sandbox needs. */
static gw_code survey(gw_sandbox *sandbox, struct executable bridge, struct executable *fitting,
                      char path[BRIDGE_PATH_MAX], bool *present, gw_error *error)
{
    const char *hash = executable_hash(bridge);
    char machine[32];
    (void)snprintf(path, BRIDGE_PATH_MAX, UPLOADED_BRIDGE_PATH, hash);

    struct script script = {.text = survey_script,
                            .args = (const char *[]){hash, TEMPLATE_BRIDGE_PATH, path, NULL}};
    gw_code code = run_step(sandbox, &script, "look for the bridge", error);
    const char *said = buf_text(&script.out);
    (void)snprintf(machine, sizeof machine, "%.*s", (int)strcspn(said, "\n"), said);
    if (strstr(said, TEMPLATE_BRIDGE_PATH))
        (void)snprintf(path, BRIDGE_PATH_MAX, TEMPLATE_BRIDGE_PATH);
    *present = strstr(said, path) != NULL;
    script_free(&script);
    return code ? code : executable_for(fitting, "Linux", machine, "the sandbox", error);
}

/* envd writes in place, and cannot set a mode. */
static gw_code upload(gw_sandbox *sandbox, struct executable bridge, const char *path,
                      gw_error *error)
{
    char digits[DRAFT_DIGITS + 1], draft[BRIDGE_PATH_MAX + sizeof digits];
    gw_code code = random_hex(digits, DRAFT_DIGITS, error);
    if (code)
        return code;
    (void)snprintf(draft, sizeof draft, "%s.%s", path, digits);
    if ((code = envd_write(sandbox, draft, bridge.data, bridge.size, error)))
        return code;

    struct script script = {.text =
                                "[ ! -e \"$1\" ] || { chmod 755 \"$1\" && mv -f \"$1\" \"$2\"; }",
                            .args = (const char *[]){draft, path, NULL}};
    code = run_step(sandbox, &script, "install the bridge", error);
    script_free(&script);
    return code;
}

/* The usual machine is assumed, which saves a round trip. */
static gw_code install(gw_sandbox *sandbox, char path[BRIDGE_PATH_MAX], gw_error *error)
{
    bool present;
    struct executable usual, fitting;
    usual.data = gw_bridge_executable(&usual.size);
    gw_code code = survey(sandbox, usual, &fitting, path, &present, error);
    if (!code && fitting.data != usual.data)
        code = survey(sandbox, fitting, &fitting, path, &present, error);
    return code || present ? code : upload(sandbox, fitting, path, error);
}

/* ---- The bridge's process ---- */

/* A launch also fails when another host has just made one, so joining gets a second try. */
static const char launch_script[] =
    "bridge=$1 port=$2 hash=$3\n"
    "join() { \"$bridge\" authorize --token-sha256 \"$hash\" 2>/dev/null && \"$bridge\" status; }\n"
    "join || { echo gangway-launch; \"$bridge\" --port \"$port\" --token-sha256 \"$hash\" "
    "--daemon; } ||\n"
    "  { sleep 1; join; } || exit 1";

static const char replace_script[] =
    "\"$1\" --port \"$2\" --token-sha256 \"$3\" --daemon --replace\n";

static gw_code note_bridge(gw_sandbox *sandbox, const char *output, gw_error *error)
{
    gw_loop *loop = sandbox->provider->loop;
    struct saved *saved = &sandbox->saved;
    struct bridge_report report;
    if (!bridge_report_read(&report, output) || !report.port)
        return fail(error, GW_ERR_PROTOCOL, "the bridge in sandbox %s did not report its port",
                    saved->name);
    if (strstr(output, "gangway-launch"))
        handle_tell_of_launch(sandbox);
    if (*report.version && strcmp(report.version, GW_VERSION) != 0)
        loop_log(loop, GW_LOG_INFO,
                 "sandbox %s runs bridge %s, and this is " GW_VERSION
                 "; `gangway relaunch %s` replaces it",
                 saved->name, report.version, saved->name);
    sandbox->revived = true;
    if (saved->ports[0] == report.port)
        return GW_OK;
    saved->ports[0] = report.port;
    return handle_save(sandbox, error);
}

/* Jobs inherit the bridge's environment, which is why this is a login shell. */
static gw_code start(gw_sandbox *sandbox, const char *text, const char *path, gw_error *error)
{
    char hash[SHA256_HEX_LEN + 1], port[8];
    token_hash(sandbox->saved.token, hash);
    (void)snprintf(port, sizeof port, "%u", sandbox->saved.ports[0]);
    struct script script = {
        .text = text, .args = (const char *[]){path, port, hash, NULL}, .login = true};
    gw_code code = run_step(sandbox, &script, "launch the bridge", error);
    if (!code)
        code = note_bridge(sandbox, buf_text(&script.out), error);
    script_free(&script);
    return code;
}

static gw_code stop(gw_sandbox *sandbox, const char *path, gw_error *error)
{
    struct script script = {.text = "\"$1\" stop || [ $? = 3 ]",
                            .args = (const char *[]){path, NULL}};
    gw_code code = run_step(sandbox, &script, "stop a bridge", error);
    script_free(&script);
    return code;
}

static gw_code run_setup(gw_sandbox *sandbox, const char *command, gw_error *error)
{
    struct script script = {.text = command, .login = true, .once = true};
    loop_log(sandbox->provider->loop, GW_LOG_INFO, "setup: %.200s", command);
    gw_code code = envd_run(sandbox, &script, error);
    if (!code && script.status != 0)
        code = fail_setup(error, command, script.status, script.out.data, script.err.data);
    script_free(&script);
    return code;
}

/* An inherited bridge would accept the tokens of whoever made the snapshot. */
gw_code launch_fresh(gw_sandbox *sandbox, const char *const *setup, gw_error *error)
{
    char path[BRIDGE_PATH_MAX];
    gw_code code = install(sandbox, path, error);
    if (!code)
        code = stop(sandbox, path, error);
    for (; setup && *setup && !code; setup++)
        code = run_setup(sandbox, *setup, error);
    return code ? code : start(sandbox, launch_script, path, error);
}

gw_code launch_or_join(gw_sandbox *sandbox, gw_error *error)
{
    char path[BRIDGE_PATH_MAX];
    gw_code code = install(sandbox, path, error);
    return code ? code : start(sandbox, launch_script, path, error);
}

gw_code launch_in_place(gw_sandbox *sandbox, gw_error *error)
{
    char path[BRIDGE_PATH_MAX];
    gw_code code = install(sandbox, path, error);
    return code ? code : start(sandbox, replace_script, path, error);
}

gw_code launch_undo(gw_sandbox *sandbox, gw_error *error)
{
    char path[BRIDGE_PATH_MAX];
    gw_code code = install(sandbox, path, error);
    return code ? code : stop(sandbox, path, error);
}
