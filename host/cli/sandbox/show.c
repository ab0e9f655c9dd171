/* `ls`, `info` and `url`, and the ways in which other commands show a sandbox. */
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "host/cli/box/expiry.h"
#include "host/cli/sandbox/commands.h"

#define INFO_DEPTH_MAX 64

const struct option_spec ls_options[] = {
    {"all", 'a', OPTION_FLAG, NULL, "also those that Gangway made elsewhere with this E2B key"},
    {"meta", 0, OPTION_LIST, "K=V", "only those that have this metadata"},
    {0},
};

const struct option_spec url_options[] = {
    {"headers", 0, OPTION_FLAG, NULL, "print the headers that requests need, which are secret"},
    {0},
};

/* ---- For other commands ---- */

int print_name(const struct cli *cli, gw_sandbox *sandbox)
{
    const gw_sandbox_info *info = gw_sandbox_describe(sandbox);
    return cli_has(cli, "json") ? print_json_text(info->json) : print_line("%s", info->name);
}

int print_state(const struct cli *cli, gw_sandbox *sandbox)
{
    const gw_sandbox_info *info = gw_sandbox_describe(sandbox);
    if (cli_has(cli, "json"))
        return print_json_text(info->json);
    if (!info->deadline_ms)
        return print_line("%s is %s", info->name, info->state);
    return print_line("%s is %s, and %s", info->name, info->state, expiry_of(info).text);
}

static void add_rules(struct buf *out, const char *verb, struct json rules)
{
    const char *separator = verb;
    JSON_EACH (rule, rules) {
        buf_printf(out, "%s%s", separator,
                   json_is(rule, "0.0.0.0/0") ? "all" : json_text_or(rule, "?"));
        separator = ", ";
    }
}

static void add_policy(struct buf *out, struct json network)
{
    struct json allow = json_get(network, "allowOut"), deny = json_get(network, "denyOut");
    if (json_count(deny) == 0) {
        buf_add_text(out, "allow all\n");
        return;
    }
    add_rules(out, "allow ", allow);
    add_rules(out, json_count(allow) ? "; deny " : "deny ", deny);
    buf_add_char(out, '\n');
}

static struct json parse_info(struct json_doc *doc, const gw_sandbox_info *info)
{
    return json_parse(doc, info->json, strlen(info->json), INFO_DEPTH_MAX);
}

int print_policy(const struct cli *cli, gw_sandbox *sandbox)
{
    const gw_sandbox_info *info = gw_sandbox_describe(sandbox);
    if (cli_has(cli, "json"))
        return print_json_text(info->json);
    if (!info->has_policy)
        return cli_fail("%s has no network policy, which only a sandbox on E2B or bwrap can have",
                        info->name);
    struct json_doc doc = {0};
    struct buf text = {0};
    add_policy(&text, json_get(parse_info(&doc, info), "network"));
    json_doc_free(&doc);
    return print_text_and_free(&text);
}

/* ---- ls ---- */

static const char *provider_of(const gw_sandbox_info *info)
{
    return info->adopted ? "adopted" : info->provider;
}

static void add_row(struct buf *table, int name_width, const char *name, const char *provider,
                    const char *state, const char *expiry, const char *place)
{
    buf_printf(table, "%-*s  %-8s  %-11s  %-15s  %s\n", name_width, name, provider, state, expiry,
               place);
}

static int print_table(const gw_sandbox_list *list)
{
    size_t width = strlen("NAME");
    for (size_t i = 0; i < list->count; i++)
        width = max_u64(width, strlen(gw_sandbox_describe(list->sandboxes[i])->name));

    struct buf table = {0};
    add_row(&table, (int)width, "NAME", "PROVIDER", "STATE", "EXPIRY", "ID OR DIRECTORY");
    for (size_t i = 0; i < list->count; i++) {
        const gw_sandbox_info *info = gw_sandbox_describe(list->sandboxes[i]);
        struct phrase expiry = {"-"};
        if (info->deadline_ms)
            (void)snprintf(expiry.text, sizeof expiry.text, "%s in %.20s",
                           info->pauses_on_expiry ? "pause" : "kill",
                           time_until(info->deadline_ms).text);
        add_row(&table, (int)width, info->name, provider_of(info), info->state, expiry.text,
                *info->id ? info->id : info->directory);
    }
    return print_text_and_free(&table);
}

static int print_array(const gw_sandbox_list *list)
{
    struct buf json = {0};
    json_open_array(&json, NULL);
    for (size_t i = 0; i < list->count; i++) {
        const char *item = gw_sandbox_describe(list->sandboxes[i])->json;
        json_put_source(&json, NULL, item, strlen(item));
    }
    json_close_array(&json);
    return print_json_and_free(&json);
}

int command_ls(struct cli *cli)
{
    gw_sandbox_list *list;
    gw_provider *provider = cli_provider(cli);
    if (!provider || gw_sandboxes_matching(provider, cli_has(cli, "all") ? GW_LIST_ALL : 0,
                                           cli_list(cli, "meta"), &list, &cli->error))
        return cli_report(cli);
    int status = cli_has(cli, "json") ? print_array(list) : print_table(list);
    gw_sandbox_list_free(list);
    return status;
}

/* ---- info ---- */

static void add_label(struct buf *out, const char *label)
{
    buf_printf(out, "%-11s", label);
}

static void add_field(struct buf *out, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    add_label(out, label);
    buf_printf(out, "%s\n", value);
}

static void add_ports(struct buf *out, const gw_sandbox_info *info, struct json is_public)
{
    if (info->port_count == 0)
        return;
    add_label(out, "ports");
    for (size_t i = 0; i < info->port_count; i++)
        buf_printf(out, i ? ", %u" : "%u (the bridge)", info->ports[i]);
    if (json_exists(is_public))
        buf_add_text(out, json_is_true(is_public) ? "; public" : "; private");
    buf_add_char(out, '\n');
}

static void add_share(struct buf *out, const char *label, uint64_t used, uint64_t total)
{
    add_label(out, label);
    buf_printf(out, "%" PRIu64 " of %" PRIu64 " MiB used\n", used / MIB, total / MIB);
}

static void add_usage(struct buf *out, const gw_sandbox_info *info, const gw_metrics *metrics)
{
    if (metrics) {
        add_label(out, "cpu");
        buf_printf(out, "%.0f%% of %" PRIu64 " used\n", metrics->cpu_percent, metrics->cpus);
        add_share(out, "memory", metrics->memory_used, metrics->memory_total);
        add_share(out, "disk", metrics->disk_used, metrics->disk_total);
    } else if (info->memory_mib) {
        add_label(out, "memory");
        buf_printf(out, "%" PRIu64 " MiB\n", info->memory_mib);
    }
}

static int print_details(const gw_sandbox_info *info, const gw_metrics *metrics)
{
    struct json_doc doc = {0};
    struct json fields = parse_info(&doc, info);
    struct buf out = {0};
    add_field(&out, "name", info->name);
    add_field(&out, "provider", provider_of(info));
    add_field(&out, "state", info->state);
    add_field(&out, "id", info->id);
    add_field(&out, "template", info->template_name);
    add_field(&out, "url", json_text(json_get(fields, "url")));
    add_field(&out, "command", json_bytes_text(json_get(fields, "command")));
    add_field(&out, "target", json_bytes_text(json_get(fields, "target")));
    add_field(&out, "via", json_bytes_text(json_get(fields, "via")));
    add_field(&out, "directory", info->directory);
    add_ports(&out, info, json_get(fields, "public"));
    add_field(&out, "created", date_of(info->created_ms).text);
    if (info->deadline_ms)
        add_field(&out, "expiry", expiry_of(info).text);
    add_usage(&out, info, metrics);
    if (info->has_policy) {
        add_label(&out, "network");
        add_policy(&out, json_get(fields, "network"));
    }
    JSON_EACH (mount, json_get(fields, "mounts")) {
        add_label(&out, "mount");
        buf_printf(&out, "%s%s\n", json_bytes_text(json_get(mount, "path")),
                   json_is_true(json_get(mount, "writable")) ? ":rw" : "");
    }
    JSON_EACH_MEMBER (key, json_get(fields, "metadata")) {
        add_label(&out, "metadata");
        buf_printf(&out, "%s=%s\n", json_text_or(key, "?"), json_text_or(json_next(key), "?"));
    }
    json_doc_free(&doc);
    return print_text_and_free(&out);
}

static int describe_bridge(struct cli *cli, const char *url)
{
    gw_client *client = cli_connect(cli, url);
    if (!client)
        return cli_report(cli);
    const char *directory = gw_view_directory(gw_client_view(client));
    struct buf out = {0};
    if (!cli_has(cli, "json")) {
        add_field(&out, "state", "running");
        add_field(&out, "url", url);
        add_field(&out, "directory", directory);
        return print_text_and_free(&out);
    }
    json_open_object(&out, NULL);
    json_put_text(&out, "state", "running");
    json_put_text(&out, "url", url);
    json_put_bytes_text(&out, "directory", directory);
    if (gw_client_bridge_pid(client))
        json_put_u64(&out, "pid", gw_client_bridge_pid(client));
    json_close_object(&out);
    return print_json_and_free(&out);
}

int command_info(struct cli *cli)
{
    if (is_bridge_url(cli->args[0]))
        return describe_bridge(cli, cli->args[0]);
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || gw_sandbox_refresh(sandbox, &cli->error))
        return cli_report(cli);
    const gw_metrics *metrics = NULL;
    const char *state = gw_sandbox_describe(sandbox)->state;
    if (strcmp(state, "running") == 0 || strcmp(state, "bridge-down") == 0)
        (void)gw_sandbox_metrics(sandbox, &metrics, NULL); /* there may be none */
    const gw_sandbox_info *info = gw_sandbox_describe(sandbox);
    return cli_has(cli, "json") ? print_json_text(info->json) : print_details(info, metrics);
}

/* ---- url ---- */

static int print_endpoint_json(const gw_endpoint *endpoint, bool with_headers)
{
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "url", endpoint->host_url);
    if (strcmp(endpoint->url, endpoint->host_url) != 0)
        json_put_text(&json, "gateway_url", endpoint->url);
    if (with_headers) {
        json_open_array(&json, "headers");
        for (const char *const *header = endpoint->headers; *header; header++)
            json_put_text(&json, NULL, *header);
        json_close_array(&json);
    }
    json_close_object(&json);
    return print_json_and_free(&json);
}

int command_url(struct cli *cli)
{
    uint16_t port = 0;
    const gw_endpoint *endpoint;
    gw_sandbox *sandbox = cli_open_sandbox(cli, cli->args[0]);
    if (!sandbox || (cli->args[1] && !parse_port(cli, cli->args[1], &port)) ||
        gw_sandbox_endpoint(sandbox, port, &endpoint, &cli->error))
        return cli_report(cli);
    if (cli_has(cli, "json"))
        return print_endpoint_json(endpoint, cli_has(cli, "headers"));
    if (cli_has(cli, "headers")) {
        struct buf lines = {0};
        for (const char *const *header = endpoint->headers; *header; header++)
            buf_printf(&lines, "%s\n", *header);
        return print_text_and_free(&lines);
    }
    if (*endpoint->headers && isatty(STDOUT_FILENO))
        cli_say("requests to this port need the headers that --headers prints");
    return print_line("%s", endpoint->host_url);
}
