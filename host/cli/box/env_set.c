#include "host/cli/box/env_set.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/base/buf.h"

extern char **environ;

/* A key of the index. `item` starts with the name. */
struct indexed {
    const char *item;
    size_t name_len, at;
};

static int compare(const void *left, const void *right)
{
    const struct indexed *a = left, *b = right;
    if (a->name_len != b->name_len)
        return a->name_len < b->name_len ? -1 : 1;
    return memcmp(a->item, b->item, a->name_len);
}

static struct indexed *find(const struct variables *variables, const char *name, size_t name_len)
{
    struct indexed **found =
        tfind(&(struct indexed){name, name_len, 0}, &variables->index, compare);
    return found ? *found : NULL;
}

static bool make_room(struct variables *variables)
{
    if (variables->count + 2 <= variables->capacity)
        return true;
    size_t capacity = 2 * variables->count + 2;
    char **items = realloc(variables->items, capacity * sizeof *items);
    if (!items)
        return false;
    items[variables->count] = NULL;
    variables->items = items;
    variables->capacity = capacity;
    return true;
}

static bool append(struct variables *variables, char *item, size_t name_len)
{
    struct indexed *entry = make_room(variables) ? malloc(sizeof *entry) : NULL;
    if (entry)
        *entry = (struct indexed){item, name_len, variables->count};
    if (!entry || !tsearch(entry, &variables->index, compare)) {
        free(entry);
        free(item);
        return false;
    }
    variables->items[variables->count++] = item;
    variables->items[variables->count] = NULL;
    return true;
}

bool variables_set(struct variables *variables, const char *name, size_t name_len,
                   const char *value)
{
    struct buf text = {0};
    buf_printf(&text, "%.*s=%s", (int)name_len, name, value);
    char *item = buf_take(&text);
    struct indexed *entry = find(variables, name, name_len);
    if (!item || !entry)
        return item && append(variables, item, name_len);
    free(variables->items[entry->at]);
    entry->item = variables->items[entry->at] = item;
    return true;
}

const char *variables_get(const struct variables *variables, const char *name)
{
    const struct indexed *entry = find(variables, name, strcspn(name, "="));
    return entry ? entry->item + entry->name_len + 1 : NULL;
}

char **variables_take(struct variables *variables)
{
    while (variables->index) {
        struct indexed *root = *(struct indexed **)variables->index;
        tdelete(root, &variables->index, compare);
        free(root);
    }
    char **items = variables->items;
    *variables = (struct variables){0};
    return items;
}

void variables_free(struct variables *variables)
{
    char **items = variables_take(variables);
    for (char **item = items; item && *item; item++)
        free(*item);
    free(items);
}

const char *shell_value(const char *name, size_t name_len)
{
    for (char **item = environ; *item; item++)
        if (strncmp(*item, name, name_len) == 0 && (*item)[name_len] == '=')
            return *item + name_len + 1;
    return NULL;
}
