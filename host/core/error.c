#include "host/core/error.h"

#include <stdio.h>
#include <string.h>

#include "protocol/base/encoding.h"

/* Where the wire has a code too, the name is the same. */
static const char *const code_names[] = {
    [GW_OK] = "ok",
    [GW_AGAIN] = "again",
    [GW_END] = "end",
    [GW_ERR_INVALID] = FAULT_INVALID,
    [GW_ERR_NO_MEMORY] = FAULT_NO_MEMORY,
    [GW_ERR_CANCELLED] = "cancelled",
    [GW_ERR_UNSUPPORTED] = FAULT_UNSUPPORTED,
    [GW_ERR_TIMEOUT] = "timeout",
    [GW_ERR_IO] = FAULT_IO,
    [GW_ERR_UNREACHABLE] = "unreachable",
    [GW_ERR_UNAUTHORIZED] = "unauthorized",
    [GW_ERR_FORBIDDEN] = FAULT_FORBIDDEN,
    [GW_ERR_LINK_LOST] = "link_lost",
    [GW_ERR_BRIDGE_DOWN] = "bridge_down",
    [GW_ERR_OUTCOME_UNKNOWN] = FAULT_OUTCOME_UNKNOWN,
    [GW_ERR_PROTOCOL] = "protocol",
    [GW_ERR_NOT_FOUND] = FAULT_NOT_FOUND,
    [GW_ERR_EXISTS] = FAULT_EXISTS,
    [GW_ERR_NOT_ALLOWED] = FAULT_NOT_ALLOWED,
    [GW_ERR_DISK_FULL] = FAULT_DISK_FULL,
    [GW_ERR_LIMIT] = FAULT_LIMIT,
    [GW_ERR_CONFLICT] = FAULT_CONFLICT,
    [GW_ERR_CLOSED] = FAULT_CLOSED,
    [GW_ERR_DISPLACED] = FAULT_DISPLACED,
    [GW_ERR_GAP] = FAULT_GAP,
    [GW_ERR_PAUSED] = "paused",
    [GW_ERR_GONE] = "gone",
    [GW_ERR_RATE_LIMITED] = "rate_limited",
    [GW_ERR_PROVIDER] = "provider",
    [GW_ERR_SETUP] = "setup",
    [GW_ERR_AGENT] = "agent",
};

const char *gw_code_name(gw_code code)
{
    return (size_t)code < COUNT_OF(code_names) && code_names[code] ? code_names[code] : "unknown";
}

/* A bridge cannot claim success, a cancel, or anything about the link or the provider. */
static gw_code code_of_fault(const char *name)
{
    static const gw_code allowed[] = {
        GW_ERR_INVALID,         GW_ERR_NO_MEMORY, GW_ERR_UNSUPPORTED, GW_ERR_FORBIDDEN,
        GW_ERR_OUTCOME_UNKNOWN, GW_ERR_PROTOCOL,  GW_ERR_NOT_FOUND,   GW_ERR_EXISTS,
        GW_ERR_NOT_ALLOWED,     GW_ERR_DISK_FULL, GW_ERR_LIMIT,       GW_ERR_CONFLICT,
        GW_ERR_CLOSED,          GW_ERR_DISPLACED, GW_ERR_GAP,
    };
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (strcmp(name, code_names[allowed[i]]) == 0)
            return allowed[i];
    return GW_ERR_IO;
}

gw_code fail(gw_error *error, gw_code code, const char *format, ...)
{
    if (!error)
        return code;
    gw_error made = {.code = code};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(made.message, sizeof made.message, format, args);
    va_end(args);
    text_defuse(made.message, strlen(made.message));
    for (char *tab = made.message; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    *error = made;
    return code;
}

gw_code fail_errno(gw_error *error, int number, const char *format, ...)
{
    char what[sizeof error->message - 100]; /* a long path must not push the cause out */
    va_list args;
    va_start(args, format);
    (void)vsnprintf(what, sizeof what, format, args);
    va_end(args);
    return fail(error, code_of_fault(fault_code_of_errno(number)), "%s: %s", what,
                strerror(number));
}

gw_code fail_with_fault(gw_error *error, const struct fault *fault)
{
    return fail(error, code_of_fault(fault->code), "%s",
                fault->message[0] ? fault->message : "no reason was given");
}

gw_code fail_as(gw_error *error, const gw_error *cause)
{
    if (error && error != cause)
        *error = *cause;
    return cause->code;
}

gw_code options_read(void *copy, size_t size, const void *options, gw_error *error)
{
    memset(copy, 0, size);
    if (!options)
        return GW_OK;
    size_t given;
    memcpy(&given, options, sizeof given);
    if (given < sizeof given || given > 4 * KIB)
        return fail(error, GW_ERR_INVALID,
                    "set the `size` field of an options struct to its sizeof");
    for (size_t i = size; i < given; i++)
        if (((const uint8_t *)options)[i])
            return fail(error, GW_ERR_UNSUPPORTED,
                        "an option needs a later release of the library than " GW_VERSION);
    memcpy(copy, options, min_u64(given, size));
    return GW_OK;
}
