#include "protocol/base/json_check.h"

#include <string.h>

#include "protocol/base/encoding.h"

struct scanner {
    const char *at, *end;
    int depth_left;
    size_t tokens;
    const char *error;
};

static bool reject(struct scanner *s, const char *why)
{
    s->error = s->at < s->end ? why : "it ends too early";
    return false;
}

static bool accept(struct scanner *s, char c)
{
    if (s->at == s->end || *s->at != c)
        return false;
    s->at++;
    return true;
}

static inline void skip_space(struct scanner *s)
{
    while (s->at < s->end && (*s->at == ' ' || *s->at == '\n' || *s->at == '\r' || *s->at == '\t'))
        s->at++;
}

static inline bool accept_after_space(struct scanner *s, char c)
{
    skip_space(s);
    return accept(s, c);
}

static bool accept_word(struct scanner *s, const char *word)
{
    size_t len = strlen(word);
    if ((size_t)(s->end - s->at) < len || memcmp(s->at, word, len) != 0)
        return false;
    s->at += len;
    return true;
}

static bool check_digits(struct scanner *s)
{
    const char *start = s->at;
    while (s->at < s->end && *s->at >= '0' && *s->at <= '9')
        s->at++;
    return s->at > start || reject(s, "a value is malformed");
}

static bool check_number(struct scanner *s)
{
    accept(s, '-');
    if (!accept(s, '0') && !check_digits(s))
        return false;
    if (accept(s, '.') && !check_digits(s))
        return false;
    if (!accept(s, 'e') && !accept(s, 'E'))
        return true;
    if (!accept(s, '+'))
        accept(s, '-');
    return check_digits(s);
}

static bool check_escape(struct scanner *s)
{
    if (accept(s, 'u')) {
        for (int i = 0; i < 4; i++, s->at++)
            if (s->at == s->end || hex_digit(*s->at) < 0)
                return reject(s, "a \\u escape needs four hex digits");
        return true;
    }
    if (s->at == s->end || *s->at == '\0' || !strchr("\"\\/bfnrt", *s->at))
        return reject(s, "an escape is unknown");
    s->at++;
    return true;
}

/* Skips ASCII that needs no second look, eight bytes at a time. */
static inline void skip_plain(struct scanner *s)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; (size_t)(s->end - s->at) >= sizeof word; s->at += sizeof word) {
        memcpy(&word, s->at, sizeof word);
        /* A byte's top bit ends up set if it was, or if a subtraction borrowed. */
        uint64_t special = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                           ((word ^ ones * '\\') - ones);
        if (special & ones * 0x80)
            break;
    }
    while (s->at < s->end && (signed char)*s->at >= ' ' && *s->at != '"' && *s->at != '\\')
        s->at++;
}

/* The opening quote has been read. */
static bool check_string(struct scanner *s)
{
    for (skip_plain(s); !accept(s, '"'); skip_plain(s)) {
        if (accept(s, '\\')) {
            if (!check_escape(s))
                return false;
            continue;
        }
        size_t len = utf8_char_len(s->at, (size_t)(s->end - s->at));
        if (len < 2)
            return reject(s, len ? "a string holds a control character" : "a string is not UTF-8");
        s->at += len;
    }
    return true;
}

static bool check_key(struct scanner *s)
{
    s->tokens++;
    if (!accept_after_space(s, '"'))
        return reject(s, "a key in quotes was expected");
    return check_string(s) && (accept_after_space(s, ':') || reject(s, "a colon was expected"));
}

static bool check_value(struct scanner *s);

static bool check_container(struct scanner *s, char closer)
{
    if (s->depth_left-- == 0)
        return reject(s, "it is nested too deeply");
    if (!accept_after_space(s, closer)) {
        do {
            if ((closer == '}' && !check_key(s)) || !check_value(s))
                return false;
        } while (accept_after_space(s, ','));
        if (!accept(s, closer))
            return reject(s, "a comma or a closing bracket was expected");
    }
    s->depth_left++;
    return true;
}

static bool check_value(struct scanner *s)
{
    if (++s->tokens > JSON_TOKENS_MAX)
        return reject(s, "it holds too many values");
    if (accept_after_space(s, '"'))
        return check_string(s);
    if (accept(s, '{'))
        return check_container(s, '}');
    if (accept(s, '['))
        return check_container(s, ']');
    return accept_word(s, "true") || accept_word(s, "false") || accept_word(s, "null") ||
           check_number(s);
}

struct json_verdict json_check(const char *text, size_t len, int max_depth)
{
    if (len == 0)
        return (struct json_verdict){.error = "it is empty"};
    struct scanner s = {
        .at = text,
        .end = text + len,
        .depth_left = max_depth < JSON_DEPTH_MAX ? max_depth : JSON_DEPTH_MAX,
    };
    if (check_value(&s)) {
        skip_space(&s);
        if (s.at < s.end)
            reject(&s, "more text follows the value");
    }
    return (struct json_verdict){s.error, (size_t)(s.at - text), s.tokens};
}
