#include "host/project/snapshot.h"

#include <string.h>

#include "host/files/git/repository.h"

#define COMPLAINT_MAX 400

/* ---- Running a script ---- */

/* A script that fails early closes its stdin, and the reason is in its output. */
static gw_code feed(gw_job *job, const struct buf *input, gw_error *error)
{
    gw_code code = input ? gw_job_write(job, buf_text(input), input->len, error) : GW_OK;
    gw_job_close_stdin(job);
    return code == GW_ERR_CLOSED ? GW_OK : code;
}

static gw_code drain(gw_job *job, const struct git_run *run, struct buf *complaint, gw_error *error)
{
    const gw_record *record;
    gw_code code;
    while (!(code = gw_job_next(job, &record, GW_FOREVER, error))) {
        if (record->type == GW_RECORD_STDERR)
            buf_add(complaint, record->data, min_u64(record->len, COMPLAINT_MAX - complaint->len));
        if (record->type != GW_RECORD_STDOUT)
            continue;
        if (run->output && !buf_add(run->output, record->data, record->len))
            return fail(error, GW_ERR_LIMIT, "the sandbox's git said more than there is room for");
        if (run->sink && !run->sink(run->user, record->data, record->len))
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

/* It is no job of the user's, so it leaves the list; nobody need wait for that. */
void git_dismiss(const gw_project *project, gw_job *job)
{
    if (!job)
        return;
    struct buf members = {0};
    json_put_text(&members, "job", gw_job_id(job));
    gw_job_close(job);
    (void)call_start(NULL, project->view->client, "job.remove", &members, NULL);
    buf_free(&members);
}

gw_code git_start(const gw_project *project, const struct git_run *run, gw_job **job,
                  gw_error *error)
{
    const char *argv[] = {
        "/bin/sh",
        "-c",
        run->script,
        "gangway-diff",
        project->home.data,
        gw_project_directory(project),
        buf_text(&project->lineage.prefix),
        run->arguments[0],
        run->arguments[1],
        run->arguments[2],
        NULL,
    };
    gw_job_options options = {
        .size = sizeof options, .argv = argv, .flags = GW_JOB_STDIN | GW_JOB_ASYNC};
    *job = NULL;
    if (run->input && run->input->failed)
        return fail_no_memory(error);
    gw_code code = gw_spawn(project->view, &options, job, error);
    return code ? code : feed(*job, run->input, error);
}

gw_code git_finish(const gw_project *project, const struct git_run *run, gw_job *job,
                   gw_error *error)
{
    struct buf complaint = {0};
    gw_code code = drain(job, run, run->complaint ? run->complaint : &complaint, error);
    if (!code && complaint.len > 0)
        code = fail(error, GW_ERR_IO, "in the sandbox: git failed at the changes to %s: %s",
                    gw_project_directory(project), complaint.data);
    buf_free(&complaint);
    return code;
}

gw_code git_run(const gw_project *project, const struct git_run *run, gw_error *error)
{
    gw_job *job;
    gw_code code = git_start(project, run, &job, error);
    if (!code)
        code = git_finish(project, run, job, error);
    git_dismiss(project, job);
    return code;
}

bool is_object_id(const char *text)
{
    size_t len = strspn(text, "0123456789abcdef");
    return text[len] == '\0' && (len == 40 || len == 64);
}

gw_code git_run_for_id(const gw_project *project, struct git_run run, char id[OBJECT_ID_SIZE],
                       gw_error *error)
{
    struct buf output = {.max = KIB};
    run.output = &output;
    gw_code code = git_run(project, &run, error);
    (void)snprintf(id, OBJECT_ID_SIZE, "%.*s", (int)excess(output.len, 1), buf_text(&output));
    buf_free(&output);
    if (!code && !is_object_id(id) && !(run.complaint && run.complaint->len > 0))
        return fail(error, GW_ERR_IO, "the sandbox's git did not name what it had stored");
    return code;
}

/* ---- Snapshots ---- */

static void add_path(struct buf *paths, const struct entry *entry)
{
    buf_add(paths, entry->path, strlen(entry->path) + 1);
}

static void add_leaves(struct buf *paths, const struct manifest *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        if (entry_is_leaf(manifest_at(entries, i)))
            add_path(paths, manifest_at(entries, i));
}

/* Stores the files that $scratch/paths names. git hashes each, but writes only those that none of
 * the repositories in $stores holds. The others are then copied from there as they lie, into a pack
 * of our own: a link or a loan would not survive what the agent may do to that repository. */
#define GIT_STORE_BY_COPYING                                                                       \
    "borrowing() { GIT_ALTERNATE_OBJECT_DIRECTORIES=$stores git \"$@\"; }\n"                       \
    "store_by_copying() {\n"                                                                       \
    "    [ -n \"$stores\" ] &&\n"                                                                  \
    "    borrowing update-index --add -z --stdin <\"$scratch/paths\" &&\n"                         \
    "    borrowing write-tree >\"$GIT_DIR/pushed\" &&\n"                                           \
    "    borrowing rev-list --objects --stdin <\"$GIT_DIR/pushed\" >\"$scratch/all\" &&\n"         \
    "    git cat-file --batch-check --batch-all-objects >\"$scratch/own\" &&\n"                    \
    "    LC_ALL=C awk '!all { own[$1] } all && !($1 in own) { print $1 }' \\\n"                    \
    "        \"$scratch/own\" all=1 \"$scratch/all\" >\"$scratch/lent\" &&\n"                      \
    "    borrowing -c core.fsync=none pack-objects -q --window=0 --compression=0 \\\n"             \
    "        \"$GIT_DIR/objects/pack/pack\" <\"$scratch/lent\"\n"                                  \
    "}\n"

/* The index that was pushed describes the host's inodes, so the agent's first `git status` would
 * read every file. A second processor does that meanwhile. */
#define GIT_REFRESH_MEANWHILE                                                                      \
    "refresh_meanwhile() {\n"                                                                      \
    "    [ -e \"$(project_git rev-parse --git-path " GIT_COPY_MARK ")\" ] || return 0\n"           \
    "    project_git -c core.hooksPath=/dev/null \\\n"                                             \
    "        update-index -q --unmerged --ignore-submodules --refresh >/dev/null &\n"              \
    "}\n"

/* The directory is new, so it holds just what was pushed, and no list need cross the link.
 * A binary patch names its files by their hashes, which must be of the kind that the project's
 * repository uses. If that is damaged, or there is none, git stores every file afresh. */
static const char begin_script[] = GIT_PREAMBLE GIT_STORE_BY_COPYING GIT_REFRESH_MEANWHILE
    "refresh_meanwhile\n"
    "[ \"$(project_git rev-parse --show-object-format)\" != sha256 ] ||\n"
    "    export GIT_DEFAULT_HASH=sha256\n"
    "export GIT_INDEX_FILE=\"$GIT_DIR/index\"\n"
    "mkdir -p \"$GIT_DIR/info\"\n"
    "git init -q --template=\n"
    "printf '[core]\\n compression = 1\\n protectNTFS = false\\n' >>\"$GIT_DIR/config\"\n"
    "echo '* -text -eol -crlf -ident -filter -working-tree-encoding !diff' "
    ">\"$GIT_DIR/info/attributes\"\n"
    "find . -name .git -prune -exec sh -c 'printf %s/objects: \"$@\" >&3' - {} + \\\n"
    "    -o ! -type d -print0 >\"$scratch/found\" 3>\"$scratch/stores\"\n"
    "LC_ALL=C sort -z \"$scratch/found\" >\"$scratch/paths\"\n"
    "stores=$(cat \"$scratch/stores\"; project_git rev-parse --git-path objects || :)\n"
    "status=0\n"
    "store_by_copying 2>/dev/null || {\n"
    "    rm -f \"$GIT_INDEX_FILE\" &&\n"
    "    git update-index --add -z --stdin <\"$scratch/paths\" &&\n"
    "    git write-tree >\"$GIT_DIR/pushed\"\n"
    "} || status=$?\n"
    "wait\n"
    "exit $status\n";

gw_code snapshot_begin(const gw_project *project, gw_job **job, gw_error *error)
{
    return git_start(project, &(struct git_run){.script = begin_script}, job, error);
}

gw_code snapshot_await(gw_project *project, gw_job *job, gw_error *error)
{
    return git_finish(project, &(struct git_run){.complaint = &project->diff_problem}, job, error);
}

/* Starts from the snapshot $1, or the push. The first $2 bytes of stdin name what to remove, and
 * the rest what to read. With $3, all that the snapshot holds is read again too. */
static const char take_script[] =
    GIT_PREAMBLE "cat >\"$scratch/paths\"\n"
                 "git read-tree \"${1:-$(cat \"$GIT_DIR/pushed\")}\"\n"
                 "[ -z \"$3\" ] || git add -u\n"
                 "head -c \"$2\" \"$scratch/paths\" | git update-index --force-remove -z --stdin\n"
                 "tail -c \"+$(($2 + 1))\" \"$scratch/paths\" |\n"
                 "    git update-index --add --remove --replace -z --stdin\n"
                 "git write-tree\n";

gw_code snapshot_take(const gw_project *project, const struct manifest *tree,
                      char id[OBJECT_ID_SIZE], gw_error *error)
{
    const struct project_history *history = &project->history;
    bool reads_all = project->origin.len == 0 && history_count(history) == 0;
    struct buf paths = {0};
    const struct entry *was, *now;
    for (struct pairing pairs = {&history->work, tree, 0, 0}; next_pair(&pairs, &was, &now);)
        if (entry_is_leaf(was) && !entry_is_leaf(now))
            add_path(&paths, was);
    char removals[sizeof "18446744073709551615"];
    (void)snprintf(removals, sizeof removals, "%zu", paths.len);
    for (struct pairing pairs = {&history->work, tree, 0, 0}; next_pair(&pairs, &was, &now);)
        if (entry_is_leaf(now) && (reads_all || !entry_same(was, now)))
            add_path(&paths, now);

    gw_code code = GW_OK;
    struct git_run run = {
        take_script, {history->snapshot, removals, reads_all ? "all" : ""}, .input = &paths};
    if (paths.len == 0 && !paths.failed && *history->snapshot)
        memcpy(id, history->snapshot, OBJECT_ID_SIZE);
    else
        code = git_run_for_id(project, run, id, error);
    buf_free(&paths);
    return code;
}

static const char restore_script[] =
    GIT_PREAMBLE "git read-tree \"${1:-$(cat \"$GIT_DIR/pushed\")}\"\n"
                 "git checkout-index --prefix=\"$HOME/$2/\" -z --stdin\n";

gw_code snapshot_restore(const gw_project *project, const struct manifest *files, const char *name,
                         gw_error *error)
{
    struct buf paths = {0};
    add_leaves(&paths, files);
    struct git_run run = {restore_script, {project->history.snapshot, name}, .input = &paths};
    gw_code code = git_run(project, &run, error);
    buf_free(&paths);
    return code;
}
