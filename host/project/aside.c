#include "host/project/aside.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "host/project/file.h"
#include "host/project/snapshot.h"

#define ANSWER_MAX MIB
#define SECOND     UINT64_C(1000000000)

/* Leaves the script at the top of the project's repository, and the project's path in $here. One
 * that the sandbox itself lies in is not the project's. */
#define IN_REPOSITORY                                                                              \
    GIT_PREAMBLE                                                                                   \
    "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE\n"                                                 \
    "export GIT_OPTIONAL_LOCKS=0\n"                                                                \
    "here=$(pwd -P) below=$(git rev-parse --show-prefix)\n"                                        \
    "[ -z \"$below\" ] || [ \"$below\" = \"$prefix\" ] || exit 0\n"                                \
    "cd -P \"./$(git rev-parse --show-cdup)\"\n"                                                   \
    "worktrees() { git worktree list --porcelain | sed -n \"s/^$1 //p\" | sed 1d; }\n"

bool add_shell_word(struct buf *out, const char *text)
{
    bool is_plain = true;
    for (const char *at = text; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("/._-", *at);
    if (is_plain)
        return buf_add_text(out, text);
    buf_add_text(out, "'");
    for (; *text; text++)
        buf_printf(out, "%s%c", *text == '\'' ? "'\\'" : "", *text);
    return buf_add_text(out, "'");
}

/* Without git, *job stays NULL. */
static gw_code ask(const gw_project *project, const char *script, gw_job **job, gw_error *error)
{
    struct git_run run = {.script = script};
    return project->diff_problem.len == 0 ? git_start(project, &run, job, error) : GW_OK;
}

/* A script that fails, as where there is no repository, has found what it printed until then. */
static gw_code hear(const gw_project *project, gw_job *job, struct buf *lines, gw_error *error)
{
    struct buf complaint = {0};
    struct git_run run = {.output = lines, .complaint = &complaint};
    lines->max = ANSWER_MAX;
    gw_code code = job ? git_finish(project, &run, job, error) : GW_OK;
    buf_free(&complaint);
    return code;
}

/* ---- Worktrees ---- */

static const char inner_script[] =
    IN_REPOSITORY "worktrees worktree | while IFS= read -r path; do\n"
                  "    [ ! -f \"$path/.git\" ] || printf '%s\\n' \"${path#\"$here\"/}\"\n"
                  "done\n";

static const char changed_script[] = IN_REPOSITORY
    "worktrees worktree | while IFS= read -r path; do\n"
    "    case $path in \"$here\"/" CLI_WORKTREES "/*) continue ;; esac\n"
    "    [ -z \"$(git -C \"$path\" status --porcelain -unormal)\" ] || printf '%s\\n' \"$path\"\n"
    "done\n";

static bool is_new_directory(const gw_project *project, const struct entry *entry)
{
    return entry && entry->type == ENTRY_DIRECTORY && *entry->path &&
           !manifest_find(&project->shared, entry->path);
}

static bool holds_only(const struct manifest *listed, const char *directory, const char *path)
{
    for (size_t i = 0; i < listed->count; i++) {
        const char *other = manifest_at(listed, i)->path;
        if (path_is_below(other, directory) && strcmp(other, path) != 0 &&
            !path_is_below(other, path))
            return false;
    }
    return true;
}

static gw_code drop(const gw_project *project, struct manifest *listed, const char *path,
                    gw_error *error)
{
    struct entry *entry = manifest_find(listed, path), *parent;
    if (!is_new_directory(project, entry))
        return GW_OK;
    while (is_new_directory(project, parent = manifest_find_parent(listed, entry->path)) &&
           holds_only(listed, parent->path, entry->path))
        entry = parent;
    entry->action = ACTION_REMOVE;
    return scan_drop_marked(listed, error);
}

gw_code drop_worktrees(const gw_project *project, struct manifest *listed, gw_error *error)
{
    /* The scan has left out the CLI's own. */
    gw_code code = holds_only(listed, CLI_FOLDER, CLI_WORKTREES)
                       ? drop(project, listed, CLI_FOLDER, error)
                       : GW_OK;
    bool may_have_any = false;
    for (size_t i = 0; !may_have_any && i < listed->count; i++)
        may_have_any = is_new_directory(project, manifest_at(listed, i));
    struct buf paths = {0};
    gw_job *job = NULL;
    if (!code && may_have_any && !(code = ask(project, inner_script, &job, error)))
        code = hear(project, job, &paths, error);
    git_dismiss(project, job);
    for (char *rest = paths.data, *path; !code && rest && (path = strtok_r(rest, "\n", &rest));)
        code = drop(project, listed, path, error);
    buf_free(&paths);
    return code;
}

gw_code list_changed_worktrees(const gw_project *project, const struct inquiry *inquiry,
                               struct buf *paths, gw_error *error)
{
    return hear(project, inquiry->worktrees, paths, error);
}

/* ---- Commits ---- */

/* A push brings no reflog, so the reflogs tell which commits were made here, and not fetched. One
 * is no loss if its changes can be taken back out of the files, or out of a later commit, as after
 * a squash. Each other gets a line of the fields below, with tabs between. */
enum { KIND, NAME, BASE, TIP, SECONDS, LOG, FIELD_COUNT };

static const char commits_script[] = IN_REPOSITORY
    "set +e\n"
    "logs=$(cd \"$(git rev-parse --git-common-dir)\" && pwd -P)/logs\n"
    "git log -g --all --date=unix --format='%H %gd %gs' |\n"
    "    grep -E '^[^ ]+ [^ ]+ (commit|cherry-pick|revert|am|.*: Merge made|"
    ".*\\((pick|continue|reword|squash|fixup)\\))' >\"$scratch/made\"\n"
    "undoes() { git apply -R --check --whitespace=nowarn \"$@\" \"$scratch/patch\"; }\n"
    "is_held() (\n"
    "    [ -s \"$scratch/patch\" ] && ! undoes || exit 0\n"
    "    export GIT_INDEX_FILE=\"$scratch/index\"\n"
    "    for later in $(git rev-list --reverse \"$1..HEAD\" | head -n 20); do\n"
    "        git read-tree \"$later\" && undoes --cached && exit 0\n"
    "    done\n"
    "    exit 1\n"
    ")\n"
    "tell() { is_held \"$3\" || printf '%s\\t%s\\t%s\\t%s\\t%s\\t%s\\n' \"$@\"; }\n"
    "{\n"
    "    git for-each-ref --format='%(objectname) branch %(refname:short) %(refname)' refs/heads\n"
    "    git show-ref -d --tags | sed 's| refs/tags/\\([^^]*\\).*| tag \\1 HEAD|'\n"
    "    { worktrees HEAD; git log -g --format=%gs |\n"
    "        sed -n 's/^checkout: moving from \\([0-9a-f]\\{40,\\}\\) .*/\\1/p'; } |\n"
    "        while read -r id; do\n"
    "            [ -n \"$(git for-each-ref --contains \"$id\")\" ] || echo \"$id commit $id "
    "HEAD\"\n"
    "        done\n"
    "} | awk 'FILENAME != \"-\" { gsub(/.*[{]|[}]/, \"\", $2); made[$1] = $2; next }\n"
    "         $1 in made { print $0, made[$1]; delete made[$1] }' \"$scratch/made\" - |\n"
    "while read -r tip kind name log time; do\n"
    "    base=$(git merge-base HEAD \"$tip\" || git hash-object -t tree /dev/null)\n"
    "    git diff-tree -p --binary \"$base\" \"$tip\" >\"$scratch/patch\"\n"
    "    tell \"$kind\" \"$name\" \"$base\" \"$tip\" \"$time\" \"$logs/$log\"\n"
    "done\n"
    "git log -g --format='%H %gd %ct %P' refs/stash -- |\n"
    "while read -r tip name time base staged new; do\n"
    "    { git diff-tree -p --binary \"$base\" \"$tip\"\n"
    "      [ -z \"$new\" ] || git diff-tree -p --binary --root \"$new\"; } >\"$scratch/patch\"\n"
    "    tell stash \"$name\" \"$base\" \"$tip\" \"$time\" \"$logs/refs/stash\"\n"
    "done\n";

/* git counts in seconds. If the author changed within that one, the time of the reflog decides. */
static gw_code find_author(const gw_project *project, char *const *fields, gw_author *by,
                           gw_error *error)
{
    uint64_t time = strtoull(fields[SECONDS], NULL, 10) * SECOND;
    const struct project_history *history = &project->history;
    bool is_clear = time > history->pushed_at;
    for (size_t i = 0; i < history_count(history); i++)
        is_clear &= history_at(history, i)->time / SECOND != time / SECOND;
    gw_code code = is_clear ? GW_OK : project_file_time(project->view, fields[LOG], &time, error);
    *by = history_author_at(history, time);
    return code;
}

static gw_code name_commit(gw_project *project, char *line, gw_error *error)
{
    char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!(fields[i] = strtok_r(line, "\t", &line)))
            return GW_OK;
    gw_author by;
    gw_code code = find_author(project, fields, &by, error);
    if (code || by == GW_BY_SETUP || by == GW_BY_CHECK || !is_object_id(fields[BASE]) ||
        !is_object_id(fields[TIP]))
        return code;
    project->has_work_outside = true;
    bool is_stash = strcmp(fields[KIND], "stash") == 0;
    struct buf directory = {0};
    if (!add_shell_word(&directory, gw_project_directory(project)))
        return fail_no_memory(error);
    loop_log(project_loop(project), GW_LOG_WARNING,
             "the result leaves out the agent's work in the %.6s %.100s; `gangway exec BOX "
             "-- git -C %s %s%.*s %.12s --binary >%.7s.patch` gets it",
             fields[KIND], fields[NAME], directory.data, is_stash ? "stash show -p -u" : "diff ",
             is_stash ? 0 : 12, fields[BASE], fields[TIP], fields[TIP]);
    buf_free(&directory);
    return GW_OK;
}

gw_code look_in_commits(gw_project *project, const struct inquiry *inquiry, gw_error *error)
{
    struct buf lines = {0};
    gw_code code = hear(project, inquiry->commits, &lines, error);
    for (char *rest = lines.data, *line; !code && rest && (line = strtok_r(rest, "\n", &rest));)
        code = name_commit(project, line, error);
    buf_free(&lines);
    return code;
}

/* ---- Both ---- */

gw_code inquiry_start(struct inquiry *inquiry, const gw_project *project, gw_error *error)
{
    *inquiry = (struct inquiry){0};
    gw_code code = ask(project, changed_script, &inquiry->worktrees, error);
    return code ? code : ask(project, commits_script, &inquiry->commits, error);
}

void inquiry_end(struct inquiry *inquiry, const gw_project *project)
{
    git_dismiss(project, inquiry->worktrees);
    git_dismiss(project, inquiry->commits);
}
