#include "host/link/upgrade.h"

#include <gangway.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/sha1.h"
#include "protocol/base/encoding.h"
#include "protocol/wire/wire.h"

/* The answer to our key. */
static void put_accept_key(struct buf *out, const uint8_t nonce[UPGRADE_NONCE_LEN])
{
    base64_encode(out, nonce, UPGRADE_NONCE_LEN);
    if (!buf_add_text(out, "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
        return;
    uint8_t digest[SHA1_LEN];
    sha1_of(out->data, out->len, digest);
    buf_clear(out);
    base64_encode(out, digest, sizeof digest);
}

void upgrade_put_request(struct buf *out, const char *url, const char *headers,
                         const uint8_t nonce[UPGRADE_NONCE_LEN])
{
    const char *host = strstr(url, "://") + 3;
    size_t host_len = strcspn(host, "/");
    buf_printf(out,
               "GET %s HTTP/1.1\r\n"
               "Host: %.*s\r\n"
               "User-Agent: gangway/" GW_VERSION "\r\n"
               "Accept: application/json\r\n"
               "Connection: Upgrade\r\n"
               "Upgrade: websocket\r\n"
               "Sec-WebSocket-Version: 13\r\n"
               "Sec-WebSocket-Protocol: " WIRE_SUBPROTOCOL "\r\n"
               "%sSec-WebSocket-Key: ",
               host + host_len, (int)host_len, host, headers);
    base64_encode(out, nonce, UPGRADE_NONCE_LEN);
    buf_add_text(out, "\r\n\r\n");
}

/* The header's value, which runs to the next CR, or NULL. */
static const char *find_header(const char *text, size_t head_len, const char *name)
{
    size_t len = strlen(name);
    for (const char *line = text; (line = strstr(line, "\r\n")) && (line += 2) < text + head_len;)
        if (strncasecmp(line, name, len) == 0 && line[len] == ':')
            return line + len + 1 + strspn(line + len + 1, " \t");
    return NULL;
}

static bool header_is(const char *text, size_t head_len, const char *name, const char *wanted)
{
    const char *value = find_header(text, head_len, name);
    return value && strcspn(value, " \t\r") == strlen(wanted) &&
           strncmp(value, wanted, strlen(wanted)) == 0;
}

/* From "HTTP/1.x NNN". Left to itself, strtol() would skip line ends and read on into the body. */
static int status_of(const char *head)
{
    if (strncmp(head, "HTTP/1.", 7) != 0 || head[8] != ' ' || strspn(head + 9, "0123456789") != 3)
        return 0;
    int status = (int)strtol(head + 9, NULL, 10);
    return status >= 100 ? status : 0;
}

bool upgrade_read_head(const char *text, const uint8_t nonce[UPGRADE_NONCE_LEN],
                       struct upgrade_answer *answer)
{
    const char *end = strstr(text, "\r\n\r\n");
    if (!end)
        return false;
    *answer =
        (struct upgrade_answer){.status = status_of(text), .head_len = (size_t)(end + 4 - text)};

    struct buf key = {0};
    put_accept_key(&key, nonce);
    answer->is_accepted = answer->status == 101 && !key.failed &&
                          header_is(text, answer->head_len, "Sec-WebSocket-Accept", key.data);
    buf_free(&key);
    return true;
}

static bool read_chunks(const char *at, struct buf *body)
{
    for (const char *data; (data = strstr(at, "\r\n"));) {
        size_t size = strtoul(at, NULL, 16);
        size_t have = strlen(data += 2);
        buf_add(body, data, min_u64(size, have));
        if (size == 0 || excess(have, 2) < size)
            return size == 0;
        at = data + size + 2;
    }
    return false;
}

bool upgrade_read_body(const char *text, const struct upgrade_answer *answer, struct buf *body)
{
    const char *start = text + answer->head_len;
    if (header_is(text, answer->head_len, "Transfer-Encoding", "chunked"))
        return read_chunks(start, body);
    const char *length = find_header(text, answer->head_len, "Content-Length");
    buf_add_text(body, start);
    return answer->status < 200 || (length && strlen(start) >= strtoul(length, NULL, 10));
}
