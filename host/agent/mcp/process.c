#include "host/agent/mcp/process.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"

#define EMPTY_EVENTS_SINCE "2025-11-25" /* a version of the protocol */
#define REPLAY_ID          "gangway-replay"
#define MESSAGE_LEN_MAX    RELAY_BODY_MAX
#define HELD_MAX           MIB
#define LAST_WORDS_MAX     600
#define KEEP_ALIVE_MS      (20 * SECOND_MS) /* HTTP clients give up on a silent answer */

/* A request, which is answered with events. The last is its response. */
struct event_stream {
    struct answerer answerer;
    struct list node;
    struct relay_call *call;
    struct mcp_process *process;
    struct buf id;   /* of the request, as put_id() has it */
    bool is_opening; /* it answers `initialize`, and a client expects nothing else there */
};

/* ---- Messages ---- */

/* A server may write a string with other escapes than its client did. */
static void put_id(struct buf *out, struct json id)
{
    if (json_text(id))
        json_put_text(out, NULL, json_text(id));
    else
        json_put_value(out, NULL, id);
}

static bool send_event(struct relay_call *call, const struct buf *message)
{
    return !message->failed && relay_write(call, "data: ", strlen("data: ")) &&
           relay_write(call, message->data, message->len) &&
           relay_write(call, "\n\n", strlen("\n\n"));
}

static void end_with_error(struct relay_call *call, const struct buf *id, int code,
                           const char *text)
{
    struct buf message = {.failed = id->failed};
    buf_printf(&message, "{\"jsonrpc\":\"2.0\",\"id\":%s", buf_text(id));
    json_open_object(&message, "error");
    json_put_i64(&message, "code", code);
    json_put_text(&message, "message", text);
    json_close_object(&message);
    json_close_object(&message);
    relay_end(call, send_event(call, &message));
    buf_free(&message);
}

void mcp_refuse(struct relay_call *call, struct json id, int code, const char *text)
{
    struct buf written = {0};
    put_id(&written, id);
    relay_begin(call, 200, MCP_EVENTS_HEADER);
    end_with_error(call, &written, code, text);
    buf_free(&written);
}

/* ---- Streams ---- */

static size_t writable_len(const struct mcp_process *process)
{
    return min_u64(ring_len(&process->input), excess(process->gate, process->input.start));
}

/* The program's output waits for the slowest stream, as it would for a client on a pipe. */
static void watch_stdio(struct mcp_process *process)
{
    bool has_room = true;
    LIST_EACH (struct event_stream, stream, &process->streams, node)
        has_room = has_room && relay_has_room(stream->call);
    tcp_want(&process->stdio, has_room, writable_len(process) > 0);
}

static void on_room(struct answerer *answerer)
{
    watch_stdio(CONTAINER_OF(answerer, struct event_stream, answerer)->process);
}

static void release(struct answerer *answerer)
{
    struct event_stream *stream = CONTAINER_OF(answerer, struct event_stream, answerer);
    list_remove(&stream->node);
    watch_stdio(stream->process);
    buf_free(&stream->id);
    free(stream);
}

bool mcp_takes_empty_events(const char *version)
{
    return version && strcmp(version, EMPTY_EVENTS_SINCE) >= 0;
}

void mcp_mark_stream(struct relay_call *call, const struct buf *id)
{
    char text[128];
    int len = snprintf(text, sizeof text, "id: %s\ndata:\n\n", buf_text(id));
    if (text_is_word(buf_text(id)) && (size_t)len < sizeof text)
        relay_write(call, text, (size_t)len);
}

static void begin_stream(struct event_stream *stream)
{
    struct mcp_process *process = stream->process;
    struct buf head = {0};
    buf_printf(&head, MCP_EVENTS_HEADER "mcp-session-id: %s\r\n", process->session);
    relay_begin(stream->call, 200, buf_text(&head));
    buf_free(&head);
    if (stream->is_opening)
        return;
    if (process->takes_empty_events)
        mcp_mark_stream(stream->call, &stream->id);
    relay_write(stream->call, process->held.data, process->held.len);
    buf_free(&process->held);
}

/* False if the call has been refused. */
static bool open_stream(struct mcp_process *process, struct relay_call *call, struct json request)
{
    struct event_stream *stream = malloc(sizeof *stream);
    if (stream) {
        *stream = (struct event_stream){
            .answerer = {on_room, release},
            .call = call,
            .process = process,
            .is_opening = json_is(json_get(request, "method"), "initialize"),
        };
        call->answerer = &stream->answerer;
        list_prepend(&process->streams, &stream->node);
        put_id(&stream->id, json_get(request, "id"));
    }
    if (!stream || stream->id.failed) {
        relay_refuse_for_memory(call);
        return false;
    }
    begin_stream(stream);
    return true;
}

static struct event_stream *stream_of(struct mcp_process *process, struct json id)
{
    struct buf wanted = {0};
    struct event_stream *found = NULL;
    put_id(&wanted, id);
    LIST_EACH (struct event_stream, stream, &process->streams, node) {
        if (wanted.len && strcmp(wanted.data, buf_text(&stream->id)) == 0)
            found = stream;
    }
    buf_free(&wanted);
    return found;
}

/* A pipe does not tell which request a server's own message belongs to, so any stream will do.
 * With none open, the message waits for the next. */
static void send_unasked(struct mcp_process *process, const struct buf *message)
{
    LIST_EACH (struct event_stream, stream, &process->streams, node) {
        if (!stream->is_opening) {
            send_event(stream->call, message);
            return;
        }
    }
    if (!message->failed && process->held.len + message->len < HELD_MAX)
        buf_printf(&process->held, "data: %s\n\n", buf_text(message));
}

static void keep_alive(uv_timer_t *timer)
{
    struct mcp_process *process = CONTAINER_OF(timer, struct mcp_process, keep_alive);
    LIST_EACH (struct event_stream, stream, &process->streams, node) {
        if (relay_has_room(stream->call))
            relay_write(stream->call, ":\n\n", strlen(":\n\n"));
    }
}

/* ---- To the program ---- */

static bool queue(struct mcp_process *process, struct json message)
{
    struct buf line = {0};
    json_put_value(&line, NULL, message);
    bool is_queued = buf_add_char(&line, '\n') && ring_add(&process->input, line.data, line.len);
    buf_free(&line);
    watch_stdio(process);
    return is_queued;
}

static void note_version(struct mcp_process *process, struct json params)
{
    const char *version = json_text(json_get(params, "protocolVersion"));
    process->takes_empty_events |= mcp_takes_empty_events(version);
}

bool mcp_process_replay(struct mcp_process *process, struct json params)
{
    struct buf lines = {0};
    note_version(process, params);
    buf_add_text(&lines, "{\"jsonrpc\":\"2.0\",\"id\":\"" REPLAY_ID "\",\"method\":\"initialize\"");
    json_put_value(&lines, "params", params);
    buf_add_text(&lines, "}\n");
    process->gate = lines.len;
    bool is_queued =
        buf_add_text(&lines, "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n") &&
        ring_add(&process->input, lines.data, lines.len);
    buf_free(&lines);
    return is_queued;
}

void mcp_process_post(struct mcp_process *process, struct relay_call *call, struct json message)
{
    if (ring_len(&process->input) > MESSAGE_LEN_MAX) {
        relay_refuse(call, 503, "%s is not reading", process->server->upstream.title);
        return;
    }
    note_version(process, json_get(message, "params"));
    if (mcp_is_request(message)) {
        if (open_stream(process, call, message) && !queue(process, message))
            relay_end(call, false);
        return;
    }
    /* A server does not answer a request that was cancelled. */
    struct event_stream *cancelled =
        json_is(json_get(message, "method"), "notifications/cancelled")
            ? stream_of(process, json_get(json_get(message, "params"), "requestId"))
            : NULL;
    if (cancelled)
        relay_end(cancelled->call, true);
    if (queue(process, message))
        relay_answer(call, 202, "", NULL);
    else
        relay_refuse_for_memory(call);
}

/* If the program has closed its stdin, its lifeline will soon say why. */
static void write_input(struct mcp_process *process)
{
    struct ring *input = &process->input;
    struct span spans[2];
    if (!writable_len(process))
        return;
    ring_spans(input, input->start, writable_len(process), spans);
    ssize_t count = send(process->stdio.fd, spans[0].data, spans[0].len, MSG_NOSIGNAL);
    if (count >= 0)
        ring_drop(input, input->start + (size_t)count);
    if (!ring_len(input) || (count < 0 && errno != EAGAIN && errno != EINTR))
        ring_free(input);
}

/* ---- From the program ---- */

static void note_words(struct mcp_process *process, const char *text, size_t len)
{
    struct buf *words = &process->last_words;
    loop_log(process->loop, GW_LOG_DEBUG, "MCP server %s: %.*s", process->server->name,
             (int)min_u64(len, LAST_WORDS_MAX), text);
    size_t kept = min_u64(len, LAST_WORDS_MAX);
    buf_add(words, text + len - kept, kept);
    buf_drop_front(words, excess(words->len, LAST_WORDS_MAX));
}

/* What is no message stays on the host, like the program's stderr. */
static void take_line(struct mcp_process *process)
{
    struct json_doc doc = {0};
    struct buf event = {0};
    struct json message = json_parse(&doc, process->line.data, process->line.len, JSON_DEPTH_MAX);
    struct event_stream *asker;
    if (json_exists(json_get(message, "jsonrpc")))
        json_put_value(&event, NULL, message);
    if (!event.len && !event.failed)
        note_words(process, process->line.data, process->line.len);
    else if (json_exists(json_get(message, "method")))
        send_unasked(process, &event);
    else if (json_is(json_get(message, "id"), REPLAY_ID))
        process->gate = UINT64_MAX;
    else if ((asker = stream_of(process, json_get(message, "id"))))
        relay_end(asker->call, send_event(asker->call, &event));
    json_doc_free(&doc);
    buf_free(&event);
    buf_free(&process->line);
}

/* How many bytes are now in the loop's inbox. The socket is closed at its end. */
static size_t receive(struct mcp_process *process, struct tcp_socket *socket)
{
    if (!tcp_is_open(socket))
        return 0;
    ssize_t count = recv(socket->fd, process->loop->inbox, sizeof process->loop->inbox, 0);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        tcp_close(socket, false);
    return count > 0 ? (size_t)count : 0;
}

/* False if nothing was there, or the line is too long. */
static bool read_output(struct mcp_process *process)
{
    size_t count = receive(process, &process->stdio);
    const char *at = (const char *)process->loop->inbox, *end = at + count;
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline ? newline + 1 : end;
        process->line.max = MESSAGE_LEN_MAX;
        if (!buf_add(&process->line, at, (size_t)(next - at)))
            return false;
        if (newline)
            take_line(process);
        at = next;
    }
    return count > 0;
}

static bool read_errors(struct mcp_process *process)
{
    size_t count = receive(process, &process->errors);
    if (count)
        note_words(process, (const char *)process->loop->inbox, count);
    return count > 0;
}

/* The program's own words may hold its secrets, so only the host hears them. */
static void give_up(struct mcp_process *process, const char *why)
{
    struct buf *words = &process->last_words;
    while (words->len && strchr(" \r\n", words->data[words->len - 1]))
        buf_truncate(words, words->len - 1);
    loop_log(process->loop, GW_LOG_WARNING, "%s %s%s%s", process->server->upstream.title, why,
             words->len ? ": " : "", buf_text(words));
    mcp_process_end(process, why);
}

static void on_stdio(struct tcp_socket *stdio)
{
    struct mcp_process *process = CONTAINER_OF(stdio, struct mcp_process, stdio);
    write_input(process);
    read_output(process);
    if (process->line.failed)
        give_up(process, "was stopped, since it sent a message of over 64 MiB");
    else
        watch_stdio(process);
}

static void on_errors(struct tcp_socket *errors)
{
    read_errors(CONTAINER_OF(errors, struct mcp_process, errors));
    tcp_want(errors, true, false);
}

/* What the program wrote last fits in its sockets, so a few reads take it all. */
static void on_lifeline(struct tcp_socket *lifeline)
{
    enum { READS_MAX = 16 };
    struct mcp_process *process = CONTAINER_OF(lifeline, struct mcp_process, lifeline);
    char why[64] = "has ended";
    size_t count = receive(process, lifeline);
    if (!count && tcp_is_open(lifeline))
        return;
    if (count)
        (void)snprintf(why, sizeof why, "has ended with status %.*s", (int)min_u64(count - 1, 3),
                       (const char *)process->loop->inbox);
    for (int i = 0; i < READS_MAX && (read_output(process) || read_errors(process)); i++)
        continue;
    give_up(process, why);
}

/* ---- Its life ---- */

static void free_process(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct mcp_process, keep_alive));
}

void mcp_process_end(struct mcp_process *process, const char *why)
{
    struct buf text = {0};
    buf_printf(&text, "%s %s", process->server->upstream.title, why);
    LIST_EACH (struct event_stream, stream, &process->streams, node)
        end_with_error(stream->call, &stream->id, MCP_INTERNAL_ERROR, buf_text(&text));
    buf_free(&text);
    tcp_close(&process->stdio, false);
    tcp_close(&process->errors, false);
    tcp_close(&process->lifeline, false);
    ring_free(&process->input);
    buf_free(&process->line);
    buf_free(&process->held);
    buf_free(&process->last_words);
    free(process->session);
    list_remove(&process->node);
    uv_close((uv_handle_t *)&process->keep_alive, free_process);
}

static gw_code spawn(struct mcp_process *process, gw_error *error)
{
    const struct mcp_server *server = process->server;
    struct tcp_socket *sockets[CHILD_SOCKETS] = {[CHILD_STDIO] = &process->stdio,
                                                 [CHILD_STDERR] = &process->errors,
                                                 [CHILD_LIFELINE] = &process->lifeline};
    int fds[CHILD_SOCKETS];
    gw_code code = child_start(server->cwd, string_list_items(&server->argv),
                               string_list_items(&server->env), fds, error);
    if (code)
        return code;
    for (size_t i = 0; i < CHILD_SOCKETS; i++) {
        int trouble = tcp_adopt(sockets[i], process->loop, fds[i]);
        if (trouble)
            code = fail_errno(error, trouble, "cannot watch a socket");
        tcp_want(sockets[i], true, false);
    }
    return code;
}

gw_code mcp_process_start(gw_loop *loop, const struct mcp_server *server, const char *session,
                          struct mcp_process **process, gw_error *error)
{
    struct mcp_process *made = *process = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (struct mcp_process){
        .server = server,
        .session = strdup(session),
        .loop = loop,
        .gate = UINT64_MAX,
        .stdio.ready = on_stdio,
        .errors.ready = on_errors,
        .lifeline.ready = on_lifeline,
    };
    list_init(&made->streams);
    uv_timer_init(&loop->uv, &made->keep_alive);
    uv_timer_start(&made->keep_alive, keep_alive, KEEP_ALIVE_MS, KEEP_ALIVE_MS);
    gw_code code = made->session ? spawn(made, error) : fail_no_memory(error);
    if (code) {
        mcp_process_end(made, "");
        *process = NULL;
    }
    return code;
}
