#include "host/sandbox/control.h"

static gw_code check_able(const gw_sandbox *sandbox, bool able, const char *ability,
                          gw_error *error)
{
    if (able)
        return handle_check_usable(sandbox, error);
    return fail(error, GW_ERR_UNSUPPORTED,
                "the provider of sandbox %s is %s, and only one on E2B can %s", sandbox->saved.name,
                sandbox->kind->name, ability);
}

gw_code gw_sandbox_pause(gw_sandbox *sandbox, gw_error *error)
{
    gw_code code = check_able(sandbox, sandbox->kind->pause, "pause", error);
    return code ? code : sandbox->kind->pause(sandbox, error);
}

gw_code gw_sandbox_resume(gw_sandbox *sandbox, gw_error *error)
{
    gw_client *client;
    gw_code code = handle_check_usable(sandbox, error);
    if (!code && sandbox->kind->wake)
        code = sandbox->kind->wake(sandbox, error);
    return code ? code : gw_sandbox_client(sandbox, &client, error);
}

gw_code gw_sandbox_extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error)
{
    gw_code code = check_able(sandbox, sandbox->kind->extend, "expire", error);
    return code ? code : sandbox->kind->extend(sandbox, ms, error);
}

void gw_sandbox_keep_alive(gw_sandbox *sandbox, bool on)
{
    bool resumed = on && sandbox->idle;
    sandbox->idle = !on;
    if (resumed && sandbox->kind->keep_alive)
        sandbox->kind->keep_alive(sandbox);
}

void gw_sandbox_wake_on_use(gw_sandbox *sandbox, bool on)
{
    sandbox->wakes = on;
}

gw_code gw_sandbox_keep(gw_sandbox *sandbox, gw_error *error)
{
    bool leased = sandbox->temporary && sandbox->kind->extend;
    sandbox->temporary = false;
    return leased ? gw_sandbox_extend(sandbox, sandbox->saved.lifetime_ms, error) : GW_OK;
}

gw_code gw_sandbox_set_network(gw_sandbox *sandbox, const gw_network_policy *policy,
                               gw_error *error)
{
    gw_code code = check_able(sandbox, sandbox->kind->set_network, "have a network policy", error);
    return code ? code : sandbox->kind->set_network(sandbox, policy, error);
}

gw_code gw_sandbox_metrics(gw_sandbox *sandbox, const gw_metrics **metrics, gw_error *error)
{
    gw_code code = check_able(sandbox, sandbox->kind->measure, "be measured", error);
    if (!code)
        code = sandbox->kind->measure(sandbox, error);
    *metrics = code ? NULL : &sandbox->metrics;
    return code;
}

gw_code sandbox_snapshot(gw_sandbox *sandbox, const char *name, const struct cleaning *cleaning,
                         const char **id, gw_error *error)
{
    gw_code code = check_able(sandbox, sandbox->kind->snapshot, "be saved as a snapshot", error);
    if (!code)
        code = sandbox->kind->snapshot(sandbox, name, cleaning, error);
    *id = code ? NULL : sandbox->snapshot_id;
    return code;
}
