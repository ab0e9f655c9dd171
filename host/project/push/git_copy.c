#include "host/project/push/git_copy.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "host/core/timing.h"
#include "host/files/scan.h"

#define ALTERNATES           "objects/info/alternates"
#define ALTERNATES_DEPTH_MAX 5 /* as in git */
#define CLOCK_GLANCE_MS      20

/* Loose objects and packs, without what git makes again or has not finished. */
static const char not_objects[] = "/*\n!/[0-9a-f][0-9a-f]/\n!/pack\n"
                                  "/*/*\n!/[0-9a-f][0-9a-f]/[0-9a-f]*\n"
                                  "!/pack/*.pack\n!/pack/*.idx\n!/pack/*.promisor\n/pack/.*\n";
static const char not_refs[] = "*.lock\n/stash\n/bisect\n/worktree\n/rewritten\n";

static const char *const common_names[] = {
    "refs", "packed-refs", "reftable", "shallow", "info/attributes", "info/grafts", NULL,
};

/* With a merge or a rebase that is under way. */
static const char *const own_names[] = {
    "HEAD",        "info/sparse-checkout", "ORIG_HEAD",    "MERGE_HEAD",       "MERGE_MODE",
    "MERGE_MSG",   "AUTO_MERGE",           "SQUASH_MSG",   "CHERRY_PICK_HEAD", "REVERT_HEAD",
    "REBASE_HEAD", "rebase-merge",         "rebase-apply", "sequencer",        NULL,
};

/* After a failure, each step does nothing. */
struct builder {
    const struct git_copying *copying;
    struct extras *extras;
    struct buf git; /* the path of the new directory in the tree, with a slash */
    struct fault fault;
    gw_code code;
    gw_error *error;
};

static bool check(struct builder *builder, bool ok)
{
    if (!ok && builder->code == GW_OK)
        builder->code = fault_is_set(&builder->fault)
                            ? fail_with_fault(builder->error, &builder->fault)
                            : fail_no_memory(builder->error);
    return builder->code == GW_OK;
}

/* Without `content` it is a directory. Frees that. */
static void write_new(struct builder *builder, const char *name, struct buf *content)
{
    struct buf path = {0};
    if (check(builder, buf_printf(&path, "%s%s", buf_text(&builder->git), name)))
        check(builder, extras_write(builder->extras, path.data, content, &builder->fault));
    if (content)
        buf_free(content);
    buf_free(&path);
}

static void add_file(struct builder *builder, const char *from, const char *name, const char *below)
{
    struct buf source = {0}, path = {0};
    bool ok = buf_add_text(&source, from) && path_append(&source, below) &&
              buf_printf(&path, "%s%s", buf_text(&builder->git), name) && path_append(&path, below);
    if (check(builder, ok))
        check(builder, extras_copy(builder->extras, path.data, source.data, &builder->fault));
    buf_free(&source);
    buf_free(&path);
}

/* `from` is a file, a directory, or not there. */
static void add_copy(struct builder *builder, const char *from, const char *name,
                     const char *exclude)
{
    struct stat status;
    if (builder->code != GW_OK || stat(from, &status) != 0)
        return;
    if (!S_ISDIR(status.st_mode)) {
        add_file(builder, from, name, "");
        return;
    }
    struct manifest files = {0};
    struct walk walk = {.top = from, .exclude = exclude};
    builder->code = scan_host(builder->copying->client, &walk, &files, builder->error);
    for (size_t i = 0; i < files.count; i++)
        if (manifest_at(&files, i)->type != ENTRY_DIRECTORY)
            add_file(builder, from, name, manifest_at(&files, i)->path);
    manifest_free(&files);
}

static void add_each(struct builder *builder, const char *directory, const char *const *names)
{
    struct buf from = {0};
    for (; *names; names++) {
        buf_clear(&from);
        if (check(builder, buf_printf(&from, "%s/%s", directory, *names)))
            add_copy(builder, from.data, *names, not_refs);
    }
    buf_free(&from);
}

/* Those that the store borrows from others go into the same directory. */
static void add_objects(struct builder *builder, const char *base, const char *path, int depth)
{
    struct buf store = {0}, file = {0}, lines = {0};
    if (check(builder, git_config_path(&store, path, base) &&
                           buf_printf(&file, "%s/info/alternates", store.data) &&
                           load_optional(file.data, &lines, &builder->fault)))
        add_copy(builder, store.data, "objects", not_objects);
    char *rest = NULL, *line = lines.len > 0 ? strtok_r(lines.data, "\n", &rest) : NULL;
    for (; line && depth < ALTERNATES_DEPTH_MAX; line = strtok_r(NULL, "\n", &rest))
        if (*line != '#')
            add_objects(builder, buf_text(&store), line, depth + 1);
    buf_free(&store);
    buf_free(&file);
    buf_free(&lines);
}

static void borrow_objects(struct builder *builder, const struct repository *lender)
{
    struct buf line = {0};
    for (const char *slash = builder->git.data; (slash = strchr(slash, '/')); slash++)
        buf_add_text(&line, "../");
    buf_add_text(&line, "..");
    path_append(&line, buf_text(&lender->path));
    buf_add_text(&line, "/.git/objects\n");
    write_new(builder, ALTERNATES, &line);
}

static void add_shared_parts(struct builder *builder, const struct git_config *config)
{
    const struct git_copying *copying = builder->copying;
    const struct repository *repository = copying->repository;
    struct buf text = {0};
    git_copy_config(config, &text);
    write_new(builder, "config", &text);
    check(builder, user_rules(copying->top, buf_text(&repository->path), &text, &builder->fault));
    write_new(builder, "info/exclude", &text);
    write_new(builder, "hooks", NULL);
    write_new(builder, "objects", NULL);
    write_new(builder, "refs", NULL);
    add_each(builder, repository->common, common_names);
    if (copying->lender)
        borrow_objects(builder, copying->lender);
    else
        add_objects(builder, repository->common, "objects", 0);
}

static void add_own_parts(struct builder *builder)
{
    const struct repository *repository = builder->copying->repository;
    struct buf text = {0};
    write_new(builder, GIT_COPY_MARK, &text);
    add_each(builder, repository->own, own_names);
    if (repository->index.hash_len > 0) {
        git_copy_index(builder->copying, &text);
        write_new(builder, "index", &text);
    } else {
        add_each(builder, repository->own, (const char *[]){"index", NULL});
    }
}

/* A linked worktree's HEAD may be in a table of its own, which cannot be joined to the shared one
 * without git. Then the two directories stay two, but for the objects, which a borrower expects. */
static void keep_apart(struct builder *builder)
{
    struct buf text = {0};
    add_each(builder, builder->copying->repository->own, (const char *[]){"reftable", NULL});
    buf_add_text(&text, "common\n");
    write_new(builder, "commondir", &text);
    buf_add_text(&text, "../common/objects\n");
    write_new(builder, ALTERNATES, &text);
    check(builder, buf_add_text(&builder->git, "common/"));
}

/* git trusts an index only about files of an earlier second, and reads the others, which then look
 * changed if they need a filter. Dating the index ahead would hide an edit within that second. */
static gw_code outwait_filtered_files(const struct git_copying *copying, gw_error *error)
{
    time_t now = time(NULL);
    bool has_attributes = false, has_recent = false;
    for (size_t i = 0; i < copying->files->count; i++) {
        const struct entry *file = manifest_at(copying->files, i);
        has_attributes |= strcmp(path_name(file->path), ".gitattributes") == 0;
        has_recent |= file->type == ENTRY_FILE && file->mtime == now;
    }
    gw_code code = GW_OK;
    while (!code && has_attributes && has_recent && time(NULL) == now)
        code = wait_for(copying->client->loop, CLOCK_GLANCE_MS, false, error);
    return code;
}

gw_code git_copy(const struct git_copying *copying, struct extras *extras, gw_error *error)
{
    const struct repository *repository = copying->repository;
    struct builder builder = {.copying = copying, .extras = extras, .error = error};
    struct git_config config = {0};
    if ((builder.code = outwait_filtered_files(copying, error)))
        return builder.code;
    bool ok = buf_add_text(&builder.git, buf_text(&repository->path)) &&
              path_append(&builder.git, ".git/") &&
              git_config_read(&config, repository->own, repository->common, &builder.fault);
    if (check(&builder, ok)) {
        const char *storage = git_config_get(&config, "extensions.refstorage");
        add_own_parts(&builder);
        if (storage && strcmp(storage, "files") != 0 &&
            strcmp(repository->own, repository->common) != 0)
            keep_apart(&builder);
        add_shared_parts(&builder, &config);
    }
    git_config_free(&config);
    buf_free(&builder.git);
    return builder.code;
}
