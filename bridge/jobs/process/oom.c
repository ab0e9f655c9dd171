#include "bridge/jobs/process/oom.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define SCORE_RAISE 400
#define SCORE_MAX   1000

void oom_prefer_this_process(void)
{
    int fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    char text[24] = "";
    if (read(fd, text, sizeof text - 1) > 0) {
        long score = strtol(text, NULL, 10) + SCORE_RAISE;
        (void)dprintf(fd, "%ld", score < SCORE_MAX ? score : SCORE_MAX);
    }
    close(fd);
}

/* ---- The kernel's counters: anyone may read them, but they do not say who was killed ---- */

/* What follows `start` on the first line of the file that begins with it, or NULL. */
static const char *find_line(const char *path, const char *start, struct buf *text)
{
    if (!load_file(AT_FDCWD, path, text) || text->len == 0)
        return NULL;
    for (char *rest = text->data, *line; (line = strsep(&rest, "\n"));)
        if (strncmp(line, start, strlen(start)) == 0)
            return line + strlen(start);
    return NULL;
}

static bool read_kills(const char *path, uint64_t *kills)
{
    struct buf text = {0};
    const char *number = find_line(path, "oom_kill ", &text);
    bool is_found = number != NULL;
    if (is_found)
        *kills = strtoull(number, NULL, 10);
    buf_free(&text);
    return is_found;
}

/* Of our cgroup and those below it, in version 2 of cgroups. */
static bool read_cgroup_counter(uint64_t *kills)
{
    struct buf text = {0}, path = {0};
    const char *cgroup = find_line("/proc/self/cgroup", "0::", &text);
    bool is_read = cgroup && buf_printf(&path, "/sys/fs/cgroup%s/memory.events", cgroup) &&
                   read_kills(path.data, kills);
    buf_free(&path);
    buf_free(&text);
    return is_read;
}

static bool read_machine_counter(uint64_t *kills)
{
    return read_kills("/proc/vmstat", kills);
}

struct oom_baseline oom_take_baseline(void)
{
    struct oom_baseline now = {.time_us = read_clock_us(CLOCK_MONOTONIC)};
    if (read_cgroup_counter(&now.kills))
        now.read_counter = read_cgroup_counter;
    else if (read_machine_counter(&now.kills))
        now.read_counter = read_machine_counter;
    return now;
}

static uint64_t kills_since(const struct oom_baseline *before)
{
    uint64_t kills;
    return before->read_counter && before->read_counter(&kills) ? excess(kills, before->kills) : 0;
}

/* ---- The kernel's log: it names each victim, but not its parent, and may be closed to us ---- */

static bool read_number_after(const char *text, const char *label, uint64_t *number)
{
    const char *at = strstr(text, label);
    if (at)
        *number = strtoull(at + strlen(label), NULL, 10);
    return at != NULL;
}

/* A record reads "priority,sequence,microseconds,flags;text". Only the kernel's own have a priority
 * below 8. */
bool oom_parse_record(const char *record, struct oom_victim *victim)
{
    char *after;
    uint64_t pid, priority = strtoull(record, &after, 10);
    const char *time = *after == ',' ? strchr(after + 1, ',') : NULL;
    if (priority >= 8 || !time || !read_number_after(time, ": Killed process ", &pid))
        return false;
    *victim = (struct oom_victim){.pid = (pid_t)pid, .time_us = strtoull(time + 1, NULL, 10)};
    (void)read_number_after(time, "kB, anon-rss:", &victim->rss_kib);
    return true;
}

struct victims {
    uint64_t count, least_rss_kib;
    bool has_program;
};

static struct victims read_victims(uint64_t since_us, pid_t program)
{
    struct victims all = {.least_rss_kib = UINT64_MAX};
    char record[8 * KIB];
    int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return all;
    for (ssize_t len;
         (len = read(fd, record, sizeof record - 1)) > 0 || (len < 0 && errno == EPIPE);) {
        struct oom_victim victim;
        record[len > 0 ? len : 0] = '\0'; /* EPIPE: the log has moved on, and we go on with it */
        if (!oom_parse_record(record, &victim) || victim.time_us < since_us)
            continue;
        all.count++;
        all.least_rss_kib = min_u64(all.least_rss_kib, victim.rss_kib);
        all.has_program |= victim.pid == program;
    }
    close(fd);
    return all;
}

/* ---- The verdict ---- */

/* The kernel keeps the peak of our largest descendant, once that is reaped. The margin is wide
 * because a victim's pages can be taken from it before it notes its peak. */
static bool dwarfs_our_descendants(uint64_t rss_kib)
{
    struct rusage usage;
    return getrusage(RUSAGE_CHILDREN, &usage) == 0 && rss_kib / 2 > (uint64_t)usage.ru_maxrss;
}

enum oom_evidence oom_judge(const struct oom_baseline *before, pid_t program, int status,
                            bool is_alone)
{
    bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    uint64_t kills = status == 0 ? 0 : kills_since(before);
    if (kills == 0 && !was_killed)
        return OOM_NONE;

    struct victims victims = read_victims(before->time_us, program);
    if (victims.has_program)
        return OOM_CERTAIN;
    bool were_others =
        victims.count >= kills && is_alone && dwarfs_our_descendants(victims.least_rss_kib);
    return kills == 0 || were_others ? OOM_NONE : OOM_LIKELY;
}
