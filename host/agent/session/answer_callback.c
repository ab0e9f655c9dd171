/* Host tools and the approver. A call is claimed in the journal before it runs, so that no other
 * host runs it again. A callback may use its agent, and so read on: no request is held across one.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/session/agent.h"

#define UNSERVED "The controller that is attached now does not have this tool."
#define ORPHANED                                                                                   \
    "The controller ended while it was running this call, so it may or may not have taken effect."

/* ---- The errand ---- */

static void errand_begin(gw_agent *agent, enum errand_kind kind, const struct cli_request *request)
{
    agent->errand.kind = kind;
    memcpy(agent->errand.id, request->id, sizeof request->id);
}

void errand_drop(gw_agent *agent)
{
    job_send_end(&agent->errand.send);
    buf_free(&agent->errand.lines);
    agent->errand = (struct errand){0};
}

static gw_code send_claim(gw_agent *agent, const struct cli_request *request, gw_error *error)
{
    char key[REQUEST_ID_SIZE + 8];
    struct buf note = {0};
    snprintf(key, sizeof key, "claim:%s", request->id);
    json_put_text(&note, "job", gw_job_id(agent->job));
    json_put_text(&note, "key", key);
    begin_note(&note, "claim", request->event.turn);
    json_put_text(&note, "id", request->id);
    json_close_object(&note);
    gw_code code = call_start(&agent->errand.send.call, agent->client, "job.note", &note, error);
    buf_free(&note);
    return code;
}

static gw_code errand_send(gw_agent *agent, const struct cli_request *request, gw_error *error)
{
    struct errand *errand = &agent->errand;
    if (errand->kind == ERRAND_CLAIM)
        return send_claim(agent, request, error);
    if (errand->lines.failed)
        return fail_no_memory(error);
    return job_send_start(&errand->send, agent->client, gw_job_id(agent->job), errand->id,
                          errand->lines.data, errand->lines.len, error);
}

/* Its key makes it safe to send again to a bridge that has forgotten this client. */
static gw_code errand_await(gw_agent *agent, const struct cli_request *request, uint64_t deadline,
                            gw_error *error)
{
    struct call *call = &agent->errand.send.call;
    for (;;) {
        gw_code code = call->client ? GW_OK : errand_send(agent, request, error);
        if (code != GW_OK) {
            job_send_end(&agent->errand.send);
            return code;
        }
        code = call_wait(call, timeout_until(agent->client->loop, deadline), error);
        if (!fault_is(&call->fault, FAULT_OUTCOME_UNKNOWN))
            return code;
        agent->errand.is_repeat = true;
        job_send_end(&agent->errand.send);
    }
}

gw_code errand_finish(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    struct errand *errand = &agent->errand;
    if (errand->kind == ERRAND_NONE)
        return GW_OK;
    struct cli_request *request = find_request(agent->talk, errand->id);
    gw_code code = request ? errand_await(agent, request, deadline, error) : GW_OK;
    if (code != GW_OK && !errand->send.call.done)
        return code;
    if (code == GW_ERR_LIMIT || code == GW_ERR_NO_MEMORY) {
        /* The bridge is short of room. Reading makes some, and the next call tries again. */
        job_send_end(&errand->send);
        while (agent_advance(agent, 0, NULL) == GW_OK)
            continue;
        return code;
    }
    /* Another process was quicker, or the CLI has gone: the journal will say so. */
    bool is_settled = code == GW_OK || code == GW_ERR_EXISTS || code == GW_ERR_CLOSED;
    if (request && errand->kind == ERRAND_CLAIM)
        request->event.claimed = code != GW_OK && !(code == GW_ERR_EXISTS && errand->is_repeat);
    if (request && !is_settled)
        request->answered = false;
    errand_drop(agent);
    return is_settled ? GW_OK : code;
}

static gw_code claim(gw_agent *agent, struct cli_request *request, uint64_t deadline,
                     gw_error *error)
{
    request->served = true; /* so that the note, when it is read, is not taken for another's */
    errand_begin(agent, ERRAND_CLAIM, request);
    return errand_finish(agent, deadline, error);
}

/* The request may have been withdrawn meanwhile, or answered by the callback's own call. */
static void begin_answer(gw_agent *agent, const char *id, const struct cli_answer *answer)
{
    struct cli_request *request = find_request(agent->talk, id);
    if (!request || request->answered)
        return;
    request->answered = true;
    errand_begin(agent, ERRAND_ANSWER, request);
    agent->settings.driver->answer(request, &agent->launch, answer, &agent->errand.lines);
}

/* ---- Host tools ---- */

struct gw_tool_call {
    struct buf output;
    bool failed;
};

void gw_tool_reply(gw_tool_call *call, const char *output, bool failed)
{
    buf_clear(&call->output);
    buf_add_text(&call->output, output ? output : "");
    call->failed = failed;
}

static const gw_tool *find_tool(const gw_agent *agent, const char *name)
{
    for (const gw_tool *const *tool = agent->settings.options.tools; tool && *tool; tool++) {
        if (strcmp((*tool)->name, name) == 0)
            return *tool;
    }
    return NULL;
}

/* A call that the journal goes on to settle is history, and must not look like one to run. */
gw_code claim_for_caller(gw_agent *agent, gw_event *event, uint64_t deadline, gw_error *error)
{
    const gw_tool *tool = find_tool(agent, event->name);
    if (!tool || tool->run)
        return GW_OK;
    gw_code code = GW_OK;
    struct cli_request *request;
    while ((request = find_request(agent->talk, event->id)) && !request->event.claimed &&
           agent_is_behind(agent) && code == GW_OK)
        code = agent_advance(agent, deadline, error);
    if (code == GW_OK && request && !request->served)
        code = claim(agent, request, deadline, error);
    event->claimed = !request || request->event.claimed;
    return code;
}

static void run_tool(gw_agent *agent, const gw_event *request)
{
    const gw_tool *tool = find_tool(agent, request->name);
    gw_tool_call call = {.output.max = AGENT_LINE_MAX / 8}; /* escapes can make it six times that */
    if (!tool || request->claimed)
        gw_tool_reply(&call, request->claimed ? ORPHANED : UNSERVED, true);
    else
        tool->run(tool->user, gw_client_view(agent->client), request->json, &call);
    if (call.output.failed)
        gw_tool_reply(&call, "The tool ran, but its output was more than 8 MiB.", true);
    begin_answer(agent, request->id,
                 &(struct cli_answer){.yes = !call.failed, .text = buf_text(&call.output)});
    buf_free(&call.output);
}

/* ---- The approver, and whose turn it is ---- */

static void run_approver(gw_agent *agent, const gw_event *request)
{
    const gw_agent_options *options = &agent->settings.options;
    gw_decision decision = options->approver(options->approver_user, request);
    if (decision != GW_LEAVE_PENDING)
        begin_answer(agent, request->id,
                     &(struct cli_answer){.yes = decision == GW_ALLOW, .text = DENIED});
}

static bool is_for_callback(const gw_agent *agent, const struct cli_request *request)
{
    bool is_consumer = agent_is_consumer(agent);
    if (request->answered || (is_consumer && is_routine(request)))
        return false;
    if (request->kind == REQUEST_APPROVAL)
        return !request->served && agent->settings.options.approver;
    const gw_tool *tool = find_tool(agent, request->event.name);
    return request->kind == REQUEST_TOOL && is_consumer && (!tool || tool->run);
}

static struct cli_request *next_for_callback(const gw_agent *agent)
{
    LIST_EACH (struct cli_request, request, &agent->talk->requests, link) {
        if (is_for_callback(agent, request))
            return request;
    }
    return NULL;
}

static gw_code serve_request(gw_agent *agent, struct cli_request *request, uint64_t deadline,
                             gw_error *error)
{
    bool is_tool = request->kind == REQUEST_TOOL;
    if (is_tool && !request->served && find_tool(agent, request->event.name))
        return claim(agent, request, deadline, error);
    struct held_event *copy = event_hold(&request->event);
    if (!copy)
        return fail_no_memory(error);
    request->served = true;
    struct callback callback = {.client = agent->client, .handle = agent};
    callback_begin(agent->client->loop, &callback);
    (is_tool ? run_tool : run_approver)(agent, &copy->event);
    callback_end(agent->client->loop);
    free(copy);
    return errand_finish(agent, deadline, error);
}

gw_code answer_by_callback(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    gw_code code = GW_OK;
    struct cli_request *request;
    while (code == GW_OK && list_is_empty(&agent->talk->events) && !agent->starter &&
           (request = next_for_callback(agent)))
        code = serve_request(agent, request, deadline, error);
    return code;
}
