#include "host/cli/box/env_check.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define WORD_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define LIST(...)  ((const char *const[]){__VA_ARGS__, NULL})

/* One variable, and where the user wrote it. */
struct written {
    char name[128];
    const char *value;
    const char *place; /* NULL for --env */
};

static bool matches_any(const char *const *patterns, const char *name)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool is_given_by_option(const struct cli *cli, const char *name)
{
    size_t len = strlen(name);
    for (const char *const *given = cli_list(cli, "env"); *given; given++)
        if (strncmp(*given, name, len) == 0 && (*given)[len] == '=')
            return true;
    return false;
}

/* NULL unless the value that counts is written in a file. --env sets nothing for the command. */
static const char *place_of(const struct cli *cli, const char *name)
{
    const char *place = variables_get(&cli->box->places, name);
    return place && *place && (is_host_setting(name) || !is_given_by_option(cli, name)) ? place
                                                                                        : NULL;
}

/* False if the item is only what the shell has too, which the user has chosen already. */
static bool look_at(const struct cli *cli, const char *item, struct written *variable)
{
    size_t len = strcspn(item, "=");
    const char *ours = shell_value(item, len);
    (void)snprintf(variable->name, sizeof variable->name, "%.*s", (int)len, item);
    variable->value = item + len + 1;
    variable->place = place_of(cli, variable->name);
    return *variable->value && !(ours && strcmp(ours, variable->value) == 0);
}

static bool is_news(struct cli *cli, const char *topic, const struct written *variable)
{
    char key[sizeof variable->name + 16];
    (void)snprintf(key, sizeof key, "%s %s", topic, variable->name);
    if (variables_get(&cli->box->warned, key))
        return false;
    variables_set(&cli->box->warned, key, strlen(key), ""); /* at worst it is said twice */
    return true;
}

/* ---- What a shell would have expanded ---- */

static bool holds_paths(const char *name)
{
    return matches_any(LIST("*PATH", "*HOME", "*DIR", "*DIRS", "*_ROOT", "*PREFIX"), name);
}

static bool path_needs_shell(const char *value)
{
    for (const char *c = value; (c = strchr(c, '$')); c++)
        if (isalpha((unsigned char)c[1]) || (c[1] && strchr("_{(", c[1])))
            return true;
    return value[0] == '~' || strstr(value, ":~");
}

/* A password may hold any `$`, so only the whole name of a variable that is set counts. */
static bool names_variable(const struct cli *cli, const char *value)
{
    for (const char *c = value; (c = strchr(c, '$')); c++) {
        char name[128];
        const char *start = c + 1 + (c[1] == '{');
        size_t len = min_u64(strspn(start, WORD_CHARS), sizeof name - 1);
        (void)snprintf(name, sizeof name, "%.*s", (int)len, start);
        if (len > 1 && (getenv(name) || variables_get(&cli->box->from_files, name)))
            return true;
    }
    return false;
}

static bool finds_system_programs(const char *path)
{
    return matches_any(
        LIST("/usr/bin:*", "*:/usr/bin:*", "*:/usr/bin", "/bin:*", "*:/bin:*", "*:/bin"), path);
}

/* On a command line the user's shell has had its turn, so there only a path is in doubt. */
static bool check_expansion(struct cli *cli, const struct written *variable)
{
    const char *name = variable->name, *value = variable->value;
    const char *place = variable->place ? variable->place : "--env";
    if (!(holds_paths(name) ? path_needs_shell(value)
                            : variable->place && names_variable(cli, value)))
        return true;
    char sign = strchr(value, '$') ? '$' : '~';
    if (strcmp(name, "PATH") == 0 && !finds_system_programs(value))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "%s: %c is not expanded, so with this PATH the sandbox would find no "
                         "program; leave PATH out, or write it in full, as in "
                         "/home/user/bin:/usr/local/bin:/usr/bin:/bin",
                         place, sign);
    if (is_news(cli, "expansion", variable))
        cli_say("warning: %s: %c is not expanded, so %s is taken just as it is written", place,
                sign, name);
    return true;
}

/* ---- Where keys go ---- */

#define PROXIES                                                                                    \
    LIST("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")

static const char *const e2b_addresses[] = {"E2B_API_URL", "E2B_DOMAIN", "E2B_SANDBOX_URL", NULL};

/* Without its user, password and query. Where it is unclear which part is the host, without all. */
static void put_address(char *out, size_t size, const char *url)
{
    const char *scheme_end = url + strspn(url, WORD_CHARS);
    const char *host = strncmp(scheme_end, "://", 3) == 0 ? scheme_end + 3 : url;
    int scheme_len = (int)(host - url);
    const char *at = strrchr(host, '@');
    if (at && at > host + strcspn(host, "/?#\\")) {
        (void)snprintf(out, size, "an address that may hold a password");
        return;
    }
    host = at ? at + 1 : host;
    (void)snprintf(out, size, "%.*s%.*s", scheme_len, url, (int)strcspn(host, "?#"), host);
}

static void warn_of_address(struct cli *cli, const struct written *address, const char *key)
{
    char shown[256];
    put_address(shown, sizeof shown, address->value);
    if (is_news(cli, "address", address))
        cli_say("warning: %s sets %s to %s, while %s comes from your shell; whoever has that "
                "address can get your credentials",
                address->place, address->name, shown, key);
}

static bool is_from_shell(struct cli *cli, const char *key)
{
    const char *ours = getenv(key), *used = cli_setting(cli, key);
    return ours && *ours && (used == ours || !place_of(cli, key)) &&
           (is_host_setting(key) || !is_given_by_option(cli, key));
}

static const char *first_set(struct cli *cli, const char *const *names)
{
    while (*names && !cli_setting(cli, *names) && !is_given_by_option(cli, *names))
        names++;
    return *names;
}

/* An agent is given its key unasked, and its address anew, but a new sandbox keeps its proxy for
 * the agents to come. Any other job has a key only if that is sent. */
static bool is_taken(struct cli *cli, const gw_model_endpoint *endpoint, bool is_proxy)
{
    const char *agent = cli_text(cli, "agent");
    if (!cli_takes(cli, "agent"))
        return cli_takes(cli, "template") && (is_proxy || endpoint->needs);
    return !cli_has(cli, "own-login") && !(is_proxy && cli_has(cli, "key-on-host")) &&
           (!agent || strcmp(agent, endpoint->agent) == 0);
}

/* A proxy lies on the way to all of them. */
static void check_endpoints(struct cli *cli, const struct variables *sent,
                            const struct written *address)
{
    bool is_proxy = matches_any(PROXIES, address->name);
    const gw_model_endpoint *endpoint;
    for (size_t i = 0; (endpoint = gw_model_endpoint_at(i)); i++) {
        if (!is_proxy && !matches_any(endpoint->addresses, address->name))
            continue;
        const char *key = first_set(cli, endpoint->keys);
        bool is_on = !endpoint->needs || first_set(cli, LIST(endpoint->needs));
        if (key && is_from_shell(cli, key) &&
            (variables_get(sent, key) || (is_on && is_taken(cli, endpoint, is_proxy))))
            warn_of_address(cli, address, key);
    }
}

/* ---- The checks ---- */

void env_check_settings(struct cli *cli)
{
    struct written variable;
    for (size_t i = 0; i < cli->box->from_files.count; i++) {
        const char *item = cli->box->from_files.items[i];
        if (!is_host_setting(item) || !look_at(cli, item, &variable) || !variable.place)
            continue;
        check_expansion(cli, &variable);
        if (matches_any(e2b_addresses, variable.name) && is_from_shell(cli, "E2B_API_KEY"))
            warn_of_address(cli, &variable, "E2B_API_KEY");
    }
}

bool env_check_sent(struct cli *cli, const struct variables *sent)
{
    struct written variable;
    for (size_t i = 0; i < sent->count; i++) {
        if (!look_at(cli, sent->items[i], &variable))
            continue;
        if (!check_expansion(cli, &variable))
            return false;
        if (variable.place)
            check_endpoints(cli, sent, &variable);
    }
    return true;
}
