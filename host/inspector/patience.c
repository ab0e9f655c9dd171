#include "host/inspector/patience.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static _Atomic(gw_loop *) waiting_loop;

static void on_alarm(int number)
{
    (void)number;
    int saved = errno;
    gw_loop *loop = waiting_loop;
    if (loop)
        gw_loop_cancel(loop); // NOLINT(bugprone-signal-handler,cert-sig30-c): made for this
    errno = saved;
}

void patience_begin(gw_loop *loop)
{
    struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    waiting_loop = loop;
    if (sigaction(SIGALRM, &action, NULL) == 0)
        alarm(PATIENCE_S);
}

void patience_end(void)
{
    alarm(0);
    waiting_loop = NULL;
}

uint64_t steady_ms(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
