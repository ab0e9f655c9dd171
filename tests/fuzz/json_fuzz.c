/* The input is both a JSON text and a string of bytes. The checker, the tokenizer and the accessors
 * must agree on the text, and each must come back from the writer as it went in. */
#include <errno.h>
#include <math.h>

#include "protocol/base/json.h"
#include "tests/fuzz/fuzz.h"

/* ---- Reading ---- */

static void check_number(struct json value)
{
    size_t len;
    const char *source = json_source(value, &len);
    char *text = strndup(source, len), *end;
    uint64_t natural;
    int64_t integer;

    errno = 0;
    uint64_t wanted = strtoull(text, &end, 10);
    bool fits = !errno && !*end && *text != '-';
    REQUIRE(json_to_u64(value, &natural) == fits && (!fits || natural == wanted));
    errno = 0;
    int64_t wanted_signed = strtoll(text, &end, 10);
    fits = !errno && !*end;
    REQUIRE(json_to_i64(value, &integer) == fits && (!fits || integer == wanted_signed));
    REQUIRE(json_double_or(value, NAN) == strtod(text, NULL));
    free(text);
}

static void check_string(struct json value)
{
    size_t len;
    const char *text = json_string(value, &len);
    REQUIRE(text && text[len] == '\0' && utf8_is_valid(text, len));
    char *copy = strdup(text);
    bool has_nul = strlen(copy) < len;
    REQUIRE(json_is(value, copy) == !has_nul && (json_text(value) == NULL) == has_nul);
    free(copy);
}

static void check_member(struct json object, struct json key)
{
    REQUIRE(json_type(key) == JSON_STRING && json_exists(json_next(key)));
    if (!json_text(key))
        return;
    struct json found = json_get(object, json_text(key));
    REQUIRE(json_exists(found) && found.index > key.index); /* the last of that name */
}

/* Adds the value's tokens to *tokens, and returns its depth. */
static int check_value(struct json value, size_t *tokens)
{
    enum json_type type = json_type(value);
    size_t len, count = 0;
    const char *source = json_source(value, &len);
    REQUIRE(value.index == (int)(*tokens)++ && is_json(source, len));
    if (type == JSON_NUMBER)
        check_number(value);
    if (type == JSON_STRING)
        check_string(value);
    if (json_bytes(value, &count))
        REQUIRE(count < len);
    if (type < JSON_ARRAY)
        return 0;

    int depth = 0;
    count = 0;
    for (struct json item = json_first(value, type); json_exists(item); item = json_next(item)) {
        if (type == JSON_OBJECT && count % 2 == 0)
            check_member(value, item);
        depth = (int)max_u64(depth, check_value(item, tokens));
        count++;
    }
    REQUIRE(count == json_count(value) * (type == JSON_OBJECT ? 2 : 1));
    return depth + 1;
}

/* ---- Writing ---- */

/* Writes the value anew from what the accessors say of it. A key ends at its first NUL. */
static void rewrite(struct buf *out, const char *key, struct json value)
{
    size_t len;
    int64_t integer;
    const char *text = json_string(value, &len);
    if (text) {
        json_put_string(out, key, text, len);
    } else if (json_type(value) == JSON_OBJECT) {
        json_open_object(out, key);
        JSON_EACH_MEMBER (name, value)
            rewrite(out, json_string(name, &len), json_next(name));
        json_close_object(out);
    } else if (json_type(value) == JSON_ARRAY) {
        json_open_array(out, key);
        JSON_EACH (item, value)
            rewrite(out, NULL, item);
        json_close_array(out);
    } else if (json_type(value) == JSON_BOOL) {
        json_put_bool(out, key, json_is_true(value));
    } else if (json_to_i64(value, &integer)) {
        json_put_i64(out, key, integer);
    } else {
        json_put_value(out, key, value);
    }
}

static void require_same_meaning(const struct buf *text, const struct buf *rewritten)
{
    struct json_doc doc = {0};
    struct buf again = {0};
    REQUIRE(!strpbrk(buf_text(text), "\r\n"));
    rewrite(&again, NULL, json_parse(&doc, buf_text(text), text->len, JSON_DEPTH_MAX));
    REQUIRE(!doc.error && same_bytes(again.data, again.len, rewritten->data, rewritten->len));
    buf_free(&again);
    json_doc_free(&doc);
}

static void check_writer(struct json root)
{
    struct buf rewritten = {0}, copied = {0}, number = {0};
    rewrite(&rewritten, NULL, root);
    require_same_meaning(&rewritten, &rewritten);
    json_put_value(&copied, NULL, root);
    require_same_meaning(&copied, &rewritten);
    json_put_double(&number, NULL, json_double_or(root, 0));
    REQUIRE(is_json(number.data, number.len));
    buf_free(&rewritten);
    buf_free(&copied);
    buf_free(&number);
}

static void check_text(const char *text, size_t len)
{
    struct json_doc doc = {0};
    struct json_verdict verdict = json_check(text, len, JSON_DEPTH_MAX);
    struct json root = json_parse(&doc, text, len, JSON_DEPTH_MAX);
    REQUIRE(json_exists(root) == !verdict.error && verdict.error_at <= len);
    if (json_exists(root)) {
        size_t tokens = 0;
        int depth = check_value(root, &tokens);
        REQUIRE(tokens == verdict.tokens && utf8_is_valid(text, len));
        REQUIRE(!json_check(text, len, depth).error);
        REQUIRE(depth == 0 || json_check(text, len, depth - 1).error);
        check_writer(root);
    }
    json_doc_free(&doc);
}

static void check_bytes(const char *bytes, size_t len)
{
    struct buf out = {0};
    struct json_doc doc = {0};
    json_open_object(&out, NULL);
    json_put_bytes(&out, "exact", bytes, len);
    json_put_string(&out, "lossy", bytes, len);
    json_close_object(&out);

    struct json root = json_parse(&doc, out.data, out.len, 2);
    size_t got_len;
    const char *got = json_bytes(json_get(root, "exact"), &got_len);
    REQUIRE(got && same_bytes(got, got_len, bytes, len) && got[len] == '\0');
    got = json_string(json_get(root, "lossy"), &got_len);
    REQUIRE(got && same_bytes(got, got_len, bytes, len) == utf8_is_valid(bytes, len));
    json_doc_free(&doc);
    buf_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    check_text((const char *)data, len);
    check_bytes((const char *)data, len);
    return 0;
}
