/* Making a session, taking one up from its journals, choosing its mode, and letting it go. */
#include <string.h>

#include "host/acp/servers.h"
#include "host/acp/session.h"
#include "host/core/text.h"

static const struct {
    const char *name, *description;
} modes[] = {
    [GW_APPROVE_ASK] = {"Ask", "Asks before it changes anything"},
    [GW_APPROVE_EDITS] = {"Accept edits", "Edits files unasked, and asks before commands"},
    [GW_APPROVE_ALL] = {"Allow all", "Never asks"},
};

/* ---- The handle ---- */

void session_leave(struct acp_session *session)
{
    question_withdraw(session, NULL);
    gw_agent_close(session->agent);
    session->agent = NULL;
}

/* One that is loaded must exist, and stays where it has been working. */
static gw_agent_options options_of(struct acp_session *session, gw_since since)
{
    gw_agent_options options = session->shared->settings.options;
    options.session = session->name;
    options.approve = session->mode;
    options.approver = question_ask;
    options.approver_user = session;
    options.since = since;
    if (session->servers.len)
        options.host_mcp_servers = session->servers.data;
    if (session->is_loaded) {
        options.flags |= GW_AGENT_EXISTING;
        options.cwd = NULL;
    } else if (session->sync) {
        options.cwd = gw_sync_directory(session->sync);
    }
    return options;
}

gw_code session_join(struct acp_session *session, gw_since since, gw_error *error)
{
    const gw_agent_options options = options_of(session, since);
    session_leave(session);
    gw_code code = gw_agent_open(session->shared->client, &options, &session->agent, error);
    if (code == GW_OK)
        session->mode = session->agent->settings.options.approve;
    return code;
}

static gw_code take_servers(struct acp_session *session, struct json servers, gw_error *error)
{
    const struct acp_shared *shared = session->shared;
    buf_clear(&session->servers);
    if (shared->runs_editors_servers && json_count(servers))
        servers_merge(shared->settings.options.host_mcp_servers, servers,
                      *session->folder ? session->folder : "/", &session->servers);
    else if (json_count(servers))
        loop_log(shared->client->loop, GW_LOG_WARNING,
                 "the agent does not get the editor's MCP servers, since they would let the "
                 "sandbox act on this machine; GW_ACP_EDITOR_MCP allows that");
    return session->servers.failed ? fail_no_memory(error) : GW_OK;
}

/* The sandbox hears of a session only with its first prompt, and editors keep those without one. */
static bool may_be_unused(const char *name)
{
    return text_starts(name, NAME_PREFIX) && strlen(name) == strlen(NAME_PREFIX) + NAME_DIGITS;
}

static gw_code join_or_begin(struct acp_session *session, gw_since since, gw_error *error)
{
    session->is_loaded = since == GW_SINCE_START;
    gw_code code = session_join(session, since, error);
    if (code == GW_ERR_NOT_FOUND && session->is_loaded && may_be_unused(session->name)) {
        session->is_loaded = false;
        code = session_join(session, GW_SINCE_NOW, error);
    }
    return code || session->is_loaded ? code
                                      : settings_check_launch(&session->agent->settings, error);
}

/* After a failure no event may be read: its paths could not be translated. */
static gw_code set_up(struct acp_session *session, struct json params, gw_since since,
                      gw_error *error)
{
    session->is_open = false;
    gw_code code = folder_open(session, params, error);
    if (code == GW_OK)
        code = take_servers(session, json_get(params, "mcpServers"), error);
    if (code == GW_OK)
        code = join_or_begin(session, since, error);
    if (code == GW_OK)
        code = folder_locate(session, error);
    if (code != GW_OK)
        session_leave(session);
    return code;
}

static void announce(struct acp_session *session, const struct order *order)
{
    struct buf *out = editor_begin_result(&session->shared->editor, order->id);
    if (order->method->subject == OF_NEW_SESSION)
        json_put_text(out, "sessionId", session->name);
    json_open_object(out, "modes");
    json_put_text(out, "currentModeId", policy_name(session->mode));
    json_open_array(out, "availableModes");
    for (gw_approve mode = GW_APPROVE_ASK; mode <= GW_APPROVE_ALL; mode++) {
        json_open_object(out, NULL);
        json_put_text(out, "id", policy_name(mode));
        json_put_text(out, "name", modes[mode].name);
        json_put_text(out, "description", modes[mode].description);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
    editor_send(&session->shared->editor);
    session->is_open = true;
    update_commands(&session->updates);
}

/* Editors open sessions that are never used, so the CLI starts only with the first prompt. */
gw_code session_create(struct acp_session *session, const struct order *order, gw_error *error)
{
    gw_code code = set_up(session, order->params, GW_SINCE_NOW, error);
    if (code == GW_OK)
        announce(session, order);
    return code;
}

/* ---- The past ---- */

static bool has_room(void *editor)
{
    return ((const struct editor *)editor)->lines.len < BACKLOG_MAX;
}

static gw_code retell(struct acp_session *session, const gw_event *event, gw_error *error)
{
    struct acp_shared *shared = session->shared;
    update_with(&session->updates, event);
    if (event->type == GW_EVENT_TURN_END && event->failed)
        update_with_notice(&session->updates, event->error);
    return loop_wait(shared->client->loop, has_room, &shared->editor, GW_FOREVER, error);
}

/* A consumer reads only the journal of the session's last CLI. */
static gw_code retell_earlier_jobs(struct acp_session *session, gw_error *error)
{
    const gw_agent_options options = {.size = sizeof options,
                                      .session = session->name,
                                      .since = GW_SINCE_START,
                                      .flags = GW_AGENT_OBSERVE | GW_AGENT_NO_FOLLOW};
    gw_agent *observer;
    const gw_event *event;
    gw_code code = gw_agent_open(session->shared->client, &options, &observer, error);
    while (code == GW_OK && !(code = gw_agent_next(observer, &event, GW_FOREVER, error)) &&
           strcmp(event->job, session->agent->talk->job) != 0)
        code = retell(session, event, error);
    gw_agent_close(observer);
    return code == GW_END ? GW_OK : code;
}

/* It stops short of asking the editor anything, which may not know the session yet. */
static gw_code retell_last_job(struct acp_session *session, gw_error *error)
{
    gw_agent *agent = session->agent;
    gw_code code = GW_OK;
    for (const gw_event *event; code == GW_OK && gw_agent_describe(agent)->behind;) {
        if (list_is_empty(&agent->talk->events))
            code = agent_advance(agent, NEVER, error);
        else if (!(code = gw_agent_next(agent, &event, GW_FOREVER, error)))
            code = retell(session, event, error);
    }
    return code == GW_END ? GW_OK : code;
}

static gw_code take_up(struct acp_session *session, const struct order *order, bool is_shown,
                       gw_error *error)
{
    if (session->prompt)
        return fail(error, GW_ERR_CONFLICT, "the session %s is open, and a prompt is under way",
                    session->name);
    updates_clear(&session->updates);
    gw_code code = set_up(session, order->params, GW_SINCE_START, error);
    session->updates.is_muted = !is_shown;
    if (code == GW_OK && session->agent->job_number > 1)
        code = retell_earlier_jobs(session, error);
    if (code == GW_OK)
        code = retell_last_job(session, error);
    session->updates.is_muted = false;
    if (code != GW_OK)
        return code;
    if (!session->is_loaded)
        update_with_notice(&session->updates,
                           "this sandbox holds no conversation of this thread, so it begins anew");
    /* A turn may have ended with no editor there to take its changes. */
    if (!session->agent->talk->turn.active && folder_pull(session, error) != GW_OK)
        update_with_notice(&session->updates, error->message);
    announce(session, order);
    return GW_OK;
}

gw_code session_load(struct acp_session *session, const struct order *order, gw_error *error)
{
    return take_up(session, order, true, error);
}

gw_code session_resume(struct acp_session *session, const struct order *order, gw_error *error)
{
    return take_up(session, order, false, error);
}

/* ---- The rest ---- */

static gw_code acknowledge(struct acp_session *session, const struct order *order)
{
    editor_begin_result(&session->shared->editor, order->id);
    editor_send(&session->shared->editor);
    return GW_OK;
}

gw_code session_set_mode(struct acp_session *session, const struct order *order, gw_error *error)
{
    const char *name = json_text_or(json_get(order->params, "modeId"), "");
    gw_approve mode = policy_named(name);
    if (!mode)
        return fail(error, GW_ERR_INVALID, "the modes are ask, edits and all, not '%.40s'", name);
    if (session->agent && session->agent->talk->turn.active && mode < session->mode)
        update_with_notice(&session->updates,
                           "the stricter mode is sure to hold only from the next turn on; cancel "
                           "this one if it must not go on as it began");
    session->mode = mode;
    if (session->agent)
        agent_set_policy(session->agent, mode);
    return acknowledge(session, order);
}

gw_code session_close(struct acp_session *session, const struct order *order, gw_error *error)
{
    gw_code code = session->agent ? gw_agent_stop(session->agent, error) : GW_OK;
    session_leave(session);
    session->is_open = false;
    return code == GW_OK ? acknowledge(session, order) : code;
}
