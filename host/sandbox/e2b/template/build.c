/* Building a template: declare a build, upload its files, start it, and follow its log. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/template/template.h"

#define BUILD_CAP                                                                                  \
    "as many template builds as E2B allows it; wait for one to end (`gangway template ls` shows "  \
    "them)"

#define ID_MAX        64
#define POLL_FIRST_MS 200
#define POLL_MAX_MS   (2 * SECOND_MS)

struct build {
    gw_provider *provider;
    const struct recipe *recipe;
    char id[ID_MAX + 1], build_id[ID_MAX + 1];
    uint64_t entries_read;
    struct e2b_request status; /* the latest */
};

static gw_code post(struct e2b_request *request, gw_provider *provider, struct buf *body,
                    const char *path, gw_error *error)
{
    *request = (struct e2b_request){.method = "POST",
                                    .body = body->data,
                                    .body_len = body->len,
                                    .once = true,
                                    .cap = BUILD_CAP};
    return body->failed ? fail_no_memory(error) : api_call(request, provider, error, "%s", path);
}

/* An id goes into paths as it is. */
static bool take_id(char id[ID_MAX + 1], struct json value)
{
    const char *text = json_text(value);
    return text_is_made_of(text, TEXT_ALNUM "-_") && snprintf(id, ID_MAX + 1, "%s", text) <= ID_MAX;
}

static gw_code declare(struct build *build, gw_error *error)
{
    const gw_template_options *options = &build->recipe->options;
    struct buf body = {0};
    json_open_object(&body, NULL);
    json_put_text(&body, "name", options->name);
    json_put_u64(&body, "cpuCount", options->cpus);
    json_put_u64(&body, "memoryMB", options->memory_mb);
    json_close_object(&body);

    struct e2b_request request;
    gw_code code = post(&request, build->provider, &body, "/v3/templates", error);
    if (!code && !(take_id(build->id, json_get(request.json, "templateID")) &&
                   take_id(build->build_id, json_get(request.json, "buildID"))))
        code = fail(error, GW_ERR_PROVIDER, "E2B gave the build no id; check E2B_API_URL");
    e2b_request_end(&request);
    buf_free(&body);
    return code;
}

static gw_code ask_status(struct build *build, gw_error *error)
{
    return api_call(&build->status, build->provider, error,
                    "/templates/%s/builds/%s/status?logsOffset=%" PRIu64, build->id,
                    build->build_id, build->entries_read);
}

static bool status_is(const struct build *build, const char *status)
{
    return json_is(json_get(build->status.json, "status"), status);
}

static gw_code start(struct build *build, const char *hash, gw_error *error)
{
    char path[2 * ID_MAX + 32];
    struct buf body = {0};
    (void)snprintf(path, sizeof path, "/v2/templates/%s/builds/%s", build->id, build->build_id);
    recipe_put_build(build->recipe, hash, &body);

    struct e2b_request request;
    gw_code code = post(&request, build->provider, &body, path, error);
    /* If only the answer was lost, the build is under way. */
    if (code && request.done && api_is_retryable(&request) && !ask_status(build, NULL) &&
        !status_is(build, "waiting"))
        code = GW_OK;
    e2b_request_end(&request);
    buf_free(&body);
    return code;
}

/* ---- Following ---- */

static void log_entry(gw_loop *loop, struct json entry)
{
    gw_log_level level = json_is(json_get(entry, "level"), "debug") ? GW_LOG_DEBUG : GW_LOG_INFO;
    struct buf message = {0};
    const char *text = json_text_or(json_get(entry, "message"), "");
    text_add_plain(&message, text, strlen(text));
    for (const char *line = buf_text(&message); *(line += strspn(line, "\r\n"));) {
        size_t len = strcspn(line, "\r\n");
        loop_log(loop, level, "%.*s", (int)len, line);
        line += len;
    }
    buf_free(&message);
}

static size_t log_entries(struct build *build)
{
    struct json entries = json_get(build->status.json, "logEntries");
    JSON_EACH (entry, entries)
        log_entry(build->provider->loop, entry);
    build->entries_read += json_count(entries);
    return json_count(entries);
}

/* A build takes minutes, so a spell without answers is waited out. */
static gw_code await_status(struct build *build, gw_error *error)
{
    gw_loop *loop = build->provider->loop;
    uint64_t began = loop_now(loop);
    gw_code code;
    while ((code = ask_status(build, error)) && code != GW_ERR_CANCELLED &&
           (api_is_retryable(&build->status) || build->status.status == 500) &&
           loop_now(loop) - began < provider_patience(build->provider)) {
        if ((code = wait_for(loop, POLL_MAX_MS, false, error)))
            break;
    }
    return code;
}

/* The log comes in pages, so a final status counts only on an empty one. */
static gw_code follow(struct build *build, gw_error *error)
{
    uint64_t pause = POLL_FIRST_MS;
    gw_code code;
    while (!(code = await_status(build, error))) {
        bool under_way = status_is(build, "waiting") || status_is(build, "building");
        if (log_entries(build))
            pause = POLL_FIRST_MS;
        else if (under_way)
            pause = min_u64(pause + POLL_FIRST_MS, POLL_MAX_MS);
        else
            return GW_OK;
        if (under_way && (code = wait_for(build->provider->loop, pause, false, error)))
            break;
    }
    loop_log(build->provider->loop, GW_LOG_WARNING,
             "E2B goes on building %s; `gangway template ls` shows how that ends",
             build->recipe->options.name);
    return code;
}

static gw_code conclude(const struct build *build, gw_template_list **built, gw_error *error)
{
    const gw_template_options *options = &build->recipe->options;
    struct json reason = json_get(build->status.json, "reason");
    if (!status_is(build, "ready"))
        return fail(error, GW_ERR_SETUP, "building the template %s failed at step %.40s: %s",
                    options->name, json_text_or(json_get(reason, "step"), "unknown"),
                    json_text_or(json_get(reason, "message"), "E2B gave no reason"));
    const gw_template_info info = {.name = options->name,
                                   .id = build->id,
                                   .build_id = build->build_id,
                                   .status = "ready",
                                   .cpus = options->cpus,
                                   .memory_mb = options->memory_mb,
                                   .updated_ms = calendar_now()};
    return !built || template_list_add(built, &info) ? GW_OK : fail_no_memory(error);
}

gw_code template_build(gw_provider *provider, const struct recipe *recipe, gw_template_list **built,
                       gw_error *error)
{
    char hash[SHA256_HEX_LEN + 1];
    layer_hash(hash);
    struct build build = {.provider = provider, .recipe = recipe};
    gw_code code = declare(&build, error);
    if (!code)
        code = layer_upload(provider, build.id, hash, error);
    if (!code)
        code = start(&build, hash, error);
    if (!code)
        code = follow(&build, error);
    if (!code)
        code = conclude(&build, built, error);
    e2b_request_end(&build.status);
    return code;
}
