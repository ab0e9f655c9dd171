/* The caller's side of a task: starting its thread, reading its events, and ending it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "host/sandbox/provider.h"
#include "host/task/task.h"

#define SIGNAL_MAX 127
#define NS_PER_MS  1000000

static _Thread_local const gw_task *task_of_thread;

/* ---- Starting and closing ---- */

static void *run_thread(void *arg)
{
    gw_task *task = arg;
    task_of_thread = task;
    task_perform(task);
    mailbox_finish(&task->mailbox);
    return NULL;
}

/* Signals are for the caller's threads, whose blocked calls they may have to interrupt. */
static gw_code start_thread(gw_task *task, gw_error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int trouble = pthread_create(&task->thread, NULL, run_thread, task);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    task->has_thread = !trouble;
    return trouble ? fail_errno(error, trouble, "cannot start a thread for a task") : GW_OK;
}

static gw_code make_loop(gw_task *task, gw_error *error)
{
    gw_loop_options options;
    gw_code code = options_read(&options, sizeof options, task->plan.task.loop, error);
    options.size = sizeof options;
    options.log = task_tell_log;
    options.log_user = task;
    return code ? code : gw_loop_new(&options, &task->loop, error);
}

static gw_code set_up(gw_task *task, const gw_task_options *options, gw_error *error)
{
    gw_code code;
    task->notes.check_status = -1;
    if ((code = plan_read(&task->plan, options, error)) || (code = make_loop(task, error)) ||
        (code = mailbox_open(&task->mailbox, task->loop, error)) ||
        (code = gw_provider_new(task->loop, task->plan.task.provider, &task->provider, error)) ||
        (code = plan_check(&task->plan, task->provider, error)))
        return code;
    task->provider->queue_ms = task->plan.sandbox.queue_ms;
    task->is_attended = task_wants(task, GW_TASK_ATTENDED);
    return start_thread(task, error);
}

gw_code gw_task_start(const gw_task_options *options, gw_task **task, gw_error *error)
{
    gw_task *made = calloc(1, sizeof *made);
    gw_code code = made ? set_up(made, options, error) : fail_no_memory(error);
    if (code)
        gw_task_close(made);
    *task = code ? NULL : made;
    return code;
}

void gw_task_close(gw_task *task)
{
    if (!task)
        return;
    if (task == task_of_thread) {
        loop_log(task->loop, GW_LOG_WARNING, "a task cannot be closed by its own tool or approver");
        return;
    }
    if (task->has_thread) {
        mailbox_stop_reading(&task->mailbox);
        if (!task->signal)
            gw_task_cancel(task, 0);
        pthread_join(task->thread, NULL);
    }
    gw_provider_free(task->provider);
    gw_loop_free(task->loop);
    mailbox_close(&task->mailbox);
    letter_free(task->given);
    plan_free(&task->plan);
    notes_free(&task->notes);
    json_doc_free(&task->result_doc);
    buf_free(&task->result_json);
    buf_free(&task->files);
    buf_free(&task->sandbox_name);
    buf_free(&task->cwd);
    free(task->ledger);
    free(task);
}

/* ---- Reading ---- */

int gw_task_fd(const gw_task *task)
{
    return task->mailbox.bell[0];
}

gw_code gw_task_next(gw_task *task, const gw_task_event **event, int timeout_ms, gw_error *error)
{
    uint64_t deadline = uv_hrtime() / NS_PER_MS + (timeout_ms > 0 ? (uint64_t)timeout_ms : 0);
    gw_code code;
    *event = NULL;
    if (task == task_of_thread)
        return fail(error, GW_ERR_INVALID, "a task cannot be read by its own tool or approver");
    letter_free(task->given);
    while ((code = mailbox_take(&task->mailbox, &task->given)) == GW_AGAIN) {
        int left = timeout_ms < 0 ? GW_FOREVER : (int)excess(deadline, uv_hrtime() / NS_PER_MS);
        if (left == 0)
            return GW_AGAIN;
        if (poll(&(struct pollfd){.fd = gw_task_fd(task), .events = POLLIN}, 1, left) < 0 &&
            errno != EINTR)
            return fail_errno(error, errno, "cannot wait for a task");
    }
    if (code == GW_OK)
        *event = &task->given->event;
    return code == GW_END && task->lost_event ? fail_no_memory(error) : code;
}

gw_code gw_task_wait(gw_task *task, const gw_task_result **result, gw_error *error)
{
    const gw_task_event *event;
    gw_code code;
    while ((code = gw_task_next(task, &event, GW_FOREVER, error)) == GW_OK)
        continue;
    *result = code == GW_END ? &task->result : NULL;
    return code == GW_END ? GW_OK : code;
}

/* ---- Steering ---- */

void gw_task_cancel(gw_task *task, int signal)
{
    int none = 0;
    atomic_compare_exchange_strong(&task->signal, &none,
                                   signal > 0 && signal <= SIGNAL_MAX ? signal : SIGINT);
    gw_loop_cancel(task->loop);
}

gw_code gw_task_command(gw_task *task, const char *line, size_t len, gw_error *error)
{
    return mailbox_post_command(&task->mailbox, line, len) ? GW_OK : fail_no_memory(error);
}

gw_code gw_task_answer(gw_task *task, const char *id, bool allow, const char *reason,
                       gw_error *error)
{
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "type", "approve");
    json_put_text(&line, "id", id);
    json_put_bool(&line, "allow", allow);
    json_put_text(&line, "reason", reason);
    json_close_object(&line);
    gw_code code =
        line.failed ? fail_no_memory(error) : gw_task_command(task, line.data, line.len, error);
    buf_free(&line);
    return code;
}

void gw_task_leave(gw_task *task)
{
    task->is_attended = false;
    uv_async_send(&task->loop->wakeup);
}

/* ---- Forgetting ---- */

gw_code gw_task_forget(gw_provider *provider, const char *name, gw_error *error)
{
    struct task_record record = {0};
    gw_code code = record_open(&record, provider, name, true, error);
    if (!code && *record.guest_id)
        code = guest_clear_away(&record, provider, error);
    if (!code)
        code = record_clear(&record, error);
    record_close(&record);
    return code;
}
