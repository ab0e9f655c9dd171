/* The calls that act on a job, or describe it, by its id. */
#include <stdlib.h>
#include <string.h>

#include "host/link/client.h"
#include "host/link/job_info.h"

#define INLINE_INPUT_MAX (512 * KIB) /* which fits a message however it has to be escaped */
#define LIST_BYTES_MAX   (64 * MIB)

static struct buf about(const char *id, const char *key)
{
    struct buf members = {0};
    json_put_text(&members, "job", id);
    json_put_text(&members, "key", key);
    return members;
}

/* Frees `members`. */
static gw_code send_by_stream(gw_client *client, struct buf *members, const void *data, size_t len,
                              gw_error *error)
{
    struct call call = {0};
    struct stream stream = {0};
    uint32_t id = client_new_stream_id(client);
    json_put_u64(members, "stream", id);
    json_put_u64(members, "size", len);
    gw_code code = call_start(&call, client, "job.input", members, error);
    buf_free(members);
    if (code)
        return code;
    stream_open(&stream, &client->mux, id, STREAM_SENDS, 0, NULL);
    stream_end(&stream, len);
    code = stream_write(&stream, data, len) ? call_wait(&call, GW_FOREVER, error)
                                            : fail_no_memory(error);
    stream_close(&stream, NULL);
    call_end(&call);
    return code;
}

gw_code gw_job_send(gw_client *client, const char *id, const char *key, const void *data,
                    size_t len, gw_error *error)
{
    if (len > INPUT_LINE_MAX)
        return fail(error, GW_ERR_LIMIT, "one input is at most 64 MiB; put it in a file");
    struct buf members = about(id, key);
    if (len > INLINE_INPUT_MAX)
        return send_by_stream(client, &members, data, len, error);
    json_put_bytes(&members, "data", len ? data : "", len);
    return call_run(NULL, client, "job.input", &members, error);
}

gw_code gw_job_note(gw_client *client, const char *id, const char *key, const char *json,
                    gw_error *error)
{
    struct json_doc doc = {0};
    struct buf members = about(id, key);
    json_put_value(&members, "data", json_parse(&doc, json, strlen(json), MESSAGE_DEPTH_MAX - 1));
    gw_code code = doc.error ? fail(error, GW_ERR_INVALID, "the note is not JSON: %s", doc.error)
                             : call_run(NULL, client, "job.note", &members, error);
    json_doc_free(&doc);
    buf_free(&members);
    return code;
}

gw_code gw_job_signal(gw_view *view, const char *id, const char *signal, gw_error *error)
{
    struct buf members = about(id, NULL);
    json_put_text(&members, "signal", signal);
    return call_run(NULL, view->client, "job.signal", &members, error);
}

gw_code gw_job_stop(gw_view *view, const char *id, uint64_t grace_ms, gw_error *error)
{
    struct buf members = about(id, NULL);
    if (grace_ms)
        json_put_u64(&members, "grace_ms", grace_ms);
    return call_run(NULL, view->client, "job.stop", &members, error);
}

gw_code gw_job_remove(gw_view *view, const char *id, gw_error *error)
{
    struct buf members = about(id, NULL);
    return call_run(NULL, view->client, "job.remove", &members, error);
}

/* ---- Lists ---- */

struct job_list {
    gw_job_list list;
    struct buf jobs; /* pointers */
    size_t bytes;
};

void gw_job_list_free(gw_job_list *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->jobs[i]);
    struct job_list *whole = CONTAINER_OF(list, struct job_list, list);
    buf_free(&whole->jobs);
    free(whole);
}

static gw_code add_job(struct job_list *whole, struct json description, gw_error *error)
{
    size_t len;
    json_source(description, &len);
    if ((whole->bytes += KIB + len) > LIST_BYTES_MAX)
        return fail(error, GW_ERR_PROTOCOL, "the bridge lists more jobs than it can have");
    void *info = job_info_new(description);
    if (!info || !buf_add(&whole->jobs, &info, sizeof info)) {
        free(info);
        return fail_no_memory(error);
    }
    whole->list.jobs = (void *)whole->jobs.data;
    whole->list.count++;
    return GW_OK;
}

static gw_code add_one(struct job_list *whole, gw_client *client, const char *op, const char *id,
                       gw_error *error)
{
    struct call call = {0};
    struct buf members = about(id, NULL);
    json_put_bool(&members, "processes", true);
    gw_code code = call_run(&call, client, op, &members, error);
    if (!code)
        code = add_job(whole, call.reply, error);
    call_end(&call);
    return code;
}

static gw_code add_all(struct job_list *whole, gw_client *client, gw_error *error)
{
    gw_code code;
    uint64_t page = 0;
    do {
        struct call call = {0};
        struct buf members = {0};
        size_t before = whole->list.count;
        json_put_u64(&members, "page", page);
        code = call_run(&call, client, "job.list", &members, error);
        JSON_EACH (description, json_get(call.reply, "jobs"))
            code = code ? code : add_job(whole, description, error);
        page = whole->list.count > before ? json_u64_or(json_get(call.reply, "next_page"), 0) : 0;
        call_end(&call);
    } while (!code && page);
    return code;
}

static gw_code list_jobs(gw_client *client, const char *op, const char *id, gw_job_list **list,
                         gw_error *error)
{
    *list = NULL;
    struct job_list *whole = calloc(1, sizeof *whole);
    if (!whole)
        return fail_no_memory(error);
    gw_code code = op ? add_one(whole, client, op, id, error) : add_all(whole, client, error);
    if (code)
        gw_job_list_free(&whole->list);
    else
        *list = &whole->list;
    return code;
}

gw_code gw_jobs(gw_client *client, const char *id, gw_job_list **list, gw_error *error)
{
    return list_jobs(client, id ? "job.get" : NULL, id, list, error);
}

/* Waiting changes nothing, so it is safe to ask a bridge that was restarted again. */
gw_code gw_job_wait(gw_client *client, const char *id, gw_job_list **list, gw_error *error)
{
    gw_code code = list_jobs(client, "job.wait", id, list, error);
    if (code == GW_ERR_OUTCOME_UNKNOWN &&
        (code = list_jobs(client, "job.wait", id, list, error)) == GW_ERR_NOT_FOUND)
        return fail(error, GW_ERR_OUTCOME_UNKNOWN,
                    "job %s is lost, and its outcome unknown: the bridge was restarted", id);
    if (code || ((*list)->count == 1 && (*list)->jobs[0]->result))
        return code;
    gw_job_list_free(*list);
    *list = NULL;
    return fail(error, GW_ERR_PROTOCOL, "the bridge says that job %s has ended, but not how", id);
}
