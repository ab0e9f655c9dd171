/* The calls that act on a job, or describe it, by its id. */
#include "host/jobs/control.h"

#include <stdlib.h>
#include <string.h>

#include "host/jobs/info.h"

#define INLINE_INPUT_MAX (512 * KIB) /* which fits a message however it has to be escaped */
#define LIST_BYTES_MAX   (64 * MIB)

static struct buf about(const char *id, const char *key)
{
    struct buf members = {0};
    json_put_text(&members, "job", id);
    json_put_text(&members, "key", key);
    return members;
}

static size_t fetch_long_input(struct stream *stream, uint64_t offset, void *out, size_t len)
{
    const struct buf *data = &CONTAINER_OF(stream, struct job_send, stream)->data;
    len = min_u64(len, excess(data->len, offset));
    memcpy(out, data->data + offset, len);
    return len;
}

static void open_long_input(struct job_send *send, uint32_t stream_id)
{
    static const struct stream_ops ops = {.fetch = fetch_long_input};
    stream_close(&send->stream, NULL);
    stream_open(&send->stream, &send->call.client->mux, stream_id, STREAM_SENDS, 0, &ops);
    stream_end(&send->stream, send->data.len);
    stream_wake(&send->stream);
}

static bool repeat_long_input(struct call *call)
{
    struct job_send *send = CONTAINER_OF(call, struct job_send, call);
    if (!call_resend(call))
        return false;
    open_long_input(send, send->stream.id);
    return true;
}

gw_code job_send_start(struct job_send *send, gw_client *client, const char *id, const char *key,
                       const void *data, size_t len, gw_error *error)
{
    if (len > INPUT_LINE_MAX)
        return fail(error, GW_ERR_LIMIT, "one input is at most 64 MiB; put it in a file");
    uint32_t stream_id = len > INLINE_INPUT_MAX ? client_new_stream_id(client) : 0;
    if (stream_id && !buf_add(&send->data, data, len))
        return fail_no_memory(error);
    struct buf members = about(id, key);
    if (stream_id) {
        json_put_u64(&members, "stream", stream_id);
        json_put_u64(&members, "size", len);
    } else {
        json_put_bytes(&members, "data", len ? data : "", len);
    }
    gw_code code = call_start(&send->call, client, "job.input", &members, error);
    buf_free(&members);
    if (code || !stream_id)
        return code;
    send->call.repeat = repeat_long_input;
    open_long_input(send, stream_id);
    return GW_OK;
}

void job_send_end(struct job_send *send)
{
    stream_close(&send->stream, NULL);
    call_end(&send->call);
    buf_free(&send->data);
    *send = (struct job_send){0};
}

gw_code gw_job_send(gw_client *client, const char *id, const char *key, const void *data,
                    size_t len, gw_error *error)
{
    struct job_send send = {0};
    gw_code code = job_send_start(&send, client, id, key, data, len, error);
    if (!code)
        code = call_wait(&send.call, GW_FOREVER, error);
    job_send_end(&send);
    return code;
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

void job_forget(gw_client *client, const char *id)
{
    struct buf members = about(id, NULL);
    (void)call_start(NULL, client, "job.remove", &members, NULL);
    buf_free(&members);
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

static gw_code list_one(gw_client *client, const char *op, const char *id, const char *wish,
                        gw_job_list **list, gw_error *error)
{
    *list = NULL;
    struct job_list *whole = calloc(1, sizeof *whole);
    if (!whole)
        return fail_no_memory(error);
    struct call call = {0};
    struct buf members = about(id, NULL);
    if (wish)
        json_put_bool(&members, wish, true);
    gw_code code = call_run(&call, client, op, &members, error);
    if (!code)
        code = add_job(whole, call.reply, error);
    call_end(&call);
    if (code)
        gw_job_list_free(&whole->list);
    else
        *list = &whole->list;
    return code;
}

static gw_code ask_for_page(struct job_search *search, gw_client *client, uint64_t page,
                            gw_error *error)
{
    struct buf members = {0};
    json_put_u64(&members, "page", page);
    call_end(&search->call);
    gw_code code = call_start(&search->call, client, "job.list", &members, error);
    buf_free(&members);
    return code;
}

/* GW_END after the last. */
static gw_code take_page(struct job_search *search, gw_client *client, gw_error *error)
{
    size_t before = search->found->list.count;
    JSON_EACH (description, json_get(search->call.reply, "jobs")) {
        gw_code code = add_job(search->found, description, error);
        if (code)
            return code;
    }
    uint64_t next = json_u64_or(json_get(search->call.reply, "next_page"), 0);
    return next && search->found->list.count > before ? ask_for_page(search, client, next, error)
                                                      : GW_END;
}

gw_code job_search_run(struct job_search *search, gw_client *client, uint64_t deadline,
                       gw_job_list **list, gw_error *error)
{
    gw_code code = GW_OK;
    *list = NULL;
    if (!search->found)
        code = (search->found = calloc(1, sizeof *search->found))
                   ? ask_for_page(search, client, 0, error)
                   : fail_no_memory(error);
    while (!code &&
           !(code = call_wait(&search->call, timeout_until(client->loop, deadline), error)))
        code = take_page(search, client, error);
    if (code == GW_END) {
        *list = &search->found->list;
        search->found = NULL;
    }
    if (code != GW_AGAIN && code != GW_ERR_CANCELLED)
        job_search_end(search);
    return code == GW_END ? GW_OK : code;
}

void job_search_end(struct job_search *search)
{
    call_end(&search->call);
    gw_job_list_free(search->found ? &search->found->list : NULL);
    search->found = NULL;
}

gw_code gw_jobs(gw_client *client, const char *id, gw_job_list **list, gw_error *error)
{
    if (id)
        return list_one(client, "job.get", id, "processes", list, error);
    struct job_search search = {0};
    uint64_t never = deadline_after(client->loop, GW_FOREVER);
    gw_code code = job_search_run(&search, client, never, list, error);
    job_search_end(&search);
    return code;
}

/* Waiting changes nothing, so it is safe to ask a bridge that was restarted again. */
static gw_code wait_on(gw_client *client, const char *id, const char *wish, gw_job_list **list,
                       gw_error *error)
{
    gw_code code = list_one(client, "job.wait", id, wish, list, error);
    while (code == GW_ERR_OUTCOME_UNKNOWN)
        if ((code = list_one(client, "job.wait", id, wish, list, error)) == GW_ERR_NOT_FOUND)
            return fail(error, GW_ERR_OUTCOME_UNKNOWN,
                        "job %s is lost, and its outcome unknown: the bridge was restarted", id);
    return code;
}

static const gw_job_info *only_job(const gw_job_list *list)
{
    return list && list->count == 1 ? list->jobs[0] : NULL;
}

gw_code gw_job_wait(gw_client *client, const char *id, gw_job_list **list, gw_error *error)
{
    gw_code code = wait_on(client, id, "or_blocked", list, error);
    const gw_job_info *job = only_job(*list);
    if (job && !job->result && job->advice) {
        loop_log(client->loop, GW_LOG_WARNING, "job %s is blocked: %s", id, job->advice);
        gw_job_list_free(*list);
        code = wait_on(client, id, NULL, list, error);
    }
    job = only_job(*list);
    if (code || (job && job->result))
        return code;
    gw_job_list_free(*list);
    *list = NULL;
    return fail(error, GW_ERR_PROTOCOL, "the bridge says that job %s has ended, but not how", id);
}
