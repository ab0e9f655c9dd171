#include "host/project/project.h"

#include <stdlib.h>
#include <string.h>

#include "host/project/file.h"

/* "./app/" and "app" are one project, and so is the absolute path to it. */
static void normalise(struct buf *out, const char *directory, const char *base)
{
    if (*base && path_is_below(directory, base))
        directory += strlen(base) + 1;
    while (strncmp(directory, "./", 2) == 0 && directory[2] != '/' && directory[2] != '\0')
        directory += 2;
    size_t len = strlen(directory);
    while (len > 1 && directory[len - 1] == '/')
        len--;
    buf_add(out, directory, len);
}

gw_project *project_new(gw_view *view, const char *directory)
{
    gw_project *project = calloc(1, sizeof *project);
    if (!project)
        return NULL;
    project->view = view;
    normalise(&project->directory, directory, gw_view_directory(view));
    char id[PROJECT_FILE_ID_SIZE];
    project_file_id(&project->directory, id);
    if (buf_printf(&project->home, PROJECT_PUSHES "/%s", id) &&
        buf_printf(&project->record, PROJECT_PUSHES "/%s/record", id) && !project->directory.failed)
        return project;
    gw_project_close(project);
    return NULL;
}

void gw_project_close(gw_project *project)
{
    if (!project || !loop_may_free(project->view->client->loop, project))
        return;
    buf_free(&project->directory);
    buf_free(&project->home);
    buf_free(&project->record);
    buf_free(&project->exclude);
    buf_free(&project->origin);
    buf_free(&project->diff_problem);
    buf_free(&project->base.sparse);
    project_history_free(&project->history);
    lineage_free(&project->lineage);
    manifest_free(&project->shared);
    free(project);
}

const char *gw_project_directory(const gw_project *project)
{
    return buf_text(&project->directory);
}

void project_history_free(struct project_history *history)
{
    buf_free(&history->marks);
    manifest_free(&history->seen);
    manifest_free(&history->work);
    *history = (struct project_history){0};
}

gw_author history_author_at(const struct project_history *history, uint64_t time)
{
    uint64_t from = history->pushed_at;
    for (size_t i = 0; i < history_count(history); from = history_at(history, i++)->time)
        if (from < time && time < history_at(history, i)->time)
            return history_at(history, i)->by;
    return from < time ? GW_BY_AGENT : 0;
}
