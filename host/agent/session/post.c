/* Putting lines and notes into a session's journal. */
#include "host/agent/session/agent.h"

static gw_code post(gw_agent *agent, const char *op, const char *key, struct buf *members,
                    gw_error *error)
{
    json_put_text(members, "job", gw_job_id(agent->job));
    json_put_text(members, "key", key);
    gw_code code = members->failed ? fail_no_memory(error)
                                   : call_start(NULL, agent->client, op, members, error);
    buf_free(members);
    return code;
}

gw_code agent_post(gw_agent *agent, const char *key, struct buf *lines, gw_error *error)
{
    struct buf members = {.failed = lines->failed};
    json_put_bytes(&members, "data", buf_text(lines), lines->len);
    buf_free(lines);
    return post(agent, "job.input", key, &members, error);
}

/* The reply tells where a prompt of one record is. Else only the journal's end can. */
static void note_prompt(gw_agent *agent, const struct call *call, size_t len)
{
    bool is_known = call->done && !fault_is(&call->fault, FAULT_OUTCOME_UNKNOWN);
    if (is_known && fault_is_set(&call->fault))
        return;
    agent->prompts_sent += is_known;
    agent->prompts_in_doubt += !is_known;
    agent->joined_number = agent->job_number;
    agent->joined_end = json_u64_or(json_get(call->reply, "offset"), 0) + 1;
    agent->end_is_unknown = !is_known || len > MESSAGE_MAX;
    call_end(&agent->end_query);
}

gw_code agent_send(gw_agent *agent, const char *key, struct buf *lines, gw_error *error)
{
    struct job_send send = {0};
    gw_code code = lines->failed ? fail_no_memory(error)
                                 : job_send_start(&send, agent->client, gw_job_id(agent->job), key,
                                                  lines->data, lines->len, error);
    if (code == GW_OK) {
        code = call_wait(&send.call, GW_FOREVER, error);
        if (!key)
            note_prompt(agent, &send.call, lines->len);
    }
    buf_free(lines);
    job_send_end(&send);
    return code;
}

void begin_note(struct buf *note, const char *kind, uint64_t turn)
{
    json_open_object(note, "data");
    json_put_text(note, "agent_note", kind);
    json_put_u64(note, "turn", turn);
}

gw_code agent_post_note(gw_agent *agent, const char *key, struct buf *note, gw_error *error)
{
    json_close_object(note);
    return post(agent, "job.note", key, note, error);
}
