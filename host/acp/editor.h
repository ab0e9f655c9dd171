/* The editor, as those who write to it see it: JSON-RPC messages that are on their way there. It
 * owns its buffers; a zeroed one is ready, and `lines.failed` says that memory ran out. */
#ifndef HOST_ACP_EDITOR_H
#define HOST_ACP_EDITOR_H

#include <gangway.h>

#include "protocol/base/json.h"

enum rpc_error {
    RPC_NOT_JSON = -32700,
    RPC_BAD_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_BAD_PARAMS = -32602,
    RPC_FAILED = -32603,
    RPC_NOT_FOUND = -32002
};

struct editor {
    struct buf lines;
    struct buf message; /* the one being written */
    void (*reword)(char *message);
};

void editor_free(struct editor *editor);

/* Each begins a message, and gives the buffer in which to put the members of its result or params.
 * A call with a NULL `id` is a notification. */
struct buf *editor_begin_result(struct editor *editor, struct json id);
struct buf *editor_begin_call(struct editor *editor, const char *id, const char *method);
void editor_send(struct editor *editor);

void editor_refuse(struct editor *editor, struct json id, enum rpc_error code, const char *message);
/* The same with a failure of the library's. */
void editor_fail(struct editor *editor, struct json id, const gw_error *error);

#endif
