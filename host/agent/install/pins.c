/* A driver's pinned release, as npm and pnpm are asked for it. */
#include <stdio.h>
#include <string.h>

#include "host/agent/drivers/registry.h"
#include "host/agent/install/install.h"

#define ALIAS "cli" /* under which the package is installed */

static bool has_release(const struct driver *driver)
{
    return driver->release != NULL;
}

gw_code pin_for(struct pin *pin, const char *agent, const char *machine, bool musl, gw_error *error)
{
    const struct driver *driver = driver_named(agent);
    const char *cpu = strcmp(machine, "x86_64") == 0    ? "x64"
                      : strcmp(machine, "aarch64") == 0 ? "arm64"
                                                        : NULL;
    if (!driver || !has_release(driver))
        return fail(error, GW_ERR_UNSUPPORTED, "Gangway can install %s, not \"%.60s\"",
                    driver_names(has_release, " and ").text, agent);
    if (!cpu)
        return fail(error, GW_ERR_UNSUPPORTED, "%s has no release for \"%.40s\" machines", agent,
                    machine);

    const struct cli_release *release = driver->release;
    char package[CLI_PATH_SIZE], program[CLI_PATH_SIZE];
    release->locate(&(struct cli_platform){machine, cpu, musl}, package, program);
    *pin = (struct pin){
        .title = driver->title, .version = release->version, .disk_mb = release->disk_mb};
    (void)snprintf(pin->package, sizeof pin->package, ALIAS "@npm:%s", package);
    (void)snprintf(pin->program, sizeof pin->program, "node_modules/" ALIAS "/%s", program);
    return GW_OK;
}
