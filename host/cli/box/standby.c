/* The library renews a lease only while its loop runs, and that stands still whenever a write of
 * ours blocks: `gangway exec ... | less` must not cost the sandbox. So a thread with a loop of its
 * own stands by. It asks for less time than the library leaves, and so only looks while all is
 * well. It prints nothing, since stderr may be what is blocked. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/box/box.h"

struct standby {
    gw_loop *loop;
    gw_provider *provider;
    gw_sandbox *sandbox;
    uint64_t lease_ms;
    pthread_t thread;
    int stop[2]; /* a pipe; closing its writing end stops the thread */
};

static bool is_full(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) == 0;
}

/* A lasting sandbox must still be able to expire under a command that is merely idle. */
static void *stand_by(void *arg)
{
    struct standby *standby = arg;
    struct pollfd stop = {.fd = standby->stop[0], .events = POLLIN};
    while (poll(&stop, 1, (int)(standby->lease_ms / 6)) <= 0)
        if (is_full(STDOUT_FILENO) || is_full(STDERR_FILENO))
            (void)gw_sandbox_extend(standby->sandbox, standby->lease_ms / 2, NULL);
    return NULL;
}

/* Signals are for the main thread, whose blocked write they must interrupt. */
static int start_thread(struct standby *standby)
{
    sigset_t all, before;
    if (pipe(standby->stop) != 0)
        return errno;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int trouble = pthread_create(&standby->thread, NULL, stand_by, standby);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (trouble) {
        close(standby->stop[0]);
        close(standby->stop[1]);
    }
    return trouble;
}

static bool set_up(struct standby *standby, struct cli *cli)
{
    const gw_sandbox_info *info = gw_sandbox_describe(cli_sandbox(cli));
    standby->lease_ms = min_u64(max_u64(info->lifetime_ms, SECOND_MS), GW_LEASE_MS);
    if (gw_loop_new(NULL, &standby->loop, &cli->error) ||
        !(standby->provider = box_new_provider(cli, standby->loop)) ||
        gw_sandbox_open(standby->provider, info->name, &standby->sandbox, &cli->error))
        return false;
    int trouble = start_thread(standby);
    return !trouble ||
           set_error(&cli->error, GW_ERR_IO, "cannot start a thread: %s", strerror(trouble));
}

static void release(struct standby *standby)
{
    gw_sandbox_close(standby->sandbox);
    gw_provider_free(standby->provider);
    gw_loop_free(standby->loop);
    free(standby);
}

struct standby *standby_start(struct cli *cli)
{
    struct standby *standby = calloc(1, sizeof *standby);
    if (!standby)
        set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
    else if (set_up(standby, cli))
        return standby;
    else
        release(standby);
    return NULL;
}

void standby_stop(struct standby *standby)
{
    if (!standby)
        return;
    close(standby->stop[1]);
    gw_loop_cancel(standby->loop);
    pthread_join(standby->thread, NULL);
    close(standby->stop[0]);
    release(standby);
}
