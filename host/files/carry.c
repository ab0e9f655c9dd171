#include "host/files/carry.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "protocol/disk/disk.h"

static bool has_content(const struct entry *step)
{
    return step->action == ACTION_MAKE && step->type == ENTRY_FILE;
}

static void add_totals(gw_progress *progress, const struct manifest *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct entry *step = manifest_at(steps, i);
        progress->total_files += has_content(step);
        progress->total_bytes += has_content(step) ? step->size : 0;
    }
}

static void begin(struct file_op *op, const struct carrying *carrying)
{
    file_op_init(op, carrying->client);
    op->options = carrying->options;
    add_totals(&op->progress, carrying->steps);
}

/* ---- Extras ---- */

bool extras_copy(struct extras *extras, const char *path, const char *from, struct fault *fault)
{
    struct stat status;
    if (stat(from, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    struct entry entry = entry_of(path, &status);
    entry.target = from;
    return manifest_add_step(&extras->entries, &entry, ACTION_MAKE, fault);
}

bool extras_write(struct extras *extras, const char *path, const struct buf *content,
                  struct fault *fault)
{
    struct entry entry = {
        .path = path,
        .target = "",
        .type = content ? ENTRY_FILE : ENTRY_DIRECTORY,
        .mode = content ? 0644 : 0755,
        .mtime = time(NULL),
        .size = content ? content->len : 0,
    };
    if (content &&
        (content->failed || !buf_add(&extras->contents, buf_text(content), content->len)))
        return fault_set(fault, FAULT_NO_MEMORY, "no memory for %.300s", path);
    return manifest_add_step(&extras->entries, &entry, ACTION_MAKE, fault);
}

void extras_free(struct extras *extras)
{
    manifest_free(&extras->entries);
    buf_free(&extras->contents);
}

static bool send_from_disk(struct channel *channel, const struct entry *extra)
{
    struct stat status;
    int fd = open_regular(extra->target, &status, &channel->fault);
    if (fd < 0)
        return false;
    struct entry sent = entry_of(extra->path, &status);
    sent.action = ACTION_MAKE;
    bool ok =
        entry_write(channel, &sent) && send_content(channel, fd, sent.size, NULL, extra->target);
    close_fd(&fd);
    return ok;
}

static bool send_from_memory(struct channel *channel, const struct entry *extra,
                             const char **content)
{
    const char *data = *content;
    *content += extra->size;
    return entry_write(channel, extra) &&
           (!has_content(extra) ||
            (channel_write_data(channel, data, extra->size) && channel_write_end(channel)));
}

static bool send_extras(struct file_op *op, const struct extras *extras)
{
    struct channel *channel = &op->channel;
    const char *content = buf_text(&extras->contents);
    bool ok = true;
    for (size_t i = 0; ok && i < extras->entries.count; i++) {
        const struct entry *extra = manifest_at(&extras->entries, i);
        ok = *extra->target ? send_from_disk(channel, extra)
                            : send_from_memory(channel, extra, &content);
        op->progress.files += has_content(extra);
        ok = ok && channel->ops->pulse(channel);
    }
    return ok;
}

/* ---- Up ---- */

static bool send_step(struct file_op *op, struct tree *tree, const struct entry *step,
                      struct manifest *made)
{
    struct channel *channel = &op->channel;
    bool records = made && step->action == ACTION_MAKE && !is_in_git(step->path);
    struct entry sent = *step;
    if (!(has_content(step) ? tree_send(tree, step->path, records, &sent)
                            : entry_write(channel, step)))
        return false;
    op->progress.files += has_content(step);
    return channel->ops->pulse(channel) &&
           (!records || sent.type == ENTRY_MISSING || manifest_add(made, &sent, &channel->fault));
}

gw_code carry_up(const struct carrying *carrying, const struct extras *extras,
                 struct manifest *made, gw_error *error)
{
    struct file_op op;
    struct buf members = {0};
    begin(&op, carrying);
    if (extras)
        add_totals(&op.progress, &extras->entries);
    json_put_bytes_text(&members, "path", carrying->to);
    json_put_bytes_text(&members, "name", carrying->name);
    if (carrying->edits)
        json_put_bool(&members, "edits", true);
    gw_code code = file_op_start(&op, "fs.put", &members, FILE_OP_SENDS, error);
    if (!code) {
        struct tree tree;
        bool ok = tree_open(&tree, carrying->from, 0, &op.channel, NULL) &&
                  (!extras || send_extras(&op, extras));
        for (size_t i = 0; ok && i < carrying->steps->count; i++)
            ok = send_step(&op, &tree, manifest_at(carrying->steps, i), made);
        tree_close(&tree);
        if (!ok || !channel_write_end(&op.channel) || !file_op_finish(&op))
            code = file_op_explain(&op, error);
    }
    file_op_close(&op);
    return code;
}

/* ---- Down ---- */

/* All the names go out before any answer is read, so the sending must not wait for the bridge. */
static gw_code ask(struct file_op *op, const char *top, const struct manifest *wanted, bool digests,
                   gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", top);
    json_put_bool(&members, "digests", digests);
    unsigned flags = FILE_OP_SENDS | FILE_OP_RECEIVES | FILE_OP_BURST | FILE_OP_EAGER;
    gw_code code = file_op_start(op, "fs.get", &members, flags, error);
    if (code)
        return code;
    bool ok = true;
    for (size_t i = 0; ok && i < wanted->count; i++) {
        const struct entry *entry = manifest_at(wanted, i);
        if (digests || has_content(entry))
            ok = entry_write(&op->channel, &(struct entry){.path = entry->path});
    }
    ok = ok && channel_write_end(&op->channel) && channel_flush(&op->channel);
    return ok ? GW_OK : file_op_explain(op, error);
}

static bool read_answer(struct channel *channel, const char *path, struct entry *answer)
{
    return entry_read(channel, answer) &&
           ((answer->path && strcmp(answer->path, path) == 0) ||
            fault_set(&channel->fault, FAULT_CORRUPT,
                      "the bridge was asked for %.300s, and sent something else", path));
}

static bool take_step(struct file_op *op, struct tree *tree, const struct entry *step)
{
    struct entry answer;
    if (!op->channel.ops->pulse(&op->channel))
        return false;
    if (!has_content(step))
        return tree_apply(tree, step);
    if (!read_answer(&op->channel, step->path, &answer) ||
        (answer.type != ENTRY_MISSING && !tree_apply(tree, step)))
        return false;
    op->progress.files++;
    return true;
}

static bool take_steps(struct file_op *op, const struct carrying *carrying)
{
    /* The user chose `to`. What has a name inside it may be a symlink from an earlier download. */
    bool inside = carrying->name && access(carrying->to, F_OK) == 0;
    struct buf top = {0};
    buf_add_text(&top, carrying->to);
    if (!path_append(&top, inside ? carrying->name : "")) {
        buf_free(&top);
        return false;
    }
    struct tree tree;
    struct drafting drafting = {0};
    unsigned flags = TREE_CREATE | TREE_NO_SETUID | (inside ? TREE_NO_FOLLOW : 0);
    bool ok = tree_open(&tree, top.data, flags, &op->channel, &drafting);
    tree.guard = carrying->guard;
    for (size_t i = 0; ok && i < carrying->steps->count; i++)
        ok = take_step(op, &tree, manifest_at(carrying->steps, i));
    tree_close(&tree);
    buf_free(&top);
    return ok;
}

gw_code carry_down(const struct carrying *carrying, gw_error *error)
{
    struct file_op op;
    begin(&op, carrying);
    bool fetches = op.progress.total_files > 0;
    gw_code code = fetches ? ask(&op, carrying->from, carrying->steps, false, error) : GW_OK;
    if (!code && !(take_steps(&op, carrying) && (!fetches || file_op_finish(&op))))
        code = file_op_explain(&op, error);
    file_op_close(&op);
    return code;
}

gw_code fetch_digests(gw_client *client, const char *top, const struct manifest *wanted,
                      struct manifest *found, gw_error *error)
{
    struct file_op op;
    file_op_init(&op, client);
    gw_code code = wanted->count > 0 ? ask(&op, top, wanted, true, error) : GW_OK;
    for (size_t i = 0; !code && i < wanted->count; i++) {
        struct entry answer;
        if (!read_answer(&op.channel, manifest_at(wanted, i)->path, &answer) ||
            !manifest_add(found, &answer, &op.channel.fault))
            code = file_op_explain(&op, error);
    }
    file_op_close(&op);
    return code;
}
