/* The way between a task's thread and its caller's: events go out, and commands come in. Every call
 * is safe from either thread. A mailbox owns the letters in it, and whoever takes one frees it. */
#ifndef HOST_TASK_MAILBOX_H
#define HOST_TASK_MAILBOX_H

#include <pthread.h>

#include "host/agent/decode/event.h"
#include "host/core/loop.h"

/* An event or a command, with copies of all that it points to but a result. */
struct letter {
    struct list link;
    size_t size;
    gw_task_event event;
    struct held_event *agent;
    gw_progress progress;
    gw_change change;
    char strings[];
};

struct mailbox {
    pthread_mutex_t lock;
    gw_loop *loop; /* the task's, which is woken for a command and when there is room again */
    int bell[2];   /* a pipe that holds one byte while there are events, or will be no more */
    struct list events, commands;
    size_t event_bytes;
    bool is_finished; /* no more events will come */
    bool is_unread;   /* none will be taken, so they are dropped */
};

/* Close the mailbox whatever happens. */
gw_code mailbox_open(struct mailbox *mailbox, gw_loop *loop, gw_error *error);
void mailbox_close(struct mailbox *mailbox);
void letter_free(struct letter *letter);

/* Never waits. False if memory ran out. A `text_len` of 0 stands for strlen(text). */
bool mailbox_post(struct mailbox *mailbox, const gw_task_event *event);
/* False while so much is unread that the task should wait. */
bool mailbox_has_room(struct mailbox *mailbox);
void mailbox_finish(struct mailbox *mailbox);
/* GW_OK, GW_AGAIN, or GW_END once it is finished and empty. */
gw_code mailbox_take(struct mailbox *mailbox, struct letter **letter);
void mailbox_stop_reading(struct mailbox *mailbox);

bool mailbox_post_command(struct mailbox *mailbox, const char *line, size_t len);
/* The line is the letter's `event.text`. NULL if there is none. */
struct letter *mailbox_take_command(struct mailbox *mailbox);

#endif
