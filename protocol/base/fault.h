/* An error as it travels on the wire: a stable code for programs and a sentence for people.
 * A fault is a plain value that owns no memory. */
#ifndef PROTOCOL_BASE_FAULT_H
#define PROTOCOL_BASE_FAULT_H

#include "protocol/base/json.h"

#define FAULT_INVALID         "invalid"
#define FAULT_UNSUPPORTED     "unsupported"
#define FAULT_FORBIDDEN       "forbidden" /* by the token's scope */
#define FAULT_NOT_FOUND       "not_found"
#define FAULT_EXISTS          "exists"
#define FAULT_NOT_ALLOWED     "not_allowed" /* by the sandbox's permissions */
#define FAULT_DISK_FULL       "disk_full"
#define FAULT_LIMIT           "limit"
#define FAULT_NO_MEMORY       "no_memory"
#define FAULT_CONFLICT        "conflict"
#define FAULT_CORRUPT         "corrupt"
#define FAULT_CLOSED          "closed"
#define FAULT_DISPLACED       "displaced"
#define FAULT_GAP             "gap"
#define FAULT_IO              "io"
#define FAULT_OUTCOME_UNKNOWN "outcome_unknown"

struct fault {
    char code[24]; /* empty when there is no fault */
    char message[488];
};

static inline bool fault_is_set(const struct fault *fault)
{
    return fault->code[0] != '\0';
}

bool fault_is(const struct fault *fault, const char *code);
const char *fault_code_of_errno(int error);

/* These return false, so that a failing function can end with `return fault_set(...)`. */
bool fault_set(struct fault *fault, const char *code, const char *format, ...) PRINTF_LIKE(3, 4);
bool fault_vset(struct fault *fault, const char *code, const char *format, va_list args)
    PRINTF_LIKE(3, 0);
/* Takes the code from `error`, an errno value, and ends the sentence with its description. */
bool fault_set_errno(struct fault *fault, int error, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes and reads the "error" member of a message. */
void fault_put(struct buf *out, const struct fault *fault);
bool fault_get(struct json message, struct fault *fault);

#endif
