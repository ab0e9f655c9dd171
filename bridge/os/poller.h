/* A non-blocking descriptor on the loop. The poller owns the descriptor. Its owner embeds it,
 * zeroed, and may free it as soon as it is closed, even from its own callback. */
#ifndef BRIDGE_OS_POLLER_H
#define BRIDGE_OS_POLLER_H

#include <uv.h>

#include "bridge/os/alarm.h"

struct poller {
    uv_poll_t *poll; /* NULL when closed */
    int fd;
    int events;
    struct alarm rest;
    void (*ready)(
        struct poller *poller); /* also on an error, which the next read or write reports */
};

/* Takes `fd` even if it fails. */
bool poller_open(struct poller *poller, int fd, void (*ready)(struct poller *poller));
/* UV_READABLE, UV_WRITABLE, both or neither. These two do nothing to a closed poller, and closing
 * keeps errno. */
void poller_want(struct poller *poller, int events);
void poller_close(struct poller *poller);
/* For a listener that cannot accept for want of descriptors or memory: the caller stays in its
 * queue, and would keep the loop spinning. Stops watching for a moment, then reads again. */
void poller_rest(struct poller *poller);

static inline bool poller_is_open(const struct poller *poller)
{
    return poller->poll != NULL;
}

#endif
