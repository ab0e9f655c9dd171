/* JSON, read and written. This is the only module that touches jsmn.
 *
 * Reading: a json_doc borrows the text that it parsed, and owns the tokens and every decoded
 * string. Values and strings hold until the doc is parsed again or freed. A zeroed doc is ready.
 * Every accessor takes a missing value or one of the wrong type, so lookups chain without checks.
 *
 * Writing: the json_put functions append to a buf that the caller owns, and place the commas.
 * `key` is NULL for an array's element or a value on its own.
 *
 * Paths, arguments and other byte strings are written as JSON strings when they are UTF-8, and
 * as {"base64": "..."} when they are not. The `bytes` functions handle both forms. */
#ifndef PROTOCOL_BASE_JSON_H
#define PROTOCOL_BASE_JSON_H

#include "protocol/base/buf.h"
#include "protocol/base/json_check.h"

enum json_type {
    JSON_MISSING,
    JSON_NULL,
    JSON_BOOL,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
};

struct json_doc {
    const char *text;
    size_t len;
    void *tokens;
    size_t token_capacity;
    char *decoded; /* as long as the text: each string is decoded at its own position */
    size_t decoded_capacity;
    const char *error; /* why the last parse failed, as a static phrase */
    size_t error_at;
};

/* A value in a doc; a zeroed one is missing. */
struct json {
    const struct json_doc *doc;
    int index;
    int end; /* the index past its last sibling */
};

#define JSON_EACH(item, array)                                                                     \
    for (struct json item = json_first(array, JSON_ARRAY); json_exists(item);                      \
         item = json_next(item))

/* Declares `key`, whose value is json_next(key). */
#define JSON_EACH_MEMBER(key, object)                                                              \
    for (struct json key = json_first(object, JSON_OBJECT); json_exists(key);                      \
         key = json_next(json_next(key)))

/* The one `error` that is no fault of the text. */
extern const char json_no_memory[];

/* Accepts exactly RFC 8259 in UTF-8. On failure the value is missing, and doc->error says why. */
struct json json_parse(struct json_doc *doc, const char *text, size_t len, int max_depth);
/* Fills `doc` from a value that json_parse() gave, without parsing again. The doc borrows `text`,
 * which starts empty. The value is missing if memory is short. */
struct json json_copy(struct json_doc *doc, struct buf *text, struct json parsed);
void json_doc_free(struct json_doc *doc);

enum json_type json_type(struct json value);
/* Of two members with one key, the last counts, as in JavaScript. */
struct json json_get(struct json object, const char *key);
struct json json_first(struct json container, enum json_type type);
struct json json_next(struct json item);
size_t json_count(struct json container);

static inline bool json_exists(struct json value)
{
    return value.doc != NULL;
}

/* Neither missing nor null. */
static inline bool json_is_set(struct json value)
{
    return json_type(value) > JSON_NULL;
}

bool json_is_true(struct json value);
bool json_is(struct json value, const char *text);
/* False, with *out untouched, unless the value is a plain integer that fits. */
bool json_to_u64(struct json value, uint64_t *out);
bool json_to_i64(struct json value, int64_t *out);
uint64_t json_u64_or(struct json value, uint64_t fallback);
double json_double_or(struct json value, double fallback);

/* The decoded string with a NUL after it, or NULL. A lone surrogate becomes U+FFFD. */
const char *json_string(struct json value, size_t *len);
const char *json_bytes(struct json value, size_t *len);
/* The same as C strings: NULL also if there is a NUL inside. */
const char *json_text(struct json value);
const char *json_text_or(struct json value, const char *fallback);
const char *json_bytes_text(struct json value);
/* The value as it was written, with no NUL after it. */
const char *json_source(struct json value, size_t *len);

void json_open_object(struct buf *out, const char *key);
void json_close_object(struct buf *out);
void json_open_array(struct buf *out, const char *key);
void json_close_array(struct buf *out);

void json_put_null(struct buf *out, const char *key);
void json_put_bool(struct buf *out, const char *key, bool value);
void json_put_u64(struct buf *out, const char *key, uint64_t value);
void json_put_i64(struct buf *out, const char *key, int64_t value);
/* To 15 digits, which hides the noise of sums; null if it is not finite. */
void json_put_double(struct buf *out, const char *key, double value);
/* Bytes that are not UTF-8 become U+FFFD. A NULL `text` writes nothing at all. */
void json_put_string(struct buf *out, const char *key, const char *text, size_t len);
void json_put_text(struct buf *out, const char *key, const char *text);
/* Lossless. A NULL `text` writes nothing at all. */
void json_put_bytes(struct buf *out, const char *key, const void *data, size_t len);
void json_put_bytes_text(struct buf *out, const char *key, const char *text);
/* Text that is already JSON, or with a NULL key a run of members; an empty one writes nothing. */
void json_put_source(struct buf *out, const char *key, const char *source, size_t len);
/* A parsed value, on one line. A missing one writes nothing. */
void json_put_value(struct buf *out, const char *key, struct json value);

#endif
