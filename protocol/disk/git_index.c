#include "protocol/disk/git_index.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"

#define SHARED_PREFIX "sharedindex."

enum { HEADER_LEN = 12, EXTENSION_HEADER_LEN = 8, SHORT_HASH_LEN = 20 };
enum { DELETED = 1, REPLACED = 2 };

struct index_span {
    const uint8_t *at, *end;
};

struct index_reader {
    const uint8_t *at, *end; /* a NUL stands at `end` */
    uint32_t version;
    size_t hash_len;
    struct buf name;
};

size_t git_index_count(const struct git_index *index)
{
    return index->offsets.len / sizeof(size_t);
}

const struct git_entry *git_index_at(const struct git_index *index, size_t place)
{
    const size_t *offsets = (const size_t *)(const void *)index->offsets.data;
    return (const struct git_entry *)(index->entries.data + offsets[place]);
}

void git_index_free(struct git_index *index)
{
    buf_free(&index->entries);
    buf_free(&index->offsets);
    *index = (struct git_index){0};
}

static bool is_whole(const struct git_index *index)
{
    return !index->entries.failed && !index->offsets.failed;
}

static void add_entry(struct git_index *index, const struct git_entry *entry, const char *name)
{
    buf_add(&index->offsets, &index->entries.len, sizeof index->entries.len);
    buf_add(&index->entries, entry, sizeof *entry);
    buf_add(&index->entries, name, strlen(name) + 1);
}

/* ---- One file ---- */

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

static bool read_entry(struct index_reader *reader, struct git_entry *entry)
{
    const uint8_t *start = reader->at;
    size_t fixed = GIT_STAT_LEN + reader->hash_len;
    if ((size_t)(reader->end - start) < fixed + sizeof entry->flags)
        return false;
    unsigned flags = load_u32(start + fixed) >> 16;
    size_t flags_len = flags & GIT_FLAG_EXTENDED ? 4 : 2;
    memset(entry, 0, sizeof *entry);
    memcpy(entry->stat, start, GIT_STAT_LEN);
    memcpy(entry->hash, start + GIT_STAT_LEN, reader->hash_len);
    memcpy(entry->flags, start + fixed, flags_len);
    reader->at += fixed + flags_len;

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
    return min_u64(reader->name.len, GIT_FLAG_NAME_LEN) == (flags & GIT_FLAG_NAME_LEN);
}

/* True if they leave just room for the checksum. `link` is the one of a split index. */
static bool read_extensions(struct index_reader *reader, struct git_index *index,
                            struct index_span *link)
{
    size_t left = (size_t)(reader->end - reader->at);
    while (left >= EXTENSION_HEADER_LEN + reader->hash_len) {
        const uint8_t *header = reader->end - left, *body = header + EXTENSION_HEADER_LEN;
        size_t len = load_u32(header + 4);
        if (len > left - EXTENSION_HEADER_LEN)
            return false;
        if (memcmp(header, "link", 4) == 0)
            *link = (struct index_span){body, body + len};
        index->is_sparse |= memcmp(header, "sdir", 4) == 0;
        left -= EXTENSION_HEADER_LEN + len;
    }
    return left == reader->hash_len;
}

/* An index that does not fit `hash_len` stays empty. One that ran out of memory says so. */
static bool parse(const struct buf *file, size_t hash_len, struct git_index *index,
                  struct index_span *link)
{
    const uint8_t *data = (const uint8_t *)file->data;
    if (file->len < HEADER_LEN || memcmp(data, "DIRC", 4) != 0)
        return false;
    struct index_reader reader = {
        .at = data + HEADER_LEN,
        .end = data + file->len,
        .version = load_u32(data + 4),
        .hash_len = hash_len,
    };
    uint32_t left = load_u32(data + 8);
    for (struct git_entry entry; left > 0 && read_entry(&reader, &entry); left--)
        add_entry(index, &entry, buf_text(&reader.name));
    buf_free(&reader.name);
    *link = (struct index_span){0};
    index->hash_len = hash_len;
    if (left == 0 && read_extensions(&reader, index, link))
        return true;
    git_index_free(index);
    return false;
}

/* ---- A split index: changes to a shared one ---- */

static void mark_word(uint64_t word, size_t first, uint8_t *marks, size_t count, uint8_t mark)
{
    for (size_t at = first; word && at < count; at++, word >>= 1)
        marks[at] |= word & 1 ? mark : 0;
}

/* An EWAH bitmap: each leading word tells of a run of like words, and of how many plain follow. */
static bool read_bitmap(struct index_span *link, uint8_t *marks, size_t count, uint8_t mark)
{
    const size_t frame = 3 * sizeof(uint32_t);
    size_t left = (size_t)(link->end - link->at);
    if (left < frame || load_u32(link->at + 4) > (left - frame) / 8)
        return false;
    const uint8_t *at = link->at + 8, *end = at + 8 * (size_t)load_u32(link->at + 4);
    for (size_t bit = 0; at < end;) {
        uint64_t lead = load_u64(at);
        at += 8;
        for (uint32_t run = (uint32_t)(lead >> 1); run > 0 && bit < count; run--, bit += 64)
            mark_word(lead & 1 ? UINT64_MAX : 0, bit, marks, count, mark);
        for (uint64_t plain = lead >> 33; plain > 0 && at < end; plain--, bit += 64, at += 8)
            mark_word(load_u64(at), bit, marks, count, mark);
    }
    link->at = end + sizeof(uint32_t);
    return true;
}

static bool precedes(const struct git_entry *a, const struct git_entry *b)
{
    int order = strcmp(a->name, b->name), stage = GIT_FLAG_STAGE >> 8;
    return order != 0 ? order < 0 : (a->flags[0] & stage) < (b->flags[0] & stage);
}

/* The changes are the replacements, nameless and in the shared order, and then the additions. */
static void merge(const struct git_index *shared, const uint8_t *marks,
                  const struct git_index *changes, struct git_index *index)
{
    size_t count = git_index_count(changes), replacement = 0, addition = 0;
    while (addition < count && git_index_at(changes, addition)->name[0] == '\0')
        addition++;
    for (size_t i = 0; i <= git_index_count(shared); i++) {
        const struct git_entry *old = i < git_index_count(shared) ? git_index_at(shared, i) : NULL;
        for (; addition < count && (!old || precedes(git_index_at(changes, addition), old));
             addition++)
            add_entry(index, git_index_at(changes, addition),
                      git_index_at(changes, addition)->name);
        bool is_replaced = (marks[i] & REPLACED) && replacement < count;
        const struct git_entry *entry = is_replaced ? git_index_at(changes, replacement++) : old;
        if (old && !(marks[i] & DELETED))
            add_entry(index, entry, old->name);
    }
}

static bool join_shared(int git, struct index_span link, struct git_index *index)
{
    size_t hash_len = index->hash_len;
    if ((size_t)(link.end - link.at) <= hash_len)
        return true;
    char name[sizeof SHARED_PREFIX + (size_t)2 * GIT_HASH_MAX] = SHARED_PREFIX;
    hex_encode(link.at, hash_len, name + strlen(SHARED_PREFIX));
    link.at += hash_len;

    struct git_index changes = *index, shared = {0};
    struct buf file = {0};
    struct index_span unused;
    *index = (struct git_index){0};
    bool is_read = load_file(git, name, &file) && parse(&file, hash_len, &shared, &unused);
    size_t count = git_index_count(&shared);
    uint8_t *marks = calloc(count + 1, 1);
    bool ok = marks && !file.failed && is_whole(&shared);
    if (ok && is_read && read_bitmap(&link, marks, count, DELETED) &&
        read_bitmap(&link, marks, count, REPLACED)) {
        index->hash_len = hash_len;
        merge(&shared, marks, &changes, index);
    }
    free(marks);
    buf_free(&file);
    git_index_free(&shared);
    git_index_free(&changes);
    return ok && is_whole(index);
}

bool git_index_read(int git, struct git_index *index)
{
    struct buf file = {0};
    struct index_span link;
    bool is_read = load_file(git, "index", &file) && (parse(&file, SHORT_HASH_LEN, index, &link) ||
                                                      parse(&file, GIT_HASH_MAX, index, &link));
    bool ok = !file.failed && is_whole(index) && (!is_read || join_shared(git, link, index));
    buf_free(&file);
    if (!ok)
        git_index_free(index);
    return ok;
}

/* ---- Looking up ---- */

/* Is there a name that starts with `path`, and goes on with `next`? */
static bool holds(const struct git_index *index, const char *path, char next)
{
    size_t len = strlen(path);
    for (size_t low = 0, high = git_index_count(index); low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *name = git_index_at(index, middle)->name;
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
