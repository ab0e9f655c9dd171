#include "host/cli/box/box.h"

#include <stdlib.h>
#include <string.h>

#include "host/cli/box/env_check.h"

bool is_bridge_url(const char *box)
{
    return strstr(box, "://") != NULL;
}

static uint32_t ping_of(const struct cli *cli)
{
    return (uint32_t)min_u64(cli_number(cli, "ping", 0), UINT32_MAX);
}

gw_provider_options box_provider_options(struct cli *cli)
{
    return (gw_provider_options){
        .size = sizeof(gw_provider_options),
        .api_key = cli_setting(cli, "E2B_API_KEY"),
        .domain = cli_setting(cli, "E2B_DOMAIN"),
        .api_url = cli_setting(cli, "E2B_API_URL"),
        .sandbox_url = cli_setting(cli, "E2B_SANDBOX_URL"),
        .home = cli_setting(cli, "GANGWAY_HOME"),
        .give_up_ms = cli_number(cli, "give-up", 0),
        .ping_ms = ping_of(cli),
    };
}

gw_provider *box_new_provider(struct cli *cli, gw_loop *loop)
{
    gw_provider *provider;
    const gw_provider_options options = box_provider_options(cli);
    gw_provider_new(loop, &options, &provider, &cli->error);
    return provider;
}

gw_provider *cli_provider(struct cli *cli)
{
    if (!box_read_env_files(cli))
        return NULL;
    if (!cli->box->provider) {
        env_check_settings(cli);
        cli->box->provider = box_new_provider(cli, cli->loop);
    }
    return cli->box->provider;
}

gw_sandbox *cli_sandbox(const struct cli *cli)
{
    return cli->box ? cli->box->sandbox : NULL;
}

void cli_hold_sandbox(struct cli *cli, gw_sandbox *sandbox)
{
    standby_stop(cli->box->standby);
    cli->box->standby = NULL;
    gw_sandbox_close(cli->box->sandbox);
    cli->box->sandbox = sandbox;
}

static bool holds(const struct cli *cli, const char *name)
{
    return cli_sandbox(cli) && strcmp(gw_sandbox_describe(cli_sandbox(cli))->name, name) == 0;
}

gw_sandbox *cli_open_sandbox(struct cli *cli, const char *name)
{
    gw_sandbox *sandbox;
    if (holds(cli, name))
        return cli_sandbox(cli);
    if (is_bridge_url(name)) {
        set_error(&cli->error, GW_ERR_INVALID, "`gangway %s` needs a sandbox's name, and not a URL",
                  cli->command->name);
        return NULL;
    }
    gw_provider *provider = cli_provider(cli);
    if (!provider || gw_sandbox_open(provider, name, &sandbox, &cli->error))
        return NULL;
    cli_hold_sandbox(cli, sandbox);
    return sandbox;
}

bool cli_follow_guest(struct cli *cli)
{
    gw_sandbox *sandbox;
    gw_provider *provider = is_bridge_url(cli->args[0]) ? NULL : cli_provider(cli);
    if (!provider)
        return true;
    if (gw_task_find_guest(provider, cli->args[0], &sandbox, &cli->box->guest_job, &cli->error))
        return cli->error.code == GW_ERR_NOT_FOUND;
    cli_hold_sandbox(cli, sandbox);
    cli->args[0] = gw_sandbox_describe(sandbox)->name;
    if (cli->arg_count == 1)
        cli->args[cli->arg_count++] = cli->box->guest_job;
    return true;
}

const char *cli_bridge_token(struct cli *cli)
{
    if (!box_read_env_files(cli))
        return NULL;
    const char *token = cli_setting(cli, "GANGWAY_TOKEN");
    if (!token)
        set_error(&cli->error, GW_ERR_UNAUTHORIZED,
                  "a bridge's URL needs a token, but GANGWAY_TOKEN is not set; set it to the token "
                  "whose hash the bridge was given");
    return token;
}

static gw_client *connect_to_url(struct cli *cli, const char *url)
{
    gw_client_options options = {
        .size = sizeof options,
        .url = url,
        .token = cli_bridge_token(cli),
        .give_up_ms = cli_number(cli, "give-up", 0),
        .ping_ms = ping_of(cli),
    };
    if (!options.token)
        return NULL;
    if (!cli->box->client)
        gw_connect(cli->loop, &options, &cli->box->client, &cli->error);
    return cli->box->client;
}

/* The command can do without. */
static void stand_by(struct cli *cli)
{
    const gw_sandbox_info *info = gw_sandbox_describe(cli_sandbox(cli));
    if (cli->box->standby || !info->lifetime_ms || info->adopted)
        return;
    if (!(cli->box->standby = standby_start(cli)))
        cli_say("warning: sandbox %s can expire while our output is blocked: %s", info->name,
                cli->error.message);
}

gw_client *cli_connect(struct cli *cli, const char *box)
{
    if (is_bridge_url(box))
        return connect_to_url(cli, box);
    gw_client *client = NULL;
    gw_sandbox *sandbox = cli_open_sandbox(cli, box);
    if (sandbox && !gw_sandbox_client(sandbox, &client, &cli->error))
        stand_by(cli);
    return client;
}

void cli_disconnect(struct cli *cli)
{
    struct box *box = cli->box;
    if (!box)
        return;
    gw_client_free(box->client);
    cli_hold_sandbox(cli, NULL);
    gw_provider_free(box->provider);
    variables_free(&box->from_files);
    variables_free(&box->places);
    variables_free(&box->warned);
    free(box->guest_job);
    free(box);
    cli->box = NULL;
}
