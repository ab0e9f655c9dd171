#include "bridge/jobs/process/table.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/base/buf.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum { PARENT = 4, GROUP = 5, USER_TIME = 14, SYSTEM_TIME = 15, START = 22, RSS = 24 };

size_t process_read_entry(pid_t pid, const char *name, char *out, size_t size)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, out, size - 1);
    if (fd >= 0)
        close(fd);
    size_t len = got > 0 ? (size_t)got : 0;
    out[len] = '\0';
    return len;
}

bool process_read(pid_t pid, struct process *process)
{
    char text[1024];
    process_read_entry(pid, "stat", text, sizeof text);
    char *at = strrchr(text, ')'); /* the name before it may hold anything */
    if (!at || strlen(at) < 3)
        return false;
    char state = at[2];
    at += 3;
    uint64_t fields[RSS + 1];
    for (size_t i = PARENT; i <= RSS; i++)
        fields[i] = strtoull(at, &at, 10);

    *process = (struct process){
        .pid = pid,
        .parent = (pid_t)fields[PARENT],
        .group = (pid_t)fields[GROUP],
        .state = state,
        .cpu_ms =
            (fields[USER_TIME] + fields[SYSTEM_TIME]) * SECOND_MS / (uint64_t)sysconf(_SC_CLK_TCK),
        .rss_bytes = fields[RSS] * (uint64_t)sysconf(_SC_PAGESIZE),
        .start_ticks = fields[START],
    };
    return true;
}

void process_table_read(struct process_table *table)
{
    struct buf all = {0};
    DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        struct process process;
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && process_read(pid, &process))
            buf_add(&all, &process, sizeof process);
    }
    if (proc)
        closedir(proc);
    *table = (struct process_table){(void *)all.data, all.len / sizeof(struct process)};
}

/* Breadth first, in place: those found so far are gathered at the front. */
void process_table_keep_descendants(struct process_table *table, pid_t root)
{
    struct process *all = table->processes;
    size_t found = 0;
    for (size_t next = 0; next <= found; next++) {
        pid_t parent = next == 0 ? root : all[next - 1].pid;
        for (size_t i = found; i < table->count; i++) {
            if (all[i].parent != parent)
                continue;
            struct process child = all[i];
            all[i] = all[found];
            all[found++] = child;
        }
    }
    table->count = found;
}

void process_table_free(struct process_table *table)
{
    free(table->processes);
    *table = (struct process_table){0};
}
