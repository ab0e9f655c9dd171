/* gw_push(): a copy of a directory, with its repository, and a record of what it held.
 *
 * A folder that is a part of a repository goes with the way down to it, so that git and an agent
 * find above it what they find here. That tree is NAME.repo, and NAME is a symlink into it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/files/copy_options.h"
#include "host/files/plan.h"
#include "host/project/project.h"
#include "host/project/push/above.h"
#include "host/project/push/base.h"
#include "host/project/push/git_copy.h"
#include "host/project/push/withhold.h"
#include "host/project/remote/clone.h"
#include "protocol/disk/ignore.h"

#define NAME_ATTEMPTS 100
#define TREE_SUFFIX   ".repo"

struct push {
    gw_view *view;
    const char *from, *to;
    gw_copy_options options;
    struct copy_callbacks callbacks;
    char *real; /* the path of `from` */
    struct buf exclude;
    struct lineage lineage;

    const char *top;    /* of the tree that goes: `real`, or its repository's */
    const char *folder; /* the way from there to `real` */
    struct manifest files;
    struct repositories repositories;
    struct extras extras;

    struct buf directory; /* in the sandbox */
    struct manifest sent;
};

/* ---- What goes ---- */

static gw_code find_top(struct push *push, gw_error *error)
{
    struct fault fault;
    if (!(push->real = realpath(push->from, NULL)))
        return fail_errno(error, errno, "cannot read %s", push->from);
    if (!lineage_find_for_user(&push->lineage, push->real, &fault))
        return fail_with_fault(error, &fault);
    const struct buf *top = &push->lineage.top;
    bool is_part = lineage_is_of_part(&push->lineage);
    push->top = is_part ? top->data : push->real;
    push->folder = is_part ? push->real + top->len + 1 : "";
    return GW_OK;
}

/* No .git goes as it is. */
static gw_code list_files(struct push *push, gw_error *error)
{
    gw_client *client = push->view->client;
    struct buf exclude = {0};
    if (!buf_printf(&exclude, "%s.git\n", buf_text(&push->exclude)))
        return fail_no_memory(error);
    struct walk walk = {
        .top = push->from,
        .exclude = exclude.data,
        .gitignore = true,
        .lineage = &push->lineage,
        .user_rules = user_rules,
    };
    gw_code code = scan_host(client, &walk, &push->files, error);
    if (!code)
        code = scan_included(scan_host, client, &walk, push->options.include, &push->files, error);
    if (!code && *push->folder)
        code = add_what_is_above(client, &walk, &push->files, error);
    buf_free(&exclude);
    return code;
}

static gw_code withhold(struct push *push, gw_error *error)
{
    struct fault fault;
    if (!repositories_find(&push->repositories, push->top, &push->files, &fault))
        return fail_with_fault(error, &fault);
    struct withholding withholding = {
        push->view->client->loop, push->top,           push->folder,
        &push->options,           &push->repositories, NULL,
    };
    return withhold_secrets(&withholding, &push->files, error);
}

/* To the patterns, the .git above a folder is that folder's own. */
static bool is_wanted(const struct push *push, const struct ignore *exclude,
                      const struct repository *repository)
{
    const char *top = buf_text(&repository->path);
    size_t skipped = min_u64(repository->path.len, strlen(push->folder) + (*push->folder != '\0'));
    char git[ENTRY_PATH_MAX + sizeof "/.git"];
    (void)snprintf(git, sizeof git, "%s%s.git", top + skipped, top[skipped] ? "/" : "");
    return manifest_find(&push->files, top) && !ignore_matches(exclude, 0, git, true);
}

static gw_code add_repository(struct push *push, const struct ignore *exclude,
                              const struct repository *repository, gw_error *error)
{
    struct git_copying copying = {
        push->view->client, push->top, push->folder, &push->files, repository, NULL,
    };
    if (!repository->own) {
        loop_log(copying.client->loop, GW_LOG_WARNING,
                 "left out %s%s.git, which leads to no repository", buf_text(&repository->path),
                 repository->path.len > 0 ? "/" : "");
        return GW_OK;
    }
    for (const struct repository *other = push->repositories.items;
         other < repository && !copying.lender; other++)
        if (other->own && strcmp(other->common, repository->common) == 0 &&
            is_wanted(push, exclude, other))
            copying.lender = other;
    return git_copy(&copying, &push->extras, error);
}

static gw_code add_repositories(struct push *push, gw_error *error)
{
    struct ignore exclude = {0};
    gw_code code =
        ignore_add(&exclude, buf_text(&push->exclude), 0) ? GW_OK : fail_no_memory(error);
    for (size_t i = 0; !code && i < push->repositories.count; i++)
        if (is_wanted(push, &exclude, &push->repositories.items[i]))
            code = add_repository(push, &exclude, &push->repositories.items[i], error);
    ignore_free(&exclude);
    return code;
}

static gw_code gather(struct push *push, gw_error *error)
{
    gw_code code = join_patterns(push->options.exclude, &push->exclude, error);
    if (code || (code = find_top(push, error)) || (code = list_files(push, error)) ||
        (code = withhold(push, error)))
        return code;
    return add_repositories(push, error);
}

/* ---- Where it goes ---- */

/* Takes `name` in one step, or fails with GW_ERR_EXISTS. */
typedef gw_code take_fn(const struct push *push, const char *name, const char *with,
                        gw_error *error);

static gw_code make_directory(const struct push *push, const char *name, const char *with,
                              gw_error *error)
{
    (void)with;
    struct buf members = {0};
    json_put_bytes_text(&members, "path", name);
    json_put_bool(&members, "exclusive", true);
    return call_run(NULL, push->view->client, "fs.mkdir", &members, error);
}

static gw_code move_there(const struct push *push, const char *name, const char *from,
                          gw_error *error)
{
    return gw_file_move(push->view, from, name, GW_MOVE_NO_REPLACE, error);
}

static gw_code make_symlink(const struct push *push, const char *name, const char *target,
                            gw_error *error)
{
    return gw_file_symlink(push->view, target, name, error);
}

/* Tries `name`, then NAME-2 and so on, and leaves in `name` the last that it tried. */
static gw_code take_name(const struct push *push, struct buf *name, int attempts, take_fn *take,
                         const char *with, gw_error *error)
{
    size_t len = name->len;
    gw_code code = GW_ERR_EXISTS;
    for (int attempt = 1; code == GW_ERR_EXISTS && attempt <= attempts; attempt++) {
        buf_truncate(name, len);
        if (attempt > 1)
            buf_printf(name, "-%d", attempt);
        code = name->failed ? fail_no_memory(error) : take(push, buf_text(name), with, error);
    }
    if (code == GW_ERR_EXISTS)
        fail(error, code, "%s exists in the sandbox; push to a new name, or use `gangway sync`",
             buf_text(name));
    return code;
}

static gw_code claim(struct push *push, gw_error *error)
{
    struct buf *directory = &push->directory;
    const char *name = push->to                 ? push->to
                       : *path_name(push->real) ? path_name(push->real)
                                                : "project";
    size_t len = strlen(name);
    while (len > 1 && name[len - 1] == '/')
        len--;
    buf_add(directory, name, len);
    gw_code code =
        take_name(push, directory, push->to ? 1 : NAME_ATTEMPTS, make_directory, NULL, error);
    if (!code && directory->len > len)
        loop_log(push->view->client->loop, GW_LOG_WARNING,
                 "%s is in the sandbox already, so this push makes another project, %s; "
                 "`gangway sync` updates one that is there",
                 name, directory->data);
    return code;
}

/* The tree was filled under the project's name, so that to remove that cleans up after a push that
 * was cut short. For a moment the name is free, and another push may take it. */
static gw_code link_to_folder(struct push *push, gw_error *error)
{
    struct buf tree = {0}, target = {0};
    buf_printf(&tree, "%s" TREE_SUFFIX, push->directory.data);
    gw_code code = take_name(push, &tree, NAME_ATTEMPTS, move_there, push->directory.data, error);
    if (!code)
        code = buf_printf(&target, "%s/%s", path_name(tree.data), push->folder)
                   ? take_name(push, &push->directory, push->to ? 1 : NAME_ATTEMPTS, make_symlink,
                               target.data, error)
                   : fail_no_memory(error);
    buf_free(&tree);
    buf_free(&target);
    return code;
}

/* ---- Sending and recording ---- */

static gw_code send_all(struct push *push, gw_error *error)
{
    struct manifest nothing = {0}, steps = {0};
    struct planning planning = {&push->files, &nothing, MODE_BITS, &push->options};
    struct carrying carrying = {
        .client = push->view->client,
        .from = *push->folder ? push->top : push->from,
        .to = push->directory.data,
        .steps = &steps,
        .options = &push->options,
    };
    struct fault fault;
    gw_code code = plan_copy(&planning, &steps, &fault)
                       ? carry_up(&carrying, &push->extras, &push->sent, error)
                       : fail_with_fault(error, &fault);
    manifest_free(&steps);
    return code;
}

/* The project is the folder alone. */
static gw_code record(struct push *push, gw_project *project, gw_error *error)
{
    size_t len = strlen(push->folder);
    struct fault fault;
    for (size_t i = 0; i < push->sent.count; i++) {
        struct entry entry = *manifest_at(&push->sent, i);
        if (len > 0 && strcmp(entry.path, push->folder) != 0 &&
            !path_is_below(entry.path, push->folder))
            continue;
        entry.path += len + (entry.path[len] == '/');
        if (!manifest_add(&project->shared, &entry, &fault))
            return fail_with_fault(error, &fault);
    }
    if (!buf_add_text(&project->exclude, buf_text(&push->exclude)) ||
        !buf_add_text(&project->lineage.prefix, buf_text(&push->lineage.prefix)) ||
        !buf_add_text(&project->lineage.rules, buf_text(&push->lineage.rules)))
        return fail_no_memory(error);
    project->is_aside = push->options.flags & GW_COPY_ASIDE;
    gw_code code = base_note(project, push->from, &push->repositories, error);
    return code ? code : project_begin(project, push->from, error);
}

static gw_code run(struct push *push, gw_project **project, gw_error *error)
{
    gw_code code = gather(push, error);
    if (code || (code = claim(push, error)) || (code = send_all(push, error)) ||
        (*push->folder && (code = link_to_folder(push, error))))
        return code;
    manifest_free(&push->files);
    *project = project_new(push->view, push->directory.data);
    return *project ? record(push, *project, error) : fail_no_memory(error);
}

static gw_code push_folder(gw_view *view, const char *from, const char *to,
                           const gw_copy_options *options, gw_project **project, gw_error *error)
{
    struct push push = {.view = view, .from = from, .to = to};
    push.callbacks.view = view;
    gw_code code = from ? copy_options_read(&push.options, &push.callbacks, options, error)
                        : fail(error, GW_ERR_INVALID, "there is no directory to push");
    if (!code && (code = run(&push, project, error))) {
        gw_project_close(*project);
        *project = NULL;
    }
    free(push.real);
    buf_free(&push.exclude);
    lineage_free(&push.lineage);
    manifest_free(&push.files);
    repositories_free(&push.repositories);
    extras_free(&push.extras);
    buf_free(&push.directory);
    manifest_free(&push.sent);
    return code;
}

gw_code gw_push(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                gw_project **project, gw_error *error)
{
    *project = NULL;
    if (!gw_is_git_url(from))
        return push_folder(view, from, to, options, project, error);
    struct clone clone = {0};
    gw_code code = clone_open(&clone, view->client->loop, from, error);
    if (!code)
        code = push_folder(view, clone_folder(&clone), to, options, project, error);
    clone_close(&clone);
    return code;
}
