/* A task's result. It is composed as JSON, which is also how a named task saves it, and the struct
 * that the caller gets is read from that. */
#include <string.h>

#include "host/task/task.h"

#define EXIT_SIGNALED 128

int gw_outcome_exit_code(gw_outcome outcome)
{
    switch (outcome) {
    case GW_TURN_COMPLETED:
        return 0;
    case GW_TURN_TIMED_OUT:
    case GW_TURN_MAX_COST:
    case GW_TURN_MAX_TOKENS:
    case GW_TURN_MAX_STEPS:
        return GW_EXIT_CAP_REACHED;
    default:
        return GW_EXIT_TURN_FAILED;
    }
}

int result_exit_code(const gw_task *task)
{
    if (task->cancels)
        return EXIT_SIGNALED + task->signal;
    if (task->failure.code)
        return GW_EXIT_ERROR;
    if (task->parting)
        return task->parting == PARTING_WAITING ? GW_EXIT_WAITING : 0;
    if (task_wants(task, GW_TASK_DISCARD))
        return 0;
    if (task->spent_cap)
        return GW_EXIT_CAP_REACHED;
    if (task->notes.check_status > 0)
        return GW_EXIT_CHECK_FAILED;
    return gw_outcome_exit_code(task->notes.outcome);
}

/* ---- Composing ---- */

static const char *outcome_of(const gw_task *task)
{
    gw_code code = task->failure.code;
    if (task->cancels)
        return gw_outcome_name(GW_TURN_INTERRUPTED);
    if (code)
        return code == GW_ERR_GONE && task_is_named(task) ? "unknown" : "error";
    if (task->parting)
        return task->parting == PARTING_WAITING ? "waiting" : "detached";
    if (task_wants(task, GW_TASK_DISCARD))
        return "discarded";
    return gw_outcome_name(task->spent_cap ? task->spent_cap : task->notes.outcome);
}

/* Only these, since a named task's notes come from the sandbox. */
static void put_turn_end(struct buf *out, const gw_task *task)
{
    static const char *const repeated[] = {"job", "offset", "time_us", "text", "output", "status"};
    struct json_doc doc = {0};
    const struct buf *text = &task->notes.turn_end;
    struct json end = json_parse(&doc, buf_text(text), text->len, JSON_DEPTH_MAX);
    for (size_t i = 0; i < COUNT_OF(repeated); i++)
        json_put_value(out, repeated[i], json_get(end, repeated[i]));
    if (task->failure.code)
        json_put_text(out, "error", task->failure.message);
    else if (task->spent_cap)
        json_put_text(out, "error", CAP_IS_SPENT);
    else
        json_put_value(out, "error", json_get(end, "error"));
    out->failed |= doc.error == json_no_memory;
    json_doc_free(&doc);
}

static void put_attempts(struct buf *out, const gw_task *task)
{
    const struct notes *notes = &task->notes;
    struct spending spent;
    out->failed |= !attempts_add_up(task, &spent);
    if (notes->outcome || notes->retries)
        usage_put(out, &spent.usage);
    attempts_put_check(out, notes);
    if (task->plan.task.retries && notes->stage >= STAGE_PROMPTING)
        attempts_put(out, "attempts", task);
}

void result_compose(gw_task *task)
{
    struct buf *out = &task->result_json;
    const struct notes *notes = &task->notes;
    int exit_code = result_exit_code(task);
    buf_clear(out);
    json_open_object(out, NULL);
    json_put_text(out, "type", "result");
    json_put_text(out, "outcome", outcome_of(task));
    json_put_i64(out, "exit_code", exit_code);
    json_put_bool(out, "failed", exit_code != 0 && exit_code != GW_EXIT_CHECK_FAILED);
    if (task->failure.code)
        json_put_text(out, "code", gw_code_name(task->failure.code));
    cause_put(out, task);
    if (task->sandbox) {
        json_put_text(out, "sandbox", buf_text(&task->sandbox_name));
        json_put_bool(out, "kept", task->must_keep);
    }
    if (task->sandbox && task_is_guest(task)) {
        json_put_text(out, "folder", task->guest_folder);
        json_put_bytes_text(out, "project", notes->project.data);
    }
    if (notes->stage >= STAGE_PROMPTING) {
        json_put_text(out, "session", buf_text(&notes->session));
        json_put_u64(out, "turn", notes->turn);
    }
    put_turn_end(out, task);
    put_attempts(out, task);
    if (task_is_named(task) && task->must_keep && !task_is_finished(task))
        json_put_bool(out, "unfinished", true);
    if (task->out_of_memory)
        json_put_bool(out, "out_of_memory", true);
    /* Without a project, they are those of one turn. */
    if (!task->files.failed && (task->project || !notes->retries))
        json_put_source(out, "files", buf_text(&task->files), task->files.len);
    if (task->is_patched)
        json_put_bytes_text(out, "patch", task->plan.task.patch);
    if (task->is_branched && gw_project_branch_commit(task->project)) {
        json_put_bytes_text(out, "branch", task->plan.task.branch);
        json_put_text(out, "commit", gw_project_branch_commit(task->project));
    }
    json_close_object(out);
}

/* ---- A saved one ---- */

/* The patch may be wanted elsewhere this time, or not at all. */
static void copy_saved(gw_task *task, struct json saved)
{
    struct buf *out = &task->result_json;
    json_open_object(out, NULL);
    JSON_EACH_MEMBER (key, saved)
        if (!json_is(key, "patch"))
            json_put_value(out, json_text_or(key, ""), json_next(key));
    if (task->is_patched)
        json_put_bytes_text(out, "patch", task->plan.task.patch);
    json_put_bool(out, "saved", true);
    json_close_object(out);
}

/* The commits went with the sandbox, so no other branch can be made of them. */
static gw_code recall_branch(const gw_task *task, struct json saved, gw_error *error)
{
    const char *wanted = task->plan.task.branch, *made = json_bytes_text(json_get(saved, "branch"));
    bool had_work = json_u64_or(json_get(saved, "exit_code"), 0) == 0 || made;
    if (!wanted || !had_work || (made && strcmp(made, wanted) == 0))
        return GW_OK;
    return fail(error, GW_ERR_CONFLICT,
                "the task has finished, with %s%s, and can make no other; gw_task_options.patch "
                "writes its changes",
                made ? "the branch " : "no branch", made ? made : "");
}

gw_code result_recall(gw_task *task, gw_error *error)
{
    const struct task_record *record = &task->record;
    struct json_doc doc = {0};
    struct json saved = json_parse(&doc, record->result.data, record->result.len, JSON_DEPTH_MAX);
    gw_code code = GW_OK;
    if (!json_is(json_get(saved, "type"), "result"))
        code = fail(error, GW_ERR_IO, "the saved result in %s is damaged", record->path.data);
    /* Its process may have been killed between saving the result and destroying the sandbox. */
    if (!code && !json_is_true(json_get(saved, "kept")))
        code = box_clear_away(task, error);
    if (!code && task->plan.task.patch && json_exists(json_get(saved, "turn"))) {
        step_begin(task, GW_STEP_PATCH, NULL);
        code = record_copy_patch(record, task->plan.task.patch, error);
        task->is_patched = !step_end(task, code, task->plan.task.patch);
    }
    if (!code)
        code = recall_branch(task, saved, error);
    if (!code && task_wants(task, GW_TASK_PULL))
        loop_log(
            task->loop, GW_LOG_WARNING,
            "nothing is pulled again; gw_task_options.patch writes the saved changes as a patch");
    if (!code)
        copy_saved(task, saved);
    json_doc_free(&doc);
    return code;
}

/* ---- Telling ---- */

static gw_code code_named(const char *name)
{
    gw_code code = GW_ERR_AGENT;
    while (name && code > GW_ERR_INVALID && strcmp(gw_code_name(code), name) != 0)
        code--;
    return name ? code : GW_OK;
}

void result_tell(gw_task *task)
{
    const struct buf *text = &task->result_json;
    struct json json = json_parse(&task->result_doc, buf_text(text), text->len, JSON_DEPTH_MAX);
    struct json check = json_get(json_get(json, "check"), "exit_code");
    gw_task_result *result = &task->result;
    if (text->failed || !json_exists(json)) {
        task->lost_event = true;
        return;
    }
    task->usage = usage_of_json(json_get(json, "usage"));
    *result = (gw_task_result){
        .exit_code = (int)json_u64_or(json_get(json, "exit_code"), GW_EXIT_ERROR),
        .outcome = json_text_or(json_get(json, "outcome"), "unknown"),
        .error = json_text(json_get(json, "error")),
        .sandbox = json_text(json_get(json, "sandbox")),
        .session = json_text(json_get(json, "session")),
        .turn = json_u64_or(json_get(json, "turn"), 0),
        .usage = json_exists(json_get(json, "usage")) ? &task->usage : NULL,
        .patch = json_bytes_text(json_get(json, "patch")),
        .branch = json_bytes_text(json_get(json, "branch")),
        .commit = json_text(json_get(json, "commit")),
        .folder = json_text(json_get(json, "folder")),
        .project = json_bytes_text(json_get(json, "project")),
        .json = text->data,
        .check_exit_code = json_exists(check) ? (int)json_u64_or(check, UINT8_MAX) : -1,
        .code = code_named(json_text(json_get(json, "code"))),
        .kept = json_is_true(json_get(json, "kept")),
        .out_of_memory = json_is_true(json_get(json, "out_of_memory")),
        .unfinished = json_is_true(json_get(json, "unfinished")),
        .saved = json_is_true(json_get(json, "saved")),
        .retries = excess(json_count(json_get(json, "attempts")), 1),
    };
    cause_read(result, json);
    result->text = json_string(json_get(json, "text"), &result->text_len);
    task_tell(task,
              (gw_task_event){.type = GW_TASK_RESULT, .result = result, .json = result->json});
}
