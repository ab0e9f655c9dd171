#include "host/agent/decode/conversation.h"

#include <string.h>

#define ANSWER_MAX         (64 * MIB)
#define WARNING_MAX        (4 * KIB)
#define EARLY_WARNINGS_MAX 64

static const struct turn_state fresh_turn = {.usage.cost_usd = -1, .estimate.cost_usd = -1};

void conversation_init(struct conversation *talk)
{
    *talk = (struct conversation){.turn = fresh_turn};
    list_init(&talk->calls);
    list_init(&talk->requests);
    list_init(&talk->subagents);
    list_init(&talk->events);
    list_init(&talk->early_warnings);
}

void conversation_free(struct conversation *talk)
{
    outstanding_free(talk);
    event_list_clear(&talk->events);
    event_list_clear(&talk->early_warnings);
    buf_free(&talk->offers);
    buf_free(&talk->refusal);
    buf_free(&talk->answer);
    buf_free(&talk->failure);
    buf_free(&talk->output);
    buf_free(&talk->schema);
    buf_free(&talk->changes);
    buf_free(&talk->text);
    buf_free(&talk->json);
    buf_free(&talk->locations);
}

static void queue_event(struct conversation *talk, struct held_event *held)
{
    talk->out_of_memory |= !held;
    if (!held)
        return;
    list_append(&talk->events, &held->link);
    talk->queued_bytes += held->size;
}

void conversation_reset(struct conversation *talk)
{
    struct list queued;
    list_init(&queued);
    for (struct held_event *held; (held = take_event(talk));)
        list_append(&queued, &held->link);
    bool muted = talk->muted;

    conversation_free(talk);
    conversation_init(talk);
    talk->muted = muted;
    LIST_EACH (struct held_event, held, &queued, link) {
        list_remove(&held->link);
        queue_event(talk, held);
    }
}

void conversation_save(const struct conversation *talk, struct buf *out, const char *key,
                       bool same_process)
{
    json_open_object(out, key);
    json_put_text(out, "conversation", talk->id);
    json_put_u64(out, "turn", talk->turn_number);
    json_put_u64(out, "total_tokens", talk->total_tokens);
    json_put_double(out, "total_cost", talk->total_cost);
    point_save(&talk->point, out, "point");
    json_put_bool(out, "forks", talk->forks);
    if (same_process) {
        json_put_bool(out, "ready", talk->ready);
        json_put_bool(out, "can_steer", talk->can_steer);
        json_put_bool(out, "text_only", talk->text_only);
        json_put_bool(out, "stdio_mcp_only", talk->stdio_mcp_only);
        json_put_bool(out, "takes_instructions", talk->takes_instructions);
        json_put_u64(out, "turn_offset", talk->turn_offset);
        json_put_u64(out, "activity", talk->activity);
        json_put_bool(out, "strict", talk->strict);
        background_save(talk, out);
    }
    json_close_object(out);
}

void conversation_load(struct conversation *talk, struct json saved)
{
    set_id(talk->id, json_text(json_get(saved, "conversation")));
    talk->turn_number = json_u64_or(json_get(saved, "turn"), 0);
    talk->total_tokens = json_u64_or(json_get(saved, "total_tokens"), 0);
    talk->total_cost = json_double_or(json_get(saved, "total_cost"), 0);
    point_load(&talk->point, json_get(saved, "point"));
    if (!json_exists(json_get(saved, "point")) && talk->turn_number > 0)
        set_id(talk->point.conversation, talk->id); /* an earlier release noted none */
    talk->forks = json_is_true(json_get(saved, "forks"));
    talk->ready = json_is_true(json_get(saved, "ready"));
    talk->can_steer = json_is_true(json_get(saved, "can_steer"));
    talk->text_only = json_is_true(json_get(saved, "text_only"));
    talk->stdio_mcp_only = json_is_true(json_get(saved, "stdio_mcp_only"));
    talk->takes_instructions = json_is_true(json_get(saved, "takes_instructions"));
    talk->turn_offset = json_u64_or(json_get(saved, "turn_offset"), 0);
    talk->activity = min_u64(json_u64_or(json_get(saved, "activity"), 0), ACTIVITY_IDLE);
    talk->strict = json_is_true(json_get(saved, "strict"));
    background_load(talk, saved);
}

/* ---- Events ---- */

gw_event stamped(const struct conversation *talk, gw_event event)
{
    event.turn = event.turn ? event.turn : talk->turn_number;
    event.job = talk->job;
    event.offset = talk->offset;
    event.time_us = talk->time_us;
    return event;
}

void emit(struct conversation *talk, gw_event event)
{
    if (event.type != GW_EVENT_RAW && event.type != GW_EVENT_STALL &&
        event.type != GW_EVENT_WARNING)
        talk->last_type = event.type;
    if (talk->muted)
        return;
    event = stamped(talk, event);
    queue_event(talk, event_hold(&event));
}

void emit_first(struct conversation *talk, const gw_event *event)
{
    struct held_event *held = event_hold(event);
    talk->out_of_memory |= !held;
    if (!held)
        return;
    list_prepend(&talk->events, &held->link);
    talk->queued_bytes += held->size;
}

void announce_requests(struct conversation *talk)
{
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        if (request->kind != REQUEST_CHORE)
            queue_event(talk, event_hold(&request->event));
    }
}

struct held_event *take_event(struct conversation *talk)
{
    struct held_event *held = LIST_HEAD_ITEM(struct held_event, &talk->events, link);
    if (held) {
        list_remove(&held->link);
        talk->queued_bytes -= held->size;
    }
    return held;
}

/* ---- Small helpers for drivers ---- */

void set_id(char id[ID_SIZE], const char *text)
{
    size_t len = text ? strnlen(text, ID_SIZE - 1) : 0;
    memmove(id, text ? text : "", len);
    id[len] = '\0';
}

const char *quote_json(struct conversation *talk, struct json value)
{
    buf_clear(&talk->json);
    json_put_value(&talk->json, NULL, value);
    talk->out_of_memory |= talk->json.failed;
    return talk->json.len && !talk->json.failed ? talk->json.data : NULL;
}

static void gather_string(struct conversation *talk, struct json value)
{
    size_t len;
    const char *text = json_string(value, &len);
    if (!text)
        return;
    if (talk->text.len)
        buf_add_char(&talk->text, '\n');
    talk->out_of_memory |= !buf_add(&talk->text, text, len);
}

void gather_text(struct conversation *talk, struct json content)
{
    gather_string(talk, content);
    JSON_EACH (block, content)
        gather_string(talk, json_get(block, "text"));
}

void gather_image(struct conversation *talk, struct json media_type, struct json data)
{
    const char *base64 = json_text(data), *type = json_text_or(media_type, "");
    if (!base64)
        return;
    if (strncmp(base64, "data:", strlen("data:")) == 0 && strchr(base64, ',')) {
        type = base64 + strlen("data:");
        base64 = strchr(base64, ',') + 1;
    }
    if (!talk->json.len)
        json_open_array(&talk->json, NULL);
    json_open_object(&talk->json, NULL);
    json_put_string(&talk->json, "media_type", type, strcspn(type, ";,"));
    json_put_u64(&talk->json, "bytes", strcspn(base64, "=") * 3 / 4);
    json_close_object(&talk->json);
}

/* ---- Turns ---- */

void report_ready(struct conversation *talk, const char *agent)
{
    if (!talk->ready)
        emit(talk, (gw_event){.type = GW_EVENT_READY, .name = agent});
    talk->ready = true;
}

static void begin_turn(struct conversation *talk, gw_event prompt)
{
    talk->turn = fresh_turn;
    talk->turn.active = true;
    talk->turn.awaits_baseline = prompt.text != NULL;
    if (!prompt.text)
        memcpy(talk->turn.before, talk->snapshot, SNAPSHOT_SIZE);
    buf_clear(&talk->changes);
    talk->turn_number++;
    talk->turn_offset = talk->offset;
    talk->terms = prompt.text ? talk->next_terms : (struct terms){.strict = talk->strict};
    talk->strict = talk->terms.strict;
    forget_due_wakeups(talk);
    buf_clear(&talk->schema);
    buf_clear(&talk->answer);
    prompt.type = GW_EVENT_TURN_START;
    emit(talk, prompt);
    report_early_warnings(talk);
}

void report_prompt(struct conversation *talk, const char *prompt_id)
{
    gw_event prompt = {
        .type = GW_EVENT_STEER, .text = buf_text(&talk->text), .text_len = talk->text.len};
    if (talk->json.len)
        json_close_array(&talk->json);
    talk->out_of_memory |= talk->json.failed;
    prompt.json = talk->json.len ? talk->json.data : NULL;
    if (talk->turn.active)
        emit(talk, prompt);
    else
        begin_turn(talk, prompt);
    set_id(talk->turn.prompt_id, prompt_id);
    talk->next_terms = (struct terms){0};
}

void report_activity(struct conversation *talk)
{
    if (!talk->turn.active)
        begin_turn(talk, (gw_event){0});
    talk->turn.engaged = true;
}

void report_delta(struct conversation *talk, gw_event delta, struct json text)
{
    delta.text = json_string(text, &delta.text_len);
    if (!delta.text || delta.text_len == 0)
        return;
    emit(talk, delta);
    bool fits = talk->answer.len + delta.text_len <= ANSWER_MAX;
    if (delta.type == GW_EVENT_TEXT && !delta.parent_id && fits)
        talk->out_of_memory |= !buf_add(&talk->answer, delta.text, delta.text_len);
}

void report_retry(struct conversation *talk, gw_event retry)
{
    retry.type = GW_EVENT_RETRY;
    talk->turn.engaged = true;
    talk->turn.retries++;
    retry.attempt = retry.attempt ? retry.attempt : talk->turn.retries;
    if (refuses_credential(retry.status))
        talk->turn.refused_status = retry.status;
    emit(talk, retry);
}

static void keep_or_emit(struct conversation *talk, gw_event warning)
{
    if (talk->turn.active || talk->turn_offset || talk->early_count == EARLY_WARNINGS_MAX) {
        emit(talk, warning);
        return;
    }
    LIST_EACH (struct held_event, kept, &talk->early_warnings, link) {
        if (strcmp(kept->event.text, warning.text) == 0)
            return; /* Codex tells of a setting for its process, and again for its thread */
    }
    struct held_event *held = event_hold(&warning);
    talk->out_of_memory |= !held;
    talk->early_count++;
    if (held)
        list_append(&talk->early_warnings, &held->link);
}

void report_warning(struct conversation *talk, gw_event warning, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_clear(&talk->text);
    talk->out_of_memory |= !buf_vprintf(&talk->text, format, args);
    va_end(args);
    size_t len = min_u64(talk->text.len, WARNING_MAX);
    while (len && strchr(" \r\n", talk->text.data[len - 1]))
        len--;
    buf_truncate(&talk->text, len);
    warning.type = GW_EVENT_WARNING;
    warning.text = buf_text(&talk->text);
    if (len)
        keep_or_emit(talk, warning);
}

void report_early_warnings(struct conversation *talk)
{
    LIST_EACH (struct held_event, held, &talk->early_warnings, link)
        emit(talk, held->event);
    event_list_clear(&talk->early_warnings);
}
