#include "host/core/timing.h"

#include <limits.h>
#include <string.h>
#include <time.h>

#include "host/core/text.h"

uint64_t calendar_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SECOND_MS + (uint64_t)now.tv_nsec / 1000000;
}

/* Reads ".123456" as 123, and moves past it. */
static int64_t take_fraction(const char **text)
{
    int64_t ms = 0;
    if (**text != '.')
        return 0;
    size_t digits = strspn(++*text, TEXT_DIGITS);
    for (size_t i = 0; i < 3; i++)
        ms = ms * 10 + (i < digits ? (*text)[i] - '0' : 0);
    *text += digits;
    return ms;
}

static bool read_zone(const char *text, int64_t *seconds_ahead)
{
    struct tm zone = {0};
    if (strcmp(text, "Z") != 0 &&
        !((*text == '+' || *text == '-') && strptime(text + 1, "%H:%M", &zone)))
        return false;
    *seconds_ahead = (int64_t)(zone.tm_hour * 60 + zone.tm_min) * (*text == '-' ? -60 : 60);
    return true;
}

uint64_t calendar_parse(const char *text)
{
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest)
        return 0;
    int64_t fraction = take_fraction(&rest), ahead;
    if (!read_zone(rest, &ahead))
        return 0;
    int64_t ms = ((int64_t)timegm(&parts) - ahead) * 1000 + fraction;
    return ms > 0 ? (uint64_t)ms : 0;
}

gw_code wait_until(gw_loop *loop, ready_fn *ready, void *arg, int timeout_ms, bool shielded,
                   gw_error *error)
{
    if (!shielded)
        return loop_wait(loop, ready, arg, timeout_ms, error);

    uint64_t deadline = deadline_after(loop, timeout_ms);
    bool cancelled = false;
    gw_code code;
    while ((code = loop_wait(loop, ready, arg, timeout_until(loop, deadline), NULL)) ==
           GW_ERR_CANCELLED)
        cancelled = true;
    if (cancelled)
        gw_loop_cancel(loop);
    return code;
}

gw_code wait_for(gw_loop *loop, uint64_t ms, bool shielded, gw_error *error)
{
    gw_code code = wait_until(loop, NULL, NULL, (int)min_u64(ms, INT_MAX), shielded, error);
    return code == GW_AGAIN ? GW_OK : code;
}
