#include "host/project/file.h"

#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"

#define FORMAT_VERSION   1
#define HEADER_USUAL_MAX (16 * KIB)

void project_file_id(const struct buf *key, char id[PROJECT_FILE_ID_SIZE])
{
    uint8_t digest[SHA256_LEN];
    sha256_of(buf_text(key), key->len, digest);
    hex_encode(digest, PROJECT_FILE_ID_SIZE / 2, id);
}

struct memory {
    struct channel channel;
    struct buf *bytes;
    size_t read;
};

static size_t read_bytes(struct channel *channel, void *out, size_t size)
{
    struct memory *file = CONTAINER_OF(channel, struct memory, channel);
    size = min_u64(size, file->bytes->len - file->read);
    memcpy(out, file->bytes->data + file->read, size);
    file->read += size;
    return size;
}

static bool add_bytes(struct channel *channel, const void *data, size_t len)
{
    return buf_add(CONTAINER_OF(channel, struct memory, channel)->bytes, data, len);
}

static const struct channel_ops memory_ops = {.receive = read_bytes, .send = add_bytes};

/* ---- Writing ---- */

static bool encode_list(struct channel *channel, const struct manifest *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (!entry_write(channel, manifest_at(list, i)))
            return false;
    return channel_write_end(channel);
}

gw_code project_file_encode(const struct buf *members, const struct manifest *lists, size_t count,
                            struct buf *bytes, gw_error *error)
{
    struct memory file = {.channel.ops = &memory_ops, .bytes = bytes};
    struct buf header = {.failed = members->failed};
    bool ok = buf_printf(&header, "{\"version\":%d%s%s}", FORMAT_VERSION,
                         members->len > 0 ? "," : "", buf_text(members)) &&
              channel_write_data(&file.channel, header.data, header.len) &&
              channel_write_end(&file.channel);
    for (size_t i = 0; ok && i < count; i++)
        ok = encode_list(&file.channel, &lists[i]);
    ok = ok && channel_flush(&file.channel);
    channel_free(&file.channel);
    buf_free(&header);
    return ok ? GW_OK : fail_no_memory(error);
}

gw_code project_file_save(gw_view *view, const char *path, uint32_t flags,
                          const struct buf *members, const struct manifest *lists, size_t count,
                          gw_error *error)
{
    struct buf bytes = {0};
    gw_write_options options = {.size = sizeof options, .flags = flags};
    gw_code code = project_file_encode(members, lists, count, &bytes, error);
    if (!code)
        code = gw_file_write(view, path, &options, bytes.data, bytes.len, error);
    buf_free(&bytes);
    return code;
}

/* ---- Reading ---- */

static bool decode_header(struct channel *channel, struct project_file *record)
{
    struct buf *text = &record->text;
    struct piece piece;
    text->max = MESSAGE_MAX;
    while (channel_read(channel, PIECE_DATA, &piece) && piece.kind == PIECE_DATA)
        buf_add(text, piece.data, piece.len);
    record->header = json_parse(&record->doc, buf_text(text), text->len, MESSAGE_DEPTH_MAX);
    return json_u64_or(json_get(record->header, "version"), 0) == FORMAT_VERSION;
}

static bool decode_list(struct channel *channel, struct manifest *list)
{
    for (struct entry entry; entry_read(channel, &entry);) {
        if (!entry.path)
            return true;
        if (is_in_git(entry.path))
            continue;
        if (!manifest_precedes(list, entry.path) ||
            !manifest_add_step(list, &entry, entry.action, &channel->fault))
            break;
    }
    return false;
}

/* Reads no further than `length`, unless that is 0. */
static gw_code load(gw_view *view, const char *path, uint64_t length, struct project_file *record,
                    struct manifest *lists, size_t count, gw_error *error)
{
    const gw_read_options options = {.size = sizeof options, .length = length};
    struct buf bytes = {0};
    struct memory file = {.channel.ops = &memory_ops, .bytes = &bytes};
    gw_code code = gw_file_read(view, path, &options, &bytes.data, &bytes.len, error);
    bool ok = !code && decode_header(&file.channel, record) && !fault_is_set(&file.channel.fault);
    for (size_t i = 0; ok && i < count; i++)
        ok = decode_list(&file.channel, &lists[i]);
    channel_free(&file.channel);
    buf_free(&bytes);
    return ok || code ? code : project_file_damaged(path, error);
}

gw_code project_file_load(gw_view *view, const char *path, struct project_file *record,
                          struct manifest *lists, size_t count, gw_error *error)
{
    gw_code code = load(view, path, count ? 0 : HEADER_USUAL_MAX, record, lists, count, error);
    if (count || code != GW_ERR_UNSUPPORTED)
        return code;
    buf_clear(&record->text);
    return load(view, path, 0, record, lists, count, error);
}

void project_file_free(struct project_file *record)
{
    json_doc_free(&record->doc);
    buf_free(&record->text);
}

gw_code project_file_damaged(const char *path, gw_error *error)
{
    return fail(error, GW_ERR_UNSUPPORTED,
                "%s is damaged or from a later release; `gangway cp -r` still gets the files",
                path);
}

gw_code project_file_time(gw_view *view, const char *path, uint64_t *time, gw_error *error)
{
    gw_file_info *info;
    gw_code code = gw_file_stat(view, path, 0, &info, error);
    *time = info ? (uint64_t)info->mtime * 1000000000 + info->mtime_ns : 0;
    gw_file_info_free(info);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}
