/* The protocol between a bridge and its keepers, and finding the keepers that have no bridge.
 * Callers own every descriptor. */
#ifndef BRIDGE_JOBS_PROCESS_KEEPERS_H
#define BRIDGE_JOBS_PROCESS_KEEPERS_H

#include <sys/types.h>

#include "protocol/base/base.h"

#define KEEPER_NAME    "gangway-keeper"
#define KEEPERS_DIR    "keepers" /* in the state folder; a socket's name is its keeper's pid */
#define KEEPER_VERSION 1         /* of the messages, and of all that lies in the held files */

enum { KEEPER_CONTROL_FD = 3, KEEPER_SPEC_FD = 4 };

enum keeper_argument {
    KEEPER_OPEN_FILES = 1, /* the job's soft limit */
    KEEPER_ORPHAN_MS,      /* 0 unless the run is durable */
    KEEPER_STATE_DIR,
    KEEPER_ARGC,
};

/* The places of the held descriptors. One that is empty is -1. */
enum held {
    HELD_STDIN,
    HELD_STDOUT,
    HELD_STDERR,
    HELD_SPEC,
    HELD_SAVEPOINT,
    HELD_QUEUE,
    HELD_BASELINE,
    HELD_SPOOL, /* and the two that follow */
    HELD_COUNT = HELD_SPOOL + 3,
};

enum keeper_message_kind {
    /* To the keeper. */
    KEEPER_SIGNAL,      /* value: the signal */
    KEEPER_STOP,        /* value: the grace in milliseconds */
    KEEPER_CLOSE_STDIN, /* its copy would keep the job from seeing the end */
    KEEPER_RELEASE,     /* the run is durable no longer */
    /* From it. To each later bridge it repeats these, and then gives what it holds. */
    KEEPER_STARTED,     /* value: the pid */
    KEEPER_NOT_STARTED, /* value: an errno value; detail: the launch_step */
    KEEPER_EXITED,      /* value: the wait status; detail: the oom_evidence */
    KEEPER_DONE,        /* value: true if some descendant could not be killed */
    KEEPER_NOT_DURABLE, /* value: an errno value */
    /* Either way; a durable keeper's first order. value: a bit for each place that is filled;
     * detail: KEEPER_VERSION */
    KEEPER_HELD,
};

struct keeper_message {
    enum keeper_message_kind kind;
    int detail;
    int64_t value;
};

bool keeper_send(int socket, enum keeper_message_kind kind, int64_t value);
bool keeper_send_held(int socket, const int held[HELD_COUNT]);
/* False unless a whole message came, with all its descriptors. Only KEEPER_HELD fills `held`. */
bool keeper_receive(int socket, struct keeper_message *message, int held[HELD_COUNT]);
void held_close(int held[HELD_COUNT]);

/* Gives `take` a connection to each keeper that listens, and clears away the sockets of the dead.
 * These two block, and change directory for a moment. */
void keepers_connect_all(const char *state_dir, void (*take)(int socket, void *user), void *user);
/* Returns once their trees are gone. */
void keepers_stop_all(const char *state_dir);
/* Has one stop its tree and end. */
void keeper_dismiss(int socket);

#endif
