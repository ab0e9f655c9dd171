#include "host/task/mailbox.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/disk/disk.h"

#define ROOM MIB
#define UNREAD_MAX                                                                                 \
    (64 * MIB) /* callbacks cannot wait for room, so past this their lines are lost */

/* ---- Letters ---- */

static struct letter *letter_new(const gw_task_event *event)
{
    gw_task_event copy = *event;
    gw_change change = event->change ? *event->change : (gw_change){0};
    const char **strings[] = {&copy.text, &copy.json, &change.path};
    size_t lens[COUNT_OF(strings)] = {copy.text_len}, size = sizeof(struct letter);
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        if (*strings[i] && lens[i] == 0)
            lens[i] = strlen(*strings[i]);
        size += lens[i] + 1;
    }
    struct letter *letter = calloc(1, size);
    if (!letter || (copy.agent && !(letter->agent = event_hold(copy.agent)))) {
        free(letter);
        return NULL;
    }

    char *room = letter->strings;
    for (size_t i = 0; i < COUNT_OF(strings); room += lens[i++] + 1)
        if (*strings[i])
            *strings[i] = memcpy(room, *strings[i], lens[i]);
    letter->size = size + (copy.agent ? letter->agent->size : 0);
    letter->change = change;
    letter->progress = copy.progress ? *copy.progress : (gw_progress){0};
    copy.text_len = lens[0];
    copy.agent = copy.agent ? &letter->agent->event : NULL;
    copy.change = copy.change ? &letter->change : NULL;
    copy.progress = copy.progress ? &letter->progress : NULL;
    letter->event = copy;
    return letter;
}

void letter_free(struct letter *letter)
{
    if (letter)
        free(letter->agent);
    free(letter);
}

static void free_letters(struct list *letters)
{
    LIST_EACH (struct letter, letter, letters, link)
        letter_free(letter);
    list_init(letters);
}

static struct letter *take_first(struct list *letters)
{
    struct letter *letter = LIST_HEAD_ITEM(struct letter, letters, link);
    if (letter)
        list_remove(&letter->link);
    return letter;
}

/* ---- The box ---- */

gw_code mailbox_open(struct mailbox *mailbox, gw_loop *loop, gw_error *error)
{
    *mailbox = (struct mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .loop = loop, .bell = {-1, -1}};
    list_init(&mailbox->events);
    list_init(&mailbox->commands);
    int status = uv_pipe(mailbox->bell, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
    return status ? fail_errno(error, -status, "cannot make a pipe for a task") : GW_OK;
}

void mailbox_close(struct mailbox *mailbox)
{
    if (!mailbox->loop)
        return;
    free_letters(&mailbox->events);
    free_letters(&mailbox->commands);
    close_fd(&mailbox->bell[0]);
    close_fd(&mailbox->bell[1]);
    pthread_mutex_destroy(&mailbox->lock);
}

static bool has_news(const struct mailbox *mailbox)
{
    return mailbox->is_finished || !list_is_empty(&mailbox->events);
}

/* Call it before the news is added. A pipe of our own with one byte in it cannot fail. */
static void ring(struct mailbox *mailbox)
{
    if (!has_news(mailbox))
        (void)write_all(mailbox->bell[1], "", 1);
}

/* ---- Events ---- */

bool mailbox_post(struct mailbox *mailbox, const gw_task_event *event)
{
    struct letter *letter = letter_new(event);
    if (!letter)
        return false;
    bool is_chatter = event->type == GW_TASK_PROGRESS || event->level > GW_LOG_INFO;
    pthread_mutex_lock(&mailbox->lock);
    if (mailbox->is_unread || (is_chatter && mailbox->event_bytes > UNREAD_MAX)) {
        letter_free(letter);
    } else {
        ring(mailbox);
        list_append(&mailbox->events, &letter->link);
        mailbox->event_bytes += letter->size;
    }
    pthread_mutex_unlock(&mailbox->lock);
    return true;
}

bool mailbox_has_room(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    bool has_room = mailbox->event_bytes < ROOM;
    pthread_mutex_unlock(&mailbox->lock);
    return has_room;
}

void mailbox_finish(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    ring(mailbox);
    mailbox->is_finished = true;
    pthread_mutex_unlock(&mailbox->lock);
}

gw_code mailbox_take(struct mailbox *mailbox, struct letter **letter)
{
    pthread_mutex_lock(&mailbox->lock);
    *letter = take_first(&mailbox->events);
    gw_code code = *letter ? GW_OK : mailbox->is_finished ? GW_END : GW_AGAIN;
    if (*letter) {
        if (mailbox->event_bytes >= ROOM && mailbox->event_bytes - (*letter)->size < ROOM)
            uv_async_send(&mailbox->loop->wakeup);
        mailbox->event_bytes -= (*letter)->size;
        if (!has_news(mailbox))
            (void)read_some(mailbox->bell[0], &(char){0}, 1);
    }
    pthread_mutex_unlock(&mailbox->lock);
    return code;
}

void mailbox_stop_reading(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    free_letters(&mailbox->events);
    mailbox->event_bytes = 0;
    mailbox->is_unread = true;
    pthread_mutex_unlock(&mailbox->lock);
    uv_async_send(&mailbox->loop->wakeup);
}

/* ---- Commands ---- */

bool mailbox_post_command(struct mailbox *mailbox, const char *line, size_t len)
{
    struct letter *letter = letter_new(&(gw_task_event){.text = len ? line : "", .text_len = len});
    if (!letter)
        return false;
    pthread_mutex_lock(&mailbox->lock);
    list_append(&mailbox->commands, &letter->link);
    pthread_mutex_unlock(&mailbox->lock);
    uv_async_send(&mailbox->loop->wakeup);
    return true;
}

struct letter *mailbox_take_command(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    struct letter *letter = take_first(&mailbox->commands);
    pthread_mutex_unlock(&mailbox->lock);
    return letter;
}
