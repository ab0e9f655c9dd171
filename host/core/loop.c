#include "host/core/loop.h"

#include <limits.h>
#include <stdio.h>

#include "protocol/base/encoding.h"

#define NO_DEADLINE UINT64_MAX

struct loop_waiter {
    ready_fn *ready;
    void *arg;
    bool has_timed_out;
};

const char *gw_version(void)
{
    return GW_VERSION;
}

/* ---- The caller's callbacks ---- */

void callback_begin(gw_loop *loop, struct callback *callback)
{
    callback->outer = loop->callback;
    loop->callback = callback;
}

void callback_end(gw_loop *loop)
{
    if (loop->callback->took_cancel)
        gw_loop_cancel(loop);
    loop->callback = loop->callback->outer;
}

gw_code loop_admit(gw_loop *loop, const void *handle, gw_error *error)
{
    if (!loop) /* a provider needs none until it is used */
        return GW_OK;
    if (loop->in_log)
        return fail(error, GW_ERR_INVALID, "the library was called from its log's callback");
    for (const struct callback *running = loop->callback; handle && running;
         running = running->outer) {
        if (handle == loop || handle == running->client || handle == running->handle)
            return fail(error, GW_ERR_INVALID,
                        "the handle is in use by the call whose callback this is: wait until "
                        "that has returned");
    }
    return GW_OK;
}

bool loop_may_free(gw_loop *loop, const void *handle)
{
    gw_error why;
    if (loop_admit(loop, handle, &why) == GW_OK)
        return true;
    loop_log(loop, GW_LOG_WARNING, "nothing was closed, since %s", why.message);
    return false;
}

/* ---- Waiting ---- */

static bool take_cancel(gw_loop *loop)
{
    bool cancelled = atomic_exchange(&loop->cancelled, false);
    if (loop->callback)
        loop->callback->took_cancel |= cancelled;
    return cancelled;
}

static bool is_ready(const struct loop_waiter *wait)
{
    return wait->ready && wait->ready(wait->arg);
}

/* Work done earlier in this turn of the loop may already have ended the wait. */
static void before_sleep(uv_prepare_t *handle)
{
    gw_loop *loop = CONTAINER_OF(handle, gw_loop, before_sleep);
    if (loop->wait && is_ready(loop->wait))
        uv_stop(&loop->uv);
}

gw_code loop_init_waiting(gw_loop *loop, gw_error *error)
{
    uv_timer_init(&loop->uv, &loop->wait_timer);
    uv_prepare_init(&loop->uv, &loop->before_sleep);
    uv_prepare_start(&loop->before_sleep, before_sleep);
    int status = uv_async_init(&loop->uv, &loop->wakeup, NULL);
    return status < 0 ? fail_errno(error, -status, "cannot make an event loop") : GW_OK;
}

static void on_wait_timer(uv_timer_t *timer)
{
    CONTAINER_OF(timer, gw_loop, wait_timer)->wait->has_timed_out = true;
}

static gw_code run_until_ready(gw_loop *loop, struct loop_waiter *wait, gw_error *error)
{
    do {
        if (take_cancel(loop))
            return fail(error, GW_ERR_CANCELLED, "cancelled");
        if (wait->has_timed_out)
            return GW_AGAIN;
        uv_run(&loop->uv, UV_RUN_ONCE);
    } while (!is_ready(wait));
    return GW_OK;
}

gw_code loop_wait(gw_loop *loop, ready_fn *ready, void *arg, int timeout_ms, gw_error *error)
{
    struct loop_waiter wait = {.ready = ready, .arg = arg};
    if (loop->wait || loop->in_log)
        return fail(error, GW_ERR_INVALID, "the library was called from one of its own callbacks");
    if (is_ready(&wait))
        return GW_OK;
    if (timeout_ms == 0)
        return GW_AGAIN;
    if (loop->guest)
        return loop->guest->wait(loop->guest, ready, arg, timeout_ms, error);

    loop_now(loop);
    if (timeout_ms > 0)
        uv_timer_start(&loop->wait_timer, on_wait_timer, (uint64_t)timeout_ms, 0);
    loop->wait = &wait;
    gw_code code = run_until_ready(loop, &wait, error);
    loop->wait = NULL;
    uv_timer_stop(&loop->wait_timer);
    return code;
}

void gw_loop_cancel(gw_loop *loop)
{
    atomic_store(&loop->cancelled, true);
    uv_async_send(&loop->wakeup);
}

int gw_loop_fd(gw_loop *loop)
{
    return uv_backend_fd(&loop->uv);
}

int gw_loop_timeout(gw_loop *loop)
{
    loop_now(loop);
    return uv_backend_timeout(&loop->uv);
}

gw_code gw_loop_step(gw_loop *loop, int timeout_ms)
{
    struct loop_waiter wait = {0};
    if (loop->wait || loop->in_log)
        return GW_ERR_INVALID;
    if (loop->guest)
        return GW_OK;
    loop->wait = &wait;
    loop_now(loop);
    if (timeout_ms > 0)
        uv_timer_start(&loop->wait_timer, on_wait_timer, (uint64_t)timeout_ms, 0);
    uv_run(&loop->uv,
           timeout_ms == 0 || atomic_load(&loop->cancelled) ? UV_RUN_NOWAIT : UV_RUN_ONCE);
    uv_timer_stop(&loop->wait_timer);
    loop->wait = NULL;
    return take_cancel(loop) ? GW_ERR_CANCELLED : GW_OK;
}

/* ---- Time, the log, and randomness ---- */

uint64_t loop_now(gw_loop *loop)
{
    uv_update_time(&loop->uv);
    return uv_now(&loop->uv);
}

uint64_t deadline_after(gw_loop *loop, int timeout_ms)
{
    return timeout_ms < 0    ? NO_DEADLINE
           : timeout_ms == 0 ? 0
                             : loop_now(loop) + (uint64_t)timeout_ms;
}

int timeout_until(gw_loop *loop, uint64_t deadline)
{
    if (deadline == NO_DEADLINE || deadline == 0)
        return deadline ? GW_FOREVER : 0;
    return (int)min_u64(excess(deadline, loop_now(loop)), INT_MAX);
}

void loop_log(gw_loop *loop, gw_log_level level, const char *format, ...)
{
    if (!loop->log || level > loop->log_level || loop->in_log)
        return;
    char line[2 * KIB];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    text_defuse_line(line);
    if (loop->guest) {
        loop->guest->log(loop->guest, level, line);
        return;
    }
    loop->in_log = true;
    loop->log(loop->log_user, level, line);
    loop->in_log = false;
}

gw_code random_hex(char *out, size_t digits, gw_error *error)
{
    uint8_t bytes[32];
    size_t len = min_u64(digits / 2, sizeof bytes);
    int status = uv_random(NULL, NULL, bytes, len, 0, NULL);
    if (status < 0)
        return fail(error, GW_ERR_IO, "the system gives no random numbers: %s",
                    uv_strerror(status));
    hex_encode(bytes, len, out);
    return GW_OK;
}
