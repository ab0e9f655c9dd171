/* The input is a repository's .git/index. Each name that is read from it must lie within the list
 * of names and, if they are in git's order, must be found again. */
#include <fcntl.h>
#include <unistd.h>

#include "protocol/disk/git.h"
#include "tests/fuzz/fuzz.h"

static struct input index_file;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names. */
int __real_openat(int directory, const char *name, int flags, ...);

/* These two make any folder a repository with this index, and nothing else in it. */
int __wrap_openat(int directory, const char *name, int flags, ...)
{
    return __real_openat(directory, strcmp(name, ".git") == 0 ? "." : name, flags, 0);
}

bool __wrap_load_file(int directory, const char *name, struct buf *out)
{
    (void)directory;
    if (strcmp(name, "index") != 0)
        return false;
    /* No spare room, so that a read past the NUL is caught. */
    *out = (struct buf){calloc(1, index_file.len + 1), index_file.len, .capacity = index_file.len};
    memcpy(out->data, index_file.data, index_file.len);
    return true;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct git_index index = {0};
    index_file = (struct input){data, len};
    REQUIRE(git_load(AT_FDCWD, &index, NULL));

    size_t count = git_index_count(&index);
    REQUIRE(count == 0 || count == load_u32(data + 8));
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        const char *name = git_index_at(&index, i)->name;
        REQUIRE(name < index.entries.data + index.entries.len);
        is_sorted &= i == 0 || strcmp(git_index_at(&index, i - 1)->name, name) <= 0;
    }
    for (size_t i = 0; i < count; i++)
        REQUIRE(git_tracks(&index, git_index_at(&index, i)->name) || !is_sorted);
    git_index_free(&index);
    return 0;
}
