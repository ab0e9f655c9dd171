/* What a task tells its caller as it goes. */
#include "host/task/task.h"

#define PROGRESS_EVERY_MS 100

static const char *const step_names[] = {
    [GW_STEP_CREATE] = "create",   [GW_STEP_PUSH] = "push",       [GW_STEP_SETUP] = "setup",
    [GW_STEP_INSTALL] = "install", [GW_STEP_NETWORK] = "network", [GW_STEP_AGENT] = "agent",
    [GW_STEP_PATCH] = "patch",     [GW_STEP_CHECK] = "check",     [GW_STEP_PULL] = "pull",
    [GW_STEP_SAVE] = "save",       [GW_STEP_DESTROY] = "destroy", [GW_STEP_CLONE] = "clone",
    [GW_STEP_BRANCH] = "branch",   [GW_STEP_CLEAN] = "clean",
};

const char *gw_step_name(gw_step step)
{
    return (size_t)step < COUNT_OF(step_names) && step_names[step] ? step_names[step] : "unknown";
}

void task_tell(gw_task *task, gw_task_event event)
{
    event.step = task->step;
    task->lost_event |= !mailbox_post(&task->mailbox, &event);
}

void task_tell_log(void *task, gw_log_level level, const char *message)
{
    task_tell(task, (gw_task_event){.type = GW_TASK_LOG, .level = level, .text = message});
}

static bool has_room(void *mailbox)
{
    return mailbox_has_room(mailbox);
}

gw_code task_await_reader(gw_task *task, gw_error *error)
{
    return task->cancels ? GW_OK
                         : loop_wait(task->loop, has_room, &task->mailbox, GW_FOREVER, error);
}

/* ---- Transfers ---- */

static void tell_change(void *task, const gw_change *change)
{
    /* A push adds every file, which is no news. */
    if (((gw_task *)task)->step != GW_STEP_PUSH || change->kind != GW_CHANGE_ADDED)
        task_tell(task, (gw_task_event){.type = GW_TASK_CHANGE, .change = change});
}

static void tell_progress(void *user, const gw_progress *progress)
{
    gw_task *task = user;
    uint64_t now = loop_now(task->loop);
    if (progress->files < progress->total_files && now - task->progress_told < PROGRESS_EVERY_MS)
        return;
    task->progress_told = now;
    task_tell(task, (gw_task_event){.type = GW_TASK_PROGRESS, .progress = progress});
}

gw_copy_options task_copy_options(gw_task *task)
{
    return (gw_copy_options){.size = sizeof(gw_copy_options),
                             .on_change = tell_change,
                             .on_progress = tell_progress,
                             .user = task};
}

/* ---- Steps ---- */

static void open_step_json(const gw_task *task, struct buf *json, const char *type)
{
    uv_timeval64_t now = {0};
    (void)uv_gettimeofday(&now);
    json_open_object(json, NULL);
    json_put_text(json, "type", type);
    json_put_text(json, "step", gw_step_name(task->step));
    json_put_i64(json, "time_us", now.tv_sec * 1000000 + now.tv_usec);
}

static void tell_step(gw_task *task, gw_task_event event, struct buf *json)
{
    json_close_object(json);
    event.json = json->data;
    if (json->failed)
        task->lost_event = true;
    else
        task_tell(task, event);
    buf_free(json);
}

void step_begin(gw_task *task, gw_step step, const char *command)
{
    struct buf json = {0};
    task->step = task->last_step = step;
    limit_own_work(task);
    task->step_began = loop_now(task->loop);
    open_step_json(task, &json, "step_start");
    json_put_text(&json, "command", command);
    tell_step(task, (gw_task_event){.type = GW_TASK_STEP_START, .text = command}, &json);
}

static void end(gw_task *task, bool failed, const char *made, int status)
{
    struct buf json = {0};
    open_step_json(task, &json, "step_end");
    json_put_u64(&json, "duration_ms", loop_now(task->loop) - task->step_began);
    json_put_bool(&json, "failed", failed);
    json_put_text(&json, "name", made);
    if (status >= 0)
        json_put_i64(&json, "exit_code", status);
    tell_step(task, (gw_task_event){.type = GW_TASK_STEP_END, .failed = failed, .text = made},
              &json);
    task->step = 0;
    limit_own_work(task);
}

gw_code step_end(gw_task *task, gw_code code, const char *made)
{
    end(task, code != GW_OK, code ? NULL : made, -1);
    return code;
}

void step_end_with_status(gw_task *task, int status)
{
    end(task, status != 0, NULL, status);
}
