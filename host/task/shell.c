/* The steps of a task that are shell commands: set-up, and the check. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/core/text.h"
#include "host/link/client.h"
#include "host/task/task.h"
#include "protocol/base/encoding.h"

#define TITLE_SIZE    260
#define JOB_ID_SIZE   64
#define STOP_GRACE_MS SECOND_MS
#define FEEDBACK_MAX  (16 * KIB)

/* GW_JOB_PROFILE gives the profile's variables, but nvm and its like are functions. Another shell
 * reads them, so that a profile which exits or hangs cannot stand in for the command. */
static const char profile_functions[] =
    "{ shopt -s extglob && eval \"$(timeout -s KILL 10 bash --norc -ic '"
    "for f in /etc/profile ~/.profile ~/.bash_login ~/.bash_profile ~/.bashrc; "
    "do . \"$f\"; done >/dev/null; declare -f' </dev/null)\"; } 2>/dev/null\n";

struct shell_step {
    gw_step step;
    const char *command, *cwd;
    uint64_t number; /* among those of its kind */
    uint32_t flags;

    char title[TITLE_SIZE];
    bool said_out_of_memory;
    int status;
    bool timed_out;
};

static void take_record(gw_task *task, struct shell_step *shell, const gw_record *record)
{
    if (record->type == GW_RECORD_STDOUT || record->type == GW_RECORD_STDERR) {
        /* Node's heap has a limit of its own, which it takes from the machine's memory. */
        shell->said_out_of_memory |= strstr(record->data, "JavaScript heap out of memory") != NULL;
        if (record->len)
            task_tell(task, (gw_task_event){.type = GW_TASK_OUTPUT,
                                            .text = record->data,
                                            .text_len = record->len});
    } else if (record->type == GW_RECORD_NOTE) {
        struct json_doc doc = {0};
        struct json note = json_parse(&doc, record->data, record->len, JSON_DEPTH_MAX);
        if (json_is(json_get(note, "bridge"), "blocked"))
            loop_log(task->loop, GW_LOG_WARNING,
                     "%s is held up until its journal can be written: %s", shell->title,
                     json_text_or(json_get(note, "reason"), "no reason was given"));
        json_doc_free(&doc);
    }
}

static gw_code follow(gw_task *task, struct shell_step *shell, gw_job *job, gw_error *error)
{
    const gw_job_info *joined = gw_job_describe(job);
    const gw_record *record;
    gw_code code = joined->result && joined->acknowledged >= joined->end ? GW_END : GW_OK;
    while (!code && !(code = task_await_reader(task, error)) &&
           !(code = gw_job_next(job, &record, GW_FOREVER, error)))
        take_record(task, shell, record);
    if (code != GW_END)
        return code;

    const gw_result *result = gw_job_result(job) ? gw_job_result(job) : joined->result;
    if ((task->is_hopeless = !result || result->reason == GW_JOB_LOST))
        return fail(error, GW_ERR_OUTCOME_UNKNOWN,
                    "%s was lost with its bridge, so how it ended is not known", shell->title);
    if (result->reason == GW_JOB_NOT_STARTED)
        loop_log(task->loop, GW_LOG_WARNING, "%s", result->message);
    shell->status = result->status;
    shell->timed_out = result->reason == GW_JOB_TIMED_OUT;
    box_explain_memory(task, shell->title, result, shell->said_out_of_memory);
    return GW_OK;
}

/* The id makes it run once, however often the task is taken up. */
static void name_job(const gw_task *task, gw_step step, uint64_t number, char id[JOB_ID_SIZE])
{
    (void)snprintf(id, JOB_ID_SIZE, "%s-%" PRIu64 "-%s", gw_step_name(step), number,
                   task->notes.id);
}

static gw_code run(gw_task *task, struct shell_step *shell, gw_error *error)
{
    const char *argv[] = {"/bin/sh",
                          "-c",
                          "exec \"$(command -v bash || echo sh)\" -c \"$1$0\"",
                          shell->command,
                          task->client->has_own_profile ? profile_functions : NULL,
                          NULL};
    char id[JOB_ID_SIZE];
    name_job(task, shell->step, shell->number, id);
    (void)snprintf(shell->title, sizeof shell->title, "the %s `%.200s`",
                   shell->step == GW_STEP_SETUP ? "setup command" : "check", shell->command);
    const gw_job_options options = {
        .size = sizeof options,
        .argv = argv,
        .id = id,
        .cwd = shell->cwd,
        .env = string_list_items(&task->plan.step_env),
        .timeout_ms = task->plan.task.step_timeout_ms,
        .flags = shell->flags | GW_JOB_RECORD | GW_JOB_PROFILE,
    };
    gw_view *view = gw_client_view(task->client);
    gw_job *job;
    step_begin(task, shell->step, shell->command);
    limit_follow(task, options.timeout_ms);
    gw_code code = gw_spawn(view, &options, &job, error);
    if (!code)
        code = follow(task, shell, job, error);
    gw_job_close(job);
    if (code == GW_ERR_CANCELLED && !task_is_named(task) && !task->limit.overdue.code) {
        box_hurry(task);
        if (gw_job_stop(view, id, STOP_GRACE_MS, NULL) == GW_ERR_CANCELLED)
            task_take_cancel(task);
    }
    if (code)
        return step_end(task, code, NULL);
    step_end_with_status(task, shell->status);
    return GW_OK;
}

/* A bridge that died as the job began may not know whose it is, but its id joins it again. If it
 * was lost, only a check is run anew: its turn has been paid for. */
static gw_code see_through(gw_task *task, struct shell_step *shell, gw_error *error)
{
    char id[JOB_ID_SIZE];
    name_job(task, shell->step, shell->number, id);
    for (int left = RESTARTS_MAX;; left--) {
        gw_code code = run(task, shell, error);
        bool is_lost = task->is_hopeless;
        if (!left || (code != GW_ERR_OUTCOME_UNKNOWN && code != GW_ERR_CONFLICT) ||
            (is_lost && shell->step != GW_STEP_CHECK))
            return code;
        loop_log(task->loop, GW_LOG_INFO, "%s; trying again", error->message);
        task->is_hopeless = false;
        if (is_lost && (code = gw_job_remove(gw_client_view(task->client), id, error)))
            return code;
    }
}

static void describe_failure(const gw_task *task, const struct shell_step *shell, gw_error *error)
{
    if (shell->timed_out)
        fail(error, GW_ERR_SETUP, "%s timed out after %g s", shell->title,
             (double)task->plan.task.step_timeout_ms / SECOND_MS);
    else
        fail(error, GW_ERR_SETUP, "%s failed with code %d", shell->title, shell->status);
}

gw_code shell_set_up(gw_task *task, gw_error *error)
{
    const char *const *commands = task->plan.task.setup;
    gw_code code = GW_OK;
    for (uint64_t i = 0; !code && commands && commands[i]; i++) {
        struct shell_step shell = {
            .step = GW_STEP_SETUP,
            .command = commands[i],
            .cwd = task_directory(task),
            .number = i + 1,
            .flags = GW_JOB_KEEP_CHILDREN,
        };
        if (i < task->notes.setups || (code = see_through(task, &shell, error)))
            continue;
        if (shell.status) {
            task->is_hopeless = true;
            describe_failure(task, &shell, error);
            return GW_ERR_SETUP;
        }
        task->notes.setups++;
        code = task_reach(task, STAGE_PUSHED, error);
    }
    return code;
}

gw_code shell_check(gw_task *task, gw_error *error)
{
    struct shell_step shell = {.step = GW_STEP_CHECK,
                               .command = task->plan.task.check,
                               .cwd = task->cwd.data,
                               .number = task->notes.retries + 1};
    if (!shell.command || task->notes.check_status >= 0)
        return GW_OK;
    gw_code code = see_through(task, &shell, error);
    if (code)
        return code;
    task->notes.check_status = shell.status;
    task->notes.check_timed_out = shell.timed_out;
    if (shell.status) {
        gw_error why;
        describe_failure(task, &shell, &why);
        loop_log(task->loop, GW_LOG_INFO, "%s", why.message);
    }
    return GW_OK;
}

/* ---- What a retry is told ---- */

/* Keeps at least the last FEEDBACK_MAX bytes and one more. */
static gw_code read_tail(gw_job *job, struct buf *tail, gw_error *error)
{
    const gw_record *record;
    gw_code code;
    while (!(code = gw_job_next(job, &record, GW_FOREVER, error))) {
        if (record->type == GW_RECORD_STDOUT || record->type == GW_RECORD_STDERR)
            buf_add(tail, record->data, record->len);
        if (tail->len > 2 * FEEDBACK_MAX)
            buf_drop_front(tail, tail->len - FEEDBACK_MAX - 1);
    }
    return code != GW_END ? code : tail->failed ? fail_no_memory(error) : GW_OK;
}

/* From the start of a line, unless that would leave little. */
static void add_tail(struct buf *prompt, const struct buf *tail)
{
    const char *text = buf_text(tail), *end = text + tail->len;
    bool is_cut = tail->len > FEEDBACK_MAX;
    if (is_cut) {
        const char *newline = memchr(end - FEEDBACK_MAX - 1, '\n', FEEDBACK_MAX / 2);
        text = newline ? newline + 1 : end - FEEDBACK_MAX;
    }
    buf_add_text(prompt, is_cut      ? "The end of its output:\n\n"
                         : tail->len ? "Its output:\n\n"
                                     : "It printed nothing.");
    size_t from = prompt->len;
    text_add_plain(prompt, text, (size_t)(end - text));
    if (!prompt->failed)
        text_defuse(prompt->data + from, prompt->len - from);
}

/* It is read from the check's journal, since another process may have followed the check. */
gw_code shell_write_feedback(gw_task *task, struct buf *prompt, gw_error *error)
{
    const gw_attach_options options = {.size = sizeof options, .flags = GW_ATTACH_OBSERVE};
    struct buf tail = {0};
    char id[JOB_ID_SIZE];
    gw_job *job;
    name_job(task, GW_STEP_CHECK, task->notes.retries, id);
    gw_code code = gw_attach(task->client, id, &options, &job, error);
    if (!code && !(code = read_tail(job, &tail, error))) {
        const gw_result *result = gw_job_result(job);
        buf_printf(prompt, "The check of your work, `%s`, ", task->plan.task.check);
        if (result && result->reason == GW_JOB_TIMED_OUT)
            buf_add_text(prompt, "did not end in time.");
        else
            buf_printf(prompt, "failed with code %d.", result ? result->status : 1);
        buf_add_text(prompt, " Fix the cause, and do not weaken the check. ");
        add_tail(prompt, &tail);
    } else if (code == GW_ERR_NOT_FOUND) {
        buf_printf(prompt, "The check of your work, `%s`, failed. Run it, and fix the cause.",
                   task->plan.task.check);
        code = GW_OK;
    }
    gw_job_close(job);
    buf_free(&tail);
    return !code && prompt->failed ? fail_no_memory(error) : code;
}
