#include "bridge/jobs/process/oom.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* A line reads "priority,sequence,microseconds,flags;text". Only the kernel's own have a priority
 * below 8. */
bool oom_line_names(const char *line, pid_t pid, uint64_t since_us)
{
    char *after;
    unsigned long priority = strtoul(line, &after, 10);
    const char *time = *after == ',' ? strchr(after + 1, ',') : NULL;
    if (priority >= 8 || !time || strtoull(time + 1, NULL, 10) < since_us)
        return false;
    char phrase[48];
    (void)snprintf(phrase, sizeof phrase, ": Killed process %d (", (int)pid);
    return strstr(time, phrase) != NULL;
}

bool oom_killed(pid_t pid, uint64_t since_us)
{
    int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = false;
    char line[8 * KIB];
    for (ssize_t len;
         !found && ((len = read(fd, line, sizeof line - 1)) > 0 || (len < 0 && errno == EPIPE));) {
        line[len > 0 ? len : 0] = '\0'; /* EPIPE: the log has moved on, and we go on with it */
        found = oom_line_names(line, pid, since_us);
    }
    close(fd);
    return found;
}
