/* gw_spawn(): a job, after the one that reads the profile for it. */
#include "host/jobs/control.h"
#include "host/jobs/job.h"
#include "host/jobs/profile.h"

/* An older bridge would ignore the wish, and block the job. */
static gw_code check_bridge(gw_client *client, const gw_job_options *options, gw_error *error)
{
    if (!(options->flags & GW_JOB_DROP_WHEN_FULL))
        return GW_OK;
    gw_code code = gw_client_ready(client, GW_FOREVER, error);
    if (code || client->features & FEATURE_DROP_WHEN_FULL)
        return code;
    return fail(error, GW_ERR_UNSUPPORTED,
                "this bridge cannot drop a job's output when full, as it is older than this "
                "program; `gangway relaunch` replaces it");
}

gw_code job_spawn_with(gw_view *view, const gw_job_options *given_options, const struct buf *more,
                       gw_job **job, gw_error *error)
{
    *job = NULL;
    gw_job_options options;
    struct buf profile = {0};
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (!code)
        code = check_bridge(view->client, &options, error);
    if (!code && options.flags & GW_JOB_PROFILE && view->client->has_own_profile)
        code = profile_read(view->client, options.user, &profile, error);
    if (!code)
        code = job_spawn(view->client, &options, &profile, more, job, error);
    buf_free(&profile);
    return code;
}

gw_code gw_spawn(gw_view *view, const gw_job_options *options, gw_job **job, gw_error *error)
{
    return job_spawn_with(view, options, NULL, job, error);
}
