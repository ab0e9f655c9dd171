/* Errors, the loop, and the rules that hold for the whole library.
 *
 * Results. A call that can fail returns a gw_code and, if its last argument is not NULL, describes
 * the failure there. Handles come back through a pointer, which is set to NULL on failure. Every
 * free or close function takes NULL.
 *
 * Options. Zero the struct, set `size` to its sizeof, and then set what you need: zero is always
 * the default, and a NULL struct means all defaults. The library copies what it keeps. An older
 * library refuses a field that it does not know, unless that is zero, but ignores a flag.
 *
 * Growth. Any struct may gain fields at its end, so never allocate or copy one that the library
 * hands out. Only gw_error and gw_token, which you allocate, are fixed. No option struct ends in
 * padding, which a later field could be mistaken for; that is why some `flags` have 64 bits.
 *
 * Waiting. Calls block, by running the loop. Those with a `timeout_ms` return GW_AGAIN when it has
 * passed: 0 only looks, without running the loop, and GW_FOREVER waits. Links advance only inside
 * library calls; one that lapsed between calls is resumed by the next.
 *
 * Callbacks. The log's may call gw_loop_cancel(), and functions that only describe a handle. Any
 * other callback may call anything and may wait, but it cannot close or free what the call outside
 * it works on, down to that call's client, sandbox and loop, or read events from that call's agent.
 * What is not allowed is refused: the call returns GW_ERR_INVALID, or if it returns nothing, it
 * does nothing. So a handle that could not be closed has to be closed again afterwards. The time
 * that a callback takes comes on top of a `timeout_ms`.
 *
 * Threads. A loop and everything made on it belong to one thread at a time. Separate loops need no
 * locks. Only gw_loop_cancel() may be called from another thread, or from a signal handler. With
 * a libcurl older than 7.84, call curl_global_init() before threads make loops.
 *
 * The library installs no signal handler, never exits, and writes to no descriptor of yours. */
#ifndef GANGWAY_CORE_H
#define GANGWAY_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GW_VERSION "0.1.0"
#define GW_FOREVER (-1)

/* The version of the library that is running. */
const char *gw_version(void);

/* Later releases may add codes: treat one that you do not know as a failure. */
typedef enum gw_code {
    GW_OK = 0,
    GW_AGAIN = 1, /* no failure: nothing yet */
    GW_END = 2,   /* no failure: nothing more */

    GW_ERR_INVALID = 10, /* a bad argument, option or setting */
    GW_ERR_NO_MEMORY = 11,
    GW_ERR_CANCELLED = 12, /* by gw_loop_cancel() */
    GW_ERR_UNSUPPORTED = 13,
    GW_ERR_TIMEOUT = 14, /* a limit on time, set in the options, has passed */
    GW_ERR_IO = 15,

    GW_ERR_UNREACHABLE = 20,     /* no connection could be made in the first place */
    GW_ERR_UNAUTHORIZED = 21,    /* a token or key is missing or was refused */
    GW_ERR_FORBIDDEN = 22,       /* the token's scope does not allow it */
    GW_ERR_LINK_LOST = 23,       /* reconnecting was given up; the outcome is unknown */
    GW_ERR_BRIDGE_DOWN = 24,     /* the machine answers, but no bridge listens there any more */
    GW_ERR_OUTCOME_UNKNOWN = 25, /* the bridge was restarted, or has forgotten this client */
    GW_ERR_PROTOCOL = 26,        /* the other end sent what it may not */

    GW_ERR_NOT_FOUND = 30,
    GW_ERR_EXISTS = 31,
    GW_ERR_NOT_ALLOWED = 32, /* by file or process permissions */
    GW_ERR_DISK_FULL = 33,
    GW_ERR_LIMIT = 34,
    GW_ERR_CONFLICT = 35,  /* it does not fit the state that things are in */
    GW_ERR_CLOSED = 36,    /* the job, or its stdin, has ended */
    GW_ERR_DISPLACED = 37, /* another client has become the job's consumer */
    GW_ERR_GAP = 38,       /* that part of the journal is no longer kept */

    GW_ERR_PAUSED = 40,       /* the sandbox is paused */
    GW_ERR_GONE = 41,         /* the sandbox has expired or was killed */
    GW_ERR_RATE_LIMITED = 42, /* the provider wants fewer requests, or fewer sandboxes */
    GW_ERR_PROVIDER = 43,     /* the provider failed in some other way */
    GW_ERR_SETUP = 44,        /* a setup command, an install or a template build failed */
    GW_ERR_AGENT = 45         /* the agent's CLI could not be started or driven */
} gw_code;

typedef struct gw_error {
    gw_code code;
    char message[1020]; /* the cause and, where there is one, the cure; no control codes but \n */
} gw_error;

/* A stable name such as "not_found". */
const char *gw_code_name(gw_code code);

typedef enum gw_log_level {
    GW_LOG_WARNING = 1, /* the user should know */
    GW_LOG_INFO = 2,    /* progress of slow work */
    GW_LOG_DEBUG = 3,
    GW_LOG_TRACE = 4 /* every message and frame of every link */
} gw_log_level;

/* Gets one line, free of secrets and control codes. See "Callbacks" above. */
typedef void gw_log_fn(void *user, gw_log_level level, const char *message);

/* The event loop that sandboxes and clients run on. Most programs need one. */
typedef struct gw_loop gw_loop;

typedef struct gw_loop_options {
    size_t size;
    gw_log_fn *log;
    void *log_user;
    const char *proxy;      /* default: HTTPS_PROXY and its kin; "" for none */
    const char *no_proxy;   /* default: NO_PROXY */
    const char *ca_file;    /* default: SSL_CERT_FILE, CURL_CA_BUNDLE, or the system's store */
    gw_log_level log_level; /* the most detailed level that `log` gets; default GW_LOG_INFO */
    uint32_t flags;         /* none yet */
} gw_loop_options;

gw_code gw_loop_new(const gw_loop_options *options, gw_loop **loop, gw_error *error);
/* Free what was made on the loop first. */
void gw_loop_free(gw_loop *loop);

/* Makes the call that is waiting on this loop, or else the next one to wait, return
 * GW_ERR_CANCELLED. If that call was made by a callback, the call outside it is cancelled too.
 * Every handle stays usable. Safe from any thread and from a signal handler. */
void gw_loop_cancel(gw_loop *loop);

/* To run inside a loop of your own: wait until gw_loop_fd() is readable or gw_loop_timeout()
 * milliseconds (-1: no limit) have passed, call gw_loop_step(loop, 0), and then look at your
 * handles with a timeout of 0. Ask for the timeout anew before each wait. */
int gw_loop_fd(gw_loop *loop);
int gw_loop_timeout(gw_loop *loop);
/* Does the work that is ready, after waiting up to `timeout_ms` for some. Returns GW_OK or
 * GW_ERR_CANCELLED. */
gw_code gw_loop_step(gw_loop *loop, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
