#include "bridge/bridge.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LOG_MAX MIB

struct bridge bridge;

uint64_t wall_clock_us(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_REALTIME, &now) < 0 || now.tv_sec < 0)
        return 0;
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* A daemon's own log file starts over when it is full. Any other stderr is not ours to cut. */
static void bound_log(void)
{
    struct stat status;
    if (bridge.owns_log && fstat(STDERR_FILENO, &status) == 0 && (size_t)status.st_size > LOG_MAX)
        bridge.owns_log = ftruncate(STDERR_FILENO, 0) == 0;
}

void bridge_log(const char *format, ...)
{
    char message[600];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);

    char stamp[24] = "";
    struct tm fields;
    if (gmtime_r(&(time_t){time(NULL)}, &fields))
        (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &fields);
    bound_log();
    (void)dprintf(STDERR_FILENO, "%s %s\n", stamp, message);
}
