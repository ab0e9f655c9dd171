#include "host/project/branch/target.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "host/core/text.h"
#include "host/project/snapshot.h"

#define NOTE "gangway pull"

/* ---- Opening ---- */

static gw_code find_top(struct target *target, gw_error *error)
{
    struct local_git *git = &target->git;
    struct buf failure = {0}, top = {0};
    buf_printf(&failure, "a branch needs a git repository, and %s gives none", git->directory.data);
    struct local_run run = {buf_text(&failure), "git rev-parse --show-toplevel", .output = &top};
    gw_code code = local_git_run(git, &run, error);
    buf_free(&failure);
    buf_free(&git->directory);
    git->directory = top;
    return code;
}

/* `git branch` refuses a few names that are good for a ref, and a full one would mislead. */
static gw_code check_name(const struct target *target, gw_error *error)
{
    const char *name = target->name;
    struct local_run run = {"", "git check-ref-format \"refs/heads/$1\"", .arguments = {name}};
    bool is_reserved = *name == '-' || strcmp(name, "HEAD") == 0 || strcmp(name, "@") == 0 ||
                       text_starts(name, "refs/");
    gw_code code = is_reserved ? GW_ERR_IO : local_git_run(&target->git, &run, error);
    if (code != GW_ERR_IO)
        return code;
    return fail(
        error, GW_ERR_INVALID,
        "\"%.200s\" cannot be the name of a branch; take one such as fix or agent/fix-login", name);
}

static gw_code check_identity(const struct target *target, gw_error *error)
{
    struct local_run run = {"", .script = "git var GIT_AUTHOR_IDENT; git var GIT_COMMITTER_IDENT"};
    gw_code code = local_git_run(&target->git, &run, error);
    if (code != GW_ERR_IO)
        return code;
    return fail(error, GW_ERR_INVALID,
                "the commits of a branch need your name and address, which git does not know; set "
                "user.name and user.email with `git config`");
}

gw_code target_open(struct target *target, gw_loop *loop, const char *directory, const char *name,
                    gw_error *error)
{
    struct local_run empty = {"git cannot name a tree",
                              .script = "git hash-object -t tree --stdin"};
    target->name = name ? name : "";
    if (access(directory, X_OK) != 0)
        return fail_errno(error, errno, "cannot enter %s", directory);
    gw_code code = local_git_open(&target->git, loop, directory, error);
    if (code || (code = find_top(target, error)) || (code = check_name(target, error)) ||
        (code = check_identity(target, error)))
        return code;
    return local_git_id(&target->git, empty, target->empty_tree, error);
}

void target_close(struct target *target)
{
    local_git_close(&target->git);
}

/* ---- Claiming ---- */

/* Prints the branch's commit, and then the latest note that starts with $2: its commit and head. */
static const char look_script[] =
    "git rev-parse -q --verify \"refs/heads/$1\" || exit 0\n"
    "git log -g --no-show-signature --format='%H %gs' \"refs/heads/$1\" -- |\n"
    "    sed -n \"s/^\\([0-9a-f]*\\) $2/\\1/p\" | sed 1q\n";

/* Taking the ref's lock shows that it can be written, and that no other name is in its way. */
static const char try_script[] = "printf 'verify refs/heads/%s\\0\\0' \"$1\" |\n"
                                 "    git -c core.hooksPath=/dev/null update-ref -z --stdin\n";

static const char user_script[] =
    "git worktree list --porcelain >\"$scratch/worktrees\"\n"
    "while IFS= read -r line; do\n"
    "    case $line in\n"
    "    'worktree '*) place=${line#* } ;;\n"
    "    \"branch refs/heads/$1\") printf '%s\\n' \"$place\"; exit ;;\n"
    "    esac\n"
    "done <\"$scratch/worktrees\"\n";

gw_code target_check_unused(const struct target *target, gw_error *error)
{
    struct buf place = {0};
    struct local_run run = {
        "git cannot list the worktrees", user_script, {target->name}, .output = &place};
    gw_code code = local_git_run(&target->git, &run, error);
    if (!code && place.len > 0)
        code =
            fail(error, GW_ERR_CONFLICT,
                 "the branch %s is checked out in %s; switch to another there, or take a new name",
                 target->name, place.data);
    buf_free(&place);
    return code;
}

/* A fork shares the push, but is another line of work. */
static gw_code make_key(struct target *target, const gw_project *project, gw_error *error)
{
    struct buf text = {0};
    bool ok = buf_printf(&text, "%s %s", project->base.push_id, gw_project_directory(project));
    project_file_id(&text, target->key);
    buf_free(&text);
    return ok ? GW_OK : fail_no_memory(error);
}

static gw_code look(struct target *target, char left_at[OBJECT_ID_SIZE], gw_error *error)
{
    char note[sizeof NOTE + PROJECT_FILE_ID_SIZE];
    (void)snprintf(note, sizeof note, NOTE " %s", *target->key ? target->key : "-");
    struct buf found = {0};
    struct local_run run = {
        "git cannot read the branch", look_script, {target->name, note}, .output = &found};
    gw_code code = local_git_run(&target->git, &run, error);
    (void)sscanf(buf_text(&found), "%64[0-9a-f] %64[0-9a-f] %64[0-9a-f]", target->tip, left_at,
                 target->pulled_head);
    buf_free(&found);
    return code;
}

gw_code target_claim(struct target *target, const gw_project *project, gw_error *error)
{
    char left_at[OBJECT_ID_SIZE] = "";
    struct local_run attempt = {"the branch cannot be made", try_script,
                                .arguments = {target->name}, .holds_lock = true};
    gw_code code = project ? make_key(target, project, error) : GW_OK;
    if (code || (code = look(target, left_at, error)))
        return code;
    if (!*target->tip)
        return (code = target_check_unused(target, error))
                   ? code
                   : local_git_run(&target->git, &attempt, error);
    if (!*left_at)
        return fail(error, GW_ERR_EXISTS, "the branch %s exists already in %s; take a new name",
                    target->name, target->git.directory.data);
    if (strcmp(left_at, target->tip) != 0)
        return fail(error, GW_ERR_CONFLICT,
                    "the branch %s has moved since the last pull left it at %.12s; take a new name",
                    target->name, left_at);
    return GW_OK;
}

gw_code target_move(const struct target *target, const char *commit, const char *head,
                    gw_error *error)
{
    char note[sizeof NOTE + PROJECT_FILE_ID_SIZE + OBJECT_ID_SIZE];
    (void)snprintf(note, sizeof note, NOTE " %s %s", target->key, head);
    struct local_run run = {
        "the branch cannot be written",
        "git update-ref --no-deref --create-reflog -m \"$4\" \"refs/heads/$1\" \"$2\" \"$3\"",
        .arguments = {target->name, commit, target->tip, note},
        .holds_lock = true,
    };
    return local_git_run(&target->git, &run, error);
}
