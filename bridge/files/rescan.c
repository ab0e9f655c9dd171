#include "bridge/files/rescan.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bridge/files/scratch.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

/* File times come from a clock that may tick as seldom as this. */
#define TICK_NS 10000000

/* Their content is the kernel's, or our own. */
static const char *const system_paths[] = {"/proc", "/sys", "/dev"};

struct scan {
    struct channel channel; /* reads the old baseline, and writes the new */
    int old_fd, new_fd;
    struct entry old; /* the next that the walk has not reached */
    rescan_fn *each;
    void *user;
    uint64_t newest_ctime;
    struct stat skipped[COUNT_OF(system_paths) + 1];
};

static size_t read_old(struct channel *channel, void *out, size_t size)
{
    ssize_t got = read_some(CONTAINER_OF(channel, struct scan, channel)->old_fd, out, size);
    if (got <= 0)
        fault_set_errno(&channel->fault, got < 0 ? errno : EIO, "cannot read the last scan");
    return got > 0 ? (size_t)got : 0;
}

static bool write_new(struct channel *channel, const void *data, size_t len)
{
    return write_all(CONTAINER_OF(channel, struct scan, channel)->new_fd, data, len) ||
           fault_set_errno(&channel->fault, errno, "cannot keep a scan in %s", bridge.state_dir);
}

/* Tells what the old baseline holds before `path`, or with NULL all the rest, as removed. */
static bool pass_removed(struct scan *scan, const char *path)
{
    while (scan->old.path && (!path || path_compare(scan->old.path, path) < 0))
        if (!scan->each(scan->user, &scan->old, NULL) || !entry_read(&scan->channel, &scan->old))
            return false;
    return true;
}

static bool compare(struct scan *scan, const struct entry *now)
{
    if (!pass_removed(scan, now->path))
        return false;
    if (!scan->old.path || strcmp(scan->old.path, now->path) != 0)
        return scan->each(scan->user, NULL, now);
    return scan->each(scan->user, &scan->old, now) && entry_read(&scan->channel, &scan->old);
}

static bool is_skipped(const struct scan *scan, const struct stat *status)
{
    for (size_t i = 0; i < COUNT_OF(scan->skipped); i++)
        if (status->st_ino == scan->skipped[i].st_ino && status->st_dev == scan->skipped[i].st_dev)
            return true;
    return false;
}

static enum walk_verdict note(void *user, const struct sighting *seen)
{
    struct scan *scan = user;
    struct entry now = seen->entry;
    if (!*now.path)
        return WALK_ON;
    if (strcmp(seen->name, ".git") == 0)
        return WALK_PAST;
    if (now.type == ENTRY_DIRECTORY)
        return is_skipped(scan, seen->status) ? WALK_PAST : WALK_ON;
    now.action = seen->is_left_out ? ACTION_SETTLE : ACTION_NONE;
    scan->newest_ctime = max_u64(scan->newest_ctime, now.ctime);
    return entry_write(&scan->channel, &now) && compare(scan, &now) ? WALK_ON : WALK_STOP;
}

static bool walk_and_compare(struct scan *scan, struct walk *walk)
{
    struct channel *channel = &scan->channel;
    for (size_t i = 0; i < COUNT_OF(scan->skipped); i++)
        (void)stat(i == 0 ? bridge.state_dir : system_paths[i - 1], &scan->skipped[i]);
    bool has_baseline = scan->old_fd >= 0;
    if (has_baseline) {
        (void)lseek(scan->old_fd, 0, SEEK_SET); /* else the checksum fails */
        if (!entry_read(channel, &scan->old))
            return false;
    }
    walk->lenient = true;
    walk->visit = note;
    walk->user = scan;
    /* If the directory itself has gone, so has all that it held. */
    bool walked = walk_tree(walk, &channel->fault) ||
                  (has_baseline && fault_is(&channel->fault, FAULT_NOT_FOUND));
    return walked && pass_removed(scan, NULL) && channel_write_end(channel) &&
           channel_flush(channel);
}

bool rescan(int *baseline, struct walk walk, rescan_fn *each, void *user, struct fault *fault)
{
    static const struct channel_ops ops = {.receive = read_old, .send = write_new};
    struct scan scan = {.channel.ops = &ops, .old_fd = *baseline, .each = each, .user = user};
    scan.new_fd = scratch_open(&scan.channel.fault);
    bool ok = scan.new_fd >= 0 && walk_and_compare(&scan, &walk);
    close_fd(ok ? &scan.old_fd : &scan.new_fd);
    *baseline = ok ? scan.new_fd : scan.old_fd;
    *fault = ok ? (struct fault){0} : scan.channel.fault;
    /* A second write within one tick would leave a file's times as they are. */
    if (ok && scan.newest_ctime + 2 * (uint64_t)TICK_NS > wall_clock_us() * 1000)
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
    channel_free(&scan.channel);
    return ok;
}
