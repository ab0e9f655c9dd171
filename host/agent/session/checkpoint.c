#include "host/agent/session/checkpoint.h"

#include <string.h>

#include "host/agent/session/agent.h"

/* Each names the one before it too, so that the last turn can be read again from its start. */
gw_code checkpoint_leave(gw_agent *agent, gw_error *error)
{
    const struct conversation *talk = agent->talk;
    /* A first turn may fill the journal, and push out the only record of the conversation's id. */
    bool is_first = talk->turn_number == 0 && talk->id[0] && agent->checkpoint.len == 0;
    if ((talk->turn_number == agent->checkpoint_turn && !is_first) ||
        !decoder_is_settled(agent->decoder))
        return GW_OK;
    struct buf note = {0}, *saved = &agent->checkpoint;
    json_put_u64(&note, "checkpoint", agent->decoder->position);
    begin_note(&note, "checkpoint", talk->turn_number);
    json_open_object(&note, "previous");
    json_put_source(&note, NULL, buf_text(saved), saved->failed ? 0 : saved->len);
    json_close_object(&note);

    buf_clear(saved);
    json_put_u64(saved, "offset", agent->decoder->position);
    conversation_save(talk, saved, "state", true);
    json_put_source(&note, NULL, buf_text(saved), saved->len);
    note.failed |= saved->failed;
    agent->checkpoint_turn = talk->turn_number;
    return agent_post_note(agent, NULL, &note, error);
}

static struct json last_checkpoint(struct json job)
{
    return json_get(json_get(job, "checkpoint"), "data");
}

static uint64_t offset_of(struct json checkpoint)
{
    return json_u64_or(json_get(checkpoint, "offset"), 0);
}

/* With `takes_gap`, a start that is no longer kept is no reason to begin later than was wanted. */
static uint64_t restore(struct conversation *talk, struct json job, uint64_t wanted, bool takes_gap)
{
    uint64_t oldest = json_u64_or(json_get(job, "oldest"), 0), from = 0;
    const struct json choices[] = {json_get(last_checkpoint(job), "previous"),
                                   last_checkpoint(job)};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        uint64_t offset = offset_of(choices[i]);
        bool needed = from < oldest && !takes_gap;
        if (offset && offset >= oldest && (offset <= wanted || needed)) {
            conversation_load(talk, json_get(choices[i], "state"));
            from = offset;
        }
    }
    /* The journal may have had to drop even the last one. Its state is still the best there is. */
    if (from < oldest && !takes_gap && offset_of(last_checkpoint(job))) {
        conversation_load(talk, json_get(last_checkpoint(job), "state"));
        from = offset_of(last_checkpoint(job));
    }
    return from;
}

bool checkpoint_is_lost(const gw_job_info *info)
{
    struct json_doc doc = {0};
    struct json job = json_parse(&doc, info->json, strlen(info->json), JSON_DEPTH_MAX);
    bool is_lost = offset_of(last_checkpoint(job)) < info->oldest;
    json_doc_free(&doc);
    return is_lost;
}

uint64_t checkpoint_load(gw_agent *agent, const gw_job_info *info, uint64_t wanted)
{
    struct json_doc doc = {0};
    struct json job = json_parse(&doc, info->json, strlen(info->json), JSON_DEPTH_MAX);
    struct json last = last_checkpoint(job);
    buf_clear(&agent->checkpoint);
    json_put_value(&agent->checkpoint, "offset", json_get(last, "offset"));
    json_put_value(&agent->checkpoint, "state", json_get(last, "state"));
    agent->checkpoint_turn = json_u64_or(json_get(last, "turn"), agent->talk->turn_number);
    uint64_t from = restore(agent->talk, job, wanted, wanted == 0 && !agent_is_consumer(agent));
    json_doc_free(&doc);
    return from;
}

uint64_t checkpoint_before_last_turn(struct conversation *talk, struct json job)
{
    return restore(talk, job, offset_of(json_get(last_checkpoint(job), "previous")), false);
}
