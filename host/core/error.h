/* Filling in a caller's gw_error, and reading a caller's option struct. Owns nothing.
 *
 * The library has one idiom for errors. A function that can fail returns a gw_code, and takes a
 * `gw_error *`, which may be NULL, last. Where a failure arises, `return fail(...)` words it once,
 * naming options as C does; callers test the code for truth, as in `if (code)`, and hand it up.
 * GW_AGAIN and GW_END are no failures, and need no message.
 *
 * Code in the manner of protocol/ returns false and fills in a `struct fault`. Its first caller
 * that has a gw_error turns that into one, with fail_with_fault(). */
#ifndef HOST_CORE_ERROR_H
#define HOST_CORE_ERROR_H

#include <gangway.h>

#include "protocol/base/fault.h"

/* Each returns the code, and takes a NULL `error`. Control codes other than \n are replaced, so
 * text from a sandbox may be quoted. The arguments may point into error->message itself. */
gw_code fail(gw_error *error, gw_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Takes the code from an errno value, and ends the sentence with its description. */
gw_code fail_errno(gw_error *error, int number, const char *format, ...) PRINTF_LIKE(3, 4);
gw_code fail_with_fault(gw_error *error, const struct fault *fault);
gw_code fail_as(gw_error *error, const gw_error *cause);

static inline gw_code fail_no_memory(gw_error *error)
{
    fail(error, GW_ERR_NO_MEMORY, "out of memory");
    return GW_ERR_NO_MEMORY;
}

/* Copies an option struct from a caller who may have been built against another release. */
gw_code options_read(void *copy, size_t size, const void *options, gw_error *error);

#endif
