#include "host/link/websocket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/link/framing.h"
#include "host/link/upgrade.h"
#include "protocol/base/backoff.h"

/* Then the other sockets, and the caller, get a turn. */
#define READS_PER_TURN  4
#define WRITES_PER_TURN 8

#define SMALL_FRAMES_MAX (4 * KIB) /* gathered into one write, ahead of a full frame */
/* With room for the header, a caller's write of a round size leaves no crumb for another frame. */
#define FULL_FRAME (STREAM_HEADER_LEN + FRAME_MAX)

enum socket_state { DIALLING, UPGRADING, OPEN, CLOSED };

struct websocket {
    gw_loop *loop;
    const struct transport_ops *via;
    struct transport *transport;
    const struct websocket_ops *ops;
    void *user;
    enum socket_state state;
    uv_poll_t poll;
    int events;
    uv_idle_t again; /* TLS may hold bytes that the socket's readiness does not show */
    int open_handles;

    struct {
        uint8_t nonce[UPGRADE_NONCE_LEN];
        uint64_t mask_seed;
    } random;
    struct buf answer;
    struct frame_parser parser;
    uint8_t pong[CONTROL_FRAME_MAX];
    size_t pong_len;
    bool pong_due;

    /* TLS wants a write that it could not finish tried again from the same address. */
    size_t out_len, out_sent;
    uint8_t out[SMALL_FRAMES_MAX + FRAME_HEADER_MAX + FULL_FRAME];
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct websocket *socket = handle->data;
    if (--socket->open_handles == 0)
        free(socket);
}

/* The memory stays until the loop's next turn, so callers up the stack can still see the state. */
void websocket_close(struct websocket *socket)
{
    if (!socket || socket->state == CLOSED)
        return;
    if (socket->state != DIALLING)
        uv_close((uv_handle_t *)&socket->poll, on_handle_closed);
    uv_close((uv_handle_t *)&socket->again, on_handle_closed);
    socket->state = CLOSED;
    if (socket->transport)
        socket->via->close(socket->transport);
    buf_free(&socket->answer);
}

static void end(struct websocket *socket, const struct refusal *why)
{
    websocket_close(socket);
    socket->ops->ended(socket->user, why);
}

void websocket_explain_silence(struct websocket *socket, struct refusal *why)
{
    refusal_set(why, REFUSAL_BROKEN, "no answer");
    if (socket && socket->via->explain_silence)
        socket->via->explain_silence(socket->transport, why);
}

static void end_with(struct websocket *socket, enum refusal_kind kind, const char *detail)
{
    struct refusal why;
    refusal_set(&why, kind, detail);
    end(socket, &why);
}

/* ---- Writing ---- */

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch_for(struct websocket *socket, int events)
{
    if (events != socket->events && uv_poll_start(&socket->poll, events, on_ready) < 0)
        end_with(socket, REFUSAL_BROKEN, "the socket cannot be watched");
    socket->events = events;
}

static bool next_frame(struct websocket *socket, uint8_t *space, struct frame *frame)
{
    if (!socket->pong_due)
        return socket->ops->poll(socket->user, space, FULL_FRAME, frame);
    socket->pong_due = false;
    *frame = (struct frame){FRAME_PONG, socket->pong, socket->pong_len, true, true};
    return true;
}

static void gather_frames(struct websocket *socket)
{
    socket->out_len = socket->out_sent = 0;
    struct frame frame;
    while (socket->state == OPEN && socket->out_len <= SMALL_FRAMES_MAX &&
           next_frame(socket, socket->out + socket->out_len + FRAME_HEADER_MAX, &frame)) {
        uint32_t mask = (uint32_t)next_random(&socket->random.mask_seed);
        socket->out_len += frame_encode(socket->out + socket->out_len, &frame, mask);
    }
}

void websocket_flush(struct websocket *socket)
{
    for (int turns = 0; socket->state == UPGRADING || socket->state == OPEN;) {
        if (socket->out_sent == socket->out_len) {
            gather_frames(socket);
            turns++;
        }
        size_t sent = 0, left = socket->out_len - socket->out_sent;
        struct refusal why;
        enum flow flow = left == 0 || turns > WRITES_PER_TURN
                             ? FLOW_BLOCKED
                             : socket->via->send(socket->transport, socket->out + socket->out_sent,
                                                 left, &sent, &why);
        socket->out_sent += sent;
        if (flow == FLOW_BLOCKED) {
            watch_for(socket, left ? UV_READABLE | UV_WRITABLE : UV_READABLE);
            return;
        }
        if (flow == FLOW_ENDED)
            end(socket, &why);
    }
}

/* ---- Reading ---- */

static void take_close(struct websocket *socket, const struct frame *frame)
{
    char detail[40 + CONTROL_FRAME_MAX];
    size_t code_len = min_u64(frame->len, 2);
    (void)snprintf(detail, sizeof detail, "the other end closed the link (%.*s)",
                   (int)(frame->len - code_len), (const char *)frame->data + code_len);
    end_with(socket, REFUSAL_BROKEN, detail);
}

static void take_frames(struct websocket *socket, struct span input)
{
    struct frame frame;
    for (enum parsed parsed;
         socket->state == OPEN && (parsed = frame_parse(&socket->parser, &input, &frame));) {
        if (parsed == PARSED_VIOLATION) {
            end_with(socket, REFUSAL_FOREIGN, "a WebSocket frame is malformed");
        } else if (parsed == PARSED_CLOSE) {
            take_close(socket, &frame);
        } else {
            if (frame.kind == FRAME_PING) {
                memcpy(socket->pong, frame.data, frame.len);
                socket->pong_len = frame.len;
                socket->pong_due = true;
            }
            socket->ops->receive(socket->user, &frame);
        }
    }
}

static void take_refusal(struct websocket *socket, const struct upgrade_answer *answer, bool is_all)
{
    struct buf body = {0};
    if (upgrade_read_body(socket->answer.data, answer, &body) || is_all)
        end(socket, &(struct refusal){
                        .kind = REFUSAL_HTTP, .status = answer->status, .body = buf_text(&body)});
    buf_free(&body);
}

static void end_unanswered(struct websocket *socket, const struct refusal *cause)
{
    struct refusal why = *cause;
    (void)snprintf(why.detail, sizeof why.detail, "%.512s before any answer", cause->detail);
    end(socket, &why);
}

/* With an `ending`, no more will come. */
static void take_answer(struct websocket *socket, struct span input, const struct refusal *ending)
{
    size_t before = socket->answer.len;
    buf_add(&socket->answer, input.data, min_u64(input.len, UPGRADE_ANSWER_MAX - before));
    bool is_full = socket->answer.len == UPGRADE_ANSWER_MAX || socket->answer.failed;
    struct upgrade_answer answer;
    if (!upgrade_read_head(buf_text(&socket->answer), socket->random.nonce, &answer)) {
        if (is_full)
            end_with(socket, REFUSAL_FOREIGN, "the answer is not HTTP");
        else if (ending)
            end_unanswered(socket, ending);
    } else if (answer.is_accepted) {
        size_t used = answer.head_len - before;
        buf_free(&socket->answer);
        socket->state = OPEN;
        take_frames(socket, (struct span){input.data + used, input.len - used});
    } else if (answer.status == 0 || answer.status == 101) {
        end_with(socket, REFUSAL_FOREIGN, "the answer is not that of a WebSocket server");
    } else {
        take_refusal(socket, &answer, is_full || ending);
    }
}

static void on_again(uv_idle_t *idle)
{
    on_ready(&((struct websocket *)idle->data)->poll, 0, UV_READABLE);
}

static void read_some(struct websocket *socket)
{
    gw_loop *loop = socket->loop;
    uv_idle_stop(&socket->again);
    for (size_t total = 0; total < READS_PER_TURN * sizeof loop->inbox;) {
        struct span input = {loop->inbox, 0};
        struct refusal why;
        enum flow flow = socket->via->receive(socket->transport, input.data, sizeof loop->inbox,
                                              &input.len, &why);
        if (flow == FLOW_BLOCKED)
            return;
        if (socket->state == UPGRADING)
            take_answer(socket, input, flow == FLOW_ENDED ? &why : NULL);
        else if (flow == FLOW_MOVED)
            take_frames(socket, input);
        else
            end(socket, &why);
        if (socket->state == CLOSED)
            return;
        total += input.len;
    }
    uv_idle_start(&socket->again, on_again);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct websocket *socket = poll->data;
    if (status < 0)
        socket->events = 0; /* libuv has stopped the handle; the read will tell why */
    if (status < 0 || events & UV_READABLE)
        read_some(socket);
    websocket_flush(socket);
}

/* ---- Dialling ---- */

static void on_opened(void *user, const struct refusal *why)
{
    struct websocket *socket = user;
    if (why) {
        end(socket, why);
        return;
    }
    if (uv_poll_init_socket(&socket->loop->uv, &socket->poll, socket->transport->fd) < 0) {
        end_with(socket, REFUSAL_BROKEN, "the connection closed at once");
        return;
    }
    socket->poll.data = socket;
    socket->open_handles++;
    socket->state = UPGRADING;
    websocket_flush(socket);
}

static gw_code dial(struct websocket *socket, const struct destination *to, const char *headers,
                    gw_error *error)
{
    int status = uv_random(NULL, NULL, &socket->random, sizeof socket->random, 0, NULL);
    if (status < 0)
        return fail_errno(error, -status, "the system gives no random numbers");
    struct buf request = {.max = sizeof socket->out};
    upgrade_put_request(&request, to->resource, headers, socket->random.nonce);
    memcpy(socket->out, buf_text(&request), request.len);
    socket->out_len = request.len;
    bool fits = !request.failed;
    buf_free(&request);
    if (!fits)
        return fail(error, GW_ERR_INVALID, "the URL or the headers are too long");
    return socket->via->open(socket->loop, to, on_opened, socket, &socket->transport, error);
}

gw_code websocket_open(gw_loop *loop, const struct destination *to, const char *headers,
                       const struct websocket_ops *ops, void *user, struct websocket **socket_out,
                       gw_error *error)
{
    *socket_out = NULL;
    struct websocket *socket = malloc(sizeof *socket);
    if (!socket)
        return fail_no_memory(error);
    memset(socket, 0, offsetof(struct websocket, out)); /* an idle link never touches the rest */
    socket->loop = loop;
    socket->via = to->transport;
    socket->ops = ops;
    socket->user = user;
    uv_idle_init(&loop->uv, &socket->again);
    socket->again.data = socket;
    socket->open_handles = 1;

    gw_code code = dial(socket, to, headers, error);
    if (code)
        websocket_close(socket);
    else
        *socket_out = socket;
    return code;
}
