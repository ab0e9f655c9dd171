/* A task as a guest in a sandbox that exists. All that it makes there is named by its id, so that
 * others can work beside it, and so that any process can clear it away. */
#include <stdio.h>
#include <string.h>

#include "host/core/text.h"
#include "host/link/client.h"
#include "host/project/project.h"
#include "host/sandbox/take_up.h"
#include "host/task/task.h"

/* ---- Arriving ---- */

/* `gangway destroy NAME` must not be in doubt. */
static gw_code check_name(gw_task *task, gw_error *error)
{
    gw_sandbox *namesake;
    const char *name = task->plan.task.name;
    bool is_taken = name && !sandbox_find_saved(task->provider, name, &namesake, NULL);
    if (!is_taken)
        return GW_OK;
    gw_sandbox_close(namesake);
    return fail(error, GW_ERR_EXISTS, "the name %s is in use for a sandbox; choose another", name);
}

/* The host knows the id before the sandbox holds anything of it. */
static gw_code arrive(gw_task *task, gw_error *error)
{
    struct task_record *record = &task->record;
    gw_code code;
    memcpy(task->notes.id, record->guest_id, sizeof task->notes.id);
    if ((code = check_name(task, error)) ||
        (code = gw_sandbox_open(task->provider, task->plan.task.in, &task->sandbox, error)) ||
        (code = gw_sandbox_client(task->sandbox, &task->client, error)) ||
        (!*task->notes.id && (code = random_hex(task->notes.id, TASK_ID_LEN, error))) ||
        (task_is_named(task) &&
         (code = record_note_guest(record, task->plan.task.in, task->notes.id, error)))) {
        gw_sandbox_close(task->sandbox);
        task->sandbox = NULL;
        task->client = NULL;
        /* No work has gone with it. */
        return error->code = code == GW_ERR_GONE ? GW_ERR_NOT_FOUND : code;
    }
    code = notes_write(&task->notes, task->client, error);
    return code || !task_is_named(task) ? code
                                        : record_note_sandbox(record, task->notes.id, true, error);
}

/* A sandbox of that name without the task's notes is another one, or has been cleaned. */
static gw_code come_back(gw_task *task, gw_error *error)
{
    memcpy(task->notes.id, task->record.id, sizeof task->notes.id);
    gw_code code = gw_sandbox_open(task->provider, task->plan.task.in, &task->sandbox, error);
    if (!code && (code = gw_sandbox_client(task->sandbox, &task->client, error)) == GW_ERR_PAUSED &&
        !(code = gw_sandbox_resume(task->sandbox, error)))
        code = gw_sandbox_client(task->sandbox, &task->client, error);
    if (!code && !(code = notes_read(&task->notes, task->client, error)))
        loop_log(task->loop, GW_LOG_INFO, "taking up the task %s where it stands",
                 task->plan.task.name);
    return code == GW_ERR_NOT_FOUND ? fail(error, GW_ERR_GONE, "its work has gone") : code;
}

gw_code guest_open(gw_task *task, gw_error *error)
{
    gw_code code = *task->record.id ? come_back(task, error) : arrive(task, error);
    (void)snprintf(task->guest_folder, sizeof task->guest_folder, GUEST_PREFIX "%s",
                   task->notes.id);
    return code ? code : gw_file_mkdir(gw_client_view(task->client), task->guest_folder, error);
}

/* ---- Its jobs ---- */

static bool is_job_of(const char *job, const char *id)
{
    const char *found = strstr(job, id);
    return found && found > job && found[-1] == '-' && strchr(".-", found[TASK_ID_LEN]);
}

gw_code guest_list_jobs(gw_client *client, const char *id, struct string_list *jobs,
                        gw_error *error)
{
    gw_job_list *all;
    gw_code code = gw_jobs(client, NULL, &all, error);
    for (size_t i = 0; !code && i < all->count; i++)
        if (is_job_of(all->jobs[i]->id, id))
            string_list_add(jobs, all->jobs[i]->id);
    gw_job_list_free(all);
    return !code && jobs->failed ? fail_no_memory(error) : code;
}

static gw_code find_latest_job(gw_sandbox *sandbox, const struct task_record *record,
                               const char *name, char **job, gw_error *error)
{
    struct string_list jobs = {0};
    gw_client *client;
    gw_code code = gw_sandbox_client(sandbox, &client, error);
    if (!code && !(code = guest_list_jobs(client, record->guest_id, &jobs, error)) && !jobs.count)
        code = fail(error, GW_ERR_CONFLICT, "the task %s has run nothing in sandbox %s yet", name,
                    buf_text(&record->host));
    if (!code && !text_set(job, jobs.items[jobs.count - 1]))
        code = fail_no_memory(error);
    string_list_free(&jobs);
    return code;
}

gw_code gw_task_find_guest(gw_provider *provider, const char *name, gw_sandbox **sandbox,
                           char **job, gw_error *error)
{
    struct task_record record = {0};
    gw_code code;
    *sandbox = NULL;
    *job = NULL;
    if (record_peek(&record, provider, name, NULL) || !*record.guest_id)
        code = fail(error, GW_ERR_NOT_FOUND, "no task named %.80s is in another's sandbox",
                    text_or(name, ""));
    else if (!(code = gw_sandbox_open(provider, buf_text(&record.host), sandbox, error)) &&
             (code = find_latest_job(*sandbox, &record, name, job, error))) {
        gw_sandbox_close(*sandbox);
        *sandbox = NULL;
    }
    record_close(&record);
    return code;
}

static gw_code remove_jobs(gw_client *client, const char *id, gw_error *error)
{
    struct string_list jobs = {0};
    gw_code code = guest_list_jobs(client, id, &jobs, error);
    for (size_t i = 0; !code && i < jobs.count; i++)
        if ((code = gw_job_remove(gw_client_view(client), jobs.items[i], error)) ==
            GW_ERR_NOT_FOUND)
            code = GW_OK;
    string_list_free(&jobs);
    return code;
}

/* ---- Leaving ---- */

static gw_code remove_tree(gw_client *client, const char *path, gw_error *error)
{
    return gw_file_remove(gw_client_view(client), path, GW_REMOVE_RECURSIVE | GW_REMOVE_MISSING_OK,
                          error);
}

/* Some tools, such as Go, leave read-only folders. chmod -R follows no link. */
static gw_code remove_folder(gw_client *client, const char *folder, gw_error *error)
{
    const gw_job_options unlock = {.size = sizeof unlock,
                                   .argv = (const char *[]){"chmod", "-R", "u+rwX", folder, NULL}};
    gw_output *output;
    gw_code code = remove_tree(client, folder, error);
    if (code != GW_ERR_NOT_ALLOWED)
        return code;
    code = gw_run(gw_client_view(client), &unlock, NULL, 0, &output, error);
    gw_output_free(output);
    return code ? code : remove_tree(client, folder, error);
}

static gw_code remove_record(gw_client *client, const char *directory, gw_error *error)
{
    gw_project *project = project_new(gw_client_view(client), directory);
    gw_code code = project ? remove_tree(client, project->home.data, error) : fail_no_memory(error);
    gw_project_close(project);
    return code;
}

/* Its processes end first, so that none writes to what is removed. The notes go last, so that this
 * can be done again if it is cut short. */
static gw_code clean(gw_client *client, const struct notes *notes, gw_error *error)
{
    char folder[GUEST_NAME_SIZE];
    struct buf session = {0};
    gw_code code;
    (void)snprintf(folder, sizeof folder, GUEST_PREFIX "%s", notes->id);
    if (!(code = remove_jobs(client, notes->id, error)) &&
        !(code = notes_state_path(client, "agents", folder, &session, error)) &&
        !(code = remove_tree(client, session.data, error)) &&
        !(code = remove_folder(client, folder, error)) &&
        (!notes->claim.len || !(code = remove_record(client, notes->claim.data, error))))
        code = notes_remove(notes, client, error);
    buf_free(&session);
    return code;
}

gw_code guest_leave(gw_task *task, gw_error *error)
{
    if (!box_can_be_reached(task))
        return fail(error, GW_ERR_LINK_LOST, "it cannot be reached");
    gw_code code = clean(task->client, &task->notes, error);
    return code || !task_is_named(task) ? code : record_note_guest(&task->record, "", "", error);
}

gw_code gw_task_clean(gw_client *client, const char *folder, gw_error *error)
{
    struct notes notes = {0};
    const char *id =
        folder && text_starts(folder, GUEST_PREFIX) ? folder + strlen(GUEST_PREFIX) : "";
    if (strlen(id) != TASK_ID_LEN || !text_is_made_of(id, TEXT_DIGITS "abcdef"))
        return fail(error, GW_ERR_INVALID,
                    "\"%.60s\" is not a task's folder, which reads like " GUEST_PREFIX "0123abcd",
                    text_or(folder, ""));
    memcpy(notes.id, id, sizeof notes.id);
    gw_code code = notes_read(&notes, client, error);
    if (code == GW_ERR_NOT_FOUND)
        fail(error, code, "the sandbox holds no task %s", folder);
    if (!code)
        code = clean(client, &notes, error);
    notes_free(&notes);
    return code;
}

gw_code guest_clear_away(struct task_record *record, gw_provider *provider, gw_error *error)
{
    char folder[GUEST_NAME_SIZE];
    gw_sandbox *sandbox;
    gw_client *client;
    (void)snprintf(folder, sizeof folder, GUEST_PREFIX "%s", record->guest_id);
    gw_code code = gw_sandbox_open(provider, buf_text(&record->host), &sandbox, error);
    if (!code && !(code = gw_sandbox_client(sandbox, &client, error)))
        code = gw_task_clean(client, folder, error);
    gw_sandbox_close(sandbox);
    if (code && code != GW_ERR_NOT_FOUND && code != GW_ERR_GONE)
        return code;
    return record_note_guest(record, "", "", error);
}
