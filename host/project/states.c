#include "host/project/states.h"

#include <string.h>

#include "host/project/aside.h"
#include "host/project/snapshot.h"
#include "host/project/survey.h"

#define ANSWER_MAX (4 * KIB)
#define FILE_MAX   (256 * MIB) /* of a new file, since a turn waits while it is stored */

/* ---- Finding the project ---- */

gw_code project_around(gw_view *view, const char *path, gw_project **project, struct buf *below,
                       gw_error *error)
{
    struct buf top = {0};
    const char *base = gw_view_directory(view);
    gw_code code = buf_add_text(&top, path) ? GW_ERR_NOT_FOUND : fail_no_memory(error);
    *project = NULL;
    /* No project holds the directory that they are all pushed from. */
    while (code == GW_ERR_NOT_FOUND && top.len > 0 && !strstr(top.data, "/..") &&
           strcmp(top.data, base) != 0 && !path_is_below(base, top.data)) {
        code = project_open_header(view, top.data, project, error);
        if (code == GW_ERR_NOT_FOUND)
            buf_truncate(&top, excess((size_t)(path_name(top.data) - top.data), 1));
    }
    if (!code && !buf_add_text(below, path + top.len + (path[top.len] == '/')))
        code = fail_no_memory(error);
    buf_free(&top);
    bool is_none =
        code == GW_ERR_NOT_FOUND || code == GW_ERR_UNSUPPORTED || code == GW_ERR_NOT_ALLOWED;
    return is_none ? GW_OK : code;
}

/* ---- Taking a state ---- */

/* An index is a cache of hashes, so each new one starts from the latest. git never writes to an
 * index, but replaces it. So a hard link keeps the project's own, and its inode can be its name. */
#define STATE_PREAMBLE                                                                             \
    GIT_PREAMBLE                                                                                   \
    "indexes=$HOME/indexes\n"                                                                      \
    "seed() {\n"                                                                                   \
    "    mkdir -p \"$indexes\"\n"                                                                  \
    "    rm -f \"$GIT_INDEX_FILE\" \"$GIT_INDEX_FILE.lock\"\n"                                     \
    "    cp -p \"$indexes/latest\" \"$GIT_INDEX_FILE\" 2>/dev/null ||\n"                           \
    "        cp -p \"$GIT_DIR/index\" \"$GIT_INDEX_FILE\" 2>/dev/null ||\n"                        \
    "        git read-tree \"$(cat \"$GIT_DIR/pushed\")\"\n"                                       \
    "}\n"                                                                                          \
    "share() { ln -f \"$GIT_INDEX_FILE\" \"$indexes/latest\" 2>/dev/null || :; }\n"                \
    "update() { git update-index --add --remove --replace -z --stdin; }\n"                         \
    "readable='for p; do [ -f \"$p\" ] && [ ! -r \"$p\" ] && [ ! -L \"$p\" ] ||\n"                 \
    "    printf \"%s\\0\" \"$p\"; done'\n"                                                         \
    "add() {\n"                                                                                    \
    "    cat >\"$scratch/added\"\n"                                                                \
    "    update <\"$scratch/added\" 2>/dev/null ||\n"                                              \
    "        xargs -0 sh -c \"$readable\" sh <\"$scratch/added\" | update\n"                       \
    "}\n"                                                                                          \
    "drop() { git update-index --force-remove -z --stdin; }\n"                                     \
    "has_repository() {\n"                                                                         \
    "    below=$(project_git rev-parse --show-prefix) && [ \"${below:-$prefix}\" = \"$prefix\" "   \
    "]\n"                                                                                          \
    "}\n"                                                                                          \
    "describe_repository() {\n"                                                                    \
    "    has_repository || { echo - - -; return; }\n"                                              \
    "    index=$(project_git rev-parse --git-path index)\n"                                        \
    "    set -- $(ls -i \"$index\" 2>/dev/null) -\n"                                               \
    "    [ -f \"$indexes/$1\" ] || ln \"$index\" \"$indexes/$1\" 2>/dev/null || set -- -\n"        \
    "    echo \"$(project_git rev-parse -q --verify HEAD || echo unborn)\" \\\n"                   \
    "        \"$(project_git symbolic-ref -q HEAD || echo -)\" \"$1\"\n"                           \
    "}\n"

/* For the session $1. $2 and $3, and stdin, are what a job's cues give their command. */
static const char record_script[] = STATE_PREAMBLE
    "GIT_INDEX_FILE=$indexes/of-$1\n"
    "[ \"$2\" != all ] || seed\n"
    "[ -f \"$GIT_INDEX_FILE\" ] || { echo the project was pushed anew; exit 1; }\n"
    "cat >\"$scratch/paths\"\n"
    "[ \"$3\" = 0 ] || head -c \"$3\" \"$scratch/paths\" | drop\n"
    "[ \"$2\" = only ] || git add -u\n"
    "[ ! -s \"$scratch/paths\" ] || tail -c \"+$(($3 + 1))\" \"$scratch/paths\" | add\n"
    "tree=$(git write-tree)\n"
    "share\n"
    "echo \"$tree $(describe_repository)\"\n";

static bool add_exclusions(const gw_project *project, struct buf *lines)
{
    return buf_printf(lines, "%s\n" NEVER_WORK "/" CLI_WORKTREES, buf_text(&project->exclude));
}

void states_put_recorder(const gw_project *project, const char *session, struct buf *out)
{
    const char *directory = gw_project_directory(project);
    const char *prefix = buf_text(&project->lineage.prefix);
    const char *argv[] = {"/bin/sh",          "-c",      record_script, "gangway-history",
                          project->home.data, directory, prefix,        session};
    struct buf exclude = {0};
    if (project->diff_problem.len > 0)
        return;
    out->failed |= !add_exclusions(project, &exclude);
    json_open_object(out, "snapshot");
    json_put_bytes_text(out, "path", directory);
    json_put_bytes_text(out, "exclude", buf_text(&exclude));
    json_put_bytes_text(out, "prefix", prefix);
    json_put_bytes_text(out, "rules", buf_text(&project->lineage.rules));
    json_put_u64(out, "max_size", FILE_MAX);
    json_open_array(out, "argv");
    for (size_t i = 0; i < COUNT_OF(argv); i++)
        json_put_bytes_text(out, NULL, argv[i]);
    json_close_array(out);
    json_close_object(out);
    buf_free(&exclude);
}

void state_tree(const char *state, char id[OBJECT_ID_SIZE])
{
    (void)snprintf(id, OBJECT_ID_SIZE, "%.*s", (int)strcspn(state, " "), state);
}

bool is_state(const char *text)
{
    char id[OBJECT_ID_SIZE];
    state_tree(text ? text : "", id);
    return text && is_object_id(id) && text[strlen(id)] == ' ';
}

/* On the way to the state $1. stdin names every file that is not ignored. */
static const char depart_script[] = STATE_PREAMBLE
    "to=${1%% *}\n"
    "only() { git diff-tree -r -z --name-only --diff-filter=\"$1\" \"$tree\" \"$to\"; }\n"
    "git cat-file -e \"$to\" || { echo that state is gone, as after a new push >&2; exit 1; }\n"
    "seed\n"
    "git add -u </dev/null\n"
    "add\n"
    "tree=$(git write-tree)\n"
    "only A | xargs -0 -r git --literal-pathspecs ls-files -z --others -- | add\n"
    "tree=$(git write-tree) repository=$(describe_repository)\n"
    "echo \"$tree $repository\"\n"
    "mkdir \"$scratch/rules\"\n"
    "only D | (\n"
    "    cd \"$scratch/rules\"\n"
    "    GIT_INDEX_FILE=$scratch/target\n"
    "    git read-tree \"$to\"\n"
    "    git ls-files -z ':(glob)**/.gitignore' | git checkout-index -z --stdin\n"
    "    git check-ignore --no-index -z --stdin\n"
    ") | drop\n"
    "tree=$(git write-tree)\n"
    "share\n"
    "echo \"$tree $repository\"\n";

static gw_code list_files(const gw_project *project, struct buf *paths, gw_error *error)
{
    struct buf exclude = {0};
    struct manifest listed = {0};
    if (!add_exclusions(project, &exclude))
        return fail_no_memory(error);
    struct walk walk = {
        .top = gw_project_directory(project),
        .exclude = exclude.data,
        .gitignore = true,
        .lineage = &project->lineage,
        .lenient = true,
    };
    gw_code code = scan_sandbox(project->view->client, &walk, &listed, error);
    for (size_t i = 0; i < listed.count; i++) {
        const struct entry *entry = manifest_at(&listed, i);
        if (entry_is_leaf(entry) && entry->size <= FILE_MAX)
            buf_add(paths, entry->path, strlen(entry->path) + 1);
    }
    manifest_free(&listed);
    buf_free(&exclude);
    return code;
}

/* Returns the next line. */
static const char *take_line(const char *text, struct buf *out)
{
    size_t len = strcspn(text, "\n");
    buf_clear(out);
    buf_add(out, text, len);
    return text + len + (text[len] == '\n');
}

gw_code departure_take(const gw_project *project, const char *target, struct departure *departure,
                       gw_error *error)
{
    struct buf paths = {0}, answer = {.max = ANSWER_MAX};
    struct git_run run = {depart_script, {target}, .input = &paths, .output = &answer};
    gw_code code = list_files(project, &paths, error);
    if (!code)
        code = git_run(project, &run, error);
    take_line(take_line(buf_text(&answer), &departure->whole), &departure->moved);
    if (!code && !(is_state(departure->whole.data) && is_state(departure->moved.data)))
        code = fail(error, GW_ERR_IO, "the sandbox's git did not name what it had stored");
    buf_free(&paths);
    buf_free(&answer);
    return code;
}

void departure_free(struct departure *departure)
{
    buf_free(&departure->whole);
    buf_free(&departure->moved);
}

/* ---- Going to one ---- */

/* From the state $1 to $2. It prints something if the project's repository could not follow. */
static const char restore_script[] = STATE_PREAMBLE
    "trap '' TERM\n"
    "seed\n"
    "git read-tree --reset \"${1%% *}\"\n"
    "set -f -- $2\n"
    "git read-tree --reset -u \"$1\"\n"
    "share\n"
    "move() { project_git update-ref -m 'gangway: back to an earlier turn' \"$@\"; }\n"
    "follow() {\n"
    "    has_repository || return\n"
    "    case \"$2 $3\" in\n"
    "    unborn\\ *) move -d \"$3\" ;;\n"
    "    *\\ -) move --no-deref HEAD \"$2\" ;;\n"
    "    *) move \"$3\" \"$2\" ;;\n"
    "    esac || return\n"
    "    [ \"$3\" = - ] || project_git symbolic-ref HEAD \"$3\" || return\n"
    "    index=$(project_git rev-parse --git-path index)\n"
    "    cp -p \"$indexes/$4\" \"$index.$$\" 2>/dev/null && mv -f \"$index.$$\" \"$index\" ||\n"
    "        project_git reset -q\n"
    "}\n"
    "if [ \"$2\" = - ]; then ! has_repository; else follow \"$@\"; fi || echo stays\n";

gw_code state_restore(const gw_project *project, const struct departure *from, const char *target,
                      gw_error *error)
{
    struct buf answer = {.max = ANSWER_MAX};
    struct git_run run = {restore_script, {from->moved.data, target}, .output = &answer};
    gw_code code = git_run(project, &run, error);
    if (!code && answer.len > 0)
        loop_log(project_loop(project), GW_LOG_WARNING,
                 "the files of %s went back, but its .git could not, and is as it was left",
                 gw_project_directory(project));
    buf_free(&answer);
    return code;
}

/* ---- Comparing two ---- */

static const char compare_script[] =
    GIT_PREAMBLE "set -f -- $1 $2\n"
                 "[ \"$2 $3\" = \"$6 $7\" ] || printf 'M\\0" STATE_HEAD_PATH "\\0'\n"
                 "git diff-tree -r -z --name-status \"$1\" \"$5\"\n";

gw_code states_compare(const gw_project *project, const char *from, const char *to,
                       void (*each)(void *user, const gw_change *change), void *user,
                       gw_error *error)
{
    struct buf listing = {0};
    struct git_run run = {compare_script, {from, to}, .output = &listing};
    gw_code code = strcmp(from, to) == 0 ? GW_OK : git_run(project, &run, error);
    for (size_t at = 0; !code && at + 2 < listing.len;
         at += 2 + strlen(listing.data + at + 2) + 1) {
        gw_change change = {.kind = listing.data[at] == 'A'   ? GW_CHANGE_ADDED
                                    : listing.data[at] == 'D' ? GW_CHANGE_REMOVED
                                                              : GW_CHANGE_CHANGED,
                            .path = listing.data + at + 2};
        each(user, &change);
    }
    buf_free(&listing);
    return code;
}
