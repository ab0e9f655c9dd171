#include "host/files/carry.h"

#include <string.h>
#include <unistd.h>

static bool has_content(const struct entry *step)
{
    return step->action == ACTION_MAKE && step->type == ENTRY_FILE;
}

static void begin(struct conduit *conduit, const struct carrying *carrying)
{
    conduit_init(conduit, carrying->client);
    conduit->options = carrying->options;
    for (size_t i = 0; i < carrying->steps->count; i++) {
        const struct entry *step = manifest_at(carrying->steps, i);
        conduit->progress.total_files += has_content(step);
        conduit->progress.total_bytes += has_content(step) ? step->size : 0;
    }
}

/* ---- Up ---- */

static bool send_step(struct conduit *conduit, struct tree *tree, const struct entry *step,
                      struct manifest *made)
{
    struct channel *channel = &conduit->channel;
    bool records = made && step->action == ACTION_MAKE && !is_in_git(step->path);
    struct entry sent = *step;
    if (!(has_content(step) ? tree_send(tree, step->path, records, &sent)
                            : entry_write(channel, step)))
        return false;
    conduit->progress.files += has_content(step);
    return channel->ops->pulse(channel) &&
           (!records || sent.type == ENTRY_MISSING || manifest_add(made, &sent, &channel->fault));
}

gw_code carry_up(const struct carrying *carrying, struct manifest *made, gw_error *error)
{
    struct conduit conduit;
    struct buf members = {0};
    begin(&conduit, carrying);
    json_put_bytes_text(&members, "path", carrying->to);
    json_put_bytes_text(&members, "name", carrying->name);
    gw_code code = conduit_start(&conduit, "fs.put", &members, CONDUIT_SENDS, error);
    if (code == GW_OK) {
        struct tree tree;
        bool ok = tree_open(&tree, carrying->from, 0, &conduit.channel, NULL);
        for (size_t i = 0; ok && i < carrying->steps->count; i++)
            ok = send_step(&conduit, &tree, manifest_at(carrying->steps, i), made);
        tree_close(&tree);
        if (!ok || !channel_write_end(&conduit.channel) || !conduit_finish(&conduit))
            code = conduit_explain(&conduit, error);
    }
    conduit_close(&conduit);
    return code;
}

/* ---- Down ---- */

/* All the names go out before any answer is read, so the sending must not wait for the bridge. */
static gw_code ask(struct conduit *conduit, const char *top, const struct manifest *wanted,
                   bool digests, gw_error *error)
{
    struct buf members = {0};
    json_put_bytes_text(&members, "path", top);
    json_put_bool(&members, "digests", digests);
    unsigned flags = CONDUIT_SENDS | CONDUIT_RECEIVES | CONDUIT_BURST | CONDUIT_EAGER;
    gw_code code = conduit_start(conduit, "fs.get", &members, flags, error);
    if (code != GW_OK)
        return code;
    bool ok = true;
    for (size_t i = 0; ok && i < wanted->count; i++) {
        const struct entry *entry = manifest_at(wanted, i);
        if (digests || has_content(entry))
            ok = entry_write(&conduit->channel, &(struct entry){.path = entry->path});
    }
    ok = ok && channel_write_end(&conduit->channel) && channel_flush(&conduit->channel);
    return ok ? GW_OK : conduit_explain(conduit, error);
}

static bool read_answer(struct channel *channel, const char *path, struct entry *answer)
{
    return entry_read(channel, answer) &&
           ((answer->path && strcmp(answer->path, path) == 0) ||
            fault_set(&channel->fault, FAULT_CORRUPT,
                      "the bridge was asked for %.300s, and sent something else", path));
}

static bool take_step(struct conduit *conduit, struct tree *tree, const struct entry *step)
{
    struct entry answer;
    if (!conduit->channel.ops->pulse(&conduit->channel))
        return false;
    if (!has_content(step))
        return tree_apply(tree, step);
    if (!read_answer(&conduit->channel, step->path, &answer) ||
        (answer.type != ENTRY_MISSING && !tree_apply(tree, step)))
        return false;
    conduit->progress.files++;
    return true;
}

static bool take_steps(struct conduit *conduit, const struct carrying *carrying)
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
    bool ok = tree_open(&tree, top.data, flags, &conduit->channel, &drafting);
    tree.guard = carrying->guard;
    for (size_t i = 0; ok && i < carrying->steps->count; i++)
        ok = take_step(conduit, &tree, manifest_at(carrying->steps, i));
    tree_close(&tree);
    buf_free(&top);
    return ok;
}

gw_code carry_down(const struct carrying *carrying, gw_error *error)
{
    struct conduit conduit;
    begin(&conduit, carrying);
    bool fetches = conduit.progress.total_files > 0;
    gw_code code = fetches ? ask(&conduit, carrying->from, carrying->steps, false, error) : GW_OK;
    if (code == GW_OK &&
        !(take_steps(&conduit, carrying) && (!fetches || conduit_finish(&conduit))))
        code = conduit_explain(&conduit, error);
    conduit_close(&conduit);
    return code;
}

gw_code fetch_digests(gw_client *client, const char *top, const struct manifest *wanted,
                      struct manifest *found, gw_error *error)
{
    struct conduit conduit;
    conduit_init(&conduit, client);
    gw_code code = wanted->count > 0 ? ask(&conduit, top, wanted, true, error) : GW_OK;
    for (size_t i = 0; code == GW_OK && i < wanted->count; i++) {
        struct entry answer;
        if (!read_answer(&conduit.channel, manifest_at(wanted, i)->path, &answer) ||
            !manifest_add(found, &answer, &conduit.channel.fault))
            code = conduit_explain(&conduit, error);
    }
    conduit_close(&conduit);
    return code;
}
