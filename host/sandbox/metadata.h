/* A sandbox's metadata: "key=value" pairs from the caller, and a JSON object once it is saved. Each
 * list of pairs ends in NULL, or is NULL. Owns nothing. */
#ifndef HOST_SANDBOX_METADATA_H
#define HOST_SANDBOX_METADATA_H

#include "host/sandbox/saved.h"

gw_code metadata_check(const char *const *pairs, gw_error *error);
/* Checks the pairs, and sets `*object` to their JSON, for free(). Of one key, the last counts. */
gw_code metadata_write(char **object, const char *const *pairs, gw_error *error);
/* Whether the object has every one of these pairs, which have been checked. */
bool metadata_has(const char *object, const char *const *pairs);

#endif
