#include "host/agent/mcp/proxy.h"

#include <stdlib.h>
#include <string.h>

#include "host/agent/mcp/process.h"

#define CALLS_MAX     256
#define PROCESSES_MAX 16 /* of each server; Codex has a session for each subagent */
#define PURPOSE       "mcp"
#define TARGET_START  "/mcp?server="

struct mcp_proxy {
    struct relay relay;
    const struct mcp_config *config;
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

static void begin_session(struct mcp_proxy *proxy, const struct mcp_server *server,
                          struct relay_call *call, struct json message)
{
    struct mcp_process *process;
    gw_error error;
    make_way(proxy, server);
    if (mcp_process_start(proxy->relay.loop, server, &process, &error)) {
        relay_refuse(call, 503, "%s was not started: %s", server->upstream.title, error.message);
        return;
    }
    list_prepend(&proxy->processes, &process->node);
    mcp_process_post(process, call, message);
}

static void serve_program(struct mcp_proxy *proxy, const struct mcp_server *server,
                          struct relay_call *call, struct json message)
{
    const char *session = relay_request_header(&call->request, "mcp-session-id");
    struct mcp_process *process = session ? find_process(proxy, server, session) : NULL;
    if (mcp_is_request(message) && json_is(json_get(message, "method"), "initialize")) {
        begin_session(proxy, server, call, message);
    } else if (!session && mcp_is_request(message)) {
        /* Such as server/discover, after which a client falls back on `initialize`. */
        mcp_refuse(call, json_get(message, "id"), MCP_NO_SUCH_METHOD, "begin with initialize");
    } else if (!process) {
        relay_refuse(call, session ? 404 : 400, "Session not found");
    } else if (call->request.is_post) {
        mcp_process_post(process, call, message);
    } else if (strcmp(call->request.method, "GET") == 0) {
        mcp_process_listen(process, call);
    } else {
        mcp_process_end(process, "was closed by its client");
        relay_answer(call, 200, "", NULL);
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
    loop_log(call->relay->loop, GW_LOG_WARNING,
             "the agent called the MCP server %.64s, which ran on an earlier host; give "
             "gw_agent_options.host_mcp_servers again",
             name);
    mcp_refuse(call, json_get(message, "id"), MCP_INTERNAL_ERROR,
               "this server runs on the user's machine, and is not running now");
}

/* The stream of a request has broken, and its client asks for the rest. */
static void serve_broken(struct relay_call *call, const char *last_event)
{
    struct json_doc doc = {0};
    struct json id = json_parse(&doc, last_event, strlen(last_event), 1);
    if (json_exists(id))
        mcp_refuse(call, id, MCP_INTERNAL_ERROR,
                   "the connection to the user's machine was lost during this call, so its outcome "
                   "is unknown");
    else
        relay_refuse(call, 400, "there was no such event");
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
    const char *last_event = relay_request_header(&call->request, "last-event-id");
    struct json_doc doc = {0};
    struct json message = json_parse(&doc, buf_text(&call->body), call->body.len, JSON_DEPTH_MAX);
    if (call->request.is_post && json_type(message) != JSON_OBJECT)
        relay_refuse(call, 400, "the body must be one JSON-RPC message");
    else if (last_event && !call->request.is_post)
        serve_broken(call, last_event);
    else if (server)
        serve_program(proxy, server, call, message);
    else
        serve_absent(call, name, message);
    json_doc_free(&doc);
}

/* ---- The proxy ---- */

gw_code mcp_proxy_start(gw_client *client, const char *session, struct json noted,
                        const struct mcp_config *config, struct mcp_proxy **proxy, gw_error *error)
{
    struct mcp_proxy *made = *proxy = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (struct mcp_proxy){
        .relay = {.purpose = PURPOSE, .api = &api, .serve = serve, .calls_max = CALLS_MAX},
        .config = config,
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

void mcp_proxy_put_servers(const struct mcp_proxy *proxy, struct buf *out)
{
    for (size_t i = 0; i < proxy->config->count; i++) {
        const char *name = proxy->config->servers[i].name;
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
}
