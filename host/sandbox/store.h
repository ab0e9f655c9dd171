/* The saved names: a folder HOME/sandboxes/NAME for each, holding sandbox.json. Every change is one
 * rename, so any number of processes can share the store without a lock. What is saved is flushed
 * to disk. Owns nothing. */
#ifndef HOST_SANDBOX_STORE_H
#define HOST_SANDBOX_STORE_H

#include <limits.h>

#include "host/sandbox/saved.h"

#define RECORD_FILE "sandbox.json"

gw_code store_check_name(const char *name, gw_error *error);
/* The path of `file`, which may be "", in a sandbox's folder. */
gw_code store_path(const char *home, const char *name, const char *file, char path[PATH_MAX],
                   gw_error *error);

/* GW_ERR_EXISTS if the name is taken. */
gw_code store_add(const char *home, const struct saved *saved, gw_error *error);
/* Fills a zeroed `saved`, which must be freed either way. GW_ERR_NOT_FOUND if there is none. */
gw_code store_load(const char *home, const char *name, struct saved *saved, gw_error *error);
/* These two do nothing if the name has been forgotten, or now stands for another sandbox. */
gw_code store_update(const char *home, const struct saved *saved, gw_error *error);
gw_code store_remove(const char *home, const struct saved *saved, gw_error *error);
/* Adds every name to the list. */
gw_code store_names(const char *home, struct string_list *names, gw_error *error);

#endif
