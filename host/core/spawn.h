/* Starting /bin/sh on this machine, without the SIGCHLD handler that libuv would install. The
 * caller keeps its descriptors, and must reap the process. */
#ifndef HOST_CORE_SPAWN_H
#define HOST_CORE_SPAWN_H

#include <sys/types.h>

#include "protocol/base/buf.h"

#define SHELL_PATH "/bin/sh"

enum spawn_place {
    SPAWN_APART,      /* in a session of its own: Ctrl-C misses it, and it cannot prompt */
    SPAWN_FOREGROUND, /* in our process group, so it can use our terminal */
};

/* It gets `fds` as its descriptors from 0 on, with /dev/null for -1. Returns 0 or an errno value.
 */
int spawn_shell(const char *const *argv, const char *const *env, const int *fds, int count,
                enum spawn_place place, pid_t *pid);

/* Appends `word` so that a POSIX shell reads it as one word, unchanged. */
void shell_quote(struct buf *out, const char *word);

#endif
