/* Who may use a bridge, and what it has been doing. gw_token_new() and gw_token_add() are in
 * sandbox.h. All but gw_client_scope() take an owner's token. The caller owns each list. */
#ifndef GANGWAY_ACCESS_H
#define GANGWAY_ACCESS_H

#include "sandbox.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The scope of the client's own token; 0 until the link has been up, or if it is not one of ours.
 */
gw_scope gw_client_scope(const gw_client *client);
/* "owner", "restricted" or "observer"; NULL for any other value. */
const char *gw_scope_name(gw_scope scope);

#ifdef __cplusplus
}
#endif

#endif
