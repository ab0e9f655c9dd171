#include "host/cli/env_set.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/buf.h"

extern char **environ;

static bool is_named(const char *item, const char *name, size_t name_len)
{
    return strncmp(item, name, name_len) == 0 && item[name_len] == '=';
}

static char **find(const struct variables *variables, const char *name, size_t name_len)
{
    for (size_t i = 0; i < variables->count; i++)
        if (is_named(variables->items[i], name, name_len))
            return &variables->items[i];
    return NULL;
}

static char **append(struct variables *variables)
{
    char **items = realloc(variables->items, (variables->count + 2) * sizeof *items);
    if (!items)
        return NULL;
    variables->items = items;
    items[variables->count] = items[variables->count + 1] = NULL;
    return &items[variables->count++];
}

bool variables_set(struct variables *variables, const char *name, size_t name_len,
                   const char *value)
{
    struct buf item = {0};
    char **slot = NULL;
    if (buf_printf(&item, "%.*s=%s", (int)name_len, name, value) &&
        ((slot = find(variables, name, name_len)) || (slot = append(variables)))) {
        free(*slot);
        *slot = buf_take(&item);
    }
    buf_free(&item);
    return slot != NULL;
}

const char *variables_get(const struct variables *variables, const char *name)
{
    size_t len = strcspn(name, "=");
    char **slot = find(variables, name, len);
    return slot ? *slot + len + 1 : NULL;
}

void variables_free(struct variables *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        free(variables->items[i]);
    free(variables->items);
    *variables = (struct variables){0};
}

const char *shell_value(const char *name, size_t name_len)
{
    for (char **item = environ; *item; item++)
        if (is_named(*item, name, name_len))
            return *item + name_len + 1;
    return NULL;
}
