/* A task's files: the push that goes in, and the patch, the pull and the recording that come out.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/link/client.h"
#include "host/task/task.h"
#include "protocol/disk/entry.h"

#define NAME_ATTEMPTS 100

/* ---- In ---- */

/* A named task notes where it will push, so that the next process can clear away half a push. In a
 * directory that the caller chose, what has that name by now may be another's, and so it stays. */
static gw_code claim_directory(gw_task *task, gw_view *view, gw_error *error)
{
    struct buf *claim = &task->notes.claim;
    if (claim->len && (task_is_guest(task) || !task->plan.sandbox.directory))
        return gw_file_remove(view, claim->data, GW_REMOVE_RECURSIVE | GW_REMOVE_MISSING_OK, error);
    const char *folder = task->plan.is_url ? task_folder(task) : task->plan.real_push;
    const char *name = *path_name(folder) ? path_name(folder) : "project";
    for (int attempt = 1; attempt <= NAME_ATTEMPTS; attempt++) {
        gw_file_info *info;
        buf_clear(claim);
        if (task_is_guest(task))
            buf_printf(claim, "%s/", task->guest_folder);
        if (!buf_add_text(claim, name) || (attempt > 1 && !buf_printf(claim, "-%d", attempt)))
            return fail_no_memory(error);
        gw_code code = gw_file_stat(view, claim->data, 0, &info, error);
        gw_file_info_free(info);
        if (code)
            return code == GW_ERR_NOT_FOUND ? task_reach(task, STAGE_NEW, error) : code;
    }
    return fail(error, GW_ERR_EXISTS, "the sandbox has no free name for %s", name);
}

static gw_code push(gw_task *task, gw_view *view, gw_error *error)
{
    const gw_task_options *wanted = &task->plan.task;
    gw_copy_options options = task_copy_options(task);
    options.exclude = wanted->exclude;
    options.include = wanted->include;
    options.private_files = wanted->private_files;
    options.flags = task_is_guest(task) ? GW_COPY_ASIDE : 0;
    gw_code code =
        task_is_named(task) || task_is_guest(task) ? claim_directory(task, view, error) : GW_OK;
    if (code || (code = gw_push(view, task_folder(task), task->notes.claim.data, &options,
                                &task->project, error)))
        return code;
    if (!buf_add_text(&task->notes.project, gw_project_directory(task->project)))
        return fail_no_memory(error);
    return task_reach(task, STAGE_PUSHED, error);
}

gw_code work_push(gw_task *task, gw_error *error)
{
    gw_view *view = gw_client_view(task->client);
    gw_code code;
    if (!task->plan.task.push)
        return GW_OK;
    if (task->notes.stage >= STAGE_PUSHED) {
        code = gw_project_open(view, buf_text(&task->notes.project), &task->project, error);
    } else if (!(code = task_clone(task, error))) {
        step_begin(task, GW_STEP_PUSH, NULL);
        code = push(task, view, error);
        step_end(task, code, task->notes.project.data);
    }
    /* Once there is work, the branch may be this task's own. */
    if (!code && task->notes.stage < STAGE_WORKED)
        code = task_check_branch(task, error);
    if (!code && task->plan.task.branch)
        code = gw_project_can_branch(task->project, error);
    return code || !task->plan.task.patch ? code : gw_project_can_diff(task->project, error);
}

gw_code work_mark(gw_task *task, gw_author by, enum stage reached, gw_error *error)
{
    task->has_marked = task->notes.stage < reached && task->project;
    if (task->notes.stage >= reached)
        return GW_OK;
    gw_code code = task->has_marked ? gw_project_mark(task->project, by, error) : GW_OK;
    return code ? code : task_reach(task, reached, error);
}

/* ---- Out ---- */

/* By kind, from GW_CHANGE_ADDED. */
struct change_lists {
    struct buf paths[GW_CHANGE_REMOVED];
    uint64_t counts[GW_CHANGE_REMOVED];
};

static void list_change(void *user, const gw_change *change)
{
    struct change_lists *listing = user;
    if (change->kind > GW_CHANGE_REMOVED || change->is_directory)
        return;
    json_put_bytes_text(&listing->paths[change->kind - 1], NULL, change->path);
    listing->counts[change->kind - 1]++;
}

/* In the form of a turn's own report. */
static void put_listing(struct buf *out, const struct change_lists *listing)
{
    json_open_object(out, NULL);
    for (gw_change_kind kind = GW_CHANGE_ADDED; kind <= GW_CHANGE_REMOVED; kind++) {
        const struct buf *paths = &listing->paths[kind - 1];
        out->failed |= paths->failed;
        json_open_array(out, gw_change_kind_name(kind));
        json_put_source(out, NULL, buf_text(paths), paths->len);
        json_close_array(out);
    }
    json_open_object(out, "counts");
    for (gw_change_kind kind = GW_CHANGE_ADDED; kind <= GW_CHANGE_REMOVED; kind++)
        json_put_u64(out, gw_change_kind_name(kind), listing->counts[kind - 1]);
    json_close_object(out);
    json_put_bool(out, "truncated", false);
    json_close_object(out);
}

gw_code work_list(gw_task *task, gw_error *error)
{
    if (!task->project)
        return GW_OK;
    struct change_lists listing = {0};
    gw_code code = gw_project_changes(task->project, list_change, &listing, error);
    buf_clear(&task->files);
    task->has_changes = false;
    if (!code)
        put_listing(&task->files, &listing);
    for (size_t i = 0; i < COUNT_OF(listing.paths); i++) {
        task->has_changes |= listing.counts[i] > 0;
        buf_free(&listing.paths[i]);
    }
    return !code && task->files.failed ? fail_no_memory(error) : code;
}

/* A named task also saves a patch that was not asked for this time, if it is a whole one. */
gw_code work_patch(gw_task *task, gw_error *error)
{
    const char *wanted = task->plan.task.patch;
    bool is_saved =
        task_is_named(task) && task->project && !gw_project_can_diff(task->project, NULL);
    const char *path = is_saved ? task->record.patch_path.data : wanted;
    if (!path)
        return GW_OK;
    step_begin(task, GW_STEP_PATCH, NULL);
    gw_code code = gw_diff_save(task->project, path, NULL, error);
    if (!code && is_saved && wanted)
        code = record_copy_patch(&task->record, wanted, error);
    task->is_patched = !code && (wanted || gw_project_patch_is_whole(task->project));
    if (!code && !task->is_patched && unlink(path) != 0)
        code = fail_errno(error, errno, "cannot remove %s", path);
    return step_end(task, code, wanted ? wanted : path);
}

gw_code work_pull(gw_task *task, gw_error *error)
{
    if (!task_wants(task, GW_TASK_PULL))
        return GW_OK;
    gw_copy_options options = task_copy_options(task);
    step_begin(task, GW_STEP_PULL, NULL);
    gw_code code = gw_pull(task->project, task->plan.task.push, &options, error);
    task->is_pulled = !code;
    return step_end(task, code, task->plan.task.push);
}

static void add_secret(void *list, const char *secret, size_t len)
{
    string_list_printf(list, "%.*s", (int)len, secret);
}

static gw_code save(gw_task *task, gw_error *error)
{
    const struct task_plan *plan = &task->plan;
    const char *const *variables[] = {plan->environment, plan->agent.credentials, plan->agent.env,
                                      plan->sandbox.env};
    struct string_list secrets = {0}, jobs = {0};
    string_list_add_all(&secrets, plan->task.secrets);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        gw_find_secrets(variables[i], add_secret, &secrets);
    for (size_t i = 0; gw_sandbox_secret(task->sandbox, i); i++)
        string_list_add(&secrets, gw_sandbox_secret(task->sandbox, i));

    gw_code code = secrets.failed ? fail_no_memory(error) : GW_OK;
    if (!code && task_is_guest(task) &&
        !(code = guest_list_jobs(task->client, task->notes.id, &jobs, error)) && !jobs.count)
        code = fail(error, GW_ERR_NOT_FOUND, "the task ran nothing, so there is nothing to record");
    const gw_save_options options = {.size = sizeof options,
                                     .secrets = string_list_items(&secrets),
                                     .jobs = jobs.count ? string_list_items(&jobs) : NULL};
    if (!code)
        code = gw_save(task->client, NULL, plan->task.save, &options, error);
    string_list_free(&jobs);
    string_list_free(&secrets);
    return code;
}

/* A run that has failed keeps its own exit code, unless another try may yet get the recording. */
gw_code work_save(gw_task *task, gw_error *error)
{
    step_begin(task, GW_STEP_SAVE, NULL);
    gw_code code = save(task, error);
    bool is_cut_off = task_is_named(task) && task->client->failure.code;
    if (is_cut_off) /* what it has written may lack the diffs */
        code = fail_as(error, &task->client->failure);
    step_end(task, code, task->plan.task.save);
    if (!code || code == GW_ERR_CANCELLED || code == GW_ERR_OUTCOME_UNKNOWN || is_cut_off ||
        result_exit_code(task) == 0)
        return code;
    loop_log(task->loop, GW_LOG_WARNING, "%s", error->message);
    task->must_keep |= code != GW_ERR_NOT_FOUND;
    return GW_OK;
}
