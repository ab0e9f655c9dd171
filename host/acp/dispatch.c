#include "host/acp/dispatch.h"

#include <string.h>

#define PROTOCOL_VERSION 1
#define SESSIONS_MAX     256
#define ORDERS_MAX       256 /* that wait for one session */

static const struct method methods[] = {
    {"session/new", session_create, OF_NEW_SESSION, false},
    {"session/list", list_sessions, OF_NEW_SESSION, false},
    {"session/load", session_load, OF_KEPT_SESSION, false},
    {"session/resume", session_resume, OF_KEPT_SESSION, false},
    {"session/set_mode", session_set_mode, OF_OPEN_SESSION, false},
    {"session/prompt", turn_begin, OF_OPEN_SESSION, true},
    {"session/close", session_close, OF_OPEN_SESSION, true},
};

static size_t length_of(const struct list *list)
{
    size_t count = 0;
    for (const struct list *node = list->next; node != list; node = node->next)
        count++;
    return count;
}

static const char *session_named_in(struct json message)
{
    return json_text_or(json_get(json_get(message, "params"), "sessionId"), "");
}

static struct acp_session *find_session(const struct list *sessions, const char *name)
{
    LIST_EACH (struct acp_session, session, sessions, link) {
        if (strcmp(session->name, name) == 0)
            return session;
    }
    return NULL;
}

/* ---- Requests ---- */

/* What the editor can do is not even read: the sandbox gets none of its files or terminals. */
static void initialize(struct acp_shared *shared, struct json id)
{
    static const char abilities[] =
        "\"loadSession\":true,\"promptCapabilities\":{\"image\":true,\"embeddedContext\":true},"
        "\"sessionCapabilities\":{\"list\":{},\"resume\":{},\"close\":{}}";
    struct buf *out = editor_begin_result(&shared->editor, id);
    json_put_u64(out, "protocolVersion", PROTOCOL_VERSION);
    json_open_object(out, "agentCapabilities");
    json_put_source(out, NULL, abilities, strlen(abilities));
    json_open_object(out, "mcpCapabilities");
    json_put_bool(out, "http", shared->runs_editors_servers);
    json_close_object(out);
    json_close_object(out);
    json_open_array(out, "authMethods");
    json_close_array(out);
    json_open_object(out, "agentInfo");
    json_put_text(out, "name", "gangway");
    json_put_text(out, "title", "Gangway");
    json_put_text(out, "version", gw_version());
    json_close_object(out);
    editor_send(&shared->editor);
}

static gw_code choose_session(struct acp_shared *shared, struct list *sessions,
                              const struct method *method, const char *name,
                              struct acp_session **session, gw_error *error)
{
    char made[sizeof NAME_PREFIX + NAME_DIGITS] = NAME_PREFIX;
    if (method->subject == OF_NEW_SESSION) {
        if (random_hex(made + strlen(NAME_PREFIX), NAME_DIGITS, error))
            return GW_ERR_IO;
        name = made;
    }
    if ((*session = find_session(sessions, name)))
        return length_of(&(*session)->orders) < ORDERS_MAX
                   ? GW_OK
                   : fail(error, GW_ERR_LIMIT, "%d requests wait for that session", ORDERS_MAX);
    if (method->subject == OF_OPEN_SESSION || !is_plain_name(name, SESSION_NAME_MAX))
        return fail(error, GW_ERR_NOT_FOUND, "there is no open session '%.80s'", name);
    if (length_of(sessions) == SESSIONS_MAX)
        return fail(error, GW_ERR_LIMIT, "%d sessions are open: close some", SESSIONS_MAX);
    if (!(*session = session_new(shared, name)))
        return fail_no_memory(error);
    list_append(sessions, &(*session)->link);
    return GW_OK;
}

static bool give_order(struct acp_session *session, const struct method *method,
                       struct json message)
{
    struct order *order = order_new(method, message);
    if (order)
        session_take(session, order);
    return order != NULL;
}

static bool take_request(struct acp_shared *shared, struct list *sessions, struct json message)
{
    struct json id = json_get(message, "id"), name = json_get(message, "method");
    const struct method *method = methods;
    while (method < methods + COUNT_OF(methods) && !json_is(name, method->name))
        method++;
    struct acp_session *session = NULL;
    gw_error error;
    if (json_is(name, "initialize")) {
        initialize(shared, id);
    } else if (method == methods + COUNT_OF(methods)) {
        fail(&error, GW_ERR_UNSUPPORTED, "there is no method %.80s", json_text(name));
        editor_refuse(&shared->editor, id, RPC_NO_METHOD, error.message);
    } else if (choose_session(shared, sessions, method, session_named_in(message), &session,
                              &error)) {
        editor_fail(&shared->editor, id, &error);
    } else {
        return (method->work != session_close || session_cancel(session)) &&
               give_order(session, method, message);
    }
    return true;
}

/* ---- What gets no answer ---- */

static bool take_notification(const struct list *sessions, struct json message)
{
    struct acp_session *session = find_session(sessions, session_named_in(message));
    return !session || !json_is(json_get(message, "method"), "session/cancel") ||
           session_cancel(session);
}

/* "cancelled" means that the turn is, and a denial would have the agent try something else. */
static bool take_response(const struct list *sessions, struct json message)
{
    static const struct method answer = {.work = question_answer};
    struct json outcome = json_get(json_get(json_get(message, "result"), "outcome"), "outcome");
    const char *id = json_text_or(json_get(message, "id"), "");
    LIST_EACH (struct acp_session, session, sessions, link) {
        if (question_close(session, id))
            return json_is(outcome, "cancelled") ? session_cancel(session)
                                                 : give_order(session, &answer, message);
    }
    return true;
}

static bool take_message(struct acp_shared *shared, struct list *sessions, struct json message)
{
    struct json id = json_get(message, "id"), method = json_get(message, "method");
    bool has_id = json_type(id) == JSON_STRING || json_type(id) == JSON_NUMBER;
    if (json_text(method) && has_id)
        return take_request(shared, sessions, message);
    if (json_text(method) && !json_is_set(id))
        return take_notification(sessions, message);
    if (json_exists(json_get(message, "result")) || json_exists(json_get(message, "error")))
        return take_response(sessions, message);
    editor_refuse(&shared->editor, has_id ? id : (struct json){0}, RPC_BAD_REQUEST,
                  "a request is one JSON object with a \"method\", and a string or a number for "
                  "its \"id\"");
    return true;
}

bool acp_dispatch(struct acp_shared *shared, struct list *sessions, const char *line, size_t len)
{
    struct json_doc doc = {0};
    struct json message = json_parse(&doc, line, len, JSON_DEPTH_MAX);
    bool has_memory = doc.error != json_no_memory;
    if (json_exists(message)) {
        has_memory = take_message(shared, sessions, message);
    } else {
        gw_error error;
        fail(&error, GW_ERR_INVALID, "the line is not JSON: %s at byte %zu", doc.error,
             doc.error_at);
        editor_refuse(&shared->editor, message, RPC_NOT_JSON, error.message);
    }
    json_doc_free(&doc);
    return has_memory;
}
