/* gw_upload() and gw_download(): a file as cp would copy it, or a tree by scan, plan and carry. */
#include <string.h>

#include "host/files/carry.h"
#include "host/files/copy_options.h"
#include "host/files/git/repository.h"
#include "host/files/plan.h"
#include "host/files/spare.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

#define PERMISSION_BITS 0777

struct copy {
    gw_view *view;
    const char *from, *to;
    gw_copy_options options;
    struct copy_callbacks callbacks;
    struct buf exclude;
    struct buf name;        /* that of `from`; empty for ".", which stands for its contents */
    struct lineage lineage; /* of the host's side */
    struct manifest source, target, steps;
};

static bool has_flag(const struct copy *copy, unsigned flags)
{
    return copy->options.flags & flags;
}

static void take_name(struct buf *name, const char *path)
{
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    if (end - start > 2 || strspn(path + start, ".") < end - start)
        buf_add(name, path + start, end - start);
}

static gw_code copy_begin(struct copy *copy, const gw_copy_options *options, gw_error *error)
{
    copy->callbacks.view = copy->view;
    gw_code code = copy_options_read(&copy->options, &copy->callbacks, options, error);
    if (code)
        return code;
    if (!copy->from || !*copy->from || !copy->to || !*copy->to)
        return fail(error, GW_ERR_INVALID, "a path is empty");
    if (has_flag(copy, GW_COPY_DELETE) && !has_flag(copy, GW_COPY_SYNC))
        return fail(error, GW_ERR_INVALID, "GW_COPY_DELETE needs GW_COPY_SYNC");
    take_name(&copy->name, copy->from);
    return copy->name.failed ? fail_no_memory(error)
                             : join_patterns(copy->options.exclude, &copy->exclude, error);
}

static void copy_end(struct copy *copy)
{
    manifest_free(&copy->source);
    manifest_free(&copy->target);
    manifest_free(&copy->steps);
    buf_free(&copy->exclude);
    buf_free(&copy->name);
    lineage_free(&copy->lineage);
}

/* ---- One file ---- */

static void announce_file(const struct copy *copy, struct file_op *op, uint64_t size)
{
    op->options = &copy->options;
    op->progress = (gw_progress){.total_files = 1, .total_bytes = size};
    struct entry entry = {.path = buf_text(&copy->name), .type = ENTRY_FILE};
    tell_change(&copy->options, GW_CHANGE_ADDED, &entry);
}

static gw_code finish_file(struct file_op *op, bool ok, gw_error *error)
{
    op->progress.files = 1;
    return ok && file_op_finish(op) ? GW_OK : file_op_explain(op, error);
}

static gw_code upload_file(const struct copy *copy, struct file_op *op, gw_error *error)
{
    struct stat status;
    int fd = open_regular(copy->from, &status, &op->channel.fault);
    if (fd < 0)
        return file_op_explain(op, error);
    announce_file(copy, op, (uint64_t)status.st_size);
    gw_code code = GW_OK;
    if (!has_flag(copy, GW_COPY_DRY_RUN)) {
        struct buf members = {0};
        json_put_bytes_text(&members, "path", copy->to);
        json_put_bytes_text(&members, "name", buf_text(&copy->name));
        json_put_u64(&members, "mode", status.st_mode & PERMISSION_BITS);
        code = file_op_start(op, "fs.write", &members, FILE_OP_SENDS, error);
        if (!code)
            code = finish_file(op, send_content(&op->channel, fd, UINT64_MAX, NULL, copy->from),
                               error);
    }
    close_fd(&fd);
    return code;
}

/* The operation is already reading it. */
static gw_code download_file(const struct copy *copy, struct file_op *op, const gw_file_info *info,
                             gw_error *error)
{
    announce_file(copy, op, info->size);
    if (has_flag(copy, GW_COPY_DRY_RUN))
        return GW_OK;
    struct buf path = {0};
    struct fault *fault = &op->channel.fault;
    if (!path_into(&path, copy->to, buf_text(&copy->name), fault)) {
        buf_free(&path);
        return file_op_explain(op, error);
    }
    /* The user chose `to`. What has a name inside it may be a symlink from an earlier download. */
    bool inside = path.len > strlen(copy->to);
    struct draft draft;
    struct drafting drafting = {0};
    bool ok = draft_open(&draft, &drafting, path.data, info->mode & PERMISSION_BITS,
                         inside ? 0 : DRAFT_FOLLOW, fault) &&
              receive_content(&op->channel, draft.fd, path.data) &&
              draft_commit(&draft, NULL, fault);
    draft_close(&draft);
    buf_free(&path);
    return finish_file(op, ok, error);
}

/* ---- Trees ---- */

static struct walk walk_of(const struct copy *copy, bool is_target)
{
    return (struct walk){
        .top = is_target ? copy->to : copy->from,
        .exclude = buf_text(&copy->exclude),
        .gitignore = has_flag(copy, GW_COPY_GITIGNORE),
        .lenient = is_target,
        .drafts = is_target && !has_flag(copy, GW_COPY_DRY_RUN) ? DRAFTS_TIDIED : DRAFTS_HIDDEN,
    };
}

/* A target that is not there is an empty one. */
static gw_code forgive_absence(gw_code code, bool is_target)
{
    return is_target && code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

/* Both ends scan at once. Only a sync looks at the target. */
static gw_code scan_both(struct copy *copy, bool upward, gw_error *error)
{
    gw_client *client = copy->view->client;
    struct walk here = walk_of(copy, !upward), there = walk_of(copy, upward);
    bool scans_here = upward || has_flag(copy, GW_COPY_SYNC);
    struct fault fault;
    if (here.gitignore && scans_here && !lineage_find_for_user(&copy->lineage, here.top, &fault))
        return fail_with_fault(error, &fault);
    here.lineage = &copy->lineage;
    here.user_rules = user_rules;
    if (!has_flag(copy, GW_COPY_SYNC))
        return upward ? scan_host(client, &here, &copy->source, error)
                      : scan_sandbox(client, &there, &copy->source, error);

    struct manifest *ours = upward ? &copy->source : &copy->target;
    struct manifest *theirs = upward ? &copy->target : &copy->source;
    struct file_op op;
    file_op_init(&op, client);
    gw_code code = scan_sandbox_start(&op, &there, error);
    if (!code)
        code = forgive_absence(scan_host(client, &here, ours, error), !upward);
    if (!code)
        code = forgive_absence(scan_sandbox_collect(&op, &there, theirs, error), upward);
    file_op_close(&op);
    return code;
}

static gw_code scan_both_included(struct copy *copy, bool upward, gw_error *error)
{
    gw_client *client = copy->view->client;
    const char *const *include = copy->options.include;
    struct walk source = walk_of(copy, false), target = walk_of(copy, true);
    gw_code code = scan_included(upward ? scan_host : scan_sandbox, client, &source, include,
                                 &copy->source, error);
    if (code || copy->target.count == 0)
        return code;
    return scan_included(upward ? scan_sandbox : scan_host, client, &target, include, &copy->target,
                         error);
}

static gw_code spare(struct copy *copy, bool upward, gw_error *error)
{
    bool syncs = has_flag(copy, GW_COPY_SYNC);
    struct buf top = {0};
    buf_add_text(&top, upward ? copy->from : copy->to);
    if (!path_append(&top, upward || syncs ? "" : buf_text(&copy->name))) {
        buf_free(&top);
        return fail_no_memory(error);
    }
    struct sparing sparing = {
        .client = copy->view->client,
        .host_top = top.data,
        .sandbox_top = upward ? copy->to : copy->from,
        .host = upward ? &copy->source : &copy->target,
        .sandbox = upward ? &copy->target : &copy->source,
        .upward = upward,
        .deletes = has_flag(copy, GW_COPY_DELETE),
    };
    gw_code code = spare_repositories(&sparing, error);
    if (!code && syncs && has_flag(copy, GW_COPY_GITIGNORE))
        code = spare_ignored(&sparing, error);
    buf_free(&top);
    return code;
}

static gw_code copy_tree(struct copy *copy, bool upward, gw_error *error)
{
    if (!has_flag(copy, GW_COPY_RECURSIVE | GW_COPY_SYNC))
        return fail(error, GW_ERR_INVALID,
                    "%s is a directory; copy it with GW_COPY_RECURSIVE, or sync it", copy->from);
    gw_code code = scan_both(copy, upward, error);
    if (code || (code = scan_both_included(copy, upward, error)) ||
        (code = spare(copy, upward, error)))
        return code;

    uint32_t mode_bits = upward ? MODE_BITS : MODE_BITS & ~(uint32_t)(S_ISUID | S_ISGID);
    struct planning planning = {&copy->source, &copy->target, mode_bits, &copy->options};
    struct fault fault;
    if (!plan_copy(&planning, &copy->steps, &fault))
        return fail_with_fault(error, &fault);
    if (copy->steps.count == 0 || has_flag(copy, GW_COPY_DRY_RUN))
        return GW_OK;

    struct carrying carrying = {
        .client = copy->view->client,
        .from = copy->from,
        .to = copy->to,
        .name = has_flag(copy, GW_COPY_SYNC) ? NULL : copy->name.data,
        .steps = &copy->steps,
        .options = &copy->options,
    };
    return upward ? carry_up(&carrying, NULL, NULL, error) : carry_down(&carrying, error);
}

/* ---- Either ---- */

gw_code gw_upload(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                  gw_error *error)
{
    struct copy copy = {.view = view, .from = from, .to = to};
    struct file_op op;
    struct stat status;
    file_op_init(&op, view->client);
    gw_code code = copy_begin(&copy, options, error);
    if (!code)
        code = stat(from, &status) == 0 && S_ISDIR(status.st_mode) ? copy_tree(&copy, true, error)
                                                                   : upload_file(&copy, &op, error);
    file_op_close(&op);
    copy_end(&copy);
    return code;
}

/* The read sets out beside the question of what `from` is, which saves a file one round trip. */
static gw_code download(struct copy *copy, struct file_op *op, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", copy->from);
    gw_code code = file_op_start(op, "fs.read", &members, FILE_OP_RECEIVES, error);
    if (code)
        return code;
    gw_file_info *info;
    code = gw_file_stat(copy->view, copy->from, GW_STAT_FOLLOW, &info, error);
    if (error && (code == GW_ERR_NOT_FOUND || code == GW_ERR_NOT_ALLOWED))
        fail(error, code, "in the sandbox: %s", error->message);
    if (!code)
        code = info->type == GW_FILE_DIRECTORY ? copy_tree(copy, false, error)
                                               : download_file(copy, op, info, error);
    gw_file_info_free(info);
    return code;
}

gw_code gw_download(gw_view *view, const char *from, const char *to, const gw_copy_options *options,
                    gw_error *error)
{
    struct copy copy = {.view = view, .from = from, .to = to};
    struct file_op op;
    file_op_init(&op, view->client);
    gw_code code = copy_begin(&copy, options, error);
    if (!code)
        code = download(&copy, &op, error);
    file_op_close(&op);
    copy_end(&copy);
    return code;
}
