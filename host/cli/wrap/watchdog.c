/* A sandbox cannot tell a wrapper that was killed from a link that was cut, and so waits for
 * minutes. A shell on this machine can: it waits on a pipe that only we hold. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/cli/wrap/wrap.h"
#include "protocol/disk/disk.h"

extern char **environ;

static const char script[] = "exec >/dev/null 2>&1; read -r _ || exec \"$@\"";

static void add_word(struct buf *argv, const char *word)
{
    buf_add(argv, &word, sizeof word);
}

static void put_command(const struct cli *cli, const char *self, const char *run, struct buf *argv)
{
    const char *const shell[] = {"sh", "-c", script, "gangway-watchdog"};
    const char *const command[] = {self,      "wrap", cli->args[ARG_AGENT], cli->args[ARG_BOX],
                                   "--clear", run};
    buf_add(argv, shell, sizeof shell);
    buf_add(argv, command, sizeof command);
    for (const char *const *file = cli_list(cli, "env-file"); *file; file++) {
        add_word(argv, "--env-file");
        add_word(argv, *file);
    }
    add_word(argv, NULL);
}

/* In a process group of its own, since ours may be killed as a whole. Returns an errno value. */
static int spawn_shell(pid_t *pid, int input, char *const *argv)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int trouble = posix_spawn_file_actions_init(&actions);
    if (trouble)
        return trouble;
    if (!(trouble = posix_spawnattr_init(&attributes))) {
        if (!(trouble = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP)) &&
            !(trouble = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)))
            trouble = posix_spawn(pid, "/bin/sh", &actions, &attributes, argv, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return trouble;
}

struct watchdog watchdog_start(struct cli *cli, const char *self, const char *run)
{
    struct watchdog watchdog = {0};
    struct buf argv = {0};
    int ends[2] = {-1, -1};
    put_command(cli, self, run, &argv);
    int trouble = argv.failed ? ENOMEM
                  : pipe(ends) < 0 || fcntl(ends[1], F_SETFD, FD_CLOEXEC) < 0
                      ? errno
                      : spawn_shell(&watchdog.pid, ends[0], (void *)argv.data);
    close_fd(&ends[0]);
    buf_free(&argv);
    if (trouble) {
        cli_say("warning: if this process is killed, %s will go on for some minutes: %s", run,
                strerror(trouble));
        close_fd(&ends[1]);
    }
    watchdog.leash = ends[1];
    return watchdog;
}

void watchdog_call_off(struct watchdog *watchdog)
{
    if (watchdog->leash >= 0 && write_all(watchdog->leash, "\n", 1))
        (void)waitpid(watchdog->pid, NULL, 0);
    close_fd(&watchdog->leash);
}
