/* The registry: the one way from the code that all sandboxes share to a provider. Owns nothing. */
#ifndef HOST_SANDBOX_KINDS_H
#define HOST_SANDBOX_KINDS_H

#include "host/sandbox/handle.h"

/* Ends in NULL. */
extern const struct sandbox_kind *const sandbox_kinds[];

/* Gives a handle its kind, once `saved` has been read. The error is a clause, as saved_read()'s. */
gw_code kinds_recognise(gw_sandbox *sandbox, gw_error *error);
/* Fills a new handle from the store. GW_ERR_NOT_FOUND if the name is not there. */
gw_code kinds_load(gw_sandbox *sandbox, const char *name, gw_error *error);

/* Whether every sandbox of that kind keeps its jobs from this machine's files. */
bool kinds_have_walls(gw_sandbox_kind id);

#endif
