#include "host/history/rewind.h"

#include <inttypes.h>
#include <string.h>

#include "host/core/error.h"

gw_code rewind_point(const struct timeline *timeline, const struct moment *moment,
                     const char *advice, struct point *point, gw_error *error)
{
    const struct driver *driver = timeline->last->driver;
    const char *text = moment->point ? moment->point : "";
    struct json_doc doc = {0};
    struct json saved = json_parse(&doc, text, strlen(text), JSON_DEPTH_MAX);
    point_load(point, saved);
    bool is_known = json_exists(saved) && (*point->entry || !*point->conversation);
    json_doc_free(&doc);
    if (!(driver->abilities & CAN_FORK))
        return fail(error, GW_ERR_UNSUPPORTED, "%s cannot take its conversation back%s",
                    driver->title, advice);
    return is_known ? GW_OK
                    : fail(error, GW_ERR_UNSUPPORTED,
                           "it is not known where the conversation stood at that moment%s", advice);
}

/* It says "ready", so that the next CLI keeps the configuration of the last. */
static void put_state(const struct rewind_job *job, struct buf *out)
{
    const struct point *point = job->point ? job->point : &job->talk->point;
    json_open_object(out, "state");
    json_put_text(out, "conversation", job->point ? point->conversation : job->talk->id);
    json_put_u64(out, "turn", job->turns);
    point_save(point, out, "point");
    json_put_bool(out, "forks", job->point ? *point->entry != '\0' : job->talk->forks);
    json_put_bool(out, "ready", true);
    json_close_object(out);
}

static void put_meta(const struct timeline *timeline, const struct rewind_job *job, struct buf *out)
{
    struct json_doc old_doc = {0}, new_doc = {0};
    struct buf fresh = {.failed = job->members->failed};
    buf_printf(&fresh, "{%s", buf_text(job->members));
    put_state(job, &fresh);
    json_close_object(&fresh);
    struct json replaced = json_parse(&new_doc, buf_text(&fresh), fresh.len, JSON_DEPTH_MAX);
    struct json old = parse_meta(&old_doc, timeline->last->info);
    json_open_object(out, NULL);
    JSON_EACH_MEMBER (key, old)
        if (json_text(key) && !json_exists(json_get(replaced, json_text(key))))
            json_put_value(out, json_text(key), json_next(key));
    JSON_EACH_MEMBER (key, replaced)
        json_put_value(out, json_text(key), json_next(key));
    json_close_object(out);
    out->failed |= !json_exists(replaced) || !json_exists(old);
    json_doc_free(&old_doc);
    json_doc_free(&new_doc);
    buf_free(&fresh);
}

gw_code rewind_note(const struct timeline *timeline, const struct rewind_job *job, gw_error *error)
{
    char id[SESSION_NAME_MAX + sizeof ".18446744073709551615"];
    struct buf meta = {0};
    (void)snprintf(id, sizeof id, "%s.%" PRIu64, job->session, job->number);
    put_meta(timeline, job, &meta);
    const gw_job_options options = {.size = sizeof options,
                                    .id = id,
                                    .argv = job->argv,
                                    .meta = meta.data,
                                    .flags = GW_JOB_RECORD | GW_JOB_CHECKPOINTS};
    gw_output *output = NULL;
    gw_code code =
        meta.failed ? fail_no_memory(error)
                    : gw_run(gw_client_view(timeline->client), &options, NULL, 0, &output, error);
    if (code == GW_ERR_CONFLICT || code == GW_ERR_EXISTS)
        fail(error, code, "another client has just gone on with the session %s", job->session);
    if (!code && output->result->status != 0)
        loop_log(timeline->client->loop, GW_LOG_WARNING, "the job %s %s", id,
                 output->result->message);
    gw_output_free(output);
    buf_free(&meta);
    return code;
}
