#include "host/sandbox/provider.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_DOMAIN      "e2b.app"
#define DEFAULT_PATIENCE_MS (5 * MINUTE_MS)

static _Atomic uint64_t providers_made;

/* An option beats a variable, and an empty one is unset. */
static const char *setting(const gw_provider_options *options, const char *given,
                           const char *variable)
{
    return text_or(given,
                   options->flags & GW_PROVIDER_NO_ENV ? NULL : text_or(getenv(variable), NULL));
}

static bool set_base_url(char **field, const char *url)
{
    if (!url)
        return true;
    size_t len = strlen(url);
    while (len > 0 && url[len - 1] == '/')
        len--;
    return text_printf(field, "%.*s", (int)len, url);
}

static bool set_home(gw_provider *provider, const char *given)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (given)
        return text_set(&provider->home, given);
    if (state && *state == '/')
        return text_printf(&provider->home, "%s/gangway", state);
    if (home && *home)
        return text_printf(&provider->home, "%s/.local/state/gangway", home);
    return true;
}

static bool resolve(gw_provider *provider, const gw_provider_options *options)
{
    const char *domain = text_or(setting(options, options->domain, "E2B_DOMAIN"), DEFAULT_DOMAIN);
    return text_set(&provider->api_key, setting(options, options->api_key, "E2B_API_KEY")) &&
           text_set(&provider->domain, domain) &&
           text_printf(&provider->api_url, "https://api.%s", domain) &&
           set_base_url(&provider->api_url, setting(options, options->api_url, "E2B_API_URL")) &&
           set_base_url(&provider->sandbox_url,
                        setting(options, options->sandbox_url, "E2B_SANDBOX_URL")) &&
           set_home(provider, setting(options, options->home, "GANGWAY_HOME"));
}

static gw_code check_url(const char *url, const char *variable, gw_error *error)
{
    if (!url ||
        (text_is_word(url) && (text_starts(url, "http://") || text_starts(url, "https://"))))
        return GW_OK;
    return fail(error, GW_ERR_INVALID, "%s must be a URL that starts with https:// or http://",
                variable);
}

static gw_code check_addresses(const gw_provider *provider, gw_error *error)
{
    if (!text_is_made_of(provider->domain, DOMAIN_CHARS))
        return fail(error, GW_ERR_INVALID,
                    "E2B_DOMAIN must be a bare domain such as " DEFAULT_DOMAIN
                    ", with no https:// or spaces");
    gw_code code = check_url(provider->api_url, "E2B_API_URL", error);
    return code ? code : check_url(provider->sandbox_url, "E2B_SANDBOX_URL", error);
}

gw_code gw_provider_new(gw_loop *loop, const gw_provider_options *options, gw_provider **provider,
                        gw_error *error)
{
    gw_provider_options copy;
    *provider = NULL;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code)
        return code;

    gw_provider *made = malloc(sizeof *made);
    if (!made)
        return fail_no_memory(error);
    *made = (gw_provider){.loop = loop, .give_up_ms = copy.give_up_ms, .ping_ms = copy.ping_ms};
    made->number = providers_made++;
    code = resolve(made, &copy) ? check_addresses(made, error) : fail_no_memory(error);
    if (code)
        gw_provider_free(made);
    else
        *provider = made;
    return code;
}

const char *gw_provider_home(const gw_provider *provider)
{
    return provider->home;
}

void gw_provider_free(gw_provider *provider)
{
    if (!provider || !loop_may_free(provider->loop, provider->loop))
        return;
    free(provider->api_key);
    free(provider->domain);
    free(provider->api_url);
    free(provider->sandbox_url);
    free(provider->home);
    free(provider);
}

uint64_t provider_patience(const gw_provider *provider)
{
    return provider->give_up_ms ? provider->give_up_ms : DEFAULT_PATIENCE_MS;
}
