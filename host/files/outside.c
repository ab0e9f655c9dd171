#include "host/files/outside.h"

#include <string.h>

#include "host/files/survey.h"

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

static gw_code scan_around(const gw_project *project, const char *top, struct manifest *listed,
                           gw_error *error)
{
    struct buf exclude = {0};
    buf_add_text(&exclude, NEVER_WORK "/");
    for (const char *at = project->lineage.prefix.data; *at; at++)
        buf_printf(&exclude, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at == '\n' ? '?' : *at);
    struct walk walk = {.top = top, .exclude = exclude.data, .gitignore = true, .lenient = true};
    gw_code code = exclude.failed ? fail_no_memory(error)
                                  : scan_sandbox(project->view->client, &walk, listed, error);
    buf_free(&exclude);
    return code;
}

gw_code warn_of_outside(const gw_project *project, size_t *count, gw_error *error)
{
    struct buf top = {0};
    struct manifest listed = {0};
    const char *first = NULL;
    *count = 0;
    gw_code code = find_top(project, &top, error);
    if (code == GW_OK && top.len > 0)
        code = scan_around(project, top.data, &listed, error);
    for (size_t i = 0; code == GW_OK && i < listed.count; i++) {
        const struct entry *entry = manifest_at(&listed, i);
        if (entry_is_leaf(entry) &&
            history_author_at(&project->history, entry->ctime) == GW_BY_AGENT && (*count)++ == 0)
            first = entry->path;
    }
    if (first)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "the result leaves out %.200s/%.200s%s, outside the pushed folder; `gangway cp` "
                 "gets such files",
                 top.data, first, *count > 1 ? " and others" : "");
    manifest_free(&listed);
    buf_free(&top);
    return code;
}
