/* A non-blocking descriptor on the loop. The watch owns the descriptor. Its owner embeds it,
 * zeroed, and may free it as soon as it is closed, even from its own callback. */
#ifndef BRIDGE_OS_WATCH_H
#define BRIDGE_OS_WATCH_H

#include <uv.h>

#include "bridge/os/alarm.h"

struct watch {
    uv_poll_t *poll; /* NULL when closed */
    int fd;
    int events;
    struct alarm rest;
    void (*ready)(struct watch *watch); /* also on an error, which the next read or write reports */
};

/* Takes `fd` even if it fails. Returns 0 or an errno value. */
int watch_open(struct watch *watch, int fd, void (*ready)(struct watch *watch));
/* UV_READABLE, UV_WRITABLE, both or neither. These two do nothing to a closed watch. */
void watch_want(struct watch *watch, int events);
void watch_close(struct watch *watch);
/* For a listener that cannot accept for want of descriptors or memory: the caller stays in its
 * queue, and would keep the loop spinning. Stops watching for a moment, then reads again. */
void watch_rest(struct watch *watch);

static inline bool watch_is_open(const struct watch *watch)
{
    return watch->poll != NULL;
}

#endif
