#include "host/project/outside.h"

#include <string.h>

#include "host/project/survey.h"

/* A project that lies in such a tree is reached by a symlink. Any other leaves `top` empty. */
static gw_code find_top(const gw_project *project, struct buf *top, gw_error *error)
{
    const char *directory = gw_project_directory(project);
    const struct buf *prefix = &project->lineage.prefix;
    gw_file_info *info = NULL;
    gw_code code = prefix->len ? gw_file_stat(project->view, directory, 0, &info, error) : GW_OK;
    size_t len = info && info->target ? strlen(info->target) : 0;
    if (len > prefix->len &&
        strncmp(info->target + len - (prefix->len - 1), prefix->data, prefix->len - 1) == 0)
        buf_printf(top, "%.*s%.*s", (int)(path_name(directory) - directory), directory,
                   (int)(len - prefix->len), info->target);
    gw_file_info_free(info);
    return top->failed ? fail_no_memory(error) : code;
}

/* `first` gets the path of a file that the agent wrote in that tree, and stays empty if none. */
static gw_code find_written(const gw_project *project, const struct buf *top,
                            const struct buf *exclude, struct buf *first, gw_error *error)
{
    struct manifest listed = {0};
    struct lineage none = {0};
    struct walk walk = {
        .top = top->data,
        .exclude = exclude->data,
        .gitignore = true,
        .lineage = &none,
        .lenient = true,
    };
    gw_code code = top->failed || exclude->failed
                       ? fail_no_memory(error)
                       : scan_sandbox(project->view->client, &walk, &listed, error);
    for (size_t i = 0; !code && first->len == 0 && i < listed.count; i++) {
        const struct entry *entry = manifest_at(&listed, i);
        if (entry_is_leaf(entry) &&
            history_author_at(&project->history, entry->ctime) == GW_BY_AGENT &&
            !buf_add_text(first, entry->path))
            code = fail_no_memory(error);
    }
    manifest_free(&listed);
    return code;
}

static gw_code look_above(gw_project *project, gw_error *error)
{
    struct buf top = {0}, exclude = {0}, first = {0};
    buf_add_text(&exclude, NEVER_WORK "/");
    for (const char *at = buf_text(&project->lineage.prefix); *at; at++)
        buf_printf(&exclude, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at == '\n' ? '?' : *at);
    gw_code code = find_top(project, &top, error);
    if (!code && top.len > 0)
        code = find_written(project, &top, &exclude, &first, error);
    if (first.len > 0)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "the result leaves out what the agent wrote outside the pushed folder, such as "
                 "%.200s/%.200s; `gangway cp` gets it",
                 top.data, first.data);
    project->has_work_outside |= first.len > 0;
    buf_free(&top);
    buf_free(&exclude);
    buf_free(&first);
    return code;
}

static gw_code look_in_worktrees(gw_project *project, gw_error *error)
{
    struct buf top = {0}, exclude = {0}, first = {0};
    buf_printf(&top, "%s/" CLI_WORKTREES, gw_project_directory(project));
    buf_add_text(&exclude, NEVER_WORK);
    gw_code code = find_written(project, &top, &exclude, &first, error);
    if (first.len > 0)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "the result leaves out %.200s/%.*s, a git worktree that the agent worked in; "
                 "`gangway cp -r` gets it",
                 top.data, (int)strcspn(first.data, "/"), first.data);
    project->has_work_outside |= first.len > 0;
    buf_free(&top);
    buf_free(&exclude);
    buf_free(&first);
    bool is_no_directory = code == GW_ERR_NOT_FOUND || code == GW_ERR_INVALID;
    return is_no_directory ? GW_OK : code;
}

gw_code find_work_outside(gw_project *project, gw_error *error)
{
    project->has_work_outside = false;
    gw_code code = look_above(project, error);
    return code ? code : look_in_worktrees(project, error);
}

bool gw_project_has_work_outside(const gw_project *project)
{
    return project->has_work_outside;
}
