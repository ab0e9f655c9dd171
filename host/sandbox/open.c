/* Getting a handle, by creating a sandbox or by finding its name. */
#include "host/sandbox/create.h"
#include "host/sandbox/kinds.h"
#include "host/sandbox/take_up.h"

/* ---- Creating ---- */

static gw_code read_options(gw_sandbox_options *options, const gw_sandbox_options *given,
                            const struct sandbox_kind **kind, gw_error *error)
{
    *kind = NULL;
    gw_code code = options_read(options, sizeof *options, given, error);
    if (code)
        return code;
    for (size_t i = 0; (*kind = sandbox_kinds[i]); i++)
        if ((*kind)->id == options->kind && (*kind)->create)
            return GW_OK;
    return fail(error, GW_ERR_INVALID, "no provider creates sandboxes of kind %d",
                (int)options->kind);
}

gw_code gw_sandbox_check(gw_provider *provider, const gw_sandbox_options *options, gw_error *error)
{
    gw_sandbox_options copy;
    const struct sandbox_kind *kind;
    gw_code code = read_options(&copy, options, &kind, error);
    if (code)
        return code;
    gw_sandbox *handle = handle_new(provider);
    code = handle ? create_plan(handle, kind, &copy, error) : fail_no_memory(error);
    gw_sandbox_close(handle);
    return code;
}

bool sandbox_is_made(const gw_sandbox *sandbox)
{
    return sandbox->saved.ready;
}

gw_code sandbox_finish_creating(gw_sandbox *sandbox, const gw_sandbox_options *options,
                                gw_error *error)
{
    gw_code code = sandbox->kind->create(sandbox, options, error);
    if (code)
        return code;
    sandbox->saved.ready = true;
    if (!(code = handle_save(sandbox, error)))
        sandbox->temporary = options->flags & GW_SANDBOX_TEMPORARY;
    return code;
}

/* Until the last step it counts as temporary, so that closing the handle undoes any failure. */
static gw_code create(gw_sandbox *sandbox, const gw_sandbox_options *given, gw_error *error)
{
    gw_sandbox_options options;
    const struct sandbox_kind *kind;
    gw_code code;
    if ((code = read_options(&options, given, &kind, error)) ||
        (code = create_begin(sandbox, kind, &options, error)))
        return code;
    return sandbox_finish_creating(sandbox, &options, error);
}

gw_code gw_sandbox_create(gw_provider *provider, const gw_sandbox_options *options,
                          gw_sandbox **sandbox, gw_error *error)
{
    gw_sandbox *handle = handle_new(provider);
    return handle_deliver(handle, handle ? create(handle, options, error) : fail_no_memory(error),
                          sandbox);
}

/* ---- Finding ---- */

/* `asked` has a bit for each kind whose provider is to look. */
static gw_code find(gw_sandbox *sandbox, const char *name, unsigned asked, gw_error *error)
{
    for (size_t i = 0; (sandbox->kind = sandbox_kinds[i]); i++) {
        if (!sandbox->kind->find || !(asked & 1U << sandbox->kind->id))
            continue;
        gw_code code = sandbox->kind->find(sandbox, name, error);
        if (code != GW_ERR_NOT_FOUND)
            return code;
    }
    return fail(
        error, GW_ERR_NOT_FOUND,
        "there is no sandbox named %s; `gangway ls` lists them, and `gangway new %s` makes it",
        name, name);
}

static gw_code open_unsaved(gw_sandbox *sandbox, const char *name, unsigned asked, gw_error *error)
{
    gw_code code = find(sandbox, name, asked, error);
    if (!code)
        code = store_add(sandbox->provider->home, &sandbox->saved, error);
    if (code != GW_ERR_EXISTS)
        return code;
    saved_free(&sandbox->saved); /* another process has just found it too */
    return kinds_load(sandbox, name, error);
}

static gw_code open_named(gw_provider *provider, const char *name, unsigned asked,
                          gw_sandbox **sandbox, gw_error *error)
{
    gw_sandbox *handle = handle_new(provider);
    gw_code code = handle ? store_check_name(name, error) : fail_no_memory(error);
    if (!code)
        code = kinds_load(handle, name, error);
    if (code == GW_ERR_NOT_FOUND)
        code = open_unsaved(handle, name, asked, error);
    return handle_deliver(handle, code, sandbox);
}

gw_code gw_sandbox_open(gw_provider *provider, const char *name, gw_sandbox **sandbox,
                        gw_error *error)
{
    return open_named(provider, name, ~0U, sandbox, error);
}

gw_code sandbox_find(gw_provider *provider, gw_sandbox_kind kind, const char *name,
                     gw_sandbox **sandbox, gw_error *error)
{
    return open_named(provider, name, 1U << kind, sandbox, error);
}

gw_code sandbox_find_saved(gw_provider *provider, const char *name, gw_sandbox **sandbox,
                           gw_error *error)
{
    return open_named(provider, name, 0, sandbox, error);
}
