/* `new`, `adopt` and `net`: from options to a sandbox and its network policy. */
#include <stdlib.h>
#include <string.h>

#include "host/cli/agent/agent.h"
#include "host/cli/box/expiry.h"
#include "host/cli/sandbox/commands.h"

/* clang-format off */
#define ALLOW_OPTION {"allow", 0, OPTION_LIST, "X", "allow only this domain, *.domain or CIDR, or \"all\""}
#define DENY_OPTION  {"deny", 0, OPTION_LIST, "X", "deny a CIDR, or \"all\""}
/* clang-format on */

const struct option_spec create_options[] = {
    HEADING("Setup"),
    {"setup", 0, OPTION_LIST, "CMD", "a shell command to run once, before other work"},
    HEADING(SANDBOX_HEADING),
    {"provider", 0, OPTION_TEXT, "e2b|bwrap|ssh|exec|local",
     "where it runs (default e2b); local is no isolation"},
    {"template", 0, OPTION_TEXT, "NAME", "an E2B template or snapshot (default base)"},
    {"bridge-port", 0, OPTION_TEXT, "N", "the bridge's port (default 4000; local: any free one)"},
    {"port", 0, OPTION_LIST, "N", "a port whose URL `info` shows"},
    {"meta", 0, OPTION_LIST, "K=V", "metadata to keep with it"},
    ALLOW_OPTION,
    DENY_OPTION,
    {"public", 0, OPTION_FLAG, NULL, "let anyone who knows its id reach its ports"},
    {"lifetime", 0, OPTION_DURATION, "D", "how long it runs when left alone (default 30m)"},
    {"on-expiry", 0, OPTION_TEXT, "pause|kill", "what happens when its lifetime is over"},
    {"queue", 0, OPTION_DURATION, "D",
     "how long to wait for a free place at E2B's concurrency cap"},
    {"e2b-json", 0, OPTION_TEXT, "JSON", "more fields for E2B's create request"},
    {"dir", 0, OPTION_TEXT, "DIR", "the working directory (default: a scratch one; not on E2B)"},
    {"target", 0, OPTION_TEXT, "[USER@]HOST",
     "ssh: the remote machine, as you would name it to ssh"},
    {"ssh-option", 0, OPTION_LIST, "K=V", "ssh: a setting, as for ssh -o"},
    {"via", 0, OPTION_TEXT, "CMD", "exec: a command that runs its arguments in the sandbox"},
    {"mount", 0, OPTION_LIST, "PATH[:rw]", "bwrap: a path of the host that the sandbox may see"},
    {0},
};

const struct option_spec network_options[] = {ALLOW_OPTION, DENY_OPTION, {0}};

const struct option_spec adopt_options[] = {
    {"sandbox", 0, OPTION_TEXT, "ID", "the sandbox's id on E2B"},
    {"bridge-port", 0, OPTION_TEXT, "N", "where to launch a bridge if none runs (default 4000)"},
    {0},
};

/* ---- Reading the options ---- */

bool parse_port(struct cli *cli, const char *text, uint16_t *port)
{
    unsigned long number = strtoul(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || number == 0 || number > UINT16_MAX)
        return set_error(&cli->error, GW_ERR_INVALID, "\"%s\" is not a port; use 1 to 65535", text);
    *port = (uint16_t)number;
    return true;
}

/* 0 leaves the choice to the provider. */
static bool read_bridge_port(struct cli *cli, uint16_t *port)
{
    const char *text = cli_text(cli, "bridge-port");
    *port = 0;
    return !text || strcmp(text, "0") == 0 || parse_port(cli, text, port);
}

static bool read_ports(struct cli *cli, gw_sandbox_options *options, uint16_t ports[PORTS_MAX])
{
    options->ports = ports;
    options->port_count = 1;
    for (const char *const *port = cli_list(cli, "port"); *port; port++) {
        if (options->port_count == PORTS_MAX)
            return set_error(&cli->error, GW_ERR_LIMIT, "a sandbox can list at most %d ports",
                             PORTS_MAX);
        if (!parse_port(cli, *port, &ports[options->port_count++]))
            return false;
    }
    return read_bridge_port(cli, &ports[0]);
}

static bool read_kind(struct cli *cli, gw_sandbox_options *options)
{
    const char *provider = cli_text(cli, "provider");
    if (provider && !gw_sandbox_kind_named(provider, &options->kind))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--provider is e2b, bwrap, ssh, exec or local, not \"%s\"", provider);
    return true;
}

static bool read_expiry(struct cli *cli, gw_sandbox_options *options)
{
    const char *action = cli_text(cli, "on-expiry");
    if (cli_has(cli, "lifetime") && options->lifetime_ms == 0)
        return set_error(&cli->error, GW_ERR_INVALID, "--lifetime must be more than 0");
    if (action && strcmp(action, "pause") == 0)
        options->flags |= GW_SANDBOX_PAUSE_ON_EXPIRY;
    else if (action && strcmp(action, "kill") == 0)
        options->flags |= GW_SANDBOX_KILL_ON_EXPIRY;
    else if (action)
        return set_error(&cli->error, GW_ERR_INVALID, "--on-expiry is pause or kill, not \"%s\"",
                         action);
    return true;
}

static bool has_policy(const struct cli *cli)
{
    return *cli_list(cli, "allow") || *cli_list(cli, "deny");
}

static gw_network_policy policy_of(const struct cli *cli)
{
    return (gw_network_policy){.size = sizeof(gw_network_policy),
                               .allow = cli_list(cli, "allow"),
                               .deny = cli_list(cli, "deny")};
}

bool sandbox_plan_read(struct cli *cli, struct sandbox_plan *plan)
{
    gw_sandbox_options *options = &plan->options;
    plan->policy = policy_of(cli);
    *options = (gw_sandbox_options){
        .size = sizeof *options,
        .template_name = cli_text(cli, "template"),
        .setup = cli_list(cli, "setup"),
        .metadata = cli_list(cli, "meta"),
        .network = &plan->policy,
        .e2b_json = cli_text(cli, "e2b-json"),
        .directory = cli_text(cli, "dir"),
        .lifetime_ms = cli_number(cli, "lifetime", 0),
        /* To the library, 0 means the default. */
        .queue_ms = cli_has(cli, "queue") ? max_u64(cli_number(cli, "queue", 0), 1) : 0,
        .flags = cli_has(cli, "public") ? GW_SANDBOX_PUBLIC : 0,
        .target = cli_text(cli, "target"),
        .ssh_options = cli_list(cli, "ssh-option"),
        .via = cli_text(cli, "via"),
        .mounts = cli_list(cli, "mount"),
    };
    if (!read_kind(cli, options) || !read_ports(cli, options, plan->ports) ||
        !read_expiry(cli, options))
        return false;
    options->env = (const char *const *)(plan->env = cli_env(cli));
    return plan->env != NULL;
}

void sandbox_plan_free(struct sandbox_plan *plan)
{
    cli_env_free(plan->env);
}

gw_sandbox *cli_create_sandbox(struct cli *cli, const char *name, uint32_t flags)
{
    struct sandbox_plan plan = {0};
    gw_sandbox *sandbox = NULL;
    gw_provider *provider = sandbox_plan_read(cli, &plan) ? cli_provider(cli) : NULL;
    plan.options.name = name;
    plan.options.flags |= flags;
    cli_catch_signals(cli);
    if (provider && !gw_sandbox_create(provider, &plan.options, &sandbox, &cli->error))
        cli_hold_sandbox(cli, sandbox);
    sandbox_plan_free(&plan);
    return sandbox;
}

/* ---- The commands ---- */

int command_new(struct cli *cli)
{
    gw_sandbox *sandbox = cli_create_sandbox(cli, cli->args[0], 0);
    if (!sandbox)
        return cli_report(cli);
    cli_warn_if_cut_off(cli, NULL);
    cli_say_deadline(cli);
    return print_name(cli, sandbox);
}

int command_adopt(struct cli *cli)
{
    const char *id = cli_text(cli, "sandbox");
    if (!id)
        return cli_fail("say which sandbox to adopt, with --sandbox ID");

    uint16_t port;
    gw_sandbox *sandbox;
    gw_provider *provider = cli_provider(cli);
    cli_catch_signals(cli);
    if (!provider || !read_bridge_port(cli, &port) ||
        gw_sandbox_adopt(provider, cli->args[0], id, port, &sandbox, &cli->error))
        return cli_report(cli);
    cli_hold_sandbox(cli, sandbox);
    cli_say_deadline(cli);
    return print_name(cli, sandbox);
}

int command_net(struct cli *cli)
{
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    gw_network_policy policy = policy_of(cli);
    if (!sandbox || (has_policy(cli) ? gw_sandbox_set_network(sandbox, &policy, &cli->error)
                                     : gw_sandbox_refresh(sandbox, &cli->error)))
        return cli_report(cli);
    if (has_policy(cli))
        cli_warn_if_cut_off(cli, NULL);
    return print_policy(cli, sandbox);
}
