/* Reads one text in hex from each line of stdin, and answers on one line with what the JSON module
 * makes of it, so that a test can compare that with another implementation:
 *   bytes    the text itself, through json_put_bytes()
 *   value    if it is JSON: rebuilt piece by piece, through the accessors and the writers
 *   copy     the same through json_put_value() */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/base/json.h"

/* A double goes as its bits, since json_put_double() rounds. */
static void mirror_number(struct buf *out, struct json value)
{
    double number = json_double_or(value, 0);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    json_put_u64(out, "high", bits >> 32);
    json_put_u64(out, "low", bits & UINT32_MAX);
    int64_t integer;
    if (json_to_i64(value, &integer))
        json_put_i64(out, "integer", integer);
}

static void mirror(struct buf *out, const char *key, struct json value);

/* Each member becomes [key, value]. The value is looked up by its key, where a C string can say it.
 */
// NOLINTNEXTLINE(misc-no-recursion): bounded by JSON_DEPTH_MAX
static void mirror_members(struct buf *out, struct json object)
{
    json_open_array(out, "members");
    JSON_EACH_MEMBER (key, object) {
        const char *name = json_text(key);
        json_open_array(out, NULL);
        mirror(out, NULL, key);
        mirror(out, NULL, name ? json_get(object, name) : json_next(key));
        json_close_array(out);
    }
    json_close_array(out);
}

// NOLINTNEXTLINE(misc-no-recursion)
static void mirror(struct buf *out, const char *key, struct json value)
{
    size_t len;
    const char *text = json_string(value, &len);
    enum json_type type = json_type(value);
    if (type == JSON_STRING) {
        json_put_string(out, key, text, len);
    } else if (type == JSON_BOOL) {
        json_put_bool(out, key, json_is_true(value));
    } else if (type == JSON_NULL) {
        json_put_null(out, key);
    } else if (type == JSON_ARRAY) {
        json_open_array(out, key);
        JSON_EACH (item, value)
            mirror(out, NULL, item);
        json_close_array(out);
    } else {
        json_open_object(out, key);
        if (type == JSON_NUMBER)
            mirror_number(out, value);
        else
            mirror_members(out, value);
        json_close_object(out);
    }
}

/* The text gets an allocation of its exact size, so that a sanitizer sees any read past it. */
static bool answer(const char *hex, struct json_doc *doc)
{
    size_t len = strlen(hex) / 2;
    char *text = malloc(len > 0 ? len : 1);
    if (!text || !hex_decode(hex, text, len)) {
        free(text);
        return false;
    }
    struct buf out = {0};
    struct json value = json_parse(doc, text, len, JSON_DEPTH_MAX);
    json_open_object(&out, NULL);
    json_put_bytes(&out, "bytes", text, len);
    json_put_value(&out, "copy", value);
    if (json_exists(value))
        mirror(&out, "value", value);
    json_close_object(&out);
    bool printed = !out.failed && puts(out.data) >= 0;
    buf_free(&out);
    free(text);
    return printed;
}

int main(void)
{
    struct json_doc doc = {0};
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    while (ok && getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        ok = answer(line, &doc);
    }
    free(line);
    json_doc_free(&doc);
    return ok ? 0 : 1;
}
