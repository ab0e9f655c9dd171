/* The text of a file of git's settings. No I/O. */
#include <string.h>

#include "host/files/git/config.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define BLANKS          " \t\r"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

struct config_parser {
    const char *at;
    struct buf key, value;
    size_t section_len; /* how much of the key is the section, with its dot */
};

static bool read_word(struct config_parser *parser, const char *characters)
{
    size_t len = strspn(parser->at, characters);
    for (size_t i = 0; i < len; i++) {
        char c = *parser->at++;
        buf_add_char(&parser->key, c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    }
    parser->at += strspn(parser->at, BLANKS);
    return len > 0;
}

static bool read_subsection(struct config_parser *parser)
{
    buf_add_char(&parser->key, '.');
    for (parser->at++; *parser->at != '"'; parser->at++) {
        parser->at += *parser->at == '\\';
        if (*parser->at == '\0' || *parser->at == '\n')
            return false;
        buf_add_char(&parser->key, *parser->at);
    }
    parser->at++;
    return true;
}

static bool read_section(struct config_parser *parser)
{
    buf_truncate(&parser->key, 0);
    parser->at++;
    if (!read_word(parser, NAME_CHARACTERS ".") ||
        (*parser->at == '"' && !read_subsection(parser)) || *parser->at != ']')
        return false;
    parser->at++;
    buf_add_char(&parser->key, '.');
    parser->section_len = parser->key.len;
    return true;
}

/* What follows a backslash. Before the end of a line, it joins the next. */
static bool read_escape(struct config_parser *parser)
{
    static const char written[] = "ntb\\\"", meant[] = "\n\t\b\\\"";
    parser->at += strncmp(parser->at, "\r\n", 2) == 0;
    if (*parser->at == '\0')
        return true;
    const char *known = strchr(written, *parser->at);
    if (known)
        buf_add_char(&parser->value, meant[known - written]);
    else if (*parser->at != '\n')
        return false;
    parser->at++;
    return true;
}

static bool read_value(struct config_parser *parser)
{
    struct buf *value = &parser->value;
    size_t kept = 0; /* without the blanks at its end */
    bool quoted = false;
    while (!strchr(quoted ? "\n" : "\n#;", *parser->at)) {
        char c = *parser->at++;
        bool is_blank = !quoted && strchr(BLANKS, c);
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\' && (!is_blank || value->len > 0))
            buf_add_char(value, c);
        else if (c == '\\' && !read_escape(parser))
            return false;
        kept = is_blank ? kept : value->len;
    }
    buf_truncate(value, kept);
    return !quoted;
}

static bool read_setting(struct config_parser *parser)
{
    buf_truncate(&parser->key, parser->section_len);
    buf_truncate(&parser->value, 0);
    if (!read_word(parser, NAME_CHARACTERS))
        return false;
    if (*parser->at != '=')
        return strchr("\n#;", *parser->at) && buf_add_text(&parser->value, "true");
    parser->at++;
    return read_value(parser);
}

/* It quotes nothing of the line, which may hold a secret. */
static bool refuse(const char *text, const char *at, const char *shown, struct fault *fault)
{
    size_t line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return fault_set(fault, FAULT_INVALID, "line %zu of %.300s is no setting that git could read",
                     line, shown);
}

bool git_config_parse(const char *text, const char *shown, git_setting_fn *take, void *user,
                      struct fault *fault)
{
    struct config_parser parser = {.at = text};
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        parser.at += strlen(BYTE_ORDER_MARK);
    bool ok = true;
    while (ok && *(parser.at += strspn(parser.at, BLANKS "\n"))) {
        char first = *parser.at;
        if (first == '#' || first == ';')
            parser.at += strcspn(parser.at, "\n");
        else if (!(first == '[' ? read_section(&parser) : read_setting(&parser)))
            ok = refuse(text, parser.at, shown, fault);
        else if (parser.key.failed || parser.value.failed)
            ok = fault_set(fault, FAULT_NO_MEMORY, "no memory for git's settings");
        else if (first != '[')
            ok = take(user, &(struct git_setting){parser.key.data, buf_text(&parser.value)});
    }
    buf_free(&parser.key);
    buf_free(&parser.value);
    return ok;
}

static void put_quoted(struct buf *out, const char *text, const char *end)
{
    buf_add_text(out, " \"");
    for (; text < end; text++) {
        if (strchr("\"\\\n", *text))
            buf_add_char(out, '\\');
        buf_add_char(out, *text == '\n' ? 'n' : *text);
    }
    buf_add_char(out, '"');
}

void git_config_put(struct buf *out, const char *key, const char *value)
{
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');
    buf_printf(out, "[%.*s", (int)(first_dot - key), key);
    if (first_dot < last_dot)
        put_quoted(out, first_dot + 1, last_dot);
    buf_printf(out, "]\n\t%s =", last_dot + 1);
    put_quoted(out, value, value + strlen(value));
    buf_add_char(out, '\n');
}
