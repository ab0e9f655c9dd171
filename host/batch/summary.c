/* A batch's figures: how often the agent passed, and which attempt at each task is the best. */
#include "host/batch/roster.h"

struct score {
    uint64_t passed, judged; /* an error says nothing of the agent, so it is neither */
};

static struct score score_of(const gw_batch_task *task, uint64_t attempts)
{
    struct score score = {0};
    for (uint64_t i = 0; i < attempts; i++) {
        gw_attempt_state state = task->attempts[i]->state;
        score.passed += state == GW_ATTEMPT_PASSED;
        score.judged += state == GW_ATTEMPT_PASSED || state == GW_ATTEMPT_FAILED;
    }
    return score;
}

/* One less the chance that k attempts, drawn without putting any back, have all failed. */
static double chance_in(struct score score, uint64_t k)
{
    double all_fail = 1;
    for (uint64_t drawn = 0; drawn < min_u64(k, score.judged); drawn++)
        all_fail *=
            (double)excess(score.judged - score.passed, drawn) / (double)(score.judged - drawn);
    return 1 - all_fail;
}

double roster_pass_at(const struct roster *roster, uint64_t k)
{
    const gw_batch_status *status = &roster->status;
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < status->task_count; i++) {
        struct score score = score_of(status->tasks[i], status->attempts);
        count += score.judged > 0;
        sum += chance_in(score, k);
    }
    return count ? sum / (double)count : -1;
}

/* An attempt that is running is taken to be half done. */
uint64_t roster_time_left(const struct roster *roster)
{
    const gw_batch_status *status = &roster->status;
    uint64_t lanes = min_u64(status->parallel, status->waiting + status->running);
    if (!status->is_active || !roster->timed || !lanes)
        return 0;
    return roster->timed_sum_ms / roster->timed * (2 * status->waiting + status->running) / 2 /
           lanes;
}

/* Each k up to 10, then 20, 40 and so on, and the last. */
static void put_rates(const struct roster *roster, struct buf *out)
{
    enum { EACH_UP_TO = 10 };
    const gw_batch_status *status = &roster->status;
    struct buf key = {0};
    json_put_double(out, "pass_rate",
                    (double)status->passed / (double)(status->passed + status->failed));
    json_open_object(out, "pass_at");
    for (uint64_t k = 0; k < status->attempts;) {
        k = min_u64(k < EACH_UP_TO ? k + 1 : 2 * k, status->attempts);
        buf_clear(&key);
        json_put_u64(&key, NULL, k);
        out->failed |= key.failed;
        json_put_double(out, buf_text(&key), roster_pass_at(roster, k));
    }
    json_close_object(out);
    buf_free(&key);
}

static void put_task(const gw_batch_task *task, uint64_t attempts, struct buf *out)
{
    struct score score = score_of(task, attempts);
    json_open_object(out, NULL);
    json_put_text(out, "id", task->id);
    json_put_u64(out, "passed", score.passed);
    json_put_u64(out, "failed", score.judged - score.passed);
    if (task->best) {
        json_put_u64(out, "best", task->best);
        json_put_text(out, "state", gw_attempt_state_name(task->attempts[task->best - 1]->state));
    }
    json_close_object(out);
}

void roster_put_summary(const struct roster *roster, struct buf *out)
{
    const gw_batch_status *status = &roster->status;
    json_open_object(out, NULL);
    json_put_text(out, "type", "summary");
    json_put_u64(out, "version", BATCH_VERSION);
    if (status->exit_code >= 0)
        json_put_i64(out, "exit_code", status->exit_code);
    json_put_text(out, "error", status->error);
    json_put_u64(out, "attempts", status->attempts);
    json_put_u64(out, "passed", status->passed);
    json_put_u64(out, "failed", status->failed);
    json_put_u64(out, "errors", status->errors);
    json_put_u64(out, "running", status->running);
    json_put_u64(out, "waiting", status->waiting);
    if (status->cost_usd >= 0)
        json_put_double(out, "cost_usd", status->cost_usd);
    if (status->passed + status->failed > 0)
        put_rates(roster, out);
    json_open_array(out, "tasks");
    for (size_t i = 0; i < status->task_count; i++)
        put_task(status->tasks[i], status->attempts, out);
    json_close_array(out);
    json_close_object(out);
}
