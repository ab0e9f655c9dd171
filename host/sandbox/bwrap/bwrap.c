#include "host/sandbox/bwrap/bwrap.h"

#include <stdlib.h>
#include <string.h>

#include "host/sandbox/bwrap/launch.h"
#include "host/sandbox/bwrap/mounts.h"
#include "host/sandbox/create.h"
#include "host/sandbox/executable.h"
#include "host/sandbox/listing.h"
#include "host/sandbox/network.h"
#include "host/sandbox/take_up.h"
#include "protocol/disk/disk.h"

extern char **environ;

/* ---- The network ---- */

static bool bwrap_is_isolated(const gw_sandbox *sandbox)
{
    return network_is_closed(sandbox->saved.network);
}

/* Sets `rules` as they are saved. */
static gw_code read_policy(const gw_network_policy *policy, char **rules, gw_error *error)
{
    struct buf text = {0};
    json_open_object(&text, NULL);
    gw_code code = network_put(&text, policy, error);
    json_close_object(&text);
    if (!code && (text.failed || !text_set(rules, text.data)))
        code = fail_no_memory(error);
    buf_free(&text);
    if (!code && network_restricts(policy) && !network_denies_all(policy))
        return fail(error, GW_ERR_UNSUPPORTED,
                    "the provider bwrap cannot enforce that policy: a sandbox has all of this "
                    "machine's network, or with `gw_network_policy.deny all` none; an agent then "
                    "reaches its model by GW_AGENT_KEY_ON_HOST");
    return code;
}

static void warn_if_shared(const gw_sandbox *sandbox)
{
    if (!bwrap_is_isolated(sandbox))
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "sandbox %s shares this machine's network, so it can reach services on loopback "
                 "and abstract sockets; `gw_network_policy.deny all` takes that away",
                 sandbox->saved.name);
}

/* Another process may have closed the network since this handle was opened. */
static gw_code take_turn(gw_sandbox *sandbox, int *lock, gw_error *error)
{
    struct saved stored = {0};
    gw_code code = launch_lock(sandbox, lock, error);
    if (!code)
        code = store_load(sandbox->provider->home, sandbox->saved.name, &stored, error);
    if (code == GW_ERR_NOT_FOUND || (!code && strcmp(stored.tag, sandbox->saved.tag) != 0))
        code = fail(error, GW_ERR_GONE, "sandbox %s has been destroyed", sandbox->saved.name);
    if (!code && !text_set(&sandbox->saved.network, stored.network))
        code = fail_no_memory(error);
    saved_free(&stored);
    return code;
}

/* What a job has left in the background is lost with a warning, but no job's own work is. */
static gw_code check_idle(gw_sandbox *sandbox, gw_error *error)
{
    gw_job_list *list;
    bool has_leftovers = false;
    gw_code code = gw_jobs(sandbox->client, NULL, &list, error);
    for (size_t i = 0; !code && i < list->count; i++) {
        const gw_job_info *job = list->jobs[i];
        if (strcmp(job->state, "lingering") == 0)
            has_leftovers = true;
        else if (strcmp(job->state, "ended") != 0)
            code = fail(error, GW_ERR_CONFLICT,
                        "changing the network of sandbox %s ends all its processes, and job %s is "
                        "running; `gangway kill` stops it",
                        sandbox->saved.name, job->id);
    }
    if (!code && has_leftovers)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "changing the network ends the processes that setup or a job left in the "
                 "background; start them again where they are needed");
    gw_job_list_free(list);
    return code;
}

/* A process cannot be moved to another network, so the box starts again, with its files. */
static gw_code restart_with(gw_sandbox *sandbox, const char *rules, gw_error *error)
{
    bool was_running;
    gw_error why;
    gw_code code = check_idle(sandbox, error);
    if (code)
        return code;
    handle_fail_bridge_down(sandbox, &why);
    client_fail(sandbox->client, &why);
    (void)launch_control(sandbox, "stop", &was_running, NULL); /* for its journals' sake */
    if ((code = launch_end_box(sandbox, error)))
        return code;
    if (!text_set(&sandbox->saved.network, rules))
        return fail_no_memory(error);
    if ((code = handle_save(sandbox, error)))
        return code;
    warn_if_shared(sandbox);
    return launch_bridge(sandbox, false, error);
}

static gw_code bwrap_set_network(gw_sandbox *sandbox, const gw_network_policy *policy,
                                 gw_error *error)
{
    char *rules = NULL;
    gw_client *client;
    int lock = -1;
    gw_code code;
    if (!(code = read_policy(policy, &rules, error)) &&
        !(code = gw_sandbox_client(sandbox, &client, error)) &&
        !(code = take_turn(sandbox, &lock, error)) &&
        network_is_closed(rules) != bwrap_is_isolated(sandbox))
        code = restart_with(sandbox, rules, error);
    close_fd(&lock);
    free(rules);
    return code ? code : gw_sandbox_client(sandbox, &client, error);
}

/* ---- The bridge ---- */

static gw_code bwrap_revive(gw_sandbox *sandbox, gw_error *error)
{
    int lock;
    gw_code code;
    if (!(code = take_turn(sandbox, &lock, error)) &&
        !(code = launch_control(sandbox, "authorize", &sandbox->revived, error)) &&
        !sandbox->revived && !(code = launch_bridge(sandbox, false, error)))
        handle_tell_of_launch(sandbox);
    close_fd(&lock);
    return code;
}

static gw_code bwrap_replace(gw_sandbox *sandbox, gw_error *error)
{
    int lock;
    gw_code code = take_turn(sandbox, &lock, error);
    if (!code)
        code = launch_bridge(sandbox, true, error);
    close_fd(&lock);
    return code;
}

static gw_code bwrap_stop(gw_sandbox *sandbox, gw_error *error)
{
    bool was_running;
    return launch_control(sandbox, "stop", &was_running, error);
}

/* A box that answers wrongly must not keep `ls` from showing the others. */
static gw_code bwrap_refresh(gw_sandbox *sandbox, gw_error *error)
{
    (void)error;
    bool is_running = handle_is_linked(sandbox);
    sandbox->state = !is_running && launch_control(sandbox, "status", &is_running, NULL)
                         ? STATE_UNKNOWN
                     : is_running ? STATE_RUNNING
                                  : STATE_BRIDGE_DOWN;
    return GW_OK;
}

static gw_code bwrap_locate(gw_sandbox *sandbox, uint16_t port, gw_error *error)
{
    if (!port || bwrap_is_isolated(sandbox))
        return fail(error, GW_ERR_UNSUPPORTED, "sandbox %s has %s", sandbox->saved.name,
                    port ? "no network, so its ports have no URL; `gangway forward` brings one here"
                         : "a bridge with no port, and so with no URL");
    return text_printf(&sandbox->url, "http://127.0.0.1:%u", port) ? GW_OK : fail_no_memory(error);
}

static enum verdict judge(void *sandbox, const struct refusal *refusal, gw_error *error)
{
    if (refusal->kind != REFUSAL_NOBODY_LISTENS)
        return VERDICT_DEFAULT;
    if (!((gw_sandbox *)sandbox)->dialling)
        return VERDICT_NO_BRIDGE;
    handle_fail_bridge_down(sandbox, error);
    return VERDICT_FATAL;
}

static void on_giving_up(void *sandbox, gw_error *error)
{
    if (error->code == GW_ERR_BRIDGE_DOWN)
        handle_fail_bridge_down(sandbox, error);
}

static gw_code bwrap_attend(gw_sandbox *sandbox, gw_error *error)
{
    (void)error;
    sandbox->client->judge = judge;
    sandbox->client->giving_up = on_giving_up;
    sandbox->client->judge_user = sandbox;
    sandbox->client->has_own_profile = true;
    return GW_OK;
}

/* ---- Creating and destroying ---- */

static bool sets(const char *const *env, const char *variable)
{
    size_t len = strcspn(variable, "=") + 1;
    for (; env && *env; env++)
        if (strncmp(*env, variable, len) == 0)
            return true;
    return false;
}

/* Of two values for one name, the first that is added counts. */
static void add_variable(struct string_list *env, const char *variable)
{
    if (!sets(string_list_items(env), variable))
        string_list_add(env, variable);
}

static bool note_variables(struct saved *saved, const char *const *given)
{
    size_t count = 0;
    string_list_printf(&saved->env, "HOME=%s", saved->home);
    while (given && given[count])
        count++;
    while (count > 0)
        add_variable(&saved->env, given[--count]);
    for (char **variable = environ; variable && *variable; variable++)
        if (create_inherits(*variable) && !text_starts(*variable, "TMPDIR="))
            add_variable(&saved->env, *variable);
    return !saved->env.failed;
}

static gw_code bwrap_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    struct executable bridge;
    gw_code code;
    sandbox->saved.port_count = 0;
    if ((code = executable_for_here(&bridge, error)) ||
        (code = read_policy(options->network, &sandbox->saved.network, error)) ||
        (code = mounts_plan(sandbox, options, error)))
        return code;
    return note_variables(&sandbox->saved, options->env) ? GW_OK : fail_no_memory(error);
}

static gw_code bwrap_create(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    if (create_asks_for_e2b(options) || options->port_count > 1 ||
        (options->port_count && options->ports[0]))
        loop_log(sandbox->provider->loop, GW_LOG_WARNING,
                 "the provider bwrap has no templates, lifetimes or ports; those settings are "
                 "ignored");
    sandbox->state = STATE_BRIDGE_DOWN;
    gw_code code;
    if ((code = bwrap_revive(sandbox, error)) || (code = handle_connect(sandbox, error)))
        return code;
    if (!(options->flags & SANDBOX_CLOSES_LATER))
        warn_if_shared(sandbox);
    return create_run_setup(sandbox, options->setup, error);
}

/* The name goes under the lock too, or another process could open the box again. */
static gw_code bwrap_destroy(gw_sandbox *sandbox, gw_error *error)
{
    int lock;
    gw_code code = take_turn(sandbox, &lock, error);
    if (!code && !(code = launch_end_box(sandbox, error)))
        code = store_remove(sandbox->provider->home, &sandbox->saved, error);
    close_fd(&lock);
    return code == GW_ERR_GONE ? GW_OK : code;
}

static void bwrap_describe(const gw_sandbox *sandbox, struct buf *out)
{
    json_open_array(out, "mounts");
    for (size_t i = 0; i < mounts_count(&sandbox->saved); i++) {
        struct mount mount = mounts_get(&sandbox->saved, i);
        json_open_object(out, NULL);
        json_put_bytes_text(out, "path", mount.place);
        json_put_bool(out, "writable", mount.is_writable);
        json_close_object(out);
    }
    json_close_array(out);
}

const struct sandbox_kind bwrap_kind = {
    .id = GW_SANDBOX_BWRAP,
    .name = "bwrap",
    .has_walls = true,
    .has_one_switch = true,
    .runs_in_store = true,
    .is_complete = mounts_are_complete,
    .is_isolated = bwrap_is_isolated,
    .list = listing_refresh,
    .describe = bwrap_describe,
    .plan = bwrap_plan,
    .create = bwrap_create,
    .locate = bwrap_locate,
    .route = launch_route,
    .refresh = bwrap_refresh,
    .attend = bwrap_attend,
    .revive = bwrap_revive,
    .stop_bridge = bwrap_stop,
    .replace_bridge = bwrap_replace,
    .set_network = bwrap_set_network,
    .destroy = bwrap_destroy,
};
