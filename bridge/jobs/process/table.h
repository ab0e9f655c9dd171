/* A snapshot of the machine's processes, from /proc. Reading it blocks for as long as there are
 * processes. The caller owns the table. */
#ifndef BRIDGE_JOBS_PROCESS_TABLE_H
#define BRIDGE_JOBS_PROCESS_TABLE_H

#include <sys/types.h>

#include "protocol/base/base.h"

struct process {
    pid_t pid, parent, group;
    char state;
    uint64_t cpu_ms, rss_bytes;
    uint64_t start_ticks;
};

struct process_table {
    struct process *processes;
    size_t count;
};

/* Reads the start of /proc/PID/NAME. Returns the length, after which there is a NUL. */
size_t process_read_entry(pid_t pid, const char *name, char *out, size_t size);
/* False if it has gone. */
bool process_read(pid_t pid, struct process *process);
/* Without /proc, or without memory, the table is just shorter. */
void process_table_read(struct process_table *table);
/* Leaves only the descendants of `root`, each after its parent. */
void process_table_keep_descendants(struct process_table *table, pid_t root);
void process_table_free(struct process_table *table);

#endif
