/* Keeps the user's secrets out of a push, where no ignore rule has. Callers own everything. */
#ifndef HOST_PROJECT_PUSH_WITHHOLD_H
#define HOST_PROJECT_PUSH_WITHHOLD_H

#include "host/files/git/repository.h"
#include "host/files/scan.h"

struct withholding {
    gw_loop *loop;      /* its log hears of each, by name */
    const char *top;    /* a real path */
    const char *folder; /* the part of the tree that was asked for; "" for all */
    const gw_copy_options *options;
    const struct repositories *repositories;
    /* Optional: what an earlier push sent. The log then hears only of secrets that go in anew. */
    const struct manifest *shared;
};

/* Drops from `files`, a scan of the top: the options' private files, Gangway's own saved sandboxes
 * and recordings, a repository's directory that is not called .git, and a bare one's settings if
 * they hold credentials. What git tracks, or `include` names, stays. */
gw_code withhold_secrets(const struct withholding *how, struct manifest *files, gw_error *error);

#endif
