/* Limits how long a blocking call of the library may keep the server from the page. It owns
 * SIGALRM. */
#ifndef HOST_INSPECTOR_PATIENCE_H
#define HOST_INSPECTOR_PATIENCE_H

#include <gangway.h>

#define PATIENCE_S 10

/* Between the two, a call on `loop` that is still waiting after PATIENCE_S is cancelled. */
void patience_begin(gw_loop *loop);
void patience_end(void);

/* Milliseconds on a clock that never goes back. */
uint64_t steady_ms(void);

#endif
