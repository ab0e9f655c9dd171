/* A snapshot of the machine's processes, from /proc. Reading it blocks for as long as there are
 * processes. The caller owns the table. */
#ifndef BRIDGE_JOBS_PROCESS_TABLE_H
#define BRIDGE_JOBS_PROCESS_TABLE_H

#include <sys/types.h>

#include "protocol/buf.h"

struct process {
    pid_t pid, parent, group, session;
    char state;
    uint64_t cpu_ms, rss_bytes;
    uint64_t start_ticks;
};

struct process_table {
    struct process *processes;
    size_t count;
};

/* False if it has gone. */
bool process_read(pid_t pid, struct process *process);
/* Without /proc, or without memory, the table is just shorter. */
void process_table_read(struct process_table *table);
/* Leaves only the descendants of `root`, each after its parent. */
void process_table_keep_descendants(struct process_table *table, pid_t root);
void process_table_free(struct process_table *table);

/* Writes the table as a JSON array, with each one's command line. */
void process_table_put(struct buf *out, const char *key, const struct process_table *table);

#endif
