/* The input is all that a server sends to the client's WebSocket: the answer to the upgrade, and
 * then frames. However it is cut, the client must make the same of it, and what the client makes of
 * the frames must be what a plain reading of the whole gives. A socket pair stands in for curl. */
#include <errno.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/core/http.h"
#include "host/link/curl_transport.h"
#include "host/link/framing.h"
#include "host/link/websocket.h"
#include "tests/fuzz/fuzz.h"

#define PIECES_MAX 64

static gw_loop *loop;

static struct {
    int client, server;
    struct transfer *transfer;
    bool ended;
    struct buf message;
    struct buf frames, ending; /* what the client has reported */
} wire;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    REQUIRE(gw_loop_new(NULL, &loop, NULL) == GW_OK);
    return 0;
}

/* ---- In place of curl ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names. */
gw_code __wrap_transfer_start(struct transfer *transfer, void (*done)(struct transfer *, CURLcode),
                              gw_error *error)
{
    (void)error;
    transfer->done = done;
    wire.transfer = transfer;
    return GW_OK;
}

CURLcode __wrap_curl_easy_getinfo(CURL *easy, CURLINFO info, ...)
{
    (void)easy;
    va_list args;
    va_start(args, info);
    if (info == CURLINFO_ACTIVESOCKET)
        *va_arg(args, curl_socket_t *) = wire.client;
    va_end(args);
    return info == CURLINFO_ACTIVESOCKET ? CURLE_OK : CURLE_UNKNOWN_OPTION;
}

CURLcode __wrap_curl_easy_recv(CURL *easy, void *out, size_t size, size_t *len)
{
    (void)easy;
    ssize_t got = read(wire.client, out, size);
    REQUIRE(got >= 0 || errno == EAGAIN);
    *len = got > 0 ? (size_t)got : 0;
    return got < 0 ? CURLE_AGAIN : CURLE_OK;
}

CURLcode __wrap_curl_easy_send(CURL *easy, const void *data, size_t len, size_t *sent)
{
    (void)easy, (void)data;
    *sent = len;
    return CURLE_OK;
}

/* The key becomes that of RFC 6455's example, so that an input can hold the answer to it. */
int __wrap_uv_random(uv_loop_t *uv, uv_random_t *request, void *out, size_t len, unsigned flags,
                     uv_random_cb done)
{
    (void)uv, (void)request, (void)flags, (void)done;
    for (size_t i = 0; i < len; i++)
        ((char *)out)[i] = "the sample nonce"[i % 16];
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- A plain reading ---- */

static void tell_message(struct buf *out, enum frame_kind kind, const void *data, size_t len)
{
    buf_printf(out, "%d %zu ", kind, len);
    buf_add(out, data, len);
}

/* False at a frame that is not whole. `*head` is its first byte, and the mask is taken off. */
static bool take_frame(struct input *rest, bool masked, uint8_t *head, struct buf *payload)
{
    if (rest->len < 2 || (bool)(rest->data[1] & 0x80) != masked)
        return false;
    *head = take_u8(rest);
    uint64_t len = take_u8(rest) & 0x7F;
    size_t extra = len == 127 ? 8 : len == 126 ? 2 : 0;
    if (rest->len < extra)
        return false;
    for (size_t i = 0; i < extra; i++)
        len = (i ? len << 8 : 0) | take_u8(rest);
    struct input mask = take(rest, masked ? 4 : 0);
    if (rest->len < len)
        return false;
    size_t start = payload->len;
    buf_add(payload, take(rest, len).data, len);
    for (size_t i = 0; masked && i < len; i++)
        ((uint8_t *)payload->data)[start + i] ^= mask.data[i % 4];
    return true;
}

/* Up to a close, or to whatever RFC 6455 forbids. */
static struct buf read_plainly(struct input rest)
{
    struct buf out = {0}, message = {0}, control = {0};
    uint8_t head, opened = 0;
    while (rest.len && take_frame(&rest, false, &head, *rest.data & 8 ? &control : &message)) {
        uint8_t opcode = head & 0x7F;
        if ((head == 0x89 || head == 0x8A) && control.len <= CONTROL_FRAME_MAX) {
            tell_message(&out, head == 0x89 ? FRAME_PING : FRAME_PONG, control.data, control.len);
            buf_clear(&control);
            continue;
        }
        if (opened ? opcode != 0 : opcode != 1 && opcode != 2)
            break;
        opened |= opcode;
        if (head & 0x80) {
            tell_message(&out, opened == 1 ? FRAME_TEXT : FRAME_BINARY, message.data, message.len);
            buf_clear(&message);
            opened = 0;
        }
    }
    buf_free(&message);
    buf_free(&control);
    return out;
}

/* ---- The client's owner ---- */

static void on_frame(void *user, const struct frame *frame)
{
    (void)user;
    if (frame->kind == FRAME_PING || frame->kind == FRAME_PONG) {
        tell_message(&wire.frames, frame->kind, frame->data, frame->len);
        return;
    }
    buf_add(&wire.message, frame->data, frame->len);
    if (frame->last) {
        tell_message(&wire.frames, frame->kind, wire.message.data, wire.message.len);
        buf_clear(&wire.message);
    }
}

static bool on_poll(void *user, uint8_t *space, size_t size, struct frame *frame)
{
    (void)user, (void)space, (void)size, (void)frame;
    return false;
}

/* A refusal's body is as much as had come, so only its status can be compared. */
static void on_end(void *user, const struct refusal *why)
{
    (void)user;
    REQUIRE(!wire.ended && (why->status || why->detail[0]) && strlen(why->body) <= 16 * KIB);
    buf_printf(&wire.ending, "%d %d %s", why->status, why->kind, why->detail);
    wire.ended = true;
}

/* ---- A trial ---- */

static void serve(struct input rest, uint64_t cuts)
{
    static const struct websocket_ops ops = {on_frame, on_poll, on_end};
    static char url[] = "http://127.0.0.1:1/";
    const struct destination to = {&curl_transport, url, url, url, NULL};
    int pair[2];
    struct websocket *socket;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    memset(&wire, 0, sizeof wire);
    wire.client = pair[0];
    wire.server = pair[1];
    REQUIRE(websocket_open(loop, &to, "", &ops, NULL, &socket, NULL) == GW_OK);
    wire.transfer->done(wire.transfer, CURLE_OK);

    for (size_t i = 0; rest.len && !wire.ended; i++) {
        bool is_cut = cuts && i < PIECES_MAX;
        struct input piece = is_cut ? take_some(&rest, &cuts) : take(&rest, 64 * KIB);
        REQUIRE(write(wire.server, piece.data, piece.len) == (ssize_t)piece.len);
        uv_run(&loop->uv, UV_RUN_NOWAIT);
    }
    REQUIRE(shutdown(wire.server, SHUT_WR) == 0);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    REQUIRE(wire.ended && close(wire.client) == 0 && close(wire.server) == 0);
    buf_free(&wire.message);
}

static void check_encoding(struct input payload)
{
    uint8_t *out = malloc(FRAME_HEADER_MAX + payload.len), head;
    memcpy(out + FRAME_HEADER_MAX, payload.data, payload.len); /* in place, as the client does */
    const struct frame frame = {FRAME_BINARY, out + FRAME_HEADER_MAX, payload.len, true, true};
    struct input encoded = {out, frame_encode(out, &frame, 0x12345678)};
    struct buf decoded = {0};
    REQUIRE(take_frame(&encoded, true, &head, &decoded) && head == 0x82 && encoded.len == 0);
    REQUIRE(same_bytes(decoded.data, decoded.len, payload.data, payload.len));
    buf_free(&decoded);
    free(out);
}

static void check_against_plain_reading(struct input all)
{
    const uint8_t *head_end = memmem(all.data, all.len, "\r\n\r\n", 4);
    take(&all, head_end ? (size_t)(head_end + 4 - all.data) : all.len);
    struct buf plain = read_plainly(all);
    bool was_refused = *wire.ending.data != '0' || strstr(wire.ending.data, "answer");
    REQUIRE(same_bytes(plain.data, plain.len, wire.frames.data, wire.frames.len) ||
            (was_refused && wire.frames.len == 0));
    buf_free(&plain);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    const struct input all = {data, len};
    serve(all, 0);
    check_against_plain_reading(all);
    struct buf frames = wire.frames, ending = wire.ending;
    serve(all, len + 1);
    REQUIRE(same_bytes(frames.data, frames.len, wire.frames.data, wire.frames.len));
    REQUIRE(strcmp(ending.data, wire.ending.data) == 0);
    buf_free(&frames);
    buf_free(&ending);
    buf_free(&wire.frames);
    buf_free(&wire.ending);
    check_encoding(all);
    return 0;
}
