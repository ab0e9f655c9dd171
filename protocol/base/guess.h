/* The nearest name to one that was mistyped. Owns nothing. */
#ifndef PROTOCOL_BASE_GUESS_H
#define PROTOCOL_BASE_GUESS_H

#include <stddef.h>

/* Set `typed` and `len`. `best` is NULL until a name comes near enough. */
struct guess {
    const char *typed;
    size_t len;
    const char *best;
    size_t distance;
};

void guess_consider(struct guess *guess, const char *name);

#endif
