/* gw_spawn(): a job, after the one that reads the profile for it. */
#include "host/jobs/job.h"
#include "host/jobs/profile.h"

gw_code gw_spawn(gw_view *view, const gw_job_options *given_options, gw_job **job, gw_error *error)
{
    *job = NULL;
    gw_job_options options;
    struct buf profile = {0};
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (!code && options.flags & GW_JOB_PROFILE && view->client->has_own_profile)
        code = profile_read(view->client, options.user, &profile, error);
    if (!code)
        code = job_spawn(view->client, &options, &profile, job, error);
    buf_free(&profile);
    return code;
}
