#include "host/project/branch/quarantine.h"

#include <string.h>

#define REFUSED     "git refused what came from the sandbox"
#define LISTING_MIB "256"

/* ---- In and out ---- */

/* A partial clone lacks objects by design, so there the links between them cannot be followed. */
#define CHECK_PACK                                                                                 \
    "checks=--strict\n"                                                                            \
    "! git config --get-regexp '^(remote[.].*[.]promisor|extensions[.]partialclone)$' ||\n"        \
    "    checks=--fsck-objects\n"                                                                  \
    "git index-pack --stdin $checks <\"$scratch/" QUARANTINE_PACK "\"\n"

static const char begin_script[] = "mkdir -p \"$scratch/objects/info\" \"$scratch/objects/pack\"\n"
                                   "cd \"$(git rev-parse --git-path objects)\"\n"
                                   "pwd -P >\"$scratch/objects/info/alternates\"\n";

static const char release_script[] =
    "(" IN_QUARANTINE "{ echo \"$1\"; git rev-parse --not --all; } |\n"
    "    git pack-objects -q --revs --local --non-empty --stdout >\"$scratch/" QUARANTINE_PACK
    "\")\n"
    "[ -s \"$scratch/" QUARANTINE_PACK "\" ] || exit 0\n" CHECK_PACK;

gw_code quarantine_begin(const struct local_git *git, gw_error *error)
{
    struct local_run run = {"cannot find the repository's objects", .script = begin_script};
    return local_git_run(git, &run, error);
}

gw_code quarantine_take(const struct local_git *git, gw_error *error)
{
    return local_git_run(git, &(struct local_run){REFUSED, .script = IN_QUARANTINE CHECK_PACK},
                         error);
}

gw_code quarantine_release(const struct local_git *git, const char *commit, gw_error *error)
{
    struct local_run run = {"git could not store the commits", release_script,
                            .arguments = {commit}};
    return local_git_run(git, &run, error);
}

/* ---- Trees ---- */

/* A few trees that name each other many times pass git's checks, and stand for billions of files.
 * ls-tree keeps none of them in memory, as the other commands would. */
static const char size_script[] =
    IN_QUARANTINE "most=$((" LISTING_MIB " * 1024 * 1024))\n"
                  "size=$(git ls-tree -r -t -z \"$1\" 2>/dev/null | head -c $most | wc -c)\n"
                  "[ $size -lt $most ] || echo \"$1\"\n";

static const char diff_script[] =
    IN_QUARANTINE "git --literal-pathspecs diff-tree -r -z --ignore-submodules=none \"$1\" \"$2\" "
                  "-- ${3:+\"$3\"}\n";

static const char edit_script[] = IN_QUARANTINE "git read-tree \"$1\"\n"
                                                "git update-index -z --index-info\n"
                                                "git write-tree --missing-ok\n";

/* Writes the files out and adds them, in a repository of our own with the user's settings for
 * that. There the agent's .gitattributes can choose line ends and encodings, but no program. */
static const char add_script[] = IN_QUARANTINE
    "work=$scratch/work own=$(git rev-parse --git-path info/attributes)\n"
    "rm -rf \"$work\" \"$GIT_INDEX_FILE\"\n"
    "GIT_DEFAULT_HASH=$(git rev-parse --show-object-format) command git init -q --template= "
    "\"$work\"\n"
    "for key in autocrlf eol fileMode symlinks attributesFile; do\n"
    "    ! value=$(git config \"core.$key\") || git -C \"$work\" config \"core.$key\" \"$value\"\n"
    "done\n"
    "{ [ ! -f \"$own\" ] || cat \"$own\"; printf '\\n* -filter\\n'; } >\"$scratch/attributes\"\n"
    "cd \"$work\"\n"
    "mkdir -p .git/info\n"
    "echo '* -text -eol -crlf -ident -filter -working-tree-encoding' >.git/info/attributes\n"
    "git update-index -z --index-info\n"
    "git checkout-index -a\n"
    "git ls-files -z >\"$scratch/paths\"\n"
    "mv \"$scratch/attributes\" .git/info\n"
    "git read-tree \"$1\"\n"
    "git update-index --add --replace -z --stdin <\"$scratch/paths\"\n"
    "git write-tree --missing-ok\n";

gw_code quarantine_check_size(const struct local_git *git, const char *commit, gw_error *error)
{
    char too_large[OBJECT_ID_SIZE];
    struct local_run run = {"git cannot read a commit", size_script, .arguments = {commit}};
    gw_code code = local_git_id(git, run, too_large, error);
    if (code || !*too_large)
        return code;
    return fail(error, GW_ERR_LIMIT,
                "the agent's commit %.12s has too many files: their list takes over " LISTING_MIB
                " MiB; take a patch or the files",
                commit);
}

gw_code quarantine_diff(const struct local_git *git, const char *from, const char *to,
                        const char *folder, struct changes *changes, gw_error *error)
{
    struct buf raw = {0};
    struct local_run run = {
        "git cannot compare two trees", diff_script, {from, to, folder}, .output = &raw};
    gw_code code = local_git_run(git, &run, error);
    if (!code)
        code = changes_read(changes, &raw, "", error);
    buf_free(&raw);
    return code;
}

static gw_code change_tree(const struct local_git *git, const char *script, const char *base,
                           const struct changes *changes, char tree[OBJECT_ID_SIZE],
                           gw_error *error)
{
    struct buf lines = {0};
    changes_write(changes, &lines);
    struct local_run run = {"git cannot store the files", script, {base}, .input = &lines};
    if (lines.len == 0 && !lines.failed)
        run.script = IN_QUARANTINE "git rev-parse --verify \"$1^{tree}\"\n";
    gw_code code = local_git_id(git, run, tree, error);
    buf_free(&lines);
    return code;
}

gw_code quarantine_make_tree(const struct local_git *git, const char *base,
                             const struct changes *stored, const struct changes *on_disk,
                             char tree[OBJECT_ID_SIZE], gw_error *error)
{
    gw_code code = change_tree(git, edit_script, base, stored, tree, error);
    return code || !on_disk ? code : change_tree(git, add_script, tree, on_disk, tree, error);
}

/* ---- Filters ---- */

static const char filter_script[] =
    "! git rev-list --missing=allow-any --objects \"$1\" >/dev/null 2>&1 || { echo \"$1\"; exit; "
    "}\n" IN_QUARANTINE "git cat-file blob \"$1\" >\"$scratch/file\"\n"
    "unset GIT_INDEX_FILE\n"
    "command git -c core.safecrlf=0 hash-object -w --path=\"$2\" --stdin <\"$scratch/file\"\n";

gw_code quarantine_find_filtered(const struct local_git *git, const struct changes *files,
                                 struct changes *filtered, gw_error *error)
{
    struct buf paths = {0}, answer = {0};
    for (size_t i = 0; i < changes_count(files); i++)
        if (version_is_file(&changes_at(files, i)->fresh))
            buf_printf(&paths, "%s%c", changes_at(files, i)->path, '\0');
    struct local_run run = {"git cannot read its attributes", "git check-attr -z --stdin filter",
                            .input = &paths, .output = &answer};
    gw_code code = paths.len > 0 || paths.failed ? local_git_run(git, &run, error) : GW_OK;
    buf_clear(&paths);
    for (const char *path = buf_text(&answer), *end = path + answer.len; path < end;) {
        const char *value = path + strlen(path) + 1 + sizeof "filter";
        if (value >= end)
            break;
        if (strcmp(value, "unspecified") != 0 && strcmp(value, "unset") != 0)
            buf_add(&paths, path, strlen(path) + 1);
        path = value + strlen(value) + 1;
    }
    if (!code)
        code =
            paths.failed ? fail_no_memory(error) : changes_read_paths(filtered, &paths, "", error);
    buf_free(&paths);
    buf_free(&answer);
    return code;
}

gw_code quarantine_filter(const struct local_git *git, struct change *file, gw_error *error)
{
    struct local_run run = {"one of git's filters failed", filter_script,
                            .arguments = {file->fresh.id, file->path}};
    return local_git_id(git, run, file->fresh.id, error);
}
