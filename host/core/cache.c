#include "host/core/cache.h"

#include <errno.h>
#include <stdlib.h>

#include "host/core/text.h"
#include "protocol/disk/disk.h"

gw_code cache_folder(const char *name, char path[PATH_MAX], gw_error *error)
{
    const char *cache = text_or(getenv("XDG_CACHE_HOME"), ""), *home = text_or(getenv("HOME"), "");
    if (*cache != '/' && !*home)
        return fail(error, GW_ERR_INVALID, "there is no cache; set XDG_CACHE_HOME or HOME");
    char *wanted = NULL;
    struct fault fault = {0};
    gw_code code = GW_OK;
    if (*cache == '/' ? !text_printf(&wanted, "%s/gangway/%s", cache, name)
                      : !text_printf(&wanted, "%s/.cache/gangway/%s", home, name))
        code = fail_no_memory(error);
    else if (!make_directories(wanted, S_IRWXU, &fault))
        code = fail(error, fail_with_fault(NULL, &fault), "XDG_CACHE_HOME must be writable: %s",
                    fault.message);
    else if (!realpath(wanted, path))
        code = fail_errno(error, errno, "cannot use %s", wanted);
    free(wanted);
    return code;
}
