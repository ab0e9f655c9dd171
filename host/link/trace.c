#include "host/link/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

extern char **environ;

#define SECRET_MIN   8 /* bytes that must match; shorter values would mask ordinary words */
#define SECRETS_MAX  (64 * KIB)
#define STRING_SHOWN 160
#define LINE_SHOWN   1500
#define MASK         "***"
#define KEY_CHARS    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-"
#define KEY_TAIL_MIN 16

/* A message that is on its way: all of a text, or the start of a binary one. */
struct passage {
    struct buf bytes;
    size_t len;
};

struct trace {
    gw_loop *loop;
    uint64_t began;
    struct buf secrets; /* each ends in a NUL */
    struct passage passages[2];
};

/* ---- Secrets ---- */

/* How much of `text` is the start of a known secret; a description may have cut one short. */
static size_t known_secret_len(const struct trace *trace, const char *text, size_t len)
{
    size_t longest = 0;
    for (size_t at = 0; at < trace->secrets.len; at += strlen(trace->secrets.data + at) + 1) {
        const char *secret = trace->secrets.data + at;
        size_t same = 0;
        while (same < len && secret[same] && secret[same] == text[same])
            same++;
        longest = max_u64(longest, same);
    }
    return longest >= SECRET_MIN ? longest : 0;
}

/* A key that we were never told of may still look like one. */
static size_t likely_key_len(const char *text)
{
    static const char *const prefixes[] = {"sk-", "e2b_", "gw_", "vck_", "ghp_", "github_pat_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        size_t len = strlen(prefixes[i]);
        if (strncmp(text, prefixes[i], len) == 0 && strspn(text + len, KEY_CHARS) >= KEY_TAIL_MIN)
            return strspn(text, KEY_CHARS);
    }
    return 0;
}

static void learn(struct trace *trace, const char *secret, size_t len)
{
    if (len >= SECRET_MIN && trace->secrets.len + len < SECRETS_MAX &&
        known_secret_len(trace, secret, len) < len && buf_reserve(&trace->secrets, len + 1)) {
        buf_add(&trace->secrets, secret, len);
        buf_add_char(&trace->secrets, '\0');
    }
}

static void learn_value(struct trace *trace, const char *assignment)
{
    const char *equals = strchr(assignment, '=');
    if (equals)
        learn(trace, equals + 1, strlen(equals + 1));
}

static void learn_environment(struct trace *trace)
{
    static const char *const marks[] = {"KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"};
    for (char **variable = environ; variable && *variable; variable++) {
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            const char *mark = strstr(*variable, marks[i]);
            if (mark && mark < *variable + strcspn(*variable, "="))
                learn_value(trace, *variable);
        }
    }
}

/* ---- Messages ---- */

/* `text` has a NUL after it. */
static void show_string(const struct trace *trace, struct buf *out, const char *text, size_t len)
{
    struct buf shown = {0};
    size_t at = 0;
    while (at < len && shown.len < STRING_SHOWN && !shown.failed) {
        size_t hidden =
            max_u64(known_secret_len(trace, text + at, len - at), likely_key_len(text + at));
        buf_add(&shown, hidden ? MASK : text + at, hidden ? strlen(MASK) : 1);
        at += hidden ? hidden : 1;
    }
    buf_add_text(&shown, at < len ? "..." : "");
    json_put_string(out, NULL, buf_text(&shown), shown.len);
    buf_free(&shown);
}

static void show_environment(struct buf *out, struct json env)
{
    struct buf shown = {0};
    json_open_array(out, NULL);
    JSON_EACH (variable, env) {
        const char *text = json_text_or(variable, "=");
        size_t name_len = strcspn(text, "=");
        buf_clear(&shown);
        buf_printf(&shown, "%.*s%s", (int)name_len, text, text[name_len] ? "=" MASK : "");
        json_put_text(out, NULL, buf_text(&shown));
    }
    json_close_array(out);
    buf_free(&shown);
}

static bool is_content(struct json key)
{
    static const char *const keys[] = {"data",   "text",   "base64",     "meta",
                                       "cookie", "sha256", "argv_sha256"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_is(key, keys[i]))
            return true;
    return false;
}

static void show_length(struct buf *out, struct json value)
{
    size_t len;
    if (!json_string(value, &len))
        json_source(value, &len);
    buf_printf(out, "\"(%zu bytes)\"", len);
}

/* NOLINTNEXTLINE(misc-no-recursion): a message has at most 32 levels */
static void show(const struct trace *trace, struct buf *out, struct json value)
{
    size_t len;
    const char *text = json_string(value, &len);
    if (out->len > LINE_SHOWN)
        return;
    if (text) {
        show_string(trace, out, text, len);
    } else if (json_type(value) == JSON_ARRAY) {
        json_open_array(out, NULL);
        JSON_EACH (item, value)
            show(trace, out, item);
        json_close_array(out);
    } else if (json_type(value) == JSON_OBJECT) {
        json_open_object(out, NULL);
        JSON_EACH_MEMBER (key, value) {
            show(trace, out, key);
            buf_add_char(out, ':');
            if (json_is(key, "env"))
                show_environment(out, json_next(key));
            else if (is_content(key))
                show_length(out, json_next(key));
            else
                show(trace, out, json_next(key));
        }
        json_close_object(out);
    } else {
        json_put_value(out, NULL, value);
    }
}

static void describe_text(struct trace *trace, struct buf *out, enum trace_way way)
{
    const struct passage *passage = &trace->passages[way];
    struct json_doc doc = {0};
    const struct buf *text = &passage->bytes;
    struct json message = json_parse(&doc, buf_text(text), text->len, MESSAGE_DEPTH_MAX);
    JSON_EACH (variable, json_get(message, "env"))
        if (way == TRACE_SENT)
            learn_value(trace, json_text_or(variable, ""));
    if (json_exists(message))
        show(trace, out, message);
    else
        buf_printf(out, "%zu bytes that are not JSON", passage->len);
    if (out->len > LINE_SHOWN) {
        buf_truncate(out, LINE_SHOWN);
        buf_printf(out, "... (%zu bytes)", passage->len);
    }
    json_doc_free(&doc);
}

static void describe_binary(struct buf *out, const struct passage *passage)
{
    const uint8_t *head = (const uint8_t *)passage->bytes.data;
    size_t held = passage->bytes.len;
    if (held >= STREAM_HEADER_LEN && head[0] == MUX_DATA)
        buf_printf(out, "data stream=%" PRIu32 " offset=%" PRIu64 " length=%zu",
                   load_u32(head + MUX_AT_STREAM), load_u64(head + MUX_AT_OFFSET),
                   passage->len - STREAM_HEADER_LEN);
    else if (held >= MUX_CREDIT_LEN && head[0] == MUX_CREDIT)
        buf_printf(
            out, "credit stream=%" PRIu32 " offset=%" PRIu64 " consumed=%" PRIu64 " limit=%" PRIu64,
            load_u32(head + MUX_AT_STREAM), load_u64(head + MUX_AT_OFFSET),
            load_u64(head + MUX_AT_CONSUMED), load_u64(head + MUX_AT_LIMIT));
    else
        buf_printf(out, "%zu bytes of an unknown kind", passage->len);
}

/* ---- Lines ---- */

/* Frees `line`. */
static void say(struct trace *trace, enum trace_way way, struct buf *line)
{
    uint64_t ms = uv_now(&trace->loop->uv) - trace->began;
    loop_log(trace->loop, GW_LOG_TRACE, "%" PRIu64 ".%03" PRIu64 " %c %s", ms / SECOND_MS,
             ms % SECOND_MS, way == TRACE_SENT ? '>' : '<', buf_text(line));
    buf_free(line);
}

static void end_passage(struct passage *passage)
{
    buf_free(&passage->bytes);
    *passage = (struct passage){.bytes.max = MESSAGE_MAX};
}

void trace_frame(struct trace *trace, enum trace_way way, const struct frame *frame)
{
    if (!trace)
        return;
    struct buf line = {0};
    if (frame->kind == FRAME_PING || frame->kind == FRAME_PONG) {
        buf_add_text(&line, frame->kind == FRAME_PING ? "ping" : "pong");
        say(trace, way, &line);
        return;
    }
    struct passage *passage = &trace->passages[way];
    bool is_text = frame->kind == FRAME_TEXT;
    buf_add(&passage->bytes, frame->data,
            is_text ? frame->len : min_u64(frame->len, excess(MUX_CREDIT_LEN, passage->len)));
    passage->len += frame->len;
    if (!frame->last)
        return;
    if (is_text)
        describe_text(trace, &line, way);
    else
        describe_binary(&line, passage);
    end_passage(passage);
    say(trace, way, &line);
}

void trace_dial(struct trace *trace, const char *address, const char *headers)
{
    if (!trace)
        return;
    struct buf line = {0};
    buf_printf(&line, "connect %s", address);
    for (const char *end; (end = strstr(headers, "\r\n")); headers = end + 2) {
        const char *word = end;
        while (word > headers && word[-1] != ' ' && word[-1] != ':')
            word--;
        learn(trace, word, (size_t)(end - word));
        buf_printf(&line, ", %.*s: " MASK, (int)strcspn(headers, ":"), headers);
    }
    end_passage(&trace->passages[TRACE_SENT]);
    end_passage(&trace->passages[TRACE_RECEIVED]);
    say(trace, TRACE_SENT, &line);
}

struct trace *trace_new(gw_loop *loop)
{
    struct trace *trace =
        loop->log && loop->log_level >= GW_LOG_TRACE ? calloc(1, sizeof *trace) : NULL;
    if (!trace)
        return NULL;
    trace->loop = loop;
    trace->began = loop_now(loop);
    learn_environment(trace);
    return trace;
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    end_passage(&trace->passages[TRACE_SENT]);
    end_passage(&trace->passages[TRACE_RECEIVED]);
    buf_free(&trace->secrets);
    free(trace);
}
