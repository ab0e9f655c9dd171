/* The commands that change a sandbox's state. */
#include <string.h>
#include <unistd.h>

#include "host/cli/base/terminal.h"
#include "host/cli/sandbox/commands.h"

const struct option_spec destroy_options[] = {
    {"all", 'a', OPTION_FLAG, NULL, "every sandbox that Gangway made, here or with this E2B key"},
    {"meta", 0, OPTION_LIST, "K=V", "with --all: only those that have this metadata"},
    {"yes", 'y', OPTION_FLAG, NULL, "with --all: do not ask about those made elsewhere"},
    {"forget", 0, OPTION_FLAG, NULL, "only forget the name, and leave the sandbox as it is"},
    {0},
};

const struct option_spec snapshot_options[] = {
    {"name", 0, OPTION_TEXT, "NAME", "a name for the snapshot"},
    {"with-agents", 0, OPTION_FLAG, NULL, "also save the agents, their sessions and their keys"},
    {0},
};

const struct option_spec relaunch_options[] = {
    {"force", 0, OPTION_FLAG, NULL, "relaunch even if that stops running jobs"},
    {0},
};

int command_pause(struct cli *cli)
{
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || gw_sandbox_pause(sandbox, &cli->error))
        return cli_report(cli);
    return print_state(cli, sandbox);
}

int command_resume(struct cli *cli)
{
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || gw_sandbox_resume(sandbox, &cli->error))
        return cli_report(cli);
    return print_state(cli, sandbox);
}

int command_extend(struct cli *cli)
{
    uint64_t ms;
    if (!parse_duration(cli->args[1], &ms))
        return cli_fail("\"%s\" is not a duration; write one as 30s, 10m or 1h", cli->args[1]);
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || gw_sandbox_extend(sandbox, ms, &cli->error))
        return cli_report(cli);
    return print_state(cli, sandbox);
}

int command_snapshot(struct cli *cli)
{
    const char *id;
    const gw_snapshot_options options = {
        .size = sizeof options,
        .name = cli_text(cli, "name"),
        .flags = cli_has(cli, "with-agents") ? GW_SNAPSHOT_WITH_AGENTS : 0,
    };
    cli_catch_signals(cli);
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || gw_sandbox_save(sandbox, &options, &id, &cli->error))
        return cli_report(cli);
    if (!cli_has(cli, "json"))
        return print_line("%s", id);

    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "snapshot", id);
    json_close_object(&json);
    return print_json_and_free(&json);
}

static gw_code count_live_jobs(struct cli *cli, gw_client *client, size_t *live)
{
    gw_job_list *list;
    gw_code code = gw_jobs(client, NULL, &list, &cli->error);
    *live = 0;
    for (size_t i = 0; !code && i < list->count; i++)
        *live += strcmp(list->jobs[i]->state, "ended") != 0 && !list->jobs[i]->durable;
    gw_job_list_free(list);
    return code;
}

int command_relaunch(struct cli *cli)
{
    gw_client *client;
    size_t live;
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || gw_sandbox_client(sandbox, &client, &cli->error) ||
        count_live_jobs(cli, client, &live))
        return cli_report(cli);
    if (live && !cli_has(cli, "force"))
        return cli_fail(
            "sandbox %s has %zu running job%s, which this would stop; wait for the end, "
            "or add --force",
            cli->args[0], live, live == 1 ? "" : "s");
    return gw_sandbox_relaunch(sandbox, &cli->error) ? cli_report(cli) : 0;
}

static int destroy_one(struct cli *cli, gw_sandbox *sandbox)
{
    bool forget = cli_has(cli, "forget");
    if (!sandbox || (forget ? gw_sandbox_forget : gw_sandbox_destroy)(sandbox, &cli->error))
        return cli_report(cli);
    const gw_sandbox_info *info = gw_sandbox_describe(sandbox);
    if (!forget && !info->owned)
        cli_say("Gangway did not make %s, so it is forgotten and left running", info->name);
    return print_line("%s", info->name);
}

/* A name that no sandbox has any more may still be a task's. */
static int destroy_named(struct cli *cli, const char *name)
{
    gw_sandbox *sandbox = cli_open_sandbox(cli, name);
    if (sandbox || !cli_provider(cli) || cli->error.code != GW_ERR_NOT_FOUND)
        return destroy_one(cli, sandbox);
    gw_error error;
    gw_code code = gw_task_forget(cli_provider(cli), name, &error);
    if (code == GW_ERR_NOT_FOUND)
        return cli_report(cli);
    return code ? cli_fail("%s", error.message) : print_line("%s", name);
}

/* Those made elsewhere may be a colleague's. */
static bool may_destroy_others(const struct cli *cli, const gw_sandbox_list *list)
{
    size_t count = 0;
    if (cli_has(cli, "yes") || !isatty(STDIN_FILENO))
        return true;
    for (size_t i = 0; i < list->count; i++) {
        const gw_sandbox_info *info = gw_sandbox_describe(list->sandboxes[i]);
        if (!info->owned || !info->made_elsewhere)
            continue;
        cli_say("%s (%s, %s) was made elsewhere", info->name, info->id, info->state);
        count++;
    }
    if (count)
        (void)fprintf(stderr, "Destroy %s too? [y/N] ", count == 1 ? "it" : "these");
    return count && is_answered_yes();
}

static int destroy_all(struct cli *cli)
{
    gw_sandbox_list *list;
    gw_provider *provider = cli_provider(cli);
    if (!provider ||
        gw_sandboxes_matching(provider, GW_LIST_ALL, cli_list(cli, "meta"), &list, &cli->error))
        return cli_report(cli);
    bool others_too = may_destroy_others(cli, list);
    int status = 0;
    for (size_t i = 0; i < list->count; i++) {
        const gw_sandbox_info *info = gw_sandbox_describe(list->sandboxes[i]);
        if (info->owned && (others_too || !info->made_elsewhere) &&
            destroy_one(cli, list->sandboxes[i]))
            status = EXIT_GANGWAY;
    }
    gw_sandbox_list_free(list);
    return status;
}

/* One failure does not spare the rest, which would go on costing money. */
int command_destroy(struct cli *cli)
{
    bool all = cli_has(cli, "all");
    if (all == (cli->arg_count > 0) || (all && cli_has(cli, "forget")))
        return cli_fail("name the sandboxes to destroy, or else give --all alone");
    if (all)
        return destroy_all(cli);
    if (cli_has(cli, "meta"))
        return cli_fail("--meta narrows --all, and does not go with names");
    int status = 0;
    for (size_t i = 0; i < cli->arg_count; i++)
        if (destroy_named(cli, cli->args[i]))
            status = EXIT_GANGWAY;
    return status;
}
