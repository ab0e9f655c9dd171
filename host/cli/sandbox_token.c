/* `token`: the tokens that a bridge accepts. */
#include <string.h>

#include "host/cli/sandbox_commands.h"

const struct option_spec token_options[] = {
    {"scope", 0, OPTION_TEXT, "S", "with BOX: owner (the default), restricted or observer"},
    {0},
};

/* 0 if there is none of that name. */
static gw_scope scope_named(const char *name)
{
    static const char *const names[] = {
        [GW_SCOPE_OWNER] = "owner",
        [GW_SCOPE_RESTRICTED] = "restricted",
        [GW_SCOPE_OBSERVER] = "observer",
    };
    for (size_t scope = GW_SCOPE_OWNER; scope < COUNT_OF(names); scope++)
        if (strcmp(name, names[scope]) == 0)
            return (gw_scope)scope;
    return 0;
}

/* The plain form suits both `eval` and --env-file. */
static int print_token(const struct cli *cli, const gw_token *token)
{
    if (!cli_has(cli, "json"))
        return print_line("GANGWAY_TOKEN=%s\nGANGWAY_TOKEN_SHA256=%s", token->secret,
                          token->sha256);
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "token", token->secret);
    json_put_text(&json, "sha256", token->sha256);
    json_close_object(&json);
    return print_and_free(&json);
}

static int token_new(struct cli *cli, const char *box)
{
    const char *scope_name = cli_text(cli, "scope");
    gw_scope scope = scope_name ? scope_named(scope_name) : GW_SCOPE_OWNER;
    if (!scope)
        return cli_fail("--scope is owner, restricted or observer, not \"%s\"", scope_name);
    if (scope_name && !box)
        return cli_fail("a scope is something that a bridge grants; name the sandbox, or pass "
                        "--scope to `gangway-bridge authorize`");

    gw_token token;
    if (gw_token_new(&token, &cli->error))
        return cli_report(cli);
    gw_client *client = box ? cli_connect(cli, box) : NULL;
    if (box && (!client || gw_token_add(client, token.sha256, scope, &cli->error)))
        return cli_report(cli);
    return print_token(cli, &token);
}

int command_token(struct cli *cli)
{
    if (strcmp(cli->args[0], "new") == 0)
        return token_new(cli, cli->args[1]);
    return cli_fail("there is no `gangway token %s`; see `gangway token --help`", cli->args[0]);
}
