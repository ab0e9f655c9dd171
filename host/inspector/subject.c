#include "host/inspector/subject.h"

#include <string.h>

#include "host/inspector/failure.h"
#include "host/inspector/patience.h"
#include "protocol/base/json.h"

#define RETRY_EVERY_MS (10 * SECOND_MS)

void subject_free(struct subject *subject)
{
    gw_job_list_free(subject->listed);
    diagnoses_free(&subject->diagnoses);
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

/* Only the saved names tell of a `destroy`: to the link it is a bridge that has died. */
static bool is_destroyed(const struct subject *subject)
{
    const gw_sandbox_info *ours = gw_sandbox_describe(subject->sandbox);
    gw_sandbox_list *saved;
    if (gw_sandboxes(subject->provider, GW_LIST_UNASKED, &saved, NULL))
        return false;
    bool is_saved = false;
    for (size_t i = 0; i < saved->count; i++) {
        const gw_sandbox_info *other = gw_sandbox_describe(saved->sandboxes[i]);
        is_saved |= strcmp(other->name, ours->name) == 0 && other->created_ms == ours->created_ms;
    }
    gw_sandbox_list_free(saved);
    return !is_saved;
}

static const char *fate_of(const struct subject *subject)
{
    if (!subject->sandbox)
        return NULL;
    if (is_destroyed(subject))
        return "destroyed";
    if (gw_sandbox_refresh(subject->sandbox, NULL))
        return NULL;
    const char *state = gw_sandbox_describe(subject->sandbox)->state;
    if (strcmp(state, "killed") == 0)
        return "destroyed";
    return strcmp(state, "paused") == 0    ? "paused"
           : strcmp(state, "expired") == 0 ? "expired"
                                           : NULL;
}

void subject_put_trouble(const struct subject *subject, const gw_error *failure, struct buf *out)
{
    json_put_text(out, "trouble", failure->message);
    json_put_text(out, "fate", fate_of(subject));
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

static struct json meta_of(const gw_job_info *job, struct json_doc *doc)
{
    const char *text = job->meta ? job->meta : "";
    return json_parse(doc, text, strlen(text), JSON_DEPTH_MAX);
}

static const char *session_of(const gw_job_info *job, struct json_doc *doc)
{
    struct json meta = meta_of(job, doc);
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

/* ---- Diagnoses ---- */

/* Only a glance is taken at a session that is not shown: its processes are not watched. */
static gw_code diagnose(struct subject *subject, const gw_job_info *job,
                        struct kept_diagnosis *kept, bool is_glance, gw_error *error)
{
    const gw_why_options options = {
        .size = sizeof options,
        .secrets = subject->secrets,
        .watch_ms = is_glance,
        .earlier = is_glance || diagnosis_is_recent(kept) ? kept->diagnosis : NULL,
    };
    gw_diagnosis *made;
    gw_code code = subject->client ? gw_why(subject->client, job->id, &options, &made, error)
                                   : gw_recording_why(subject->recording, job->id, &made, error);
    diagnosis_keep(kept, job, made);
    return code;
}

/* A session goes by its name, and any other job by its id. NULL if memory ran out. */
static struct kept_diagnosis *place_for(struct subject *subject, const gw_job_info *job)
{
    struct json_doc doc = {0};
    const char *session = session_of(job, &doc);
    struct kept_diagnosis *kept = diagnoses_place(&subject->diagnoses, session ? session : job->id);
    json_doc_free(&doc);
    return kept;
}

gw_code subject_look_around(struct subject *subject, const gw_job_list *jobs, const char *name,
                            uint64_t budget_ms, gw_error *error)
{
    diagnoses_begin_round(&subject->diagnoses);
    for (size_t i = 0; i < jobs->count; i++) {
        struct json_doc doc = {0};
        bool counts = session_of(jobs->jobs[i], &doc) && job_goes_by(jobs->jobs[i], name);
        json_doc_free(&doc);
        struct kept_diagnosis *kept = counts ? place_for(subject, jobs->jobs[i]) : NULL;
        if (kept)
            kept->latest = jobs->jobs[i];
        else if (counts)
            return NO_MEMORY(error);
    }
    uint64_t began = steady_ms();
    struct kept_diagnosis *due;
    while (steady_ms() - began < budget_ms && (due = diagnoses_take_due(&subject->diagnoses))) {
        if (diagnose(subject, due->latest, due, true, error) == GW_ERR_CANCELLED)
            return GW_ERR_CANCELLED;
    }
    return GW_OK;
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
    json_put_bool(out, "can_act", is_served && can_answer(subject) && subject->actions);
    json_put_bool(out, "is_recording", subject->recording != NULL);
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

static void put_result(struct buf *out, const gw_result *result)
{
    struct json_doc doc = {0};
    struct json json = json_parse(&doc, result->json, strlen(result->json), JSON_DEPTH_MAX);
    json_put_text(out, "ending", result->message);
    json_put_i64(out, "status", result->status);
    json_put_bool(out, "stopped", json_is_true(json_get(json, "stopped")));
    json_doc_free(&doc);
}

static void put_job(const struct subject *subject, struct buf *out, const gw_job_info *job)
{
    struct json_doc doc = {0};
    const char *session = session_of(job, &doc);
    json_open_object(out, NULL);
    json_put_text(out, "id", job->id);
    json_put_text(out, "state", job->state);
    json_put_text(out, "command", job->command);
    json_put_u64(out, "started_us", job->started_us);
    json_put_bool(out, "blocked", job->blocked != NULL);
    json_put_text(out, "session", session);
    json_put_text(out, "cause",
                  session ? diagnoses_cause(&subject->diagnoses, session, job) : NULL);
    json_put_bool(out, "has_project", json_is_set(json_get(meta_of(job, &doc), "project")));
    if (job->result)
        put_result(out, job->result);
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
            put_job(subject, out, jobs->jobs[i]);
    }
    json_close_array(out);
    return mask_since(subject, out, start, error);
}

gw_code subject_put_why(struct subject *subject, const gw_job_info *job, struct buf *out,
                        gw_error *error)
{
    struct kept_diagnosis *kept = place_for(subject, job);
    gw_code code = kept ? diagnose(subject, job, kept, false, error) : NO_MEMORY(error);
    if (code != GW_OK) /* The job may have just been removed, or a recording cut short. */
        return code == GW_ERR_NOT_FOUND ? GW_OK : code;

    /* A recording's was written by someone else, so it is passed on only if it is JSON. */
    struct json_doc doc = {0};
    const char *json = kept->diagnosis->json;
    size_t start = out->len;
    json_put_value(out, "why", json_parse(&doc, json, strlen(json), JSON_DEPTH_MAX));
    json_doc_free(&doc);
    return mask_since(subject, out, start, error);
}

/* ---- What an owner does ---- */

gw_code subject_act(struct subject *subject, const char *request, struct buf *out, gw_error *error)
{
    if (!subject->actions || !can_answer(subject))
        return FAILURE(error, GW_ERR_FORBIDDEN, "only an owner of the live sandbox can do that");
    gw_code code = actions_take(subject->actions, request, out, error);
    return code ? code : mask_since(subject, out, 0, error);
}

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
