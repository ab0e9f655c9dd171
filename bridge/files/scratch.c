#include "bridge/files/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define SCRATCH_PREFIX "scratch-"

static int create(struct buf *path)
{
    buf_clear(path);
    errno = ENOMEM;
    if (!buf_printf(path, "%s/" SCRATCH_PREFIX "XXXXXX", bridge.state_dir))
        return -1;
    return mkostemp(path->data, O_CLOEXEC);
}

int scratch_open(struct fault *fault)
{
    struct buf path = {0};
    int fd = create(&path);
    if (fd >= 0)
        (void)unlink(path.data);
    else
        fault_set_errno(fault, errno, "cannot make a file in %s", bridge.state_dir);
    buf_free(&path);
    return fd;
}

/* A draft log holds one absolute path and a NUL. A full state directory is no reason to fail a
 * write elsewhere, so errors cost only the sweep. */
static void announce(struct drafting *drafting, const char *beside, const char *name)
{
    struct draft_log *draft_log = CONTAINER_OF(drafting, struct draft_log, drafting);
    if (draft_log->fd < 0)
        draft_log->fd = create(&draft_log->path);
    struct buf line = {0};
    if (beside[0] != '/')
        buf_printf(&line, "%s/", bridge.directory);
    buf_add(&line, beside, (size_t)(path_name(beside) - beside));
    if (buf_add_text(&line, name) && draft_log->fd >= 0 && lseek(draft_log->fd, 0, SEEK_SET) == 0)
        (void)write_all(draft_log->fd, line.data, line.len + 1);
    buf_free(&line);
}

void draft_log_init(struct draft_log *draft_log)
{
    *draft_log = (struct draft_log){.drafting.announce = announce, .fd = -1};
}

void draft_log_close(struct draft_log *draft_log)
{
    if (draft_log->fd >= 0)
        (void)unlink(draft_log->path.data);
    close_fd(&draft_log->fd);
    buf_free(&draft_log->path);
}

void scratch_sweep(void)
{
    DIR *state = opendir(bridge.state_dir);
    if (!state)
        return;
    for (const struct dirent *item; (item = readdir(state));) {
        if (strncmp(item->d_name, SCRATCH_PREFIX, strlen(SCRATCH_PREFIX)) != 0)
            continue;
        struct buf draft = {.max = 2 * ENTRY_PATH_MAX};
        if (load_file(dirfd(state), item->d_name, &draft) &&
            is_draft_name(path_name(buf_text(&draft))))
            (void)unlink(draft.data);
        (void)unlinkat(dirfd(state), item->d_name, 0);
        buf_free(&draft);
    }
    closedir(state);
}
