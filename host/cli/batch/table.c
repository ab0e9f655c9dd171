/* The live table, on stderr. The terminal cuts its long rows, so that each takes one line. The
 * cursor rests above it, since a terminal that is made narrower folds them after all. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "host/cli/base/terminal.h"
#include "host/cli/batch/view.h"
#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"

#define DRAW_EVERY_MS 200
#define ROWS_DEFAULT  24
#define ROWS_SPARE    6 /* for the head, the foot and the latest news */
#define ERASE_RIGHT   "\033[K"
#define ERASE_BELOW   "\033[J"
#define WRAP_OFF      "\033[?7l"
#define WRAP_ON       "\033[?7h"

void add_duration(struct buf *out, uint64_t ms)
{
    uint64_t seconds = (ms + SECOND_MS / 2) / SECOND_MS, minutes = seconds / 60;
    if (minutes >= 60)
        buf_printf(out, "%" PRIu64 "h%02" PRIu64 "m", minutes / 60, minutes % 60);
    else if (minutes)
        buf_printf(out, "%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
    else
        buf_printf(out, "%" PRIu64 "s", seconds);
}

void add_counts(struct buf *out, const gw_batch_status *status)
{
    buf_printf(out, "%" PRIu64 " passed, %" PRIu64 " failed", status->passed, status->failed);
    if (status->errors)
        buf_printf(out, ", %" PRIu64 " error%s", status->errors, status->errors > 1 ? "s" : "");
    if (status->running)
        buf_printf(out, ", %" PRIu64 " running", status->running);
    if (status->waiting)
        buf_printf(out, ", %" PRIu64 " waiting", status->waiting);
    if (status->cost_usd >= 0)
        buf_printf(out, "; $%.2f", status->cost_usd);
}

void add_label(struct buf *out, const gw_batch_status *status, const gw_attempt *attempt)
{
    buf_add_text(out, attempt->id);
    if (status->attempts > 1)
        buf_printf(out, "/%" PRIu64, attempt->number);
}

static uint64_t age_of(uint64_t began_ms)
{
    return excess((uint64_t)time(NULL) * SECOND_MS, began_ms);
}

/* Those that this process is seeing through, as far as there is room. */
static size_t find_running(const gw_batch_status *status, const gw_attempt **found, size_t room)
{
    size_t count = 0;
    for (size_t task = 0; task < status->task_count; task++)
        for (uint64_t i = 0; i < status->attempts && count < room; i++)
            if (status->tasks[task]->attempts[i]->state == GW_ATTEMPT_RUNNING)
                found[count++] = status->tasks[task]->attempts[i];
    return count;
}

static void add_row(struct buf *out, const gw_attempt *attempt, int name_width)
{
    struct buf age = {0};
    add_duration(&age, age_of(attempt->started_ms));
    buf_printf(out, "%-*s  %6s  %-7s  %s\n", name_width, attempt->name, buf_text(&age),
               attempt->step ? attempt->step : "-", attempt->text ? attempt->text : "");
    buf_free(&age);
}

static void add_table(struct buf *out, const gw_batch_status *status, size_t room)
{
    const gw_attempt *running[UINT8_MAX];
    size_t count = find_running(status, running, (size_t)min_u64(room, COUNT_OF(running)));
    int name_width = 0;
    for (size_t i = 0; i < count; i++)
        name_width = (int)max_u64((uint64_t)name_width, strlen(running[i]->name));
    if (count)
        buf_printf(out, "%-*s  %6s  %-7s  %s\n", name_width, "NAME", "TIME", "STEP", "DOING");
    for (size_t i = 0; i < count; i++)
        add_row(out, running[i], name_width);
    if (status->running > count)
        buf_printf(out, "and %" PRIu64 " more\n", status->running - count);
    add_counts(out, status);
    buf_add_text(out, "; ");
    add_duration(out, age_of(status->started_ms));
    if (status->time_left_ms) {
        buf_add_text(out, ", and about ");
        add_duration(out, status->time_left_ms);
        buf_add_text(out, " left");
    }
    buf_add_char(out, '\n');
}

/* The screen is then the shell's. */
static bool is_in_background(void)
{
    pid_t group = tcgetpgrp(STDERR_FILENO);
    return group > 0 && group != getpgrp();
}

/* Not from the first column: an erased screen may be kept in the scrollback. */
static void add_erasure(struct buf *out, struct batch_view *view)
{
    if (view->is_drawn && !is_in_background())
        buf_add_text(out, "\r " ERASE_BELOW "\r");
    view->is_drawn = false;
}

/* What does not fit in a row lands in its last column, and is erased from there. */
static void add_rows(struct buf *out, const char *table)
{
    unsigned count = 0;
    buf_add_text(out, WRAP_OFF);
    for (size_t len; *table; table += len + 1, count++) {
        len = strcspn(table, "\n");
        buf_printf(out, "\n%.*s" ERASE_RIGHT, (int)len, table);
    }
    buf_printf(out, WRAP_ON "\r\033[%uA", count);
}

/* Or the shell would write over the table. */
static void suspend(int number)
{
    int before = errno;
    (void)number;
    (void)write_all(STDERR_FILENO, ERASE_BELOW, sizeof ERASE_BELOW - 1);
    (void)raise(SIGSTOP);
    errno = before;
}

void batch_table_open(struct batch_view *view)
{
    const char *term = getenv("TERM");
    struct sigaction before;
    view->is_live = !view->is_json && isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
    if (view->is_live && sigaction(SIGTSTP, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        (void)sigaction(SIGTSTP, &(struct sigaction){.sa_handler = suspend, .sa_flags = SA_RESTART},
                        NULL);
}

void batch_table_erase(struct batch_view *view)
{
    struct buf out = {0};
    add_erasure(&out, view);
    (void)write_fully(STDERR_FILENO, out.data, out.len);
    buf_free(&out);
}

int batch_table_draw(struct batch_view *view)
{
    uint64_t now = cli_now_ms(), due = view->drawn_at + DRAW_EVERY_MS;
    if (!view->is_live || (view->is_drawn && now < due))
        return view->is_live ? (int)(due - now) : GW_FOREVER;
    if (is_in_background())
        return DRAW_EVERY_MS;
    struct buf table = {0}, out = {0};
    uint16_t rows = ROWS_DEFAULT, cols;
    (void)terminal_size(&rows, &cols);
    add_table(&table, gw_batch_describe(view->batch), (size_t)excess(rows, ROWS_SPARE));
    text_defuse(table.data, table.len);
    add_erasure(&out, view);
    if (!table.failed)
        add_rows(&out, table.data);
    view->is_drawn = !out.failed;
    if (view->is_drawn)
        (void)write_fully(STDERR_FILENO, out.data, out.len);
    view->drawn_at = now;
    buf_free(&table);
    buf_free(&out);
    return DRAW_EVERY_MS;
}
