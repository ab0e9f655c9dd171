#include "host/cli/env_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "host/cli/box.h"
#include "protocol/encoding.h"

#define FILE_MAX   (4 * MIB)
#define NAME_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE  "\xC2\xA0"
#define DOS_END_OF_FILE '\x1A'

/* ---- The set ---- */

static char **find(const struct variables *variables, const char *name, size_t name_len)
{
    for (size_t i = 0; i < variables->count; i++)
        if (strncmp(variables->items[i], name, name_len) == 0 &&
            variables->items[i][name_len] == '=')
            return &variables->items[i];
    return NULL;
}

static char **append(struct variables *variables)
{
    char **items = realloc(variables->items, (variables->count + 2) * sizeof *items);
    if (!items)
        return NULL;
    variables->items = items;
    items[variables->count] = items[variables->count + 1] = NULL;
    return &items[variables->count++];
}

bool variables_set(struct variables *variables, const char *name, size_t name_len,
                   const char *value)
{
    struct buf item = {0};
    char **slot = NULL;
    if (buf_printf(&item, "%.*s=%s", (int)name_len, name, value) &&
        ((slot = find(variables, name, name_len)) || (slot = append(variables)))) {
        free(*slot);
        *slot = buf_take(&item);
    }
    buf_free(&item);
    return slot != NULL;
}

const char *variables_get(const struct variables *variables, const char *name)
{
    char **slot = find(variables, name, strlen(name));
    return slot ? *slot + strlen(name) + 1 : NULL;
}

void variables_free(struct variables *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        free(variables->items[i]);
    free(variables->items);
    *variables = (struct variables){0};
}

/* ---- From bytes to lines of UTF-8 ---- */

static uint32_t unit_at(const uint8_t *bytes, bool big_endian)
{
    return big_endian ? (uint32_t)bytes[0] << 8 | bytes[1] : (uint32_t)bytes[1] << 8 | bytes[0];
}

/* What `>` writes in Windows PowerShell. */
static void decode_utf16(struct buf *out, const uint8_t *bytes, size_t len)
{
    bool big_endian = bytes[0] == 0xFE;
    for (size_t i = 2; i + 2 <= len; i += 2) {
        uint32_t point = unit_at(bytes + i, big_endian);
        uint32_t next = i + 4 <= len ? unit_at(bytes + i + 2, big_endian) : 0;
        if ((point & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
            point = 0x10000 + ((point & 0x3FF) << 10 | (next & 0x3FF));
            i += 2;
        } else if ((point & 0xF800) == 0xD800) {
            point = UTF8_REPLACEMENT;
        }
        char encoded[4];
        buf_add(out, encoded, utf8_encode(point, encoded));
    }
}

/* Turns CRLF and a lone CR into LF. */
static void unify_lines(struct buf *text)
{
    size_t len = 0;
    for (size_t i = 0; i < text->len; i++) {
        char c = text->data[i];
        if (c != '\r' || (text->data[i + 1] != '\n' && text->data[i + 1] != '\r'))
            text->data[len++] = (char)(c == '\r' ? '\n' : c);
    }
    buf_truncate(text, len > 0 && text->data[len - 1] == DOS_END_OF_FILE ? len - 1 : len);
}

static void decode(struct buf *out, const char *bytes, size_t len)
{
    if (len >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0))
        decode_utf16(out, (const uint8_t *)bytes, len);
    else
        buf_add(out, bytes, len);
    unify_lines(out);
}

/* ---- Parsing ---- */

struct parser {
    const char *path, *text, *at;
    const char *entry; /* where the present assignment starts */
    struct buf value;
    gw_error *error;
};

static bool reject(const struct parser *parser, const char *why)
{
    size_t line = 1;
    for (const char *c = parser->text; c < parser->entry; c++)
        line += *c == '\n';
    return box_fail(parser->error, GW_ERR_INVALID, "%s, line %zu: %s", parser->path, line, why);
}

static size_t match(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
}

/* Invisible characters count, since they come along with pasted text and joined files. */
static size_t blank_len(const char *text)
{
    if (*text == ' ' || *text == '\t')
        return 1;
    return match(text, NO_BREAK_SPACE) + match(text, BYTE_ORDER_MARK);
}

static const char *past_blanks(const char *text)
{
    while (blank_len(text))
        text += blank_len(text);
    return text;
}

static bool ends_line(const char *text)
{
    return *text == '\0' || *text == '\n' || *text == '#';
}

static bool is_curly_quote(const char *text)
{
    return match(text, "\xE2\x80\x9C") || match(text, "\xE2\x80\x98") ||
           match(text, "\xE2\x80\x9E");
}

/* A '#' starts a comment only after a blank, so that it can stand in a password or a URL. */
static bool read_bare(struct parser *parser)
{
    if (is_curly_quote(parser->at))
        return reject(parser, "the value starts with a curly quote; use straight ones");
    for (;; parser->at++) {
        const char *next = past_blanks(parser->at);
        if (ends_line(next) && (*next != '#' || next > parser->at))
            return true;
        buf_add_char(&parser->value, *parser->at);
    }
}

/* The character that `\c` stands for in double quotes, or 0 if the backslash is only itself. */
static char unescape(char c)
{
    static const char escapes[] = "nrt\"\\$`", meanings[] = "\n\r\t\"\\$`";
    const char *found = c ? strchr(escapes, c) : NULL;
    return (char)(found ? meanings[found - escapes] : 0);
}

static bool read_quoted(struct parser *parser)
{
    char quote = *parser->at++;
    for (; *parser->at != quote; parser->at++) {
        char c = *parser->at;
        if (!c)
            return reject(parser, "the quote that opens here is never closed");
        if (c == '\\' && quote == '"' && unescape(parser->at[1]))
            c = unescape(*++parser->at);
        buf_add_char(&parser->value, c);
    }
    if (!ends_line(past_blanks(++parser->at)))
        return reject(parser, "text follows the closing quote; put the whole value in one pair");
    return true;
}

static bool read_value(struct parser *parser)
{
    const char *start = past_blanks(parser->at);
    if (*start == '#' && start > parser->at)
        return true;
    parser->at = start;
    return *start == '"' || *start == '\'' ? read_quoted(parser) : read_bare(parser);
}

/* A name alone takes its value from the environment, as with docker. */
static bool inherit(struct parser *parser, struct variables *variables, const char *name,
                    size_t len)
{
    buf_add(&parser->value, name, len);
    const char *value = getenv(buf_text(&parser->value));
    if (!value)
        return variables_get(variables, buf_text(&parser->value)) ||
               reject(parser,
                      "there is no '=', and no such variable is set here; write NAME=value, "
                      "or start a comment with #");
    return variables_set(variables, name, len, value) || reject(parser, "out of memory");
}

static bool read_assignment(struct parser *parser, struct variables *variables)
{
    const char *name = parser->at;
    size_t keyword_len = match(name, "export");
    if (keyword_len && blank_len(name + keyword_len) && *past_blanks(name + keyword_len) != '=')
        name = past_blanks(name + keyword_len);
    size_t name_len = strspn(name, NAME_CHARS);
    parser->at = past_blanks(name + name_len);
    buf_clear(&parser->value);

    if (name_len && ends_line(parser->at))
        return inherit(parser, variables, name, name_len);
    if (!name_len || *parser->at++ != '=')
        return reject(parser, "write NAME=value, or start a comment with #");
    if (!read_value(parser))
        return false;
    if (!utf8_is_valid(buf_text(&parser->value), parser->value.len))
        return reject(parser, "the value is not UTF-8; save the file in that encoding");
    return (!parser->value.failed &&
            variables_set(variables, name, name_len, buf_text(&parser->value))) ||
           reject(parser, "out of memory");
}

static bool read_lines(struct parser *parser, struct variables *variables)
{
    while (*parser->at) {
        parser->entry = parser->at = past_blanks(parser->at);
        if (!ends_line(parser->at) && !read_assignment(parser, variables))
            return false;
        parser->at += strcspn(parser->at, "\n");
        parser->at += *parser->at == '\n';
    }
    return true;
}

bool env_text_read(struct variables *variables, const char *path, const char *bytes, size_t len,
                   gw_error *error)
{
    struct buf text = {0};
    decode(&text, bytes, len);
    struct parser parser = {
        .path = path, .text = buf_text(&text), .at = buf_text(&text), .error = error};
    bool read;
    if (text.failed)
        read = box_fail(error, GW_ERR_NO_MEMORY, "out of memory");
    else if (strlen(parser.text) != text.len)
        read = box_fail(error, GW_ERR_INVALID, "%s is not text; save it as UTF-8", path);
    else
        read = read_lines(&parser, variables);
    buf_free(&parser.value);
    buf_free(&text);
    return read;
}

bool env_file_read(struct variables *variables, const char *path, gw_error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return box_fail(error, GW_ERR_IO, "cannot read the env file %s: %s", path, strerror(errno));
    struct buf bytes = {.max = FILE_MAX};
    char chunk[4096];
    size_t len;
    while ((len = fread(chunk, 1, sizeof chunk, file)) > 0 && buf_add(&bytes, chunk, len))
        continue;
    int trouble = ferror(file) ? errno : bytes.failed ? EFBIG : 0;
    (void)fclose(file);

    bool read = trouble ? box_fail(error, GW_ERR_IO, "cannot read the env file %s: %s", path,
                                   strerror(trouble))
                        : env_text_read(variables, path, buf_text(&bytes), bytes.len, error);
    buf_free(&bytes);
    return read;
}
