/* Templates with the pinned pnpm and agent CLIs. */
#include "host/sandbox/e2b/template/template.h"
#include "host/agent/install/pins.h"
#include "host/sandbox/executable.h"

/* The template's machine must be the bridge's. */
static gw_code add_agent(struct recipe *recipe, const char *agent, gw_error *error)
{
    struct executable bridge;
    bool arm = executable_for(&bridge, "Linux", "x86_64", "", NULL) != GW_OK;
    struct pin pin;
    gw_code code = pin_for(&pin, agent, arm ? "aarch64" : "x86_64", LIBC_GNU, error);
    if (code)
        return code;
    bool added =
        string_list_printf(&recipe->as_root,
                           "npm install --ignore-scripts --prefix /opt/gangway/%s %s"
                           " && npm cache clean --force"
                           " && ln -sf /opt/gangway/%s/%s /usr/local/bin/%s && %s --version",
                           agent, pin.package, agent, pin.program, agent, agent);
    return added ? GW_OK : fail_no_memory(error);
}

static gw_code write_recipe(struct recipe *recipe, const gw_template_options *options,
                            gw_error *error)
{
    gw_code code = recipe_read(recipe, options, error);
    if (code)
        return code;
    if (!string_list_printf(&recipe->as_root,
                            "npm install -g pnpm@" PINNED_PNPM " && pnpm --version"))
        return fail_no_memory(error);
    for (const char *const *agent = recipe->options.agents; agent && *agent && !code; agent++)
        code = add_agent(recipe, *agent, error);
    return code;
}

gw_code gw_template_build(gw_provider *provider, const gw_template_options *options,
                          gw_template_list **built, gw_error *error)
{
    struct recipe recipe;
    if (built)
        *built = NULL;
    gw_code code = write_recipe(&recipe, options, error);
    if (!code)
        code = template_build(provider, &recipe, built, error);
    recipe_free(&recipe);
    return code;
}

gw_code gw_template_dockerfile(const gw_template_options *options, char **dockerfile,
                               gw_error *error)
{
    struct recipe recipe;
    *dockerfile = NULL;
    gw_code code = write_recipe(&recipe, options, error);
    if (!code)
        code = recipe_print(&recipe, dockerfile, error);
    recipe_free(&recipe);
    return code;
}
