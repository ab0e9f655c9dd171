/* A clone of URL#REF in a private folder on this machine, made with the user's credentials. It has
 * nothing but REF and its ancestors, and no credential is written into it. It is pushed like any
 * folder, and a branch passes through it on its way back. A zeroed clone is closed. */
#ifndef HOST_PROJECT_REMOTE_CLONE_H
#define HOST_PROJECT_REMOTE_CLONE_H

#include "host/project/local_git.h"
#include "host/project/remote/url.h"

struct clone {
    struct git_url url;
    struct local_git git;        /* its directory is the clone, named like the repository */
    char commit[OBJECT_ID_SIZE]; /* what is checked out; empty until the clone is whole */
};

/* Close it, whatever happens. */
gw_code clone_open(struct clone *clone, gw_loop *loop, const char *source, gw_error *error);
void clone_close(struct clone *clone);

static inline const char *clone_folder(const struct clone *clone)
{
    return buf_text(&clone->git.directory);
}

/* Sees that the user may make the branch `name` at the URL, and that no other is in its way. */
gw_code clone_check_branch(const struct clone *clone, const char *name, gw_error *error);
/* Makes it there, at `commit`. If it is there already with the same files, as after a call that was
 * cut short, `commit` gets its own. Any other is left as it is, with GW_ERR_EXISTS. */
gw_code clone_send_branch(const struct clone *clone, const char *name, char commit[OBJECT_ID_SIZE],
                          gw_error *error);

#endif
