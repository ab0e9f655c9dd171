#include "host/sandbox/bwrap/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/child.h"
#include "host/core/lock.h"
#include "host/core/spawn.h"
#include "host/sandbox/bwrap/walls.h"
#include "host/sandbox/executable.h"
#include "protocol/disk/disk.h"
#include "protocol/wire/envelope.h"
#include "protocol/wire/wire.h"

#define PROGRAM            "/gangway-bridge"
#define EXIT_NO_EXEC       127
#define CONTROL_TIMEOUT_MS (20 * SECOND_MS)

/* As the box sees them. */
static const char inner_program[] = BOX_BIN PROGRAM, inner_state[] = BOX_STATE;

struct box_files {
    char folder[PATH_MAX], program[PATH_MAX];
};

static gw_code find_files(const gw_sandbox *sandbox, struct box_files *files, gw_error *error)
{
    char home[PATH_MAX];
    if (!realpath(sandbox->provider->home, home))
        return fail_errno(error, errno, "cannot use %s", sandbox->provider->home);
    const char *name = sandbox->saved.name;
    gw_code code = store_path(home, name, "", files->folder, error);
    return code ? code : store_path(home, name, BIN_FOLDER PROGRAM, files->program, error);
}

gw_code launch_lock(const gw_sandbox *sandbox, int *lock, gw_error *error)
{
    struct box_files files;
    *lock = -1;
    gw_code code = find_files(sandbox, &files, error);
    return code ? code : lock_folder(sandbox->provider->loop, files.folder, NULL, lock, error);
}

/* Runs `gangway-bridge box VERB FOLDER WORD...`. Before that is installed there is no box. */
static gw_code command_box(const gw_sandbox *sandbox, const char *verb, const char *const *words,
                           const char *const *env, struct child *child, gw_error *error)
{
    struct box_files files;
    gw_code code = find_files(sandbox, &files, error);
    child->title = "the sandbox";
    child->status = BRIDGE_EXIT_NOT_RUNNING;
    if (code || access(files.program, F_OK) != 0)
        return code;
    struct string_list argv = {0};
    string_list_add_all(&argv, (const char *[]){files.program, "box", verb, files.folder, NULL});
    code = string_list_add_all(&argv, words) ? child_run(child, sandbox->provider->loop, "/",
                                                         string_list_items(&argv), env, error)
                                             : fail_no_memory(error);
    string_list_free(&argv);
    return code;
}

static gw_code fail_to(const gw_sandbox *sandbox, const char *purpose, struct child *child,
                       const char *cure, gw_error *error)
{
    while (child->output.len && child->output.data[child->output.len - 1] == '\n')
        buf_truncate(&child->output, child->output.len - 1);
    return fail(error, GW_ERR_PROVIDER, "cannot %s sandbox %s: %.400s%s", purpose,
                sandbox->saved.name, text_or(child->output.data, "it was killed"), cure);
}

/* ---- Opening ---- */

static const char *cure_for(const struct child *child)
{
    static const char *const signs[] = {"namespace", "uid map", "RTM_NEWADDR", "make / slave"};
    const char *said = buf_text(&child->output);
    if (child->status == EXIT_NO_EXEC)
        return "\nThe provider bwrap needs bubblewrap: `sudo apt install bubblewrap`, or the like.";
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(said, signs[i]))
            return "\nThe provider bwrap needs user namespaces. Root can allow them with `sysctl`: "
                   "user.max_user_namespaces=10000, on older Debian "
                   "kernel.unprivileged_userns_clone=1, and on Ubuntu "
                   "kernel.apparmor_restrict_unprivileged_userns=0 (or an AppArmor profile for "
                   "bwrap). In a container, its engine must allow them.";
    return strstr(said, "mount proc") ? "\nIn a container, its engine must leave /proc unmasked."
                                      : "";
}

static bool wrap_variables(struct string_list *env, const struct string_list *variables)
{
    string_list_printf(env, "PATH=%s", text_or(getenv("PATH"), "/usr/bin:/bin"));
    for (size_t i = 0; i < variables->count; i++)
        string_list_printf(env, BOX_VARIABLE "%zu=%s", i, variables->items[i]);
    return !env->failed;
}

static gw_code install(const struct box_files *files, gw_error *error)
{
    struct fault fault = {0};
    return make_parents(files->program, &fault) ? executable_install_here(files->program, error)
                                                : fail_with_fault(error, &fault);
}

static gw_code open_box(const gw_sandbox *sandbox, struct child *child, gw_error *error)
{
    const char *init[] = {"--", inner_program, "box", "init", NULL};
    struct box_files files;
    struct string_list command = {0}, env = {0};
    gw_code code;
    string_list_add(&command, "bwrap");
    if (!(code = find_files(sandbox, &files, error)) && !(code = install(&files, error)) &&
        !(code = walls_put(&command, sandbox, files.folder, error)))
        code = string_list_add_all(&command, init) && wrap_variables(&env, &sandbox->saved.env)
                   ? command_box(sandbox, "open", string_list_items(&command),
                                 string_list_items(&env), child, error)
                   : fail_no_memory(error);
    string_list_free(&command);
    string_list_free(&env);
    return code || child->status == 0 ? code
                                      : fail_to(sandbox, "start", child, cure_for(child), error);
}

gw_code launch_bridge(gw_sandbox *sandbox, bool replaces, gw_error *error)
{
    char hash[SHA256_HEX_LEN + 1];
    token_hash(sandbox->saved.token, hash);
    const char *replace = replaces ? "--replace" : NULL;
    const char *words[] = {"--daemon",       "--no-port", "--state", inner_state,
                           "--token-sha256", hash,        replace,   NULL};
    struct child child = {0};
    gw_code code = open_box(sandbox, &child, error);
    if (!code)
        code = command_box(sandbox, "run", words, NO_STRINGS, &child, error);
    if (!code && child.status != 0)
        code = fail_to(sandbox, "launch the bridge of", &child, "", error);
    sandbox->revived = !code;
    buf_free(&child.output);
    return code;
}

/* ---- Using and ending ---- */

static gw_code conclude(const gw_sandbox *sandbox, gw_code code, const char *purpose,
                        struct child *child, gw_error *error)
{
    if (!code && child->status != 0 && child->status != BRIDGE_EXIT_NOT_RUNNING)
        code = fail_to(sandbox, purpose, child, "", error);
    buf_free(&child->output);
    return code;
}

gw_code launch_control(gw_sandbox *sandbox, const char *verb, bool *was_running, gw_error *error)
{
    char hash[SHA256_HEX_LEN + 1];
    token_hash(sandbox->saved.token, hash);
    const char *words[] = {verb, "--state", inner_state, "--token-sha256", hash, NULL};
    struct child child = {.timeout_ms = CONTROL_TIMEOUT_MS};
    gw_code code = command_box(sandbox, "run", words, NO_STRINGS, &child, error);
    *was_running = !code && child.status == 0;
    struct bridge_report report = {0};
    bridge_report_read(&report, buf_text(&child.output));
    sandbox->probed_pid = report.pid;
    return conclude(sandbox, code, "reach the bridge of", &child, error);
}

gw_code launch_end_box(const gw_sandbox *sandbox, gw_error *error)
{
    struct child child = {0};
    gw_code code = command_box(sandbox, "end", NULL, NO_STRINGS, &child, error);
    return conclude(sandbox, code, "end", &child, error);
}

/* Once the sandbox is destroyed, the program has gone too. */
gw_code launch_route(gw_sandbox *sandbox, struct route *route, gw_error *error)
{
    struct box_files files;
    struct buf command = {0};
    gw_code code = find_files(sandbox, &files, error);
    if (code)
        return code;
    buf_add_text(&command, "set -- ");
    shell_quote(&command, files.program);
    buf_add_text(&command, " box run ");
    shell_quote(&command, files.folder);
    buf_add_text(&command, "; [ -x \"$1\" ] && exec \"$@\" connect --framed --state " BOX_STATE
                           "; printf '" CONNECT_ABSENT "'");
    route->command = buf_take(&command);
    return route->command && text_printf(&route->address, "sandbox %s", sandbox->saved.name)
               ? GW_OK
               : fail_no_memory(error);
}
