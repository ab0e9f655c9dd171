/* What no argument can send to a sandbox: a stored login, the user's home, and a key that is to
 * stay on the host. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define _GNU_SOURCE /* glibc hides memmem() without it */

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/wrap/wrap.h"
#include "protocol/disk/entry.h"

static const char *variable_value(const char *const *variables, const char *name)
{
    const char *value = NULL;
    for (size_t len = strlen(name); *variables; variables++) {
        if (text_starts(*variables, name) && (*variables)[len] == '=')
            value = *variables + len + 1;
    }
    return value;
}

static void add_login(gw_wrap *wrap, const char *top, const char *folder, const char *name)
{
    struct buf path = {0};
    char real[PATH_MAX];
    if (top && buf_printf(&path, "%s/%s/%s", top, folder, name) && realpath(path.data, real))
        string_list_add(&wrap->logins, real);
    wrap->logins.failed |= path.failed;
    buf_free(&path);
}

gw_code logins_find(gw_wrap *wrap, const char *const *variables, gw_error *error)
{
    for (const struct driver *const *driver = drivers; *driver; driver++) {
        const struct stored_login *login = (*driver)->wrap ? (*driver)->wrap->logins : NULL;
        for (; login && login->name; login++) {
            add_login(wrap, variable_value(variables, login->variable), ".", login->name);
            add_login(wrap, variable_value(variables, "HOME"), login->folder, login->name);
        }
    }
    return wrap->logins.failed ? fail_no_memory(error) : GW_OK;
}

gw_code admit_file(const gw_wrap *wrap, const char *path, gw_error *error)
{
    for (const char *const *login = string_list_items(&wrap->logins); *login; login++) {
        if (strcmp(*login, path) == 0)
            return fail(error, GW_ERR_INVALID,
                        "%s is a stored login, which never goes to a sandbox", path);
    }
    return GW_OK;
}

static void exclude_exactly(struct string_list *exclude, const char *path)
{
    struct buf pattern = {0};
    for (; *path; path++)
        buf_printf(&pattern, "%s%c", strchr("*?[\\ ", *path) ? "\\" : "", *path);
    exclude->failed |= pattern.failed;
    string_list_add(exclude, pattern.data);
    buf_free(&pattern);
}

static bool holds_home(const char *path)
{
    char home[PATH_MAX];
    return strcmp(path, "/") == 0 || (realpath(text_or(getenv("HOME"), ""), home) &&
                                      (strcmp(home, path) == 0 || path_is_below(home, path)));
}

gw_code admit_folder(const gw_wrap *wrap, const char *path, struct string_list *exclude,
                     gw_error *error)
{
    if (holds_home(path))
        return fail(error, GW_ERR_INVALID,
                    "%s holds your whole home folder, with its keys and logins, so it does not go "
                    "to a sandbox; use a project's folder",
                    path);
    for (const char *const *login = string_list_items(&wrap->logins); *login; login++) {
        if (path_is_below(*login, path))
            exclude_exactly(exclude, *login + strlen(path));
    }
    return exclude->failed ? fail_no_memory(error) : GW_OK;
}

gw_code admit_text(const gw_wrap *wrap, const char *what, const char *text, size_t len,
                   gw_error *error)
{
    const struct credentials *found = &wrap->agent->settings.credentials;
    if (wrap->agent->proxy && memmem(text, len, found->secret, strlen(found->secret)))
        return fail(error, GW_ERR_INVALID,
                    "%s holds the value of %s, which GW_AGENT_KEY_ON_HOST keeps out of the "
                    "sandbox; take it out of there",
                    what, found->chosen);
    return GW_OK;
}
