/* A story as ATIF, whose validator refuses any key of ours outside an "extra". */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "host/core/error.h"
#include "host/debug/atif/steps.h"
#include "protocol/disk/draft.h"

#define SCHEMA_VERSION "ATIF-v1.7" /* 1.8 only adds audio */
#define SECOND_US      1000000
#define YEAR_10000     253402300800 /* which ISO 8601 cannot write */

static void put_buf(struct buf *out, const char *key, const struct buf *text)
{
    json_put_string(out, key, buf_text(text), text->len);
    out->failed |= text->failed;
}

static void put_members(struct buf *out, const struct buf *source)
{
    json_put_source(out, NULL, buf_text(source), source->len);
    out->failed |= source->failed;
}

static void put_time(struct buf *out, uint64_t time_us)
{
    char text[48];
    struct tm parts;
    time_t seconds = (time_t)(time_us / SECOND_US);
    if (seconds >= YEAR_10000 || !gmtime_r(&seconds, &parts))
        return;
    size_t len = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    (void)snprintf(text + len, sizeof text - len, ".%06" PRIu64 "Z", time_us % SECOND_US);
    json_put_text(out, "timestamp", text);
}

static void put_subagent_id(struct buf *out, const struct strand *subagent)
{
    char id[32];
    (void)snprintf(id, sizeof id, "subagent-%zu", subagent->number);
    json_put_text(out, "trajectory_id", id);
}

/* ---- Usage ---- */

struct metric_keys {
    const char *prompt, *completion, *cached;
};

static const struct metric_keys of_step = {"prompt_tokens", "completion_tokens", "cached_tokens"};
static const struct metric_keys in_total = {"total_prompt_tokens", "total_completion_tokens",
                                            "total_cached_tokens"};

static void put_tokens(struct buf *out, const struct metric_keys *keys, const gw_usage *usage,
                       bool has_output)
{
    json_put_u64(out, keys->prompt, usage_tokens(usage) - usage->output_tokens);
    if (has_output)
        json_put_u64(out, keys->completion, usage->output_tokens);
    json_put_u64(out, keys->cached, usage->cache_read_tokens);
    if (usage->cache_write_tokens) {
        json_open_object(out, "extra");
        json_put_u64(out, "cache_creation_input_tokens", usage->cache_write_tokens);
        json_close_object(out);
    }
}

static void put_totals(struct buf *out, const struct story *story, const struct strand *strand)
{
    gw_usage sum = {0};
    bool has_output = true;
    LIST_EACH (struct step, step, &strand->steps, link) {
        usage_add(&sum, &step->usage);
        has_output &= step->has_ended || step->source != SOURCE_AGENT;
    }
    bool is_agent = strand == &story->agent;
    const gw_usage *usage = is_agent ? &story->usage : &sum;
    json_open_object(out, "final_metrics");
    if (usage_tokens(usage))
        put_tokens(out, &in_total, usage, has_output || is_agent);
    if (is_agent && usage->cost_usd >= 0)
        json_put_double(out, "total_cost_usd", usage->cost_usd);
    json_put_u64(out, "total_steps", strand->step_count);
    json_close_object(out);
}

/* ---- Steps ---- */

static void put_call(struct buf *out, const gw_event *call)
{
    bool is_object = *call->json == '{';
    json_open_object(out, NULL);
    json_put_text(out, "tool_call_id", call->call_id);
    json_put_text(out, "function_name", call->name);
    if (!is_object)
        json_open_object(out, "arguments");
    json_put_source(out, is_object ? "arguments" : "input", call->json, strlen(call->json));
    if (!is_object)
        json_close_object(out);
    json_close_object(out);
}

static void put_result(struct buf *out, const struct tool_use *use)
{
    const gw_event *result = use->result ? &use->result->event : &(gw_event){0};
    json_open_object(out, NULL);
    json_put_text(out, "source_call_id", use->id);
    json_put_string(out, "content", result->text, result->text_len);
    if (use->is_subagents_origin) {
        json_open_array(out, "subagent_trajectory_ref");
        json_open_object(out, NULL);
        put_subagent_id(out, use->subagent);
        json_close_object(out);
        json_close_array(out);
    }
    if (result->failed) {
        json_open_object(out, "extra");
        json_put_bool(out, "is_error", true);
        json_close_object(out);
    }
    json_close_object(out);
}

static void put_uses(struct buf *out, const struct list *uses)
{
    json_open_array(out, "tool_calls");
    LIST_EACH (struct tool_use, use, uses, link)
        put_call(out, &use->call->event);
    json_close_array(out);
    json_open_object(out, "observation");
    json_open_array(out, "results");
    LIST_EACH (struct tool_use, use, uses, link) {
        if (use->result || use->is_subagents_origin)
            put_result(out, use);
    }
    json_close_array(out);
    json_close_object(out);
}

static void put_step(struct buf *out, const struct step *step, size_t number)
{
    static const char *const sources[] = {
        [SOURCE_SYSTEM] = "system", [SOURCE_USER] = "user", [SOURCE_AGENT] = "agent"};
    json_open_object(out, NULL);
    json_put_u64(out, "step_id", number);
    put_time(out, step->time_us);
    json_put_text(out, "source", sources[step->source]);
    json_put_text(out, "model_name", step->model.len ? step->model.data : NULL);
    put_buf(out, "message", &step->message);
    if (step->reasoning.len || step->reasoning.failed)
        put_buf(out, "reasoning_content", &step->reasoning);
    if (!list_is_empty(&step->calls))
        put_uses(out, &step->calls);
    if (usage_tokens(&step->usage)) {
        json_put_u64(out, "llm_call_count", 1);
        json_open_object(out, "metrics");
        put_tokens(out, &of_step, &step->usage, step->has_ended);
        json_close_object(out);
    }
    json_open_object(out, "extra");
    json_put_u64(out, "turn", step->turn);
    put_members(out, &step->extra);
    json_close_object(out);
    json_close_object(out);
}

/* ---- Trajectories ---- */

static void put_agent(struct buf *out, const struct story *story, bool is_subagent)
{
    json_open_object(out, "agent");
    put_buf(out, "name", &story->name);
    json_put_text(out, "version", story->version.len ? story->version.data : "unknown");
    if (story->model.len && !is_subagent)
        put_buf(out, "model_name", &story->model);
    json_close_object(out);
}

/* The caller opens and closes the object. */
static void put_strand(struct buf *out, const struct story *story, const struct strand *strand)
{
    size_t number = 0;
    json_put_text(out, "schema_version", SCHEMA_VERSION);
    put_buf(out, "session_id", &story->session);
    put_agent(out, story, strand != &story->agent);
    json_open_array(out, "steps");
    LIST_EACH (struct step, step, &strand->steps, link)
        put_step(out, step, ++number);
    json_close_array(out);
    put_totals(out, story, strand);
    if (list_is_empty(&strand->subagents))
        return;
    json_open_array(out, "subagent_trajectories");
    LIST_EACH (struct strand, subagent, &strand->subagents, link) {
        json_open_object(out, NULL);
        put_subagent_id(out, subagent);
        put_strand(out, story, subagent);
        json_close_object(out);
    }
    json_close_array(out);
}

static void put_story(struct buf *out, const struct story *story, const char *damage)
{
    json_open_object(out, NULL);
    put_strand(out, story, &story->agent);
    json_put_text(out, "notes",
                  damage || !story->has_gaps
                      ? damage
                      : "steps are missing, since the sandbox no longer kept all of the journal");
    json_open_object(out, "extra");
    json_open_array(out, "turns");
    put_members(out, &story->turns);
    json_close_array(out);
    json_close_object(out);
    json_close_object(out);
    buf_add_char(out, '\n');
}

/* The recording is masked already, but perhaps by a release that knew no key by its form. */
static gw_code compose(const gw_recording *recording, const char *session, struct buf *out,
                       gw_error *error)
{
    struct story story = {0};
    gw_masker *masker = NULL;
    gw_code code = story_read(&story, recording, session, error);
    if (!code)
        put_story(out, &story, gw_recording_describe(recording)->damage);
    story_free(&story);
    if (!code &&
        !(code = out->failed ? fail_no_memory(error) : gw_masker_new(NULL, &masker, error)))
        gw_masker_apply(masker, out->data, out->len);
    gw_masker_free(masker);
    return code;
}

gw_code gw_trajectory_write(const gw_recording *recording, const char *session, gw_sink_fn *sink,
                            void *user, gw_error *error)
{
    struct buf text = {0};
    gw_code code = compose(recording, session, &text, error);
    if (!code && !sink(user, text.data, text.len))
        code = fail(error, GW_ERR_CANCELLED, "the trajectory was not taken");
    buf_free(&text);
    return code;
}

gw_code gw_trajectory_save(const gw_recording *recording, const char *session, const char *path,
                           gw_error *error)
{
    struct buf text = {0};
    struct fault fault;
    gw_code code = compose(recording, session, &text, error);
    if (!code && !replace_file(path, text.data, text.len, S_IRUSR | S_IWUSR, true, &fault))
        code = fail_with_fault(error, &fault);
    buf_free(&text);
    return code;
}
