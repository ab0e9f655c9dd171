#include "host/sandbox/create.h"

#include <string.h>

#include "host/sandbox/metadata.h"
#include "host/sandbox/take_up.h"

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

/* Ignoring one would make the sandbox in another place than the caller meant. */
static gw_code check_own_options(const struct sandbox_kind *kind, const gw_sandbox_options *options,
                                 gw_error *error)
{
    const struct {
        const char *name, *provider;
        bool is_given;
    } own[] = {
        {"target", "ssh", options->target},
        {"ssh_options", "ssh", options->ssh_options && *options->ssh_options},
        {"via", "exec", options->via},
        {"mounts", "bwrap", options->mounts && *options->mounts},
    };
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (own[i].is_given && strcmp(own[i].provider, kind->name) != 0)
            return fail(error, GW_ERR_INVALID,
                        "gw_sandbox_options.%s is for the provider %s, and this sandbox's is %s",
                        own[i].name, own[i].provider, kind->name);
    return GW_OK;
}

gw_code create_plan(gw_sandbox *sandbox, const struct sandbox_kind *kind,
                    const gw_sandbox_options *options, gw_error *error)
{
    gw_code code;
    if ((code = handle_init(sandbox, kind, options->name, error)) ||
        (code = check_own_options(kind, options, error)) ||
        (code = gw_network_policy_check(options->network, error)) ||
        (code = check_env(sandbox->provider, options->env, error)) ||
        (code = metadata_write(&sandbox->saved.metadata, options->metadata, error)) ||
        (code = note_ports(&sandbox->saved, options, error)))
        return code;
    return kind->plan(sandbox, options, error);
}

/* The name is saved first, so that even a host that is killed leaves a way to the sandbox. */
gw_code create_begin(gw_sandbox *sandbox, const struct sandbox_kind *kind,
                     const gw_sandbox_options *options, gw_error *error)
{
    gw_code code = create_plan(sandbox, kind, options, error);
    if (!code)
        code = store_add(sandbox->provider->home, &sandbox->saved, error);
    sandbox->temporary = !code;
    return code;
}

bool create_inherits(const char *variable)
{
    static const char *const prefixes[] = {
        "PATH=", "HOME=", "USER=", "LOGNAME=", "SHELL=", "LANG=", "LC_", "TERM=", "TZ=", "TMPDIR="};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts(variable, prefixes[i]))
            return true;
    return false;
}

bool create_asks_for_e2b(const gw_sandbox_options *options)
{
    return options->template_name || options->e2b_json || options->lifetime_ms ||
           options->flags &
               ~(GW_SANDBOX_TEMPORARY | GW_SANDBOX_PREFER_PAUSE | SANDBOX_CLOSES_LATER);
}

static gw_code run_setup(gw_sandbox *sandbox, const char *command, gw_error *error)
{
    const char *argv[] = {"/bin/sh", "-c", "exec \"$(command -v bash || echo sh)\" -c \"$0\"",
                          command, NULL};
    gw_job_options job = {
        .size = sizeof job, .argv = argv, .flags = GW_JOB_KEEP_CHILDREN | GW_JOB_PROFILE};
    gw_output *output;
    loop_log(sandbox->provider->loop, GW_LOG_INFO, "setup: %.200s", command);
    gw_code code = gw_run(gw_client_view(sandbox->client), &job, NULL, 0, &output, error);
    if (!code && output->result->status != 0)
        code = fail_setup(error, command, output->result->status, output->out, output->err);
    gw_output_free(output);
    return code;
}

gw_code create_run_setup(gw_sandbox *sandbox, const char *const *commands, gw_error *error)
{
    gw_code code = GW_OK;
    for (; commands && *commands && !code; commands++)
        code = run_setup(sandbox, *commands, error);
    return code;
}
