/* Diffs as lines of JSON (gangway/debug.h): the parts that a recording uses too. The caller owns
 * a `struct diffs`, which owns its masker and its lines. */
#ifndef HOST_DEBUG_DIFFS_DIFFS_H
#define HOST_DEBUG_DIFFS_DIFFS_H

#include <gangway.h>

#include "host/core/string_list.h"
#include "protocol/base/buf.h"

#define DIFFS_MAX (32 * MIB) /* past which no turn is added */

struct diffs {
    gw_diffs_options options;
    gw_masker *masker;
    struct buf lines;
};

/* End it whatever happens. */
gw_code diffs_begin(struct diffs *diffs, const gw_diffs_options *options, gw_error *error);
/* Frees it. Unless `code` is a failure, the lines are handed over. */
gw_code diffs_end(struct diffs *diffs, gw_code code, char **lines, gw_error *error);

/* Adds the turns that began in these jobs. What cannot be read becomes a problem in the lines, so
 * this fails only if it is cancelled or memory runs out. */
gw_code diffs_add_jobs(struct diffs *diffs, gw_client *client, const struct string_list *jobs,
                       gw_error *error);
/* Adds a line that was stored, if it is sound and goes by `name`. */
void diffs_add_stored(struct diffs *diffs, const char *name, const char *line, size_t len);
/* Says why there is no diff of any turn of the session, or with NULL of any, that has no line. */
void diffs_add_problem(struct diffs *diffs, const char *session, const char *problem);

#endif
