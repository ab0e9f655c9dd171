/* What is inspected: a live sandbox, a recording, or a batch of them. The caller owns what it puts
 * in, and fills in the public fields; subject_free() frees the rest. */
#ifndef HOST_INSPECTOR_SUBJECT_H
#define HOST_INSPECTOR_SUBJECT_H

#include <gangway.h>

#include "host/inspector/actions.h"
#include "host/inspector/diagnoses.h"

struct subject {
    const char *name;
    gw_client *client; /* or else `recording` */
    const gw_recording *recording;
    struct batch_folder *batch; /* in place of both; then only batch/ has calls for it */
    const char *const *secrets;
    gw_provider *provider; /* these two only for a sandbox that has a name */
    gw_sandbox *sandbox;
    struct actions *actions; /* NULL where the page may not act */

    /* private */
    gw_job_list *listed;
    struct diagnoses diagnoses;
    gw_error link_failure;
    uint64_t retried_ms;
};

void subject_free(struct subject *subject);

/* Does not wait. If the link was given up, it is tried again now and then. */
gw_code subject_check_link(struct subject *subject, gw_error *error);

/* The list holds until the next call of this function. */
gw_code subject_list(struct subject *subject, const gw_job_list **jobs, gw_error *error);
const gw_job_info *find_job(const gw_job_list *jobs, const char *id);
/* Whether `name` is the job or its session. NULL stands for every job. */
bool job_goes_by(const gw_job_info *job, const char *name);

/* Diagnoses the sessions that go by `name` and have news, for about `budget_ms`. */
gw_code subject_look_around(struct subject *subject, const gw_job_list *jobs, const char *name,
                            uint64_t budget_ms, gw_error *error);

/* A survey is the JSON object that tells the page how things stand. The first call opens one, with
 * "name", "live", "can_answer", "can_act", "is_recording" and a recording's "damage". The others
 * add "jobs", for those that go by `name`, with the "cause" that was last found for each session,
 * and "why", with secrets masked. If the sandbox could not be asked, the last adds "trouble", and
 * its "fate" if that is known. */
void subject_begin_survey(const struct subject *subject, bool is_served, struct buf *out);
gw_code subject_put_jobs(const struct subject *subject, const gw_job_list *jobs, const char *name,
                         struct buf *out, gw_error *error);
gw_code subject_put_why(struct subject *subject, const gw_job_info *job, struct buf *out,
                        gw_error *error);
void subject_put_trouble(const struct subject *subject, const gw_error *failure, struct buf *out);

/* Each is GW_ERR_FORBIDDEN but for an owner. The first is actions_take(), with secrets masked. */
gw_code subject_act(struct subject *subject, const char *request, struct buf *out, gw_error *error);
gw_code subject_answer(struct subject *subject, const char *session, const char *id, bool allow,
                       const char *reason, gw_error *error);

#endif
