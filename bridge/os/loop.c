#include "bridge/os/loop.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/os/bridge.h"

/* widen_table() alone uses private fields of libuv. It is right for one version, and any other
 * stops the build. It is linked statically, so its header tells which one runs. */
_Static_assert(UV_VERSION_HEX == 0x013200, "check widen_table() against libuv's maybe_resize()");
_Static_assert(_Generic(((uv_loop_t *)0)->watchers, uv__io_t ** : true, default : false),
               "libuv's table of descriptors is no longer an array of pointers");

/* Watching a high descriptor would do the same through the public calls, but would write to every
 * page of the table. Its last two places are libuv's own, and are in use only while it polls. */
static bool widen_table(uv_loop_t *loop)
{
    void *table = calloc(OPEN_FILES_MAX + 2, sizeof(void *));
    if (!table)
        return false;
    memcpy(table, loop->watchers, loop->nwatchers * sizeof(void *));
    free(loop->watchers);
    loop->watchers = table;
    loop->nwatchers = OPEN_FILES_MAX;
    return true;
}

bool loop_create(struct fault *fault)
{
    bridge.loop = uv_default_loop();
    return (bridge.loop && widen_table(bridge.loop)) ||
           fault_set(fault, FAULT_IO,
                     "cannot start the event loop; is memory or the limit on open files too low?");
}

static void explain_abort(int number)
{
    static const char text[] = "gangway-bridge: cannot start its threads; is the limit on "
                               "processes or on memory too low?\n";
    (void)number;
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(EXIT_FAILURE);
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

void loop_start_workers(void)
{
    static uv_work_t first;
    void (*before)(int) = signal(SIGABRT, explain_abort);
    (void)uv_queue_work(bridge.loop, &first, do_nothing, NULL); /* fails only for a NULL task */
    (void)signal(SIGABRT, before);
}
