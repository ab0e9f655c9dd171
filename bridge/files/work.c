#include "bridge/files/work.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "bridge/os/bridge.h"
#include "bridge/os/system.h"

/* Room for the deepest walk; only the pages that are touched cost anything. */
#define STACK_SIZE (2 * MIB)

static uv_async_t doorbell;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards `news`, and works' `finished` */
static struct list news;

/* Once finished work is posted the loop may free it, so nothing touches it after the unlock. */
static void post(struct work *work, bool finished)
{
    pthread_mutex_lock(&lock);
    work->finished = finished;
    if (!list_is_linked(&work->node))
        list_append(&news, &work->node);
    pthread_mutex_unlock(&lock);
    uv_async_send(&doorbell);
}

void work_notify(struct work *work)
{
    post(work, false);
}

static void *thread_main(void *arg)
{
    struct work *work = arg;
    work->run(work);
    post(work, true);
    return NULL;
}

/* The thread inherits a mask that leaves every signal to the loop. */
static bool create_thread(struct work *work)
{
    pthread_attr_t attributes;
    if (!succeeds(pthread_attr_init(&attributes)))
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, thread_main, work);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return succeeds(error);
}

static void fill(struct lane *lane)
{
    while (lane->running < lane->width && lane->waiting > 0) {
        struct work *work = LIST_HEAD_ITEM(struct work, &lane->queue, node);
        list_remove(&work->node);
        lane->waiting--;
        lane->running++;
        work->error = create_thread(work) ? 0 : errno;
        if (work->error != 0)
            post(work, true);
    }
}

void work_start(struct work *work, struct lane *lane)
{
    if (lane->waiting++ == 0)
        list_init(&lane->queue);
    work->lane = lane;
    list_append(&lane->queue, &work->node);
    fill(lane);
}

static struct work *take_news(bool *finished)
{
    pthread_mutex_lock(&lock);
    struct work *work = LIST_HEAD_ITEM(struct work, &news, node);
    if (work) {
        list_remove(&work->node);
        *finished = work->finished;
    }
    pthread_mutex_unlock(&lock);
    return work;
}

static void on_doorbell(uv_async_t *handle)
{
    (void)handle;
    bool finished;
    for (struct work *work; (work = take_news(&finished));) {
        if (finished) {
            work->lane->running--;
            fill(work->lane);
            work->done(work, work->error);
        } else if (work->news) {
            work->news(work);
        }
    }
}

void work_init(void)
{
    list_init(&news);
    /* The loop already has the descriptor that this needs, so it cannot fail. */
    if (uv_async_init(bridge.loop, &doorbell, on_doorbell) != 0)
        abort();
    uv_unref((uv_handle_t *)&doorbell);
}
