/* Gathering the evidence for a diagnosis: two looks at a job's processes, and the end of its
 * journal. It only asks and observes, so the job cannot tell. */
#include "host/debug/why/why.h"

#include <stdlib.h>
#include <string.h>

#include "host/agent/settings/sessions.h"
#include "host/debug/why/report.h"
#include "host/link/client.h"

#define WATCH_MS 300

/* ---- Choosing ---- */

bool is_of_session(const gw_job_info *job, const char *session)
{
    struct json_doc doc = {0};
    struct json meta = parse_meta(&doc, job);
    bool is = driver_of_meta(meta) && (!session || json_is(json_get(meta, "session"), session));
    json_doc_free(&doc);
    return is;
}

static uint64_t interest_of(const gw_job_info *job)
{
    if (strcmp(job->state, "ended") != 0)
        return is_of_session(job, NULL) ? UINT64_MAX : UINT64_MAX - 1;
    struct json_doc doc = {0};
    struct json description = json_parse(&doc, job->json, strlen(job->json), MESSAGE_DEPTH_MAX);
    uint64_t ended_us = json_u64_or(json_get(description, "ended_us"), 0);
    json_doc_free(&doc);
    return ended_us;
}

const gw_job_info *choose_job(const gw_job_list *list, const char *name)
{
    const gw_job_info *chosen = NULL;
    uint64_t best = 0;
    for (size_t i = 0; i < list->count; i++) {
        const gw_job_info *job = list->jobs[i];
        bool is_of_it = name && is_of_session(job, name);
        if (name && !is_of_it && strcmp(job->id, name) != 0)
            continue;
        uint64_t interest = name ? !is_of_it : interest_of(job);
        if (interest >= best) {
            best = interest;
            chosen = job;
        }
    }
    return chosen;
}

gw_code fail_to_choose(const char *name, const char *place, gw_error *error)
{
    if (!name)
        return fail(error, GW_ERR_NOT_FOUND, "the %s has no jobs", place);
    return fail(error, GW_ERR_NOT_FOUND, "the %s has no job or session named %s", place, name);
}

/* ---- Looking ---- */

struct look {
    struct buf text;
    struct json_doc doc;
    struct json json;
};

struct job_inquiry {
    gw_client *client;
    const char *id;
    gw_masker *masker;
    gw_diagnosis *earlier; /* of this job, or NULL */
    struct look before, now;
    struct evidence evidence;
};

static gw_code keep_look(const struct job_inquiry *inquiry, struct look *look, const char *json,
                         gw_error *error)
{
    buf_clear(&look->text);
    if (!buf_add_text(&look->text, json))
        return fail_no_memory(error);
    gw_masker_apply(inquiry->masker, look->text.data, look->text.len);
    look->json = json_parse(&look->doc, look->text.data, look->text.len, MESSAGE_DEPTH_MAX);
    if (!json_exists(look->json))
        return fail(error, GW_ERR_PROTOCOL, "the description of job %s cannot be read: %s",
                    inquiry->id, look->doc.error);
    return GW_OK;
}

static gw_code take_look(struct job_inquiry *inquiry, gw_error *error)
{
    gw_job_list *list;
    gw_code code = gw_jobs(inquiry->client, inquiry->id, &list, error);
    if (!code)
        code = keep_look(inquiry, &inquiry->now, list->jobs[0]->json, error);
    gw_job_list_free(list);
    return code;
}

static uint64_t time_of(struct json look)
{
    return json_u64_or(json_get(look, "time_us"), 0);
}

static gw_code watch(struct job_inquiry *inquiry, const gw_why_options *options, gw_error *error)
{
    gw_code code = take_look(inquiry, error);
    if (code || json_count(json_get(inquiry->now.json, "processes")) == 0)
        return code;
    const gw_diagnosis *earlier = inquiry->earlier;
    if (earlier && excess(time_of(inquiry->now.json), earlier->time_us) / 1000 >= WATCH_MIN_MS)
        return keep_look(inquiry, &inquiry->before, earlier->json, error);

    if ((code = keep_look(inquiry, &inquiry->before, inquiry->now.text.data, error)))
        return code;
    uint64_t ms = options->watch_ms ? min_u64(options->watch_ms, INT32_MAX) : WATCH_MS;
    code = loop_wait(inquiry->client->loop, NULL, NULL, (int)ms, error);
    return code == GW_ERR_CANCELLED ? code : take_look(inquiry, error);
}

/* ---- The whole ---- */

static gw_code gather(struct job_inquiry *inquiry, const gw_why_options *options, gw_error *error)
{
    struct evidence *evidence = &inquiry->evidence;
    gw_code code = watch(inquiry, options, error);
    if (!code)
        code = history_read(&evidence->history, inquiry->client, inquiry->id, inquiry->now.json,
                            options->secrets, error);
    if (!code && evidence->history.has_exit && !json_is_set(json_get(inquiry->now.json, "result")))
        code = take_look(inquiry, error); /* it ended while we read */
    if (code)
        return code;

    const gw_agent_status *status = gw_decoder_describe(evidence->history.decoder);
    evidence->agent = *status->agent ? status : NULL;
    evidence->job = inquiry->now.json;
    evidence->before = inquiry->before.json;
    evidence->time_us = time_of(evidence->job);
    return find_suspects(evidence, error);
}

static gw_code conclude(const struct evidence *evidence, gw_diagnosis **diagnosis, gw_error *error)
{
    struct finding finding = {0};
    struct buf json = {0};
    judge(evidence, &finding);
    diagnosis_put(&json, evidence, &finding);
    gw_code code = json.failed || finding.sentence.failed || finding.advice.failed
                       ? fail_no_memory(error)
                       : diagnosis_read(json.data, json.len, diagnosis, error);
    buf_free(&finding.sentence);
    buf_free(&finding.advice);
    buf_free(&json);
    return code;
}

static void look_free(struct look *look)
{
    json_doc_free(&look->doc);
    buf_free(&look->text);
}

static void move_history(struct job_history *to, struct job_history *from)
{
    *to = *from;
    *from = (struct job_history){0};
}

gw_code diagnose(gw_client *client, const char *id, const gw_why_options *options,
                 gw_diagnosis **diagnosis, gw_error *error)
{
    *diagnosis = NULL;
    struct job_inquiry inquiry = {.client = client, .id = id};
    struct job_history *history = &inquiry.evidence.history;
    if (options->earlier && strcmp(options->earlier->job, id) == 0) {
        inquiry.earlier = options->earlier;
        move_history(history, diagnosis_history(inquiry.earlier));
    }
    gw_code code = gw_masker_new(options->secrets, &inquiry.masker, error);
    if (!code && !(code = gather(&inquiry, options, error)))
        code = conclude(&inquiry.evidence, diagnosis, error);
    if (!code)
        move_history(diagnosis_history(*diagnosis), history);
    history_free(history);
    free(inquiry.evidence.suspects);
    look_free(&inquiry.before);
    look_free(&inquiry.now);
    gw_masker_free(inquiry.masker);
    return code;
}

gw_code gw_why(gw_client *client, const char *name, const gw_why_options *options,
               gw_diagnosis **diagnosis, gw_error *error)
{
    *diagnosis = NULL;
    gw_why_options given;
    gw_job_list *list;
    gw_code code = options_read(&given, sizeof given, options, error);
    if (code || (code = gw_jobs(client, NULL, &list, error)))
        return code;
    const gw_job_info *job = choose_job(list, name);
    code = job ? diagnose(client, job->id, &given, diagnosis, error)
               : fail_to_choose(name, "sandbox", error);
    gw_job_list_free(list);
    return code;
}
