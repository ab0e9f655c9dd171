#include "host/core/text.h"

#include <stdlib.h>
#include <string.h>

static PRINTF_LIKE(1, 0) char *formatted(const char *format, va_list args)
{
    struct buf text = {0};
    buf_vprintf(&text, format, args);
    return buf_take(&text);
}

bool text_set(char **field, const char *text_or_null)
{
    char *copy = text_or_null ? strdup(text_or_null) : NULL;
    if (text_or_null && !copy)
        return false;
    free(*field);
    *field = copy;
    return true;
}

bool text_printf(char **field, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = formatted(format, args);
    va_end(args);
    if (!text)
        return false;
    free(*field);
    *field = text;
    return true;
}

const char *text_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_is_made_of(const char *text, const char *allowed)
{
    return text && *text && text[strspn(text, allowed)] == '\0';
}

bool text_is_word(const char *text)
{
    if (!text || !*text)
        return false;
    while (*text > ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

size_t texts_count(const char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

bool texts_add(char ***list, const char *format, ...)
{
    size_t count = texts_count(texts_view(*list));
    char **grown = realloc(*list, (count + 2) * sizeof *grown);
    if (!grown)
        return false;
    *list = grown;

    va_list args;
    va_start(args, format);
    grown[count] = formatted(format, args);
    va_end(args);
    grown[count + 1] = NULL;
    return grown[count] != NULL;
}

bool texts_add_all(char ***list, const char *const *more)
{
    for (; more && *more; more++)
        if (!texts_add(list, "%s", *more))
            return false;
    return true;
}

void texts_free(char ***list)
{
    for (char **item = *list; item && *item; item++)
        free(*item);
    free(*list);
    *list = NULL;
}
