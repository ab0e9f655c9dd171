/* git's URLs, which may hold credentials, and URL#REF. Callers own everything. */
#ifndef HOST_PROJECT_REMOTE_URL_H
#define HOST_PROJECT_REMOTE_URL_H

#include "host/core/error.h"
#include "protocol/base/buf.h"

/* Starts zeroed. */
struct git_url {
    struct buf given; /* for git alone */
    struct buf shown; /* without credentials */
    struct buf ref;   /* may be empty */
};

/* Takes apart a `source` of which gw_is_git_url() is true. */
gw_code git_url_read(struct git_url *url, const char *source, gw_error *error);
void git_url_free(struct git_url *url);

/* Leaves out the user, the password and the query, but for the user of ssh, which is no secret.
 * False for an address in which a secret could not be told from the rest. */
bool strip_credentials(const char *url, struct buf *out);
/* Appends `text`, less the credentials and the query of each URL that it quotes. */
void add_without_credentials(struct buf *out, const char *text);

#endif
