/* What the benchmark programs share. They exit on any failure, and leave clean-up to the exit. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include <err.h>
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static gw_error error;

static inline gw_code must(gw_code code)
{
    if (code > GW_END)
        errx(1, "%s", error.message);
    return code;
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        errx(1, "out of memory");
    return memory;
}

static inline size_t number(const char *text)
{
    size_t value = strtoul(text, NULL, 10);
    if (value == 0)
        errx(2, "%s is not a positive number", text);
    return value;
}

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double percentile(double *values, size_t count, size_t percent)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count * percent / 100];
}

static inline gw_loop *new_loop(void)
{
    gw_loop *loop;
    must(gw_loop_new(NULL, &loop, &error));
    return loop;
}

static inline gw_client *connect_to(gw_loop *loop, const char *url, uint32_t flags)
{
    gw_client *client;
    gw_client_options options = {
        .size = sizeof options, .url = url, .token = getenv("GANGWAY_TOKEN"), .flags = flags};
    must(gw_connect(loop, &options, &client, &error));
    return client;
}

#endif
