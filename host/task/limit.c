/* The time limit of the step that a task is in. Every wait of the library can be cancelled, so a
 * step that is overdue is ended by a cancel, which is then told from the caller's. */
#include "host/sandbox/provider.h"
#include "host/task/task.h"

/* For a sandbox to act on a limit itself. One that has let a limit pass gets no more than this for
 * each later step. */
#define GRACE_MS (30 * SECOND_MS)

static uint64_t grace(const gw_task *task)
{
    return min_u64(GRACE_MS, task->plan.task.own_timeout_ms);
}

static void on_due(uv_timer_t *timer)
{
    gw_task *task = CONTAINER_OF(timer, gw_task, limit.timer);
    struct limit *limit = &task->limit;
    uint64_t since_queue = excess(loop_now(task->loop), task->provider->queued_until);
    if (since_queue < limit->ms) {
        uv_timer_start(timer, on_due, limit->ms - since_queue, 0);
        return;
    }
    double seconds = (double)limit->ms / SECOND_MS;
    if (task->step)
        fail(&limit->overdue, GW_ERR_TIMEOUT, "the step %s had not ended after %g s",
             gw_step_name(task->step), seconds);
    else
        fail(&limit->overdue, GW_ERR_TIMEOUT, "the sandbox had not answered after %g s", seconds);
    uv_timer_start(timer, on_due, grace(task), 0);
    gw_loop_cancel(task->loop);
}

static void start(gw_task *task, uint64_t ms)
{
    task->limit.ms = ms;
    loop_now(task->loop);
    if (ms)
        uv_timer_start(&task->limit.timer, on_due, ms, 0);
    else
        uv_timer_stop(&task->limit.timer);
}

void limit_own_work(gw_task *task)
{
    bool is_wedged = task->failure.code == GW_ERR_TIMEOUT;
    start(task, is_wedged ? grace(task) : task->plan.task.own_timeout_ms);
}

void limit_follow(gw_task *task, uint64_t timeout_ms)
{
    bool is_limited = timeout_ms && grace(task);
    start(task, is_limited ? min_u64(timeout_ms, UINT64_MAX - GRACE_MS) + grace(task) : 0);
}

void task_take_cancel(gw_task *task)
{
    gw_error *overdue = &task->limit.overdue;
    if (!overdue->code || (task->signal && !task->cancels))
        task->cancels++;
    else
        task_fail(task, overdue);
    overdue->code = GW_OK;
}
