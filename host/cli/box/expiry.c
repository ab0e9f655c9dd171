#include "host/cli/box/expiry.h"

#include <inttypes.h>
#include <time.h>

#include "host/cli/box/box.h"

struct phrase date_of(uint64_t ms)
{
    struct phrase date = {"?"};
    time_t seconds = (time_t)(ms / SECOND_MS);
    struct tm parts;
    if (localtime_r(&seconds, &parts))
        (void)strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S %Z", &parts);
    return date;
}

struct phrase span_of(uint64_t ms)
{
    struct phrase span;
    uint64_t seconds = ms / SECOND_MS, minutes = (seconds + 30) / 60;
    if (seconds < 100)
        (void)snprintf(span.text, sizeof span.text, "%" PRIu64 "s", seconds);
    else if (minutes < 100)
        (void)snprintf(span.text, sizeof span.text, "%" PRIu64 "m", minutes);
    else
        (void)snprintf(span.text, sizeof span.text, "%" PRIu64 "h%02" PRIu64 "m", minutes / 60,
                       minutes % 60);
    return span;
}

struct phrase time_until(uint64_t ms)
{
    return span_of(excess(ms, (uint64_t)time(NULL) * SECOND_MS));
}

struct phrase expiry_of(const gw_sandbox_info *info)
{
    struct phrase expiry;
    (void)snprintf(expiry.text, sizeof expiry.text, "%s at %.40s, in %.20s",
                   info->pauses_on_expiry ? "pauses" : "is killed", date_of(info->deadline_ms).text,
                   time_until(info->deadline_ms).text);
    return expiry;
}

void cli_say_deadline(struct cli *cli)
{
    gw_sandbox *sandbox = cli_sandbox(cli);
    const gw_sandbox_info *info = sandbox ? gw_sandbox_describe(sandbox) : NULL;
    if (!info || !info->lifetime_ms || info->temporary)
        return;
    (void)gw_sandbox_refresh(sandbox, NULL); /* without a key, the saved deadline must do */
    info = gw_sandbox_describe(sandbox);
    if (info->deadline_ms)
        cli_say("sandbox %s %s; `gangway extend %s 1h` puts that off", info->name,
                expiry_of(info).text, info->name);
}
