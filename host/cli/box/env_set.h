/* A set of variables, in the order of their first setting. A zeroed set is empty. It owns its
 * strings. */
#ifndef HOST_CLI_BOX_ENV_SET_H
#define HOST_CLI_BOX_ENV_SET_H

#include <stdbool.h>
#include <stddef.h>

struct variables {
    char **items; /* "NAME=value", each name once; ends in NULL unless it is NULL itself */
    size_t count, capacity;
    void *index; /* a tree of tsearch(), by name */
};

/* False if memory is short. */
bool variables_set(struct variables *variables, const char *name, size_t name_len,
                   const char *value);
/* NULL if it is not set. `name` may go on with "=value". */
const char *variables_get(const struct variables *variables, const char *name);
/* Hands `items` and its strings to the caller, and leaves the set empty. */
char **variables_take(struct variables *variables);
void variables_free(struct variables *variables);

/* The same look-up in our own environment. */
const char *shell_value(const char *name, size_t name_len);

#endif
