/* One MCP session with a program on the host: messages from a relay's calls go to its stdin, and
 * those on its stdout go back as server-sent events. A process lies on its owner's list, and takes
 * itself off and frees itself when the program ends. */
#ifndef HOST_AGENT_MCP_PROCESS_H
#define HOST_AGENT_MCP_PROCESS_H

#include "host/agent/mcp/config.h"
#include "host/core/child.h"
#include "host/tunnels/socket.h"

#define MCP_EVENTS_HEADER "content-type: text/event-stream\r\n"

/* JSON-RPC's codes. */
enum { MCP_NO_SUCH_METHOD = -32601, MCP_INTERNAL_ERROR = -32603 };

struct mcp_process {
    struct list node;
    const struct mcp_server *server;
    char *session; /* its id */

    /* private */
    gw_loop *loop;
    struct tcp_socket stdio, errors, lifeline;
    struct ring input;       /* that the program has yet to read */
    uint64_t gate;           /* input from here on waits for the end of a replayed handshake */
    struct buf line;         /* of its output, so far */
    struct buf held;         /* events that have no stream to go on yet */
    struct buf last_words;   /* the end of its stderr */
    struct list streams;     /* newest first */
    bool takes_empty_events; /* its client does */
    uv_timer_t keep_alive;
};

gw_code mcp_process_start(gw_loop *loop, const struct mcp_server *server, const char *session,
                          struct mcp_process **process, gw_error *error);
/* Makes the handshake that the client once made with another process, with those `params` of
 * `initialize`. False if memory ran out. */
bool mcp_process_replay(struct mcp_process *process, struct json params);
/* Requests that it has not answered fail with `why`, as in "has ended". */
void mcp_process_end(struct mcp_process *process, const char *why);

/* Answers the call, whose body is this message. */
void mcp_process_post(struct mcp_process *process, struct relay_call *call, struct json message);

static inline bool mcp_is_request(struct json message)
{
    return json_is_set(json_get(message, "id")) && json_exists(json_get(message, "method"));
}

/* A client whose stream breaks would wait on for its response. An empty first event makes it ask
 * again, with the request's id as Last-Event-ID, so that it can be told the truth. `version` is the
 * protocol's, or NULL. */
bool mcp_takes_empty_events(const char *version);
void mcp_mark_stream(struct relay_call *call, const struct buf *id);

/* A whole answer: a JSON-RPC error for the request with this id. */
void mcp_refuse(struct relay_call *call, struct json id, int code, const char *text);

#endif
