/* Failures of the inspector's own, in the library's form. Nothing here owns anything. */
#ifndef HOST_INSPECTOR_FAILURE_H
#define HOST_INSPECTOR_FAILURE_H

#include <gangway.h>
#include <stdarg.h>
#include <stdio.h>

#include "protocol/base/base.h"

static inline PRINTF_LIKE(3, 4) void describe_failure(gw_error *error, gw_code code,
                                                      const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    error->code = code;
}

/* A macro, so that the analyser sees which code comes back. */
#define FAILURE(error, code, ...) (describe_failure(error, code, __VA_ARGS__), code)
#define NO_MEMORY(error)          FAILURE(error, GW_ERR_NO_MEMORY, "out of memory")

#endif
