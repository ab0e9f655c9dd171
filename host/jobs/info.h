/* The public descriptions of a job and of its result, made from what the bridge says. Each is one
 * allocation that holds its own strings; the caller frees it with free(). NULL if memory is short.
 */
#ifndef HOST_JOBS_INFO_H
#define HOST_JOBS_INFO_H

#include <gangway.h>

#include "protocol/base/json.h"

gw_result *result_new(struct json value);
gw_job_info *job_info_new(struct json description);

/* The wire's name for each GW_JOB_* flag that the bridge knows. Ends in a zeroed entry. */
extern const struct job_flag {
    uint32_t flag;
    const char *name;
} job_flags[];

#endif
