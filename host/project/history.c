#include "host/project/history.h"

#include <string.h>

#include "host/project/file.h"
#include "host/project/snapshot.h"
#include "host/project/survey.h"

#define MARKS_MAX      10000
#define MARK_PATH_SIZE 64

static const char *const author_names[] = {
    [GW_BY_AGENT] = "agent",
    [GW_BY_SETUP] = "setup",
    [GW_BY_CHECK] = "check",
};

/* 0 if there is no such author. */
static gw_author author_named(const char *name)
{
    for (gw_author by = GW_BY_AGENT; name && by < COUNT_OF(author_names); by++)
        if (strcmp(name, author_names[by]) == 0)
            return by;
    return 0;
}

static gw_code name_next_mark(const gw_project *project, char path[MARK_PATH_SIZE], gw_error *error)
{
    size_t number = history_count(&project->history) + 1;
    (void)snprintf(path, MARK_PATH_SIZE, "%s/marks/%zu", project->home.data, number);
    return number <= MARKS_MAX ? GW_OK
                               : fail(error, GW_ERR_LIMIT,
                                      "%s has too many marks; `gangway cp -r` still gets the files",
                                      gw_project_directory(project));
}

/* Takes in the mark that is stored at `path`. After a failure, the history is read afresh. */
static gw_code add_mark(gw_project *project, const char *path, gw_author by, const char *snapshot,
                        const struct manifest *changes, gw_error *error)
{
    struct project_history *history = &project->history;
    struct mark mark = {.by = by};
    struct fault fault = {0};
    gw_code code = project_file_time(project->view, path, &mark.time, error);
    if (!code && !(manifest_apply(&history->seen, changes, false, &fault) &&
                   (by != GW_BY_AGENT || manifest_apply(&history->work, changes, true, &fault))))
        code = fail_with_fault(error, &fault);
    if (!code && !buf_add(&history->marks, &mark, sizeof mark))
        code = fail_no_memory(error);
    if (by == GW_BY_AGENT)
        (void)snprintf(history->snapshot, sizeof history->snapshot, "%s", snapshot);
    if (code)
        project_history_free(history);
    return code;
}

static gw_code read_next_mark(gw_project *project, gw_error *error)
{
    char path[MARK_PATH_SIZE];
    struct project_file record = {0};
    struct manifest changes = {0};
    gw_code code = name_next_mark(project, path, error);
    if (!code)
        code = project_file_load(project->view, path, &record, &changes, 1, error);
    if (!code) {
        gw_author by = author_named(json_text(json_get(record.header, "by")));
        const char *snapshot = json_text(json_get(record.header, "snapshot"));
        code = by && snapshot && (!*snapshot || is_object_id(snapshot))
                   ? add_mark(project, path, by, snapshot, &changes, error)
                   : project_file_damaged(path, error);
    }
    project_file_free(&record);
    manifest_free(&changes);
    return code;
}

static gw_code begin(gw_project *project, gw_error *error)
{
    struct project_history *history = &project->history;
    struct fault fault = {0};
    project_history_free(history);
    if (!manifest_apply(&history->seen, &project->shared, false, &fault) ||
        !manifest_apply(&history->work, &project->shared, false, &fault))
        return fail_with_fault(error, &fault);
    gw_code code =
        project_file_time(project->view, project->record.data, &history->pushed_at, error);
    history->is_begun = !code;
    return code;
}

/* Another host may have added marks since this one last looked. */
static gw_code catch_up(gw_project *project, gw_error *error)
{
    gw_code code = project->history.is_begun ? GW_OK : begin(project, error);
    while (!code)
        code = read_next_mark(project, error);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

/* ---- The result ---- */

gw_code result_find(gw_project *project, struct result *result, gw_error *error)
{
    struct fault fault = {0};
    bool is_known = project->trusts_mark && project->history.is_begun;
    gw_code code = is_known ? GW_OK : catch_up(project, error);
    if (!code && !is_known)
        code = survey(project, GW_BY_AGENT, &result->unmarked, error);
    if (!code && !(manifest_apply(&result->tree, &project->history.work, false, &fault) &&
                   manifest_apply(&result->tree, &result->unmarked, true, &fault)))
        code = fail_with_fault(error, &fault);
    return code;
}

void result_free(struct result *result)
{
    manifest_free(&result->unmarked);
    manifest_free(&result->tree);
}

bool result_is_in_place(const gw_project *project, const struct result *result,
                        const struct entry *entry)
{
    const struct entry *now = manifest_find(&result->unmarked, entry->path);
    return entry_same(entry, now ? now : manifest_find(&project->history.seen, entry->path));
}

gw_code gw_project_changes(gw_project *project, void (*each)(void *user, const gw_change *change),
                           void *user, gw_error *error)
{
    struct result result = {0};
    gw_code code = result_find(project, &result, error);
    struct pairing pairing = {.left = &project->shared, .right = &result.tree};
    for (const struct entry *was, *now; !code && next_pair(&pairing, &was, &now);) {
        if (entry_is_leaf(now) && !entry_same(was, now))
            each(user, &(gw_change){entry_is_leaf(was) ? GW_CHANGE_CHANGED : GW_CHANGE_ADDED, false,
                                    now->path});
        else if (entry_is_leaf(was) && !entry_is_leaf(now))
            each(user, &(gw_change){GW_CHANGE_REMOVED, false, was->path});
    }
    result_free(&result);
    return code;
}

/* ---- Marking ---- */

static gw_code write_mark(gw_project *project, gw_author by, const char *snapshot,
                          const struct manifest *changes, gw_error *error)
{
    char path[MARK_PATH_SIZE];
    struct buf members = {0};
    json_put_text(&members, "by", author_names[by]);
    json_put_text(&members, "snapshot", snapshot);
    gw_code code = name_next_mark(project, path, error);
    if (!code)
        code =
            project_file_save(project->view, path, GW_WRITE_EXCLUSIVE, &members, changes, 1, error);
    buf_free(&members);
    return code ? code : add_mark(project, path, by, snapshot, changes, error);
}

static gw_code mark(gw_project *project, gw_author by, gw_error *error)
{
    struct result result = {0};
    char snapshot[OBJECT_ID_SIZE] = "";
    gw_code code =
        by == GW_BY_AGENT ? result_find(project, &result, error) : catch_up(project, error);
    if (!code && by != GW_BY_AGENT)
        code = survey(project, by, &result.unmarked, error);
    size_t count = history_count(&project->history);
    bool repeats = result.unmarked.count == 0 && count > 0 &&
                   history_at(&project->history, count - 1)->by == by;
    if (!code && !repeats && by == GW_BY_AGENT && project->diff_problem.len == 0)
        code = snapshot_take(project, &result.tree, snapshot, error);
    if (!code && !repeats)
        code = write_mark(project, by, snapshot, &result.unmarked, error);
    result_free(&result);
    return code;
}

gw_code gw_project_mark(gw_project *project, gw_author by, gw_error *error)
{
    if (by < GW_BY_AGENT || by > GW_BY_CHECK)
        return fail(error, GW_ERR_INVALID, "there is no author with the number %d", (int)by);
    gw_code code = mark(project, by, error);
    /* Another host took that number first, or a killed one's mark has only now arrived. */
    return code == GW_ERR_EXISTS ? mark(project, by, error) : code;
}
