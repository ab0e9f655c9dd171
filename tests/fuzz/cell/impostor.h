/* A bridge that says whatever a script tells it to, on a loopback port. It upgrades and greets each
 * connection by itself, and throws away what it is sent. Its lines are those of peer.h, and:
 *
 *   reply [N] {MEMBERS}   answers the call that has waited longest, or the Nth after that
 *   hello {MEMBERS}       later hellos have these in place of the usual ones
 *   answer BYTES          the next upgrade gets this, and nothing else
 *   wire BYTES            bytes for the socket, with no frame around them
 *   drop                  resets the connection
 *
 * There is one, which owns its sockets. Nothing here blocks. */
#ifndef TESTS_FUZZ_CELL_IMPOSTOR_H
#define TESTS_FUZZ_CELL_IMPOSTOR_H

#include <gangway.h>

#include "tests/fuzz/fuzz.h"

/* Returns its URL. Its upgrades are right only for a nonce of zeros. */
const char *impostor_listen(void);
/* Reads, writes and perhaps accepts what it can. False if there was nothing to do. */
bool impostor_serve(bool accepts);
/* `client` is the one that is connected to it, or NULL. */
void impostor_perform(gw_client *client, struct input line);
size_t impostor_bytes_sent(void);
/* Drops its connections, and all that the script has told it. */
void impostor_reset(void);

#endif
