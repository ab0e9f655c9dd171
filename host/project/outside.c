#include "host/project/outside.h"

#include <string.h>

#include "host/project/aside.h"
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

static bool is_by_agent(const gw_project *project, const struct entry *entry)
{
    return entry_is_leaf(entry) &&
           history_author_at(&project->history, entry->ctime) == GW_BY_AGENT;
}

/* `first` gets the path of a file that the agent wrote in that tree, and stays empty if none. */
static gw_code find_written(const gw_project *project, const char *top, const char *exclude,
                            struct buf *first, gw_error *error)
{
    struct manifest listed = {0};
    struct lineage none = {0};
    struct walk walk = {
        .top = top,
        .exclude = exclude,
        .gitignore = true,
        .lineage = &none,
        .lenient = true,
    };
    gw_code code = scan_sandbox(project->view->client, &walk, &listed, error);
    for (size_t i = 0; !code && first->len == 0 && i < listed.count; i++) {
        const struct entry *entry = manifest_at(&listed, i);
        if (is_by_agent(project, entry) && !buf_add_text(first, entry->path))
            code = fail_no_memory(error);
    }
    manifest_free(&listed);
    return code;
}

/* Warns of `path`, which is `what`, with the command that fetches it. */
static gw_code tell(const gw_project *project, const char *what, const struct buf *path,
                    gw_error *error)
{
    struct buf word = {0};
    if (path->failed || !add_shell_word(&word, buf_text(path)))
        return fail_no_memory(error);
    loop_log(project_loop(project), GW_LOG_WARNING,
             "the result leaves out %s %s; `gangway cp -r BOX:%s .` gets it", what, path->data,
             word.data);
    buf_free(&word);
    return GW_OK;
}

static gw_code look_above(gw_project *project, gw_error *error)
{
    struct buf top = {0}, exclude = {0}, first = {0};
    buf_add_text(&exclude, NEVER_WORK "/");
    for (const char *at = buf_text(&project->lineage.prefix); *at; at++)
        buf_printf(&exclude, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at == '\n' ? '?' : *at);
    gw_code code = exclude.failed ? fail_no_memory(error) : find_top(project, &top, error);
    if (!code && top.len > 0)
        code = find_written(project, top.data, exclude.data, &first, error);
    if (first.len > 0) {
        project->has_work_outside = true;
        path_append(&top, first.data);
        code =
            tell(project, "what the agent wrote outside the pushed folder, such as", &top, error);
    }
    buf_free(&top);
    buf_free(&exclude);
    buf_free(&first);
    return code;
}

/* `top` is a worktree, or with `holds_many` a folder of them. */
static gw_code look_in_worktree(gw_project *project, const char *top, bool holds_many,
                                gw_error *error)
{
    struct buf path = {0}, first = {0};
    gw_code code = find_written(project, top, NEVER_WORK, &first, error);
    if (first.len > 0) {
        project->has_work_outside = true;
        buf_add_text(&path, top);
        if (holds_many)
            buf_printf(&path, "/%.*s", (int)strcspn(first.data, "/"), first.data);
        code = tell(project, "the agent's work in the git worktree", &path, error);
    }
    buf_free(&path);
    buf_free(&first);
    bool is_no_directory = code == GW_ERR_NOT_FOUND || code == GW_ERR_INVALID;
    return is_no_directory ? GW_OK : code;
}

static gw_code look_in_worktrees(gw_project *project, const struct inquiry *inquiry,
                                 gw_error *error)
{
    struct buf of_cli = {0}, paths = {0};
    gw_code code = buf_printf(&of_cli, "%s/" CLI_WORKTREES, gw_project_directory(project))
                       ? look_in_worktree(project, of_cli.data, true, error)
                       : fail_no_memory(error);
    if (!code)
        code = list_changed_worktrees(project, inquiry, &paths, error);
    for (char *rest = paths.data, *path; !code && rest && (path = strtok_r(rest, "\n", &rest));)
        code = look_in_worktree(project, path, false, error);
    buf_free(&of_cli);
    buf_free(&paths);
    return code;
}

static bool has_changes(const gw_project *project, const struct manifest *tree)
{
    const struct entry *was, *now;
    for (struct pairing pairs = {&project->shared, tree, 0, 0}; next_pair(&pairs, &was, &now);)
        if ((entry_is_leaf(was) || entry_is_leaf(now)) && !entry_same(was, now))
            return true;
    return false;
}

/* Most ignored files are caches, so they only explain an empty result. Nor does that result fail
 * if they cannot be listed. */
static gw_code look_at_ignored(const gw_project *project, gw_error *error)
{
    struct manifest listed = {0};
    struct buf path = {0};
    struct walk walk = {
        .top = gw_project_directory(project),
        .exclude = NEVER_WORK "/" CLI_WORKTREES,
        .lenient = true,
    };
    gw_code code = scan_sandbox(project->view->client, &walk, &listed, error);
    if (!code)
        code = drop_worktrees(project, &listed, error);
    for (size_t i = 0; !code && path.len == 0 && i < listed.count; i++) {
        const struct entry *entry = manifest_at(&listed, i);
        if (is_by_agent(project, entry) && !manifest_find(&project->history.seen, entry->path)) {
            buf_printf(&path, "%s/%s", walk.top, entry->path);
            code = tell(project, "all that the agent wrote, as ignored or excluded, such as", &path,
                        error);
        }
    }
    manifest_free(&listed);
    buf_free(&path);
    return code == GW_ERR_CANCELLED ? code : GW_OK;
}

gw_code find_work_outside(gw_project *project, const struct manifest *tree, gw_error *error)
{
    project->has_work_outside = false;
    struct inquiry inquiry;
    gw_code code = inquiry_start(&inquiry, project, error);
    if (!code && !(code = look_above(project, error)) &&
        !(code = look_in_worktrees(project, &inquiry, error)))
        code = look_in_commits(project, &inquiry, error);
    inquiry_end(&inquiry, project);
    if (code)
        return code;
    bool is_explained = project->has_work_outside || has_changes(project, tree);
    return is_explained ? GW_OK : look_at_ignored(project, error);
}

bool gw_project_has_work_outside(const gw_project *project)
{
    return project->has_work_outside;
}
