#include "host/agent/session/agent.h"

#include <stdlib.h>

static gw_code read_silently(gw_agent *agent, const struct session_job *last, bool only_looks,
                             gw_error *error)
{
    gw_code code = agent_join(agent, last, last->info->end, only_looks, error);
    while (code == GW_OK && agent_is_behind(agent))
        code = agent_advance(agent, NEVER, error);
    return code == GW_END ? GW_OK : code;
}

static gw_code join_session(gw_agent *agent, const struct session_index *index,
                            const struct session_job *last, gw_error *error)
{
    agent->joined_number = last->number;
    agent->joined_end = last->info->end;
    switch (agent->settings.options.since) {
    case GW_SINCE_START:
        if (!agent_is_consumer(agent))
            last = session_job_after(index, last->session, 0);
        return agent_join(agent, last, 0, false, error);
    case GW_SINCE_UNREAD:
        return agent_join(agent, last, last->info->acknowledged, false, error);
    case GW_SINCE_NOW:
        return read_silently(agent, last, false, error);
    default:
        break;
    }
    /* Where the last turn began is known only at the end. To consume it on the way there could let
     * a full journal drop it. */
    gw_code code = read_silently(agent, last, true, error);
    uint64_t turn_offset = agent->talk->turn_offset;
    if (code != GW_OK || (!turn_offset && !agent_is_consumer(agent)))
        return code;
    for (struct held_event *held; (held = take_event(agent->talk));)
        free(held);
    return turn_offset ? agent_join(agent, last, turn_offset, false, error)
                       : read_silently(agent, last, false, error);
}

static gw_code find_session(gw_agent *agent, gw_error *error)
{
    struct session_index index;
    struct json_doc doc = {0};
    const struct session_job *last = NULL;
    struct json relays = {0};
    gw_code code = session_index_load(&index, agent->client, error);
    if (code == GW_OK)
        code = session_index_choose(&index, &agent->settings.options, &last, error);
    if (code == GW_OK) {
        struct json meta = last ? parse_meta(&doc, last->info) : (struct json){0};
        agent->running = signature_of_meta(meta);
        relays = last && !last->info->result ? json_get(meta, "relays") : relays;
        code = settings_complete(&agent->settings, meta, error);
    }
    if (agent_is_consumer(agent))
        agent->decoder->policy = agent->settings.options.approve;
    if (code == GW_OK && last)
        code = settings_note(&agent->settings, error);
    if (code == GW_OK && last)
        code = join_session(agent, &index, last, error);
    if (code == GW_OK && last)
        code = key_serve(agent, relays, error);
    if (code == GW_OK && last)
        code = host_mcp_serve(agent, relays, error);
    if ((agent->proxy && model_proxy_relay(agent->proxy)->has_moved) ||
        (agent->mcp_proxy && mcp_proxy_relay(agent->mcp_proxy)->has_moved))
        agent->running.launch = 0; /* so the next turn gets a CLI that knows the new port */
    json_doc_free(&doc);
    session_index_free(&index);
    return code;
}

gw_code agent_new(gw_client *client, const gw_agent_options *options, gw_agent **handle,
                  gw_error *error)
{
    *handle = NULL;
    if (loop_admit(client->loop, NULL, error))
        return GW_ERR_INVALID;
    gw_agent *agent = *handle = calloc(1, sizeof *agent);
    if (!agent)
        return fail_no_memory(error);
    agent->client = client;
    agent->launch.options = &agent->settings.options;
    uv_timer_init(&client->loop->uv, &agent->alarm);
    gw_code code = gw_decoder_new(&agent->decoder, error);
    if (code != GW_OK)
        return code;
    agent->talk = &agent->decoder->talk;
    return settings_read(&agent->settings, options, error);
}

gw_code gw_agent_open(gw_client *client, const gw_agent_options *options, gw_agent **agent,
                      gw_error *error)
{
    gw_code code = agent_new(client, options, agent, error);
    if (code == GW_OK)
        code = find_session(*agent, error);
    if (code != GW_OK) {
        gw_agent_close(*agent);
        *agent = NULL;
    }
    return code;
}

void agent_set_policy(gw_agent *agent, gw_approve policy)
{
    agent->settings.options.approve = policy;
    decoder_set_policy(agent->decoder, policy);
}

const gw_agent_status *gw_agent_describe(gw_agent *agent)
{
    gw_decoder_describe(agent->decoder);
    gw_agent_status *status = &agent->decoder->status;
    if (agent->starter && status->state == GW_AGENT_STOPPED)
        status->state = GW_AGENT_STARTING;
    status->session = agent->settings.options.session;
    status->agent = agent->settings.driver->name;
    status->behind = agent_is_behind(agent) || !list_is_empty(&agent->talk->events) ||
                     agent->errand.kind != ERRAND_NONE;
    return status;
}

static void free_agent(uv_handle_t *alarm)
{
    free(CONTAINER_OF(alarm, gw_agent, alarm));
}

void gw_agent_close(gw_agent *agent)
{
    if (!agent || !loop_may_free(agent->client->loop, agent))
        return;
    fiber_abandon(&agent->starter);
    if (agent->job && agent_is_consumer(agent))
        agent_sign_off(agent);
    model_proxy_stop(agent->proxy);
    mcp_proxy_stop(agent->mcp_proxy);
    errand_drop(agent);
    job_search_end(&agent->search);
    call_end(&agent->end_query);
    call_end(&agent->watch.processes);
    call_end(&agent->files.baseline);
    call_end(&agent->files.report);
    gw_job_close(agent->job);
    gw_decoder_free(agent->decoder);
    settings_free(&agent->settings);
    settings_free(&agent->kept);
    string_list_free(&agent->launch_texts);
    buf_free(&agent->checkpoint);
    uv_close((uv_handle_t *)&agent->alarm, free_agent);
}
