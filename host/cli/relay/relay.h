/* Joins a job to our stdio and signals. */
#ifndef RELAY_RELAY_H
#define RELAY_RELAY_H

#include "host/cli/base/cli.h"

#define RELAY_STDIN    0x01U /* forward our stdin */
#define RELAY_PTY      0x02U /* the job has a terminal, which ours stands in for */
#define RELAY_OWNER    0x04U /* we started it, so it is stopped when we are */
#define RELAY_REDRAW   0x08U /* it was running before we came */
#define RELAY_OBSERVER 0x10U /* signals are for us, and the job's exit code is not ours */
#define RELAY_JSON     0x20U /* print records as JSON lines */
#define RELAY_REPEAT   0x80U /* skip as much of our stdin as the job already has */

/* --detach-key. */
extern const struct option_spec relay_options[];

/* Connects the job to our stdio and signals until it ends or we leave, then closes it. `box` names
 * the sandbox in hints. Returns the exit code, having said what went wrong. */
int relay_job(struct cli *cli, gw_client *client, const char *box, gw_job *job, unsigned flags);
/* Says what is wrong with --detach-key, if anything. Call it before starting a job. */
bool relay_options_are_valid(const struct cli *cli);

#endif
