/* `token`: the tokens that a bridge accepts. */
#include <inttypes.h>
#include <string.h>

#include "host/cli/access/access_commands.h"
#include "host/cli/box/expiry.h"

const struct option_spec token_options[] = {
    {"scope", 0, OPTION_TEXT, "owner|restricted|observer", "for new BOX (default: owner)"},
    {"ttl", 0, OPTION_DURATION, "D", "for new BOX: how long it works (default: no limit)"},
    {"name", 0, OPTION_TEXT, "TEXT", "for new BOX: a label that ls shows"},
    {0},
};

/* 0 if there is none of that name. */
static gw_scope scope_named(const char *name)
{
    for (gw_scope scope = GW_SCOPE_OWNER; gw_scope_name(scope); scope++)
        if (strcmp(name, gw_scope_name(scope)) == 0)
            return scope;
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
    json_put_string(&json, "id", token->sha256, GW_TOKEN_ID_LEN);
    json_close_object(&json);
    return print_json_and_free(&json);
}

static int token_new(struct cli *cli, const char *box)
{
    const char *scope = cli_text(cli, "scope");
    gw_token token;
    const gw_token_options grant = {
        .size = sizeof grant,
        .sha256 = token.sha256,
        .name = cli_text(cli, "name"),
        .ttl_ms = cli_number(cli, "ttl", 0),
        .scope = scope ? scope_named(scope) : GW_SCOPE_OWNER,
    };
    if (!grant.scope)
        return cli_fail("--scope is owner, restricted or observer, not \"%s\"", scope);
    if (cli_has(cli, "ttl") && grant.ttl_ms == 0)
        return cli_fail("--ttl must be longer than 0");
    if (scope && !box)
        return cli_fail("a scope is something that a bridge grants; name the sandbox, or pass "
                        "--scope to `gangway-bridge authorize`");
    if ((grant.name || grant.ttl_ms) && !box)
        return cli_fail("--ttl and --name are kept by a bridge; name the sandbox");

    if (gw_token_new(&token, &cli->error))
        return cli_report(cli);
    gw_client *client = box ? cli_connect(cli, box) : NULL;
    if (box && (!client || gw_token_grant(client, &grant, &cli->error)))
        return cli_report(cli);
    return print_token(cli, &token);
}

static int print_as_json(const gw_token_list *list)
{
    struct buf json = {0};
    json_open_array(&json, NULL);
    for (size_t i = 0; i < list->count; i++) {
        const gw_token_info *token = list->tokens[i];
        json_open_object(&json, NULL);
        json_put_text(&json, "id", token->id);
        json_put_text(&json, "name", token->name);
        json_put_text(&json, "scope", gw_scope_name(token->scope));
        json_put_u64(&json, "added_ms", token->added_ms);
        if (token->expires)
            json_put_u64(&json, "left_ms", token->left_ms);
        json_put_u64(&json, "connections", token->connections);
        json_put_bool(&json, "own", token->is_own);
        json_close_object(&json);
    }
    json_close_array(&json);
    return print_json_and_free(&json);
}

static int print_info_row(const gw_token_info *token)
{
    const struct phrase left = span_of(token->left_ms);
    return print_line("%-12s  %-10s  %-8s  %-11" PRIu64 "  %s%s%s", token->id,
                      token->scope ? gw_scope_name(token->scope) : "?",
                      !token->expires  ? "never"
                      : token->left_ms ? left.text
                                       : "expired",
                      token->connections, token->name, token->is_own && *token->name ? " " : "",
                      token->is_own ? "(yours)" : "");
}

static int print_table(const gw_token_list *list)
{
    int status = print_line("ID            SCOPE       EXPIRES   CONNECTIONS  NAME");
    for (size_t i = 0; i < list->count && !status; i++)
        status = print_info_row(list->tokens[i]);
    return status;
}

static int token_ls(struct cli *cli, const char *box)
{
    gw_token_list *list;
    gw_client *client = cli_connect(cli, box);
    if (!client || gw_tokens(client, &list, &cli->error))
        return cli_report(cli);
    int status = cli_has(cli, "json") ? print_as_json(list) : print_table(list);
    gw_token_list_free(list);
    return status;
}

static int token_revoke(struct cli *cli, const char *box, const char *id)
{
    gw_client *client = cli_connect(cli, box);
    return !client || gw_token_revoke(client, id, &cli->error) ? cli_report(cli) : 0;
}

int command_token(struct cli *cli)
{
    const char *verb = cli->args[0];
    size_t count = cli->arg_count - 1;
    bool is_new = strcmp(verb, "new") == 0;
    bool is_ls = strcmp(verb, "ls") == 0, is_revoke = strcmp(verb, "revoke") == 0;
    if (!is_new && !is_ls && !is_revoke)
        return cli_fail("there is no `gangway token %s`; see `gangway token --help`", verb);
    if (!is_new && (cli_has(cli, "scope") || cli_has(cli, "ttl") || cli_has(cli, "name")))
        return cli_fail("--scope, --ttl and --name are for `gangway token new`");
    if (is_new && count <= 1)
        return token_new(cli, cli->args[1]);
    if (is_ls && count == 1)
        return token_ls(cli, cli->args[1]);
    if (is_revoke && count == 2)
        return token_revoke(cli, cli->args[1], cli->args[2]);
    return cli_fail("usage: gangway token %s", cli->command->usage);
}
