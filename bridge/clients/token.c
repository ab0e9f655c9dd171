#include "bridge/clients/token.h"

#include <string.h>

#include "bridge/os/system.h"

const char *scope_name(enum scope scope)
{
    return scope == SCOPE_OWNER ? "owner" : scope == SCOPE_RESTRICTED ? "restricted" : "observer";
}

bool scope_parse(const char *name, enum scope *scope)
{
    static const enum scope scopes[] = {SCOPE_OWNER, SCOPE_RESTRICTED, SCOPE_OBSERVER};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        *scope = scopes[i];
        if (strcmp(name, scope_name(*scope)) == 0)
            return true;
    }
    return false;
}

/* This uptime counts a suspend, and the time for which only our process was stopped. */
struct clocks token_clocks(void)
{
    return (struct clocks){read_clock_us(CLOCK_BOOTTIME) / 1000, wall_clock_us() / 1000};
}

bool token_expires(const struct token *token)
{
    return token->expiry.uptime != 0;
}

bool token_has_expired(const struct token *token)
{
    return token_expires(token) && expiry_time_left(token->expiry, token_clocks()) == 0;
}
