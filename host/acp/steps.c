#include "host/acp/steps.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "protocol/base/json.h"

#define STEP_TEXT_MAX 4096

static const char *const statuses[] = {"pending", "in_progress", "completed"};

static void remove_step(struct agent_steps *plan, struct plan_step *step)
{
    free(step->id);
    free(step->text);
    memmove(step, step + 1, (size_t)(plan->steps + --plan->count - step) * sizeof *step);
}

void steps_clear(struct agent_steps *plan)
{
    while (plan->count)
        remove_step(plan, &plan->steps[plan->count - 1]);
}

static struct plan_step *find_step(struct agent_steps *plan, const char *id)
{
    for (struct plan_step *step = plan->steps; id && step < plan->steps + plan->count; step++) {
        if (step->id && strcmp(step->id, id) == 0)
            return step;
    }
    return NULL;
}

static bool update_step(struct agent_steps *plan, struct json change)
{
    const char *id = json_text(json_get(change, "id")), *text = json_text(json_get(change, "text"));
    struct json status = json_get(change, "status");
    struct plan_step *step = find_step(plan, id);
    if (!step && (!text || plan->count == PLAN_STEPS_MAX))
        return true;
    if (!step) {
        step = &plan->steps[plan->count++];
        *step = (struct plan_step){.status = statuses[0]};
    }
    if (json_is(status, "deleted")) {
        remove_step(plan, step);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        step->status = json_is(status, statuses[i]) ? statuses[i] : step->status;
    return text_set(&step->id, id) &&
           (!text || text_printf(&step->text, "%.*s", STEP_TEXT_MAX, text));
}

bool steps_update(struct agent_steps *plan, const char *json)
{
    struct json_doc doc = {0};
    struct json change = json_parse(&doc, json, strlen(json), JSON_DEPTH_MAX);
    bool has_memory = json_exists(change);
    if (!json_is_true(json_get(change, "partial")))
        steps_clear(plan);
    JSON_EACH (step, json_get(change, "steps"))
        has_memory &= update_step(plan, step);
    json_doc_free(&doc);
    return has_memory;
}

void steps_put(const struct agent_steps *plan, struct buf *out)
{
    json_open_array(out, "entries");
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        json_open_object(out, NULL);
        json_put_text(out, "content", step->text);
        json_put_text(out, "priority", "medium");
        json_put_text(out, "status", step->status);
        json_close_object(out);
    }
    json_close_array(out);
}
