#include "host/debug/diffs/abridge.h"

#include <stdio.h>
#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/base/json.h"

/* ---- Writing a file ---- */

/* A byte that is not UTF-8 is written as \xE9. So are a name's control codes and backslashes, so
 * that no two names read alike. */
static void put_spelled(struct buf *out, const char *key, const struct buf *bytes, bool is_name)
{
    struct buf text = {0};
    for (size_t at = 0, len; at < bytes->len; at += len) {
        uint8_t first = (uint8_t)bytes->data[at];
        len = utf8_char_len(bytes->data + at, bytes->len - at);
        if (len && !(is_name && (first < ' ' || first == '\\'))) {
            buf_add(&text, bytes->data + at, len);
        } else {
            buf_printf(&text, "\\x%02X", first);
            len = 1;
        }
    }
    json_put_string(out, key, buf_text(&text), text.len);
    out->failed |= text.failed || bytes->failed;
    buf_free(&text);
}

static void put_file(struct buf *out, const struct abridged_file *file, bool with_lines)
{
    json_open_object(out, NULL);
    put_spelled(out, "path", &file->path, true);
    if (file->old_path.len)
        put_spelled(out, "old_path", &file->old_path, true);
    json_put_text(out, "status", file->status);
    json_put_text(out, "old_mode", *file->old_mode ? file->old_mode : NULL);
    json_put_text(out, "mode", *file->mode ? file->mode : NULL);
    json_put_u64(out, "added", file->added);
    json_put_u64(out, "removed", file->removed);
    if (file->is_binary)
        json_put_bool(out, "binary", true);
    if (file->is_cut || (file->has_hunks && !with_lines))
        json_put_bool(out, "cut", true);
    if (file->has_hunks && with_lines) {
        put_spelled(out, "signs", &file->signs, false);
        put_spelled(out, "lines", &file->lines, false);
    }
    json_close_object(out);
}

static bool put_file_within(struct abridger *abridger, bool with_lines, size_t limit)
{
    struct buf *out = abridger->out;
    size_t before = out->len;
    if (before - abridger->start + (with_lines ? abridger->file.lines.len : 0) > limit)
        return false;
    put_file(out, &abridger->file, with_lines);
    if (out->len - abridger->start <= limit)
        return true;
    buf_truncate(out, before);
    return false;
}

static void list_file(struct abridger *abridger)
{
    struct abridged_file *file = &abridger->file;
    struct buf *texts[] = {&file->path, &file->old_path, &file->lines};
    bool has_room = abridger->listed < DIFF_FILES_MAX;
    for (size_t i = 0; i < COUNT_OF(texts) && has_room; i++)
        if (texts[i]->len)
            gw_masker_apply(abridger->masker, texts[i]->data, texts[i]->len);
    if (has_room && (put_file_within(abridger, true, DIFF_LINES_MAX) ||
                     put_file_within(abridger, false, DIFF_MAX)))
        abridger->listed++;
    else
        abridger->unlisted++;
    abridger->added += file->added;
    abridger->removed += file->removed;
}

static void end_file(struct abridger *abridger)
{
    struct abridged_file *file = &abridger->file;
    if (file->status)
        list_file(abridger);
    buf_free(&file->path);
    buf_free(&file->old_path);
    buf_free(&file->signs);
    buf_free(&file->lines);
    *file = (struct abridged_file){0};
}

/* ---- Headers ---- */

/* What follows `start`, or NULL if the line begins otherwise. */
static const char *after(const char *line, const char *start)
{
    return strncmp(line, start, strlen(start)) == 0 ? line + strlen(start) : NULL;
}

static char take_escaped(const char **text)
{
    static const char letters[] = "abtnvfr", codes[] = "\a\b\t\n\v\f\r";
    const char *at = *text, *letter = strchr(letters, *at);
    bool is_octal = strspn(at, "01234567") >= 3;
    *text += is_octal ? 3 : 1;
    if (is_octal)
        return (char)((at[0] & 7) << 6 | (at[1] & 7) << 3 | (at[2] & 7));
    return (char)(letter ? codes[letter - letters] : *at);
}

/* git quotes a name as C does, if it has odd bytes. Any other is `len` long. */
static void read_name(struct buf *name, const char *text, size_t len)
{
    buf_clear(name);
    if (*text++ != '"') {
        buf_add(name, text - 1, len);
        return;
    }
    while (*text && *text != '"') {
        char c = *text++;
        if (c == '\\' && *text)
            c = take_escaped(&text);
        buf_add_char(name, c);
    }
}

/* `names` is "a/NAME b/NAME". A name may hold " b/", but the two are alike unless the file was
 * renamed, and then lines of their own follow. */
static void begin_file(struct abridged_file *file, const char *names)
{
    file->status = "changed";
    read_name(&file->path, names, strlen(names) / 2);
    buf_drop_front(&file->path, min_u64(strlen("a/"), file->path.len));
}

static void read_mode(char mode[sizeof "100644"], const char *text)
{
    if (strlen(text) == 6 && strspn(text, "01234567") == 6)
        memcpy(mode, text, sizeof "100644");
}

static void read_header(struct abridged_file *file, const char *line)
{
    const char *rest;
    if ((rest = after(line, "new file mode "))) {
        file->status = "added";
        read_mode(file->mode, rest);
    } else if ((rest = after(line, "deleted file mode "))) {
        file->status = "removed";
        read_mode(file->old_mode, rest);
    } else if ((rest = after(line, "rename from "))) {
        file->status = "renamed";
        read_name(&file->old_path, rest, strlen(rest));
    } else if ((rest = after(line, "rename to "))) {
        read_name(&file->path, rest, strlen(rest));
    } else if ((rest = after(line, "old mode "))) {
        read_mode(file->old_mode, rest);
    } else if ((rest = after(line, "new mode "))) {
        read_mode(file->mode, rest);
    } else if ((rest = after(line, "index ")) && strchr(rest, ' ')) {
        read_mode(file->old_mode, strchr(rest, ' ') + 1);
        read_mode(file->mode, strchr(rest, ' ') + 1);
    } else if (after(line, "Binary files ") || after(line, "GIT binary patch")) {
        file->is_binary = true;
    }
}

/* ---- Hunks ---- */

/* Lines are kept whole or not at all, since a secret that is cut may no longer be known. That is
 * also why a hunk's heading loses the part of a line that git puts there. */
static void read_hunk_line(struct abridged_file *file, const char *line, size_t len)
{
    const char *heading = after(line, "@@ "), *text = heading ? heading : line + 1;
    if (!heading && (!*line || !strchr(" +-\\", *line)))
        return;
    len = heading ? strcspn(heading, "@") : len - 1;
    file->has_hunks = true;
    file->added += *line == '+';
    file->removed += *line == '-';
    file->is_cut |= file->lines.len + len >= FILE_LINES_MAX;
    if (file->is_cut)
        return;
    buf_add_char(&file->signs, *line);
    buf_add(&file->lines, text, len);
    buf_add_char(&file->lines, '\n');
}

/* ---- The patch ---- */

/* Each line of a hunk starts with a sign, so none can pass for a header. */
static void read_line(struct abridger *abridger)
{
    struct abridged_file *file = &abridger->file;
    const char *line = buf_text(&abridger->line), *names = after(line, "diff --git ");
    if (names) {
        end_file(abridger);
        begin_file(file, names);
    } else if (file->status && !file->is_binary) {
        if (file->has_hunks || after(line, "@@ "))
            read_hunk_line(file, line, abridger->line.len);
        else
            read_header(file, line);
    }
    abridger->out->failed |= abridger->line.failed;
    buf_clear(&abridger->line);
}

void abridge_begin(struct abridger *abridger, const gw_masker *masker, struct buf *out)
{
    *abridger = (struct abridger){.masker = masker, .out = out, .start = out->len};
    json_open_array(out, "files");
}

bool abridge_has_enough(const struct abridger *abridger)
{
    return abridger->read > PATCH_READ_MAX;
}

bool abridge_more(void *user, const void *data, size_t len)
{
    struct abridger *abridger = user;
    for (const char *at = data, *end = at + len; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t piece = (size_t)((newline ? newline : end) - at);
        buf_add(&abridger->line, at, min_u64(piece, FILE_LINES_MAX + 1 - abridger->line.len));
        at += piece + (newline != NULL);
        if (newline)
            read_line(abridger);
    }
    abridger->read += len;
    return !abridger->out->failed && !abridge_has_enough(abridger);
}

void abridge_end(struct abridger *abridger)
{
    struct buf *out = abridger->out;
    bool is_partial = abridge_has_enough(abridger) || abridger->line.len ||
                      (abridger->read && !abridger->file.status);
    abridger->file.is_cut |= is_partial;
    end_file(abridger);
    json_close_array(out);
    json_put_u64(out, "added", abridger->added);
    json_put_u64(out, "removed", abridger->removed);
    if (abridger->unlisted)
        json_put_u64(out, "unlisted", abridger->unlisted);
    if (is_partial)
        json_put_bool(out, "partial", true);
    buf_free(&abridger->line);
}
