/* Dealings with the kernel's out-of-memory killer. These block, and are for the keeper. */
#ifndef BRIDGE_JOBS_PROCESS_OOM_H
#define BRIDGE_JOBS_PROCESS_OOM_H

#include <sys/types.h>

#include "protocol/base/base.h"

/* Makes this process and its descendants likelier victims than the bridge, if /proc is there. */
void oom_prefer_this_process(void);

/* Whether the killer took a process of a job that has failed. */
enum oom_evidence {
    OOM_NONE,
    OOM_LIKELY,  /* it took one while the job ran, and nothing shows that to be another's */
    OOM_CERTAIN, /* the kernel's log names the job's program */
};

/* How things stood before the job began. A plain value. */
struct oom_baseline {
    uint64_t time_us;                      /* on the monotonic clock */
    bool (*read_counter)(uint64_t *kills); /* NULL if there is no counter to read */
    uint64_t kills;
};

struct oom_baseline oom_take_baseline(void);
/* `program` has just been reaped with this wait status. `is_alone`: so have all its descendants. */
enum oom_evidence oom_judge(const struct oom_baseline *before, pid_t program, int status,
                            bool is_alone);

struct oom_victim {
    pid_t pid;
    uint64_t time_us, rss_kib;
};

/* False unless this record of /dev/kmsg is the kernel's report of a kill. */
bool oom_parse_record(const char *record, struct oom_victim *victim);

#endif
