/* One end of a conversation, played from the lines of a script. It looks into the mux at the other
 * end for the next number and offset, and adds checksums, so that a mutated line still gets far.
 *
 *   {MEMBERS}             a message, with the next `seq` put first
 *   raw BYTES             a text frame, as it is
 *   binary BYTES          a binary one
 *   ack                   acknowledges every message
 *   take                  consumes all that each stream has sent, and grants more
 *   credit ID N N N       any credit: received, consumed and limit
 *   to ID                 picks the stream for what follows; 0 is the last that was opened
 *   data BYTES, fill N    bytes; or N of them, as far as the credit goes
 *   record TYPE BYTES     a journal's record
 *   piece BYTES, bulk N   a piece of a file's content
 *   entry ACTION TYPE MODE SIZE MTIME PATH [TARGET, or content to take the digest of]
 *   done                  the piece that ends content or a list
 *   end, close [CODE]     those messages for the stream
 *
 * BYTES, PATH and TARGET may hold \n and \xHH, and a PATH of - is empty. The caller embeds a peer,
 * zeroed but for `send`. It owns no memory. */
#ifndef TESTS_FUZZ_CELL_PEER_H
#define TESTS_FUZZ_CELL_PEER_H

#include "protocol/wire/mux.h"
#include "tests/fuzz/fuzz.h"

struct peer {
    struct mux *far; /* NULL while there is no connection; `send` may make it so */
    void (*send)(struct peer *peer, enum frame_kind kind, const struct buf *payload);

    /* private */
    uint32_t chosen;
    struct {
        uint32_t stream, crc;
    } sums[16];
};

/* Does nothing for a line that is none of the above. */
void peer_perform(struct peer *peer, struct input line);
/* Performs a line of the harness's own. */
void peer_say(struct peer *peer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each takes from the front of a line, along with one space. */
bool take_word(struct input *line, const char *word);
uint64_t take_number(struct input *line);
void add_unescaped(struct buf *out, struct input text);

#endif
