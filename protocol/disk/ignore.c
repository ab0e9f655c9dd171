#include "protocol/disk/ignore.h"

#include <fnmatch.h>
#include <string.h>

#include "protocol/disk/entry.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define WILDCARDS       "*?[\\"
#define NAME_SIZE       1024

/* Most patterns are of the first two forms, which need no fnmatch(). */
enum form { FORM_NAME, FORM_SUFFIX, FORM_GLOB, FORM_PATH };

struct rule {
    size_t at, len; /* in `patterns`, where a NUL stands for each slash */
    size_t base;
    enum form form;
    bool negated, directories_only;
};

struct line {
    const char *text;
    size_t len;
    bool negated, directories_only, anchored;
};

static void trim(struct line *line)
{
    if (line->len > 0 && line->text[line->len - 1] == '\r')
        line->len--;
    size_t kept = 0;
    for (size_t at = 0; at < line->len; at++) {
        bool escapes = line->text[at] == '\\' && at + 1 < line->len;
        if (escapes || line->text[at] != ' ')
            kept = (at += escapes) + 1;
    }
    line->len = kept;
}

static bool drop_first(struct line *line, char c)
{
    if (line->len == 0 || line->text[0] != c)
        return false;
    line->text++;
    line->len--;
    return true;
}

/* Finds the next line that holds a pattern, and takes its marks off. */
static bool next_line(const char **rest, struct line *line)
{
    while (**rest) {
        /* The lines may be those of several files, so any of them may have been a first one. */
        while (strncmp(*rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            *rest += strlen(BYTE_ORDER_MARK);
        *line = (struct line){.text = *rest, .len = strcspn(*rest, "\n")};
        *rest += line->len + ((*rest)[line->len] == '\n');
        if (line->text[0] == '#')
            continue;
        trim(line);
        line->negated = drop_first(line, '!');
        line->directories_only = line->len > 0 && line->text[line->len - 1] == '/';
        line->len -= line->directories_only;
        line->anchored = memchr(line->text, '/', line->len) != NULL;
        drop_first(line, '/');
        if (line->len > 0)
            return true;
    }
    return false;
}

static enum form form_of(const char *pattern, bool anchored)
{
    return anchored                                              ? FORM_PATH
           : !strpbrk(pattern, WILDCARDS)                        ? FORM_NAME
           : *pattern == '*' && !strpbrk(pattern + 1, WILDCARDS) ? FORM_SUFFIX
                                                                 : FORM_GLOB;
}

bool ignore_add(struct ignore *ignore, const char *lines, size_t base)
{
    for (struct line line; next_line(&lines, &line);) {
        size_t at = ignore->patterns.len;
        buf_add(&ignore->patterns, line.text, line.len);
        if (!buf_add_char(&ignore->patterns, '\0'))
            return false;
        char *pattern = ignore->patterns.data + at;
        struct rule rule = {
            at,           line.len,
            base,         form_of(pattern, line.anchored),
            line.negated, line.directories_only,
        };
        while ((pattern = strchr(pattern, '/')))
            *pattern++ = '\0';
        if (!buf_add(&ignore->rules, &rule, sizeof rule))
            return false;
    }
    return true;
}

void ignore_lift(const char *lines, size_t depth, struct buf *out)
{
    for (struct line line; next_line(&lines, &line);) {
        buf_add_text(out, line.negated ? "!" : "");
        for (size_t i = 0; line.anchored && i < depth; i++)
            buf_add_text(out, "/*");
        buf_add_text(out, line.anchored ? "/" : "");
        buf_add(out, line.text, line.len);
        /* A pattern may end in a CR of its own, as the one for macOS's "Icon\r" does. */
        buf_add_text(out, line.directories_only ? "/\r\n" : "\r\n");
    }
}

void ignore_fence(const char *lines, struct buf *out)
{
    buf_add_text(out, "/*\n");
    for (struct line line; next_line(&lines, &line);) {
        const char *slash = memchr(line.text, '/', line.len);
        int len = (int)(slash ? (size_t)(slash - line.text) : line.len);
        if (!line.negated)
            buf_printf(out, "!/%.*s\r\n", line.anchored ? len : 1, line.anchored ? line.text : "*");
    }
}

static const struct rule *rule_at(const struct ignore *ignore, size_t index)
{
    return (const struct rule *)(const void *)ignore->rules.data + index;
}

size_t ignore_count(const struct ignore *ignore)
{
    return ignore->rules.len / sizeof(struct rule);
}

void ignore_truncate(struct ignore *ignore, size_t count)
{
    if (count >= ignore_count(ignore))
        return;
    buf_truncate(&ignore->patterns, rule_at(ignore, count)->at);
    buf_truncate(&ignore->rules, count * sizeof(struct rule));
}

void ignore_free(struct ignore *ignore)
{
    buf_free(&ignore->rules);
    buf_free(&ignore->patterns);
}

static bool first_name_matches(const char *glob, const char *path)
{
    char name[NAME_SIZE];
    size_t len = strcspn(path, "/");
    if (len >= sizeof name)
        return false;
    memcpy(name, path, len);
    name[len] = '\0';
    return fnmatch(glob, name, 0) == 0;
}

static const char *after_first_name(const char *path)
{
    path += strcspn(path, "/");
    return path + (*path == '/');
}

/* Name by name. A mismatch goes back only to the latest "**", so no pattern can take long. */
static bool path_matches(const char *glob, const char *end, const char *path)
{
    const char *retry_glob = NULL, *retry_path = NULL;
    while (*path) {
        if (glob < end && strcmp(glob, "**") == 0) {
            glob += sizeof "**";
            if (glob >= end)
                return true;
            retry_glob = glob;
            retry_path = path;
        } else if (glob < end && first_name_matches(glob, path)) {
            glob += strlen(glob) + 1;
            path = after_first_name(path);
        } else if (retry_glob) {
            glob = retry_glob;
            path = retry_path = after_first_name(retry_path);
        } else {
            return false;
        }
    }
    return glob >= end;
}

/* Most patterns with a path end in a plain name, which rules out most files at once. */
static bool may_end_in(const char *glob, size_t len, const char *name)
{
    const char *last = glob + len;
    while (last > glob && last[-1] != '\0')
        last--;
    return !*name || strcmp(last, name) == 0 || strpbrk(last, WILDCARDS);
}

bool ignore_matches(const struct ignore *ignore, size_t first, const char *path, bool is_directory)
{
    size_t index = ignore_count(ignore);
    const char *name = index > first ? path_name(path) : "";
    size_t len = strlen(name);
    while (index-- > first) {
        const struct rule *rule = rule_at(ignore, index);
        const char *glob = ignore->patterns.data + rule->at;
        bool matches;
        if (rule->directories_only && !is_directory)
            matches = false;
        else if (rule->form == FORM_NAME)
            matches = len == rule->len && memcmp(name, glob, len) == 0;
        else if (rule->form == FORM_SUFFIX)
            matches = len + 1 >= rule->len && strcmp(name + (len + 1 - rule->len), glob + 1) == 0;
        else if (rule->form == FORM_GLOB)
            matches = fnmatch(glob, name, 0) == 0;
        else
            matches = may_end_in(glob, rule->len, name) &&
                      path_matches(glob, glob + rule->len, path + rule->base);
        if (matches)
            return !rule->negated;
    }
    return false;
}
