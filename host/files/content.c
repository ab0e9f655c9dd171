/* Reading and writing one file, as a stream or all at once. */
#include <stdlib.h>

#include "host/link/file_op.h"

#define READ_MAX_DEFAULT (256 * MIB)

/* ---- Reading ---- */

struct gw_reader {
    struct file_op op;
    bool ended;
};

static void put_unless_zero(struct buf *members, const char *key, uint64_t value)
{
    if (value != 0)
        json_put_u64(members, key, value);
}

gw_code gw_reader_open(gw_view *view, const char *path, const gw_read_options *options,
                       gw_reader **reader, gw_error *error)
{
    gw_read_options range;
    *reader = NULL;
    gw_code code = options_read(&range, sizeof range, options, error);
    if (code || (code = loop_admit(view->client->loop, NULL, error)))
        return code;
    gw_reader *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);

    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    put_unless_zero(&members, "offset", range.offset);
    put_unless_zero(&members, "length", range.length);
    put_unless_zero(&members, "line", range.first_line);
    put_unless_zero(&members, "lines", range.line_count);
    file_op_init(&made->op, view->client);
    code = file_op_start(&made->op, "fs.read", &members, FILE_OP_RECEIVES, error);
    if (!code)
        *reader = made;
    else
        gw_reader_close(made);
    return code;
}

gw_code gw_reader_next(gw_reader *reader, const void **data, size_t *len, int timeout_ms,
                       gw_error *error)
{
    struct file_op *op = &reader->op;
    struct piece piece = {0};
    *data = NULL;
    *len = 0;
    if (loop_admit(op->client->loop, reader, error))
        return GW_ERR_INVALID;
    if (!reader->ended &&
        !(file_op_allow(op, timeout_ms) && channel_read(&op->channel, PIECE_DATA, &piece)))
        return file_op_explain(op, error);
    reader->ended = piece.kind != PIECE_DATA;
    if (reader->ended)
        return GW_END;
    *data = piece.data;
    *len = piece.len;
    return GW_OK;
}

void gw_reader_close(gw_reader *reader)
{
    if (!reader || !loop_may_free(reader->op.client->loop, reader))
        return;
    file_op_close(&reader->op);
    free(reader);
}

static gw_code read_into(gw_reader *reader, struct buf *content, const char *path, gw_error *error)
{
    const void *data;
    size_t len;
    gw_code code;
    while (!(code = gw_reader_next(reader, &data, &len, GW_FOREVER, error))) {
        if (len > content->max - content->len)
            return fail(error, GW_ERR_LIMIT,
                        "%s is larger than %zu bytes; read a range, or use gw_reader_open()", path,
                        content->max);
        if (!buf_add(content, data, len))
            return fail_no_memory(error);
    }
    return code == GW_END ? GW_OK : code;
}

gw_code gw_file_read(gw_view *view, const char *path, const gw_read_options *options, char **data,
                     size_t *len, gw_error *error)
{
    gw_read_options limits;
    gw_reader *reader = NULL;
    *data = NULL;
    gw_code code = options_read(&limits, sizeof limits, options, error);
    if (!code)
        code = gw_reader_open(view, path, options, &reader, error);
    if (!reader)
        return code;
    struct buf content = {.max = limits.max_size ? min_u64(limits.max_size, SIZE_MAX / 2)
                                                 : READ_MAX_DEFAULT};
    code = read_into(reader, &content, path, error);
    gw_reader_close(reader);
    if (len)
        *len = !code ? content.len : 0;
    if (!code && !(*data = buf_take(&content)))
        code = fail_no_memory(error);
    buf_free(&content);
    return code;
}

/* ---- Writing ---- */

struct gw_writer {
    struct file_op op;
    enum { WRITER_OPEN, WRITER_ENDED, WRITER_BROKEN } state;
};

gw_code gw_writer_open(gw_view *view, const char *path, const gw_write_options *options,
                       gw_writer **writer, gw_error *error)
{
    gw_write_options how;
    *writer = NULL;
    gw_code code = options_read(&how, sizeof how, options, error);
    if (code || (code = loop_admit(view->client->loop, NULL, error)))
        return code;
    gw_writer *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);

    struct buf members = {0};
    json_put_bytes_text(&members, "path", path);
    put_unless_zero(&members, "mode", how.mode);
    json_put_bool(&members, "append", how.flags & GW_WRITE_APPEND);
    json_put_bool(&members, "exclusive", how.flags & GW_WRITE_EXCLUSIVE);
    file_op_init(&made->op, view->client);
    code = file_op_start(&made->op, "fs.write", &members, FILE_OP_SENDS, error);
    if (!code)
        *writer = made;
    else
        gw_writer_close(made);
    return code;
}

gw_code gw_writer_write(gw_writer *writer, const void *data, size_t len, gw_error *error)
{
    struct file_op *op = &writer->op;
    if (loop_admit(op->client->loop, writer, error))
        return GW_ERR_INVALID;
    if (writer->state == WRITER_ENDED)
        return fail(error, GW_ERR_CLOSED, "the writer has been committed, and takes no more");
    if (writer->state == WRITER_OPEN && channel_write_data(&op->channel, data, len) &&
        channel_flush(&op->channel))
        return GW_OK;
    writer->state = WRITER_BROKEN;
    return file_op_explain(op, error);
}

size_t gw_writer_room(const gw_writer *writer)
{
    return file_op_room(&writer->op);
}

gw_code gw_writer_commit(gw_writer *writer, int timeout_ms, gw_error *error)
{
    struct file_op *op = &writer->op;
    if (loop_admit(op->client->loop, writer, error))
        return GW_ERR_INVALID;
    if (writer->state == WRITER_OPEN)
        writer->state = channel_write_end(&op->channel) ? WRITER_ENDED : WRITER_BROKEN;
    if (writer->state == WRITER_ENDED && file_op_allow(op, timeout_ms) && file_op_finish(op))
        return GW_OK;
    return file_op_explain(op, error);
}

void gw_writer_close(gw_writer *writer)
{
    if (!writer || !loop_may_free(writer->op.client->loop, writer))
        return;
    file_op_close(&writer->op);
    free(writer);
}

gw_code gw_file_write(gw_view *view, const char *path, const gw_write_options *options,
                      const void *data, size_t len, gw_error *error)
{
    gw_writer *writer;
    gw_code code = gw_writer_open(view, path, options, &writer, error);
    if (writer && !(code = gw_writer_write(writer, data, len, error)))
        code = gw_writer_commit(writer, GW_FOREVER, error);
    gw_writer_close(writer);
    return code;
}
