/* A shell command of this machine that runs beside the loop, with a socket as its stdin and stdout.
 * It gets our environment, less the host's secrets. Whoever starts one owns it until
 * coprocess_close(); the loop then sees it to its end, and frees it. No call waits. */
#ifndef HOST_CORE_COPROCESS_H
#define HOST_CORE_COPROCESS_H

#include "host/core/loop.h"
#include "host/core/spawn.h"

#define COPROCESS_WORDS_SIZE 512

struct coprocess {
    /* Optional. Runs in the loop when `out` has grown or it has ended, and may close it. */
    void (*changed)(void *user);
    void *user;
    struct buf out, err; /* the end of each, as text: a NUL has become a space */
    bool has_ended;
    int status; /* then its exit code, or 128+N after signal N, or -1 if that cannot be known */

    /* private */
    gw_loop *loop;
    pid_t pid;
    enum spawn_place place;
    struct coprocess_pipe {
        int fd;
        uv_poll_t poll;
    } io, errors;
    struct buf input;
    size_t input_sent;
    bool ends_input, is_closed;
    uv_timer_t reaper;
    uint64_t ending_since;
    int last_signal, open_handles;
};

gw_code coprocess_start(gw_loop *loop, const char *command, enum spawn_place place,
                        struct coprocess **coprocess, gw_error *error);
/* Queues bytes for its stdin, and if they are the last, an end. False if memory is short. */
bool coprocess_send(struct coprocess *coprocess, const void *data, size_t len, bool is_last);
/* Lends the socket, which does not block. From here on the caller reads and writes it. */
int coprocess_lend(struct coprocess *coprocess);
/* Its last words on one line: from stderr, or else from `out`, or else how it ended. */
void coprocess_explain(struct coprocess *coprocess, char words[COPROCESS_WORDS_SIZE]);
/* Hangs up. If it does not end by that within a moment, or `at_once`, it is sent signals. */
void coprocess_close(struct coprocess *coprocess, bool at_once);

/* For gw_loop_free(): runs the loop until those that were closed are gone. */
void coprocesses_outwait(gw_loop *loop);

#endif
