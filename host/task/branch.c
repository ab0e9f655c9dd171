/* A task and git on the host: the clone of a URL that goes in, and the branch that comes out. */
#include "host/project/branch/branch.h"

#include <string.h>

#include "host/task/task.h"
#include "protocol/base/encoding.h"

#define SUBJECT_MAX 72

/* ---- The folder ---- */

const char *task_folder(const gw_task *task)
{
    return task->plan.is_url ? clone_folder(&task->clone) : task->plan.task.push;
}

gw_code task_clone(gw_task *task, gw_error *error)
{
    if (!task->plan.is_url || *task->clone.commit)
        return GW_OK;
    clone_close(&task->clone);
    step_begin(task, GW_STEP_CLONE, task->plan.real_push);
    gw_code code = clone_open(&task->clone, task->loop, task->plan.task.push, error);
    return step_end(task, code, task->clone.commit);
}

static struct branch_place place_of(const gw_task *task)
{
    return (struct branch_place){task_folder(task), task->plan.is_url ? &task->clone : NULL,
                                 task->plan.task.branch};
}

/* ---- Before the work ---- */

gw_code task_check_branch(gw_task *task, gw_error *error)
{
    if (!task->plan.task.branch || task->is_branch_checked)
        return GW_OK;
    gw_code code = task_clone(task, error);
    struct branch_place place = place_of(task);
    if (!code)
        code = branch_check(task->loop, &place, error);
    task->is_branch_checked = !code;
    return code;
}

/* ---- After it ---- */

/* The prompt's first line is the subject, cut at a word if need be. If it has more, all follows. */
static void write_message(struct buf *message, const char *prompt)
{
    prompt += strspn(prompt, " \t\r\n");
    size_t line = strcspn(prompt, "\r\n"), len = line;
    if (line > SUBJECT_MAX) {
        size_t most = SUBJECT_MAX - strlen("...");
        while (most > 0 && utf8_char_len(prompt + most, line - most) == 0)
            most--;
        for (len = most; len > most / 2 && prompt[len] != ' ';)
            len--;
        len = prompt[len] == ' ' ? len : most;
    }
    buf_printf(message, "%.*s%s", (int)len, prompt, len < line ? "..." : "");
    if (prompt[len + strspn(prompt + len, " \t\r\n")])
        buf_printf(message, "\n\n%s", prompt);
}

/* A turn that failed before it did anything leaves the name free for the next try. */
gw_code task_write_branch(gw_task *task, gw_error *error)
{
    if (!task->plan.task.branch || task->is_branched)
        return GW_OK;
    gw_code code = task_clone(task, error);
    if (code)
        return code;
    struct buf message = {0};
    write_message(&message, task->plan.task.prompt);
    struct branch_place place = place_of(task);
    gw_branch_options options = {
        .size = sizeof options,
        .message = message.data,
        .flags = task->notes.outcome == GW_TURN_COMPLETED ? 0 : GW_BRANCH_ONLY_WITH_WORK,
    };
    step_begin(task, GW_STEP_BRANCH, NULL);
    code = message.failed ? fail_no_memory(error)
                          : branch_pull(task->project, &place, &options, error);
    task->is_branched = !code;
    buf_free(&message);
    return step_end(task, code, gw_project_branch_commit(task->project) ? place.name : NULL);
}
