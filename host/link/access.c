/* gangway/access.h: scopes. The rest of it is in access_tokens.c. */
#include "host/link/access.h"

#include <string.h>

static const char *const scope_names[] = {
    [GW_SCOPE_OWNER] = "owner",
    [GW_SCOPE_RESTRICTED] = "restricted",
    [GW_SCOPE_OBSERVER] = "observer",
};

const char *gw_scope_name(gw_scope scope)
{
    return (size_t)scope < COUNT_OF(scope_names) ? scope_names[scope] : NULL;
}

gw_scope scope_of_json(struct json name)
{
    for (size_t scope = GW_SCOPE_OWNER; scope < COUNT_OF(scope_names); scope++)
        if (json_is(name, scope_names[scope]))
            return (gw_scope)scope;
    return 0;
}

gw_scope gw_client_scope(const gw_client *client)
{
    return client->scope;
}

gw_code client_require(gw_client *client, const char *op, gw_error *error)
{
    gw_code code = gw_client_ready(client, GW_FOREVER, error);
    if (code)
        return code;
    JSON_EACH (capability, json_get(client->hello, "capabilities"))
        if (json_is(capability, op))
            return GW_OK;
    if (client->scope > GW_SCOPE_OWNER)
        return fail(error, GW_ERR_FORBIDDEN,
                    "a token of scope %s may not use %s; ask the sandbox's owner",
                    gw_scope_name(client->scope), op);
    return fail(error, GW_ERR_UNSUPPORTED,
                "this bridge has no operation \"%s\"; `gangway relaunch` replaces it", op);
}
