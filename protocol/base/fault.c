#include "protocol/base/fault.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

bool fault_is(const struct fault *fault, const char *code)
{
    return strcmp(fault->code, code) == 0;
}

const char *fault_code_of_errno(int error)
{
    switch (error) {
    case ENOENT:
        return FAULT_NOT_FOUND;
    case EEXIST:
    case ENOTEMPTY:
        return FAULT_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return FAULT_NOT_ALLOWED;
    case ENOSPC:
    case EDQUOT:
        return FAULT_DISK_FULL;
    case E2BIG:
    case EAGAIN:
    case EFBIG:
    case EMFILE:
    case ENFILE:
        return FAULT_LIMIT;
    case ENOMEM:
        return FAULT_NO_MEMORY;
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
        return FAULT_INVALID;
    default:
        return FAULT_IO;
    }
}

bool fault_vset(struct fault *fault, const char *code, const char *format, va_list args)
{
    (void)snprintf(fault->code, sizeof fault->code, "%s", code);
    (void)vsnprintf(fault->message, sizeof fault->message, format, args);
    return false;
}

bool fault_set(struct fault *fault, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fault_vset(fault, code, format, args);
    va_end(args);
    return false;
}

bool fault_set_errno(struct fault *fault, int error, const char *format, ...)
{
    char what[sizeof fault->message - 80]; /* a long path must not push the cause out */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(what, sizeof what, format, args);
    va_end(args);
    return fault_set(fault, fault_code_of_errno(error), "%s: %s", what, strerror(error));
}

void fault_put(struct buf *out, const struct fault *fault)
{
    json_open_object(out, "error");
    json_put_text(out, "code", fault->code);
    json_put_text(out, "message", fault->message);
    json_close_object(out);
}

bool fault_get(struct json message, struct fault *fault)
{
    struct json error = json_get(message, "error");
    if (!json_is_set(error))
        return false;
    const char *code = json_text_or(json_get(error, "code"), "");
    fault_set(fault, *code ? code : FAULT_IO, "%s",
              json_text_or(json_get(error, "message"), "no reason was given"));
    return true;
}
