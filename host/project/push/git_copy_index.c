/* The index of a repository's copy: whole, and without the caches that speak of this machine.
 * What stays behind is marked as a sparse checkout marks it, so git does not take it for deleted.
 */
#include <string.h>

#include "host/core/sha1.h"
#include "host/project/push/git_copy.h"
#include "protocol/base/sha256.h"

enum { AT_CTIME = 0, AT_MTIME = 8, TIME_LEN = 8, VERSION = 3 };

/* An entry that did not fit its file here must not seem to fit the copy. */
static bool is_fresh(const struct git_entry *entry, const struct entry *file)
{
    const uint8_t *ctime = entry->stat + AT_CTIME, *mtime = entry->stat + AT_MTIME;
    return load_u32(mtime) == (uint32_t)file->mtime && load_u32(mtime + 4) == file->mtime_ns &&
           load_u32(ctime) * UINT64_C(1000000000) + load_u32(ctime + 4) == file->ctime;
}

/* `path` is the file's on the host, and `in_tree` the end of that. */
static bool stays_behind(const struct git_copying *copying, const char *path, const char *in_tree)
{
    struct stat status;
    return (*copying->folder && !path_is_below(in_tree, copying->folder)) ||
           lstat(path, &status) == 0;
}

static void put_entry(const struct git_copying *copying, const struct git_entry *entry,
                      const char *path, struct buf *out)
{
    static const uint8_t padding[8];
    const char *in_tree = path + strlen(copying->top) + 1;
    const struct entry *file = manifest_find(copying->files, in_tree);
    size_t start = out->len, name_len = strlen(entry->name);
    uint32_t usual = load_u32(entry->flags) >> 16, extended = load_u32(entry->flags) & 0xFFFF;
    if (!file && !(usual & GIT_FLAG_STAGE) && stays_behind(copying, path, in_tree))
        extended |= GIT_FLAG_SKIP_WORKTREE;
    usual &= ~(uint32_t)(GIT_FLAG_EXTENDED | GIT_FLAG_NAME_LEN);
    usual |= (extended ? GIT_FLAG_EXTENDED : 0) | (uint32_t)min_u64(name_len, GIT_FLAG_NAME_LEN);

    uint8_t stat[GIT_STAT_LEN], flags[4];
    memcpy(stat, entry->stat, sizeof stat);
    if (file && !is_fresh(entry, file))
        memset(stat + AT_MTIME, 0, TIME_LEN);
    store_u32(flags, usual << 16 | extended);
    buf_add(out, stat, sizeof stat);
    buf_add(out, entry->hash, copying->repository->index.hash_len);
    buf_add(out, flags, extended ? 4 : 2);
    buf_add(out, entry->name, name_len);
    buf_add(out, padding, sizeof padding - (out->len - start) % sizeof padding);
}

void git_copy_index(const struct git_copying *copying, struct buf *out)
{
    const struct git_index *index = &copying->repository->index;
    uint8_t header[12] = {'D', 'I', 'R', 'C'}, checksum[GIT_HASH_MAX];
    store_u32(header + 4, VERSION);
    store_u32(header + 8, (uint32_t)git_index_count(index));
    buf_add(out, header, sizeof header);

    struct buf path = {0};
    const struct buf *way = &copying->repository->path;
    buf_printf(&path, "%s/%s%s", copying->top, buf_text(way), way->len > 0 ? "/" : "");
    for (size_t i = 0, base = path.len; i < git_index_count(index); i++) {
        const struct git_entry *entry = git_index_at(index, i);
        buf_truncate(&path, base);
        if (buf_add_text(&path, entry->name))
            put_entry(copying, entry, path.data, out);
    }
    out->failed |= path.failed;
    buf_free(&path);

    if (index->is_sparse)
        buf_add(out, "sdir\0\0\0", 8);
    (index->hash_len == SHA1_LEN ? sha1_of : sha256_of)(buf_text(out), out->len, checksum);
    buf_add(out, checksum, index->hash_len);
}
