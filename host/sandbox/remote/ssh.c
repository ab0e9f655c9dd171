/* The provider ssh: the user's own `ssh`, with their config, keys and known hosts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/coprocess.h"
#include "host/core/timing.h"
#include "host/sandbox/remote/remote.h"

#define SOCKET_PATH_MAX 86 /* ssh adds 17 bytes for a moment, and macOS takes 103 */
#define LOG_OUT_MS      (5 * SECOND_MS)

/* What scp turns off too: a config that suits a person's login would break ours, or lend the box
 * the user's keys. A shared connection is used, but none is begun, since we may kill our ssh. The
 * first value of a setting counts, so the caller's own options come before these. */
static const char defaults[] =
    " -T -o RemoteCommand=none -o PermitLocalCommand=no -o ClearAllForwardings=yes"
    " -o ForwardAgent=no -o ForwardX11=no -o ControlMaster=no";

static const char shares_login[] =
    " -o ControlMaster=auto -o ControlPersist=5m -o ServerAliveInterval=5";

/* ---- Options ---- */

static bool is_one_line(const char *text)
{
    return !strpbrk(text, "\r\n");
}

static gw_code ssh_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    const char *target = options->target;
    if (!target)
        return fail(error, GW_ERR_INVALID,
                    "the provider ssh needs gw_sandbox_options.target: [USER@]HOST, or a name from "
                    "your ssh config");
    if (!*target || *target == '-' || strpbrk(target, " \t\r\n"))
        return fail(error, GW_ERR_INVALID,
                    "gw_sandbox_options.target is [USER@]HOST, not \"%.200s\"; settings such as "
                    "Port=2222 go in gw_sandbox_options.ssh_options",
                    target);
    for (const char *const *option = options->ssh_options; option && *option; option++) {
        size_t len = strspn(*option, TEXT_ALNUM);
        if (len == 0 || !(*option)[len] || !strchr("= ", (*option)[len]) || !is_one_line(*option))
            return fail(error, GW_ERR_INVALID,
                        "gw_sandbox_options.ssh_options takes Key=value, such as Port=2222 or "
                        "IdentityFile=PATH, not \"%.200s\"",
                        *option);
    }
    if (!text_set(&sandbox->saved.target, target) ||
        !string_list_add_all(&sandbox->saved.ssh_options, options->ssh_options))
        return fail_no_memory(error);
    return remote_plan(sandbox, options, error);
}

static bool ssh_is_complete(const struct saved *saved)
{
    return saved->target && remote_is_complete(saved);
}

static void ssh_describe(const gw_sandbox *sandbox, struct buf *out)
{
    json_put_bytes_text(out, "target", sandbox->saved.target);
    json_put_bytes_text(out, "folder", sandbox->saved.folder);
}

static const char *ssh_place(const struct saved *saved)
{
    return saved->target;
}

/* ---- Commands ---- */

/* Where a login that the user typed is shared. False if ssh could not take that path as it is. */
static bool find_socket(const gw_sandbox *sandbox, char path[PATH_MAX])
{
    char home[PATH_MAX];
    return realpath(sandbox->provider->home, home) &&
           snprintf(path, PATH_MAX, "%s/ssh-%.12s", home, sandbox->saved.tag) <= SOCKET_PATH_MAX &&
           !strpbrk(path, "%$");
}

static void put_ssh(const gw_sandbox *sandbox, const char *first, const char *socket,
                    struct buf *out)
{
    const struct saved *saved = &sandbox->saved;
    buf_printf(out, "exec ssh%s", first);
    if (socket) {
        buf_add_text(out, " -S ");
        shell_quote(out, socket);
    }
    for (size_t i = 0; i < saved->ssh_options.count; i++) {
        buf_add_text(out, " -o ");
        shell_quote(out, saved->ssh_options.items[i]);
    }
    buf_printf(out, "%s -- ", defaults);
    shell_quote(out, saved->target);
}

/* BatchMode does not reach the ssh of a jump host, which has no terminal, but might open a window.
 */
static void ssh_put_command(const gw_sandbox *sandbox, struct buf *out)
{
    char socket[PATH_MAX];
    bool is_shared = find_socket(sandbox, socket) && access(socket, F_OK) == 0;
    buf_add_text(out, "export SSH_ASKPASS_REQUIRE=never; ");
    put_ssh(sandbox, " -o BatchMode=yes", is_shared ? socket : NULL, out);
    buf_add_text(out, " sh");
}

static enum setback ssh_explain(const gw_sandbox *sandbox, const char *words, gw_error *error)
{
    bool is_stranger = strstr(words, "Host key verification failed") && !strstr(words, "changed");
    bool is_denied = strstr(words, "Permission denied (");
    /* As a busy sshd does. A proxy that has failed is the host UNKNOWN. */
    bool has_hung_up =
        (strstr(words, "Connection closed by ") || strstr(words, "Connection reset by ")) &&
        !strstr(words, "UNKNOWN");
    fail(error, GW_ERR_UNREACHABLE, "ssh to %.200s failed: %s%s", sandbox->saved.target, words,
         is_stranger ? " Log in once at a terminal, to check and accept the machine's key."
         : is_denied ? " Without a terminal, ssh needs a key that is in its agent or has no "
                       "passphrase."
                     : "");
    return is_stranger || is_denied ? SETBACK_LOGIN
           : has_hung_up            ? SETBACK_PASSING
                                    : SETBACK_LASTING;
}

/* ---- A login that needs the user ---- */

static bool has_ended(void *coprocess)
{
    return ((struct coprocess *)coprocess)->has_ended;
}

/* Frees the command. */
static gw_code run_ssh(gw_sandbox *sandbox, struct buf *command, int timeout_ms, gw_error *error)
{
    gw_loop *loop = sandbox->provider->loop;
    struct coprocess *ssh = NULL;
    gw_code code = command->failed
                       ? fail_no_memory(error)
                       : coprocess_start(loop, command->data, SPAWN_FOREGROUND, &ssh, error);
    if (!code)
        code = wait_until(loop, has_ended, ssh, timeout_ms, timeout_ms != GW_FOREVER, error);
    if (!code && ssh->status > 0) {
        char words[COPROCESS_WORDS_SIZE];
        coprocess_explain(ssh, words);
        code = fail(error, GW_ERR_UNREACHABLE, "ssh to %.200s failed: %s", sandbox->saved.target,
                    words);
    }
    coprocess_close(ssh, true);
    buf_free(command);
    return code;
}

/* ssh asks on the terminal itself. It then stays in the background, and the others go through it.
 */
static gw_code ssh_log_in(gw_sandbox *sandbox, gw_error *error)
{
    char socket[PATH_MAX];
    bool can_share = find_socket(sandbox, socket);
    if (!can_share)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "ssh cannot keep a login in %s, since that path is too long or has %% or $ in it",
                 sandbox->provider->home);
    struct buf command = {0};
    way_put_prelude(sandbox, &command);
    put_ssh(sandbox, can_share ? shares_login : "", can_share ? socket : NULL, &command);
    buf_add_text(&command, " true");
    return run_ssh(sandbox, &command, GW_FOREVER, error);
}

static void ssh_log_out(gw_sandbox *sandbox)
{
    char socket[PATH_MAX];
    if (!find_socket(sandbox, socket) || access(socket, F_OK) != 0)
        return;
    struct buf command = {0};
    way_put_prelude(sandbox, &command);
    put_ssh(sandbox, " -O exit", socket, &command);
    (void)run_ssh(sandbox, &command, LOG_OUT_MS, NULL); /* failing that, it ends by itself */
}

const struct remote_kind ssh_kind = {
    .kind = {.id = GW_SANDBOX_SSH,
             .name = "ssh",
             .is_complete = ssh_is_complete,
             .plan = ssh_plan,
             .describe = ssh_describe,
             REMOTE_OPERATIONS},
    .put_command = ssh_put_command,
    .place = ssh_place,
    .explain = ssh_explain,
    .log_in = ssh_log_in,
    .log_out = ssh_log_out,
};
