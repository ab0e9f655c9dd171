/* Creating a sandbox: the checks and the order of steps that all kinds share. */
#include <string.h>

#include "host/sandbox/handle.h"
#include "protocol/encoding.h"

#define OUTPUT_SHOWN 640

/* Some tools report their errors on stdout. */
gw_code fail_setup(gw_error *error, const char *command, int status, const char *out,
                   const char *err)
{
    const char *said = text_or(err, text_or(out, "(it printed nothing)"));
    size_t len = strlen(said);
    while (len > 0 && said[len - 1] == '\n')
        len--;
    size_t skipped = excess(len, OUTPUT_SHOWN);
    return fail(error, GW_ERR_SETUP, "the setup command `%.200s` failed with exit code %d:\n%s%.*s",
                command, status, skipped ? "..." : "", (int)(len - skipped), said + skipped);
}

/* A value may be a secret, so the errors quote at most a name. */
static gw_code check_env(const gw_provider *provider, const char *const *env, gw_error *error)
{
    for (; env && *env; env++) {
        int name_len = (int)strcspn(*env, "=");
        if (name_len == 0 || (*env)[name_len] != '=')
            return fail(error, GW_ERR_INVALID, "a sandbox's variables must read NAME=value");
        if (gw_is_host_secret(*env))
            return fail(error, GW_ERR_INVALID, "%.*s must never enter a sandbox; leave it out",
                        name_len, *env);
        if (provider->api_key && strcmp(*env + name_len + 1, provider->api_key) == 0)
            return fail(error, GW_ERR_INVALID,
                        "%.*s holds the E2B key, which must never enter a sandbox; leave it out",
                        name_len, *env);
    }
    return GW_OK;
}

static bool is_given_again(const char *const *pairs, size_t key_len)
{
    for (const char *const *later = pairs + 1; *later; later++)
        if (strncmp(*later, *pairs, key_len + 1) == 0)
            return true;
    return false;
}

static gw_code note_metadata(struct saved *saved, const char *const *pairs, gw_error *error)
{
    struct buf object = {0};
    gw_code code = GW_OK;
    json_open_object(&object, NULL);
    for (; pairs && *pairs && !code; pairs++) {
        int key_len = (int)strcspn(*pairs, "=");
        char *key = NULL;
        if (key_len == 0 || (*pairs)[key_len] != '=' || !utf8_is_valid(*pairs, strlen(*pairs)))
            code = fail(error, GW_ERR_INVALID,
                        "metadata must read key=value in UTF-8, unlike \"%s\"", *pairs);
        else if (!text_printf(&key, "%.*s", key_len, *pairs))
            code = fail_no_memory(error);
        else if (!is_given_again(pairs, (size_t)key_len))
            json_put_text(&object, key, *pairs + key_len + 1);
        text_set(&key, NULL);
    }
    json_close_object(&object);
    saved->metadata = buf_take(&object);
    return code || saved->metadata ? code : fail_no_memory(error);
}

/* The first port stays 0 if it is left to the provider. */
static gw_code note_ports(struct saved *saved, const gw_sandbox_options *options, gw_error *error)
{
    if (options->port_count > PORTS_MAX)
        return fail(error, GW_ERR_LIMIT, "a sandbox can list at most %d ports", PORTS_MAX);
    saved->ports[0] = options->port_count ? options->ports[0] : 0;
    saved->port_count = 1;
    for (size_t i = 1; i < options->port_count; i++) {
        if (!options->ports[i])
            return fail(error, GW_ERR_INVALID, "0 is not a port");
        if (!saved_has_port(saved, options->ports[i]))
            saved->ports[saved->port_count++] = options->ports[i];
    }
    return GW_OK;
}

static gw_code plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    if (options->kind != GW_SANDBOX_E2B && options->kind != GW_SANDBOX_LOCAL)
        return fail(error, GW_ERR_INVALID, "only E2B and local sandboxes can be created");
    gw_code code;
    if ((code = handle_christen(sandbox, options->kind, options->name, error)) ||
        (code = gw_network_policy_check(options->network, error)) ||
        (code = check_env(sandbox->provider, options->env, error)) ||
        (code = note_metadata(&sandbox->saved, options->metadata, error)) ||
        (code = note_ports(&sandbox->saved, options, error)))
        return code;
    return ops_of(sandbox)->plan(sandbox, options, error);
}

/* The name is saved first, so that even a host that is killed leaves a way to the sandbox. Until
 * the last step it counts as temporary, so that closing the handle undoes any failure. */
static gw_code create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    gw_code code;
    if ((code = plan(sandbox, options, error)) ||
        (code = store_add(sandbox->provider->home, &sandbox->saved, error)))
        return code;

    sandbox->temporary = true;
    if ((code = ops_of(sandbox)->create(sandbox, options, error)))
        return code;
    sandbox->saved.ready = true;
    if (!(code = handle_save(sandbox, error)))
        sandbox->temporary = options->flags & GW_SANDBOX_TEMPORARY;
    return code;
}

gw_code gw_sandbox_check(gw_provider *provider, const gw_sandbox_options *options, gw_error *error)
{
    gw_sandbox_options copy;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code)
        return code;
    gw_sandbox *handle = handle_new(provider);
    code = handle ? plan(handle, &copy, error) : fail_no_memory(error);
    gw_sandbox_close(handle);
    return code;
}

gw_code gw_sandbox_create(gw_provider *provider, const gw_sandbox_options *options,
                          gw_sandbox **sandbox, gw_error *error)
{
    gw_sandbox_options copy;
    *sandbox = NULL;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code)
        return code;
    gw_sandbox *handle = handle_new(provider);
    return handle_deliver(handle, handle ? create(handle, &copy, error) : fail_no_memory(error),
                          sandbox);
}
