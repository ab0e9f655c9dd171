/* The caller's side of a batch. It knows only what the events say, whoever writes them. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "host/batch/runner.h"

#define WATCH_EVERY_MS 100
#define NS_PER_MS      1000000

struct gw_batch {
    char *out;
    struct events events;
    struct runner *runner; /* NULL for a watcher */
};

/* ---- Opening ---- */

static gw_code hand_over(gw_batch *made, gw_code code, gw_batch **batch)
{
    if (code)
        gw_batch_close(made);
    *batch = code ? NULL : made;
    return code;
}

gw_code gw_batch_start(const gw_batch_options *options, gw_batch **batch, gw_error *error)
{
    gw_batch *made = calloc(1, sizeof *made);
    gw_code code =
        made ? runner_start(options, &made->events, &made->runner, error) : fail_no_memory(error);
    if (!code && !text_set(&made->out, made->runner->out))
        code = fail_no_memory(error);
    return hand_over(made, code, batch);
}

/* All that a writer wrote is there to be read, once it has been seen to be gone. */
static gw_code look(gw_batch *batch, gw_error *error)
{
    if (batch->runner)
        return runner_look(batch->runner, error);
    return events_have_writer(&batch->events) ? GW_AGAIN : GW_END;
}

gw_code gw_batch_watch(const char *out, gw_batch **batch, gw_error *error)
{
    gw_batch *made = calloc(1, sizeof *made);
    if (!made || !text_set(&made->out, text_or(out, "")))
        return hand_over(made, fail_no_memory(error), batch);
    gw_code code = events_open_to_read(&made->events, made->out, error);
    bool is_active = !code && look(made, error) == GW_AGAIN;
    if (!code && !(code = events_catch_up(&made->events, error)))
        roster_set_active(&made->events.roster, is_active);
    if (!code && !made->events.roster.has_begun)
        code = fail(error, GW_ERR_NOT_FOUND, "%s is not the folder of a batch", made->out);
    return hand_over(made, code, batch);
}

void gw_batch_close(gw_batch *batch)
{
    if (!batch)
        return;
    runner_free(batch->runner);
    events_close(&batch->events);
    free(batch->out);
    free(batch);
}

/* ---- Reading ---- */

int gw_batch_fd(const gw_batch *batch)
{
    return batch->runner ? batch->runner->bell[0] : -1;
}

static gw_code take(gw_batch *batch, gw_error *error)
{
    gw_code code = events_next(&batch->events, error);
    if (code != GW_AGAIN)
        return code;
    gw_code state = look(batch, error);
    if ((code = events_next(&batch->events, error)) != GW_AGAIN)
        return code;
    roster_set_active(&batch->events.roster, state == GW_AGAIN);
    return state;
}

gw_code gw_batch_next(gw_batch *batch, const gw_batch_event **event, int timeout_ms,
                      gw_error *error)
{
    uint64_t deadline = uv_hrtime() / NS_PER_MS + (timeout_ms > 0 ? (uint64_t)timeout_ms : 0);
    gw_code code;
    *event = NULL;
    while ((code = take(batch, error)) == GW_AGAIN) {
        int left = timeout_ms < 0 ? GW_FOREVER : (int)excess(deadline, uv_hrtime() / NS_PER_MS);
        if (left == 0)
            return GW_AGAIN;
        if (!batch->runner && (left < 0 || left > WATCH_EVERY_MS))
            left = WATCH_EVERY_MS;
        if (poll(&(struct pollfd){.fd = gw_batch_fd(batch), .events = POLLIN}, 1, left) < 0 &&
            errno != EINTR)
            return fail_errno(error, errno, "cannot wait for a batch");
    }
    if (code == GW_OK)
        *event = &batch->events.roster.event;
    return code;
}

void gw_batch_cancel(gw_batch *batch, int signal)
{
    if (batch->runner)
        runner_cancel(batch->runner, signal);
}

/* ---- How it stands ---- */

const gw_batch_status *gw_batch_describe(gw_batch *batch)
{
    batch->events.roster.status.time_left_ms = roster_time_left(&batch->events.roster);
    return &batch->events.roster.status;
}

double gw_batch_pass_at(gw_batch *batch, uint64_t k)
{
    return roster_pass_at(&batch->events.roster, k);
}

gw_code gw_batch_summary(gw_batch *batch, char **json, gw_error *error)
{
    struct buf text = {0};
    roster_put_summary(&batch->events.roster, &text);
    return (*json = buf_take(&text)) ? GW_OK : fail_no_memory(error);
}

gw_code gw_batch_result(gw_batch *batch, const gw_attempt *attempt, char **json, gw_error *error)
{
    struct buf text = {0};
    gw_code code = is_done(attempt) ? result_load(batch->out, attempt, &text, error)
                                    : fail(error, GW_ERR_NOT_FOUND, "the attempt is not done");
    *json = code ? NULL : buf_take(&text);
    buf_free(&text);
    return code || *json ? code : fail_no_memory(error);
}
