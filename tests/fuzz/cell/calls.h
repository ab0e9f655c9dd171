/* A user of the library, who makes the call that a script's line names and checks what comes back.
 * There is one. It owns its client and its handles, one of each kind. */
#ifndef TESTS_FUZZ_CELL_CALLS_H
#define TESTS_FUZZ_CELL_CALLS_H

#include <gangway.h>

#include "tests/fuzz/fuzz.h"

#define TARGET "/work/target" /* the one folder that it lets the library write in */

/* With this set, the outcome of each call is printed. */
extern bool calls_are_traced;

void calls_set_up(const char *url);
gw_loop *calls_loop(void);
/* NULL before the first call. */
gw_client *calls_client(void);
/* `line` is a name from the table in calls.c, and perhaps a number for its flags or its size. */
void calls_make(struct input line);
/* Closes all that is open. */
void calls_reset(void);

#endif
