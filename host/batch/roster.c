#include "host/batch/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/error.h"
#include "host/core/text.h"

static const char *const state_names[] = {"waiting", "running", "passed", "failed", "error"};

static const char *const event_names[] = {
    [GW_BATCH_BEGIN] = "begin",     [GW_BATCH_START] = "start",       [GW_BATCH_JOIN] = "join",
    [GW_BATCH_STEP] = "step",       [GW_BATCH_ACTIVITY] = "activity", [GW_BATCH_FAULT] = "fault",
    [GW_BATCH_LEFT] = "left",       [GW_BATCH_RESET] = "reset",       [GW_BATCH_RESULT] = "done",
    [GW_BATCH_WARNING] = "warning", [GW_BATCH_END] = "end",           [GW_BATCH_NOTE] = "note",
    [GW_BATCH_CLEAR] = "clear",
};

const char *gw_attempt_state_name(gw_attempt_state state)
{
    return (size_t)state < COUNT_OF(state_names) ? state_names[state] : "unknown";
}

const char *batch_event_name(gw_batch_event_type type)
{
    return event_names[type];
}

/* 0 if it is none of them. */
static unsigned index_among(struct json name, const char *const *names, size_t count)
{
    while (--count && !json_is(name, names[count]))
        continue;
    return (unsigned)count;
}

gw_attempt_state result_state_named(struct json name)
{
    unsigned state = index_among(name, state_names, COUNT_OF(state_names));
    return state >= GW_ATTEMPT_PASSED ? state : GW_ATTEMPT_ERROR;
}

const char *task_id_objection(const char *id)
{
    static const char *const ours[] = {EVENTS_FILE, RESULTS_FILE, SUMMARY_FILE};
    if (!text_is_made_of(id, TEXT_ALNUM "._-+@") || strlen(id) > TASK_ID_MAX)
        return "use 1 to 100 ASCII letters, digits and . _ - + @";
    if (strchr(".-", *id) || id[strlen(id) - 1] == '.')
        return "it may not start with a dot or a hyphen, nor end in a dot";
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (strcasecmp(id, ours[i]) == 0)
            return "the batch has a file of that name";
    return NULL;
}

/* ---- Counting ---- */

static uint64_t *count_of(gw_batch_status *status, gw_attempt_state state)
{
    uint64_t *const counts[] = {&status->waiting, &status->running, &status->passed,
                                &status->failed, &status->errors};
    return counts[state];
}

static bool is_better(const gw_attempt *one, const gw_attempt *other)
{
    if (one->state != other->state)
        return one->state < other->state;
    if (one->cost_usd >= 0 && other->cost_usd >= 0 && one->cost_usd != other->cost_usd)
        return one->cost_usd < other->cost_usd;
    return one->tokens < other->tokens;
}

static void choose_best(struct batch_task *task)
{
    const gw_attempt *best = NULL;
    for (size_t i = 0; i < task->attempt_count && task->attempts[i]->is_counted; i++) {
        const gw_attempt *attempt = &task->attempts[i]->shown;
        if (is_done(attempt) && (!best || is_better(attempt, best)))
            best = attempt;
    }
    task->shown.best = best ? best->number : 0;
}

static void move(struct roster *roster, struct attempt *attempt, gw_attempt_state state)
{
    if (attempt->is_counted) {
        --*count_of(&roster->status, attempt->shown.state);
        ++*count_of(&roster->status, state);
    }
    attempt->shown.state = state;
    choose_best(attempt->task);
}

static void add_cost(gw_batch_status *status, double cost_usd)
{
    if (cost_usd >= 0)
        status->cost_usd = (status->cost_usd > 0 ? status->cost_usd : 0) + cost_usd;
}

/* ---- Attempts. Each of these is false if memory ran out. ---- */

static bool take_text(char **field, struct json event, const char *key)
{
    return text_set(field, json_text(json_get(event, key)));
}

/* What is left of an earlier try keeps its name and place, so that it can be cleared away. */
static bool take_name(struct attempt *attempt, struct json event)
{
    return take_text(&attempt->name, event, "name") &&
           (attempt->name || (text_set(&attempt->in, NULL) && text_set(&attempt->session, NULL)));
}

static void take_figures(gw_attempt *shown, struct json event)
{
    shown->exit_code = (int)min_u64(json_u64_or(json_get(event, "exit_code"), 0), UINT8_MAX);
    shown->duration_ms = json_u64_or(json_get(event, "duration_ms"), 0);
    shown->tokens = json_u64_or(json_get(event, "tokens"), 0);
    shown->cost_usd = json_double_or(json_get(event, "cost_usd"), -1);
}

static bool take_start(struct roster *roster, struct attempt *attempt, struct json event)
{
    attempt->shown.started_ms = json_u64_or(json_get(event, "time_ms"), 0);
    attempt->kind = (gw_sandbox_kind)json_u64_or(json_get(event, "provider"), 0);
    attempt->is_prompted = false;
    move(roster, attempt,
         json_text(json_get(event, "name")) ? GW_ATTEMPT_RUNNING : GW_ATTEMPT_WAITING);
    return take_name(attempt, event) && take_text(&attempt->in, event, "in");
}

static bool take_reset(struct roster *roster, struct attempt *attempt, struct json event)
{
    add_cost(&roster->status, json_double_or(json_get(event, "cost_usd"), -1));
    take_figures(&attempt->shown, (struct json){0});
    attempt->shown.started_ms = 0;
    move(roster, attempt, GW_ATTEMPT_WAITING);
    return take_name(attempt, event) && text_set(&attempt->outcome, NULL);
}

static bool take_result(struct roster *roster, struct attempt *attempt, struct json event)
{
    take_figures(&attempt->shown, event);
    add_cost(&roster->status, attempt->shown.cost_usd);
    if (attempt->shown.started_ms >= roster->status.started_ms) {
        roster->timed++;
        roster->timed_sum_ms += attempt->shown.duration_ms;
    }
    move(roster, attempt, result_state_named(json_get(event, "state")));
    return take_name(attempt, event) && take_text(&attempt->outcome, event, "outcome");
}

static bool take_change(struct roster *roster, struct attempt *attempt, struct json event)
{
    switch (roster->event.type) {
    case GW_BATCH_START:
        return take_start(roster, attempt, event);
    case GW_BATCH_RESET:
        return take_reset(roster, attempt, event);
    case GW_BATCH_RESULT:
        return take_result(roster, attempt, event);
    default:
        attempt->is_prompted |= json_is(json_get(event, "step"), gw_step_name(GW_STEP_AGENT));
        return !json_exists(json_get(event, "session")) ||
               take_text(&attempt->session, event, "session");
    }
}

static void show(struct attempt *attempt)
{
    gw_attempt *shown = &attempt->shown;
    shown->name = attempt->name;
    shown->sandbox = attempt->in ? attempt->in : attempt->name;
    shown->session = attempt->session;
    shown->step = attempt->step;
    shown->text = attempt->text;
    shown->outcome = attempt->outcome;
}

static bool take_attempt(struct roster *roster, struct batch_task *task, struct json event)
{
    uint64_t number = json_u64_or(json_get(event, "attempt"), 0);
    struct attempt *attempt =
        task && number && number <= task->attempt_count ? task->attempts[number - 1] : NULL;
    roster->event.attempt = attempt ? &attempt->shown : NULL;
    if (roster->event.type == GW_BATCH_WARNING || roster->event.type == GW_BATCH_NOTE)
        return true;
    if (!attempt) {
        roster->event.type = 0;
        return true;
    }
    bool is_taken;
    if (roster->event.type == GW_BATCH_CLEAR) /* what runs always has a name */
        is_taken = attempt->shown.state == GW_ATTEMPT_RUNNING || take_name(attempt, event);
    else
        is_taken = take_change(roster, attempt, event) &&
                   take_text(&attempt->step, event, "step") &&
                   take_text(&attempt->text, event, "text");
    show(attempt);
    return is_taken;
}

/* ---- Tasks ---- */

static struct batch_task *add_task(struct roster *roster, const char *id)
{
    struct batch_task *task = calloc(1, sizeof *task);
    if (task && text_set(&task->id, id) &&
        buf_add(&roster->tasks, (const void *)&task, sizeof(struct batch_task *))) {
        task->index = roster_count(roster) - 1;
        task->shown.id = task->id;
        return task;
    }
    free(task ? task->id : NULL);
    free(task);
    return NULL;
}

static bool take_task(struct roster *roster, struct batch_task *task, struct json event)
{
    const char *id = json_text(json_get(event, "id"));
    if (!task) {
        if (json_u64_or(json_get(event, "task"), UINT64_MAX) != roster_count(roster) ||
            task_id_objection(id))
            return true;
        if (!(task = add_task(roster, id)))
            return false;
    }
    task->is_listed = !json_is_true(json_get(event, "removed"));
    if (!task->is_listed)
        return true;
    (void)snprintf(task->digest, sizeof task->digest, "%s",
                   json_text_or(json_get(event, "digest"), ""));
    bool is_taken = text_set(&task->title, json_text_or(json_get(event, "title"), ""));
    task->shown.title = task->title;
    return is_taken;
}

static bool add_attempts(struct batch_task *task, size_t count)
{
    if (count <= task->attempt_count)
        return true;
    struct attempt **attempts = realloc((void *)task->attempts, count * sizeof(struct attempt *));
    if (!attempts)
        return false;
    task->attempts = attempts;
    task->shown.attempts = (const void *)attempts;
    while (task->attempt_count < count) {
        struct attempt *attempt = calloc(1, sizeof *attempt);
        if (!attempt)
            return false;
        attempts[task->attempt_count++] = attempt;
        attempt->task = task;
        attempt->shown =
            (gw_attempt){.id = task->id, .number = task->attempt_count, .cost_usd = -1};
    }
    return true;
}

static bool list_task(struct roster *roster, struct batch_task *task)
{
    gw_batch_status *status = &roster->status;
    bool is_listed =
        task->is_listed && (status->task_count + 1) * status->attempts <= ALL_ATTEMPTS_MAX;
    if (is_listed && (!add_attempts(task, status->attempts) ||
                      !buf_add(&roster->listed, (const void *)&task, sizeof(struct batch_task *))))
        return false;
    status->tasks = (const void *)roster->listed.data;
    status->task_count += is_listed;
    for (size_t i = 0; i < task->attempt_count; i++) {
        struct attempt *attempt = task->attempts[i];
        attempt->is_counted = is_listed && i < status->attempts;
        *count_of(status, attempt->shown.state) += attempt->is_counted;
    }
    choose_best(task);
    return true;
}

/* ---- The batch ---- */

void roster_set_active(struct roster *roster, bool is_active)
{
    for (size_t i = 0; roster->status.is_active && !is_active && i < roster_count(roster); i++) {
        const struct batch_task *task = roster_at(roster, i);
        for (size_t each = 0; each < task->attempt_count; each++) {
            text_set(&task->attempts[each]->step, NULL);
            show(task->attempts[each]);
        }
    }
    roster->status.is_active = is_active;
}

static bool take_begin(struct roster *roster, struct json event)
{
    roster_set_active(roster, false);
    roster->status = (gw_batch_status){
        .attempts = min_u64(json_u64_or(json_get(event, "attempts"), 1), ATTEMPTS_MAX),
        .parallel = json_u64_or(json_get(event, "parallel"), 1),
        .started_ms = json_u64_or(json_get(event, "time_ms"), 0),
        .cost_usd = roster->has_begun ? roster->status.cost_usd : -1,
        .is_active = true,
        .exit_code = -1,
    };
    roster->has_begun = true;
    roster->is_redoing |= json_is_true(json_get(event, "redo"));
    roster->timed = roster->timed_sum_ms = 0;
    buf_clear(&roster->settings);
    json_put_value(&roster->settings, NULL, json_get(event, "settings"));
    buf_clear(&roster->listed);
    for (size_t i = 0; i < roster_count(roster); i++)
        if (!list_task(roster, roster_at(roster, i)))
            return false;
    return take_text(&roster->out, event, "out") && !roster->settings.failed;
}

static bool take_end(struct roster *roster, struct json event)
{
    gw_batch_status *status = &roster->status;
    status->exit_code = (int)min_u64(json_u64_or(json_get(event, "exit_code"), 0), UINT8_MAX);
    roster->is_redoing &= status->waiting + status->running > 0;
    bool is_taken = take_text(&roster->error, event, "text");
    status->error = roster->error;
    roster_set_active(roster, false);
    return is_taken;
}

gw_code roster_apply(struct roster *roster, const char *line, size_t len, gw_error *error)
{
    struct json event = json_parse(&roster->doc, line, len, JSON_DEPTH_MAX);
    struct json type = json_get(event, "type");
    uint64_t index = json_u64_or(json_get(event, "task"), UINT64_MAX);
    struct batch_task *task = index < roster_count(roster) ? roster_at(roster, index) : NULL;
    bool is_taken = json_exists(event) || roster->doc.error != json_no_memory;
    roster->event = (gw_batch_event){.type = index_among(type, event_names, COUNT_OF(event_names)),
                                     .text = json_text(json_get(event, "text")),
                                     .json = line};
    if (json_u64_or(json_get(event, "version"), BATCH_VERSION) != BATCH_VERSION)
        return fail(error, GW_ERR_UNSUPPORTED, "the batch was run by a later release");
    if (json_is(type, "task"))
        is_taken = take_task(roster, task, event);
    else if (roster->event.type == GW_BATCH_BEGIN)
        is_taken = take_begin(roster, event);
    else if (roster->event.type == GW_BATCH_END)
        is_taken = take_end(roster, event);
    else if (roster->event.type)
        is_taken = take_attempt(roster, task, event);
    return is_taken ? GW_OK : fail_no_memory(error);
}

static void attempt_free(struct attempt *attempt)
{
    free(attempt->name);
    free(attempt->in);
    free(attempt->session);
    free(attempt->step);
    free(attempt->text);
    free(attempt->outcome);
    free(attempt);
}

void roster_free(struct roster *roster)
{
    for (size_t i = 0; i < roster_count(roster); i++) {
        struct batch_task *task = roster_at(roster, i);
        for (size_t each = 0; each < task->attempt_count; each++)
            attempt_free(task->attempts[each]);
        free((void *)task->attempts);
        free(task->id);
        free(task->title);
        free(task);
    }
    buf_free(&roster->tasks);
    buf_free(&roster->listed);
    buf_free(&roster->settings);
    json_doc_free(&roster->doc);
    free(roster->out);
    free(roster->error);
}
