/* gw_push(): a copy of a directory, and a record of what it held. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/files/carry.h"
#include "host/files/plan.h"
#include "host/files/project.h"
#include "host/files/withhold.h"
#include "protocol/files/disk.h"

#define NAME_ATTEMPTS 100

struct push {
    gw_view *view;
    const char *from;
    gw_copy_options options;
    struct buf exclude, directory;
    struct lineage lineage;
    struct manifest source, steps;
};

static gw_code scan_source(struct push *push, gw_error *error)
{
    /* In a linked worktree or a submodule, .git is a file that points at a path on this machine. */
    struct buf git = {0};
    struct stat status;
    if (buf_printf(&git, "%s/.git", push->from) && lstat(git.data, &status) == 0 &&
        !S_ISDIR(status.st_mode))
        buf_add_text(&push->exclude, "/.git\n");
    bool ok = !git.failed && lineage_find(&push->lineage, push->from);
    buf_free(&git);
    gw_code code =
        ok ? join_patterns(push->options.exclude, &push->exclude, error) : fail_no_memory(error);
    struct walk walk = {
        .top = push->from,
        .exclude = buf_text(&push->exclude),
        .gitignore = true,
        .lineage = &push->lineage,
    };
    gw_client *client = push->view->client;
    if (code == GW_OK && (code = scan_host(client, &walk, &push->source, error)) == GW_OK)
        code = scan_included(scan_host, client, &walk, push->options.include, &push->source, error);
    if (code != GW_OK)
        return code;
    struct git_index index = {0};
    int top = open(push->lineage.top.len ? push->lineage.top.data : push->from, OPEN_DIRECTORY);
    struct withholding withholding = {client->loop, push->from, &push->options, &index,
                                      buf_text(&push->lineage.prefix)};
    code = git_load(top, &index, NULL) ? withhold_secrets(&withholding, &push->source, error)
                                       : fail_no_memory(error);
    close_fd(&top);
    git_index_free(&index);
    return code;
}

static gw_code claim(struct push *push, const char *name, int attempt, gw_error *error)
{
    buf_clear(&push->directory);
    buf_add_text(&push->directory, name);
    if (attempt > 1)
        buf_printf(&push->directory, "-%d", attempt);
    struct buf members = {.failed = push->directory.failed};
    json_put_bytes_text(&members, "path", buf_text(&push->directory));
    json_put_bool(&members, "exclusive", true);
    gw_code code = call_run(NULL, push->view->client, "fs.mkdir", &members, error);
    if (code == GW_ERR_EXISTS)
        fail(error, code, "%s exists in the sandbox; push to a new name, or use `gangway sync`",
             buf_text(&push->directory));
    return code;
}

static gw_code claim_free_name(struct push *push, gw_error *error)
{
    char *real = realpath(push->from, NULL);
    if (!real)
        return fail_errno(error, errno, "cannot read %s", push->from);
    const char *name = *path_name(real) ? path_name(real) : "project";
    gw_code code = GW_ERR_EXISTS;
    for (int attempt = 1; code == GW_ERR_EXISTS && attempt <= NAME_ATTEMPTS; attempt++)
        code = claim(push, name, attempt, error);
    free(real);
    return code;
}

static gw_code fill(struct push *push, gw_project *project, gw_error *error)
{
    struct manifest nothing = {0};
    struct planning planning = {&push->source, &nothing, MODE_BITS, &push->options};
    struct fault fault;
    if (!plan_copy(&planning, &push->steps, &fault))
        return fail_with_fault(error, &fault);
    if (!buf_add_text(&project->exclude, buf_text(&push->exclude)) ||
        !buf_add_text(&project->lineage.prefix, buf_text(&push->lineage.prefix)) ||
        !buf_add_text(&project->lineage.rules, buf_text(&push->lineage.rules)))
        return fail_no_memory(error);

    struct carrying carrying = {
        .client = push->view->client,
        .from = push->from,
        .to = push->directory.data,
        .steps = &push->steps,
        .options = &push->options,
    };
    gw_code code = carry_up(&carrying, &project->shared, error);
    return code == GW_OK ? project_begin(project, push->from, error) : code;
}

gw_code gw_push(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                gw_project **project, gw_error *error)
{
    struct push push = {.view = view, .from = from};
    gw_project *made = NULL;
    gw_code code = from ? options_read(&push.options, sizeof push.options, options, error)
                        : fail(error, GW_ERR_INVALID, "there is no directory to push");
    if (code == GW_OK && (code = scan_source(&push, error)) == GW_OK)
        code = to ? claim(&push, to, 1, error) : claim_free_name(&push, error);
    if (code == GW_OK) {
        made = project_new(view, push.directory.data);
        code = made ? fill(&push, made, error) : fail_no_memory(error);
    }
    *project = code == GW_OK ? made : NULL;
    if (code != GW_OK)
        gw_project_close(made);
    manifest_free(&push.source);
    manifest_free(&push.steps);
    lineage_free(&push.lineage);
    buf_free(&push.exclude);
    buf_free(&push.directory);
    return code;
}
