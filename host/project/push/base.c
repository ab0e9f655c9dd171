#include "host/project/push/base.h"

#include <string.h>

#include "host/core/text.h"
#include "host/project/local_git.h"

/* Cuts a path short after the first name on it that was not pushed. False if it was. */
static bool cut_at_gap(const gw_project *project, char *path)
{
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (!manifest_find(&project->shared, path))
            return true;
    }
    return !manifest_find(&project->shared, path);
}

static gw_code note_sparse(gw_project *project, const struct git_index *index, gw_error *error)
{
    const struct buf *prefix = &project->lineage.prefix;
    struct buf *sparse = &project->base.sparse;
    size_t last = 0;
    for (size_t i = 0; i < git_index_count(index); i++) {
        const struct git_entry *entry = git_index_at(index, i);
        char path[ENTRY_PATH_MAX];
        if (!(load_u32(entry->flags) & GIT_FLAG_SKIP_WORKTREE) ||
            !text_starts(entry->name, buf_text(prefix)))
            continue;
        (void)snprintf(path, sizeof path, "%s", entry->name + prefix->len);
        if (cut_at_gap(project, path) && strcmp(buf_text(sparse) + last, path) != 0) {
            last = sparse->len;
            if (!buf_add(sparse, path, strlen(path) + 1))
                return fail_no_memory(error);
        }
    }
    return GW_OK;
}

gw_code base_note(gw_project *project, const char *from, const struct repositories *found,
                  gw_error *error)
{
    const struct repository *top = found->count > 0 ? found->items : NULL;
    if (!top || top->path.len > 0 || !top->own)
        return GW_OK;
    bool is_known;
    gw_code code =
        local_git_head(project_loop(project), from, project->base.commit, &is_known, error);
    if (code || !is_known || (code = random_hex(project->base.push_id, PUSH_ID_LEN, error)))
        return code;
    return note_sparse(project, &top->index, error);
}
