#include "host/cli/box/env_file.h"

#include <errno.h>
#include <string.h>

#include "host/cli/base/cli.h"
#include "protocol/base/encoding.h"
#include "protocol/base/saved_text.h"
#include "protocol/disk/disk.h"

#define FILE_MAX     (4 * MIB)
#define WARNINGS_MAX 10
#define NAME_CHARS   "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

#define NO_BREAK_SPACE "\xC2\xA0"

/* ---- Words ---- */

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

/* ---- Values ---- */

struct env_parser {
    const struct env_sink *sink;
    const char *path, *at;
    size_t line, warnings; /* `line` is where the present assignment starts */
    struct buf value;
    gw_error *error;
};

static bool reject(const struct env_parser *parser, const char *why)
{
    return set_error(parser->error, GW_ERR_INVALID, "%s, line %zu: %s", parser->path, parser->line,
                     why);
}

static void warn(struct env_parser *parser, const char *what)
{
    if (!parser->sink->warn || ++parser->warnings > WARNINGS_MAX + 1)
        return;
    char message[KIB];
    (void)snprintf(message, sizeof message, "%.800s, line %zu: %s", parser->path, parser->line,
                   parser->warnings > WARNINGS_MAX ? "more warnings follow from here, unshown"
                                                   : what);
    parser->sink->warn(message);
}

static bool read_bare(struct env_parser *parser)
{
    const char *start = parser->at, *end = start;
    while (!ends_line(parser->at)) {
        end = parser->at + 1;
        parser->at = past_blanks(end);
    }
    if (*end == '#' && !blank_len(end - 1))
        warn(parser, "the # starts a comment; if it belongs to the value, put that in quotes");
    buf_add(&parser->value, start, (size_t)(end - start));
    return true;
}

/* The character that `\c` stands for, or 0 if that is not among `escapes`. */
static char unescape(char c, const char *escapes)
{
    if (!c || !strchr(escapes, c))
        return 0;
    return (char)(c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c);
}

/* Node has only \n, and dotenv also \r. They part ways over a value that escapes a quote, and that
 * was written for a reader with all the usual escapes. */
static void add_unescaped(struct env_parser *parser, const char *from, const char *end)
{
    static const char usual[] = "nrt\"\\$`";
    const char *escapes = memchr(from, '"', (size_t)(end - from)) ? usual : "nr";
    bool keeps_usual = false;
    for (const char *c = from; c < end; c++) {
        bool may_escape = *c == '\\' && c + 1 < end;
        if (may_escape && unescape(c[1], escapes)) {
            buf_add_char(&parser->value, unescape(*++c, escapes));
        } else {
            keeps_usual |= may_escape && unescape(c[1], usual);
            buf_add_char(&parser->value, *c);
        }
    }
    if (keeps_usual)
        warn(parser, "a backslash stays in the value, as only \\n and \\r are escapes; to write "
                     "text just as it is, use single quotes");
}

static bool closes_value(const char *quote)
{
    return quote && *quote && ends_line(past_blanks(quote + 1));
}

/* \" closes a value only if no later quote can, as in "C:\dir\". NULL if there is no quote. */
static const char *closing_quote(const char *opening)
{
    const char *c = opening + 1, *first = strchr(c, *opening);
    if (*opening != '"')
        return first;
    while (*c && *c != '"')
        c += *c == '\\' && c[1] ? 2 : 1;
    return closes_value(c) ? c : first;
}

static bool read_value(struct env_parser *parser)
{
    const char *start = parser->at = past_blanks(parser->at);
    if (is_curly_quote(start))
        return reject(parser, "the value starts with a curly quote; use straight ones");
    if (!*start || !strchr("\"'`", *start))
        return read_bare(parser);

    const char *end = closing_quote(start);
    if (!closes_value(end) && *start == '`')
        return read_bare(parser);
    if (!closes_value(end))
        return reject(parser,
                      end ? "text follows the closing quote; put the whole value in one pair"
                          : "the quote that opens here is never closed");
    if (*start == '"')
        add_unescaped(parser, start + 1, end);
    else
        buf_add(&parser->value, start + 1, (size_t)(end - start - 1));
    parser->at = end + 1;
    return true;
}

/* ---- Lines ---- */

static bool store(struct env_parser *parser, const char *name, size_t len, const char *value,
                  const char *place)
{
    return (variables_set(parser->sink->values, name, len, value) &&
            variables_set(parser->sink->places, name, len, place)) ||
           reject(parser, "out of memory");
}

static bool read_assignment(struct env_parser *parser, const char *name, size_t len)
{
    if (!read_value(parser))
        return false;
    if (!utf8_is_valid(buf_text(&parser->value), parser->value.len))
        return reject(parser, "the value is not UTF-8; save the file in that encoding");
    struct buf place = {0};
    bool stored =
        buf_printf(&place, "%s, line %zu", parser->path, parser->line) && !parser->value.failed
            ? store(parser, name, len, buf_text(&parser->value), place.data)
            : reject(parser, "out of memory");
    buf_free(&place);
    return stored;
}

/* A name alone takes its value from the environment, as with docker. */
static bool inherit(struct env_parser *parser, const char *name, size_t len)
{
    const char *value = shell_value(name, len);
    if (value)
        return store(parser, name, len, value, "");
    if (!buf_add(&parser->value, name, len))
        return reject(parser, "out of memory");
    if (!variables_get(parser->sink->values, parser->value.data))
        warn(parser, "skipped, as it has no '=', and no such variable is set here");
    return true;
}

static bool read_line(struct env_parser *parser)
{
    const char *name = parser->at;
    size_t keyword_len = match(name, "export");
    if (keyword_len && blank_len(name + keyword_len) && *past_blanks(name + keyword_len) != '=')
        name = past_blanks(name + keyword_len);
    size_t len = strspn(name, NAME_CHARS);
    const char *next = parser->at = past_blanks(name + len);
    buf_clear(&parser->value);

    if (len && ends_line(next))
        return inherit(parser, name, len);
    if (len && *next == '=') {
        parser->at++;
        return read_assignment(parser, name, len);
    }
    /* Only dotenv takes `NAME: value`, and only Node any text as a name. */
    if ((len && *next == ':' && blank_len(next + 1)) ||
        (*name != '=' && next[strcspn(next, "=\n")] == '='))
        return reject(parser, "write NAME=value, or start a comment with #");
    warn(parser, "skipped, as it is not NAME=value; a comment starts with #");
    return true;
}

static bool read_lines(struct env_parser *parser)
{
    while (*parser->at) {
        const char *start = parser->at = past_blanks(parser->at);
        if (!ends_line(start) && !read_line(parser))
            return false;
        parser->at += strcspn(parser->at, "\n");
        parser->at += *parser->at == '\n';
        for (const char *c = start; c < parser->at; c++)
            parser->line += *c == '\n';
    }
    return true;
}

/* ---- Files ---- */

bool env_text_read(const struct env_sink *sink, const char *path, const char *bytes, size_t len,
                   gw_error *error)
{
    struct buf text = {0};
    bool is_text = saved_text_decode(&text, bytes, len);
    struct env_parser parser = {
        .sink = sink, .path = path, .at = buf_text(&text), .line = 1, .error = error};
    bool read = is_text ? read_lines(&parser)
                : text.failed
                    ? set_error(error, GW_ERR_NO_MEMORY, "out of memory")
                    : set_error(error, GW_ERR_INVALID, "%s is not text; save it as UTF-8", path);
    buf_free(&parser.value);
    buf_free(&text);
    return read;
}

bool env_file_read(const struct env_sink *sink, const char *path, gw_error *error)
{
    struct buf bytes = {.max = FILE_MAX};
    bool read =
        load_path(path, &bytes)
            ? env_text_read(sink, path, buf_text(&bytes), bytes.len, error)
            : set_error(error, GW_ERR_IO, "cannot read the env file %s: %s", path, strerror(errno));
    buf_free(&bytes);
    return read;
}
