#include "host/cli/base/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "host/cli/base/cli.h"

#define POLLED_MAX 4

static _Atomic(gw_loop *) signalled_loop;
static atomic_int ending_signal;
static atomic_bool was_resized;

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGWINCH)
        was_resized = true;
    else
        ending_signal = number;
    gw_loop *loop = signalled_loop;
    if (loop)
        gw_loop_cancel(loop); // NOLINT(bugprone-signal-handler,cert-sig30-c): made for this
    errno = saved;
}

/* Without SA_RESTART, so that a blocked read or write returns. HUP stays ignored under nohup, as do
 * the rarer ones. */
static void catch_signal(struct cli *cli, int number)
{
    struct sigaction before, action = {.sa_handler = on_signal};
    signalled_loop = cli->loop;
    sigemptyset(&action.sa_mask);
    if (sigaction(number, NULL, &before) == 0 &&
        (before.sa_handler != SIG_IGN || number == SIGINT || number == SIGTERM))
        sigaction(number, &action, NULL);
}

void cli_catch_signals(struct cli *cli)
{
    catch_signal(cli, SIGINT);
    catch_signal(cli, SIGTERM);
    catch_signal(cli, SIGHUP);
}

void cli_catch_rare_signals(struct cli *cli)
{
    static const int numbers[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        catch_signal(cli, numbers[i]);
}

void cli_catch_resize(struct cli *cli)
{
    catch_signal(cli, SIGWINCH);
}

void cli_forget_loop(void)
{
    signalled_loop = NULL;
}

bool cli_take_resize(void)
{
    return atomic_exchange(&was_resized, false);
}

int cli_pending_signal(void)
{
    return ending_signal;
}

int cli_take_signal(struct cli *cli)
{
    if (!ending_signal)
        return 0;
    gw_loop_step(cli->loop, 0);
    return atomic_exchange(&ending_signal, 0);
}

void cli_poll(struct cli *cli, struct pollfd *fds, size_t count, int timeout_ms)
{
    struct pollfd all[POLLED_MAX + 1] = {{.fd = gw_loop_fd(cli->loop), .events = POLLIN}};
    count = min_u64(count, POLLED_MAX);
    for (size_t i = 0; i < count; i++)
        all[i + 1] = (struct pollfd){.fd = fds[i].fd, .events = fds[i].events};

    int loop_timeout = gw_loop_timeout(cli->loop);
    if (timeout_ms < 0 || (loop_timeout >= 0 && loop_timeout < timeout_ms))
        timeout_ms = loop_timeout;
    /* A signal that came a moment ago has made the loop's descriptor readable. */
    int ready = poll(all, count + 1, ending_signal ? 0 : timeout_ms);
    for (size_t i = 0; i < count; i++)
        fds[i].revents = (short)(ready > 0 ? all[i + 1].revents : 0);
    if (ready <= 0 || all[0].revents || timeout_ms == 0)
        gw_loop_step(cli->loop, 0);
}

uint64_t cli_now_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_MS + (uint64_t)now.tv_nsec / 1000000 + 1;
}
