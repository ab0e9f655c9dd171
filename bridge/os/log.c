#include "bridge/os/log.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bridge/os/alarm.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/base/encoding.h"
#include "protocol/base/ring.h"

#define KEPT_MAX     (128 * KIB)
#define FILE_MAX     MIB
#define LINE_LEN_MAX 512
#define FLUSH_MS     200
#define REFUSALS_MAX 20
#define REFUSALS_MS  (10 * SECOND_MS)

/* Only the loop's thread changes `lines`, so it may read them without the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static struct ring lines;
static uint64_t copied; /* to stderr */
static bool is_released;

/* ---- Writing ---- */

static void drop_oldest_line(void)
{
    uint64_t at = lines.start;
    for (char c = 0; c != '\n' && ring_get(&lines, at, &c, 1);)
        at++;
    ring_drop(&lines, at);
}

static size_t put_time(char *out, size_t size)
{
    uint64_t ms = wall_clock_us() / 1000;
    struct tm at = {0};
    gmtime_r(&(time_t){(time_t)(ms / SECOND_MS)}, &at);
    return (size_t)snprintf(out, size, "%d-%02d-%02dT%02d:%02d:%02d.%03dZ ", at.tm_year + 1900,
                            at.tm_mon + 1, at.tm_mday, at.tm_hour, at.tm_min, at.tm_sec,
                            (int)(ms % SECOND_MS));
}

/* What a client has named may be quoted, and must not pass for a line of its own. */
static PRINTF_LIKE(1, 0) void add_line(const char *format, va_list args)
{
    char line[LINE_LEN_MAX];
    size_t len = put_time(line, sizeof line);
    (void)vsnprintf(line + len, sizeof line - len, format, args);
    len = strlen(line);
    text_defuse(line, len);
    for (char *at = line; (at = strchr(at, '\n'));)
        *at = ' ';
    line[len++] = '\n';

    pthread_mutex_lock(&lock);
    while (ring_len(&lines) + len > KEPT_MAX)
        drop_oldest_line();
    (void)ring_add(&lines, line, len); /* there is nowhere to report its failure */
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&news);
}

void bridge_log(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_line(format, args);
    va_end(args);
}

static size_t recent_refusals;

static void sum_up_refusals(struct alarm *alarm)
{
    (void)alarm;
    if (recent_refusals > REFUSALS_MAX)
        bridge_log("%zu more refusals were not logged", recent_refusals - REFUSALS_MAX);
    recent_refusals = 0;
}

void log_refusal(const char *format, ...)
{
    static struct alarm period;
    if (recent_refusals++ == 0)
        alarm_set(&period, REFUSALS_MS, sum_up_refusals);
    if (recent_refusals > REFUSALS_MAX)
        return;
    va_list args;
    va_start(args, format);
    add_line(format, args);
    va_end(args);
}

/* ---- Copying to stderr ---- */

/* A daemon's own log file starts over when it is full. Any other stderr is not ours to cut. */
static bool has_room_in_file(void)
{
    struct stat status;
    return !bridge.owns_log || fstat(STDERR_FILENO, &status) < 0 ||
           (size_t)status.st_size < FILE_MAX || ftruncate(STDERR_FILENO, 0) == 0;
}

/* What stderr will not take is skipped. */
static void write_out(const char *text, size_t len)
{
    while (len > 0 && has_room_in_file()) {
        ssize_t written = write(STDERR_FILENO, text, len);
        if (written > 0) {
            text += written;
            len -= (size_t)written;
        } else if (written < 0 && errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (written == 0 || errno != EINTR) {
            return;
        }
    }
}

static void *copy_lines(void *unused)
{
    char text[8 * LINE_LEN_MAX];
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!is_released || copied == lines.end)
            pthread_cond_wait(&news, &lock);
        uint64_t from = max_u64(copied, lines.start);
        size_t len = ring_get(&lines, from, text, sizeof text);
        while (text[len - 1] != '\n') /* the rest of a line could be gone by the next round */
            len--;
        pthread_mutex_unlock(&lock);
        write_out(text, len);
        pthread_mutex_lock(&lock);
        copied = from + len;
    }
    return unused;
}

bool log_start(struct fault *fault)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, copy_lines, NULL);
    return !error || fault_set_errno(fault, error, "cannot start a thread for the log");
}

void log_release(void)
{
    pthread_mutex_lock(&lock);
    is_released = true;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&news);
}

void log_forget(void)
{
    ring_drop(&lines, lines.end);
}

void log_flush(void)
{
    bool is_done = false;
    for (int ms = 0; ms < FLUSH_MS && !is_done; ms++) {
        uv_sleep(1);
        pthread_mutex_lock(&lock);
        is_done = copied == lines.end;
        pthread_mutex_unlock(&lock);
    }
}

/* ---- Fetching ---- */

void log_put(struct buf *out, uint64_t from)
{
    if (from < lines.start || from > lines.end)
        from = lines.start;
    struct buf text = {0};
    char *room = buf_reserve(&text, lines.end - from);
    if (room)
        buf_commit(&text, ring_get(&lines, from, room, lines.end - from));
    out->failed |= text.failed;
    json_put_u64(out, "from", from);
    json_put_u64(out, "next", lines.end);
    json_put_string(out, "text", buf_text(&text), text.len);
    buf_free(&text);
}
