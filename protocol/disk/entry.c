#include "protocol/disk/entry.h"

#include <string.h>

#include "protocol/base/sha256.h"

#define SECOND_NS 1000000000

#if defined(__APPLE__) && !defined(st_mtim)
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

/* After these come the path and the target, each with a NUL, and then the digest. */
enum {
    AT_ACTION = 0,
    AT_TYPE = 1,
    AT_DIGEST_LEN = 2,
    AT_MODE = 4,
    AT_SIZE = 8,
    AT_MTIME = 16,
    AT_MTIME_NS = 24,
    AT_CTIME = 28,
    AT_PATH = 36,
};

enum entry_type entry_type_of(mode_t mode)
{
    return S_ISREG(mode)   ? ENTRY_FILE
           : S_ISDIR(mode) ? ENTRY_DIRECTORY
           : S_ISLNK(mode) ? ENTRY_SYMLINK
                           : ENTRY_OTHER;
}

const char *entry_type_name(enum entry_type type)
{
    return type == ENTRY_FILE        ? "file"
           : type == ENTRY_DIRECTORY ? "directory"
           : type == ENTRY_SYMLINK   ? "symlink"
                                     : "other";
}

struct entry entry_of(const char *path, const struct stat *status)
{
    return (struct entry){
        .path = path,
        .target = "",
        .type = entry_type_of(status->st_mode),
        .mode = status->st_mode & MODE_BITS,
        .mtime = status->st_mtim.tv_sec,
        .mtime_ns = (uint32_t)status->st_mtim.tv_nsec,
        .size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0,
        .ctime = (uint64_t)status->st_ctim.tv_sec * SECOND_NS + (uint64_t)status->st_ctim.tv_nsec,
    };
}

bool entry_write(struct channel *channel, const struct entry *entry)
{
    const char *target = entry->target ? entry->target : "";
    size_t path_size = strlen(entry->path) + 1, target_size = strlen(target) + 1;
    if (path_size > ENTRY_PATH_MAX || target_size > ENTRY_TARGET_MAX)
        return fault_set(&channel->fault, FAULT_LIMIT, "a path is longer than 16 KiB: %.200s...",
                         entry->path);
    size_t digest_len = entry->digest ? SHA256_LEN : 0;
    size_t len = AT_PATH + path_size + target_size + digest_len;
    uint8_t *out = channel_reserve(channel, len, NULL);
    if (!out)
        return false;

    memset(out, 0, AT_MODE);
    out[AT_ACTION] = (uint8_t)entry->action;
    out[AT_TYPE] = (uint8_t)entry->type;
    out[AT_DIGEST_LEN] = (uint8_t)digest_len;
    store_u32(out + AT_MODE, entry->mode);
    store_u64(out + AT_SIZE, entry->size);
    store_u64(out + AT_MTIME, (uint64_t)entry->mtime);
    store_u32(out + AT_MTIME_NS, entry->mtime_ns);
    store_u64(out + AT_CTIME, entry->ctime);
    memcpy(out + AT_PATH, entry->path, path_size);
    memcpy(out + AT_PATH + path_size, target, target_size);
    if (entry->digest)
        memcpy(out + len - digest_len, entry->digest, digest_len);
    channel_commit(channel, PIECE_ENTRY, len);
    return true;
}

/* Takes a string of fewer than `max` bytes off the front of a piece. */
static const char *take_string(struct piece *rest, size_t max)
{
    const uint8_t *start = rest->data, *end = memchr(start, '\0', min_u64(rest->len, max));
    if (!end)
        return NULL;
    rest->data = end + 1;
    rest->len -= (size_t)(rest->data - start);
    return (const char *)start;
}

static bool decode(const struct piece *piece, struct entry *entry)
{
    const uint8_t *in = piece->data;
    if (piece->len < AT_PATH)
        return false;
    struct piece rest = {.data = in + AT_PATH, .len = piece->len - AT_PATH};
    entry->path = take_string(&rest, ENTRY_PATH_MAX);
    entry->target = take_string(&rest, ENTRY_TARGET_MAX);
    entry->digest = in[AT_DIGEST_LEN] == SHA256_LEN ? rest.data : NULL;
    entry->action = (enum entry_action)in[AT_ACTION];
    entry->type = (enum entry_type)min_u64(in[AT_TYPE], ENTRY_OTHER);
    entry->mode = load_u32(in + AT_MODE) & MODE_BITS;
    entry->size = load_u64(in + AT_SIZE);
    entry->mtime = (int64_t)load_u64(in + AT_MTIME);
    entry->mtime_ns = load_u32(in + AT_MTIME_NS);
    entry->ctime = load_u64(in + AT_CTIME);
    return entry->path && entry->target && rest.len >= in[AT_DIGEST_LEN] &&
           entry->mtime_ns < SECOND_NS;
}

/* No name in it may be empty, "." or "..", which rules out an absolute path as well. */
static bool stays_inside(const char *path)
{
    for (size_t len; *path; path += len + 1) {
        len = strcspn(path, "/");
        if (len <= 2 && strspn(path, ".") == len)
            return false;
        if (path[len] == '\0')
            return true;
        if (path[len + 1] == '\0')
            return false;
    }
    return true;
}

bool entry_read(struct channel *channel, struct entry *entry)
{
    struct piece piece;
    *entry = (struct entry){0};
    if (!channel_read(channel, PIECE_ENTRY, &piece))
        return false;
    if (piece.kind == PIECE_END)
        return true;
    if (!decode(&piece, entry))
        return fault_set(&channel->fault, FAULT_CORRUPT, "a transfer holds a malformed entry");
    return stays_inside(entry->path) ||
           fault_set(&channel->fault, FAULT_CORRUPT,
                     "refused the name \"%.300s\", which could lead out of the tree", entry->path);
}

static int rank_of(char c)
{
    return c == '\0' ? 0 : c == '/' ? 1 : (uint8_t)c + 1;
}

int path_compare(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return rank_of(*a) - rank_of(*b);
}

bool path_is_below(const char *path, const char *directory)
{
    size_t len = strlen(directory);
    return len == 0 ? *path != '\0' : strncmp(path, directory, len) == 0 && path[len] == '/';
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_append(struct buf *path, const char *name)
{
    if (path->len > 0 && *name && path->data[path->len - 1] != '/')
        buf_add_char(path, '/');
    return buf_add_text(path, name);
}
