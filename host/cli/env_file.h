/* A set of variables, and reading one from a .env file as people save them. A zeroed set is empty.
 * It owns its strings. */
#ifndef HOST_CLI_ENV_FILE_H
#define HOST_CLI_ENV_FILE_H

#include <gangway.h>

struct variables {
    char **items; /* "NAME=value", each name once; ends in NULL unless it is NULL itself */
    size_t count;
};

/* False if memory is short. */
bool variables_set(struct variables *variables, const char *name, size_t name_len,
                   const char *value);
/* NULL if it is not set. */
const char *variables_get(const struct variables *variables, const char *name);
void variables_free(struct variables *variables);

/* These add to `variables`. An error names the file and the line, and never quotes a value. */
bool env_text_read(struct variables *variables, const char *path, const char *bytes, size_t len,
                   gw_error *error);
bool env_file_read(struct variables *variables, const char *path, gw_error *error);

#endif
