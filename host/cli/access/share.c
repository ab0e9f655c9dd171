/* `share`: one string with which a colleague can watch a sandbox. */
#include <string.h>
#include <strings.h>

#include "host/cli/access/access_commands.h"
#include "host/cli/box/expiry.h"

#define TTL_DEFAULT_MS (60 * MINUTE_MS)
#define TRAFFIC_HEADER "e2b-traffic-access-token:"

const struct option_spec share_options[] = {
    {"ttl", 0, OPTION_DURATION, "D", "how long the invitation works (default 1h)"},
    {"name", 0, OPTION_TEXT, "TEXT", "a label for `gangway token ls` (default \"share\")"},
    {0},
};

static bool holds_traffic_token(const gw_endpoint *bridge)
{
    for (const char *const *header = bridge->headers; header && *header; header++)
        if (strncasecmp(*header, TRAFFIC_HEADER, strlen(TRAFFIC_HEADER)) == 0)
            return true;
    return false;
}

static bool is_loopback(const char *url)
{
    return strstr(url, "://127.") || strstr(url, "://localhost") || strstr(url, "://[::1]");
}

static void say_what_it_gives(const char *box, const gw_endpoint *bridge, const gw_token *token,
                              uint64_t ttl_ms)
{
    cli_say("for %s, whoever has this can pipe it to `gangway link NAME` and watch, but not act",
            span_of(ttl_ms).text);
    cli_say("it shows every job's command line, the prompts, and whatever the agent and other jobs "
            "print, which may include secrets");
    if (holds_traffic_token(bridge))
        cli_say("it also holds E2B's traffic token, which opens the sandbox's other ports, does "
                "not expire and cannot be revoked");
    if (is_loopback(bridge->url))
        cli_say("its address is a loopback one, so it works only on this machine");
    cli_say("`gangway token revoke %s %.*s` ends it early", box, GW_TOKEN_ID_LEN, token->sha256);
}

static int print_invitation(const struct cli *cli, const gw_endpoint *bridge, const gw_token *token,
                            uint64_t ttl_ms)
{
    struct buf text = {0};
    invitation_write(&text, bridge, token->secret);
    struct buf json = {0};
    int status;
    if (text.failed) {
        status = cli_fail("out of memory");
    } else if (cli_has(cli, "json")) {
        json_open_object(&json, NULL);
        json_put_text(&json, "invitation", text.data);
        json_put_string(&json, "id", token->sha256, GW_TOKEN_ID_LEN);
        json_put_u64(&json, "ttl_ms", ttl_ms);
        json_put_bool(&json, "holds_traffic_token", holds_traffic_token(bridge));
        json_close_object(&json);
        status = print_json_and_free(&json);
    } else {
        status = print_line("%s", text.data);
    }
    buf_free(&text);
    return status;
}

int command_share(struct cli *cli)
{
    const char *box = cli->args[0];
    gw_token token;
    const gw_token_options grant = {
        .size = sizeof grant,
        .sha256 = token.sha256,
        .name = cli_has(cli, "name") ? cli_text(cli, "name") : "share",
        .ttl_ms = cli_number(cli, "ttl", TTL_DEFAULT_MS),
        .scope = GW_SCOPE_OBSERVER,
    };
    if (grant.ttl_ms == 0)
        return cli_fail("--ttl must be longer than 0");

    const gw_endpoint *bridge = &(gw_endpoint){.url = box};
    gw_client *client = cli_connect(cli, box);
    if (!client ||
        (cli_sandbox(cli) && gw_sandbox_endpoint(cli_sandbox(cli), 0, &bridge, &cli->error)) ||
        gw_token_new(&token, &cli->error) || gw_token_grant(client, &grant, &cli->error))
        return cli_report(cli);
    say_what_it_gives(box, bridge, &token, grant.ttl_ms);
    return print_invitation(cli, bridge, &token, grant.ttl_ms);
}
