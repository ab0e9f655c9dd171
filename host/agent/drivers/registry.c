#include "host/agent/drivers/registry.h"

#include <stdio.h>
#include <string.h>

#include "host/agent/drivers/acp/acp.h"
#include "host/agent/drivers/claude/claude.h"
#include "host/agent/drivers/codex/codex.h"

const struct driver *const drivers[] = {
    &claude_driver, &codex_driver, &opencode_driver, &acp_driver, NULL,
};

const struct driver *driver_named(const char *name)
{
    for (size_t i = 0; name && drivers[i]; i++) {
        if (strcmp(drivers[i]->name, name) == 0)
            return drivers[i];
    }
    return NULL;
}

const struct driver *driver_of_meta(struct json meta)
{
    if (json_u64_or(json_get(meta, "agent_format"), 0) != AGENT_FORMAT)
        return NULL;
    return driver_named(json_text(json_get(meta, "agent")));
}

enum wrapping wrapping_of_meta(struct json meta)
{
    struct json input = json_get(meta, "wrapped");
    return !json_is_set(input)      ? NOT_WRAPPED
           : json_is(input, "text") ? WRAPPED_TEXT
                                    : WRAPPED_LINES;
}

struct driver_names driver_names(bool (*fits)(const struct driver *driver), const char *last_joint)
{
    const char *chosen[COUNT_OF(drivers)];
    size_t count = 0;
    for (size_t i = 0; drivers[i]; i++) {
        if (!fits || fits(drivers[i]))
            chosen[count++] = drivers[i]->name;
    }
    struct driver_names names = {""};
    for (size_t i = 0; i < count; i++) {
        size_t len = strlen(names.text);
        const char *joint = i == 0 ? "" : i + 1 == count ? last_joint : ", ";
        (void)snprintf(names.text + len, sizeof names.text - len, "%s%s", joint, chosen[i]);
    }
    return names;
}

const gw_model_endpoint *gw_model_endpoint_at(size_t index)
{
    for (const struct driver *const *driver = drivers; *driver; driver++) {
        const gw_model_endpoint *endpoint = (*driver)->model ? (*driver)->model->endpoints : NULL;
        for (; endpoint && endpoint->agent; endpoint++) {
            if (index-- == 0)
                return endpoint;
        }
    }
    return NULL;
}
