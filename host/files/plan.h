/* Works out the steps that make one tree like another. No I/O. It is always the host that plans,
 * so a bridge can never order a removal. Callers own the manifests. */
#ifndef HOST_FILES_PLAN_H
#define HOST_FILES_PLAN_H

#include <gangway.h>

#include "host/files/manifest.h"

struct planning {
    struct manifest *source, *target; /* the actions of their entries serve as scratch space */
    uint32_t file_mode_bits;          /* those that the target can be given */
    const gw_copy_options *options;   /* on_change hears of each change */
};

/* Removals come first, children before parents; then what is made, parents first; and last the
 * modes and mtimes of directories, which the steps before would have disturbed. */
bool plan_copy(const struct planning *planning, struct manifest *steps, struct fault *fault);

/* Calls the options' on_change, if there is one. */
void tell_change(const gw_copy_options *options, gw_change_kind kind, const struct entry *entry);

#endif
