/* Patches, made by the sandbox's git in a repository of our own beside the record. The project's
 * own repository, if it has one, plays no part: commits, resets and settings there change nothing.
 * git is told each path, so it looks into nested repositories too. */
#include <errno.h>
#include <string.h>

#include "host/files/project.h"
#include "protocol/files/disk.h"
#include "protocol/files/draft.h"

#define COMPLAINT_MAX 400

/* Each script gets the project's home, its directory and its prefix, and paths on stdin. */
#define PREAMBLE                                                                                   \
    "set -e\n"                                                                                     \
    "command -v git >/dev/null || { echo git is not installed there >&2; exit 1; }\n"              \
    "unset CDPATH XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_INDEX_FILE GIT_OBJECT_DIRECTORY\n"         \
    "export GIT_DIR=\"$PWD/$1/git\" GIT_WORK_TREE=. HOME=\"$PWD/$1\" GIT_CONFIG_NOSYSTEM=1\n"      \
    "case $2 in /*) cd \"$2\" ;; *) cd \"./$2\" ;; esac\n"

/* The attributes keep git from converting anything: the patch is of the bytes on disk. */
static const char prepare_script[] =
    PREAMBLE "rm -rf \"$GIT_DIR\"\n"
             "mkdir -p \"$GIT_DIR/info\"\n"
             "git init -q --template=\n"
             "echo '* -text -eol -crlf -ident -filter -working-tree-encoding !diff' "
             ">\"$GIT_DIR/info/attributes\"\n"
             "git -c core.compression=1 update-index --add -z --stdin\n"
             "git write-tree >\"$GIT_DIR/pushed\"\n";

static const char diff_script[] =
    PREAMBLE "export GIT_INDEX_FILE=\"$GIT_DIR/index.$$\"\n"
             "trap 'rm -f \"$GIT_INDEX_FILE\"' EXIT\n"
             "trap 'exit 143' TERM\n"
             "cp -p \"$GIT_DIR/index\" \"$GIT_INDEX_FILE\"\n"
             "git add -u\n"
             "git update-index --add --remove --replace -z --stdin\n"
             "git diff-index --cached -p --binary --src-prefix=\"a/$3\" --dst-prefix=\"b/$3\" "
             "\"$(cat \"$GIT_DIR/pushed\")\" --\n";

struct git_run {
    const gw_project *project;
    const char *script;
    const struct manifest *files;
    gw_sink_fn *sink; /* takes stdout; may be NULL */
    void *user;
    struct buf complaint; /* why the script failed; empty if it did not */
};

/* A script that fails early closes its stdin, and the reason is in its output. */
static gw_code feed_paths(gw_job *job, const struct manifest *files, gw_error *error)
{
    struct buf paths = {0};
    for (size_t i = 0; i < files->count; i++) {
        const struct entry *entry = manifest_at(files, i);
        if (entry->type == ENTRY_FILE || entry->type == ENTRY_SYMLINK)
            buf_add(&paths, entry->path, strlen(entry->path) + 1);
    }
    gw_code code = paths.failed ? fail_no_memory(error)
                                : gw_job_write(job, buf_text(&paths), paths.len, error);
    gw_job_close_stdin(job);
    buf_free(&paths);
    return code == GW_ERR_CLOSED ? GW_OK : code;
}

static gw_code drain(gw_job *job, struct git_run *run, gw_error *error)
{
    struct buf *complaint = &run->complaint;
    const gw_record *record;
    gw_code code;
    while ((code = gw_job_next(job, &record, GW_FOREVER, error)) == GW_OK) {
        if (record->type == GW_RECORD_STDERR)
            buf_add(complaint, record->data, min_u64(record->len, COMPLAINT_MAX - complaint->len));
        if (record->type == GW_RECORD_STDOUT && run->sink &&
            !run->sink(run->user, record->data, record->len))
            return fail(error, GW_ERR_CANCELLED, "the patch was not taken");
    }
    if (code != GW_END)
        return code;
    const gw_result *result = gw_job_result(job);
    while (complaint->len > 0 && complaint->data[complaint->len - 1] == '\n')
        buf_truncate(complaint, complaint->len - 1);
    if (result->status == 0)
        buf_clear(complaint);
    else if (complaint->len == 0)
        buf_printf(complaint, "git failed: %s", result->message);
    return complaint->failed ? fail_no_memory(error) : GW_OK;
}

static gw_code run_git(struct git_run *run, gw_error *error)
{
    const gw_project *project = run->project;
    const char *argv[] = {
        "/bin/sh",
        "-c",
        run->script,
        "gangway-diff",
        project->home.data,
        gw_project_directory(project),
        buf_text(&project->lineage.prefix),
        NULL,
    };
    gw_job_options options = {.size = sizeof options, .argv = argv, .flags = GW_JOB_STDIN};
    gw_job *job;
    gw_code code = gw_spawn(project->view, &options, &job, error);
    if (code != GW_OK)
        return code;
    if ((code = feed_paths(job, run->files, error)) == GW_OK)
        code = drain(job, run, error);

    /* It is no job of the user's, so it leaves the list; nobody need wait for that. */
    struct buf members = {0};
    json_put_text(&members, "job", gw_job_id(job));
    gw_job_close(job);
    (void)call_start(NULL, project->view->client, "job.remove", &members, NULL);
    buf_free(&members);
    return code;
}

gw_code diff_prepare(gw_project *project, gw_error *error)
{
    struct git_run run = {.project = project, .script = prepare_script, .files = &project->shared};
    gw_code code = run_git(&run, error);
    project->diff_problem = run.complaint;
    return code;
}

gw_code gw_project_can_diff(const gw_project *project, gw_error *error)
{
    if (project->diff_problem.len == 0)
        return GW_OK;
    return fail(error, GW_ERR_UNSUPPORTED,
                "a patch needs the sandbox's git, which could not record the push (%s); use a "
                "template with git, or pull the files instead",
                project->diff_problem.data);
}

gw_code gw_diff(gw_project *project, gw_sink_fn *sink, void *user, gw_error *error)
{
    struct manifest files = {0};
    struct git_run run = {project, diff_script, &files, sink, user, {0}};
    gw_code code = gw_project_can_diff(project, error);
    if (code == GW_OK && (code = project_scan(project, &files, error)) == GW_OK)
        code = run_git(&run, error);
    if (code == GW_OK && run.complaint.len > 0)
        code = fail(error, GW_ERR_IO, "in the sandbox: no patch of %s could be made: %s",
                    gw_project_directory(project), run.complaint.data);
    manifest_free(&files);
    buf_free(&run.complaint);
    return code;
}

struct patch_file {
    struct draft draft;
    const char *path;
    uint64_t size;
    struct fault fault;
};

static bool write_patch(void *user, const void *data, size_t len)
{
    struct patch_file *file = user;
    file->size += len;
    return write_all(file->draft.fd, data, len) ||
           fault_set_errno(&file->fault, errno, "cannot write %s", file->path);
}

gw_code gw_diff_save(gw_project *project, const char *path, uint64_t *size, gw_error *error)
{
    struct drafting drafting = {0};
    struct patch_file file = {.path = path};
    gw_code code = GW_OK;
    if (draft_open(&file.draft, &drafting, path, DRAFT_MODE_DEFAULT, DRAFT_FOLLOW, &file.fault) &&
        (code = gw_diff(project, write_patch, &file, error)) == GW_OK)
        draft_commit(&file.draft, NULL, &file.fault);
    draft_close(&file.draft);
    if (size)
        *size = file.size;
    return fault_is_set(&file.fault) ? fail_with_fault(error, &file.fault) : code;
}
