#include "protocol/wire/outbox.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/wire/wire.h"

#define ENVELOPE_MAX 96

struct outbox_entry {
    struct list node;
    uint64_t seq;
    size_t len;
    char text[];
};

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){.cursor = &outbox->letters};
    list_init(&outbox->letters);
}

void outbox_reset(struct outbox *outbox)
{
    LIST_EACH (struct outbox_entry, letter, &outbox->letters, node)
        free(letter);
    outbox_init(outbox);
}

/* The letter has room for ENVELOPE_MAX bytes and the members. */
static bool compose(struct outbox_entry *letter, const char *op, const char *members, size_t len)
{
    int start = snprintf(letter->text, ENVELOPE_MAX, "{\"seq\":%" PRIu64 ",\"op\":\"%s\"%s",
                         letter->seq, op, len > 0 ? "," : "");
    if (start < 0 || start >= ENVELOPE_MAX)
        return false;
    memcpy(letter->text + start, members, len);
    letter->len = (size_t)start + len;
    letter->text[letter->len++] = '}';
    return letter->len <= MESSAGE_MAX;
}

uint64_t outbox_add(struct outbox *outbox, const char *op, const struct buf *members)
{
    static const struct buf none;
    if (!members)
        members = &none;
    struct outbox_entry *letter =
        members->failed ? NULL : malloc(sizeof *letter + ENVELOPE_MAX + members->len);
    if (!letter)
        return 0;
    letter->seq = outbox->last_seq + 1;
    if (!compose(letter, op, buf_text(members), members->len)) {
        free(letter);
        return 0;
    }
    list_append(&outbox->letters, &letter->node);
    if (outbox->cursor == &outbox->letters)
        outbox->cursor = &letter->node;
    outbox->bytes += letter->len;
    return ++outbox->last_seq;
}

static bool is_half_sent(const struct outbox *outbox, const struct outbox_entry *letter)
{
    return outbox->cursor == &letter->node && outbox_is_mid_message(outbox);
}

void outbox_withdraw(struct outbox *outbox, uint64_t seq)
{
    LIST_EACH (struct outbox_entry, letter, &outbox->letters, node) {
        if (letter->seq != seq || is_half_sent(outbox, letter))
            continue;
        outbox->bytes -= letter->len;
        compose(letter, "noop", "", 0);
        outbox->bytes += letter->len;
    }
}

static void drop_acknowledged(struct outbox *outbox)
{
    LIST_EACH (struct outbox_entry, letter, &outbox->letters, node) {
        if (letter->seq > outbox->acked_seq || is_half_sent(outbox, letter))
            break;
        if (outbox->cursor == &letter->node)
            outbox->cursor = letter->node.next;
        outbox->bytes -= letter->len;
        list_remove(&letter->node);
        free(letter);
    }
}

bool outbox_acknowledge(struct outbox *outbox, uint64_t seq)
{
    if (seq > outbox->last_seq)
        return false;
    outbox->acked_seq = max_u64(outbox->acked_seq, seq);
    drop_acknowledged(outbox);
    return true;
}

void outbox_rewind(struct outbox *outbox)
{
    outbox->cursor = outbox->letters.next;
    outbox->cursor_sent = 0;
    drop_acknowledged(outbox);
}

size_t outbox_next(struct outbox *outbox, uint8_t *out, size_t size)
{
    if (outbox->cursor == &outbox->letters)
        return 0;
    const struct outbox_entry *letter = CONTAINER_OF(outbox->cursor, struct outbox_entry, node);
    size_t len = min_u64(size, letter->len - outbox->cursor_sent);
    memcpy(out, letter->text + outbox->cursor_sent, len);
    outbox->cursor_sent += len;
    if (outbox->cursor_sent == letter->len) {
        outbox->cursor = letter->node.next;
        outbox->cursor_sent = 0;
        drop_acknowledged(outbox);
    }
    return len;
}
