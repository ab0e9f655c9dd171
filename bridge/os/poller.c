#include "bridge/os/poller.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "bridge/os/system.h"

#define REST_MS 100

bool poller_open(struct poller *poller, int fd, void (*ready)(struct poller *poller))
{
    uv_poll_t *poll = malloc(sizeof *poll);
    int error = poll ? -uv_poll_init(bridge.loop, poll, fd) : ENOMEM;
    if (error) {
        free(poll);
        close(fd);
        return fail_with(error);
    }
    poll->data = poller;
    *poller = (struct poller){.poll = poll, .fd = fd, .ready = ready};
    return true;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct poller *poller = poll->data;
    if (status < 0)
        poller->events = 0; /* libuv has stopped the handle */
    poller->ready(poller);
}

void poller_want(struct poller *poller, int events)
{
    if (!poller_is_open(poller) || events == poller->events)
        return;
    int status = events ? uv_poll_start(poller->poll, events, on_poll) : uv_poll_stop(poller->poll);
    if (status < 0)
        bridge_log("cannot watch descriptor %d: %s", poller->fd, uv_strerror(status));
    poller->events = events;
}

static void end_rest(struct alarm *alarm)
{
    poller_want(CONTAINER_OF(alarm, struct poller, rest), UV_READABLE);
}

void poller_rest(struct poller *poller)
{
    poller_want(poller, 0);
    alarm_set(&poller->rest, REST_MS, end_rest);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void poller_close(struct poller *poller)
{
    if (!poller_is_open(poller))
        return;
    int error = errno;
    alarm_cancel(&poller->rest);
    uv_close((uv_handle_t *)poller->poll, free_handle);
    close(poller->fd);
    *poller = (struct poller){0};
    errno = error;
}
