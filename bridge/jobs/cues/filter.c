#include "bridge/jobs/cues/filter.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/jobs/cues/stock.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define CUES_MAX   16
#define READ_SIZE  (64 * KIB)
#define HOLD_MAX   (4 * MIB) /* of one line */
#define HOLD_MS    1000      /* for the rest of one that begins like JSON */
#define IDLE_MAX   MIB       /* of memory that a long line leaves behind */
#define OVERLAP    256       /* the longest cue */
#define STACK_SIZE (8 * MIB)
#define TO_PROGRAM 3
#define OF_PROGRAM 4

enum role { BEGIN, STEP, END, NO_ROLE };
static const char *const role_names[] = {"begin", "step", "end"};

struct cue {
    const char *text;
    enum role role;
};

/* One direction. A line that is too long or too slow to hold goes on in parts. */
struct line_relay {
    int from, to;
    struct cue cues[CUES_MAX];
    size_t cue_count;
    struct buf line;
    size_t passed; /* of `line`, which keeps the end of what went on, since a cue may begin there */
    enum role role; /* of the line so far */
    struct buf ready;
};

static struct {
    struct line_relay input, output;

    pthread_mutex_t stock_lock;
    struct stock stock;
    atomic_bool is_open; /* from a beginning to an end */

    pthread_mutex_t stdout_lock;
    bool is_in_line;
    struct buf reports; /* that wait for its end */
} filter = {.stock_lock = PTHREAD_MUTEX_INITIALIZER, .stdout_lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- Stdout, which has two writers ---- */

static bool print(const char *text, size_t len, bool is_report)
{
    bool ok = true;
    pthread_mutex_lock(&filter.stdout_lock);
    if (is_report) {
        buf_add(&filter.reports, text, len);
    } else if (len > 0) {
        ok = write_all(STDOUT_FILENO, text, len);
        filter.is_in_line = text[len - 1] != '\n';
    }
    if (!filter.is_in_line) {
        ok = ok && write_all(STDOUT_FILENO, filter.reports.data, filter.reports.len);
        buf_clear(&filter.reports);
    }
    pthread_mutex_unlock(&filter.stdout_lock);
    return ok;
}

static void take_stock(enum role role, bool is_late)
{
    struct buf report = {0};
    pthread_mutex_lock(&filter.stock_lock);
    json_open_object(&report, NULL);
    json_put_text(&report, "gangway_cue", role_names[role]);
    if (is_late)
        json_put_bool(&report, "late", true);
    stock_take(&filter.stock, &report);
    json_close_object(&report);
    if (buf_add_char(&report, '\n'))
        print(report.data, report.len, true);
    if (role != STEP)
        filter.is_open = role == BEGIN;
    pthread_mutex_unlock(&filter.stock_lock);
    buf_free(&report);
}

/* ---- Lines ---- */

static bool flush(struct line_relay *relay)
{
    struct buf *ready = &relay->ready;
    bool ok =
        !ready->failed && (relay == &filter.output ? print(ready->data, ready->len, false)
                                                   : write_all(relay->to, ready->data, ready->len));
    buf_clear(ready);
    if (ready->capacity > IDLE_MAX)
        buf_free(ready);
    return ok;
}

static void look_for_cue(struct line_relay *relay)
{
    for (const struct cue *cue = relay->cues; cue < relay->cues + relay->cue_count; cue++)
        if (relay->role == NO_ROLE &&
            memmem(buf_text(&relay->line), relay->line.len, cue->text, strlen(cue->text)))
            relay->role = cue->role;
}

static void release(struct line_relay *relay, size_t kept)
{
    struct buf *line = &relay->line;
    buf_add(&relay->ready, buf_text(line) + relay->passed, line->len - relay->passed);
    relay->ready.failed |= line->failed;
    buf_drop_front(line, excess(line->len, kept));
    relay->passed = line->len;
    if (line->len == 0 && line->capacity > IDLE_MAX)
        buf_free(line);
}

/* A program that says it begins what it was just told to begin costs no second scan. */
static bool end_line(struct line_relay *relay)
{
    look_for_cue(relay);
    enum role role = relay->role;
    relay->role = NO_ROLE;
    if (role != NO_ROLE && !(role == BEGIN && relay == &filter.output && filter.is_open)) {
        if (!flush(relay))
            return false;
        take_stock(role, relay == &filter.output && relay->passed > 0);
    }
    release(relay, 0);
    return true;
}

static bool take(struct line_relay *relay, const char *data, size_t len)
{
    for (const char *end = data + len, *newline; data < end; data += len) {
        newline = memchr(data, '\n', (size_t)(end - data));
        len = (size_t)((newline ? newline + 1 : end) - data);
        buf_add(&relay->line, data, len);
        if (newline && !end_line(relay))
            return false;
    }
    return true;
}

static bool is_stalled(const struct line_relay *relay)
{
    return relay->line.len > relay->passed &&
           (relay->line.len >= HOLD_MAX || relay->passed > 0 || *relay->line.data != '{' ||
            poll(&(struct pollfd){relay->from, POLLIN, 0}, 1, HOLD_MS) == 0);
}

static void run_relay(struct line_relay *relay)
{
    char data[READ_SIZE];
    for (ssize_t len; (len = read_some(relay->from, data, sizeof data)) > 0;) {
        if (!take(relay, data, (size_t)len) || !flush(relay))
            return;
        if (!is_stalled(relay))
            continue;
        look_for_cue(relay);
        release(relay, OVERLAP);
        if (!flush(relay))
            return;
    }
}

/* ---- The process ---- */

static void *relay_input(void *unused)
{
    run_relay(&filter.input);
    release(&filter.input, 0);
    flush(&filter.input);
    close(TO_PROGRAM);
    close(STDIN_FILENO);
    return unused;
}

static void *relay_output(void *unused)
{
    (void)unused;
    run_relay(&filter.output);
    if (filter.is_open)
        take_stock(END, false);
    release(&filter.output, 0);
    if (filter.reports.len > 0)
        buf_add_char(&filter.output.ready, '\n');
    _exit(flush(&filter.output) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void read_cues(struct line_relay *relay, struct json given)
{
    relay->role = NO_ROLE;
    for (enum role role = BEGIN; role < NO_ROLE; role++)
        JSON_EACH (text, json_get(given, role_names[role]))
            if (json_text(text) && relay->cue_count < CUES_MAX)
                relay->cues[relay->cue_count++] = (struct cue){json_text(text), role};
}

/* A list of processes shows the command line, which would be the keeper's. */
static bool take_name(void)
{
    struct buf line = {0};
    if (load_path("/proc/self/cmdline", &line) && line.len >= sizeof FILTER_NAME) {
        memset(program_invocation_name, 0, line.len);
        memcpy(program_invocation_name, FILTER_NAME, sizeof FILTER_NAME);
    }
    buf_free(&line);
    return prctl(PR_SET_NAME, FILTER_NAME) == 0;
}

/* It ends when the program's output does, so that a stop loses none of that. */
static bool detach(int to_program, int of_program)
{
    int spare = fcntl(of_program, F_DUPFD, OF_PROGRAM + 1);
    if (spare < 0 || dup2(to_program, TO_PROGRAM) < 0 || dup2(spare, OF_PROGRAM) < 0)
        return false;
    close_from(OF_PROGRAM + 1);
    return fcntl(TO_PROGRAM, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(OF_PROGRAM, F_SETFD, FD_CLOEXEC) == 0 && setsid() >= 0 && take_name() &&
           signal(SIGTERM, SIG_IGN) != SIG_ERR && signal(SIGPIPE, SIG_IGN) != SIG_ERR;
}

/* The first scan is the slowest, and runs while the program starts. */
static _Noreturn void become_filter(struct json cues, int to_program, int of_program)
{
    filter.input = (struct line_relay){.from = STDIN_FILENO, .to = TO_PROGRAM};
    filter.output = (struct line_relay){.from = OF_PROGRAM, .to = STDOUT_FILENO};
    read_cues(&filter.input, json_get(cues, "stdin"));
    read_cues(&filter.output, json_get(cues, "stdout"));
    pthread_t input, output;
    pthread_attr_t roomy;
    pthread_mutex_lock(&filter.stock_lock);
    if (!detach(to_program, of_program) || !stock_init(&filter.stock, cues) ||
        !succeeds(pthread_attr_init(&roomy)) ||
        !succeeds(pthread_attr_setstacksize(&roomy, STACK_SIZE)) ||
        !succeeds(pthread_create(&input, &roomy, relay_input, NULL)) ||
        !succeeds(pthread_create(&output, &roomy, relay_output, NULL))) {
        perror(FILTER_NAME);
        _exit(EXIT_FAILURE);
    }
    struct buf unread = {0};
    stock_take(&filter.stock, &unread);
    buf_free(&unread);
    pthread_mutex_unlock(&filter.stock_lock);
    for (;;)
        pause();
}

/* By way of a child that exits, so that the program has no child that it does not know of. */
bool filter_interpose(struct json cues)
{
    int in[2], out[2], status;
    if (!json_is_set(cues))
        return true;
    pid_t child = pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0) {
        if ((child = fork()) == 0)
            become_filter(cues, in[1], out[0]);
        _exit(child < 0 ? errno : 0);
    }
    return child > 0 && waitpid(child, &status, 0) == child && succeeds(WEXITSTATUS(status)) &&
           dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0;
}
