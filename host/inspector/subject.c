#include "host/inspector/subject.h"

#include <string.h>

#include "host/inspector/failure.h"
#include "host/inspector/patience.h"
#include "protocol/base/json.h"

#define RETRY_EVERY_MS    (10 * SECOND_MS)
#define COMPARABLE_FOR_MS (10 * SECOND_MS)

void subject_free(struct subject *subject)
{
    gw_job_list_free(subject->listed);
    gw_diagnosis_free(subject->diagnosis);
}

/* ---- The link ---- */

gw_code subject_check_link(struct subject *subject, gw_error *error)
{
    gw_code code = subject->client ? gw_client_ready(subject->client, 0, error) : GW_OK;
    if (code == GW_OK) {
        subject->link_failure.code = GW_OK;
        return GW_OK;
    }
    if (code != GW_AGAIN && code != GW_ERR_CANCELLED) {
        subject->link_failure = *error;
        bool is_for_good = code == GW_ERR_GONE || code == GW_ERR_UNAUTHORIZED;
        if (!is_for_good && steady_ms() - subject->retried_ms >= RETRY_EVERY_MS) {
            subject->retried_ms = steady_ms();
            gw_client_retry(subject->client);
        }
    }
    if (!subject->link_failure.code)
        return FAILURE(error, GW_ERR_UNREACHABLE, "the link to the sandbox is down; reconnecting");
    *error = subject->link_failure;
    return error->code;
}

/* ---- Jobs ---- */

gw_code subject_list(struct subject *subject, const gw_job_list **jobs, gw_error *error)
{
    if (subject->recording) {
        *jobs = gw_recording_describe(subject->recording)->jobs;
        return GW_OK;
    }
    gw_job_list_free(subject->listed);
    gw_code code = gw_jobs(subject->client, NULL, &subject->listed, error);
    *jobs = subject->listed;
    return code;
}

const gw_job_info *find_job(const gw_job_list *jobs, const char *id)
{
    for (size_t i = 0; i < jobs->count; i++) {
        if (strcmp(jobs->jobs[i]->id, id) == 0)
            return jobs->jobs[i];
    }
    return NULL;
}

static const char *session_of(const gw_job_info *job, struct json_doc *doc)
{
    const char *text = job->meta ? job->meta : "";
    struct json meta = json_parse(doc, text, strlen(text), JSON_DEPTH_MAX);
    return json_is_set(json_get(meta, "agent")) ? json_text(json_get(meta, "session")) : NULL;
}

bool job_goes_by(const gw_job_info *job, const char *name)
{
    if (!name || strcmp(job->id, name) == 0)
        return true;
    struct json_doc doc = {0};
    const char *session = session_of(job, &doc);
    bool is_same = session && strcmp(session, name) == 0;
    json_doc_free(&doc);
    return is_same;
}

/* ---- Surveys ---- */

static bool can_answer(const struct subject *subject)
{
    return subject->client && gw_client_scope(subject->client) == GW_SCOPE_OWNER;
}

void subject_begin_survey(const struct subject *subject, bool is_served, struct buf *out)
{
    json_open_object(out, NULL);
    json_put_text(out, "name", subject->name);
    json_put_bool(out, "live", is_served && subject->client);
    json_put_bool(out, "can_answer", is_served && can_answer(subject));
    if (subject->recording)
        json_put_text(out, "damage", gw_recording_describe(subject->recording)->damage);
}

static gw_code mask_since(const struct subject *subject, struct buf *out, size_t start,
                          gw_error *error)
{
    if (out->failed)
        return FAILURE(error, GW_ERR_LIMIT, "the sandbox's description is too large to show");
    gw_masker *masker;
    gw_code code = gw_masker_new(subject->secrets, &masker, error);
    if (code == GW_OK)
        gw_masker_apply(masker, out->data + start, out->len - start);
    gw_masker_free(masker);
    return code;
}

static void put_job(struct buf *out, const gw_job_info *job)
{
    struct json_doc doc = {0};
    json_open_object(out, NULL);
    json_put_text(out, "id", job->id);
    json_put_text(out, "state", job->state);
    json_put_text(out, "command", job->command);
    json_put_text(out, "session", session_of(job, &doc));
    if (job->result) {
        json_put_text(out, "ending", job->result->message);
        json_put_i64(out, "status", job->result->status);
    }
    json_close_object(out);
    json_doc_free(&doc);
}

gw_code subject_put_jobs(const struct subject *subject, const gw_job_list *jobs, const char *name,
                         struct buf *out, gw_error *error)
{
    size_t start = out->len;
    json_open_array(out, "jobs");
    for (size_t i = 0; i < jobs->count; i++) {
        if (job_goes_by(jobs->jobs[i], name))
            put_job(out, jobs->jobs[i]);
    }
    json_close_array(out);
    return mask_since(subject, out, start, error);
}

static gw_code diagnose(struct subject *subject, const gw_job_info *job, gw_error *error)
{
    bool is_recent = steady_ms() - subject->diagnosed_ms < COMPARABLE_FOR_MS;
    const gw_why_options options = {
        .size = sizeof options,
        .secrets = subject->secrets,
        .earlier = is_recent ? subject->diagnosis : NULL,
    };
    gw_diagnosis *made;
    gw_code code = subject->client ? gw_why(subject->client, job->id, &options, &made, error)
                                   : gw_recording_why(subject->recording, job->id, &made, error);
    gw_diagnosis_free(subject->diagnosis);
    subject->diagnosis = made;
    subject->diagnosed_ms = steady_ms();
    return code;
}

gw_code subject_put_why(struct subject *subject, const gw_job_info *job, struct buf *out,
                        gw_error *error)
{
    gw_code code = diagnose(subject, job, error);
    if (code != GW_OK) /* The job may have just been removed, or a recording cut short. */
        return code == GW_ERR_NOT_FOUND ? GW_OK : code;

    /* A recording's was written by someone else, so it is passed on only if it is JSON. */
    struct json_doc doc = {0};
    const char *json = subject->diagnosis->json;
    size_t start = out->len;
    json_put_value(out, "why", json_parse(&doc, json, strlen(json), JSON_DEPTH_MAX));
    json_doc_free(&doc);
    return mask_since(subject, out, start, error);
}

/* ---- Approvals ---- */

gw_code subject_answer(struct subject *subject, const char *session, const char *id, bool allow,
                       const char *reason, gw_error *error)
{
    if (!can_answer(subject))
        return FAILURE(error, GW_ERR_FORBIDDEN, "only an owner of the live sandbox can answer");
    const gw_agent_options options = {
        .size = sizeof options,
        .session = session,
        .flags = GW_AGENT_OBSERVE | GW_AGENT_EXISTING,
    };
    gw_agent *agent;
    gw_code code = gw_agent_open(subject->client, &options, &agent, error);
    if (code == GW_OK && allow)
        code = gw_agent_allow(agent, id, NULL, error);
    else if (code == GW_OK)
        code = gw_agent_deny(agent, id, reason, error);
    gw_agent_close(agent);
    return code;
}
