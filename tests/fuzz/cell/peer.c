#include "tests/fuzz/cell/peer.h"

#include <inttypes.h>

#include "protocol/base/crc32c.h"
#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"
#include "protocol/disk/entry.h"
#include "protocol/wire/record.h"

enum { DATA_FRAME = 1, CREDIT_FRAME = 2 };

/* ---- Lines ---- */

bool take_word(struct input *line, const char *word)
{
    struct input rest = *line, first = take_until(&rest, ' ');
    if (!same_bytes(first.data, first.len, word, strlen(word)))
        return false;
    *line = rest;
    return true;
}

uint64_t take_number(struct input *line)
{
    uint64_t number = 0;
    while (line->len > 0 && *line->data >= '0' && *line->data <= '9')
        number = number * 10 + (take_u8(line) - '0');
    take(line, line->len > 0 && *line->data == ' ');
    return number;
}

static char take_escaped(struct input *text)
{
    char letter = (char)take_u8(text);
    if (letter != 'x')
        return letter == 'n' ? '\n' : letter;
    int high = hex_digit((char)take_u8(text));
    return (char)(high * 16 + hex_digit((char)take_u8(text)));
}

void add_unescaped(struct buf *out, struct input text)
{
    while (text.len > 0) {
        char c = (char)take_u8(&text);
        buf_add_char(out, c == '\\' ? take_escaped(&text) : c);
    }
}

/* ---- Frames ---- */

static void add_number(struct buf *out, uint64_t number, size_t len)
{
    uint8_t bytes[sizeof number];
    store_u64(bytes, number);
    buf_add(out, bytes + sizeof bytes - len, len);
}

static void add_filler(struct buf *out, size_t len)
{
    memset(buf_reserve(out, len), 'x', len);
    buf_commit(out, len);
}

/* Frees `payload`. */
static void send_frame(struct peer *peer, enum frame_kind kind, struct buf *payload)
{
    if (peer->far)
        peer->send(peer, kind, payload);
    buf_free(payload);
}

static struct buf begin_binary(uint8_t kind, uint64_t stream, uint64_t offset)
{
    struct buf frame = {0};
    add_number(&frame, (uint32_t)kind << 24, 4);
    add_number(&frame, stream, 4);
    add_number(&frame, offset, 8);
    return frame;
}

static void send_message(struct peer *peer, struct input line)
{
    struct buf text = {0};
    take(&line, 1);
    buf_printf(&text, "{\"seq\":%" PRIu64 ",", peer->far->received_seq + 1);
    buf_add(&text, line.data, line.len);
    send_frame(peer, FRAME_TEXT, &text);
}

static void send_as_it_is(struct peer *peer, enum frame_kind kind, struct input line)
{
    struct buf bytes = {0};
    add_unescaped(&bytes, line);
    send_frame(peer, kind, &bytes);
}

static void send_credit(struct peer *peer, struct input line)
{
    uint64_t stream = take_number(&line);
    struct buf frame = begin_binary(CREDIT_FRAME, stream, take_number(&line));
    add_number(&frame, take_number(&line), 8);
    add_number(&frame, take_number(&line), 8);
    send_frame(peer, FRAME_BINARY, &frame);
}

/* They are noted first, since credit can close streams. */
static void take_everything(struct peer *peer)
{
    struct buf lines = {0};
    LIST_EACH (struct stream, stream, &peer->far->streams, in_mux)
        if (stream->direction == STREAM_SENDS)
            buf_printf(&lines, "credit %" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                       stream->id, stream->position, stream->position, stream->position + MIB);
    for (struct input rest = {(const uint8_t *)lines.data, lines.len}; rest.len > 0;)
        peer_perform(peer, take_until(&rest, '\n'));
    buf_free(&lines);
}

/* ---- What a stream carries ---- */

static void add_record(struct buf *out, struct input line)
{
    struct buf payload = {0};
    uint8_t header[RECORD_HEADER_LEN];
    struct record record = {.type = (uint8_t)take_number(&line), .checked = true};
    add_unescaped(&payload, line);
    record.len = (uint32_t)payload.len;
    record_encode(&record, (struct span[2]){{(uint8_t *)payload.data, payload.len}}, header);
    buf_add(out, header, sizeof header);
    buf_add(out, payload.data, payload.len);
    buf_free(&payload);
}

static void add_entry(struct buf *out, struct input line)
{
    add_number(out, take_number(&line), 1);
    bool is_file = take_word(&line, "1");
    add_number(out, is_file ? ENTRY_FILE : take_number(&line), 1);
    add_number(out, is_file ? SHA256_LEN << 8 : 0, 2);
    add_number(out, take_number(&line), 4);
    add_number(out, take_number(&line), 8);
    add_number(out, take_number(&line), 8);
    add_number(out, 0, 4);
    add_number(out, 0, 8);
    if (!take_word(&line, "-"))
        add_unescaped(out, take_until(&line, ' '));
    buf_add_char(out, '\0');
    if (!is_file)
        add_unescaped(out, line);
    buf_add_char(out, '\0');
    uint8_t digest[SHA256_LEN];
    sha256_of(line.data, line.len, digest);
    buf_add(out, digest, is_file ? sizeof digest : 0);
}

static uint32_t *sum_of(struct peer *peer, const struct stream *stream)
{
    size_t slot = stream->id % COUNT_OF(peer->sums);
    if (peer->sums[slot].stream != stream->id || stream->position == 0)
        peer->sums[slot].crc = 0;
    peer->sums[slot].stream = stream->id;
    return &peer->sums[slot].crc;
}

static void add_piece(struct buf *out, uint32_t *crc, struct input line, size_t room)
{
    struct buf payload = {0};
    enum piece_kind kind = PIECE_DATA;
    if (take_word(&line, "piece"))
        add_unescaped(&payload, line);
    else if (take_word(&line, "bulk"))
        add_filler(&payload, min_u64(take_number(&line), excess(room, PIECE_HEADER_LEN)));
    else if (take_word(&line, "entry"))
        kind = PIECE_ENTRY, add_entry(&payload, line);
    else if (take_word(&line, "done"))
        kind = PIECE_END;
    else
        return;
    add_number(out, (uint32_t)kind << 24 | payload.len, 4);
    *crc = crc32c(crc32c(*crc, out->data + out->len - 4, 4), buf_text(&payload), payload.len);
    add_number(out, *crc, 4);
    buf_add(out, payload.data, payload.len);
    buf_free(&payload);
}

static void send_data(struct peer *peer, const struct stream *stream, struct input line)
{
    size_t room = min_u64(excess(stream->limit, stream->position), PIECE_MAX);
    struct buf frame = begin_binary(DATA_FRAME, stream->id, stream->position);
    if (take_word(&line, "data"))
        add_unescaped(&frame, line);
    else if (take_word(&line, "fill"))
        add_filler(&frame, min_u64(take_number(&line), room));
    else if (take_word(&line, "record"))
        add_record(&frame, line);
    else
        add_piece(&frame, sum_of(peer, stream), line, room);
    if (frame.len > STREAM_HEADER_LEN)
        send_frame(peer, FRAME_BINARY, &frame);
    buf_free(&frame);
}

static const struct stream *chosen_stream(const struct peer *peer)
{
    const struct stream *found = NULL;
    LIST_EACH (struct stream, stream, &peer->far->streams, in_mux)
        if (peer->chosen
                ? stream->id == peer->chosen
                : stream->direction == STREAM_RECEIVES && (!found || stream->id > found->id))
            found = stream;
    return found;
}

static void perform_on_stream(struct peer *peer, struct input line)
{
    const struct stream *stream = chosen_stream(peer);
    if (!stream)
        return;
    bool is_end = take_word(&line, "end");
    if (!is_end && !take_word(&line, "close")) {
        send_data(peer, stream, line);
        return;
    }
    struct buf error = {0};
    if (line.len > 0)
        buf_printf(&error, ",\"error\":{\"code\":\"%.*s\",\"message\":\"\\u001b[2J\\n\\t\"}",
                   (int)line.len, line.data);
    peer_say(peer, "{\"op\":\"%s\",\"stream\":%" PRIu32 ",\"offset\":%" PRIu64 "%s}",
             is_end ? "end" : "close", stream->id, stream->position, buf_text(&error));
    buf_free(&error);
}

void peer_perform(struct peer *peer, struct input line)
{
    if (!peer->far || line.len == 0)
        return;
    if (*line.data == '{')
        send_message(peer, line);
    else if (take_word(&line, "raw"))
        send_as_it_is(peer, FRAME_TEXT, line);
    else if (take_word(&line, "binary"))
        send_as_it_is(peer, FRAME_BINARY, line);
    else if (take_word(&line, "ack"))
        peer_say(peer, "raw {\"op\":\"ack\",\"through\":%" PRIu64 "}", peer->far->outbox.last_seq);
    else if (take_word(&line, "take"))
        take_everything(peer);
    else if (take_word(&line, "credit"))
        send_credit(peer, line);
    else if (take_word(&line, "to"))
        peer->chosen = (uint32_t)take_number(&line);
    else
        perform_on_stream(peer, line);
}

void peer_say(struct peer *peer, const char *format, ...)
{
    struct buf line = {0};
    va_list args;
    va_start(args, format);
    REQUIRE(buf_vprintf(&line, format, args));
    va_end(args);
    peer_perform(peer, (struct input){(const uint8_t *)line.data, line.len});
    buf_free(&line);
}
