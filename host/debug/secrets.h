/* Which variables are taken for secrets, by their names and their forms. Owns nothing. */
#ifndef HOST_DEBUG_SECRETS_H
#define HOST_DEBUG_SECRETS_H

#include <gangway.h>

/* Whether gw_find_secrets() would find one in this "NAME=value". */
bool holds_secret(const char *variable);

#endif
