/* gw_check_model_reach(): whether a network policy lets an agent reach its model. */
#include <stdio.h>
#include <string.h>

#include "host/agent/credentials/credentials.h"
#include "host/agent/credentials/ledger.h"
#include "host/sandbox/handle.h"

#define HOST_SIZE 256

static void take_host(const char *url, char host[HOST_SIZE])
{
    const char *scheme_end = strstr(url, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = memchr(start, '@', strcspn(start, "/"));
    start = at ? at + 1 : start;
    (void)snprintf(host, HOST_SIZE, "%.*s", (int)strcspn(start, ":/"), start);
}

/* A key that has been kept on the host stays there, unless the options choose another way. */
static bool is_relayed(const struct driver *driver, const gw_agent_options *options)
{
    struct ledger_summary summary;
    return !(options->flags & KEY_ROUTES) &&
           ledger_read(options->ledger, driver->name, NULL, &summary, NULL) == GW_OK &&
           summary.route == GW_AGENT_KEY_ON_HOST;
}

gw_code gw_check_model_reach(const gw_sandbox *sandbox, const gw_agent_options *options,
                             gw_error *error)
{
    gw_agent_options copy;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code || copy.flags & GW_AGENT_KEY_ON_HOST)
        return code;
    const char *wanted = copy.agent;
    struct buf blocked = {0};
    bool is_reached = false;
    for (const struct driver *const *driver = drivers; *driver && !is_reached; driver++) {
        char host[HOST_SIZE];
        if (!(*driver)->model || (wanted && strcmp(wanted, (*driver)->name) != 0))
            continue;
        const char *url = credentials_model_url(*driver, &copy);
        take_host(url ? url : "", host);
        is_reached = !url || gw_sandbox_may_reach(sandbox, host) || is_relayed(*driver, &copy);
        if (!strstr(buf_text(&blocked), host))
            buf_printf(&blocked, "%s%s", blocked.len ? " or " : "", host);
    }
    if (!is_reached && blocked.len && sandbox->kind->has_one_switch)
        code = fail(error, GW_ERR_UNREACHABLE,
                    "with no network, an agent reaches its model only by GW_AGENT_KEY_ON_HOST");
    else if (!is_reached && blocked.len)
        code = fail(error, GW_ERR_UNREACHABLE,
                    "the network policy cuts an agent off from its model; allow %s, or run the "
                    "agent with GW_AGENT_KEY_ON_HOST",
                    blocked.data);
    buf_free(&blocked);
    return code;
}
