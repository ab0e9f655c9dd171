/* What a conversation has open: tool calls with no result, requests with no answer, and subagents.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/decode/detail.h"

#define HELD_BYTES_MAX (192 * MIB) /* in calls and requests together */

/* A copy for the lists of calls and requests, or NULL if they have no room for it. */
static struct held_event *hold_outstanding(struct conversation *talk, gw_event event, size_t count)
{
    if (count >= OUTSTANDING_MAX || talk->held_bytes >= HELD_BYTES_MAX)
        return NULL;
    event = stamped(talk, event);
    struct held_event *held = event_hold(&event);
    talk->out_of_memory |= !held;
    talk->held_bytes += held ? held->size : 0;
    return held;
}

static void forget_request(struct conversation *talk, struct cli_request *request)
{
    list_remove(&request->link);
    talk->request_count--;
    talk->held_bytes -= request->asked->size;
    free(request->asked);
    free(request);
}

static void forget_call(struct conversation *talk, struct held_event *call)
{
    list_remove(&call->link);
    talk->call_count--;
    talk->held_bytes -= call->size + call->output.len + call->locations.len;
    buf_free(&call->output);
    buf_free(&call->locations);
    free(call);
}

void outstanding_free(struct conversation *talk)
{
    LIST_EACH (struct cli_request, request, &talk->requests, link)
        forget_request(talk, request);
    LIST_EACH (struct held_event, call, &talk->calls, link)
        forget_call(talk, call);
    forget_subagents(talk);
}

/* ---- Tool calls ---- */

/* An open call is held as a GW_EVENT_TOOL_INPUT until it has been announced. */
static struct held_event *held_call(const struct conversation *talk, const char *call_id)
{
    LIST_EACH (struct held_event, held, &talk->calls, link) {
        if (call_id && strcmp(held->event.call_id, call_id) == 0)
            return held;
    }
    return NULL;
}

const gw_event *find_call(const struct conversation *talk, const char *call_id)
{
    const struct held_event *held = held_call(talk, call_id);
    return held ? &held->event : NULL;
}

static void announce(struct conversation *talk, struct held_event *call)
{
    if (!call || call->event.type == GW_EVENT_TOOL_CALL)
        return;
    call->event.type = GW_EVENT_TOOL_CALL;
    emit(talk, call->event);
}

/* An ACP agent may tell a call's edits only later. Its result then has them. */
static void relocate(struct conversation *talk, struct held_event *call, const char *locations)
{
    if (!locations || locations == call->event.locations || talk->held_bytes >= HELD_BYTES_MAX)
        return;
    talk->held_bytes -= call->locations.len;
    buf_clear(&call->locations);
    talk->out_of_memory |= !buf_add_text(&call->locations, locations);
    talk->held_bytes += call->locations.len;
    call->event.locations = call->locations.len ? call->locations.data : NULL;
}

void report_call(struct conversation *talk, gw_event call, bool announced)
{
    call.call_id = call.call_id ? call.call_id : "";
    call.name = call.name ? call.name : "tool";
    call.json = call.json ? call.json : "{}";
    call.type = GW_EVENT_TOOL_INPUT;
    call.started_us = talk->time_us;
    talk->turn.used_tools = true;
    talk->turn.is_scanned = false;

    struct held_event *earlier = held_call(talk, call.call_id);
    if (earlier && earlier->event.type == GW_EVENT_TOOL_CALL) {
        relocate(talk, earlier, call.locations);
        return;
    }
    struct held_event *held = hold_outstanding(talk, call, talk->call_count);
    if (!held) {
        call.type = GW_EVENT_TOOL_CALL;
        emit(talk, call);
        return;
    }
    if (earlier)
        forget_call(talk, earlier);
    list_append(&talk->calls, &held->link);
    talk->call_count++;
    if (announced)
        announce(talk, held);
}

static bool runs_alone(const gw_event *call)
{
    return call->kind && (strcmp(call->kind, "command") == 0 || strcmp(call->kind, "edit") == 0);
}

static bool are_siblings(const gw_event *a, const gw_event *b)
{
    return strcmp(a->parent_id ? a->parent_id : "", b->parent_id ? b->parent_id : "") == 0;
}

static bool is_held_up(const struct conversation *talk, const gw_event *call)
{
    LIST_EACH (struct held_event, earlier, &talk->calls, link) {
        if (&earlier->event == call)
            break;
        if (are_siblings(&earlier->event, call) &&
            (runs_alone(&earlier->event) || runs_alone(call)))
            return true;
    }
    return false;
}

/* Takes a NULL call. */
static void set_start(struct held_event *call, uint64_t time_us)
{
    if (!call)
        return;
    call->event.started_us = time_us;
    call->is_queued = false;
}

void queue_call(struct conversation *talk, const char *call_id)
{
    struct held_event *call = held_call(talk, call_id);
    if (!call || !call->event.started_us || !is_held_up(talk, &call->event))
        return;
    call->event.started_us = 0;
    call->is_queued = true;
}

void report_running(struct conversation *talk, const char *call_id)
{
    struct held_event *call = held_call(talk, call_id);
    if (call && call->is_queued)
        set_start(call, call->event.time_us);
}

static void start_queued_calls(struct conversation *talk, const gw_event *ended)
{
    LIST_EACH (struct held_event, call, &talk->calls, link) {
        if (call->is_queued && are_siblings(&call->event, ended) && !is_held_up(talk, &call->event))
            set_start(call, talk->time_us);
    }
}

/* Claude Code does not take back its request when it gives up on a call of a host tool. */
static void withdraw_tool_request(struct conversation *talk, const char *call_id)
{
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        const char *its_call = request->event.call_id;
        if (request->kind == REQUEST_TOOL && its_call && strcmp(its_call, call_id) == 0)
            forget_request(talk, request);
    }
}

static void close_call(struct conversation *talk, struct held_event *call, gw_event result)
{
    announce(talk, call);
    result.type = GW_EVENT_TOOL_RESULT;
    result.call_id = call->event.call_id;
    result.parent_id = call->event.parent_id;
    result.name = call->event.name;
    result.kind = call->event.kind;
    if (!result.locations && call->locations.len)
        result.locations = call->event.locations;
    /* A queued call that ends by itself has run after all. */
    bool ran_early = call->is_queued && !result.outcome;
    result.started_us = ran_early ? call->event.time_us : call->event.started_us;
    emit(talk, result);
    withdraw_tool_request(talk, call->event.call_id);
    list_remove(&call->link);
    if (!result.outcome)
        start_queued_calls(talk, &call->event);
    forget_call(talk, call);
}

void report_output(struct conversation *talk, const char *call_id, struct json piece)
{
    size_t len;
    const char *text = json_string(piece, &len);
    struct held_event *call = held_call(talk, call_id);
    if (!text || !call || talk->held_bytes >= HELD_BYTES_MAX)
        return;
    len = min_u64(len, CALL_OUTPUT_MAX - call->output.len);
    if (buf_add(&call->output, text, len))
        talk->held_bytes += len;
    else
        talk->out_of_memory = true;
}

bool report_result(struct conversation *talk, const char *call_id, bool failed)
{
    struct held_event *call = held_call(talk, call_id);
    const struct buf *output = call && !talk->text.len ? &call->output : &talk->text;
    gw_event result = {.text = buf_text(output), .text_len = output->len, .failed = failed};
    result.locations = gathered_locations(talk);
    result.outcome = failed && talk->turn.stopping ? GW_CALL_INTERRUPTED : 0;
    if (call)
        close_call(talk, call, result);
    return call != NULL;
}

/* Where the turn did not wait for it, a subagent may go on in the background. */
void abandon_calls(struct conversation *talk, gw_outcome turn_outcome)
{
    bool was_stopped = turn_outcome == GW_TURN_INTERRUPTED ||
                       (talk->turn.stopping && turn_outcome != GW_TURN_COMPLETED);
    const gw_event result = {.text = "the turn ended first",
                             .failed = true,
                             .outcome = was_stopped ? GW_CALL_INTERRUPTED : GW_CALL_ABANDONED};
    LIST_EACH (struct held_event, call, &talk->calls, link) {
        if (talk->terms.strict || !call->event.parent_id || turn_outcome != GW_TURN_COMPLETED)
            close_call(talk, call, result);
    }
}

/* ---- Requests ---- */

static bool is_allowed(const struct conversation *talk, const gw_event *call)
{
    bool is_edit = call->kind && strcmp(call->kind, "edit") == 0;
    bool is_ours = call->kind && strcmp(call->kind, "host") == 0;
    return is_ours || talk->allowed == GW_APPROVE_ALL ||
           (talk->allowed == GW_APPROVE_EDITS && is_edit);
}

bool report_request(struct conversation *talk, enum request_kind kind, struct json wire_id,
                    gw_event about, struct json context)
{
    size_t len;
    const char *source = json_source(wire_id, &len);
    enum json_type type = json_type(wire_id);
    if ((type != JSON_STRING && type != JSON_NUMBER) || len >= ID_SIZE)
        return false;
    struct cli_request *request = calloc(1, sizeof *request);
    talk->out_of_memory |= !request;
    if (!request)
        return false;
    request->kind = kind;
    memcpy(request->wire_id, source, len);
    snprintf(request->id, sizeof request->id, "%s:%" PRIu64, talk->job, talk->line_offset);

    about.type = kind == REQUEST_TOOL ? GW_EVENT_TOOL_REQUEST : GW_EVENT_APPROVAL_REQUEST;
    about.id = request->id;
    const gw_event *call = find_call(talk, about.call_id);
    about.parent_id = call ? call->parent_id : about.parent_id;
    about.automatic = kind == REQUEST_APPROVAL && is_allowed(talk, &about);
    about.name = about.name ? about.name : "tool";
    about.json = about.json ? about.json : "{}";
    about.text_len = 0;
    about.text = json_exists(context) ? json_source(context, &about.text_len) : "";
    request->asked = hold_outstanding(talk, about, talk->request_count);
    if (!request->asked) {
        free(request);
        return false;
    }
    request->event = request->asked->event;
    request->event.text = NULL;
    request->event.text_len = 0;
    list_append(&talk->requests, &request->link);
    talk->request_count++;
    if (kind == REQUEST_APPROVAL)
        set_start(held_call(talk, about.call_id), 0);
    if (kind != REQUEST_CHORE)
        emit(talk, request->event);
    return true;
}

static bool has_tool_request(const struct conversation *talk, const char *call_id)
{
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        const char *its_call = request->event.call_id;
        if (request->kind == REQUEST_TOOL && its_call && strcmp(its_call, call_id) == 0)
            return true;
    }
    return false;
}

const char *find_host_call(const struct conversation *talk, const char *name)
{
    LIST_EACH (struct held_event, held, &talk->calls, link) {
        const gw_event *call = &held->event;
        if (name && call->kind && strcmp(call->kind, "host") == 0 &&
            strcmp(call->name, name) == 0 && !has_tool_request(talk, call->call_id))
            return call->call_id;
    }
    return NULL;
}

struct cli_request *find_request(const struct conversation *talk, const char *id)
{
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        if (strcmp(request->id, id) == 0)
            return request;
    }
    return NULL;
}

struct cli_request *find_wire_request(const struct conversation *talk, struct json wire_id)
{
    size_t len = 0;
    const char *source = json_exists(wire_id) ? json_source(wire_id, &len) : "";
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        if (strlen(request->wire_id) == len && memcmp(request->wire_id, source, len) == 0)
            return request;
    }
    return NULL;
}

void settle_request(struct conversation *talk, struct cli_request *request, gw_outcome outcome)
{
    if (!request)
        return;
    if (outcome == GW_APPROVAL_ALLOWED && request->kind == REQUEST_APPROVAL)
        set_start(held_call(talk, request->event.call_id), talk->time_us);
    if (request->kind == REQUEST_APPROVAL) {
        emit(talk, (gw_event){.type = GW_EVENT_APPROVAL_OUTCOME,
                              .id = request->id,
                              .call_id = request->event.call_id,
                              .parent_id = request->event.parent_id,
                              .name = request->event.name,
                              .outcome = outcome});
    }
    forget_request(talk, request);
}

void withdraw_requests(struct conversation *talk)
{
    LIST_EACH (struct cli_request, request, &talk->requests, link)
        settle_request(talk, request, GW_APPROVAL_WITHDRAWN);
}

/* ---- Subagents ---- */

struct subagent *find_subagent(const struct conversation *talk, const char *id)
{
    LIST_EACH (struct subagent, subagent, &talk->subagents, link) {
        if (id && strcmp(subagent->id, id) == 0)
            return subagent;
    }
    return NULL;
}

struct subagent *add_subagent(struct conversation *talk, const char *id)
{
    struct subagent *subagent = find_subagent(talk, id);
    bool waits = talk->turn.active && talk->terms.strict;
    if (subagent || !id || !waits || talk->subagent_count >= OUTSTANDING_MAX)
        return subagent;
    subagent = calloc(1, sizeof *subagent);
    talk->out_of_memory |= !subagent;
    if (!subagent)
        return NULL;
    set_id(subagent->id, id);
    set_id(subagent->call_id, id); /* until its call is known */
    list_append(&talk->subagents, &subagent->link);
    talk->subagent_count++;
    return subagent;
}

bool subagents_are_working(const struct conversation *talk)
{
    LIST_EACH (struct subagent, subagent, &talk->subagents, link) {
        if (subagent->working)
            return true;
    }
    return false;
}

void forget_subagents(struct conversation *talk)
{
    LIST_EACH (struct subagent, subagent, &talk->subagents, link)
        free(subagent);
    list_init(&talk->subagents);
    talk->subagent_count = 0;
}
