#include "tests/fuzz/cell/impostor.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "host/link/client.h"
#include "protocol/disk/disk.h"
#include "tests/fuzz/cell/peer.h"

static const char upgrade[] = "HTTP/1.1 101 Switching Protocols\r\n"
                              "Sec-WebSocket-Accept: ICX+Yqv66kxgM0FcWaLWlFLwTAI=\r\n\r\n";
static const char usual_hello[] =
    "{\"op\":\"hello\",\"protocol\":1,\"instance\":\"00000000000000000000000000000000\","
    "\"conversation\":1,\"scope\":\"owner\",\"directory\":\"/home/user\","
    "\"capabilities\":[\"tunnel.connect\"]";

static int listener = -1, connection = -1;
static bool has_answered, hangs_up;
static struct buf unsent, hello, answer;
static size_t bytes_sent;
static struct peer peer;

static void queue_frame(struct peer *from, enum frame_kind kind, const struct buf *payload)
{
    (void)from;
    enum { FINAL = 0x80, LEN_16 = 126, LEN_64 = 127 };
    size_t len = payload->len, len_size = len < LEN_16 ? 0 : len <= UINT16_MAX ? 2 : 8;
    uint8_t number[8];
    store_u64(number, len);
    buf_add_char(&unsent, (char)(FINAL | (kind == FRAME_TEXT ? 1 : 2)));
    buf_add_char(&unsent, (char)(len_size == 0 ? len : len_size == 2 ? LEN_16 : LEN_64));
    buf_add(&unsent, number + sizeof number - len_size, len_size);
    buf_add(&unsent, payload->data, len);
}

static void answer_upgrade(void)
{
    has_answered = true;
    hangs_up = answer.len > 0;
    buf_add(&unsent, hangs_up ? answer.data : upgrade, hangs_up ? answer.len : strlen(upgrade));
    buf_clear(&answer);
    if (hangs_up)
        return;
    struct buf text = {0};
    buf_printf(&text, "%s%s%s", usual_hello, hello.len ? "," : "}", buf_text(&hello));
    queue_frame(&peer, FRAME_TEXT, &text);
    buf_free(&text);
}

/* With a reset, so that no port is left waiting. */
static void drop(void)
{
    static const struct linger reset = {.l_onoff = 1};
    if (connection >= 0)
        (void)setsockopt(connection, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close_fd(&connection);
    buf_free(&unsent);
    has_answered = hangs_up = false;
}

static bool take_caller(void)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return false;
    drop();
    connection = fd;
    return true;
}

static bool drain(void)
{
    static char ignored[256 * KIB];
    ssize_t len = read(connection, ignored, sizeof ignored);
    if (len > 0 && !has_answered)
        answer_upgrade();
    return len > 0;
}

static bool flush(void)
{
    ssize_t len = unsent.len ? write(connection, unsent.data, unsent.len) : 0;
    if (len <= 0)
        return false;
    buf_drop_front(&unsent, (size_t)len);
    bytes_sent += (size_t)len;
    if (hangs_up && unsent.len == 0)
        (void)shutdown(connection, SHUT_WR);
    return true;
}

bool impostor_serve(bool accepts)
{
    return (connection >= 0 && (flush() || drain())) || (accepts && take_caller());
}

static void reply(gw_client *client, struct input line)
{
    uint64_t skipped = take_number(&line);
    take(&line, 1);
    LIST_EACH (struct call, call, &client->calls, in_client)
        if (skipped-- == 0)
            peer_say(&peer, "{\"op\":\"reply\",\"re\":%" PRIu64 "%s%.*s", call->seq,
                     line.len > 1 ? "," : "", (int)line.len, line.data);
}

void impostor_perform(gw_client *client, struct input line)
{
    peer.send = queue_frame;
    peer.far = client && has_answered ? &client->mux : NULL;
    if (take_word(&line, "hello")) {
        take(&line, 1);
        buf_clear(&hello);
        buf_add(&hello, line.data, line.len);
    } else if (take_word(&line, "answer")) {
        add_unescaped(&answer, line);
    } else if (take_word(&line, "wire")) {
        add_unescaped(&unsent, line);
    } else if (take_word(&line, "drop")) {
        drop();
    } else if (client && take_word(&line, "reply")) {
        reply(client, line);
    } else {
        peer_perform(&peer, line);
    }
}

size_t impostor_bytes_sent(void)
{
    return bytes_sent;
}

void impostor_reset(void)
{
    while (take_caller())
        continue;
    drop();
    buf_free(&hello);
    buf_free(&answer);
    peer = (struct peer){0};
    bytes_sent = 0;
}

const char *impostor_listen(void)
{
    static const int on = 1;
    struct sockaddr_in address = {AF_INET, htons(4000), {htonl(INADDR_LOOPBACK)}, {0}};
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    REQUIRE(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(listen(listener, SOMAXCONN) == 0);
    return "ws://127.0.0.1:4000";
}
