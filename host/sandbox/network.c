#include "host/sandbox/network.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>

#include "host/core/string_list.h"
#include "host/core/text.h"

#define ALL          "all"
#define ALL_FOR_E2B  "0.0.0.0/0"
#define HOST_LEN_MAX 253

/* ---- Addresses and names ---- */

struct address_range {
    int family;
    unsigned bits;
    uint8_t address[16];
};

/* An address, with or without a prefix length. */
static bool range_parse(struct address_range *range, const char *text)
{
    char address[INET6_ADDRSTRLEN];
    size_t len = strcspn(text, "/");
    if (len >= sizeof address)
        return false;
    (void)snprintf(address, sizeof address, "%.*s", (int)len, text);
    range->family = strchr(address, ':') ? AF_INET6 : AF_INET;
    range->bits = range->family == AF_INET6 ? 128 : 32;
    if (inet_pton(range->family, address, range->address) != 1)
        return false;
    if (!text[len])
        return true;

    unsigned long bits = strtoul(text + len + 1, NULL, 10);
    if (!text_is_made_of(text + len + 1, TEXT_DIGITS) || bits > range->bits)
        return false;
    range->bits = (unsigned)bits;
    return true;
}

static bool is_range(const char *text)
{
    struct address_range range;
    return range_parse(&range, text);
}

static bool range_holds(const char *outer_text, const char *inner_text)
{
    struct address_range outer, inner;
    if (!range_parse(&outer, outer_text) || !range_parse(&inner, inner_text) ||
        outer.family != inner.family || outer.bits > inner.bits)
        return false;
    for (unsigned bit = 0; bit < outer.bits; bit++)
        if ((outer.address[bit / 8] ^ inner.address[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

/* Digits and dots alone are a mistyped address. */
static bool is_name(const char *text)
{
    if (strcmp(text, "*") == 0)
        return true;
    const char *host = text_starts(text, "*.") ? text + 2 : text;
    return text_is_made_of(host, TEXT_ALNUM "-_.") && !text_is_made_of(host, TEXT_DIGITS ".") &&
           *host != '.' && !strstr(host, "..") && strlen(host) <= HOST_LEN_MAX;
}

/* "*.host" matches at any depth below the host, but not the host itself. */
static bool name_matches(const char *pattern, const char *host)
{
    if (*pattern != '*')
        return strcasecmp(pattern, host) == 0;
    size_t suffix_len = strlen(pattern + 1), len = strlen(host);
    return len > suffix_len && strcasecmp(pattern + 1, host + len - suffix_len) == 0;
}

static bool is_all(const char *entry)
{
    return strcmp(entry, ALL) == 0 || strcmp(entry, ALL_FOR_E2B) == 0;
}

static bool is_named_host(const char *entry)
{
    return !is_all(entry) && !is_range(entry);
}

static bool has_any(const char *const *list, bool (*test)(const char *))
{
    while (*list && !test(*list))
        list++;
    return *list != NULL;
}

/* ---- Checking ---- */

static gw_code check_entries(const gw_network_policy *policy, gw_error *error)
{
    for (const char *const *entry = policy->allow; *entry; entry++)
        if (!is_range(*entry) && !is_name(*entry))
            return fail(
                error, GW_ERR_INVALID,
                "cannot allow \"%s\": give one domain (example.com or *.example.com, with no "
                "scheme, port or path), one address or CIDR, or \"all\"",
                *entry);
    for (const char *const *entry = policy->deny; *entry; entry++)
        if (is_named_host(*entry))
            return fail(
                error, GW_ERR_INVALID,
                "cannot deny \"%s\": E2B denies only an address, a CIDR or \"all\"; to keep "
                "a sandbox from a name, allow just the domains that it needs",
                *entry);
    if (has_any(policy->allow, is_all) && has_any(policy->deny, is_all))
        return fail(error, GW_ERR_INVALID, "a policy cannot both allow all and deny all");
    return GW_OK;
}

/* In the copy neither list is NULL. */
static gw_code read_policy(gw_network_policy *policy, const gw_network_policy *given,
                           gw_error *error)
{
    gw_code code = options_read(policy, sizeof *policy, given, error);
    if (code)
        return code;
    policy->allow = policy->allow ? policy->allow : NO_STRINGS;
    policy->deny = policy->deny ? policy->deny : NO_STRINGS;
    return check_entries(policy, error);
}

gw_code gw_network_policy_check(const gw_network_policy *policy, gw_error *error)
{
    gw_network_policy copy;
    return read_policy(&copy, policy, error);
}

static bool is_allow_list(const gw_network_policy *policy)
{
    return *policy->allow && !has_any(policy->allow, is_all);
}

bool network_restricts(const gw_network_policy *policy)
{
    gw_network_policy copy;
    return read_policy(&copy, policy, NULL) || is_allow_list(&copy) || *copy.deny;
}

bool network_denies_all(const gw_network_policy *policy)
{
    gw_network_policy copy;
    return !read_policy(&copy, policy, NULL) && !*copy.allow && has_any(copy.deny, is_all);
}

/* ---- Warning ---- */

static void warn_if_defeated(gw_loop *loop, const char *denied, const char *const *allow)
{
    for (const char *const *allowed = allow; *allowed; allowed++)
        if (range_holds(*allowed, denied) || range_holds(denied, *allowed))
            loop_log(loop, GW_LOG_WARNING,
                     "on E2B an allow beats a deny, so denying %s does nothing where %s is allowed",
                     denied, *allowed);
    if (has_any(allow, is_named_host))
        loop_log(loop, GW_LOG_WARNING,
                 "on E2B an allow beats a deny, so an allowed domain stays reachable even at an "
                 "address in %s",
                 denied);
}

static void warn_if_private(gw_loop *loop, const char *allowed)
{
    static const char *const blocked[] = {
        "10.0.0.0/8",     "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
        "192.168.0.0/16", "::1",           "fc00::/7",    "fe80::/10"};
    for (size_t i = 0; i < COUNT_OF(blocked); i++)
        if (range_holds(blocked[i], allowed))
            loop_log(loop, GW_LOG_WARNING, "E2B always blocks %s, so allowing %s does nothing",
                     blocked[i], allowed);
}

static bool holds_resolver(const char *entry)
{
    return range_holds(entry, "8.8.8.8");
}

static void warn_of_allow_list(gw_loop *loop, const gw_network_policy *policy)
{
    for (const char *const *denied = policy->deny; *denied; denied++)
        if (!is_all(*denied))
            warn_if_defeated(loop, *denied, policy->allow);
    for (const char *const *allowed = policy->allow; *allowed; allowed++)
        warn_if_private(loop, *allowed);
    if (!has_any(policy->allow, is_named_host) && !has_any(policy->allow, holds_resolver))
        loop_log(loop, GW_LOG_WARNING,
                 "a policy that allows only addresses opens no DNS resolver; allow 8.8.8.8 too if "
                 "names must resolve");
}

void network_warn(const gw_network_policy *policy, gw_loop *loop)
{
    gw_network_policy copy;
    if (!read_policy(&copy, policy, NULL) && is_allow_list(&copy))
        warn_of_allow_list(loop, &copy);
}

/* ---- E2B's terms ---- */

static void put_entries(struct buf *out, const char *const *list)
{
    for (; *list; list++)
        if (!is_all(*list))
            json_put_text(out, NULL, *list);
}

/* E2B allows by default, so "allow all" is no rule, and an allow list needs a deny behind it. */
gw_code network_put(struct buf *out, const gw_network_policy *policy, gw_error *error)
{
    gw_network_policy copy;
    gw_code code = read_policy(&copy, policy, error);
    if (code)
        return code;

    if (is_allow_list(&copy)) {
        json_open_array(out, "allowOut");
        put_entries(out, copy.allow);
        json_close_array(out);
    }
    if (is_allow_list(&copy) || *copy.deny) {
        json_open_array(out, "denyOut");
        put_entries(out, copy.deny);
        if (is_allow_list(&copy) || has_any(copy.deny, is_all))
            json_put_text(out, NULL, ALL_FOR_E2B);
        json_close_array(out);
    }
    return GW_OK;
}

static bool list_matches(struct json list, const char *host)
{
    JSON_EACH (item, list) {
        const char *entry = json_text_or(item, "");
        if (is_all(entry) ||
            (is_range(entry) ? range_holds(entry, host) : name_matches(entry, host)))
            return true;
    }
    return false;
}

bool network_permits(struct json rules, const char *host)
{
    return list_matches(json_get(rules, "allowOut"), host) ||
           !list_matches(json_get(rules, "denyOut"), host);
}

/* Only a rule for everything matches a name that nobody can have. */
bool network_is_closed(const char *rules)
{
    struct json_doc doc = {0};
    bool closed = rules && !network_permits(json_parse(&doc, rules, strlen(rules), 3), "?");
    json_doc_free(&doc);
    return closed;
}
