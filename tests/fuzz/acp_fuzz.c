/* The input is lines that an editor sends to the ACP agent, which has the session "s" open and no
 * sandbox. Whatever we write must be JSON, and no request may be lost. Each line also stands for
 * what a sandbox could say: a text, which must read the same however it is cut, a path, a plan, and
 * the places of a call. */
#include "host/acp/content.h"
#include "host/acp/dispatch.h"
#include "host/acp/servers.h"
#include "tests/fuzz/fuzz.h"

static const struct path_map outward = {"/work/app", "/home/me/my app"};

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker chose this name. */
gw_code __wrap_gw_client_ready(gw_client *client, int timeout_ms, gw_error *error)
{
    (void)client, (void)timeout_ms, (void)error;
    return GW_OK;
}

static void check_order(const struct order *order)
{
    struct content content = {0};
    gw_error error;
    if (content_read(&content, json_get(order->params, "prompt"), outward, &error))
        REQUIRE(is_safe_to_print(error.message));
    else
        REQUIRE(strlen(buf_text(&content.text)) == content.text.len);
    content_free(&content);

    struct buf servers = {0};
    servers_merge("{\"own\":{}}", json_get(order->params, "mcpServers"), "/", &servers);
    REQUIRE(is_json(servers.data, servers.len));
    buf_free(&servers);
}

static size_t count_waiting(const struct list *sessions)
{
    size_t count = 0;
    LIST_EACH (struct acp_session, session, sessions, link) {
        LIST_EACH (struct order, order, &session->orders, link)
            count += order->method->name != NULL;
    }
    return count;
}

static void check_message(struct acp_shared *shared, struct list *sessions, const struct buf *line)
{
    struct json_doc doc = {0};
    struct json message = json_parse(&doc, buf_text(line), line->len, JSON_DEPTH_MAX);
    size_t said = shared->editor.lines.len, waiting = count_waiting(sessions);
    REQUIRE(acp_dispatch(shared, sessions, buf_text(line), line->len));
    if (json_text(json_get(message, "method")) && json_is_set(json_get(message, "id")))
        REQUIRE(shared->editor.lines.len > said || count_waiting(sessions) > waiting);
    json_doc_free(&doc);
}

static void check_paths(const struct buf *line)
{
    struct buf whole = {0}, pieces = {0}, unsent = {0};
    map_text(outward, buf_text(line), line->len, &whole);
    uint64_t seed = line->len;
    char before = '\0';
    struct buf ended = {0};
    buf_add(&ended, buf_text(line), line->len);
    buf_add_text(&ended, "\n\n"); /* so that nothing is held back at the end */
    for (struct input rest = {(const uint8_t *)ended.data, ended.len}; rest.len;) {
        struct input piece = take_some(&rest, &seed);
        buf_add(&unsent, piece.data, piece.len);
        size_t taken = map_piece(outward, before, unsent.data, unsent.len, &pieces);
        if (taken)
            before = unsent.data[taken - 1];
        buf_drop_front(&unsent, taken);
    }
    buf_add_text(&whole, "\n\n");
    REQUIRE(same_bytes(whole.data, whole.len, pieces.data, pieces.len));

    buf_clear(&whole);
    if (map_path(outward, buf_text(line), &whole) && buf_add_char(&whole, '/'))
        REQUIRE(strstr(whole.data, "/home/me/my app/") == whole.data &&
                !strstr(whole.data, "/../"));
    buf_free(&whole);
    buf_free(&pieces);
    buf_free(&unsent);
    buf_free(&ended);
}

static void tell_as_events(struct updates *updates, const struct buf *line)
{
    const char *text = buf_text(line), *json = is_json(text, line->len) ? text : "{}";
    gw_event event = {.call_id = "c", .name = "Edit", .kind = "edit", .summary = text};
    event.text = text, event.text_len = line->len, event.json = event.locations = json;
    static const gw_event_type types[] = {GW_EVENT_TURN_START,  GW_EVENT_TEXT, GW_EVENT_TOOL_CALL,
                                          GW_EVENT_TOOL_RESULT, GW_EVENT_PLAN, GW_EVENT_WARNING};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        event.type = types[i];
        event.failed = line->len % 2;
        update_with(updates, &event);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct acp_shared shared = {0};
    struct list sessions;
    struct acp_session *open = session_new(&shared, "s");
    REQUIRE(open);
    open->is_open = true;
    open->updates.outward = outward;
    list_init(&sessions);
    list_append(&sessions, &open->link);
    question_ask(open, &(gw_event){.id = "s.1:1", .name = "Bash", .json = "{}"});

    for (struct input input = {data, len}; input.len;) {
        struct input piece = take_until(&input, '\n');
        struct buf line = {0};
        buf_add(&line, piece.data, piece.len);
        check_message(&shared, &sessions, &line);
        check_paths(&line);
        tell_as_events(&open->updates, &line);
        buf_free(&line);
    }
    LIST_EACH (struct acp_session, session, &sessions, link) {
        LIST_EACH (struct order, order, &session->orders, link)
            check_order(order);
        session_free(session);
    }
    const struct buf *lines = &shared.editor.lines;
    for (struct input rest = {(const uint8_t *)lines->data, lines->len}; rest.len;) {
        struct input message = take_until(&rest, '\n');
        REQUIRE(is_json((const char *)message.data, message.len));
    }
    editor_free(&shared.editor);
    return 0;
}
