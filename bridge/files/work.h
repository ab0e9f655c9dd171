/* Threads for disk work. They are not libuv's, whose small pool writes the journals: a disk that
 * hangs can fill one lane here, and holds up nothing else. The caller embeds and owns the work. */
#ifndef BRIDGE_FILES_WORK_H
#define BRIDGE_FILES_WORK_H

#include "protocol/base/list.h"

/* Work beyond `width` waits its turn. Set only that; the rest starts zeroed. */
struct lane {
    size_t width;
    size_t running, waiting;
    struct list queue;
};

struct work {
    void (*run)(struct work *work);  /* on a thread of its own */
    void (*news)(struct work *work); /* on the loop, after work_notify(); optional */
    /* On the loop, last of all, and may free the work. If `error` is not 0, it never ran. */
    void (*done)(struct work *work, int error);

    /* private */
    struct lane *lane;
    struct list node;
    bool finished;
    int error;
};

/* Call once, before any other. */
void work_init(void);
/* No callback runs from within this. */
void work_start(struct work *work, struct lane *lane);
/* From the work's thread. */
void work_notify(struct work *work);

#endif
