/* Runs a file operation as blocking code on a thread. The task gives it a copy of the arguments and
 * a channel onto the request's streams, makes the reply, and frees itself. */
#ifndef BRIDGE_FILES_TASK_H
#define BRIDGE_FILES_TASK_H

#include "bridge/clients/rpc.h"
#include "bridge/files/scratch.h"
#include "protocol/disk/channel.h"

/* What an operation's thread may touch. */
struct file_task {
    struct channel channel; /* fails once the client closes a stream, or is forgotten */
    struct fault *fault;    /* the channel's */
    struct draft_log draft_log;
    struct buf reply; /* its members */
};

/* Returns false with the fault set. */
typedef bool task_fn(struct file_task *task, struct json args);

enum task_flag {
    TASK_INPUT = 1,  /* the client sends on the stream that "input" names */
    TASK_OUTPUT = 2, /* the client receives on the stream that "output" names */
    TASK_BURST = 4,  /* the input is a whole tree, and starts with a wide window */
};

void task_start(const struct rpc *rpc, struct json args, task_fn *run, unsigned flags);

/* The disk is full, and the drafts of clients that are away may be what fills it. */
void tasks_give_up_absent_uploads(void);

/* Waits until `fd` is readable, or fails as the channel would. */
bool task_await(struct file_task *task, int fd);

#endif
