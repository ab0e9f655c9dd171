#include "host/acp/editor.h"

void editor_free(struct editor *editor)
{
    buf_free(&editor->lines);
    buf_free(&editor->message);
}

static struct buf *begin_message(struct editor *editor)
{
    buf_clear(&editor->message);
    json_open_object(&editor->message, NULL);
    json_put_text(&editor->message, "jsonrpc", "2.0");
    return &editor->message;
}

static struct buf *begin_response(struct editor *editor, struct json id, const char *key)
{
    struct buf *out = begin_message(editor);
    if (json_exists(id))
        json_put_value(out, "id", id);
    else
        json_put_null(out, "id");
    json_open_object(out, key);
    return out;
}

struct buf *editor_begin_result(struct editor *editor, struct json id)
{
    return begin_response(editor, id, "result");
}

struct buf *editor_begin_call(struct editor *editor, const char *id, const char *method)
{
    struct buf *out = begin_message(editor);
    json_put_text(out, "id", id);
    json_put_text(out, "method", method);
    json_open_object(out, "params");
    return out;
}

void editor_send(struct editor *editor)
{
    struct buf *message = &editor->message;
    json_close_object(message);
    json_close_object(message);
    editor->lines.failed |= !buf_add_char(message, '\n');
    buf_add(&editor->lines, message->data, message->len);
}

void editor_refuse(struct editor *editor, struct json id, enum rpc_error code, const char *message)
{
    struct buf *out = begin_response(editor, id, "error");
    json_put_i64(out, "code", code);
    json_put_text(out, "message", message);
    editor_send(editor);
}

/* ACP's code for a missing login would have the editor offer one, and there is none to offer. */
void editor_fail(struct editor *editor, struct json id, const gw_error *error)
{
    gw_error worded = *error;
    if (editor->reword)
        editor->reword(worded.message);
    editor_refuse(editor, id,
                  error->code == GW_ERR_INVALID     ? RPC_BAD_PARAMS
                  : error->code == GW_ERR_NOT_FOUND ? RPC_NOT_FOUND
                                                    : RPC_FAILED,
                  worded.message);
}
