/* The kinds of argument that only file operations have. */
#include "bridge/files/operations.h"

bool arg_path(struct json args, const char *key, const char **out, struct fault *fault)
{
    return arg_required(args, key, fault) && arg_string(args, key, out, fault) &&
           (**out || fault_set(fault, FAULT_INVALID, "a path is empty"));
}

bool arg_patterns(struct json args, const char *key, struct buf *lines, struct fault *fault)
{
    struct json array = json_get(args, key);
    bool ok = !json_is_set(array) || json_type(array) == JSON_ARRAY;
    JSON_EACH (item, array) {
        const char *pattern = json_bytes_text(item);
        ok = ok && pattern && buf_printf(lines, "%s\n", pattern);
    }
    return ok || fault_set(fault, FAULT_INVALID, "\"%s\" must be an array of patterns", key);
}
