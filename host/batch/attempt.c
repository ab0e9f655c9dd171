/* One attempt: a try after another, until one gives a result that stands. Only a fault that is not
 * the task's own leads to another try, and never does a turn whose outcome is unknown. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/agent/decode/event.h"
#include "host/batch/runner.h"
#include "host/core/timing.h"
#include "protocol/disk/disk.h"

#define RESTARTS_MAX    3 /* tries afresh, after one that had a sandbox */
#define PAUSE_FIRST_MS  500
#define PAUSE_MAX_MS    (30 * SECOND_MS)
#define REASON_MAX      400 /* result.json has the rest */
#define NAME_ID_MAX     40
#define NAME_RANDOM_LEN 8
#define NAME_SIZE       64

/* How a try has ended. All but the first come with a reason. */
enum ending { ENDING_SETTLED, ENDING_FAULT, ENDING_GIVEN_UP };

/* ---- Beginning and undoing ---- */

/* It is a sandbox's name too, which a person can tell from the others. */
static gw_code choose_name(const gw_attempt *attempt, char name[NAME_SIZE], gw_error *error)
{
    char stem[NAME_ID_MAX + 1], random[NAME_RANDOM_LEN + 1] = "";
    gw_code code = random_hex(random, NAME_RANDOM_LEN, error);
    (void)snprintf(stem, sizeof stem, "%s", attempt->id);
    for (char *c = stem; *c; c++)
        *c = strchr(TEXT_ALNUM, *c) ? (char)tolower((unsigned char)*c) : c == stem ? 'x' : '-';
    (void)snprintf(name, NAME_SIZE, "%s-%u-%s", stem, (unsigned)attempt->number, random);
    return code;
}

/* The event must be on the disk before anything follows from it. */
static gw_code commit(struct worker *worker, struct buf *event, gw_error *error)
{
    struct runner *runner = worker->runner;
    if (!runner_tell(runner, event))
        return fail_as(error, &runner->failure);
    return flush_fd(runner->events.fd)
               ? GW_OK
               : fail_errno(error, errno, "cannot write %s", runner->events.path.data);
}

static gw_code begin(struct worker *worker, gw_error *error)
{
    struct buf event = {0};
    char name[NAME_SIZE];
    gw_code code;
    if ((code = choose_name(&worker->attempt->shown, name, error)) ||
        (code = results_clear(worker, error)))
        return code;
    worker->is_joined = worker->has_sandbox = false;
    event_open(&event, GW_BATCH_START, worker->attempt, NULL);
    json_put_text(&event, "name", name);
    json_put_text(&event, "in", runner_seat(worker));
    json_put_u64(&event, "provider", worker->runner->base.sandbox.kind);
    return commit(worker, &event, error);
}

/* It keeps its name until that has been cleared away. `usage` may be NULL. */
static gw_code put_back(struct worker *worker, const char *why, const gw_usage *usage,
                        gw_error *error)
{
    struct buf event = {0};
    event_open_masked(&event, GW_BATCH_RESET, worker, why);
    json_put_text(&event, "name", worker->attempt->name);
    if (usage && usage->cost_usd > 0)
        json_put_double(&event, "cost_usd", usage->cost_usd);
    return commit(worker, &event, error);
}

/* Unless the result names it. */
static void drop_exact_patch(const struct worker *worker)
{
    struct saved_result saved = {0};
    struct buf path = {0};
    gw_code code = saved_result_read(&saved, worker, NULL);
    if ((!code || code == GW_ERR_NOT_FOUND) && !json_exists(json_get(saved.json, "exact_patch")) &&
        exact_patch_path(&path, worker))
        (void)unlink(path.data);
    saved_result_free(&saved);
    buf_free(&path);
}

static gw_code clear_away(struct worker *worker, gw_error *error)
{
    gw_code code = worker->attempt->name ? discard_task(worker, error) : GW_OK;
    if (code || !worker->attempt->name)
        return code;
    if (!is_done(&worker->attempt->shown))
        drop_exact_patch(worker);
    worker_tell(worker, GW_BATCH_CLEAR, NULL);
    return GW_OK;
}

/* ---- Concluding ---- */

static void put_reason(struct buf *event, const struct worker *worker, struct json result)
{
    struct json check = json_get(result, "check");
    uint64_t status = json_u64_or(json_get(check, "exit_code"), 0);
    const char *reason = json_text(json_get(result, "error"));
    char text[64];
    (void)snprintf(text, sizeof text, "the check exited with %" PRIu64, status);
    if (!reason && status)
        reason = json_is_true(json_get(check, "timed_out")) ? "the check timed out" : text;
    if (!reason && json_u64_or(json_get(result, "exit_code"), 0))
        reason = json_text(json_get(result, "outcome"));
    put_brief(event, "text", worker->runner, reason, REASON_MAX);
}

static void put_result(struct buf *event, const struct worker *worker, struct json result)
{
    static const char *const repeated[] = {"state", "outcome", "exit_code", "duration_ms"};
    const gw_usage usage = usage_of_json(json_get(result, "usage"));
    event_open(event, GW_BATCH_RESULT, worker->attempt, NULL);
    put_reason(event, worker, result);
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        json_put_value(event, repeated[i], json_get(result, repeated[i]));
    json_put_u64(event, "tokens", usage_tokens(&usage));
    json_put_value(event, "cost_usd", json_get(json_get(result, "usage"), "cost_usd"));
    if (json_is_true(json_get(result, "kept")))
        json_put_text(event, "name", worker->attempt->name);
}

/* All that follows result.json, which an earlier process may have written. Else GW_ERR_NOT_FOUND.
 */
static gw_code conclude(struct worker *worker, gw_error *error)
{
    struct saved_result saved = {0};
    struct buf event = {0};
    gw_code code = saved_result_read(&saved, worker, error);
    if (json_is_true(json_get(saved.json, "cut_short")))
        code = GW_ERR_NOT_FOUND;
    if (!code && !json_is_true(json_get(saved.json, "kept")))
        code = forget_task(worker, error);
    if (!code) {
        drop_exact_patch(worker);
        put_result(&event, worker, saved.json);
        runner_tell_result(worker->runner, &event, &saved.text);
    }
    saved_result_free(&saved);
    return code;
}

static enum ending settle(struct worker *worker, const gw_task_result *result, gw_error *why)
{
    return results_save(worker, result, true, why) || conclude(worker, why) ? ENDING_FAULT
                                                                            : ENDING_SETTLED;
}

static enum ending settle_loss(struct worker *worker, gw_error *why)
{
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "type", "result");
    json_put_text(&json, "outcome", "unknown");
    json_put_i64(&json, "exit_code", GW_EXIT_ERROR);
    json_put_bool(&json, "failed", true);
    json_put_text(&json, "code", gw_code_name(why->code));
    json_put_text(&json, "error", why->message);
    json_close_object(&json);
    const gw_task_result result = {
        .exit_code = GW_EXIT_ERROR, .code = why->code, .json = buf_text(&json)};
    enum ending ending = settle(worker, &result, why);
    buf_free(&json);
    return ending;
}

/* ---- Judging a try ---- */

static bool is_outcome(const gw_task_result *result, const char *name)
{
    return strcmp(result->outcome, name) == 0;
}

/* The task could not even be looked at, so nothing is known of the work that it may hold. */
static bool is_out_of_reach(const struct worker *worker, const gw_task_result *result)
{
    return result->code && !result->sandbox && !is_outcome(result, "unknown") &&
           (worker->attempt->is_prompted || (worker->has_sandbox && result->code == GW_ERR_EXISTS));
}

static gw_remedy remedy_of(const struct worker *worker, const gw_task_result *result)
{
    gw_step failed = worker->failed_step;
    if (is_out_of_reach(worker, result))
        return GW_REMEDY_TAKE_UP;
    if (worker->attempt->in && !worker->has_sandbox && failed == GW_STEP_CREATE)
        return GW_REMEDY_REDO; /* in another box, if there is one */
    if (!result->remedy && (failed == GW_STEP_DESTROY || failed == GW_STEP_CLEAN))
        return GW_REMEDY_TAKE_UP;
    /* Only a turn that is known to have been cut short is paid for again. */
    return result->remedy == GW_REMEDY_REDO_TURN && result->code ? GW_REMEDY_NONE : result->remedy;
}

/* What a turn has done so far is saved before its task is discarded. */
static enum ending redo(struct worker *worker, const gw_task_result *result, gw_error *why)
{
    gw_error trouble;
    if (result->remedy == GW_REMEDY_REDO_TURN && results_save(worker, result, false, why))
        return ENDING_FAULT;
    worker->restarts += worker->has_sandbox;
    if (put_back(worker, why->message, result->usage, &trouble) || clear_away(worker, &trouble))
        worker_tell(worker, GW_BATCH_WARNING, trouble.message);
    return ENDING_FAULT;
}

/* A named task keeps its sandbox in order to be continued. One that has failed for good before its
 * agent began has no use for it. */
static enum ending take_result(struct worker *worker, const gw_task_result *given, gw_error *why)
{
    gw_task_result result = *given;
    if (result.unfinished && !result.session && !worker->attempt->is_prompted &&
        !(worker->runner->base.task.flags & GW_TASK_KEEP))
        result.kept = discard_task(worker, why) != GW_OK;
    return settle(worker, &result, why);
}

static enum ending judge(struct worker *worker, const gw_task_result *result, bool is_last,
                         gw_error *why)
{
    worker->has_sandbox |= result->sandbox != NULL;
    gw_remedy remedy = remedy_of(worker, result);
    if (result->exit_code > GW_EXIT_ERROR || result->exit_code == GW_EXIT_WAITING) {
        fail(why, GW_ERR_CANCELLED, "%s",
             result->exit_code > GW_EXIT_ERROR
                 ? "the batch has stopped"
                 : "the agent waits for an approval; answer it, or abandon the batch and set "
                   "gw_agent_options.approve");
        return ENDING_GIVEN_UP;
    }
    if (result->code == GW_ERR_EXISTS && is_out_of_reach(worker, result)) {
        fail(why, GW_ERR_EXISTS,
             "its gangway.json, a file that it names or the place of a folder has changed since it "
             "began; put that back, or abandon the batch (%s)",
             text_or(result->error, ""));
        return ENDING_GIVEN_UP;
    }
    if (!remedy)
        return take_result(worker, result, why);
    fail(why, result->code ? result->code : GW_ERR_AGENT, "%s",
         text_or(result->error, "its sandbox could not be destroyed"));
    /* A turn that an earlier process began had the key of that time. */
    if (result->cause == GW_CAUSE_KEY && (!worker->is_joined || result->code))
        runner_stop(worker->runner, why, true);
    /* In the end, a turn that was paid for gives a result, such as it is. */
    if (is_last && result->session && !result->unfinished && result->cause != GW_CAUSE_KEY)
        return settle(worker, result, why) == ENDING_SETTLED ? ENDING_GIVEN_UP : ENDING_FAULT;
    return remedy == GW_REMEDY_TAKE_UP ? ENDING_FAULT : redo(worker, result, why);
}

static enum ending try_once(struct worker *worker, bool is_last, gw_error *why)
{
    gw_code code;
    if (worker->attempt->shown.state == GW_ATTEMPT_RUNNING) {
        if ((code = conclude(worker, why)) != GW_ERR_NOT_FOUND)
            return code ? ENDING_FAULT : ENDING_SETTLED;
        runner_seat(worker);
        worker_tell(worker, GW_BATCH_JOIN, NULL);
    } else if (!runner_admit(worker)) {
        return ENDING_SETTLED;
    } else if (clear_away(worker, why) || begin(worker, why)) {
        return ENDING_FAULT;
    }
    const gw_task_result *result;
    gw_task *task;
    code = follow_task(worker, &task, &result, why);
    enum ending ending = code == GW_ERR_GONE ? settle_loss(worker, why)
                         : code              ? ENDING_FAULT
                                             : judge(worker, result, is_last, why);
    gw_task_close(task);
    return ending;
}

/* ---- The whole ---- */

static void leave(struct worker *worker, const gw_error *why)
{
    if (worker->attempt->shown.state != GW_ATTEMPT_RUNNING)
        return;
    if (worker->has_sandbox)
        worker_tell(worker, GW_BATCH_LEFT, why->message);
    else
        (void)put_back(worker, why->message, NULL, NULL);
}

/* A fault is waited out for as long as a link would be, but not at the price of many sandboxes. */
bool attempt_run(struct worker *worker, gw_error *why)
{
    enum ending ending;
    uint64_t pause_ms = PAUSE_FIRST_MS, deadline = UINT64_MAX;
    worker->restarts = 0;
    worker->is_joined = worker->has_sandbox = worker->attempt->shown.state == GW_ATTEMPT_RUNNING;
    for (bool is_last = false;; pause_ms = min_u64(2 * pause_ms, PAUSE_MAX_MS)) {
        ending = try_once(worker, is_last, why);
        if (ending != ENDING_FAULT || is_last || runner_is_stopped(worker->runner))
            break;
        worker_tell(worker, GW_BATCH_FAULT, why->message);
        deadline = min_u64(deadline, calendar_now() + worker->runner->patience_ms);
        if (!runner_back_off(worker, pause_ms))
            break;
        is_last = worker->restarts >= RESTARTS_MAX || calendar_now() >= deadline;
    }
    if (ending != ENDING_SETTLED)
        leave(worker, why);
    return ending == ENDING_SETTLED;
}

bool attempt_abandon(struct worker *worker, gw_error *why)
{
    gw_code code = GW_OK;
    if (worker->attempt->shown.state == GW_ATTEMPT_RUNNING &&
        (code = conclude(worker, why)) == GW_ERR_NOT_FOUND)
        code = put_back(worker, "it was abandoned", NULL, why);
    if (code || (code = clear_away(worker, why)))
        worker_tell(worker, GW_BATCH_WARNING, why->message);
    return !code;
}
