#include "host/sandbox/e2b/envd.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/state.h"
#include "protocol/base/encoding.h"

#define ENVD_PORT         49983
#define ATTEMPTS_MAX      5
#define UPLOAD_TIMEOUT_MS (10 * MINUTE_MS)
#define OUTPUT_KEPT       (8 * KIB)

/* The Connect protocol's envelope: a byte of flags, and the length of the JSON that follows. */
#define ENVELOPE_LEN       5
#define ENVELOPE_LAST      2
#define ENVELOPE_MAX       MIB
#define ENVELOPE_DEPTH_MAX 16

/* ---- Reaching it ---- */

static bool has_shared_host(const char *domain)
{
    static const char *const domains[] = {"e2b.app",          "e2b.dev",       "e2b.pro",
                                          "e2b-staging.dev",  "e2b-tango.dev", "e2b-juliett.dev",
                                          "foxtrot-2.e2b.dev"};
    for (size_t i = 0; i < COUNT_OF(domains); i++)
        if (strcmp(domain, domains[i]) == 0)
            return true;
    return false;
}

/* Before 0.4.0 envd has no default user. */
static bool needs_user(const struct saved *saved)
{
    const char *version = text_or(saved->envd_version, "");
    return text_starts(version, "0.") && strtoul(version + 2, NULL, 10) < 4;
}

static gw_code exchange(gw_sandbox *sandbox, struct e2b_request *request, const char *path,
                        gw_error *error)
{
    const struct saved *saved = &sandbox->saved;
    const char *gateway = e2b_gateway(sandbox), *domain = e2b_domain(sandbox);
    struct buf url = {0};
    if (gateway)
        buf_printf(&url, "%s%s", gateway, path);
    else if (has_shared_host(domain))
        buf_printf(&url, "https://sandbox.%s%s", domain, path);
    else
        buf_printf(&url, "https://%d-%s.%s%s", ENVD_PORT, saved->id, domain, path);

    e2b_request_header(request, "E2b-Sandbox-Id: %s", saved->id);
    e2b_request_header(request, "E2b-Sandbox-Port: %d", ENVD_PORT);
    if (saved->envd_token)
        e2b_request_header(request, "X-Access-Token: %s", saved->envd_token);
    loop_log(sandbox->provider->loop, GW_LOG_DEBUG, "envd: POST %s", path);
    gw_code code = url.failed
                       ? fail_no_memory(error)
                       : e2b_request_start(request, sandbox->provider->loop, url.data, error);
    buf_free(&url);
    if (!code)
        code = e2b_request_wait(request, error);
    return code == GW_ERR_UNREACHABLE ? GW_OK : code; /* the caller looks at the status */
}

static const char *message_of(const struct e2b_request *request)
{
    return json_text_or(json_get(request->json, "message"), "no reason was given");
}

static bool is_absent(const struct e2b_request *request)
{
    return request->status == 502 && strcmp(message_of(request), EDGE_NOT_FOUND) == 0;
}

static gw_code explain(gw_sandbox *sandbox, const struct e2b_request *request, gw_error *error)
{
    const char *name = sandbox->saved.name;
    gw_code code;
    if (is_absent(request) && (code = e2b_require_running(sandbox, error)))
        return code;
    if (request->status == 507)
        return fail(error, GW_ERR_DISK_FULL, "the disk of sandbox %s is full", name);
    if (request->status / 100 > 2)
        return fail(error, GW_ERR_PROVIDER, "E2B's daemon in sandbox %s answered %d: %s", name,
                    request->status, message_of(request));
    return fail(error, GW_ERR_UNREACHABLE,
                "cannot reach E2B's daemon in sandbox %s: %s; check that the network lets *.%s "
                "through, and E2B_SANDBOX_URL",
                name, request->status ? "its answer broke off" : e2b_request_trouble(request),
                e2b_domain(sandbox));
}

/* ---- Files ---- */

/* A form, since an envd before 0.5.7 takes nothing else. */
static gw_code post_form(gw_sandbox *sandbox, const char *path, const struct buf *form,
                         const char *boundary, gw_error *error)
{
    struct e2b_request request = {.method = "POST",
                                  .body = form->data,
                                  .body_len = form->len,
                                  .timeout_ms = UPLOAD_TIMEOUT_MS};
    gw_code code = GW_OK;
    for (unsigned attempts = 1; !code; attempts++) {
        e2b_request_rewind(&request);
        e2b_request_header(&request, "Content-Type: multipart/form-data; boundary=%s", boundary);
        if ((code = exchange(sandbox, &request, path, error)) || request.status == 200)
            break;
        code = attempts < ATTEMPTS_MAX && api_is_retryable(&request)
                   ? wait_for(sandbox->provider->loop, api_retry_delay(&request, attempts), false,
                              error)
                   : explain(sandbox, &request, error);
    }
    e2b_request_end(&request);
    return code;
}

gw_code envd_write(gw_sandbox *sandbox, const char *path, const void *data, size_t len,
                   gw_error *error)
{
    char boundary[33];
    gw_code code = random_hex(boundary, sizeof boundary - 1, error);
    if (code)
        return code;

    struct buf target = {0}, form = {0};
    buf_add_text(&target, "/files?path=");
    url_encode(&target, path);
    if (needs_user(&sandbox->saved))
        buf_add_text(&target, "&username=user");
    buf_printf(&form,
               "--%s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"%s\"\r\n"
               "Content-Type: application/octet-stream\r\n\r\n",
               boundary, path);
    buf_add(&form, data, len);
    buf_printf(&form, "\r\n--%s--\r\n", boundary);

    code = target.failed || form.failed ? fail_no_memory(error)
                                        : post_form(sandbox, target.data, &form, boundary, error);
    buf_free(&target);
    buf_free(&form);
    return code;
}

/* ---- Processes ---- */

/* envd reports an end only once stdout and stderr have closed, which a process left in the
 * background would put off for ever. So a login shell writes to files. */
static const char login_wrapper[] =
    "out=$(mktemp) && err=$(mktemp) || exit 125\n"
    "shell=$(command -v bash) || shell=/bin/sh\n"
    /* Debian's /etc/profile throws away the PATH of the template, or of the sandbox's `env`. */
    "script='IFS=:; set -f; lost=; for folder in $GIVEN_PATH; do\n"
    "  case :$PATH: in *:\"$folder\":*) ;; *) lost=$lost$folder: ;; esac\n"
    "done; PATH=$lost$PATH; set +f; unset IFS GIVEN_PATH lost folder; '$1; shift\n"
    "GIVEN_PATH=$PATH \"$shell\" -l -c \"$script\" \"$@\" >\"$out\" 2>\"$err\"\n"
    "status=$?\n"
    "tail -c 4096 \"$out\"; tail -c 4096 \"$err\" >&2; rm -f \"$out\" \"$err\"\n"
    "exit $status";

struct envd_process {
    struct e2b_request request;
    struct script *script;
    struct buf sent, pending;
    struct json_doc doc;
    uint64_t pid; /* 0 until it has started */
    bool heard;   /* in this attempt */
    bool ended;
    bool was_rejoined;
    gw_error refusal;
};

static void keep_tail(struct buf *output, struct json base64)
{
    size_t len, decoded_len;
    const char *text = json_string(base64, &len);
    char *space = text ? buf_reserve(output, len) : NULL;
    if (space)
        buf_commit(output, base64_decode(text, len, space, &decoded_len) ? decoded_len : 0);
    if (output->len > OUTPUT_KEPT)
        buf_drop_front(output, output->len - OUTPUT_KEPT);
}

static void take_event(struct envd_process *process, struct json event)
{
    struct json data = json_get(event, "data"), end = json_get(event, "end");
    process->heard = true;
    process->pid = json_u64_or(json_get(json_get(event, "start"), "pid"), process->pid);
    keep_tail(&process->script->out, json_get(data, "stdout"));
    keep_tail(&process->script->err, json_get(data, "stderr"));
    if (json_exists(end)) {
        int64_t status = 0; /* protobuf leaves a zero out */
        json_to_i64(json_get(end, "exitCode"), &status);
        process->script->status = status < 0 || status > 255 ? 255 : (int)status;
        process->ended = true;
    }
}

static void take_envelope(struct envd_process *process, uint8_t flags, const char *text, size_t len)
{
    struct json message = json_parse(&process->doc, text, len, ENVELOPE_DEPTH_MAX);
    struct json refusal = json_get(message, "error");
    if (!(flags & ENVELOPE_LAST))
        take_event(process, json_get(message, "event"));
    else if (json_exists(refusal))
        fail(&process->refusal, GW_ERR_PROVIDER, "E2B's daemon %s: %s",
             process->pid ? "has lost track of a command" : "would not run a command",
             json_text_or(json_get(refusal, "message"), "no reason was given"));
}

static bool on_stream(struct e2b_request *request, const char *data, size_t len)
{
    struct envd_process *process = CONTAINER_OF(request, struct envd_process, request);
    struct buf *pending = &process->pending;
    if (!buf_add(pending, data, len))
        return false;
    while (pending->len >= ENVELOPE_LEN) {
        const uint8_t *head = (const uint8_t *)pending->data;
        size_t body_len = load_u32(head + 1);
        if (pending->len - ENVELOPE_LEN < body_len)
            break;
        take_envelope(process, head[0], pending->data + ENVELOPE_LEN, body_len);
        buf_drop_front(pending, ENVELOPE_LEN + body_len);
    }
    return true;
}

static void put_start(struct buf *out, const struct script *script)
{
    json_open_object(out, "process");
    json_put_text(out, "cmd", "/bin/sh");
    json_open_array(out, "args");
    json_put_text(out, NULL, "-c");
    if (script->login) {
        json_put_text(out, NULL, login_wrapper);
        json_put_text(out, NULL, "sh");
    }
    json_put_text(out, NULL, script->text);
    json_put_text(out, NULL, "sh");
    for (const char *const *arg = script->args; arg && *arg; arg++)
        json_put_text(out, NULL, *arg);
    json_close_array(out);
    json_close_object(out);
    json_put_bool(out, "stdin", false);
}

/* Asks to start the script, or once it has a pid, to follow it again. */
static bool write_call(struct envd_process *process)
{
    struct buf call = {0};
    json_open_object(&call, NULL);
    if (process->pid) {
        json_open_object(&call, "process");
        json_put_u64(&call, "pid", process->pid);
        json_close_object(&call);
    } else {
        put_start(&call, process->script);
    }
    json_close_object(&call);

    uint8_t head[ENVELOPE_LEN] = {0};
    store_u32(head + 1, (uint32_t)call.len);
    buf_clear(&process->sent);
    bool written = !call.failed && buf_add(&process->sent, head, sizeof head) &&
                   buf_add(&process->sent, call.data, call.len);
    buf_free(&call);
    return written;
}

/* There is no Connect-Timeout-Ms, because envd would kill the process when that had passed. */
static gw_code follow(gw_sandbox *sandbox, struct envd_process *process, gw_error *error)
{
    struct e2b_request *request = &process->request;
    e2b_request_rewind(request);
    buf_clear(&process->pending);
    process->heard = false;
    process->was_rejoined = process->pid != 0;
    if (!write_call(process))
        return fail_no_memory(error);
    request->body = process->sent.data;
    request->body_len = process->sent.len;
    e2b_request_header(request, "Content-Type: application/connect+json");
    e2b_request_header(request, "Connect-Protocol-Version: 1");
    e2b_request_header(request, "Keepalive-Ping-Interval: 50");
    if (needs_user(&sandbox->saved))
        e2b_request_header(request, "Authorization: Basic dXNlcjo="); /* "user:" */
    return exchange(sandbox, request,
                    process->pid ? "/process.Process/Connect" : "/process.Process/Start", error);
}

static bool may_follow_again(const struct envd_process *process)
{
    const struct e2b_request *request = &process->request;
    if (process->pending.failed || (request->status != 200 && !api_is_retryable(request)))
        return false;
    return process->pid || !process->script->once || !e2b_request_may_have_arrived(request) ||
           request->status == 429;
}

static gw_code run(gw_sandbox *sandbox, struct envd_process *process, gw_error *error)
{
    gw_loop *loop = sandbox->provider->loop;
    uint64_t heard_at = 0;
    for (unsigned attempts = 1;; attempts++) {
        gw_code code = follow(sandbox, process, error);
        if (code || process->ended)
            return code;
        if (process->refusal.code)
            return fail_as(error, &process->refusal);
        if (process->pid && process->request.result == CURLE_OPERATION_TIMEDOUT &&
            !process->script->once)
            return fail(error, GW_ERR_TIMEOUT,
                        "a short command has hung in sandbox %s; check that a login shell starts "
                        "there without waiting for anything",
                        sandbox->saved.name);
        if (process->heard) {
            heard_at = loop_now(loop);
            attempts = 1;
        }
        /* A process that has started outlives its stream, and is worth waiting for. */
        bool patient = process->pid && !is_absent(&process->request) &&
                       loop_now(loop) - heard_at < provider_patience(sandbox->provider);
        if (!may_follow_again(process) || (attempts >= ATTEMPTS_MAX && !patient))
            return explain(sandbox, &process->request, error);
        if ((code = wait_for(loop, api_retry_delay(&process->request, attempts), false, error)))
            return code;
    }
}

/* envd drops what a process prints while nobody follows it, so one that can is run again. */
static gw_code run_unbroken(gw_sandbox *sandbox, struct envd_process *process, gw_error *error)
{
    for (unsigned runs = 0; runs < ATTEMPTS_MAX; runs++) {
        gw_code code = run(sandbox, process, error);
        if (code || !process->was_rejoined || process->script->once)
            return code;
        process->pid = 0;
        process->ended = false;
        buf_clear(&process->script->out);
        buf_clear(&process->script->err);
    }
    return explain(sandbox, &process->request, error);
}

gw_code envd_run(gw_sandbox *sandbox, struct script *script, gw_error *error)
{
    struct envd_process process = {
        .request = {.method = "POST",
                    .once = script->once,
                    .timeout_ms = script->once ? UINT64_MAX : 0,
                    .receive = on_stream},
        .script = script,
        .pending.max = ENVELOPE_MAX,
    };
    gw_code code = run_unbroken(sandbox, &process, error);
    e2b_request_end(&process.request);
    buf_free(&process.sent);
    buf_free(&process.pending);
    json_doc_free(&process.doc);
    return code;
}

void script_free(struct script *script)
{
    buf_free(&script->out);
    buf_free(&script->err);
}
