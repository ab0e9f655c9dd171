/* The grammar check that runs before jsmn, which accepts much that is not JSON and takes quadratic
 * time on deep nesting. It allocates nothing. */
#ifndef PROTOCOL_BASE_JSON_CHECK_H
#define PROTOCOL_BASE_JSON_CHECK_H

#include "protocol/base/base.h"

#define JSON_DEPTH_MAX  256
#define JSON_TOKENS_MAX (2 * MIB) /* keys and values in one text: bounds a hostile text's cost */

struct json_verdict {
    const char *error; /* NULL if the text is JSON */
    size_t error_at;
    size_t tokens;
};

struct json_verdict json_check(const char *text, size_t len, int max_depth);

#endif
