/* `link`, and the invitation that it reads: a prefix that carries the format's version, and then
 * {"url", "token", "headers"} in base64, which survives chat programs and shells. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/sandbox/commands.h"
#include "protocol/base/encoding.h"

#define INVITATION_PREFIX "gangway1:"
#define INVITATION_MAX    (64 * KIB)
#define HEADERS_MAX       16

const struct option_spec link_options[] = {
    {"command", 0, OPTION_TEXT, "CMD", "reach it by a command that runs `gangway-bridge connect`"},
    {0},
};

void invitation_write(struct buf *out, const gw_endpoint *bridge, const char *token)
{
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "url", bridge->url);
    json_put_text(&json, "token", token);
    json_open_array(&json, "headers");
    for (const char *const *header = bridge->headers; header && *header; header++)
        json_put_text(&json, NULL, *header);
    json_close_array(&json);
    json_close_object(&json);

    buf_add_text(out, INVITATION_PREFIX);
    base64_encode(out, json.data, json.len);
    out->failed |= json.failed;
    buf_free(&json);
}

static int link_to(struct cli *cli, const char *url, const char *token, const char *const *headers)
{
    gw_client_options bridge = {.size = sizeof bridge,
                                .url = url,
                                .token = token,
                                .headers = headers,
                                .command = cli_text(cli, "command")};
    gw_sandbox *sandbox;
    gw_provider *provider = cli_provider(cli);
    if (!provider || gw_sandbox_link(provider, cli->args[0], &bridge, &sandbox, &cli->error))
        return cli_report(cli);
    cli_hold_sandbox(cli, sandbox);
    return print_name(cli, sandbox);
}

static int link_with_token(struct cli *cli, const char *url)
{
    const char *token = cli_bridge_token(cli);
    if (!token)
        return cli_report(cli);
    const char *traffic_token = cli_setting(cli, "E2B_TRAFFIC_TOKEN");
    struct buf header = {0};
    if (traffic_token)
        buf_printf(&header, "e2b-traffic-access-token: %s", traffic_token);
    int status = header.failed ? cli_fail("out of memory")
                               : link_to(cli, url, token, (const char *[]){header.data, NULL});
    buf_free(&header);
    return status;
}

/* White space is dropped, since mail folds long lines. At a terminal, one line is the end. */
static void read_pasted(struct buf *text)
{
    bool interactive = isatty(STDIN_FILENO);
    if (interactive)
        cli_say("paste what `gangway share` printed, and press Enter");
    for (int c; (c = getchar()) != EOF && !(interactive && c == '\n') && !text->failed;)
        if (!isspace(c))
            buf_add_char(text, (char)c);
}

static struct json decode_invitation(struct json_doc *doc, struct buf *text)
{
    char *start = text->data ? strstr(text->data, INVITATION_PREFIX) : NULL;
    size_t len;
    if (!start)
        return (struct json){0};
    start += strlen(INVITATION_PREFIX);
    if (!base64_decode(start, strcspn(start, "\"'`"), start, &len))
        return (struct json){0};
    return json_parse(doc, start, len, 4);
}

static int link_by_invitation(struct cli *cli, struct json invitation)
{
    const char *url = json_text(json_get(invitation, "url"));
    const char *token = json_text(json_get(invitation, "token"));
    const char *headers[HEADERS_MAX + 1] = {NULL};
    size_t count = 0;
    JSON_EACH (header, json_get(invitation, "headers"))
        if (count < HEADERS_MAX)
            headers[count++] = json_text(header);
    if (!url || !token)
        return cli_fail("stdin does not hold a whole invitation; pass on all that `gangway share` "
                        "printed, from \"" INVITATION_PREFIX "\" on, or give the bridge's URL");
    return link_to(cli, url, token, headers);
}

int command_link(struct cli *cli)
{
    const char *url = cli->args[1];
    if (url && strncmp(url, INVITATION_PREFIX, strlen(INVITATION_PREFIX)) == 0)
        return cli_fail("an invitation is a secret, so give it on stdin and not as an argument");
    if (url || cli_has(cli, "command"))
        return link_with_token(cli, url);

    struct buf text = {.max = INVITATION_MAX};
    struct json_doc doc = {0};
    read_pasted(&text);
    int status = link_by_invitation(cli, decode_invitation(&doc, &text));
    json_doc_free(&doc);
    buf_free(&text);
    return status;
}
