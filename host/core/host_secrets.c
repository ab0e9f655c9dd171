/* The variables that control a sandbox, and so must never enter one. */
#include <gangway.h>
#include <string.h>

#include "protocol/base/base.h"

bool gw_is_host_secret(const char *name)
{
    static const char *const secrets[] = {"E2B_API_KEY", "E2B_ACCESS_TOKEN", "GANGWAY_TOKEN"};
    size_t len = strcspn(name, "=");
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (strlen(secrets[i]) == len && memcmp(name, secrets[i], len) == 0)
            return true;
    return false;
}
