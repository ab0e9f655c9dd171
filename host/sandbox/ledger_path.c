/* Where a provider keeps each sandbox's ledger. A named one's goes when the sandbox does. */
#include <string.h>

#include "host/core/text.h"
#include "host/sandbox/handle.h"
#include "protocol/base/encoding.h"

gw_code gw_provider_ledger(const gw_provider *provider, const char *box, char **path,
                           gw_error *error)
{
    *path = NULL;
    if (!provider->home)
        return GW_OK;
    if (strstr(box, "://")) {
        uint8_t digest[SHA256_LEN];
        char name[SHA256_HEX_LEN + 1];
        sha256_of(box, strlen(box), digest);
        hex_encode(digest, sizeof digest, name);
        return text_printf(path, "%s/bridges/%s.jsonl", provider->home, name)
                   ? GW_OK
                   : fail_no_memory(error);
    }
    char file[PATH_MAX];
    gw_code code = store_check_name(box, error);
    if (code || (code = store_path(provider->home, box, "agents.jsonl", file, error)))
        return code;
    return text_set(path, file) ? GW_OK : fail_no_memory(error);
}
