/* Patches: the difference between two snapshots, in the form that `git apply` takes.
 *
 * git applies a patch not to the bytes on disk, but to what it would store of them. It allows for
 * line ends by itself. What `ident` and `working-tree-encoding` do is done here first. A filter is
 * a program on the user's machine, so the files that go through one are left out. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/files/snapshot.h"
#include "protocol/encoding.h"
#include "protocol/files/disk.h"
#include "protocol/files/draft.h"

#define NAMED_MAX      20
#define APPLY_SIZE_MAX (1023 * MIB) /* git's own limit */
#define NO_FILE        "000000"
#define SYMLINK        "120000"

/* Goes on in a repository with the same objects, but without the attributes that mask all others.
 */
#define GIT_UNMASKED                                                                               \
    "mkdir -p \"$scratch/git/refs\" \"$scratch/git/info\"\n"                                       \
    "cp \"$GIT_DIR/HEAD\" \"$GIT_DIR/config\" \"$scratch/git\"\n"                                  \
    "ln -s \"$GIT_DIR/objects\" \"$scratch/git/objects\"\n"                                        \
    "GIT_DIR=$scratch/git\n"

/* For each file that differs in the snapshot $1 this prints its line of git's raw diff and its
 * path; then an empty field; and then the files' attributes, both as the pushed files set them and
 * as the project's repository does now, which also knows those from above. All fields end in a NUL.
 */
static const char list_script[] =
    GIT_PREAMBLE "pushed=$(cat \"$GIT_DIR/pushed\")\n"
                 "git diff-tree -r -z \"$pushed\" \"$1\"\n"
                 "printf '\\0'\n"
                 "git diff-tree -r -z --name-only \"$pushed\" \"$1\" >\"$scratch/paths\"\n"
                 "[ -s \"$scratch/paths\" ] || exit 0\n"
                 "git read-tree \"$pushed\"\n" GIT_UNMASKED
                 "git check-attr --cached --all -z --stdin <\"$scratch/paths\"\n"
                 "project_git check-attr --all -z --stdin <\"$scratch/paths\" || :\n";

/* Stores the file $1 as git would with the attributes $2. */
static const char convert_script[] = GIT_PREAMBLE GIT_UNMASKED
    "printf '* -text -filter %s\\n' \"$2\" >\"$GIT_DIR/info/attributes\"\n"
    "git cat-file blob \"$1\" >\"$scratch/file\"\n"
    "cd \"$scratch\"\n"
    "git hash-object -w file\n";

/* Takes the lines of an index that has the old files under a/, and the new under b/. */
static const char patch_script[] =
    GIT_PREAMBLE "git update-index -z --index-info\n"
                 "both=$(git write-tree)\n"
                 "side() { git rev-parse -q --verify \"$both:$1\" || git mktree </dev/null; }\n"
                 "git diff-tree -p --binary --src-prefix=\"a/$prefix\" --dst-prefix=\"b/$prefix\" "
                 "\"$(side a)\" \"$(side b)\" --\n";

struct side {
    char mode[sizeof NO_FILE], id[OBJECT_ID_SIZE];
};

/* Its strings lie in the patch's listing. */
struct file {
    const char *path;
    struct side old, fresh;
    const char *filter, *encoding;
    bool has_ident;
};

struct patch {
    gw_project *project;
    struct buf listing;
    struct buf files; /* in git's order */
    struct buf index;
    size_t left_out;
    uint64_t size;
    gw_sink_fn *sink;
    void *user;
};

static struct file *file_at(const struct patch *patch, size_t index)
{
    return (struct file *)(void *)patch->files.data + index;
}

static size_t file_count(const struct patch *patch)
{
    return patch->files.len / sizeof(struct file);
}

/* ---- What differs ---- */

/* Past the end, every field is empty. */
static const char *next_field(const struct buf *listing, size_t *at)
{
    const char *field = buf_text(listing) + min_u64(*at, listing->len);
    *at += strlen(field) + 1;
    return field;
}

static int compare_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct file *)file)->path);
}

static void take_attribute(struct file *file, const char *name, const char *value)
{
    bool is_set = strcmp(value, "set") == 0;
    bool has_value = *value && !is_set && strcmp(value, "unset") != 0;
    if (has_value && strcmp(name, "filter") == 0)
        file->filter = value;
    if (has_value && strcmp(name, "working-tree-encoding") == 0 && !file->encoding)
        file->encoding = value;
    file->has_ident |= is_set && strcmp(name, "ident") == 0;
}

static gw_code list_files(struct patch *patch, const char *snapshot, gw_error *error)
{
    struct git_run run = {list_script, {snapshot}, .output = &patch->listing};
    gw_code code = git_run(patch->project, &run, error);
    size_t at = 0;
    for (const char *line; code == GW_OK && *(line = next_field(&patch->listing, &at));) {
        struct file file = {.path = next_field(&patch->listing, &at)};
        if (sscanf(line, ":%6[0-7] %6[0-7] %64[0-9a-f] %64[0-9a-f]", file.old.mode, file.fresh.mode,
                   file.old.id, file.fresh.id) != 4)
            return fail(error, GW_ERR_IO, "the sandbox's git listed the changes in no known form");
        if (!buf_add(&patch->files, &file, sizeof file))
            return fail_no_memory(error);
    }
    while (code == GW_OK && file_count(patch) > 0 && at < patch->listing.len) {
        struct file *file = bsearch(next_field(&patch->listing, &at), patch->files.data,
                                    file_count(patch), sizeof *file, compare_path);
        const char *name = next_field(&patch->listing, &at);
        const char *value = next_field(&patch->listing, &at);
        if (file)
            take_attribute(file, name, value);
    }
    return code;
}

/* ---- What a patch can hold ---- */

static bool is_regular(const struct side *side)
{
    return strcmp(side->mode, NO_FILE) != 0 && strcmp(side->mode, SYMLINK) != 0;
}

/* git refuses every name that Windows would take for .git. */
static bool is_reserved(const char *path)
{
    for (const char *name = path; *name; name += *name != '\0') {
        size_t len = strncasecmp(name, ".git", strlen(".git")) == 0     ? strlen(".git")
                     : strncasecmp(name, "git~1", strlen("git~1")) == 0 ? strlen("git~1")
                                                                        : 0;
        if (len > 0 && strchr("/\\:", name[len + strspn(name + len, ". ")]))
            return true;
        name += strcspn(name, "/\\");
    }
    return false;
}

/* Git LFS lets what is not one of its pointers through as it is, so a new file arrives whole. */
static bool is_filtered(const struct file *file)
{
    return file->filter && (is_regular(&file->old) ||
                            (is_regular(&file->fresh) && strcmp(file->filter, "lfs") != 0));
}

static void leave_out(struct patch *patch, const char *path, const char *why)
{
    char shown[300];
    (void)snprintf(shown, sizeof shown, "%s", path);
    text_defuse_line(shown);
    if (patch->left_out++ < NAMED_MAX)
        loop_log(project_loop(patch->project), GW_LOG_WARNING,
                 "the patch leaves out %s, %s; `gangway pull` brings it", shown, why);
}

/* `complaint` gets why, if the file is not in its encoding. */
static gw_code convert(const struct patch *patch, const struct file *file, struct side *side,
                       struct buf *complaint, gw_error *error)
{
    if (!is_regular(side) || !(file->has_ident || file->encoding) || complaint->len > 0)
        return GW_OK;
    char attributes[128];
    (void)snprintf(attributes, sizeof attributes, "%sident working-tree-encoding=%s",
                   file->has_ident ? "" : "-", file->encoding ? file->encoding : "UTF-8");
    struct git_run run = {convert_script, {side->id, attributes}, .complaint = complaint};
    return git_run_for_id(patch->project, run, side->id, error);
}

static void add_side(struct buf *index, char folder, const struct side *side, const char *path)
{
    if (strcmp(side->mode, NO_FILE) != 0)
        buf_printf(index, "%s %s\t%c/%s%c", side->mode, side->id, folder, path, '\0');
}

static gw_code choose_files(struct patch *patch, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; code == GW_OK && i < file_count(patch); i++) {
        struct file *file = file_at(patch, i);
        struct buf complaint = {0};
        if (is_reserved(file->path))
            continue;
        if (is_filtered(file)) {
            leave_out(patch, file->path, "which git passes through a filter, as for Git LFS");
        } else if ((code = convert(patch, file, &file->old, &complaint, error)) == GW_OK &&
                   (code = convert(patch, file, &file->fresh, &complaint, error)) == GW_OK &&
                   complaint.len == 0) {
            add_side(&patch->index, 'a', &file->old, file->path);
            add_side(&patch->index, 'b', &file->fresh, file->path);
        } else if (code == GW_OK) {
            leave_out(patch, file->path, "which is not in its working-tree-encoding");
        }
        buf_free(&complaint);
    }
    return code;
}

/* git may not even have listed these. */
static void name_refused(struct patch *patch, const struct result *result)
{
    struct pairing pairing = {.left = &patch->project->shared, .right = &result->tree};
    for (const struct entry *was, *now; next_pair(&pairing, &was, &now);) {
        const struct entry *leaf = entry_is_leaf(now) ? now : was;
        if (!entry_is_leaf(leaf) || entry_same(was, now))
            continue;
        if (is_reserved(leaf->path) ||
            (leaf->type == ENTRY_SYMLINK && strcasecmp(path_name(leaf->path), ".gitmodules") == 0))
            leave_out(patch, leaf->path, "whose name git refuses");
    }
}

/* ---- Making it ---- */

static bool pass_on(void *user, const void *data, size_t len)
{
    struct patch *patch = user;
    patch->size += len;
    return !patch->sink || patch->sink(patch->user, data, len);
}

static gw_code make_patch(struct patch *patch, const struct result *result, gw_error *error)
{
    char snapshot[OBJECT_ID_SIZE];
    gw_code code = snapshot_take(patch->project, result, snapshot, error);
    if (code != GW_OK || (code = list_files(patch, snapshot, error)) != GW_OK ||
        (code = choose_files(patch, error)) != GW_OK)
        return code;
    name_refused(patch, result);
    if (patch->left_out > NAMED_MAX)
        loop_log(project_loop(patch->project), GW_LOG_WARNING,
                 "the patch leaves out %zu more files", patch->left_out - NAMED_MAX);
    struct git_run run = {patch_script, .input = &patch->index, .sink = pass_on, .user = patch};
    code = git_run(patch->project, &run, error);
    if (patch->size >= APPLY_SIZE_MAX)
        loop_log(project_loop(patch->project), GW_LOG_WARNING,
                 "`git apply` refuses a patch of 1 GiB; `gangway pull` brings the files");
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
    struct patch patch = {.project = project, .sink = sink, .user = user};
    struct result result = {0};
    gw_code code = gw_project_can_diff(project, error);
    if (code == GW_OK && (code = result_find(project, &result, error)) == GW_OK)
        code = make_patch(&patch, &result, error);
    project->patch_has_gaps = code != GW_OK || patch.left_out > 0 || patch.size >= APPLY_SIZE_MAX;
    result_free(&result);
    buf_free(&patch.listing);
    buf_free(&patch.files);
    buf_free(&patch.index);
    return code;
}

bool gw_project_patch_is_whole(const gw_project *project)
{
    return !project->patch_has_gaps;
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
    project->patch_has_gaps |= fault_is_set(&file.fault);
    if (size)
        *size = file.size;
    return fault_is_set(&file.fault) ? fail_with_fault(error, &file.fault) : code;
}
