#include "host/sandbox/kinds.h"

#include <string.h>

#include "host/sandbox/bwrap/bwrap.h"
#include "host/sandbox/e2b/e2b.h"
#include "host/sandbox/linked/linked.h"
#include "host/sandbox/local/local.h"
#include "host/sandbox/remote/remote.h"

const struct sandbox_kind *const sandbox_kinds[] = {
    &local_kind, &linked_kind, &e2b_kind, &ssh_kind.kind, &exec_kind.kind, &bwrap_kind, NULL};

static const struct sandbox_kind *kind_named(const char *name)
{
    const struct sandbox_kind *const *kind = sandbox_kinds;
    while (*kind && strcmp((*kind)->name, name) != 0)
        kind++;
    return *kind;
}

bool gw_sandbox_kind_named(const char *name, gw_sandbox_kind *kind)
{
    const struct sandbox_kind *found = kind_named(name);
    if (!found || !found->create)
        return false;
    *kind = found->id;
    return true;
}

bool kinds_have_walls(gw_sandbox_kind id)
{
    const struct sandbox_kind *const *kind = sandbox_kinds;
    while (*kind && (*kind)->id != id)
        kind++;
    return *kind && (*kind)->has_walls;
}

gw_code kinds_recognise(gw_sandbox *sandbox, gw_error *error)
{
    const struct sandbox_kind *kind = kind_named(sandbox->saved.provider);
    if (!kind)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "this Gangway has no provider \"%.40s\"; upgrade to use it",
                    sandbox->saved.provider);
    if (!kind->is_complete(&sandbox->saved))
        return fail(error, GW_ERR_INVALID, SAVED_DAMAGED);
    sandbox->kind = kind;
    return GW_OK;
}

gw_code kinds_load(gw_sandbox *sandbox, const char *name, gw_error *error)
{
    const char *home = sandbox->provider->home;
    char path[PATH_MAX];
    gw_error cause;
    gw_code code = store_load(home, name, &sandbox->saved, error);
    if (code || !kinds_recognise(sandbox, &cause))
        return code;
    code = store_path(home, name, RECORD_FILE, path, error);
    return code ? code : fail(error, cause.code, "cannot use %s: %s", path, cause.message);
}
