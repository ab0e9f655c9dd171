/* Linked into every fuzzer. libFuzzer's own limit counts the wall clock, which on a busy machine
 * says little of the work done, so this ends the run after FUZZ_SECONDS of CPU time. */
#include <signal.h>
#include <time.h>

#include "tests/fuzz/fuzz.h"

__attribute__((constructor)) static void limit_cpu_time(void)
{
    const char *seconds = getenv("FUZZ_SECONDS");
    if (!seconds)
        return;
    /* On this signal libFuzzer prints its figures and exits with 0. */
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec limit = {.it_value.tv_sec = strtol(seconds, NULL, 10)};
    timer_t timer;
    REQUIRE(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &limit, NULL) == 0);
}
