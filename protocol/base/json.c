#include "protocol/base/json.h"

#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Not JSMN_STRICT: json_check() has done more, and strict mode refuses a number on its own. */
#define JSMN_STATIC
#define JSMN_PARENT_LINKS
#include <jsmn.h>

#include "protocol/base/encoding.h"

const char json_no_memory[] = "there is no memory for it";

static const jsmntok_t *token_of(struct json value)
{
    return (const jsmntok_t *)value.doc->tokens + value.index;
}

/* After link_siblings(), `parent` holds the index past the token and all that it contains. */
static int index_after(struct json value)
{
    return token_of(value)->parent;
}

static void link_siblings(jsmntok_t *tokens, int count)
{
    for (int i = count - 1; i >= 0; i--) {
        int after = i + 1;
        while (after < count && tokens[after].start < tokens[i].end)
            after = tokens[after].parent;
        tokens[i].parent = after;
    }
}

/* Makes *memory at least `size` bytes long. Its content is not kept. */
static bool provide(void **memory, size_t *capacity, size_t size)
{
    /* A doc that once held a huge text does not keep that memory for small ones. */
    if (size <= *capacity && *capacity <= max_u64(4 * size, MIB))
        return true;
    free(*memory);
    *memory = malloc(size);
    *capacity = *memory ? size : 0;
    return *memory != NULL;
}

static bool make_room(struct json_doc *doc, size_t count)
{
    void *decoded = doc->decoded;
    bool provided = provide(&decoded, &doc->decoded_capacity, doc->len + 1) &&
                    provide(&doc->tokens, &doc->token_capacity, count * sizeof(jsmntok_t));
    doc->decoded = decoded;
    return provided;
}

static const char *tokenize(struct json_doc *doc, size_t count)
{
    if (!make_room(doc, count))
        return json_no_memory;

    jsmn_parser parser;
    jsmn_init(&parser);
    if (jsmn_parse(&parser, doc->text, doc->len, doc->tokens, (unsigned)count) != (int)count)
        return "it could not be split into tokens";
    link_siblings(doc->tokens, (int)count);
    return NULL;
}

struct json json_parse(struct json_doc *doc, const char *text, size_t len, int max_depth)
{
    struct json_verdict verdict = {.error = "it is too long"};
    if (len < INT_MAX)
        verdict = json_check(text, len, max_depth);
    doc->text = text;
    doc->len = len;
    doc->error = verdict.error ? verdict.error : tokenize(doc, verdict.tokens);
    doc->error_at = verdict.error_at;
    return doc->error ? (struct json){0} : (struct json){doc, 0, (int)verdict.tokens};
}

struct json json_copy(struct json_doc *doc, struct buf *text, struct json parsed)
{
    size_t count = (size_t)parsed.end;
    doc->len = parsed.doc->len;
    if (!buf_add(text, parsed.doc->text, doc->len) || !make_room(doc, count))
        return (struct json){0};
    doc->text = text->data;
    memcpy(doc->tokens, parsed.doc->tokens, count * sizeof(jsmntok_t));
    return (struct json){doc, parsed.index, parsed.end};
}

void json_doc_free(struct json_doc *doc)
{
    free(doc->tokens);
    free(doc->decoded);
    *doc = (struct json_doc){0};
}

enum json_type json_type(struct json value)
{
    if (!json_exists(value))
        return JSON_MISSING;
    const jsmntok_t *token = token_of(value);
    if (token->type != JSMN_PRIMITIVE)
        return token->type == JSMN_STRING  ? JSON_STRING
               : token->type == JSMN_ARRAY ? JSON_ARRAY
                                           : JSON_OBJECT;
    char first = value.doc->text[token->start];
    return first == 'n' ? JSON_NULL : first == 't' || first == 'f' ? JSON_BOOL : JSON_NUMBER;
}

struct json json_first(struct json container, enum json_type type)
{
    if (json_type(container) != type || index_after(container) == container.index + 1)
        return (struct json){0};
    return (struct json){container.doc, container.index + 1, index_after(container)};
}

struct json json_next(struct json item)
{
    if (!json_exists(item) || index_after(item) >= item.end)
        return (struct json){0};
    return (struct json){item.doc, index_after(item), item.end};
}

size_t json_count(struct json container)
{
    return json_type(container) >= JSON_ARRAY ? (size_t)token_of(container)->size : 0;
}

/* Rules out most strings by the byte after their opening quote. */
static bool may_spell(char first, const char *text)
{
    return first == text[0] || first == '\\' || first == '"';
}

/* Decoding spends much of its time here, so this walks the tokens itself. */
struct json json_get(struct json object, const char *key)
{
    struct json found = {0};
    if (json_type(object) != JSON_OBJECT)
        return found;
    const struct json_doc *doc = object.doc;
    const jsmntok_t *tokens = doc->tokens;
    for (int i = object.index + 1, end = index_after(object); i < end; i = tokens[i + 1].parent)
        if (may_spell(doc->text[tokens[i].start], key) && json_is((struct json){doc, i, end}, key))
            found = (struct json){doc, i + 1, end};
    return found;
}

/* The token's own text; a string's is without its quotes. */
static const char *inner_text(struct json value, size_t *len)
{
    const jsmntok_t *token = token_of(value);
    *len = (size_t)(token->end - token->start);
    return value.doc->text + token->start;
}

const char *json_source(struct json value, size_t *len)
{
    *len = 0;
    if (!json_exists(value))
        return NULL;
    size_t quote = json_type(value) == JSON_STRING;
    const char *text = inner_text(value, len);
    *len += 2 * quote;
    return text - quote;
}

bool json_is_true(struct json value)
{
    return json_type(value) == JSON_BOOL && value.doc->text[token_of(value)->start] == 't';
}

bool json_is(struct json value, const char *text)
{
    if (json_type(value) != JSON_STRING)
        return false;
    size_t len;
    const char *have = inner_text(value, &len);
    if (!may_spell(have[0], text))
        return false;
    if (memchr(have, '\\', len))
        have = json_string(value, &len);
    return len == strlen(text) && memcmp(have, text, len) == 0;
}

static bool to_magnitude(struct json value, bool *negative, uint64_t *magnitude)
{
    if (json_type(value) != JSON_NUMBER)
        return false;
    size_t len;
    const char *text = inner_text(value, &len);
    *negative = text[0] == '-';
    *magnitude = 0;
    for (size_t i = *negative; i < len; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9 || *magnitude > (UINT64_MAX - digit) / 10)
            return false;
        *magnitude = *magnitude * 10 + digit;
    }
    return true;
}

bool json_to_u64(struct json value, uint64_t *out)
{
    bool negative;
    uint64_t magnitude;
    if (!to_magnitude(value, &negative, &magnitude) || negative)
        return false;
    *out = magnitude;
    return true;
}

bool json_to_i64(struct json value, int64_t *out)
{
    bool negative;
    uint64_t magnitude;
    if (!to_magnitude(value, &negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *out = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

uint64_t json_u64_or(struct json value, uint64_t fallback)
{
    json_to_u64(value, &fallback);
    return fallback;
}

/* The part of the doc's scratch space that belongs to this value. */
static char *scratch_of(struct json value)
{
    return value.doc->decoded + token_of(value)->start;
}

double json_double_or(struct json value, double fallback)
{
    if (json_type(value) != JSON_NUMBER)
        return fallback;
    size_t len;
    const char *text = inner_text(value, &len);
    char *copy = memcpy(scratch_of(value), text, len);
    copy[len] = '\0';
    char *point = strchr(copy, '.');
    if (point) /* strtod() follows the locale of the program that links us */
        *point = *localeconv()->decimal_point;
    return strtod(copy, NULL);
}

static uint32_t code_unit_at(const char *p)
{
    uint32_t unit = 0;
    for (int i = 0; i < 4; i++)
        unit = unit << 4 | (uint32_t)hex_digit(p[i]);
    return unit;
}

/* Reads the escape whose backslash is at *at, and moves past it. */
static uint32_t read_escape(const char **at, const char *end)
{
    static const char names[] = "\"\\/bfnrt";
    static const uint8_t meanings[] = "\"\\/\b\f\n\r\t";
    const char *p = *at;
    if (p[1] != 'u') {
        *at += 2;
        return meanings[strchr(names, p[1]) - names];
    }
    uint32_t unit = code_unit_at(p + 2);
    *at = p += 6;
    if (unit < 0xD800 || unit > 0xDFFF)
        return unit;

    uint32_t low = end - p >= 6 && p[0] == '\\' && p[1] == 'u' ? code_unit_at(p + 2) : 0;
    if (unit > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return UTF8_REPLACEMENT;
    *at += 6;
    return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
}

const char *json_string(struct json value, size_t *len)
{
    *len = 0;
    if (json_type(value) != JSON_STRING)
        return NULL;
    size_t source_len;
    const char *at = inner_text(value, &source_len);
    const char *end = at + source_len;
    char *out = scratch_of(value);
    while (at < end) {
        const char *escape = memchr(at, '\\', (size_t)(end - at));
        size_t plain = (size_t)((escape ? escape : end) - at);
        memcpy(out + *len, at, plain);
        *len += plain;
        at += plain;
        if (escape)
            *len += utf8_encode(read_escape(&at, end), out + *len);
    }
    out[*len] = '\0';
    return out;
}

const char *json_bytes(struct json value, size_t *len)
{
    if (json_type(value) != JSON_OBJECT)
        return json_string(value, len);
    struct json digits = json_get(value, "base64");
    *len = 0;
    const char *text = json_exists(digits) ? json_string(digits, len) : NULL;
    if (!text || !base64_decode(text, *len, scratch_of(digits), len))
        return NULL;
    scratch_of(digits)[*len] = '\0';
    return text;
}

static const char *without_nul(const char *text, size_t len)
{
    return text && strlen(text) == len ? text : NULL;
}

const char *json_text(struct json value)
{
    size_t len;
    const char *text = json_string(value, &len);
    return without_nul(text, len);
}

const char *json_text_or(struct json value, const char *fallback)
{
    const char *text = json_text(value);
    return text ? text : fallback;
}

const char *json_bytes_text(struct json value)
{
    size_t len;
    const char *text = json_bytes(value, &len);
    return without_nul(text, len);
}
