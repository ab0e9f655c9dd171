#include "host/agent/decode/schema.h"

#include <math.h>
#include <string.h>

/* Both texts come from the journal, where a hostile schema may refer to itself without end. */
#define DEPTH_MAX (2 * JSON_DEPTH_MAX)
#define STEPS_MAX (32 * MIB)

struct schema_check {
    struct json root;
    struct buf path;    /* to the value at hand, and after a misfit to that one */
    const char *broken; /* the keyword */
    const char *missing;
    size_t depth, steps;
};

static bool fits(struct schema_check *check, struct json schema, struct json value);

static bool spend(struct schema_check *check, size_t steps)
{
    check->steps += steps;
    return check->steps < STEPS_MAX;
}

static struct json member(struct schema_check *check, struct json object, const char *name)
{
    return spend(check, 1 + json_count(object)) ? json_get(object, name) : (struct json){0};
}

static bool breaks(struct schema_check *check, const char *keyword)
{
    check->broken = keyword;
    check->missing = NULL;
    return false;
}

/* ---- Single values ---- */

static bool are_equal(struct schema_check *check, struct json a, struct json b)
{
    size_t len = 0, other_len = 0;
    const char *text = json_string(a, &len), *other = json_string(b, &other_len);
    if (!spend(check, 1 + (len + other_len) / KIB) || json_type(a) != json_type(b) ||
        json_count(a) != json_count(b))
        return false;
    struct json peer = json_first(b, JSON_ARRAY);
    JSON_EACH (item, a) {
        if (!are_equal(check, item, peer))
            return false;
        peer = json_next(peer);
    }
    JSON_EACH_MEMBER (name, a) {
        if (!are_equal(check, json_next(name), member(check, b, json_text_or(name, ""))))
            return false;
    }
    if (text && other)
        return len == other_len && memcmp(text, other, len) == 0;
    return json_is_true(a) == json_is_true(b) && json_double_or(a, 0) == json_double_or(b, 0);
}

static bool has_type(struct json value, struct json type)
{
    static const char *const names[] = {"",       "null",  "boolean", "number",
                                        "string", "array", "object"};
    double number = json_double_or(value, 0.5);
    bool is_whole = number < -0x1p53 || number > 0x1p53 || number == (double)(int64_t)number;
    return json_is(type, names[json_type(value)]) || (json_is(type, "integer") && is_whole);
}

static bool fits_type(struct schema_check *check, struct json types, struct json value)
{
    JSON_EACH (type, types) {
        if (spend(check, 1) && has_type(value, type))
            return true;
    }
    return has_type(value, types);
}

static bool is_among(struct schema_check *check, struct json choices, struct json value)
{
    JSON_EACH (choice, choices) {
        if (are_equal(check, choice, value))
            return true;
    }
    return false;
}

/* A number itself, a string's characters, or a container's items. */
static double size_of(struct schema_check *check, struct json value)
{
    size_t len = 0, size = json_count(value);
    const char *text = json_string(value, &len);
    for (size_t i = 0; text && i < len && spend(check, i % 64 == 0); i++)
        size += ((uint8_t)text[i] & 0xC0) != 0x80;
    return json_double_or(value, (double)size);
}

static bool fits_bound(struct schema_check *check, struct json keyword, struct json value)
{
    static const struct {
        const char *keyword;
        enum json_type type;
        bool is_upper, is_exclusive;
    } bounds[] = {
        {"minimum", JSON_NUMBER, false, false},   {"exclusiveMinimum", JSON_NUMBER, false, true},
        {"maximum", JSON_NUMBER, true, false},    {"exclusiveMaximum", JSON_NUMBER, true, true},
        {"minLength", JSON_STRING, false, false}, {"maxLength", JSON_STRING, true, false},
        {"minItems", JSON_ARRAY, false, false},   {"maxItems", JSON_ARRAY, true, false},
    };
    double bound = json_double_or(json_next(keyword), NAN);
    for (size_t i = 0; i < COUNT_OF(bounds) && !isnan(bound); i++) {
        if (bounds[i].type == json_type(value) && json_is(keyword, bounds[i].keyword)) {
            double size = size_of(check, value);
            return size == bound ? !bounds[i].is_exclusive : (size < bound) == bounds[i].is_upper;
        }
    }
    return true;
}

/* ---- Containers ---- */

static bool fits_members(struct schema_check *check, struct json schema, struct json object)
{
    struct json properties = member(check, schema, "properties");
    struct json others = member(check, schema, "additionalProperties");
    if (json_exists(member(check, schema, "patternProperties")))
        others = (struct json){0};
    JSON_EACH (name, member(check, schema, "required")) {
        if (!json_exists(member(check, object, json_text_or(name, "")))) {
            check->missing = json_text_or(name, "");
            return false;
        }
    }
    size_t len = check->path.len;
    JSON_EACH_MEMBER (name, object) {
        struct json own = member(check, properties, json_text_or(name, ""));
        buf_printf(&check->path, "/%.80s", json_text_or(name, ""));
        if (!json_exists(own) && json_type(others) == JSON_BOOL && !json_is_true(others))
            return breaks(check, "additionalProperties");
        if (!fits(check, json_exists(own) ? own : others, json_next(name)))
            return false;
        buf_truncate(&check->path, len);
    }
    return true;
}

static bool fits_items(struct schema_check *check, struct json schema, struct json array)
{
    struct json own = json_first(member(check, schema, "prefixItems"), JSON_ARRAY);
    struct json others = member(check, schema, "items");
    size_t len = check->path.len, index = 0;
    JSON_EACH (item, array) {
        buf_printf(&check->path, "/%zu", index++);
        if (!fits(check, json_exists(own) ? own : others, item))
            return false;
        buf_truncate(&check->path, len);
        own = json_exists(own) ? json_next(own) : own;
    }
    return true;
}

/* ---- Schemas within schemas ---- */

/* Missing, which admits anything, unless the reference is "#" or such as "#/$defs/NAME". */
static struct json resolve(struct schema_check *check, const char *reference)
{
    struct json schema = *reference == '#' ? check->root : (struct json){0};
    for (const char *at = reference + 1; json_exists(schema) && *at;) {
        char name[256] = "";
        size_t len = strcspn(at + 1, "/");
        if (*at != '/' || len >= sizeof name)
            return (struct json){0};
        schema = member(check, schema, memcpy(name, at + 1, len));
        at += 1 + len;
    }
    return schema;
}

static bool fits_any(struct schema_check *check, struct json schemas, struct json value)
{
    size_t len = check->path.len;
    JSON_EACH (schema, schemas) {
        if (fits(check, schema, value))
            return true;
        buf_truncate(&check->path, len);
    }
    return false;
}

static bool fits_all(struct schema_check *check, struct json schemas, struct json value)
{
    JSON_EACH (schema, schemas) {
        if (!fits(check, schema, value))
            return false;
    }
    return true;
}

/* "oneOf" is taken as "anyOf", since its choices may differ only by a keyword that we pass over. */
static bool fits_keyword(struct schema_check *check, struct json keyword, struct json value)
{
    struct json given = json_next(keyword);
    if (json_is(keyword, "$ref"))
        return fits(check, resolve(check, json_text_or(given, "")), value);
    if (json_is(keyword, "allOf"))
        return fits_all(check, given, value);
    bool holds;
    if (json_is(keyword, "anyOf") || json_is(keyword, "oneOf"))
        holds = fits_any(check, given, value);
    else if (json_is(keyword, "type"))
        holds = fits_type(check, given, value);
    else if (json_is(keyword, "enum"))
        holds = is_among(check, given, value);
    else if (json_is(keyword, "const"))
        holds = are_equal(check, given, value);
    else
        holds = fits_bound(check, keyword, value);
    return holds || breaks(check, json_text(keyword));
}

static bool fits(struct schema_check *check, struct json schema, struct json value)
{
    if (check->depth == DEPTH_MAX)
        check->steps = STEPS_MAX;
    if (!spend(check, 1 + json_count(schema)))
        return false;
    if (json_type(schema) != JSON_OBJECT)
        return json_type(schema) != JSON_BOOL || json_is_true(schema) || breaks(check, "false");
    bool holds = true;
    check->depth++;
    JSON_EACH_MEMBER (keyword, schema)
        holds = holds && fits_keyword(check, keyword, value);
    if (holds && json_type(value) == JSON_OBJECT)
        holds = fits_members(check, schema, value);
    else if (holds && json_type(value) == JSON_ARRAY)
        holds = fits_items(check, schema, value);
    check->depth--;
    return holds;
}

bool schema_admits(struct json schema, struct json value, struct buf *why)
{
    struct schema_check check = {.root = schema};
    bool holds = fits(&check, schema, value) && check.steps < STEPS_MAX;
    const char *where = check.path.len ? check.path.data : "it";
    if (check.steps >= STEPS_MAX)
        buf_add_text(why, "it is too involved to check");
    else if (!holds && check.missing)
        buf_printf(why, "%.400s lacks \"%.80s\"", where, check.missing);
    else if (!holds)
        buf_printf(why, "%.400s breaks the schema's \"%s\"", where, check.broken);
    buf_free(&check.path);
    return holds;
}
