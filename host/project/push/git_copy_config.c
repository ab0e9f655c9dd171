/* The settings of a repository's copy: of all that holds here, at any level, what git needs to
 * show the same state and to commit in the user's name. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "host/project/push/git_copy.h"
#include "host/project/remote/url.h"

static const char *const kept[] = {
    "core.repositoryformatversion",
    "extensions.objectformat",
    "extensions.refstorage",
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.autocrlf",
    "core.eol",
    "core.quotepath",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "index.sparse",
    "status.*",
    "diff.ignoresubmodules",
    "i18n.commitencoding",
    "user.name",
    "user.email",
    "author.name",
    "author.email",
    "committer.name",
    "committer.email",
    "remote.*.fetch",
    "remote.*.promisor",
    "remote.*.partialclonefilter",
    "branch.*.merge",
    "submodule.active",
    "submodule.*.active",
    "submodule.*.ignore",
    NULL,
};

/* These are kept too, but may be a URL. */
static const char *const addresses[] = {
    "remote.*.url", "branch.*.remote", "submodule.*.url", "extensions.partialclone", NULL,
};

/* A local sandbox reads the user's own files as well, so it is not enough to leave these out. */
static const struct git_setting overruled[] = {
    {"commit.gpgsign", "false"}, {"tag.gpgsign", "false"},  {"core.hookspath", ".git/hooks"},
    {"core.fsmonitor", ""},      {"credential.helper", ""},
};

static const struct git_setting from_variables[] = {
    {"author.name", "GIT_AUTHOR_NAME"},
    {"author.email", "GIT_AUTHOR_EMAIL"},
    {"committer.name", "GIT_COMMITTER_NAME"},
    {"committer.email", "GIT_COMMITTER_EMAIL"},
};

static bool is_among(const char *key, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, key, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

static void put_if_harmless(const struct git_setting *setting, struct buf *out)
{
    struct buf address = {0};
    if (strchr(setting->key, ':'))
        return; /* a URL can stand for a remote's name */
    if (is_among(setting->key, kept))
        git_config_put(out, setting->key, setting->value);
    else if (is_among(setting->key, addresses) && strip_credentials(setting->value, &address))
        git_config_put(out, setting->key, buf_text(&address));
    out->failed |= address.failed;
    buf_free(&address);
}

static void put_variable(const char *key, const char *variable, struct buf *out)
{
    const char *value = getenv(variable);
    if (value && *value)
        git_config_put(out, key, value);
}

void git_copy_config(const struct git_config *config, struct buf *out)
{
    bool has_filter = false;
    git_config_put(out, "core.bare", "false");
    put_variable("user.email", "EMAIL", out);
    for (struct git_setting setting = {0}; git_config_next(config, &setting);) {
        put_if_harmless(&setting, out);
        has_filter |= fnmatch("filter.*", setting.key, 0) == 0;
    }
    for (size_t i = 0; i < COUNT_OF(from_variables); i++)
        put_variable(from_variables[i].key, from_variables[i].value, out);
    for (size_t i = 0; i < COUNT_OF(overruled); i++)
        if (git_config_get(config, overruled[i].key))
            git_config_put(out, overruled[i].key, overruled[i].value);

    /* A filter, such as Git LFS, stays here. Without it a file differs from its entry, so git must
     * go by the size and mtime, which a push keeps. */
    if (has_filter) {
        git_config_put(out, "core.checkstat", "minimal");
        git_config_put(out, "core.trustctime", "false");
    }
}
