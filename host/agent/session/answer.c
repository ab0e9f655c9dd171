/* Answering the CLI's requests. A request's id is the key of its answer, so the bridge takes only
 * the first, from whichever process. */
#include <stdlib.h>
#include <string.h>

#include "host/agent/decode/meaning.h"
#include "host/agent/session/agent.h"

#define UNSENT_MAX (32 * MIB) /* of answers that wait for the link */
#define RESEND_MS  SECOND_MS

static gw_code send_answer(gw_agent *agent, struct cli_request *request,
                           const struct cli_answer *answer, gw_error *error)
{
    struct buf lines = {0};
    agent->settings.driver->answer(request, &agent->launch, answer, &lines);
    gw_code code = agent_send(agent, request->id, &lines, error);
    request->answered = code == GW_OK || code == GW_ERR_EXISTS;
    return code;
}

/* ---- Unasked ---- */

static gw_code post_answer(gw_agent *agent, struct cli_request *request, gw_error *error)
{
    if (agent->client->mux.outbox.bytes > UNSENT_MAX)
        return fail(error, GW_ERR_LIMIT,
                    "the agent asks faster than the link can answer: stop it with `gangway kill`");
    struct buf lines = {0};
    agent->settings.driver->answer(request, &agent->launch, &(struct cli_answer){.yes = true},
                                   &lines);
    gw_code code = agent_post(agent, request->id, &lines, error);
    if (code == GW_OK) {
        request->answered = true;
        request->resend_at = loop_now(agent->client->loop) + RESEND_MS;
    }
    return code;
}

/* A bridge that is short of room refuses an answer, and only the journal shows that one was taken.
 * So it is sent until it is there, which its key makes safe, but never behind a backlog. */
gw_code answer_routine(gw_agent *agent, uint64_t *wake, gw_error *error)
{
    bool has_backlog = agent->client->mux.outbox.bytes > 0;
    LIST_EACH (struct cli_request, request, &agent->talk->requests, link) {
        if (!is_routine(request) || (request->answered && !request->resend_at))
            continue;
        uint64_t now = loop_now(agent->client->loop);
        if (request->answered && has_backlog && now >= request->resend_at)
            request->resend_at = now + RESEND_MS;
        gw_code code = now >= request->resend_at ? post_answer(agent, request, error) : GW_OK;
        if (code != GW_OK)
            return code;
        *wake = min_u64(*wake, request->resend_at);
    }
    return GW_OK;
}

/* ---- By the caller ---- */

/* Whether the id names a place in this session that has been read. */
static bool is_past(const gw_agent *agent, const char *id)
{
    const char *session = agent->settings.options.session;
    size_t len = strlen(session);
    if (!starts_with(id, session) || id[len] != '.')
        return false;
    char *end;
    uint64_t number = strtoull(id + len + 1, &end, 10);
    if (*end != ':')
        return false;
    uint64_t offset = strtoull(end + 1, &end, 10);
    return !*end && (number < agent->job_number ||
                     (number == agent->job_number && offset < agent->decoder->position));
}

static gw_code answer_by_id(gw_agent *agent, const char *id, enum request_kind kind,
                            const struct cli_answer *answer, gw_error *error)
{
    if (!id)
        return fail(error, GW_ERR_INVALID, "an answer needs the id of its request");
    gw_code code = find_request(agent->talk, id) ? loop_admit(agent->client->loop, NULL, error)
                                                 : agent_catch_up(agent, error);
    if (code != GW_OK)
        return code;
    struct cli_request *request = find_request(agent->talk, id);
    if (request && request->kind != kind)
        return fail(error, GW_ERR_INVALID, "%s is not %s", id,
                    kind == REQUEST_TOOL ? "a call of a host tool" : "a request for approval");
    if (!request && !is_past(agent, id))
        return fail(error, GW_ERR_NOT_FOUND, "there is no request %s", id);
    code = request ? send_answer(agent, request, answer, error) : GW_ERR_EXISTS;
    if (code == GW_ERR_EXISTS)
        return fail(error, code, "%s has already been answered, or was withdrawn", id);
    return code;
}

gw_code gw_agent_allow(gw_agent *agent, const char *id, const char *input, gw_error *error)
{
    const struct driver *driver = agent->settings.driver;
    if (!input)
        return answer_by_id(agent, id, REQUEST_APPROVAL, &(struct cli_answer){.yes = true}, error);
    if (!(driver->abilities & CAN_REPLACE_INPUT))
        return fail(error, GW_ERR_UNSUPPORTED, "%s cannot be given another input", driver->title);

    struct json_doc doc = {0};
    struct buf line = {0};
    struct json value = json_parse(&doc, input, strlen(input), JSON_DEPTH_MAX / 2);
    json_put_value(&line, NULL, value);
    const struct cli_answer answer = {.yes = true, .input = line.data};
    gw_code code = json_type(value) != JSON_OBJECT
                       ? fail(error, GW_ERR_INVALID, "a call's input must be a JSON object")
                   : line.failed ? fail_no_memory(error)
                                 : answer_by_id(agent, id, REQUEST_APPROVAL, &answer, error);
    buf_free(&line);
    json_doc_free(&doc);
    return code;
}

gw_code gw_agent_deny(gw_agent *agent, const char *id, const char *reason, gw_error *error)
{
    const struct cli_answer answer = {.text = reason && *reason ? reason : DENIED};
    return answer_by_id(agent, id, REQUEST_APPROVAL, &answer, error);
}

gw_code gw_agent_tool_result(gw_agent *agent, const char *id, const char *output, bool failed,
                             gw_error *error)
{
    const struct cli_answer answer = {.yes = !failed, .text = output ? output : ""};
    return answer_by_id(agent, id, REQUEST_TOOL, &answer, error);
}
