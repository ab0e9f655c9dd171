#include "host/sandbox/e2b/request.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/core/text.h"
#include "host/core/timing.h"

#define ANSWER_MAX         (16 * MIB)
#define ANSWER_DEPTH_MAX   64
#define CONNECT_TIMEOUT_MS 20000L
#define RETRY_AFTER_MAX_S  86400

void e2b_request_header(struct e2b_request *request, const char *format, ...)
{
    struct buf line = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);

    struct curl_slist *longer = line.failed ? NULL : curl_slist_append(request->headers, line.data);
    if (longer)
        request->headers = longer;
    else
        request->out_of_memory = true;
    buf_free(&line);
}

static int status_of(const struct e2b_request *request)
{
    long status = 0;
    curl_easy_getinfo(request->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static bool note_header(struct e2b_request *request, const char *name, const char *value)
{
    if (strcasecmp(name, "Retry-After") == 0 && text_is_made_of(value, TEXT_DIGITS)) {
        uint64_t seconds = min_u64(strtoull(value, NULL, 10), RETRY_AFTER_MAX_S);
        request->retry_after_ms = max_u64(seconds * SECOND_MS, 1);
    } else if (strcasecmp(name, "Should-Retry") == 0) {
        request->should_retry = (strcmp(value, "true") == 0) - (strcmp(value, "false") == 0);
    } else if (strcasecmp(name, "Date") == 0) {
        time_t date = curl_getdate(value, NULL);
        request->date_ms = date > 0 ? (uint64_t)date * SECOND_MS : 0;
    } else if (strcasecmp(name, "X-Next-Token") == 0 && *value) {
        return text_set(&request->next_token, value);
    }
    return true;
}

static size_t on_header(char *data, size_t size, size_t count, void *arg)
{
    char *line = strndup(data, size * count);
    if (!line)
        return 0;
    line[strcspn(line, "\r\n")] = '\0';
    char *value = strchr(line, ':');
    if (value)
        *value++ = '\0';
    bool noted = !value || note_header(arg, line, value + strspn(value, " \t"));
    free(line);
    return noted ? size * count : 0;
}

static size_t on_body(char *data, size_t size, size_t count, void *arg)
{
    struct e2b_request *request = arg;
    size_t len = size * count;
    bool streamed = request->receive && status_of(request) / 100 == 2;
    bool taken =
        streamed ? request->receive(request, data, len) : buf_add(&request->text, data, len);
    return taken ? len : 0;
}

static void on_done(struct transfer *transfer, CURLcode result)
{
    struct e2b_request *request = CONTAINER_OF(transfer, struct e2b_request, transfer);
    request->done = true;
    request->result = result;
    if (result == CURLE_OK) {
        request->status = status_of(request);
        request->json = json_parse(&request->doc, buf_text(&request->text), request->text.len,
                                   ANSWER_DEPTH_MAX);
    }
    if (request->finished)
        request->finished(request);
}

static bool set_body(const struct e2b_request *request, CURL *easy)
{
    if (!request->body)
        return true;
    return !curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_len) &&
           !curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
}

static bool set_options(struct e2b_request *request, CURL *easy)
{
    uint64_t timeout = request->timeout_ms ? request->timeout_ms : REQUEST_TIMEOUT_MS;
    return !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method) &&
           !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request->headers) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "gangway/" GW_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, timeout > INT_MAX ? 0L : (long)timeout) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) &&
           !curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L) &&
           /* Behind our back, curl repeats a request whose reused connection dies unanswered. */
           !curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->once) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header) &&
           !curl_easy_setopt(easy, CURLOPT_HEADERDATA, request) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body) &&
           !curl_easy_setopt(easy, CURLOPT_WRITEDATA, request) && set_body(request, easy);
}

gw_code e2b_request_start(struct e2b_request *request, gw_loop *loop, const char *url,
                          gw_error *error)
{
    request->text.max = ANSWER_MAX;
    e2b_request_header(request, "Expect:");
    gw_code code = transfer_init(&request->transfer, loop, url, error);
    if (code)
        return code;
    if (request->out_of_memory || !set_options(request, request->transfer.easy))
        return fail_no_memory(error);
    return transfer_start(&request->transfer, on_done, error);
}

static bool is_done(void *request)
{
    return ((struct e2b_request *)request)->done;
}

gw_code e2b_request_wait(struct e2b_request *request, gw_error *error)
{
    gw_code code =
        wait_until(request->transfer.loop, is_done, request, GW_FOREVER, request->shielded, error);
    if (code || request->status)
        return code;
    return fail(error, GW_ERR_UNREACHABLE, "%s", e2b_request_trouble(request));
}

const char *e2b_request_trouble(const struct e2b_request *request)
{
    if (request->text.failed)
        return "its answer is too long";
    return transfer_explain(&request->transfer, request->result);
}

bool e2b_request_may_have_arrived(const struct e2b_request *request)
{
    long sent = 1;
    if (!request->transfer.easy)
        return false;
    curl_easy_getinfo(request->transfer.easy, CURLINFO_REQUEST_SIZE, &sent);
    return sent > 0;
}

void e2b_request_rewind(struct e2b_request *request)
{
    struct e2b_request fresh = {
        .method = request->method,
        .body = request->body,
        .body_len = request->body_len,
        .timeout_ms = request->timeout_ms,
        .once = request->once,
        .shielded = request->shielded,
        .cap = request->cap,
        .queue_ms = request->queue_ms,
        .receive = request->receive,
        .finished = request->finished,
    };
    e2b_request_end(request);
    *request = fresh;
}

void e2b_request_end(struct e2b_request *request)
{
    transfer_end(&request->transfer);
    curl_slist_free_all(request->headers);
    json_doc_free(&request->doc);
    buf_free(&request->text);
    free(request->next_token);
    *request = (struct e2b_request){0};
}

void url_encode(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(TEXT_ALNUM "-._~", *text))
            buf_add_char(out, *text);
        else
            buf_printf(out, "%%%02X", (unsigned char)*text);
    }
}
