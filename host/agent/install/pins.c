#include "host/agent/install/pins.h"

#include <stdio.h>
#include <string.h>

#include "host/agent/drivers/registry.h"
#include "host/core/error.h"

#define ALIAS "cli" /* under which the package is installed */

static bool has_release(const struct driver *driver)
{
    return driver->release != NULL;
}

static gw_code find_package(const struct driver *driver, const char *machine, enum libc libc,
                            const struct cli_package **package, gw_error *error)
{
    bool fits_machine = false;
    for (*package = driver->release->packages; (*package)->machine; ++*package) {
        if (strcmp((*package)->machine, machine) != 0)
            continue;
        if ((*package)->needs == LIBC_NONE || (*package)->needs == libc)
            return GW_OK;
        fits_machine = true;
    }
    if (fits_machine)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s needs a C library, and the sandbox has neither glibc nor musl; use one "
                    "that has, or another agent",
                    driver->title);
    return fail(error, GW_ERR_UNSUPPORTED, "%s has no release for \"%.40s\" machines", driver->name,
                machine);
}

gw_code pin_for(struct pin *pin, const char *agent, const char *machine, enum libc libc,
                gw_error *error)
{
    const struct driver *driver = driver_named(agent);
    if (!driver || !has_release(driver))
        return fail(error, GW_ERR_UNSUPPORTED, "Gangway can install %s, not \"%.60s\"",
                    driver_names(has_release, " and ").text, agent);
    const struct cli_release *release = driver->release;
    *pin = (struct pin){
        .title = driver->title, .version = release->version, .disk_mb = release->disk_mb};
    gw_code code = find_package(driver, machine, libc, &pin->source, error);
    if (code)
        return code;
    const struct cli_package *source = pin->source;
    (void)snprintf(pin->package, sizeof pin->package, ALIAS "@npm:%s@%s", source->name,
                   source->version);
    (void)snprintf(pin->program, sizeof pin->program, "node_modules/" ALIAS "/%s", source->program);
    const char *scope_end = strchr(source->name, '/');
    (void)snprintf(pin->stem, sizeof pin->stem, "%s-%s", scope_end ? scope_end + 1 : source->name,
                   source->version);
    return GW_OK;
}
