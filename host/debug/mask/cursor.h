/* Reading a text that may still grow, and in which an agent's deltas cut a string into pieces. That
 * needs no knowledge of any agent, beyond the keys under which deltas travel. Owns nothing. */
#ifndef HOST_DEBUG_MASK_CURSOR_H
#define HOST_DEBUG_MASK_CURSOR_H

#include "protocol/base/base.h"

#define LOOK_BACK_MAX 512 /* a scan needs this much of the text that it has passed */
/* How far off the next piece may be, since other messages' deltas can come between. */
#define SEQUEL_DELTAS 16
#define SEQUEL_BYTES  (256 * KIB)

enum match { MATCHES, DIFFERS, UNDECIDED };

/* A function that takes one moves it only when it returns MATCHES. */
struct cursor {
    const char *at, *end;
};

/* How far a text that is still growing has been dealt with. Zero it at the start. */
struct mask_scan {
    size_t at;
    bool in_delta;     /* in a JSON string that a later one may continue */
    uint32_t envelope; /* of that string, or else 0 */
    /* How far the last key of each message reaches, so that no key is followed twice. */
    struct key_reach {
        uint32_t envelope;
        size_t end;
    } keys[SEQUEL_DELTAS];
};

size_t count_backslashes(struct cursor text);
enum match take_bytes(struct cursor *text, const char *bytes, size_t len);

/* Takes a delta's key, and the quote that opens its value. */
enum match take_delta_opening(struct cursor *text);
bool is_at_closing_quote(struct cursor text);

/* Whether the delta whose value starts at `text` is the one that is wanted. */
typedef enum match sequel_fn(struct cursor text, const void *wanted);
enum match skip_to_sequel(struct cursor *text, sequel_fn *is_sequel, const void *wanted);

/* A hash of what precedes a delta's value on its line, which the deltas of one message share. */
uint32_t envelope_before(const char *start, const char *value);

#endif
