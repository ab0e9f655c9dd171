#include "host/core/child.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/core/spawn.h"
#include "host/core/string_list.h"
#include "host/core/text.h"
#include "host/core/timing.h"

#define LOOK_MAX_MS 50
#define OUTPUT_MAX  (64 * KIB)

/* POSIX has no way to spawn in a directory. And waitpid() cannot tell the status if the application
 * ignores SIGCHLD or reaps children itself, so the shell prints that as a last line. */
static const char wrapper[] = "(cd \"$0\" && unset OLDPWD && exec \"$@\"); printf '\\n%d' $?";

/* The first shell leaves at once, so there is nobody to reap later. Of the two that stay, one runs
 * the program and tells its status, and one waits for the lifeline to end. $$ names the group. */
static const char tether[] =
    "exec 4<&0; {"
    "  trap : TERM PIPE;"
    "  { trap '' TERM; read -r _ <&3;"
    "    command -p sleep 1; kill -TERM -$$; command -p sleep 2; kill -KILL -$$;"
    "  } >&- 2>&- 4<&- &"
    "  (cd \"$0\" && unset OLDPWD && exec \"$@\") <&4 3<&- 4<&-;"
    "  echo $? >&3; kill -KILL -$$;"
    "} &";

/* What the child gets as its descriptors 0 to 3. With -1 that is /dev/null. */
struct descriptors {
    int fds[4];
};

static gw_code spawn_script(const char *script, const char *directory, const char *const *argv,
                            const char *const *env, const struct descriptors *given, pid_t *pid,
                            gw_error *error)
{
    const char *shell[] = {SHELL_PATH, "-c", script, directory, NULL};
    struct string_list words = {0};
    int trouble = string_list_add_all(&words, shell) && string_list_add_all(&words, argv)
                      ? spawn_shell(string_list_items(&words), env, given->fds,
                                    COUNT_OF(given->fds), SPAWN_APART, pid)
                      : ENOMEM;
    string_list_free(&words);
    return trouble ? fail_errno(error, trouble, "cannot run " SHELL_PATH) : GW_OK;
}

/* ---- Running one to its end ---- */

static void take_output(struct child *child, int fd)
{
    char chunk[4096];
    ssize_t len;
    while ((len = read(fd, chunk, sizeof chunk)) > 0)
        if (child->output.len < OUTPUT_MAX)
            buf_add(&child->output, chunk, (size_t)len);
}

static gw_code take_status(struct child *child, gw_error *error)
{
    if (child->output.failed)
        return fail_no_memory(error);
    const char *line = strrchr(buf_text(&child->output), '\n');
    if (!line || !text_is_made_of(line + 1, TEXT_DIGITS))
        return fail(error, GW_ERR_IO, "the shell that ran %s was cut short", child->title);
    child->status = (int)strtol(line + 1, NULL, 10);
    buf_truncate(&child->output, (size_t)(line - child->output.data));
    return GW_OK;
}

static gw_code await(struct child *child, gw_loop *loop, pid_t pid, int output, gw_error *error)
{
    uint64_t began = loop_now(loop), limit = child->timeout_ms ? child->timeout_ms : MINUTE_MS;
    gw_code code = GW_OK;
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        uint64_t spent = loop_now(loop) - began;
        if (!code && spent > limit)
            code = fail(error, GW_ERR_TIMEOUT, "%s had not finished after %" PRIu64 " s",
                        child->title, limit / SECOND_MS);
        if (code)
            kill(-pid, SIGKILL);
        gw_error cancel;
        if (wait_for(loop, min_u64(1 + spent / 8, LOOK_MAX_MS), code || !child->cancellable,
                     &cancel))
            code = fail_as(error, &cancel);
        take_output(child, output);
    }
    take_output(child, output);
    return code ? code : take_status(child, error);
}

gw_code child_run(struct child *child, gw_loop *loop, const char *directory,
                  const char *const *argv, const char *const *env, gw_error *error)
{
    uv_file ends[2];
    pid_t pid = 0;
    buf_clear(&child->output);
    int trouble = -uv_pipe(ends, UV_NONBLOCK_PIPE, 0);
    if (trouble)
        return fail_errno(error, trouble, "cannot make a pipe");
    const struct descriptors given = {{-1, ends[1], ends[1], -1}};
    gw_code code = spawn_script(wrapper, directory, argv, env, &given, &pid, error);
    close(ends[1]);
    if (!code)
        code = await(child, loop, pid, ends[0], error);
    close(ends[0]);
    return code;
}

/* ---- Keeping one at hand ---- */

gw_code child_start(const char *directory, const char *const *argv, const char *const *env,
                    int sockets[CHILD_SOCKETS], gw_error *error)
{
    uv_os_sock_t pairs[CHILD_SOCKETS][2];
    size_t made = 0;
    int trouble = 0;
    while (made < CHILD_SOCKETS &&
           !(trouble = -uv_socketpair(SOCK_STREAM, 0, pairs[made], UV_NONBLOCK_PIPE, 0)))
        made++;
    pid_t pid = 0;
    gw_code code = trouble ? fail_errno(error, trouble, "cannot make a pair of sockets") : GW_OK;
    if (made == CHILD_SOCKETS) {
        const struct descriptors given = {{pairs[CHILD_STDIO][1], pairs[CHILD_STDIO][1],
                                           pairs[CHILD_STDERR][1], pairs[CHILD_LIFELINE][1]}};
        code = spawn_script(tether, directory, argv, env, &given, &pid, error);
    }
    while (!code && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < made; i++) {
        close(pairs[i][1]);
        if (code)
            close(pairs[i][0]);
        else
            sockets[i] = pairs[i][0];
    }
    return code;
}
