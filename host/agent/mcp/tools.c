#include "host/agent/mcp/tools.h"

#include <stdlib.h>

#include "host/agent/drivers/shared/lines.h"
#include "host/agent/mcp/process.h"

#define INPUT_MAX (2 * MIB) /* so that a call fits in one message to the bridge */

struct waiting_call {
    struct answerer answerer;
    struct list node;
    struct relay_call *call;
    char name[NONCE_LEN + 1];
    struct buf id; /* of the request, as JSON */
};

/* Frees `result`. */
static void end_with_result(struct relay_call *call, const struct buf *id, struct buf *result)
{
    struct buf event = {.failed = id->failed || result->failed};
    buf_printf(&event, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":%s}\n\n", buf_text(id),
               buf_text(result));
    buf_free(result);
    relay_end(call, !event.failed && relay_write(call, event.data, event.len));
    buf_free(&event);
}

/* ---- Calls ---- */

static void on_room(struct answerer *answerer)
{
    (void)answerer;
}

static void release(struct answerer *answerer)
{
    struct waiting_call *waiting = CONTAINER_OF(answerer, struct waiting_call, answerer);
    list_remove(&waiting->node);
    buf_free(&waiting->id);
    free(waiting);
}

static const char *hand_on(struct mcp_tools *tools, const char *name, struct json params)
{
    struct buf line = {0};
    rpc_notification(&line, HOST_CALL_METHOD);
    json_put_text(&line, "call", name);
    json_put_value(&line, "name", json_get(params, "name"));
    json_put_value(&line, "arguments", json_get(params, "arguments"));
    line_end(&line);
    return tools->hand_on(tools, &line);
}

static void begin_call(struct mcp_tools *tools, struct relay_call *call, struct json request)
{
    struct waiting_call *waiting = calloc(1, sizeof *waiting);
    const char *objection = call->body.len > INPUT_MAX
                                ? "the input of a host tool may be at most 2 MiB"
                            : !waiting || random_hex(waiting->name, NONCE_LEN, NULL)
                                ? "the host is short of memory"
                                : hand_on(tools, waiting->name, json_get(request, "params"));
    if (objection) {
        free(waiting);
        mcp_refuse(call, json_get(request, "id"), MCP_INTERNAL_ERROR, objection);
        return;
    }
    waiting->answerer = (struct answerer){on_room, release};
    waiting->call = call;
    call->answerer = &waiting->answerer;
    list_append(&tools->waiting, &waiting->node);
    json_put_value(&waiting->id, NULL, json_get(request, "id"));
    relay_begin(call, 200, MCP_EVENTS_HEADER);
    const char *version = relay_request_header(&call->request, "mcp-protocol-version");
    if (mcp_takes_empty_events(version))
        mcp_mark_stream(call, &waiting->id);
}

void mcp_tools_answer(struct mcp_tools *tools, const struct buf *params)
{
    struct json_doc doc = {0};
    struct json answer = json_parse(&doc, buf_text(params), params->len, JSON_DEPTH_MAX);
    LIST_EACH (struct waiting_call, waiting, &tools->waiting, node) {
        if (!json_is(json_get(answer, "call"), waiting->name))
            continue;
        struct buf result = {0};
        json_put_value(&result, NULL, json_get(answer, "result"));
        end_with_result(waiting->call, &waiting->id, &result);
    }
    json_doc_free(&doc);
}

void mcp_tools_abandon(struct mcp_tools *tools)
{
    LIST_EACH (struct waiting_call, waiting, &tools->waiting, node) {
        struct buf result = {0};
        buf_add_text(&result, "{\"isError\":true,\"content\":[{\"type\":\"text\","
                              "\"text\":\"The turn ended first.\"}]}");
        end_with_result(waiting->call, &waiting->id, &result);
    }
}

/* ---- The rest ---- */

void mcp_tools_serve(struct mcp_tools *tools, struct relay_call *call, struct json message)
{
    struct json method = json_get(message, "method");
    if (!mcp_is_request(message)) {
        relay_answer(call, 202, "", NULL);
    } else if (json_is(method, "tools/call")) {
        begin_call(tools, call, message);
    } else if (json_is(method, "initialize") || json_is(method, "tools/list") ||
               json_is(method, "ping")) {
        struct buf id = {0}, result = {0};
        json_put_value(&id, NULL, json_get(message, "id"));
        json_open_object(&result, NULL);
        put_mcp_result(&result, message, tools->list, NULL);
        json_close_object(&result);
        relay_begin(call, 200, MCP_EVENTS_HEADER);
        end_with_result(call, &id, &result);
        buf_free(&id);
    } else {
        mcp_refuse(call, json_get(message, "id"), MCP_NO_SUCH_METHOD, "it has only tools");
    }
}
