// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define _GNU_SOURCE /* glibc hides POSIX_SPAWN_SETSID without it */
#include "host/core/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

static int set_descriptors(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
    int trouble = 0;
    for (int fd = 0; fd < count && !trouble; fd++)
        if (fds[fd] >= 0)
            trouble = posix_spawn_file_actions_adddup2(actions, fds[fd], fd);
    for (int fd = 0; fd < count && !trouble; fd++)
        if (fds[fd] < 0)
            trouble = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    return trouble;
}

/* It takes none of our signal settings. */
static int set_attributes(posix_spawnattr_t *attributes, enum spawn_place place)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    int flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                (place == SPAWN_APART ? POSIX_SPAWN_SETSID : 0);
    int trouble = posix_spawnattr_setsigdefault(attributes, &all);
    if (!trouble)
        trouble = posix_spawnattr_setsigmask(attributes, &none);
    return trouble ? trouble : posix_spawnattr_setflags(attributes, (short)flags);
}

int spawn_shell(const char *const *argv, const char *const *env, const int *fds, int count,
                enum spawn_place place, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int trouble = posix_spawn_file_actions_init(&actions);
    if (trouble)
        return trouble;
    if (!(trouble = posix_spawnattr_init(&attributes))) {
        if (!(trouble = set_descriptors(&actions, fds, count)) &&
            !(trouble = set_attributes(&attributes, place)))
            trouble = posix_spawn(pid, SHELL_PATH, &actions, &attributes, (char *const *)argv,
                                  (char *const *)env);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return trouble;
}

void shell_quote(struct buf *out, const char *word)
{
    buf_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(out, "'\\''");
        else
            buf_add_char(out, *word);
    }
    buf_add_char(out, '\'');
}
