/* The control messages that one end has sent or will send, kept until the peer acknowledges them.
 * The outbox owns a copy of each. */
#ifndef PROTOCOL_WIRE_OUTBOX_H
#define PROTOCOL_WIRE_OUTBOX_H

#include "protocol/base/buf.h"
#include "protocol/base/list.h"

struct outbox {
    struct list letters;
    struct list *cursor; /* the letter to send next; the list's head when all are sent */
    size_t cursor_sent;  /* how much of it has gone */
    uint64_t last_seq, acked_seq;
    size_t bytes;
};

void outbox_init(struct outbox *outbox);
/* Frees every letter, and starts the numbering again. */
void outbox_reset(struct outbox *outbox);

/* Returns the new message's number, or 0 if it is too long or memory is short. */
uint64_t outbox_add(struct outbox *outbox, const char *op, const struct buf *members);
/* Turns a message into a "noop", so that it takes effect only if it has already gone out. */
void outbox_withdraw(struct outbox *outbox, uint64_t seq);
/* False if the peer claims more than there is. */
bool outbox_acknowledge(struct outbox *outbox, uint64_t seq);

/* For a new connection: send again all that is not acknowledged. */
void outbox_rewind(struct outbox *outbox);
/* Copies the next piece of the next message. Returns its length, or 0 if all are sent. */
size_t outbox_next(struct outbox *outbox, uint8_t *out, size_t size);

static inline bool outbox_is_mid_message(const struct outbox *outbox)
{
    return outbox->cursor_sent > 0;
}

#endif
