/* What a handle knows that a recording must not show. */
#include <string.h>

#include "host/sandbox/handle.h"
#include "host/sandbox/text.h"

const char *gw_sandbox_secret(const gw_sandbox *sandbox, size_t index)
{
    const struct saved *saved = &sandbox->saved;
    const char *const tokens[] = {saved->token, saved->envd_token, saved->traffic_token};
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        if (tokens[i] && index-- == 0)
            return tokens[i];
    if (index >= texts_count(texts_view(saved->headers)))
        return NULL;
    const char *header = saved->headers[index], *value = header + strcspn(header, ":");
    return value + strspn(value, ": ");
}
