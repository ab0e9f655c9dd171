/* A task's attempts. Each is a turn and its check, and one whose check fails may be followed by
 * another. The caps are the whole task's, so each gets what the ones before it have left. */
#include "host/task/task.h"

/* ---- Those so far ---- */

void attempts_put_check(struct buf *out, const struct notes *notes)
{
    if (notes->check_status < 0)
        return;
    json_open_object(out, "check");
    json_put_i64(out, "exit_code", notes->check_status);
    if (notes->check_timed_out)
        json_put_bool(out, "timed_out", true);
    json_close_object(out);
}

static void put_present(struct buf *out, const gw_task *task)
{
    static const char *const repeated[] = {"outcome", "text", "error", "usage"};
    const struct notes *notes = &task->notes;
    struct json_doc doc = {0};
    struct json end =
        json_parse(&doc, buf_text(&notes->turn_end), notes->turn_end.len, JSON_DEPTH_MAX);
    json_open_object(out, NULL);
    json_put_u64(out, "turn", notes->turn);
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        json_put_value(out, repeated[i], json_get(end, repeated[i]));
    if (notes->outcome)
        json_put_u64(out, "duration_ms", notes->turn_ms);
    if (notes->turn_steps)
        json_put_u64(out, "steps", notes->turn_steps);
    attempts_put_check(out, notes);
    if (!task->project)
        json_put_source(out, "files", buf_text(&task->files), task->files.len);
    json_close_object(out);
    out->failed |= doc.error == json_no_memory;
    json_doc_free(&doc);
}

void attempts_put(struct buf *out, const char *key, const gw_task *task)
{
    json_open_array(out, key);
    json_put_source(out, NULL, buf_text(&task->notes.earlier), task->notes.earlier.len);
    put_present(out, task);
    json_close_array(out);
}

gw_code attempts_advance(gw_task *task, gw_error *error)
{
    struct notes *notes = &task->notes;
    put_present(&notes->earlier, task);
    if (notes->earlier.failed)
        return fail_no_memory(error);
    notes_begin_retry(notes);
    buf_clear(&task->files);
    task->is_patched = task->out_of_memory = false;
    return GW_OK;
}

/* ---- What they have spent ---- */

bool attempts_add_up(const gw_task *task, struct spending *spent)
{
    struct buf all = {0};
    struct json_doc doc = {0};
    attempts_put(&all, NULL, task);
    struct json attempts = json_parse(&doc, buf_text(&all), all.len, JSON_DEPTH_MAX);
    *spent = (struct spending){.usage.cost_usd = -1};
    JSON_EACH (attempt, attempts) {
        const gw_usage usage = usage_of_json(json_get(attempt, "usage"));
        usage_add(&spent->usage, &usage);
        spent->ms += json_u64_or(json_get(attempt, "duration_ms"), 0);
        spent->steps += json_u64_or(json_get(attempt, "steps"), 0);
    }
    json_doc_free(&doc);
    buf_free(&all);
    return json_exists(attempts);
}

/* False if that uses it up. A cap of 0 is none. */
static bool deduct(uint64_t *cap, uint64_t spent)
{
    if (*cap && spent >= *cap)
        return false;
    *cap = excess(*cap, spent);
    return true;
}

gw_code attempts_lower_caps(gw_task *task, gw_agent_options *options, gw_error *error)
{
    struct spending spent;
    if (!attempts_add_up(task, &spent))
        return fail_no_memory(error);
    bool counts_cost = options->max_cost_usd > 0 && spent.usage.cost_usd > 0;
    if (!deduct(&options->timeout_ms, spent.ms))
        task->spent_cap = GW_TURN_TIMED_OUT;
    else if (!deduct(&options->max_tokens, usage_tokens(&spent.usage)))
        task->spent_cap = GW_TURN_MAX_TOKENS;
    else if (!deduct(&options->max_steps, spent.steps))
        task->spent_cap = GW_TURN_MAX_STEPS;
    else if (counts_cost && (options->max_cost_usd -= spent.usage.cost_usd) <= 0)
        task->spent_cap = GW_TURN_MAX_COST;
    return GW_OK;
}

bool attempts_want_another(const gw_task *task)
{
    const struct notes *notes = &task->notes;
    return notes->stage == STAGE_CHECKED && notes->check_status > 0 &&
           notes->retries < task->plan.task.retries;
}
