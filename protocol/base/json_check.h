/* The grammar check that runs before jsmn, which accepts much that is not JSON and takes quadratic
 * time on deep nesting. It allocates nothing. */
#ifndef PROTOCOL_BASE_JSON_CHECK_H
#define PROTOCOL_BASE_JSON_CHECK_H

#include "protocol/base/base.h"

struct json_verdict {
    const char *error; /* NULL if the text is JSON */
    size_t error_at;
    size_t tokens;
};

struct json_verdict json_check(const char *text, size_t len, int max_depth);

#endif
