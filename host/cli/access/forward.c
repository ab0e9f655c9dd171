/* `forward`: TCP ports over the link. */
#include <stdlib.h>
#include <string.h>

#include "host/cli/access/access_commands.h"

#define FORWARDS_MAX 64

const struct option_spec forward_options[] = {
    {"bind", 0, OPTION_TEXT, "ADDR", "the numeric address of the local end (default: loopback)"},
    {"reverse", 0, OPTION_FLAG, NULL, "listen on REMOTE in the sandbox, and connect to LOCAL here"},
    {0},
};

/* Gives what follows the number, or NULL. */
static const char *read_port(const char *text, uint16_t *port)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long number = strtoul(text, NULL, 10);
    *port = (uint16_t)number;
    return digits > 0 && number <= UINT16_MAX ? text + digits : NULL;
}

static bool read_ports(const char *text, gw_forward_options *options)
{
    const char *rest = read_port(text, &options->local_port);
    options->remote_port = options->local_port;
    if (rest && *rest == ':')
        rest = read_port(rest + 1, &options->remote_port);
    return rest && !*rest;
}

static int announce(const struct cli *cli, const gw_forward_options *options, uint16_t port)
{
    bool reverse = options->flags & GW_FORWARD_REVERSE;
    const char *address = options->local_address ? options->local_address : "127.0.0.1";
    unsigned local = reverse ? options->local_port : port;
    unsigned remote = reverse ? port : options->remote_port;
    if (!cli_has(cli, "json")) {
        bool is_v6 = strchr(address, ':');
        return print_line("%s%s%s:%u %s port %u of the sandbox", is_v6 ? "[" : "", address,
                          is_v6 ? "]" : "", local, reverse ? "<-" : "->", remote);
    }
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "local_address", address);
    json_put_u64(&json, "local_port", local);
    json_put_u64(&json, "remote_port", remote);
    json_put_bool(&json, "reverse", reverse);
    json_close_object(&json);
    return print_json_and_free(&json);
}

/* Ends only by a signal or a failure. */
static int carry(struct cli *cli, gw_forward *const *forwards, size_t count)
{
    while (!cli_pending_signal()) {
        for (size_t i = 0; i < count; i++)
            if (gw_forward_run(forwards[i], 0, &cli->error) != GW_AGAIN)
                return cli_report(cli);
        cli_poll(cli, NULL, 0, GW_FOREVER);
    }
    return EXIT_SIGNALED + cli_take_signal(cli);
}

int command_forward(struct cli *cli)
{
    gw_forward_options options[FORWARDS_MAX];
    gw_forward *forwards[FORWARDS_MAX] = {NULL};
    size_t count = cli->arg_count - 1;
    if (count > FORWARDS_MAX)
        return cli_fail("one command forwards at most %d ports", FORWARDS_MAX);
    for (size_t i = 0; i < count; i++) {
        options[i] = (gw_forward_options){
            .size = sizeof *options,
            .local_address = cli_text(cli, "bind"),
            .flags = cli_has(cli, "reverse") ? GW_FORWARD_REVERSE : 0,
        };
        if (!read_ports(cli->args[i + 1], &options[i]))
            return cli_fail("\"%.60s\" is not LOCAL:REMOTE, two ports up to 65535 as in 8080:3000",
                            cli->args[i + 1]);
    }

    cli_catch_signals(cli);
    gw_client *client = cli_connect(cli, cli->args[0]);
    int status = client ? 0 : cli_report(cli);
    for (size_t i = 0; i < count && !status; i++)
        if (gw_forward_open(client, &options[i], &forwards[i], &cli->error))
            status = cli_report(cli);
    for (size_t i = 0; i < count && !status; i++)
        status = announce(cli, &options[i], gw_forward_port(forwards[i]));
    if (!status)
        status = carry(cli, forwards, count);
    for (size_t i = 0; i < count; i++)
        gw_forward_close(forwards[i]);
    return status;
}
