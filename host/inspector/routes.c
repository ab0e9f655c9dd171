#include "host/inspector/routes.h"

#include <stdlib.h>
#include <string.h>

#include "host/inspector/batch/runs.h"
#include "host/inspector/diffs.h"
#include "host/inspector/failure.h"
#include "host/inspector/patience.h"
#include "protocol/base/amount.h"
#include "protocol/base/json.h"

#define BODY_MAX       (512 * KIB) /* page/actions.js knows this */
#define LOOK_AROUND_MS 300
#define SURVEY_MAX     (32 * MIB)

#define TEXT "text/plain; charset=utf-8"

struct page_route;

struct http_request {
    struct site *site;
    struct subject *subject; /* that it asks about */
    struct MHD_Connection *connection;
    const struct page_route *route;
    struct buf body;
};

/* What a route tells of. All but the first need the key. */
enum route_topic { OF_NOTHING, OF_RUN, OF_BATCH };

struct page_route {
    const char *method, *path;
    enum route_topic topic;
    enum MHD_Result (*serve)(struct http_request *request);
};

static const char *header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static const char *argument(const struct http_request *request, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

/* ---- Responses ---- */

static enum MHD_Result send_response(const struct http_request *request, unsigned status,
                                     const char *type, struct MHD_Response *response)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Content-Security-Policy", buf_text(&request->site->page.policy)},
        {"Content-Security-Policy", "frame-ancestors 'none'"}, /* a page cannot say this itself */
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "no-store"},
    };
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < COUNT_OF(headers) && result == MHD_YES; i++)
        result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_text(const struct http_request *request, unsigned status,
                                 const char *type, const char *text)
{
    return send_response(
        request, status, type,
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY));
}

static enum MHD_Result send_failure(const struct http_request *request, const gw_error *error)
{
    switch (error->code) {
    case GW_ERR_INVALID:
        return send_text(request, MHD_HTTP_BAD_REQUEST, TEXT, error->message);
    case GW_ERR_FORBIDDEN:
        return send_text(request, MHD_HTTP_FORBIDDEN, TEXT, error->message);
    case GW_ERR_NOT_FOUND:
        return send_text(request, MHD_HTTP_NOT_FOUND, TEXT, error->message);
    case GW_ERR_EXISTS:
        return send_text(request, MHD_HTTP_CONFLICT, TEXT, error->message);
    default:
        return send_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, TEXT, error->message);
    }
}

/* Sends the JSON unless `code` is a failure, and frees it. */
static enum MHD_Result send_json(const struct http_request *request, gw_code code, struct buf *json,
                                 gw_error *error)
{
    if (code == GW_OK && json->failed)
        code = NO_MEMORY(error);
    enum MHD_Result result = code ? send_failure(request, error)
                                  : send_text(request, MHD_HTTP_OK, "application/json", json->data);
    buf_free(json);
    return result;
}

/* ---- The routes ---- */

/* The page holds no data, so it needs no key. */
static enum MHD_Result serve_page(struct http_request *request)
{
    return send_text(request, MHD_HTTP_OK, "text/html; charset=utf-8",
                     buf_text(&request->site->page.html));
}

/* Browsers ask for this unbidden, and complain of a 404. */
static enum MHD_Result serve_no_icon(struct http_request *request)
{
    return send_text(request, MHD_HTTP_NO_CONTENT, TEXT, "");
}

static enum MHD_Result serve_key(struct http_request *request)
{
    struct guard *guard = &request->site->guard;
    if (!guard_spend_secret(guard, header(request, "Authorization")))
        return send_text(request, MHD_HTTP_FORBIDDEN, TEXT,
                         "This address works only once. Open the latest one that `gangway inspect` "
                         "has printed.");
    return send_text(request, MHD_HTTP_OK, TEXT, guard->key.secret);
}

static gw_code put_findings(struct subject *subject, const char *id, struct buf *out,
                            gw_error *error)
{
    const gw_job_list *jobs;
    gw_code code;
    if ((code = subject_check_link(subject, error)) || (code = subject_list(subject, &jobs, error)))
        return code;
    const gw_job_info *job = find_job(jobs, id);
    uint64_t budget_ms = subject->client ? LOOK_AROUND_MS : UINT64_MAX;
    if ((job && (code = subject_put_why(subject, job, out, error))) ||
        (code = subject_look_around(subject, jobs, NULL, budget_ms, error)))
        return code;
    return subject_put_jobs(subject, jobs, NULL, out, error);
}

static enum MHD_Result serve_survey(struct http_request *request)
{
    struct site *site = request->site;
    struct buf survey = {.max = SURVEY_MAX};
    gw_error error;
    subject_begin_survey(request->subject, true, &survey);
    patience_begin(site->loop);
    gw_code code = put_findings(request->subject, argument(request, "job"), &survey, &error);
    if (code == GW_ERR_CANCELLED)
        code = FAILURE(&error, GW_ERR_TIMEOUT, "the sandbox has not answered for %d s", PATIENCE_S);
    if (code != GW_OK) {
        buf_free(&survey);
        subject_begin_survey(request->subject, true, &survey);
        patience_begin(site->loop);
        subject_put_trouble(request->subject, &error, &survey);
    }
    patience_end();
    json_close_object(&survey);
    return send_json(request, GW_OK, &survey, &error);
}

static enum MHD_Result serve_feed(struct http_request *request)
{
    struct site *site = request->site;
    struct MHD_Response *response;
    gw_error error;
    if (stream_respond(&site->streams, request->connection, request->subject,
                       argument(request, "job"), &response, &error))
        return send_failure(request, &error);
    return send_response(request, MHD_HTTP_OK, "application/x-ndjson", response);
}

static enum MHD_Result serve_diffs(struct http_request *request)
{
    uint64_t turn;
    char *lines = NULL;
    gw_error error;
    gw_code code = parse_whole_number(argument(request, "turn"), &turn)
                       ? subject_check_link(request->subject, &error)
                       : FAILURE(&error, GW_ERR_INVALID, "a diff needs `session` and `turn`");
    patience_begin(request->site->loop);
    if (code == GW_OK)
        code = subject_diffs(request->subject, argument(request, "session"), turn, &lines, &error);
    patience_end();
    if (code == GW_ERR_CANCELLED)
        code = FAILURE(&error, GW_ERR_TIMEOUT, "the sandbox has not made it in %d s", PATIENCE_S);
    enum MHD_Result result = code ? send_failure(request, &error)
                                  : send_text(request, MHD_HTTP_OK, "application/x-ndjson", lines);
    free(lines);
    return result;
}

static gw_code pass_answer(struct http_request *request, struct json answer, gw_error *error)
{
    const char *session = json_text(json_get(answer, "session"));
    const char *id = json_text(json_get(answer, "id"));
    struct json allow = json_get(answer, "allow");
    if (!session || !id || json_type(allow) != JSON_BOOL)
        return FAILURE(error, GW_ERR_INVALID, "an answer needs `session`, `id` and `allow`");
    gw_code code = subject_check_link(request->subject, error);
    if (code != GW_OK)
        return code;

    patience_begin(request->site->loop);
    code = subject_answer(request->subject, session, id, json_is_true(allow),
                          json_text(json_get(answer, "reason")), error);
    patience_end();
    if (code == GW_ERR_CANCELLED)
        return FAILURE(error, GW_ERR_TIMEOUT,
                       "the sandbox has not confirmed the answer; it is safe to answer again");
    return code;
}

static enum MHD_Result serve_answer(struct http_request *request)
{
    struct json_doc doc = {0};
    gw_error error;
    struct json answer = json_parse(&doc, buf_text(&request->body), request->body.len, 2);
    gw_code code = pass_answer(request, answer, &error);
    json_doc_free(&doc);
    return code ? send_failure(request, &error) : send_text(request, MHD_HTTP_OK, TEXT, "");
}

static enum MHD_Result serve_action(struct http_request *request)
{
    struct buf progress = {0};
    gw_error error;
    gw_code code = subject_act(request->subject, buf_text(&request->body), &progress, &error);
    return send_json(request, code, &progress, &error);
}

static enum MHD_Result serve_batch(struct http_request *request)
{
    struct buf table = {0};
    gw_error error;
    gw_code code = batch_folder_put_table(request->subject->batch, &table, &error);
    return send_json(request, code, &table, &error);
}

static enum MHD_Result serve_patch(struct http_request *request)
{
    struct batch_folder *folder = request->subject->batch;
    const gw_attempt *attempt;
    struct buf diff = {0};
    gw_error error;
    gw_code code = batch_folder_find(folder, argument(request, "of"), &attempt, &error);
    if (code == GW_OK)
        code = batch_folder_put_patch(folder, attempt, &diff, &error);
    return send_json(request, code, &diff, &error);
}

static const struct page_route routes[] = {
    {"GET", "/", OF_NOTHING, serve_page},      {"GET", "/favicon.ico", OF_NOTHING, serve_no_icon},
    {"POST", "/enter", OF_NOTHING, serve_key}, {"GET", "/survey", OF_RUN, serve_survey},
    {"GET", "/feed", OF_RUN, serve_feed},      {"POST", "/answer", OF_RUN, serve_answer},
    {"GET", "/diffs", OF_RUN, serve_diffs},    {"POST", "/act", OF_RUN, serve_action},
    {"GET", "/batch", OF_BATCH, serve_batch},  {"GET", "/patch", OF_BATCH, serve_patch},
};

/* ---- Requests ---- */

/* Finds the route, or else refuses, before any of the body is read. */
static enum MHD_Result admit(struct http_request *request, const char *method, const char *path)
{
    const struct guard *guard = &request->site->guard;
    const char *host = header(request, "Host"), *origin = header(request, "Origin");
    if (!guard_knows_host(guard, host))
        return send_text(request, MHD_HTTP_FORBIDDEN, TEXT,
                         "The host must be 127.0.0.1 or localhost, with the inspector's own port.");
    if ((origin || strcmp(method, "GET") != 0) && !guard_knows_origin(host, origin))
        return send_text(request, MHD_HTTP_FORBIDDEN, TEXT,
                         "Only the inspector's own page may ask this.");

    for (const struct page_route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (strcmp(route->method, method) != 0 || strcmp(route->path, path) != 0 ||
            (route->topic == OF_BATCH && !request->site->subject->batch))
            continue;
        if (route->topic != OF_NOTHING && !guard_knows_key(guard, header(request, "Authorization")))
            return send_text(request, MHD_HTTP_FORBIDDEN, TEXT,
                             "Open the latest address that `gangway inspect` has printed.");
        request->route = route;
        request->subject = request->site->subject;
        return MHD_YES;
    }
    return send_text(request, MHD_HTTP_NOT_FOUND, TEXT, "There is no such page.");
}

/* Of a batch, a question about a run names the attempt. */
static enum MHD_Result serve_route(struct http_request *request)
{
    struct batch_folder *folder = request->subject->batch;
    gw_error error;
    if (!folder || request->route->topic != OF_RUN)
        return request->route->serve(request);
    patience_begin(request->site->loop);
    gw_code code = runs_open(folder, argument(request, "run"), &request->subject, &error);
    patience_end();
    if (code == GW_ERR_CANCELLED)
        code = FAILURE(&error, GW_ERR_TIMEOUT, "the sandbox has not answered for %d s", PATIENCE_S);
    return code ? send_failure(request, &error) : request->route->serve(request);
}

/* Called once with the headers, once for each piece of the body, and once after it. */
enum MHD_Result route_request(void *user, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_len, void **state)
{
    (void)version;
    struct http_request *request = *state;
    if (!request) {
        if (!(request = *state = malloc(sizeof *request)))
            return MHD_NO;
        *request =
            (struct http_request){.site = user, .connection = connection, .body.max = BODY_MAX};
        return admit(request, method, path);
    }
    if (*upload_len) {
        bool fits = buf_add(&request->body, upload, *upload_len);
        *upload_len = 0;
        return fits ? MHD_YES : MHD_NO;
    }
    return request->route ? serve_route(request) : MHD_NO;
}

void forget_request(void *user, struct MHD_Connection *connection, void **state,
                    enum MHD_RequestTerminationCode why)
{
    (void)user, (void)connection, (void)why;
    struct http_request *request = *state;
    if (request)
        buf_free(&request->body);
    free(request);
    *state = NULL;
}
