/* The user's consent to a folder's commands. Each is a file in HOME/consents, which is named by the
 * digest of what it holds: so any change needs a new one. */
#include <string.h>
#include <unistd.h>

#include "host/core/error.h"
#include "host/sandbox/provider.h"
#include "host/task/config/config.h"
#include "protocol/base/encoding.h"
#include "protocol/base/json.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

#define CONSENT_VERSION 1

struct consent {
    struct buf text, folder, path;
};

/* False if memory ran out. */
static bool compose(struct consent *consent, const gw_config *config, const char *home)
{
    const char *commands = text_or(config->info.commands, "");
    uint8_t digest[SHA256_LEN];
    char hex[SHA256_HEX_LEN + 1];
    json_open_object(&consent->text, NULL);
    json_put_u64(&consent->text, "version", CONSENT_VERSION);
    json_put_bytes_text(&consent->text, "folder", config->info.folder);
    json_put_source(&consent->text, "commands", commands, strlen(commands));
    json_close_object(&consent->text);
    sha256_of(buf_text(&consent->text), consent->text.len, digest);
    hex_encode(digest, sizeof digest, hex);
    return !consent->text.failed && buf_printf(&consent->folder, "%s/consents", home) &&
           buf_printf(&consent->path, "%s/%s.json", consent->folder.data, hex);
}

static void consent_free(struct consent *consent)
{
    buf_free(&consent->text);
    buf_free(&consent->folder);
    buf_free(&consent->path);
}

bool gw_config_has_consent(const gw_config *config, const gw_provider *provider)
{
    struct consent consent = {0};
    bool has = config->is_trusted || !config->info.commands ||
               (provider->home && compose(&consent, config, provider->home) &&
                access(consent.path.data, F_OK) == 0);
    consent_free(&consent);
    return has;
}

gw_code gw_config_consent(const gw_config *config, const gw_provider *provider, gw_error *error)
{
    struct consent consent = {0};
    struct fault fault;
    gw_code code = GW_OK;
    if (!provider->home)
        code = fail(error, GW_ERR_INVALID,
                    "there is nowhere to note your consent; set GANGWAY_HOME or HOME");
    else if (!compose(&consent, config, provider->home))
        code = fail_no_memory(error);
    else if (!make_directories(consent.folder.data, S_IRWXU, &fault) ||
             !replace_file(consent.path.data, consent.text.data, consent.text.len,
                           S_IRUSR | S_IWUSR, false, &fault))
        code = fail_with_fault(error, &fault);
    consent_free(&consent);
    return code;
}
