/* The whole library, from its socket up, against a bridge that says anything, in the cell.
 *
 * An input is a script. A line "call NAME [N]" makes a call of calls.c. The others are the lines of
 * impostor.h, or "sleep MS", and one is played each time that the library would wait. A call that
 * still waits when the next is due is cancelled. At the script's end the bridge falls silent, and
 * the call has to give up by itself. The clock moves only when all are waiting.
 *
 * With GANGWAY_FUZZ_TRACE set, the conversation is printed. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tests/fuzz/cell/calls.h"
#include "tests/fuzz/cell/cell.h"
#include "tests/fuzz/cell/impostor.h"
#include "tests/fuzz/cell/peer.h"

#define LINES_MAX    100
#define SLEEP_MAX_MS (10 * SECOND_MS)
#define HANG_MS      (30 * SECOND_MS)
#define MEMORY_BASE  (8 * MIB)
#define MEMORY_RATIO 64 /* of what the library may hold to what it was sent */

static struct input script;
static bool is_between_calls;
static uint64_t now_ms, wake_ms, last_line_ms;
static size_t cancels, memory_at_rest, descriptors_at_rest;
static int alarms; /* an inotify on all that lies outside the target */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker and the sanitizers chose these names. */
size_t __sanitizer_get_current_allocated_bytes(void);
int __real_epoll_pwait(int fd, struct epoll_event *events, int max, int ms, const sigset_t *mask);
int __real_clock_gettime(clockid_t clock, struct timespec *now);

static bool take_call(struct input *rest, struct input *call)
{
    struct input after = *rest;
    *call = take_until(&after, '\n');
    if (!take_word(call, "call"))
        return false;
    *rest = after;
    return true;
}

static void play_line(void)
{
    struct input line = take_until(&script, '\n');
    if (take_word(&line, "sleep"))
        wake_ms = now_ms + min_u64(take_number(&line), SLEEP_MAX_MS);
    else
        impostor_perform(calls_client(), line);
    last_line_ms = max_u64(now_ms, wake_ms);
    REQUIRE(__sanitizer_get_current_allocated_bytes() <=
            memory_at_rest + MEMORY_BASE + MEMORY_RATIO * impostor_bytes_sent());
}

/* False if only time can bring the library any news. */
static bool move_on(void)
{
    struct input rest = script, call;
    if (impostor_serve(script.len > 0))
        return true;
    if (now_ms < wake_ms || (script.len == 0 && !is_between_calls))
        return false;
    if (script.len > 0 && !take_call(&rest, &call)) {
        play_line();
        return true;
    }
    bool a_cancel_ends_the_call = ++cancels < 10;
    REQUIRE(a_cancel_ends_the_call);
    gw_loop_cancel(calls_loop());
    return true;
}

/* Where libuv sleeps. */
int __wrap_epoll_pwait(int fd, struct epoll_event *events, int max, int ms, const sigset_t *mask)
{
    int count;
    while ((count = __real_epoll_pwait(fd, events, max, 0, mask)) == 0 && ms != 0) {
        if (move_on())
            continue;
        uint64_t sleep_left = excess(wake_ms, now_ms);
        bool the_call_ends = sleep_left > 0 || (ms > 0 && now_ms < last_line_ms + HANG_MS);
        REQUIRE(the_call_ends);
        if (ms > 0 && (sleep_left == 0 || (uint64_t)ms <= sleep_left)) {
            now_ms += (uint64_t)ms;
            break;
        }
        now_ms += sleep_left;
        ms -= ms > 0 ? (int)sleep_left : 0;
    }
    return count;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    if (clock == CLOCK_REALTIME)
        return __real_clock_gettime(clock, now);
    *now = (struct timespec){(time_t)(now_ms / SECOND_MS), (long)(now_ms % SECOND_MS) * 1000000};
    return 0;
}

/* So that an input always takes the same course. */
int __wrap_uv_random(void *loop, void *request, void *out, size_t len)
{
    (void)loop;
    (void)request;
    memset(out, 0, len);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void make_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    REQUIRE(write(fd, "mine", strlen("mine")) > 0 && close(fd) == 0);
}

/* The only news that /work may have is of the target itself. */
static void check_outside(void)
{
    _Alignas(struct inotify_event) char news[4 * KIB];
    for (ssize_t len; (len = read(alarms, news, sizeof news)) > 0;) {
        for (const char *at = news; at < news + len;) {
            const struct inotify_event *event = (const void *)at;
            bool nothing_changed_outside = event->len > 0 && strcmp(event->name, "target") == 0;
            REQUIRE(nothing_changed_outside);
            at += sizeof *event + event->len;
        }
    }
}

static struct input first_lines(struct input input, size_t count)
{
    struct input rest = input;
    while (count-- > 0)
        take_until(&rest, '\n');
    return take(&input, input.len - rest.len);
}

static void play(void)
{
    for (struct input call; script.len > 0; cancels = 0) {
        is_between_calls = !take_call(&script, &call);
        last_line_ms = now_ms;
        if (!is_between_calls)
            calls_make(call);
        while (is_between_calls && gw_loop_step(calls_loop(), GW_FOREVER) == GW_OK)
            continue;
    }
    is_between_calls = false;
}

static void run(struct input input)
{
    make_file(TARGET "/mine");
    REQUIRE(symlink("../outside", TARGET "/way-out") == 0);
    memory_at_rest = __sanitizer_get_current_allocated_bytes();
    script = first_lines(input, LINES_MAX);
    wake_ms = 0;
    play();

    last_line_ms = now_ms;
    impostor_reset();
    calls_reset();
    impostor_reset();
    (void)gw_loop_step(calls_loop(), 0); /* frees what was closed, and takes any cancel */
    check_outside();
    REQUIRE(cell_count_descriptors() == descriptors_at_rest);
    cell_empty(TARGET);
}

static void set_up(void)
{
    static const char *const outside[] = {"/work", "/work/outside", "/state"};
    REQUIRE(mkdir(TARGET, 0700) == 0 && mkdir("/work/outside", 0700) == 0);
    make_file("/work/outside/mine");
    alarms = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        REQUIRE(inotify_add_watch(alarms, outside[i],
                                  IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MODIFY | IN_MOVE) >= 0);
    calls_set_up(impostor_listen());
    descriptors_at_rest = cell_count_descriptors();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    calls_are_traced = getenv("GANGWAY_FUZZ_TRACE") != NULL;
    return setvbuf(stdout, NULL, _IOLBF, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct cell cell = {NULL, set_up, run};
    cell_run(&cell, data, len);
    return 0;
}
