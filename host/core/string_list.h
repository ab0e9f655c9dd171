/* A growing list of strings that ends in NULL, such as an argv, with a sticky error like a buf's.
 * A zeroed list is empty and ready. It owns its strings, which never move. */
#ifndef HOST_CORE_STRING_LIST_H
#define HOST_CORE_STRING_LIST_H

#include "protocol/base/buf.h"

struct string_list {
    char **items;
    size_t count;
    bool failed;
};

#define NO_STRINGS string_list_items(&(const struct string_list){0})

/* Each returns the list's copy, or NULL if memory ran out. A NULL `text` adds nothing. */
const char *string_list_add(struct string_list *list, const char *text);
const char *string_list_printf(struct string_list *list, const char *format, ...) PRINTF_LIKE(2, 3);
/* `texts` ends in NULL, or is NULL. False if the list has failed. */
bool string_list_add_all(struct string_list *list, const char *const *texts);
/* Never NULL. */
const char *const *string_list_items(const struct string_list *list);
void string_list_free(struct string_list *list);

#endif
