/* A client of the bridge, with the place of server.c taken by function calls. It checks all that
 * the bridge sends it against what it has asked. The caller embeds it, with only `secret` and `id`
 * set, and ends it with visitor_forget(). */
#ifndef TESTS_FUZZ_CELL_VISITOR_H
#define TESTS_FUZZ_CELL_VISITOR_H

#include "bridge/clients/clients.h"
#include "tests/fuzz/cell/peer.h"

struct visitor {
    const char *secret, *id;
    struct peer peer;
    struct buf undo;       /* lines that take away the listeners and baselines that it asked for */
    struct buf questions;  /* its requests that have no answer yet */
    struct buf last_reply; /* the text */

    /* private */
    struct carrier carrier;
    struct client *client; /* NULL while it is away */
    uint64_t conversation, heard;
    bool had_power;
    struct buf text;
};

/* With this set, what each side says is printed. */
extern bool visitors_are_traced;

/* Displaces its connection, if it has one. False if the bridge does not accept its token. */
bool visitor_connect(struct visitor *visitor);
void visitor_disconnect(struct visitor *visitor);
/* Takes all that the bridge has for it. False if that was nothing. */
bool visitor_listen(struct visitor *visitor);
/* Feeds the start of a frame, and then loses the connection. */
void visitor_break_off(struct visitor *visitor, enum frame_kind kind, struct input start);
/* Drops what it knows of the conversation. */
void visitor_forget(struct visitor *visitor);

#endif
