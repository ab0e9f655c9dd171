#include "host/sandbox/remote/remote.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/sandbox/create.h"
#include "host/sandbox/listing.h"
#include "host/sandbox/network.h"
#include "host/sandbox/remote/scripts.h"
#include "host/sandbox/remote/shell.h"

#define FOLDER_TAG_LEN 12
#define ASKED_AT_ONCE  8 /* by default, sshd turns callers away once 10 are logging in */

/* Frees the script. */
static gw_code run(struct box_shell *shell, struct buf *script, const struct executable *upload,
                   gw_error *error)
{
    gw_code code = box_shell_start(shell, script, error);
    buf_free(script);
    return code ? code : box_shell_finish(shell, upload, error);
}

static gw_code check_script(const struct box_shell *shell, const char *purpose, const char *cure,
                            gw_error *error)
{
    gw_sandbox *sandbox = shell->sandbox;
    if (shell->status == 0)
        return GW_OK;
    if (shell->status == SCRIPT_EXIT_GONE) {
        sandbox->state = STATE_KILLED;
        return fail(error, GW_ERR_GONE,
                    "sandbox %s has gone: %.200s no longer has its folder %s; `gangway destroy %s` "
                    "forgets the name",
                    sandbox->saved.name, place_of(sandbox), sandbox->saved.folder,
                    sandbox->saved.name);
    }
    char words[COPROCESS_WORDS_SIZE];
    script_complaints(&shell->output, words, sizeof words);
    return fail(error, GW_ERR_PROVIDER, "cannot %s in %.200s: %s%s", purpose, place_of(sandbox),
                words, cure);
}

/* ---- Launching ---- */

/* It is saved before it is made, so that a host that is killed leaves nothing unknown behind. */
static gw_code name_folder(gw_sandbox *sandbox, const struct buf *survey, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    char root[PATH_MAX];
    if (!script_told(survey, "root", root, sizeof root) || *root != '/')
        return fail(error, GW_ERR_PROVIDER, "%.200s named no folder for the sandbox",
                    place_of(sandbox));
    if (!text_printf(&saved->folder, "%s/%s.%.*s", root, saved->name, FOLDER_TAG_LEN, saved->tag))
        return fail_no_memory(error);
    return handle_save(sandbox, error);
}

static gw_code survey(struct box_shell *shell, bool is_first, struct executable *bridge,
                      gw_error *error)
{
    gw_sandbox *sandbox = shell->sandbox;
    struct buf script = {0};
    script_survey(&script, is_first ? NULL : sandbox->saved.folder);
    char system[64], machine[64];
    gw_code code = run(shell, &script, NULL, error);
    if (code || (code = check_script(shell, "find a folder for the bridge",
                                     "; HOME, /var/tmp or /tmp must be safe from other users, and "
                                     "let us write and run programs",
                                     error)))
        return code;
    script_told(&shell->output, "system", system, sizeof system);
    script_told(&shell->output, "machine", machine, sizeof machine);
    if (!*system)
        return fail(error, GW_ERR_UNSUPPORTED, "%.200s lacks uname, one of a shell's basic tools",
                    place_of(sandbox));
    code = executable_for(bridge, system, machine, place_of(sandbox), error);
    return code || sandbox->saved.folder ? code : name_folder(sandbox, &shell->output, error);
}

static gw_code note_bridge(gw_sandbox *sandbox, const struct buf *output, gw_error *error)
{
    struct bridge_report report;
    char launched[8];
    if (!bridge_report_read(&report, buf_text(output)))
        return fail(error, GW_ERR_PROVIDER, "the bridge in %.200s did not say that it runs",
                    place_of(sandbox));
    if (script_told(output, "launched", launched, sizeof launched) && *launched)
        handle_tell_of_launch(sandbox);
    sandbox->revived = true;
    return GW_OK;
}

static gw_code launch_in(struct box_shell *shell, struct remote_launch launch, gw_error *error)
{
    gw_sandbox *sandbox = shell->sandbox;
    struct executable bridge = {0};
    gw_code code = survey(shell, launch.is_first, &bridge, error);
    if (code)
        return code;

    char name[32], size[32], outside[8];
    (void)snprintf(name, sizeof name, "gangway-bridge-%.16s", executable_hash(bridge));
    script_told(&shell->output, name, size, sizeof size);
    script_told(&shell->output, "outside", outside, sizeof outside);
    launch.saved = &sandbox->saved;
    launch.bridge = name;
    launch.upload_size = strtoull(size, NULL, 10) == bridge.size ? 0 : bridge.size;
    launch.sheds_environment = *outside;
    if (launch.upload_size)
        loop_log(sandbox->provider->loop, GW_LOG_DEBUG, "uploading the bridge to %.200s",
                 place_of(sandbox));

    struct buf script = {0};
    script_launch(&script, &launch);
    if ((code = run(shell, &script, launch.upload_size ? &bridge : NULL, error)) ||
        (code = check_script(shell, "launch the bridge", "", error)))
        return code;
    return note_bridge(sandbox, &shell->output, error);
}

static gw_code launch(gw_sandbox *sandbox, struct remote_launch how, gw_error *error)
{
    struct box_shell shell = {.sandbox = sandbox};
    gw_code code = launch_in(&shell, how, error);
    box_shell_close(&shell);
    return code;
}

gw_code remote_revive(gw_sandbox *sandbox, gw_error *error)
{
    return launch(sandbox, (struct remote_launch){.directory = sandbox->saved.directory}, error);
}

gw_code remote_replace(gw_sandbox *sandbox, gw_error *error)
{
    sandbox->state = STATE_BRIDGE_DOWN; /* so the launch is no news */
    return launch(sandbox,
                  (struct remote_launch){.directory = sandbox->saved.directory, .replaces = true},
                  error);
}

gw_code remote_stop(gw_sandbox *sandbox, gw_error *error)
{
    struct box_shell shell = {.sandbox = sandbox};
    struct buf script = {0};
    script_control(&script, sandbox->saved.folder, "stop");
    gw_code code = run(&shell, &script, NULL, error);
    if (!code && shell.status != BRIDGE_EXIT_NOT_RUNNING)
        code = check_script(&shell, "stop the bridge", "", error);
    box_shell_close(&shell);
    return code;
}

/* ---- Creating and destroying ---- */

gw_code remote_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    char here[PATH_MAX];
    if (network_restricts(options->network))
        return fail(error, GW_ERR_UNSUPPORTED, "the provider %s cannot enforce a network policy",
                    sandbox->kind->name);
    for (const char *const *variable = options->env; variable && *variable; variable++)
        if (!script_can_export(*variable))
            return fail(error, GW_ERR_INVALID,
                        "a shell cannot set the variable %.*s; use letters, digits and _",
                        (int)strcspn(*variable, "="), *variable);
    saved->port_count = 0;
    bool has_memory = string_list_add_all(&saved->env, options->env) &&
                      text_set(&saved->origin, getcwd(here, sizeof here));
    return has_memory ? GW_OK : fail_no_memory(error);
}

/* Destroying removes the folder, so it must be one that we named. */
bool remote_is_complete(const struct saved *saved)
{
    const char *dot = saved->folder ? strrchr(saved->folder, '.') : NULL;
    if (!saved->folder)
        return !saved->ready;
    return dot && strlen(dot + 1) == FOLDER_TAG_LEN && text_starts(saved->tag, dot + 1);
}

gw_code remote_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    gw_loop *loop = sandbox->provider->loop;
    if (create_asks_for_e2b(options) || options->port_count > 1 ||
        (options->port_count && options->ports[0]))
        loop_log(loop, GW_LOG_WARNING,
                 "the provider %s has no templates, lifetimes or ports; those settings are ignored",
                 sandbox->kind->name);
    sandbox->state = STATE_BRIDGE_DOWN;
    gw_code code = launch(
        sandbox, (struct remote_launch){.directory = options->directory, .is_first = true}, error);
    if (code || (code = handle_connect(sandbox, error)))
        return code;
    return create_run_setup(sandbox, options->setup, error);
}

static gw_code remove_folder(struct box_shell *shell, gw_error *error)
{
    const gw_sandbox *sandbox = shell->sandbox;
    struct buf script = {0};
    script_destroy(&script, sandbox->saved.folder);
    gw_code code = run(shell, &script, NULL, error);
    if (code || shell->status != SCRIPT_EXIT_GONE)
        return code ? code : check_script(shell, "remove the sandbox", "", error);
    if (sandbox->saved.ready)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING, "%.200s no longer had the folder %s",
                 place_of(sandbox), sandbox->saved.folder);
    return GW_OK;
}

gw_code remote_destroy(gw_sandbox *sandbox, gw_error *error)
{
    struct box_shell shell = {.sandbox = sandbox, .is_shielded = true};
    gw_error why;
    /* Or else it would run the command again as soon as the bridge stops. */
    if (sandbox->client) {
        fail(&why, GW_ERR_GONE, "sandbox %s is being destroyed", sandbox->saved.name);
        client_fail(sandbox->client, &why);
    }
    gw_code code = sandbox->saved.folder ? remove_folder(&shell, &why) : GW_OK;
    box_shell_close(&shell);
    if (code)
        return fail(error, code,
                    "%.850s; if the machine is gone for good, gw_sandbox_forget() drops the name",
                    why.message);
    if (way_of(sandbox)->log_out)
        way_of(sandbox)->log_out(sandbox);
    return GW_OK;
}

/* ---- The link ---- */

gw_code remote_locate(gw_sandbox *sandbox, uint16_t port, gw_error *error)
{
    return fail(error, GW_ERR_UNSUPPORTED, "sandbox %s is reached by a command, so %s",
                sandbox->saved.name,
                port ? "its ports have no URL; `gangway forward` brings one here"
                     : "its bridge has no URL");
}

gw_code remote_route(gw_sandbox *sandbox, struct route *route, gw_error *error)
{
    struct buf command = {0}, input = {0};
    way_put_command(sandbox, &command);
    script_connect(&input, text_or(sandbox->saved.folder, ""));
    route->command = buf_take(&command);
    route->input = buf_take(&input);
    bool has_memory =
        route->command && route->input && text_printf(&route->address, "%.200s", place_of(sandbox));
    return has_memory ? GW_OK : fail_no_memory(error);
}

/* A caller who waits for the link can launch a bridge, or have the user log in. */
static enum verdict judge(void *user, const struct refusal *refusal, gw_error *error)
{
    gw_sandbox *sandbox = user;
    if (!sandbox->dialling)
        return refusal->kind == REFUSAL_NOBODY_LISTENS ? VERDICT_NO_BRIDGE : VERDICT_DEFAULT;
    if (refusal->kind == REFUSAL_NOBODY_LISTENS) {
        handle_fail_bridge_down(sandbox, error);
        return VERDICT_FATAL;
    }
    if (refusal->kind != REFUSAL_COMMAND)
        return VERDICT_DEFAULT;
    enum setback setback = way_of(sandbox)->explain(sandbox, refusal->detail, error);
    if (setback == SETBACK_LOGIN && way_may_prompt())
        error->code = GW_ERR_UNAUTHORIZED;
    return setback == SETBACK_PASSING ? VERDICT_RETRY : VERDICT_FATAL;
}

static void on_giving_up(void *sandbox, gw_error *error)
{
    if (error->code == GW_ERR_BRIDGE_DOWN)
        handle_fail_bridge_down(sandbox, error);
}

/* The shell that launched the bridge was no login shell, so jobs must read the profile. */
gw_code remote_attend(gw_sandbox *sandbox, gw_error *error)
{
    (void)error;
    sandbox->client->judge = judge;
    sandbox->client->giving_up = on_giving_up;
    sandbox->client->judge_user = sandbox;
    sandbox->client->has_own_profile = true;
    return GW_OK;
}

/* ---- Asking for the state ---- */

static gw_code start_asking(struct box_shell *shell, gw_sandbox *sandbox, gw_error *error)
{
    *shell = (struct box_shell){.sandbox = sandbox, .is_hasty = true};
    struct buf script = {0};
    script_control(&script, sandbox->saved.folder, "status");
    gw_code code = box_shell_start(shell, &script, error);
    buf_free(&script);
    return code;
}

/* A box that cannot be reached is in an unknown state, which is no failure. */
static gw_code finish_asking(struct box_shell *shell, gw_error *error)
{
    gw_sandbox *sandbox = shell->sandbox;
    struct bridge_report report = {0};
    gw_error why;
    gw_code code = box_shell_finish(shell, NULL, &why);
    if (code == GW_ERR_CANCELLED || code == GW_ERR_NO_MEMORY)
        return fail_as(error, &why);
    if (code)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING, "sandbox %s: %s", sandbox->saved.name,
                 why.message);
    else
        bridge_report_read(&report, buf_text(&shell->output));
    sandbox->saved.pid = report.pid;
    sandbox->state = code                                       ? STATE_UNKNOWN
                     : shell->status == 0                       ? STATE_RUNNING
                     : shell->status == BRIDGE_EXIT_NOT_RUNNING ? STATE_BRIDGE_DOWN
                     : shell->status == SCRIPT_EXIT_GONE        ? STATE_KILLED
                                                                : STATE_UNKNOWN;
    return GW_OK;
}

static gw_code ask_together(gw_sandbox *const *sandboxes, size_t count, gw_error *error)
{
    struct box_shell shells[ASKED_AT_ONCE];
    size_t started = 0;
    gw_code code = GW_OK;
    for (; started < count && !code; started++)
        code = start_asking(&shells[started], sandboxes[started], error);
    for (size_t i = 0; i < started; i++) {
        code = code ? code : finish_asking(&shells[i], error);
        box_shell_close(&shells[i]);
    }
    return code;
}

gw_code remote_refresh(gw_sandbox *sandbox, gw_error *error)
{
    if (!handle_is_linked(sandbox))
        return ask_together(&sandbox, sandbox->saved.folder != NULL, error);
    sandbox->state = STATE_RUNNING;
    return GW_OK;
}

gw_code remote_list(struct sandbox_listing *listing, const struct sandbox_kind *kind,
                    gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t next = 0; next < listing->count && !code;) {
        gw_sandbox *group[ASKED_AT_ONCE];
        size_t count = 0;
        for (; next < listing->count && count < ASKED_AT_ONCE; next++)
            if (listing->items[next]->kind == kind && listing->items[next]->saved.folder)
                group[count++] = listing->items[next];
        code = ask_together(group, count, error);
    }
    return code;
}
