#include "protocol/files/git.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/files/disk.h"
#include "protocol/files/entry.h"
#include "protocol/files/ignore.h"

/* See gitformat-index(5). */
enum {
    INDEX_HEADER_LEN = 12,
    ENTRY_STAT_LEN = 40,
    SHA1_LEN = 20,
    FLAG_EXTENDED = 0x4000,
    FLAG_NAME_LEN = 0xFFF,
};

struct index_reader {
    const uint8_t *at, *end; /* a NUL stands at `end` */
    uint32_t version;
    size_t hash_len;
    struct buf name;
};

/* In version 4 a name begins with how much of the name before it to drop. */
static bool drop_from_name(struct index_reader *reader)
{
    size_t dropped = 0;
    for (bool more = true; more; dropped += more) {
        if (reader->at == reader->end || dropped > reader->name.len)
            return false;
        more = *reader->at & 0x80;
        dropped = dropped << 7 | (*reader->at++ & 0x7F);
    }
    if (dropped > reader->name.len)
        return false;
    buf_truncate(&reader->name, reader->name.len - dropped);
    return true;
}

static bool read_name(struct index_reader *reader)
{
    const uint8_t *start = reader->at;
    size_t fixed = ENTRY_STAT_LEN + reader->hash_len + 2;
    if ((size_t)(reader->end - start) < fixed + 2)
        return false;
    unsigned flags = (unsigned)start[fixed - 2] << 8 | start[fixed - 1];
    reader->at += fixed + (flags & FLAG_EXTENDED ? 2 : 0);

    if (reader->version < 4)
        buf_clear(&reader->name);
    else if (!drop_from_name(reader))
        return false;
    size_t len = strlen((const char *)reader->at);
    buf_add(&reader->name, reader->at, len);
    size_t size = (size_t)(reader->at - start) + len + 1;
    if (reader->version < 4)
        size = (size + 7) / 8 * 8;
    reader->at = start + min_u64(size, (size_t)(reader->end - start));
    return min_u64(reader->name.len, FLAG_NAME_LEN) == (flags & FLAG_NAME_LEN);
}

static bool parse_index(const struct buf *file, size_t hash_len, struct git_index *index)
{
    const uint8_t *data = (const uint8_t *)file->data;
    if (file->len < INDEX_HEADER_LEN || memcmp(data, "DIRC", 4) != 0)
        return false;
    struct index_reader reader = {
        .at = data + INDEX_HEADER_LEN,
        .end = data + file->len,
        .version = load_u32(data + 4),
        .hash_len = hash_len,
    };
    uint32_t left = load_u32(data + 8);
    for (; left > 0 && read_name(&reader); left--) {
        buf_add(&index->offsets, &index->names.len, sizeof index->names.len);
        buf_add(&index->names, buf_text(&reader.name), reader.name.len + 1);
    }
    buf_free(&reader.name);
    if (left > 0)
        git_index_free(index);
    return left == 0;
}

/* Opens the directory that `file` in `base` names, after `label`. */
static int open_named_in(int base, const char *file, const char *label)
{
    struct buf text = {0};
    int fd = -1;
    if (load_file(base, file, &text) && text.len > 0 &&
        strncmp(text.data, label, strlen(label)) == 0) {
        text.data[strcspn(text.data, "\r\n")] = '\0';
        fd = openat(base, text.data + strlen(label), OPEN_DIRECTORY);
    }
    buf_free(&text);
    return fd;
}

bool git_load(int top, struct git_index *index, struct buf *rules)
{
    /* In a submodule or a linked worktree, .git is a file that says where the directory is. */
    int git = openat(top, ".git", OPEN_DIRECTORY);
    if (git < 0 && (git = open_named_in(top, ".git", "gitdir: ")) < 0)
        return true;
    struct buf file = {0};
    if (load_file(git, "index", &file) && !parse_index(&file, SHA1_LEN, index))
        parse_index(&file, SHA256_LEN, index);
    int common = open_named_in(git, "commondir", "");
    if (rules && load_file(common >= 0 ? common : git, "info/exclude", rules))
        buf_add_char(rules, '\n');

    bool ok = !file.failed && !index->names.failed && !index->offsets.failed;
    buf_free(&file);
    close_fd(&common);
    close_fd(&git);
    return ok;
}

void git_index_free(struct git_index *index)
{
    buf_free(&index->names);
    buf_free(&index->offsets);
}

/* Is there a name that starts with `path`, and goes on with `next`? */
static bool holds(const struct git_index *index, const char *path, char next)
{
    const size_t *offsets = (const size_t *)(const void *)index->offsets.data;
    size_t len = strlen(path);
    for (size_t low = 0, high = index->offsets.len / sizeof *offsets; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *name = index->names.data + offsets[middle];
        int order = strncmp(name, path, len);
        if (order == 0 && (order = (uint8_t)name[len] - next) == 0)
            return true;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return false;
}

bool git_tracks(const struct git_index *index, const char *path)
{
    return holds(index, path, '\0') || holds(index, path, '/');
}

/* Shortens the absolute `path` to the nearest directory that holds .git. */
static bool climb_to_top(struct buf *path)
{
    while (path->len > 0) {
        size_t len = path->len;
        bool found = path_append(path, ".git") && access(path->data, F_OK) == 0;
        buf_truncate(path, len);
        if (found || path->failed)
            return found;
        buf_truncate(path, (size_t)(path_name(path->data) - path->data) - 1);
    }
    return false;
}

/* Gathers the rules on the way down from the top. False if they ignore a directory on that way. */
static bool descend(struct lineage *lineage, int top, const char *way)
{
    struct git_index index = {0};
    struct buf *prefix = &lineage->prefix, text = {0};
    struct ignore ignore = {0};
    bool ok = git_load(top, &index, &lineage->rules), ignored = false;
    for (size_t depth = 0; ok && !ignored && *way; depth++) {
        size_t base = prefix->len, len = strcspn(way, "/");
        buf_clear(&text);
        if (buf_add_text(prefix, ".gitignore") && load_file(top, prefix->data, &text))
            ignore_lift(buf_text(&text), depth, &lineage->rules);
        buf_truncate(prefix, base);

        ignore_truncate(&ignore, 0);
        ok = buf_add(prefix, way, len) && ignore_add(&ignore, buf_text(&lineage->rules), 0);
        ignored = ok && ignore_matches(&ignore, 0, prefix->data, true);
        buf_add_char(prefix, '/');
        way += len + (way[len] == '/');
    }
    lineage->rules.failed |= !ok || text.failed;
    git_index_free(&index);
    ignore_free(&ignore);
    buf_free(&text);
    return !ignored;
}

bool lineage_find(struct lineage *lineage, const char *directory)
{
    char *real = realpath(directory, NULL);
    if (!real)
        return true; /* whoever opens it will say why */
    int top = -1;
    if (buf_add_text(&lineage->top, real) && climb_to_top(&lineage->top) &&
        lineage->top.len < strlen(real))
        top = open(lineage->top.data, OPEN_DIRECTORY);
    bool inherits = top >= 0 && descend(lineage, top, real + lineage->top.len + 1);
    bool ok = !lineage->top.failed && !lineage->prefix.failed && !lineage->rules.failed;
    if (!inherits)
        lineage_free(lineage);
    close_fd(&top);
    free(real);
    return ok;
}

void lineage_free(struct lineage *lineage)
{
    buf_free(&lineage->top);
    buf_free(&lineage->prefix);
    buf_free(&lineage->rules);
}
