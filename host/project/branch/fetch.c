#include "host/project/branch/fetch.h"

#include <errno.h>
#include <string.h>

#include "host/project/branch/quarantine.h"
#include "host/project/snapshot.h"
#include "protocol/disk/disk.h"

#define IN_PROJECT                                                                                 \
    GIT_PREAMBLE "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE\n"                                    \
                 "export GIT_NO_REPLACE_OBJECTS=1\n"

/* ---- Packs ---- */

struct pack_file {
    int fd, trouble;
};

static bool write_pack(void *user, const void *data, size_t len)
{
    struct pack_file *file = user;
    if (!write_all(file->fd, data, len))
        file->trouble = errno;
    return file->trouble == 0;
}

static gw_code fetch_pack(const gw_project *project, const struct local_git *git,
                          struct git_run run, gw_error *error)
{
    struct buf path = {0};
    if (!buf_printf(&path, "%s/" QUARANTINE_PACK, git->scratch.data))
        return fail_no_memory(error);
    struct pack_file file = {.fd = open(path.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)};
    file.trouble = file.fd < 0 ? errno : 0;
    run.sink = write_pack;
    run.user = &file;
    gw_code code = file.trouble ? GW_OK : git_run(project, &run, error);
    if (file.trouble)
        code = fail_errno(error, file.trouble, "cannot write %s", path.data);
    close_fd(&file.fd);
    buf_free(&path);
    return code ? code : quarantine_take(git, error);
}

/* ---- Files ---- */

static const char pushed_script[] = GIT_PREAMBLE
    "git diff-tree -r -z \"$(git mktree </dev/null)\" \"$(cat \"$GIT_DIR/pushed\")\"\n";
static const char work_script[] =
    GIT_PREAMBLE "git diff-tree -r -z \"$(cat \"$GIT_DIR/pushed\")\" \"$1\"\n";
static const char files_script[] = GIT_PREAMBLE "git pack-objects -q --window=0 --stdout\n";

static gw_code fetch_list(const gw_project *project, const char *script, const char *argument,
                          struct changes *changes, gw_error *error)
{
    struct buf raw = {0};
    gw_code code = git_run(project, &(struct git_run){script, {argument}, .output = &raw}, error);
    if (!code)
        code = changes_read(changes, &raw, buf_text(&project->lineage.prefix), error);
    buf_free(&raw);
    return code;
}

gw_code fetch_lists(const gw_project *project, const char *snapshot, struct changes *pushed,
                    struct changes *work, gw_error *error)
{
    gw_code code = fetch_list(project, pushed_script, NULL, pushed, error);
    return code ? code : fetch_list(project, work_script, snapshot, work, error);
}

/* A repository that lacks $1 was begun anew, and its index says nothing about those files. */
static const char untracked_script[] =
    IN_PROJECT "[ \"$(git rev-parse --show-prefix)\" = \"$prefix\" ]\n"
               "git diff-index --cached --relative --diff-filter=D --name-only -z \"$1\" -- |\n"
               "    git check-ignore --no-index -z --stdin\n";

gw_code fetch_untracked(const gw_project *project, const char *base, struct changes *files,
                        gw_error *error)
{
    struct buf paths = {0}, complaint = {0};
    struct git_run run = {untracked_script, {base}, .output = &paths, .complaint = &complaint};
    gw_code code = git_run(project, &run, error);
    if (!code && complaint.len == 0)
        code = changes_read_paths(files, &paths, buf_text(&project->lineage.prefix), error);
    buf_free(&paths);
    buf_free(&complaint);
    return code;
}

gw_code fetch_files(const gw_project *project, const struct local_git *git,
                    const struct changes *files, gw_error *error)
{
    struct buf ids = {0};
    for (size_t i = 0; i < changes_count(files); i++)
        if (changes_at(files, i)->fresh.mode != GIT_ABSENT)
            buf_printf(&ids, "%s\n", changes_at(files, i)->fresh.id);
    struct git_run run = {files_script, .input = &ids};
    gw_code code = ids.len > 0 || ids.failed ? fetch_pack(project, git, run, error) : GW_OK;
    buf_free(&ids);
    return code;
}

/* ---- Commits ---- */

/* A repository that starts elsewhere than the pushed one did has other paths, and is of no use. Nor
 * is one with another kind of hash than $1. */
static const char head_script[] =
    IN_PROJECT "below=$(git rev-parse --show-prefix)\n"
               "head=$(git rev-parse -q --verify 'HEAD^{commit}')\n"
               "[ \"$below\" = \"$prefix\" ] && [ ${#head} = ${#1} ] || head=\"at $below\"\n"
               "echo \"$head\"\n";

/* Takes the commits that the host has. */
static const char commits_script[] =
    IN_PROJECT "known() { git rev-list --missing=allow-any --ignore-missing --no-walk \"$@\"; }\n"
               "{ known --stdin | sed 's/^/^/'; known \"$1\" $2; } |\n"
               "    git pack-objects -q --revs --stdout\n";

static gw_code find_head(const gw_project *project, const char *any_id, char head[OBJECT_ID_SIZE],
                         gw_error *error)
{
    struct buf line = {.max = ENTRY_PATH_MAX}, complaint = {0};
    struct git_run run = {head_script, {any_id}, .output = &line, .complaint = &complaint};
    gw_code code = git_run(project, &run, error);
    buf_truncate(&line, excess(line.len, 1));
    bool is_id = is_object_id(buf_text(&line)) && line.len == strlen(any_id);
    (void)snprintf(head, OBJECT_ID_SIZE, "%s", is_id ? line.data : "");
    if (strcmp(buf_text(&line), "at ") == 0)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "the agent's commits are in a repository that it made anew, so their work comes "
                 "as one commit");
    buf_free(&line);
    buf_free(&complaint);
    return code;
}

gw_code fetch_commits(const gw_project *project, const struct target *target, const char *earlier,
                      char head[OBJECT_ID_SIZE], gw_error *error)
{
    const char *base = project->base.commit;
    const struct local_git *git = &target->git;
    gw_code code = find_head(project, target->empty_tree, head, error);
    if (code || !*head || (strcmp(head, base) == 0 && strcmp(earlier, base) == 0))
        return code;
    struct buf known = {0};
    struct local_run list = {
        "git cannot list the branches", "git rev-parse --all $1; echo", {base}, .output = &known};
    if (!(code = local_git_run(git, &list, error)))
        code =
            fetch_pack(project, git,
                       (struct git_run){commits_script, {head, earlier}, .input = &known}, error);
    buf_free(&known);
    return code;
}
