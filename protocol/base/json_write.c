#include "protocol/base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "protocol/base/encoding.h"

static void add_escape(struct buf *out, uint8_t c)
{
    static const char meanings[] = "\"\\\n\r\t";
    static const char names[] = "\"\\nrt";
    const char *known = c ? strchr(meanings, c) : NULL;
    if (known)
        buf_add(out, (char[]){'\\', names[known - meanings]}, 2);
    else
        buf_printf(out, "\\u%04x", c < 0x80 ? c : UTF8_REPLACEMENT);
}

/* How many bytes at the start can stand in a string as they are. */
static size_t plain_prefix(const char *text, size_t len)
{
    size_t at = 0;
    for (size_t step; at < len; at += step) {
        uint8_t c = (uint8_t)text[at];
        step = c >= 0x80 ? utf8_char_len(text + at, len - at) : c >= ' ' && c != '"' && c != '\\';
        if (step == 0)
            break;
    }
    return at;
}

static void add_quoted(struct buf *out, const char *text, size_t len)
{
    buf_add_char(out, '"');
    for (size_t at = 0; at < len && !out->failed;) {
        size_t plain = plain_prefix(text + at, len - at);
        buf_add(out, text + at, plain);
        at += plain;
        if (at < len)
            add_escape(out, (uint8_t)text[at++]);
    }
    buf_add_char(out, '"');
}

/* No value ends in one of these characters, so the last one tells whether a comma is due. */
static void begin_value(struct buf *out, const char *key)
{
    if (out->len > 0 && !strchr("{[:\n", out->data[out->len - 1]))
        buf_add_char(out, ',');
    if (key) {
        add_quoted(out, key, strlen(key));
        buf_add_char(out, ':');
    }
}

void json_open_object(struct buf *out, const char *key)
{
    json_put_source(out, key, "{", 1);
}

void json_close_object(struct buf *out)
{
    buf_add_char(out, '}');
}

void json_open_array(struct buf *out, const char *key)
{
    json_put_source(out, key, "[", 1);
}

void json_close_array(struct buf *out)
{
    buf_add_char(out, ']');
}

void json_put_null(struct buf *out, const char *key)
{
    begin_value(out, key);
    buf_add_text(out, "null");
}

void json_put_bool(struct buf *out, const char *key, bool value)
{
    begin_value(out, key);
    buf_add_text(out, value ? "true" : "false");
}

void json_put_u64(struct buf *out, const char *key, uint64_t value)
{
    begin_value(out, key);
    buf_printf(out, "%" PRIu64, value);
}

void json_put_i64(struct buf *out, const char *key, int64_t value)
{
    begin_value(out, key);
    buf_printf(out, "%" PRId64, value);
}

void json_put_double(struct buf *out, const char *key, double value)
{
    char text[40];
    if (!isfinite(value) || snprintf(text, sizeof text, "%.15g", value) < 0) {
        json_put_null(out, key);
        return;
    }
    char *comma = strchr(text, ','); /* the locale belongs to the program that links us */
    if (comma)
        *comma = '.';
    json_put_source(out, key, text, strlen(text));
}

void json_put_string(struct buf *out, const char *key, const char *text, size_t len)
{
    if (!text)
        return;
    begin_value(out, key);
    add_quoted(out, text, len);
}

void json_put_text(struct buf *out, const char *key, const char *text)
{
    json_put_string(out, key, text, text ? strlen(text) : 0);
}

void json_put_bytes(struct buf *out, const char *key, const void *data, size_t len)
{
    if (utf8_is_valid(data, len)) {
        json_put_string(out, key, data, len);
        return;
    }
    begin_value(out, key);
    buf_add_text(out, "{\"base64\":\"");
    base64_encode(out, data, len);
    buf_add_text(out, "\"}");
}

void json_put_bytes_text(struct buf *out, const char *key, const char *text)
{
    json_put_bytes(out, key, text, text ? strlen(text) : 0);
}

void json_put_source(struct buf *out, const char *key, const char *source, size_t len)
{
    while (len > 0 && source[len - 1] == '\n') /* it would hide the need for a comma */
        len--;
    if (len == 0)
        return;
    begin_value(out, key);
    buf_add(out, source, len);
}

void json_put_value(struct buf *out, const char *key, struct json value)
{
    size_t len;
    const char *source = json_source(value, &len);
    json_put_source(out, key, source, len);
    if (out->failed)
        return;
    /* In valid JSON a line break can only be space between tokens. */
    for (size_t i = out->len - len; i < out->len; i++)
        if (out->data[i] == '\n' || out->data[i] == '\r')
            out->data[i] = ' ';
}
