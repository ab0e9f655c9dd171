#include "host/agent/mcp/proxy.h"

#include <stdlib.h>
#include <string.h>

#include "host/agent/mcp/process.h"
#include "host/core/text.h"
#include "protocol/base/encoding.h"

#define CALLS_MAX      256
#define PROCESSES_MAX  16 /* of each server; Codex has a session for each subagent */
#define SESSION_DIGITS 32
#define PARAMS_MAX     (4 * KIB)
#define PURPOSE        "mcp"
#define TARGET_START   "/mcp?server="

struct mcp_proxy {
    struct relay relay;
    const struct mcp_config *config;
    struct mcp_tools *tools;
    struct list processes; /* the one that was used last comes first */
};

static const char *const routes[] = {"POST /mcp", "GET /mcp", "DELETE /mcp", NULL};
static const char *const parameters[] = {"server=", NULL};
static const char *const headers[] = {"mcp-", "last-event-id", NULL};
static const struct relay_api api = {"", routes, parameters, headers};

/* ---- Sessions with programs ---- */

static struct mcp_process *find_process(struct mcp_proxy *proxy, const struct mcp_server *server,
                                        const char *session)
{
    LIST_EACH (struct mcp_process, process, &proxy->processes, node) {
        if (process->server == server && strcmp(process->session, session) == 0) {
            list_remove(&process->node);
            list_prepend(&proxy->processes, &process->node);
            return process;
        }
    }
    return NULL;
}

/* A client need not say when it is done with a session. */
static void make_way(struct mcp_proxy *proxy, const struct mcp_server *server)
{
    size_t count = 0;
    LIST_EACH (struct mcp_process, process, &proxy->processes, node) {
        if (process->server == server && ++count == PROCESSES_MAX)
            mcp_process_end(process, "was stopped to make way for a newer session");
    }
}

/* NULL if the call has been refused. */
static struct mcp_process *start_process(struct mcp_proxy *proxy, const struct mcp_server *server,
                                         const char *session, struct relay_call *call)
{
    struct mcp_process *process;
    gw_error error;
    make_way(proxy, server);
    if (mcp_process_start(proxy->relay.loop, server, session, &process, &error))
        relay_refuse(call, 503, "%s was not started: %s", server->upstream.title, error.message);
    else
        list_prepend(&proxy->processes, &process->node);
    return process;
}

/* A session's id is random digits, and then the parameters of its `initialize` in base64. */
static void begin_session(struct mcp_proxy *proxy, const struct mcp_server *server,
                          struct relay_call *call, struct json message)
{
    char digits[SESSION_DIGITS + 1] = "";
    struct buf session = {0};
    size_t len = 0;
    const char *params = json_source(json_get(message, "params"), &len);
    struct mcp_process *process;
    if (random_hex(digits, SESSION_DIGITS, NULL) || !buf_add_text(&session, digits) ||
        (params && len <= PARAMS_MAX && !base64_encode(&session, params, len)))
        relay_refuse_for_memory(call);
    else if ((process = start_process(proxy, server, session.data, call)))
        mcp_process_post(process, call, message);
    buf_free(&session);
}

/* A client that is told to begin anew takes that for a fault, and after a few gives the server up.
 */
static void revive_session(struct mcp_proxy *proxy, const struct mcp_server *server,
                           const char *session, struct relay_call *call, struct json message)
{
    const char *encoded = session + strnlen(session, SESSION_DIGITS);
    char text[2 * PARAMS_MAX];
    size_t len = 0;
    bool is_decoded =
        strlen(encoded) <= sizeof text && base64_decode(encoded, strlen(encoded), text, &len);
    struct json_doc doc = {0};
    struct json params =
        json_parse(&doc, is_decoded ? text : "", is_decoded ? len : 0, JSON_DEPTH_MAX);
    struct mcp_process *process = NULL;
    if (json_exists(params))
        process = start_process(proxy, server, session, call);
    else
        relay_refuse(call, 404, "Session not found");
    if (process && mcp_process_replay(process, params)) {
        mcp_process_post(process, call, message);
    } else if (process) {
        mcp_process_end(process, "");
        relay_refuse_for_memory(call);
    }
    json_doc_free(&doc);
}

static void serve_program(struct mcp_proxy *proxy, const struct mcp_server *server,
                          struct relay_call *call, struct json message)
{
    const char *session = relay_request_header(&call->request, "mcp-session-id");
    struct mcp_process *process = session ? find_process(proxy, server, session) : NULL;
    if (!call->request.is_post) {
        if (process)
            mcp_process_end(process, "was closed by its client");
        relay_answer(call, 200, "", NULL);
    } else if (mcp_is_request(message) && json_is(json_get(message, "method"), "initialize")) {
        begin_session(proxy, server, call, message);
    } else if (process) {
        mcp_process_post(process, call, message);
    } else if (!mcp_is_request(message)) {
        relay_answer(call, 202, "", NULL); /* it was for a process that has ended */
    } else if (session) {
        revive_session(proxy, server, session, call, message);
    } else {
        /* Such as server/discover, after which a client falls back on `initialize`. */
        mcp_refuse(call, json_get(message, "id"), MCP_NO_SUCH_METHOD, "begin with initialize");
    }
}

/* ---- Calls ---- */

/* The CLI's session is left as it is, for a later host that has the server. */
static void serve_absent(struct relay_call *call, const char *name, struct json message)
{
    if (!mcp_is_request(message)) {
        relay_answer(call, call->request.is_post ? 202 : 405, "", NULL);
        return;
    }
    loop_log(
        call->relay->loop, GW_LOG_WARNING,
        "the agent called the MCP server %.64s, which an earlier controller ran; give %s again",
        name,
        strcmp(name, HOST_TOOLS_SERVER) == 0 ? "its host tools"
                                             : "gw_agent_options.host_mcp_servers");
    mcp_refuse(call, json_get(message, "id"), MCP_INTERNAL_ERROR,
               "this server runs on the user's machine, and is not running now");
}

/* A client may ask for the rest of a request's stream that has broken. It gets no standing stream:
 * that would break between commands, and Claude Code then gives the server up. */
static void serve_get(struct relay_call *call)
{
    const char *last_event = text_or(relay_request_header(&call->request, "last-event-id"), "");
    struct json_doc doc = {0};
    struct json id = json_parse(&doc, last_event, strlen(last_event), 1);
    if (json_exists(id))
        mcp_refuse(call, id, MCP_INTERNAL_ERROR,
                   "the connection to the user's machine was lost during this call, so its outcome "
                   "is unknown");
    else
        relay_answer(call, 405, "", NULL);
    json_doc_free(&doc);
}

static void serve(struct relay_call *call)
{
    struct mcp_proxy *proxy = CONTAINER_OF(call->relay, struct mcp_proxy, relay);
    const char *equals = strchr(call->request.target, '='), *name = equals ? equals + 1 : "";
    const struct mcp_server *server = mcp_server_named(proxy->config, name);
    if (server && server->url) {
        upstream_call(&server->upstream, call, server->url, "");
        return;
    }
    struct json_doc doc = {0};
    struct json message = json_parse(&doc, buf_text(&call->body), call->body.len, JSON_DEPTH_MAX);
    if (call->request.is_post && json_type(message) != JSON_OBJECT)
        relay_refuse(call, 400, "the body must be one JSON-RPC message");
    else if (strcmp(call->request.method, "GET") == 0)
        serve_get(call);
    else if (server)
        serve_program(proxy, server, call, message);
    else if (proxy->tools->list && strcmp(name, HOST_TOOLS_SERVER) == 0)
        mcp_tools_serve(proxy->tools, call, message);
    else
        serve_absent(call, name, message);
    json_doc_free(&doc);
}

/* ---- The proxy ---- */

gw_code mcp_proxy_start(gw_client *client, const char *session, struct json noted,
                        const struct mcp_config *config, struct mcp_tools *tools,
                        struct mcp_proxy **proxy, gw_error *error)
{
    struct mcp_proxy *made = *proxy = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (struct mcp_proxy){
        .relay = {.purpose = PURPOSE, .api = &api, .serve = serve, .calls_max = CALLS_MAX},
        .config = config,
        .tools = tools,
    };
    list_init(&made->processes);
    gw_code code = relay_open(&made->relay, client, session, noted, error);
    if (code) {
        free(made);
        *proxy = NULL;
    }
    return code;
}

void mcp_proxy_stop(struct mcp_proxy *proxy)
{
    if (!proxy)
        return;
    relay_close(&proxy->relay);
    LIST_EACH (struct mcp_process, process, &proxy->processes, node)
        mcp_process_end(process, "was stopped");
    free(proxy);
}

bool mcp_proxy_is_among(struct json noted)
{
    return json_exists(json_get(noted, PURPOSE));
}

const struct relay *mcp_proxy_relay(const struct mcp_proxy *proxy)
{
    return &proxy->relay;
}

static void put_server(const struct mcp_proxy *proxy, const char *name, struct buf *out)
{
    struct buf url = {0}, key = {0};
    buf_printf(&url, "http://127.0.0.1:%u" TARGET_START "%s", proxy->relay.port, name);
    buf_printf(&key, "Bearer %s", proxy->relay.dummy_key);
    json_open_object(out, name);
    json_put_text(out, "url", buf_text(&url));
    json_open_object(out, "headers");
    json_put_text(out, "Authorization", buf_text(&key));
    json_close_object(out);
    json_close_object(out);
    out->failed |= url.failed || key.failed;
    buf_free(&url);
    buf_free(&key);
}

void mcp_proxy_put_servers(const struct mcp_proxy *proxy, struct buf *out)
{
    for (size_t i = 0; i < proxy->config->count; i++)
        put_server(proxy, proxy->config->servers[i].name, out);
    if (proxy->tools->list)
        put_server(proxy, HOST_TOOLS_SERVER, out);
}
