/* The loop behind gw_loop: libuv, the waiting that blocking calls do, and the log. It owns the
 * libuv loop; those who add handles to it must close them. */
#ifndef HOST_CORE_LOOP_H
#define HOST_CORE_LOOP_H

#include <stdatomic.h>
#include <uv.h>

#include "host/core/error.h"
#include "protocol/base/list.h"

typedef bool ready_fn(void *arg);

/* Code that runs on another stack, and hands its waits and its log to the loop's own. */
struct loop_guest {
    gw_code (*wait)(struct loop_guest *guest, ready_fn *ready, void *arg, int timeout_ms,
                    gw_error *error);
    void (*log)(struct loop_guest *guest, gw_log_level level, const char *line);
};

struct gw_loop {
    uv_loop_t uv;
    uv_async_t wakeup;
    uv_timer_t wait_timer;
    uv_prepare_t before_sleep;
    struct loop_waiter *wait;
    atomic_bool cancelled;
    struct callback *callback; /* the innermost that is running */
    struct loop_guest *guest;  /* while one runs */
    bool in_log;
    size_t closed_coprocesses; /* that have yet to end */
    struct list news;          /* clients for gw_loop_next_client() */

    gw_log_fn *log;
    void *log_user;
    gw_log_level log_level;

    struct http *http;
    char *proxy, *no_proxy, *ca_file;

    uint8_t inbox[256 * KIB]; /* every socket reads into this, and is done with it at once */
};

/* For gw_loop_new(). */
gw_code loop_init_waiting(gw_loop *loop, gw_error *error);

/* Runs the loop until ready(arg), which may be NULL for a plain sleep. Returns GW_OK, GW_AGAIN once
 * `timeout_ms` has passed, or GW_ERR_CANCELLED. Never call it from one of the loop's callbacks. */
gw_code loop_wait(gw_loop *loop, ready_fn *ready, void *arg, int timeout_ms, gw_error *error);

/* ---- The caller's callbacks; gangway/core.h has the rules ---- */

/* Put one around each callback but the log's. It names what the call outside still needs. */
struct callback {
    const gw_client *client;
    const void *handle; /* or NULL */

    /* private */
    struct callback *outer;
    bool took_cancel;
};

void callback_begin(gw_loop *loop, struct callback *callback);
/* A cancel that the callback's own calls took is made again, for the call outside. */
void callback_end(gw_loop *loop);

/* Refuses a call from the log's callback, or one on a `handle` that a callback names. The handle
 * may be NULL, and the loop itself is named by every callback. */
gw_code loop_admit(gw_loop *loop, const void *handle, gw_error *error);
/* The same for a call that frees the handle, and can only log that it did not. */
bool loop_may_free(gw_loop *loop, const void *handle);

/* ---- Time, the log, and randomness ---- */

/* Milliseconds on a clock that only goes forward. It also brings libuv's clock up to date, which
 * a timer that is started between library calls needs. */
uint64_t loop_now(gw_loop *loop);

/* For a call that waits several times under one `timeout_ms`. */
uint64_t deadline_after(gw_loop *loop, int timeout_ms);
int timeout_until(gw_loop *loop, uint64_t deadline);

void loop_log(gw_loop *loop, gw_log_level level, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes `digits` random hex digits, an even number of at most 64, and a NUL. */
gw_code random_hex(char *out, size_t digits, gw_error *error);

#endif
