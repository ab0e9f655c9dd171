#include "host/project/remote/url.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/text.h"

/* As to git, a colon before the first slash makes a URL of it. */
static bool names_host(const char *source)
{
    size_t len = strcspn(source, ":/#");
    return len > 0 && source[len] == ':';
}

bool gw_is_git_url(const char *source)
{
    if (!source || access(source, F_OK) == 0)
        return false;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s", (int)strcspn(source, "#"), source);
    return names_host(source) || access(path, F_OK) == 0;
}

bool strip_credentials(const char *url, struct buf *out)
{
    const char *host = strstr(url, "://");
    if (strstr(url, "::") && (!host || strstr(url, "::") < host))
        return false; /* the arguments of a helper */
    if (!host)
        return !strchr(url + strcspn(url, ":"), '@') && buf_add_text(out, url);
    host += strlen("://");
    buf_add(out, url, (size_t)(host - url));
    const char *at = strrchr(host, '@');
    if (at && at > host + strcspn(host, "/?#"))
        return false;
    if (at && strncmp(url, "ssh:", 4) == 0)
        buf_printf(out, "%.*s@", (int)strcspn(host, ":@"), host);
    host = at ? at + 1 : host;
    return buf_add(out, host, strcspn(host, "?#"));
}

void add_without_credentials(struct buf *out, const char *text)
{
    for (const char *host; (host = strstr(text, "://"));) {
        host += strlen("://");
        buf_add(out, text, (size_t)(host - text));
        text = host + strcspn(host, " ");
        for (const char *at = host; at < text; at++)
            host = *at == '@' ? at + 1 : host;
        buf_add(out, host, strcspn(host, "? "));
    }
    buf_add_text(out, text);
}

/* git is run elsewhere, so a path must be absolute. */
static gw_code make_absolute(struct buf *path, gw_error *error)
{
    char *real = realpath(buf_text(path), NULL);
    if (!real)
        return fail_errno(error, errno, "cannot read %s", buf_text(path));
    buf_clear(path);
    buf_add_text(path, real);
    free(real);
    return GW_OK;
}

/* True if a password seems to go on after the # that would end the URL. */
static bool is_cut_short(const struct git_url *url)
{
    const char *host = strstr(buf_text(&url->given), "://");
    return host && !strpbrk(host + strlen("://"), "/@") && strchr(buf_text(&url->ref), '@');
}

gw_code git_url_read(struct git_url *url, const char *source, gw_error *error)
{
    size_t len = strcspn(source, "#");
    buf_add(&url->given, source, len);
    buf_add_text(&url->ref, source + len + (source[len] != '\0'));
    gw_code code = names_host(source) ? GW_OK : make_absolute(&url->given, error);
    if (code)
        return code;
    if (url->given.failed || url->ref.failed)
        return fail_no_memory(error);
    if (*source == '-' || text_starts(source + strcspn(source, ":"), "::"))
        return fail(error, GW_ERR_INVALID,
                    "a git URL has the form SCHEME://HOST/PATH or HOST:PATH; clone any other kind "
                    "yourself, and push that folder");
    if (is_cut_short(url) || !strip_credentials(url->given.data, &url->shown))
        return fail(error, GW_ERR_INVALID,
                    "that is no git URL in which a password can be told from the rest; write each "
                    "/, #, ? and @ of a password as %%2F, %%23, %%3F and %%40");
    return GW_OK;
}

void git_url_free(struct git_url *url)
{
    buf_free(&url->given);
    buf_free(&url->shown);
    buf_free(&url->ref);
}
