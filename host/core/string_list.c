#include "host/core/string_list.h"

#include <stdlib.h>

const char *string_list_printf(struct string_list *list, const char *format, ...)
{
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);

    char *copy = buf_take(&text);
    char **items = copy ? realloc(list->items, (list->count + 2) * sizeof *items) : NULL;
    if (!items) {
        free(copy);
        list->failed = true;
        return NULL;
    }
    list->items = items;
    items[list->count++] = copy;
    items[list->count] = NULL;
    return copy;
}

const char *string_list_add(struct string_list *list, const char *text)
{
    return text ? string_list_printf(list, "%s", text) : NULL;
}

bool string_list_add_all(struct string_list *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        string_list_add(list, *texts);
    return !list->failed;
}

const char *const *string_list_items(const struct string_list *list)
{
    static const char *const none[] = {NULL};
    return list->items ? (const char *const *)list->items : none;
}

void string_list_free(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}
