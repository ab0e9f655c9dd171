#include "host/project/patch_contents.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/project/snapshot.h"

#define NAMED_MAX 20
#define NO_FILE   "000000"
#define SYMLINK   "120000"
#define BINARY    "-\t-\t" /* in place of the counts of lines */

/* Goes on in a repository with the same objects, but without the attributes that mask all others.
 */
#define GIT_UNMASKED                                                                               \
    "mkdir -p \"$scratch/git/refs\" \"$scratch/git/info\"\n"                                       \
    "cp \"$GIT_DIR/HEAD\" \"$GIT_DIR/config\" \"$scratch/git\"\n"                                  \
    "ln -s \"$GIT_DIR/objects\" \"$scratch/git/objects\"\n"                                        \
    "GIT_DIR=$scratch/git\n"

/* Lists the files that differ between the snapshot $2, or the push, and $1: first as git's raw diff
 * and then with counts of lines. After an empty field come their attributes, both as the pushed
 * files set them and as the project's repository does now, which also knows those from above. All
 * fields end in a NUL. */
static const char list_script[] =
    GIT_PREAMBLE "pushed=${2:-$(cat \"$GIT_DIR/pushed\")}\n"
                 "git diff-tree -r -z --raw --numstat \"$pushed\" \"$1\"\n"
                 "printf '\\0'\n"
                 "git diff-tree -r -z --name-only \"$pushed\" \"$1\" >\"$scratch/paths\"\n"
                 "[ -s \"$scratch/paths\" ] || exit 0\n"
                 "git read-tree \"$pushed\"\n" GIT_UNMASKED
                 "git check-attr --cached --all -z --stdin <\"$scratch/paths\"\n"
                 "project_git check-attr --all -z --stdin <\"$scratch/paths\" || :\n";

/* Takes the lines of an index, and lists its files with the kind of their line ends. */
static const char line_ends_script[] = GIT_PREAMBLE "cd \"$scratch\"\n"
                                                    "git update-index -z --index-info\n"
                                                    "git ls-files --eol -z\n";

/* Stores the file $1 as git would with the attributes $2. */
static const char convert_script[] = GIT_PREAMBLE GIT_UNMASKED
    "printf '* -text -filter %s\\n' \"$2\" >\"$GIT_DIR/info/attributes\"\n"
    "git cat-file blob \"$1\" >\"$scratch/file\"\n"
    "cd \"$scratch\"\n"
    "git hash-object -w file\n";

struct side {
    char mode[sizeof NO_FILE], id[OBJECT_ID_SIZE];
};

/* Its strings lie in the listing. */
struct file {
    const char *path;
    struct side old, fresh;
    const char *filter, *encoding, *text, *eol;
    bool has_ident, is_binary, was_crlf_text;
};

struct choice {
    const gw_project *project;
    const struct manifest *tree;
    struct buf listing;
    struct buf files; /* in git's order */
    struct patch_contents *contents;
};

static struct file *file_at(const struct choice *choice, size_t index)
{
    return (struct file *)(void *)choice->files.data + index;
}

static size_t file_count(const struct choice *choice)
{
    return choice->files.len / sizeof(struct file);
}

static bool is_regular(const struct side *side)
{
    return strcmp(side->mode, NO_FILE) != 0 && strcmp(side->mode, SYMLINK) != 0;
}

static void add_side(struct buf *index, char folder, const struct side *side, const char *path)
{
    if (strcmp(side->mode, NO_FILE) != 0)
        buf_printf(index, "%s %s\t%c/%s%c", side->mode, side->id, folder, path, '\0');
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

static struct file *find_file(const struct choice *choice, const char *path)
{
    size_t count = file_count(choice);
    return count > 0 ? bsearch(path, choice->files.data, count, sizeof(struct file), compare_path)
                     : NULL;
}

static void take_attribute(struct file *file, const char *name, const char *value)
{
    bool is_set = strcmp(value, "set") == 0;
    bool has_value = *value && !is_set && strcmp(value, "unset") != 0;
    if (has_value && strcmp(name, "filter") == 0)
        file->filter = value;
    if (has_value && strcmp(name, "working-tree-encoding") == 0 && !file->encoding)
        file->encoding = value;
    if (has_value && strcmp(name, "eol") == 0)
        file->eol = value;
    if (strcmp(name, "text") == 0)
        file->text = value;
    file->has_ident |= is_set && strcmp(name, "ident") == 0;
}

static gw_code list_files(struct choice *choice, const char *base, const char *snapshot,
                          gw_error *error)
{
    const struct buf *listing = &choice->listing;
    struct git_run run = {list_script, {snapshot, base}, .output = &choice->listing};
    gw_code code = git_run(choice->project, &run, error);
    if (code)
        return code;
    size_t at = 0;
    const char *line;
    while (*(line = next_field(listing, &at)) == ':') {
        struct file file = {.path = next_field(listing, &at)};
        if (sscanf(line, ":%6[0-7] %6[0-7] %64[0-9a-f] %64[0-9a-f]", file.old.mode, file.fresh.mode,
                   file.old.id, file.fresh.id) != 4)
            return fail(error, GW_ERR_IO, "the sandbox's git listed the changes in no known form");
        if (!buf_add(&choice->files, &file, sizeof file))
            return fail_no_memory(error);
    }
    for (size_t i = 0; *line && i < file_count(choice); i++, line = next_field(listing, &at))
        file_at(choice, i)->is_binary = strncmp(line, BINARY, strlen(BINARY)) == 0;
    while (at < listing->len) {
        struct file *file = find_file(choice, next_field(listing, &at));
        const char *name = next_field(listing, &at);
        const char *value = next_field(listing, &at);
        if (file)
            take_attribute(file, name, value);
    }
    return GW_OK;
}

/* Finds the files that were text with CRLF, and have become binary. */
static gw_code find_crlf_texts(struct choice *choice, gw_error *error)
{
    struct buf index = {0}, listing = {0};
    for (size_t i = 0; i < file_count(choice); i++) {
        const struct file *file = file_at(choice, i);
        if (file->is_binary && is_regular(&file->old))
            add_side(&index, 'a', &file->old, file->path);
    }
    struct git_run run = {line_ends_script, .input = &index, .output = &listing};
    gw_code code = index.len > 0 || index.failed ? git_run(choice->project, &run, error) : GW_OK;
    for (size_t at = 0; !code && at < listing.len;) {
        const char *line = next_field(&listing, &at), *path = strstr(line, "\ta/");
        struct file *file = path ? find_file(choice, path + strlen("\ta/")) : NULL;
        if (file)
            file->was_crlf_text = strncmp(line, "i/crlf", strlen("i/crlf")) == 0 ||
                                  strncmp(line, "i/mixed", strlen("i/mixed")) == 0;
    }
    buf_free(&index);
    buf_free(&listing);
    return code;
}

/* ---- What a patch can hold ---- */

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

bool git_refuses_name(const char *path, bool is_symlink)
{
    return is_reserved(path) || (is_symlink && strcasecmp(path_name(path), ".gitmodules") == 0);
}

/* Git LFS lets what is not one of its pointers through as it is, so a new file arrives whole. */
static bool is_filtered(const struct file *file)
{
    return file->filter && (is_regular(&file->old) ||
                            (is_regular(&file->fresh) && strcmp(file->filter, "lfs") != 0));
}

/* A binary patch must match byte for byte, and whether git converts depends on the user's settings.
 */
static bool has_unsure_line_ends(const struct file *file)
{
    bool is_text_by_decree = file->text ? strcmp(file->text, "set") == 0 : file->eol != NULL;
    bool is_written_as_is = file->eol && strcmp(file->eol, "lf") == 0;
    return file->is_binary && !file->encoding &&
           (file->was_crlf_text ||
            (is_text_by_decree && (is_regular(&file->old) || !is_written_as_is)));
}

static void leave_out(struct choice *choice, const char *path, const char *why)
{
    if (choice->contents->left_out++ < NAMED_MAX)
        loop_log(project_loop(choice->project), GW_LOG_WARNING,
                 "the patch leaves out %.300s, %s; `gangway pull` brings it", path, why);
}

/* `complaint` gets why, if the file is not in its encoding. */
static gw_code convert(const struct choice *choice, const struct file *file, struct side *side,
                       struct buf *complaint, gw_error *error)
{
    if (!is_regular(side) || !(file->has_ident || file->encoding) || complaint->len > 0)
        return GW_OK;
    char attributes[128];
    (void)snprintf(attributes, sizeof attributes, "%sident working-tree-encoding=%s",
                   file->has_ident ? "" : "-", file->encoding ? file->encoding : "UTF-8");
    struct git_run run = {convert_script, {side->id, attributes}, .complaint = complaint};
    return git_run_for_id(choice->project, run, side->id, error);
}

static gw_code choose_files(struct choice *choice, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; !code && i < file_count(choice); i++) {
        struct file *file = file_at(choice, i);
        struct buf complaint = {0};
        if (is_reserved(file->path)) {
            if (!choice->tree)
                leave_out(choice, file->path, "whose name git refuses");
        } else if (is_filtered(file)) {
            leave_out(choice, file->path, "which git passes through a filter, as for Git LFS");
        } else if (has_unsure_line_ends(file)) {
            leave_out(choice, file->path, "which is binary, though git converts its line ends");
        } else if (!(code = convert(choice, file, &file->old, &complaint, error)) &&
                   !(code = convert(choice, file, &file->fresh, &complaint, error)) &&
                   complaint.len == 0) {
            add_side(&choice->contents->index, 'a', &file->old, file->path);
            add_side(&choice->contents->index, 'b', &file->fresh, file->path);
        } else if (!code) {
            leave_out(choice, file->path, "which is not in its working-tree-encoding");
        }
        buf_free(&complaint);
    }
    return code;
}

/* git may not even have listed these. */
static void name_refused(struct choice *choice, const struct manifest *tree)
{
    struct pairing pairing = {.left = &choice->project->shared, .right = tree};
    for (const struct entry *was, *now; next_pair(&pairing, &was, &now);) {
        const struct entry *leaf = entry_is_leaf(now) ? now : was;
        if (!entry_is_leaf(leaf) || entry_same(was, now))
            continue;
        if (git_refuses_name(leaf->path, leaf->type == ENTRY_SYMLINK))
            leave_out(choice, leaf->path, "whose name git refuses");
    }
}

gw_code patch_choose(const gw_project *project, const char *base, const struct manifest *tree,
                     const char *snapshot, struct patch_contents *contents, gw_error *error)
{
    struct choice choice = {.project = project, .tree = tree, .contents = contents};
    gw_code code = list_files(&choice, base, snapshot, error);
    if (!code && !(code = find_crlf_texts(&choice, error)) &&
        !(code = choose_files(&choice, error)) && tree)
        name_refused(&choice, tree);
    if (contents->left_out > NAMED_MAX)
        loop_log(project_loop(project), GW_LOG_WARNING, "the patch leaves out %zu more files",
                 contents->left_out - NAMED_MAX);
    buf_free(&choice.listing);
    buf_free(&choice.files);
    return code;
}
