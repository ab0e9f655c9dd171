#include "bridge/os/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/os/bridge.h"
#include "bridge/os/log.h"

#define REST_MS 100

int watch_open(struct watch *watch, int fd, void (*ready)(struct watch *watch))
{
    uv_poll_t *poll = malloc(sizeof *poll);
    int error = poll ? -uv_poll_init(bridge.loop, poll, fd) : ENOMEM;
    if (error) {
        free(poll);
        close(fd);
        return error;
    }
    poll->data = watch;
    *watch = (struct watch){.poll = poll, .fd = fd, .ready = ready};
    return 0;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct watch *watch = poll->data;
    if (status < 0)
        watch->events = 0; /* libuv has stopped the handle */
    watch->ready(watch);
}

void watch_want(struct watch *watch, int events)
{
    if (!watch_is_open(watch) || events == watch->events)
        return;
    int status = events ? uv_poll_start(watch->poll, events, on_poll) : uv_poll_stop(watch->poll);
    if (status < 0)
        bridge_log("cannot watch descriptor %d: %s", watch->fd, uv_strerror(status));
    watch->events = events;
}

static void end_rest(struct alarm *alarm)
{
    watch_want(CONTAINER_OF(alarm, struct watch, rest), UV_READABLE);
}

void watch_rest(struct watch *watch)
{
    watch_want(watch, 0);
    alarm_set(&watch->rest, REST_MS, end_rest);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void watch_close(struct watch *watch)
{
    if (!watch_is_open(watch))
        return;
    alarm_cancel(&watch->rest);
    uv_close((uv_handle_t *)watch->poll, free_handle);
    close(watch->fd);
    *watch = (struct watch){0};
}
