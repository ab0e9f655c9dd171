/* All that E2B may answer: envd's Connect envelopes, and the API's JSON and headers. The input's
 * first line picks a call of ours by its letter. In the rest "=STATUS" begins each answer, ":" is a
 * header, "e" an envelope and "z" a last one, "!" breaks the answer off, and anything else is body.
 *
 * The outcome must not depend on how the answers are cut. No answer may get a stray character into
 * a URL, a header or an error, nor leave a sandbox that cannot be saved and read again.
 * curl, the clock and the store are replaced, so nothing is dialled, waited for or written. */
#include <inttypes.h>
#include <stdarg.h>

#include "host/sandbox/e2b/e2b.h"
#include "host/sandbox/e2b/envd.h"
#include "host/sandbox/e2b/state.h"
#include "host/sandbox/e2b/template/template.h"
#include "tests/fuzz/fuzz.h"

#define BASE_URL "http://127.0.0.1:1"
#define API_KEY  "e2b_0123456789abcdef"

static gw_provider *provider;

static struct {
    struct input lines;
    uint64_t cuts; /* 0 for whole lines */
    long status;
    curl_write_callback on_header, on_body;
    struct buf story;
} server;

static void on_log(void *user, gw_log_level level, const char *message)
{
    (void)user, (void)level;
    REQUIRE(is_safe_to_print(message));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    static gw_loop *loop;
    const gw_loop_options logging = {.size = sizeof logging, .log = on_log};
    const gw_provider_options options = {.size = sizeof options,
                                         .api_key = API_KEY,
                                         .domain = "e2b.test",
                                         .api_url = BASE_URL,
                                         .sandbox_url = BASE_URL,
                                         .home = "/nonexistent",
                                         .flags = GW_PROVIDER_NO_ENV};
    REQUIRE(!gw_loop_new(&logging, &loop, NULL) &&
            !gw_provider_new(loop, &options, &provider, NULL));
    return 0;
}

/* ---- The server ---- */

static bool send_body(struct e2b_request *request, struct input bytes)
{
    while (bytes.len) {
        struct input piece = server.cuts ? take_some(&bytes, &server.cuts) : take(&bytes, MIB);
        if (server.on_body((char *)piece.data, 1, piece.len, request) != piece.len)
            return false;
    }
    return true;
}

static bool send_line(struct e2b_request *request, struct input line)
{
    uint8_t mark = line.len ? *line.data : 0, head[5] = {mark == 'z' ? 2 : 0};
    if (mark == ':' || mark == 'e' || mark == 'z')
        take(&line, 1);
    if (mark == ':')
        return server.on_header((char *)line.data, 1, line.len, request) == line.len;
    store_u32(head + 1, (uint32_t)line.len);
    if ((mark == 'e' || mark == 'z') && !send_body(request, (struct input){head, sizeof head}))
        return false;
    return mark != '!' && send_body(request, line);
}

/* Once the input has run out, every request gets a 400, which nothing tries again. */
static CURLcode answer(struct e2b_request *request)
{
    char status[5] = "=400";
    struct input line = take_until(&server.lines, '\n');
    memcpy(status, line.data, min_u64(line.len, 4));
    server.status = 100 + labs(strtol(status + 1, NULL, 10) - 100);
    bool is_whole = true;
    while (server.lines.len && *server.lines.data != '=') {
        line = take_until(&server.lines, '\n');
        is_whole = is_whole && send_line(request, line);
    }
    return is_whole ? CURLE_OK : CURLE_RECV_ERROR;
}

static gw_code check_saving(const struct saved *saved)
{
    struct buf text = {0};
    struct saved again = {0};
    saved_write(saved, &text);
    REQUIRE(saved_read(&again, text.data, text.len, NULL) == GW_OK);
    saved_free(&again);
    buf_free(&text);
    return GW_OK;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names. */
gw_code __wrap_transfer_init(struct transfer *transfer, gw_loop *loop, const char *url,
                             gw_error *error)
{
    (void)error;
    REQUIRE(text_starts(url, BASE_URL "/") && text_is_word(url) && !strstr(url, "/../"));
    buf_printf(&server.story, "%s\n", url);
    *transfer = (struct transfer){.loop = loop};
    return GW_OK;
}

CURLcode __wrap_curl_easy_setopt(CURL *easy, CURLoption option, ...)
{
    (void)easy;
    va_list args;
    va_start(args, option);
    if (option == CURLOPT_HEADERFUNCTION)
        server.on_header = va_arg(args, curl_write_callback);
    if (option == CURLOPT_WRITEFUNCTION)
        server.on_body = va_arg(args, curl_write_callback);
    va_end(args);
    return CURLE_OK;
}

CURLcode __wrap_curl_easy_getinfo(CURL *easy, CURLINFO info, ...)
{
    (void)easy;
    va_list args;
    va_start(args, info);
    REQUIRE(info == CURLINFO_RESPONSE_CODE);
    *va_arg(args, long *) = server.status;
    va_end(args);
    return CURLE_OK;
}

gw_code __wrap_transfer_start(struct transfer *transfer, void (*done)(struct transfer *, CURLcode),
                              gw_error *error)
{
    (void)error;
    struct e2b_request *request = CONTAINER_OF(transfer, struct e2b_request, transfer);
    for (const struct curl_slist *header = request->headers; header; header = header->next)
        REQUIRE(!strpbrk(header->data, "\r\n"));
    done(transfer, answer(request));
    return GW_OK;
}

gw_code __wrap_wait_for(gw_loop *loop, uint64_t ms, bool shielded, gw_error *error)
{
    (void)loop, (void)shielded, (void)error;
    REQUIRE(ms <= 25 * 60 * MINUTE_MS);
    return GW_OK;
}

uint64_t __wrap_calendar_now(void)
{
    return 1790000000000;
}

uint64_t __wrap_loop_now(gw_loop *loop)
{
    (void)loop;
    return 0;
}

/* Only the jitter of a retry matters here, since it may decide whether there is one. */
gw_code __wrap_random_hex(char *out, size_t digits, gw_error *error)
{
    (void)error;
    memset(out, '0', digits);
    out[digits] = '\0';
    return GW_OK;
}

gw_code __wrap_store_update(const char *home, const struct saved *saved, gw_error *error)
{
    (void)home, (void)error;
    return check_saving(saved);
}

/* Hashing and packing the bridge would take most of the time. */
void __wrap_layer_hash(char hash[SHA256_HEX_LEN + 1])
{
    __wrap_random_hex(hash, SHA256_HEX_LEN, NULL);
}

gw_code __wrap_layer_upload(gw_provider *own, const char *id, const char *hash, gw_error *error)
{
    (void)own, (void)id, (void)hash, (void)error;
    return GW_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- Our calls ---- */

static void tell_sandbox(gw_sandbox *sandbox)
{
    const char *json = gw_sandbox_describe(sandbox)->json;
    REQUIRE(is_json(json, strlen(json)) && store_check_name(sandbox->saved.name, NULL) == GW_OK);
    buf_printf(&server.story, "%s %d\n", json, gw_sandbox_may_reach(sandbox, "api.example.com"));
    check_saving(&sandbox->saved);
}

static gw_code run_script(gw_sandbox *sandbox, bool once, gw_error *error)
{
    struct script script = {.text = "true", .once = once};
    gw_code code = envd_run(sandbox, &script, error);
    REQUIRE(script.status >= 0 && script.status <= 255);
    REQUIRE(script.out.len <= 8 * KIB && script.err.len <= 8 * KIB);
    buf_printf(&server.story, "%d\n", script.status);
    buf_add(&server.story, script.out.data, script.out.len);
    buf_add(&server.story, script.err.data, script.err.len);
    script_free(&script);
    return code;
}

/* As on a machine that has never seen it: find it, and fetch its tokens. */
static gw_code find(gw_error *error)
{
    const gw_endpoint *endpoint;
    gw_sandbox *sandbox = handle_new(provider);
    sandbox->kind = &e2b_kind;
    gw_code code = e2b_kind.find(sandbox, "box", error);
    if (!code && !(code = gw_sandbox_endpoint(sandbox, 0, &endpoint, error))) {
        REQUIRE(text_is_word(endpoint->url) && text_is_word(endpoint->host_url));
        tell_sandbox(sandbox);
        code = gw_sandbox_refresh(sandbox, error);
    }
    gw_sandbox_close(sandbox);
    return code;
}

static gw_code list_sandboxes(gw_error *error)
{
    gw_sandbox_list *list;
    gw_code code = gw_sandboxes(provider, GW_LIST_ALL, &list, error);
    for (size_t i = 0; !code && i < list->count; i++)
        tell_sandbox(list->sandboxes[i]);
    gw_sandbox_list_free(list);
    return code;
}

static gw_code list_templates(bool build, gw_error *error)
{
    gw_template_list *list;
    gw_code code = build ? gw_template_build(provider, NULL, &list, error)
                         : gw_templates(provider, &list, error);
    for (size_t i = 0; !code && i < list->count; i++) {
        const gw_template_info *info = list->templates[i];
        REQUIRE(i == 0 || strcmp(list->templates[i - 1]->name, info->name) <= 0);
        buf_printf(&server.story, "%s %s %" PRIu64 "\n", info->name, info->id, info->updated_ms);
    }
    gw_template_list_free(list);
    return code;
}

static gw_code call(uint8_t letter, gw_sandbox *sandbox, gw_error *error)
{
    static const gw_network_policy policy = {.size = sizeof policy};
    static const gw_snapshot_options whole = {.size = sizeof whole,
                                              .flags = GW_SNAPSHOT_WITH_AGENTS};
    const gw_metrics *metrics;
    const char *id;
    switch (letter) {
    case 'w':
        return envd_write(sandbox, "/tmp/file", "data", 4, error);
    case 'f':
        return find(error);
    case 'l':
        return list_sandboxes(error);
    case 't':
    case 'b':
        return list_templates(letter == 'b', error);
    case 'p':
        return gw_sandbox_pause(sandbox, error);
    case 'x':
        return gw_sandbox_extend(sandbox, MINUTE_MS, error);
    case 's':
        return gw_sandbox_save(sandbox, &whole, &id, error);
    case 'm':
        return gw_sandbox_metrics(sandbox, &metrics, error);
    case 'n':
        return gw_sandbox_set_network(sandbox, &policy, error);
    default:
        return run_script(sandbox, letter == 'o', error);
    }
}

static struct buf run_trial(struct input lines, uint64_t cuts)
{
    static const char saved[] =
        "{\"version\":1,\"provider\":\"e2b\",\"ports\":[4000],\"ready\":true,"
        "\"name\":\"box\",\"tag\":\"t\",\"token\":\"t\",\"id\":\"i1\"}";
    struct input first = take_until(&lines, '\n');
    server.lines = lines;
    server.cuts = cuts;
    server.story = (struct buf){0};
    gw_sandbox *sandbox = handle_new(provider);
    REQUIRE(saved_read(&sandbox->saved, saved, strlen(saved), NULL) == GW_OK);
    sandbox->kind = &e2b_kind;
    REQUIRE(e2b_note_id(sandbox, "i1", NULL) == GW_OK);

    gw_error error = {0};
    gw_code code = call(take_u8(&first), sandbox, &error);
    if (code) {
        REQUIRE(error.code == code && *error.message && is_safe_to_print(error.message));
        buf_printf(&server.story, "%d %s\n", code, error.message);
    }
    tell_sandbox(sandbox);
    gw_sandbox_close(sandbox);
    return server.story;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct buf whole = run_trial((struct input){data, len}, 0);
    struct buf cut = run_trial((struct input){data, len}, len + 1);
    REQUIRE(same_bytes(whole.data, whole.len, cut.data, cut.len));
    buf_free(&whole);
    buf_free(&cut);
    return 0;
}
