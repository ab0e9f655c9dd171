/* `bridge-log`: what the bridge itself has been doing. */
#include <string.h>
#include <unistd.h>

#include "host/cli/access/access_commands.h"

#define FOLLOW_MS 300

const struct option_spec bridge_log_options[] = {
    {"follow", 'f', OPTION_FLAG, NULL, "go on printing new lines"},
    {0},
};

/* Each line is a time, a space and a message. */
static int print_as_json(const char *text)
{
    int status = 0;
    for (size_t len; *text && !status; text += len + (text[len] == '\n')) {
        len = strcspn(text, "\n");
        size_t time_len = strcspn(text, " \n"), start = min_u64(time_len + 1, len);
        struct buf json = {0};
        json_open_object(&json, NULL);
        json_put_string(&json, "time", text, time_len);
        json_put_string(&json, "message", text + start, len - start);
        json_close_object(&json);
        status = print_json_and_free(&json);
    }
    return status;
}

static int print_from(struct cli *cli, gw_client *client, uint64_t *from)
{
    gw_bridge_log *log;
    if (gw_bridge_log_read(client, *from, &log, &cli->error))
        return cli_report(cli);
    if (log->from > *from)
        cli_say("earlier lines are no longer kept");
    *from = log->next;
    int status = 0;
    if (cli_has(cli, "json"))
        status = print_as_json(log->text);
    else if (!write_fully(STDOUT_FILENO, log->text, strlen(log->text)))
        status = stdout_failure();
    gw_bridge_log_free(log);
    return status;
}

int command_bridge_log(struct cli *cli)
{
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client)
        return cli_report(cli);
    uint64_t from = 0;
    int status = print_from(cli, client, &from);
    while (!status && cli_has(cli, "follow")) {
        (void)poll(NULL, 0, FOLLOW_MS);
        status = print_from(cli, client, &from);
    }
    return status;
}
