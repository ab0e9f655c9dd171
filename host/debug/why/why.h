/* The parts of gw_why() that a recording uses too: choosing a job, and diagnosing it. Owns
 * nothing. */
#ifndef HOST_DEBUG_WHY_WHY_H
#define HOST_DEBUG_WHY_WHY_H

#include <gangway.h>

#define WATCH_MIN_MS 100 /* Linux counts CPU time in steps of 10 ms */

bool is_of_session(const gw_job_info *job, const char *session);
/* The job that a name stands for, as gw_why() has it, or NULL. */
const gw_job_info *choose_job(const gw_job_list *list, const char *name);
/* `place` is "sandbox" or "recording". */
gw_code fail_to_choose(const char *name, const char *place, gw_error *error);

/* gw_why() for a job's id, and options that have been read. */
gw_code diagnose(gw_client *client, const char *id, const gw_why_options *options,
                 gw_diagnosis **diagnosis, gw_error *error);

#endif
