#include "host/agent/decode/event.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/base/json.h"

static const char *const type_names[] = {
    [GW_EVENT_READY] = "ready",
    [GW_EVENT_TURN_START] = "turn_start",
    [GW_EVENT_STEER] = "steer",
    [GW_EVENT_TEXT] = "text",
    [GW_EVENT_REASONING] = "reasoning",
    [GW_EVENT_TOOL_INPUT] = "tool_input",
    [GW_EVENT_TOOL_CALL] = "tool_call",
    [GW_EVENT_TOOL_RESULT] = "tool_result",
    [GW_EVENT_APPROVAL_REQUEST] = "approval_request",
    [GW_EVENT_APPROVAL_OUTCOME] = "approval_outcome",
    [GW_EVENT_TOOL_REQUEST] = "tool_request",
    [GW_EVENT_FILES] = "files",
    [GW_EVENT_RETRY] = "retry",
    [GW_EVENT_COMPACTION] = "compaction",
    [GW_EVENT_STALL] = "stall",
    [GW_EVENT_TURN_END] = "turn_end",
    [GW_EVENT_EXIT] = "exit",
    [GW_EVENT_RAW] = "raw",
    [GW_EVENT_GAP] = "gap",
    [GW_EVENT_WARNING] = "warning",
    [GW_EVENT_PLAN] = "plan",
};

static const char *const outcome_names[] = {
    [GW_TURN_COMPLETED] = "completed",       [GW_TURN_FAILED] = "failed",
    [GW_TURN_INTERRUPTED] = "interrupted",   [GW_TURN_CRASHED] = "crashed",
    [GW_TURN_UNAUTHORIZED] = "unauthorized", [GW_TURN_TIMED_OUT] = "timed_out",
    [GW_TURN_MAX_COST] = "max_cost",         [GW_TURN_MAX_TOKENS] = "max_tokens",
    [GW_TURN_MAX_STEPS] = "max_steps",       [GW_APPROVAL_ALLOWED] = "allowed",
    [GW_APPROVAL_DENIED] = "denied",         [GW_APPROVAL_WITHDRAWN] = "withdrawn",
    [GW_CALL_INTERRUPTED] = "interrupted",   [GW_CALL_ABANDONED] = "abandoned",
};

static const char *const policy_names[] = {NULL, "ask", "edits", "all"};

const char *gw_event_type_name(gw_event_type type)
{
    return (size_t)type < COUNT_OF(type_names) && type_names[type] ? type_names[type] : "unknown";
}

const char *gw_outcome_name(gw_outcome outcome)
{
    bool known = (size_t)outcome < COUNT_OF(outcome_names) && outcome_names[outcome];
    return known ? outcome_names[outcome] : "unknown";
}

gw_outcome outcome_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(outcome_names); i++) {
        if (outcome_names[i] && strcmp(outcome_names[i], name) == 0)
            return (gw_outcome)i;
    }
    return 0;
}

const char *policy_name(gw_approve policy)
{
    return policy_names[policy];
}

gw_approve policy_named(const char *name)
{
    for (size_t i = GW_APPROVE_ASK; name && i < COUNT_OF(policy_names); i++) {
        if (strcmp(policy_names[i], name) == 0)
            return (gw_approve)i;
    }
    return 0;
}

void usage_add(gw_usage *sum, const gw_usage *more)
{
    sum->input_tokens += more->input_tokens;
    sum->output_tokens += more->output_tokens;
    sum->cache_read_tokens += more->cache_read_tokens;
    sum->cache_write_tokens += more->cache_write_tokens;
    if (more->cost_usd >= 0)
        sum->cost_usd = (sum->cost_usd > 0 ? sum->cost_usd : 0) + more->cost_usd;
}

uint64_t usage_tokens(const gw_usage *usage)
{
    return usage->input_tokens + usage->output_tokens + usage->cache_read_tokens +
           usage->cache_write_tokens;
}

/* ---- Holding ---- */

struct held_event *event_hold(const gw_event *event)
{
    gw_event copy = *event;
    const char **strings[] = {&copy.text,      &copy.job,   &copy.id,       &copy.call_id,
                              &copy.parent_id, &copy.name,  &copy.kind,     &copy.summary,
                              &copy.json,      &copy.error, &copy.locations};
    size_t lens[COUNT_OF(strings)] = {copy.text_len};
    size_t size = sizeof(struct held_event);
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        if (*strings[i] && lens[i] == 0)
            lens[i] = strlen(*strings[i]);
        size += lens[i] + 1;
    }
    struct held_event *held = malloc(size);
    if (!held)
        return NULL;

    char *room = held->strings;
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        if (!*strings[i])
            continue;
        *strings[i] = memcpy(room, *strings[i], lens[i]);
        room[lens[i]] = '\0';
        room += lens[i] + 1;
    }
    copy.text_len = lens[0];
    if (copy.usage) {
        held->usage = *copy.usage;
        copy.usage = &held->usage;
    }
    held->link = (struct list){0};
    held->size = size;
    held->is_queued = false;
    held->output = held->locations = (struct buf){0};
    held->event = copy;
    return held;
}

void event_list_clear(struct list *events)
{
    LIST_EACH (struct held_event, held, events, link)
        free(held);
    list_init(events);
}

/* ---- As JSON ---- */

/* What an event's `json` is called in its JSON form. */
static const char *payload_key(gw_event_type type)
{
    switch (type) {
    case GW_EVENT_TOOL_CALL:
    case GW_EVENT_APPROVAL_REQUEST:
    case GW_EVENT_TOOL_REQUEST:
        return "input";
    case GW_EVENT_TURN_START:
    case GW_EVENT_STEER:
        return "images";
    case GW_EVENT_FILES:
        return "files";
    case GW_EVENT_PLAN:
        return "plan";
    case GW_EVENT_TURN_END:
        return "output";
    default:
        return "data";
    }
}

static void put_unless_zero(struct buf *out, const char *key, uint64_t value)
{
    if (value)
        json_put_u64(out, key, value);
}

gw_usage usage_of_json(struct json json)
{
    return (gw_usage){
        .input_tokens = json_u64_or(json_get(json, "input_tokens"), 0),
        .output_tokens = json_u64_or(json_get(json, "output_tokens"), 0),
        .cache_read_tokens = json_u64_or(json_get(json, "cache_read_tokens"), 0),
        .cache_write_tokens = json_u64_or(json_get(json, "cache_write_tokens"), 0),
        .cost_usd = json_double_or(json_get(json, "cost_usd"), -1),
    };
}

void usage_put(struct buf *out, const gw_usage *usage)
{
    json_open_object(out, "usage");
    json_put_u64(out, "input_tokens", usage->input_tokens);
    json_put_u64(out, "output_tokens", usage->output_tokens);
    json_put_u64(out, "cache_read_tokens", usage->cache_read_tokens);
    json_put_u64(out, "cache_write_tokens", usage->cache_write_tokens);
    if (usage->cost_usd >= 0)
        json_put_double(out, "cost_usd", usage->cost_usd);
    json_close_object(out);
}

char *gw_event_json(const gw_event *event)
{
    struct buf out = {0};
    json_open_object(&out, NULL);
    json_put_text(&out, "type", gw_event_type_name(event->type));
    json_put_u64(&out, "turn", event->turn);
    json_put_text(&out, "job", event->job);
    json_put_u64(&out, "offset", event->offset);
    json_put_u64(&out, "time_us", event->time_us);
    json_put_text(&out, "id", event->id);
    json_put_text(&out, "call_id", event->call_id);
    json_put_text(&out, "parent_id", event->parent_id);
    json_put_text(&out, "name", event->name);
    json_put_text(&out, "kind", event->kind);
    json_put_text(&out, "summary", event->summary);
    json_put_text(&out, "outcome", event->outcome ? gw_outcome_name(event->outcome) : NULL);
    if (event->type == GW_EVENT_TOOL_RESULT || event->type == GW_EVENT_TURN_END)
        json_put_bool(&out, "failed", event->failed);
    if (event->type == GW_EVENT_TOOL_REQUEST)
        json_put_bool(&out, "claimed", event->claimed);
    if (event->type == GW_EVENT_APPROVAL_REQUEST)
        json_put_bool(&out, "automatic", event->automatic);
    json_put_text(&out, "error", event->error);
    put_unless_zero(&out, "status", (uint64_t)event->status);
    put_unless_zero(&out, "attempt", event->attempt);
    put_unless_zero(&out, "delay_ms", event->delay_ms);
    if (event->type == GW_EVENT_TOOL_RESULT)
        put_unless_zero(&out, "started_us", event->started_us);
    if (event->type != GW_EVENT_RAW || !event->json)
        json_put_string(&out, "text", event->text, event->text_len);
    if (event->json)
        json_put_source(&out, payload_key(event->type), event->json, strlen(event->json));
    if (event->locations)
        json_put_source(&out, "locations", event->locations, strlen(event->locations));
    put_unless_zero(&out, "context_tokens", event->context_tokens);
    put_unless_zero(&out, "context_size", event->context_size);
    if (event->usage)
        usage_put(&out, event->usage);
    json_close_object(&out);
    return buf_take(&out);
}
