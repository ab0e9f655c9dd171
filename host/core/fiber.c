#include "host/core/fiber.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

struct fiber {
    struct loop_guest guest;
    gw_loop *loop;
    fiber_fn *work;
    void *arg;
    pthread_t thread;
    uv_sem_t its_turn, callers_turn;
    bool is_abandoned;

    /* Why it stands still. */
    enum { FIBER_NEW, FIBER_WAITS, FIBER_LOGS, FIBER_ENDED } state;
    ready_fn *ready;
    void *ready_arg;
    uint64_t deadline;
    gw_log_level level;
    const char *line;
    gw_code code; /* of the wait, and in the end of the work */
    gw_error error;
};

/* ---- On the fiber ---- */

static void stand_still(struct fiber *fiber)
{
    uv_sem_post(&fiber->callers_turn);
    uv_sem_wait(&fiber->its_turn);
}

static gw_code wait_there(struct loop_guest *guest, ready_fn *ready, void *arg, int timeout_ms,
                          gw_error *error)
{
    struct fiber *fiber = CONTAINER_OF(guest, struct fiber, guest);
    fiber->state = FIBER_WAITS;
    fiber->ready = ready;
    fiber->ready_arg = arg;
    fiber->deadline = deadline_after(fiber->loop, timeout_ms);
    stand_still(fiber);
    return fiber->is_abandoned ? fail(error, GW_ERR_CANCELLED, "cancelled") : fiber->code;
}

static void log_there(struct loop_guest *guest, gw_log_level level, const char *line)
{
    struct fiber *fiber = CONTAINER_OF(guest, struct fiber, guest);
    fiber->state = FIBER_LOGS;
    fiber->level = level;
    fiber->line = line;
    stand_still(fiber);
}

static void *live(void *arg)
{
    struct fiber *fiber = arg;
    uv_sem_wait(&fiber->its_turn);
    fiber->code = fiber->work(fiber->arg, &fiber->error);
    fiber->state = FIBER_ENDED;
    uv_sem_post(&fiber->callers_turn);
    return NULL;
}

/* ---- On the caller's thread ---- */

/* The caller's signals are not for this thread to take. Gives an errno value. */
static int start_thread(struct fiber *fiber)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int number = pthread_create(&fiber->thread, NULL, live, fiber);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number;
}

gw_code fiber_new(gw_loop *loop, fiber_fn *work, void *arg, struct fiber **fiber, gw_error *error)
{
    struct fiber *made = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made =
        (struct fiber){.guest = {wait_there, log_there}, .loop = loop, .work = work, .arg = arg};
    int number = -uv_sem_init(&made->its_turn, 0);
    if (!number) {
        if (!(number = -uv_sem_init(&made->callers_turn, 0))) {
            if (!(number = start_thread(made))) {
                *fiber = made;
                return GW_OK;
            }
            uv_sem_destroy(&made->callers_turn);
        }
        uv_sem_destroy(&made->its_turn);
    }
    free(made);
    return fail_errno(error, number, "cannot start a thread");
}

static void resume(struct fiber *fiber)
{
    fiber->loop->guest = &fiber->guest;
    uv_sem_post(&fiber->its_turn);
    uv_sem_wait(&fiber->callers_turn);
    fiber->loop->guest = NULL;
    if (fiber->state == FIBER_LOGS)
        loop_log(fiber->loop, fiber->level, "%s", fiber->line);
}

static void release(struct fiber **fiber)
{
    pthread_join((*fiber)->thread, NULL);
    uv_sem_destroy(&(*fiber)->its_turn);
    uv_sem_destroy(&(*fiber)->callers_turn);
    free(*fiber);
    *fiber = NULL;
}

/* GW_OK once its wait is over, be that by a timeout of its own. */
static gw_code wait_for_it(struct fiber *fiber, uint64_t deadline, gw_error *error)
{
    int timeout_ms = timeout_until(fiber->loop, min_u64(deadline, fiber->deadline));
    fiber->code = loop_wait(fiber->loop, fiber->ready, fiber->ready_arg, timeout_ms, error);
    bool is_its_own = fiber->deadline <= max_u64(deadline, loop_now(fiber->loop));
    return fiber->code == GW_AGAIN && is_its_own ? GW_OK : fiber->code;
}

gw_code fiber_run(struct fiber **fiber, uint64_t deadline, gw_error *error)
{
    struct fiber *it = *fiber;
    while (it->state != FIBER_ENDED) {
        gw_code code = it->state == FIBER_WAITS ? wait_for_it(it, deadline, error) : GW_OK;
        if (code)
            return code;
        resume(it);
    }
    gw_code code = it->code > GW_END ? fail_as(error, &it->error) : it->code;
    release(fiber);
    return code;
}

uint64_t fiber_deadline(const struct fiber *fiber)
{
    return fiber->state == FIBER_WAITS ? fiber->deadline : 0;
}

void fiber_abandon(struct fiber **fiber)
{
    if (!*fiber)
        return;
    (*fiber)->is_abandoned = true;
    while ((*fiber)->state != FIBER_ENDED)
        resume(*fiber);
    release(fiber);
}
