/* Starting a session's CLI, telling whether the running one will do, and stopping it. */
#include <inttypes.h>

#include "host/agent/session/agent.h"

#define STOP_GRACE_MS   (2 * SECOND_MS)
#define NO_SUCH_PROGRAM 127 /* a job's status, as a shell's */

gw_code agent_require_consumer(const gw_agent *agent, gw_error *error)
{
    if (agent_is_consumer(agent))
        return loop_admit(agent->client->loop, NULL, error);
    return fail(error, GW_ERR_INVALID,
                "this handle only observes: open one without GW_AGENT_OBSERVE");
}

/* ---- Starting ---- */

static void note_relays(const gw_agent *agent, struct buf *meta)
{
    if (!agent->proxy && !agent->mcp_proxy)
        return;
    json_open_object(meta, "relays");
    if (agent->proxy)
        relay_note(model_proxy_relay(agent->proxy), meta);
    if (agent->mcp_proxy)
        relay_note(mcp_proxy_relay(agent->mcp_proxy), meta);
    json_close_object(meta);
}

static gw_code spawn(gw_agent *agent, const struct string_list *argv, const struct string_list *env,
                     const struct buf *request, const struct buf *more_meta, gw_error *error)
{
    const gw_agent_options *options = &agent->settings.options;
    struct buf meta = {0}, id = {0};
    buf_printf(&id, "%s.%" PRIu64, options->session, agent->job_number + 1);
    json_open_object(&meta, NULL);
    json_put_u64(&meta, "agent_format", AGENT_FORMAT);
    settings_save(&agent->settings, &meta);
    note_relays(agent, &meta);
    json_put_source(&meta, NULL, more_meta->data, more_meta->len);
    conversation_save(agent->talk, &meta, "state", false);
    json_close_object(&meta);

    const gw_job_options job_options = {
        .size = sizeof job_options,
        .argv = string_list_items(argv),
        .env = string_list_items(env),
        .id = id.data,
        .cwd = agent->launch.cwd,
        .meta = meta.data,
        .grace_ms = STOP_GRACE_MS,
        .flags = GW_JOB_STDIN | GW_JOB_RECORD | GW_JOB_RECORD_STDIN | GW_JOB_CHECKPOINTS |
                 GW_JOB_PROFILE | GW_JOB_ASYNC,
    };
    gw_job *job = NULL;
    gw_code code =
        argv->failed || env->failed || meta.failed || id.failed || request->failed ||
                more_meta->failed
            ? fail_no_memory(error)
            : job_spawn_with(gw_client_view(agent->client), &job_options, request, &job, error);
    if (code == GW_OK) {
        agent_adopt(agent, job, meta.data);
        agent->running = settings_signature(&agent->settings);
        uint64_t now = loop_now(agent->client->loop);
        agent->startup = (struct startup){
            .under_way = true, .deadline = now + min_u64(options->startup_timeout_ms, NEVER - now)};
    }
    buf_free(&meta);
    buf_free(&id);
    return code;
}

/* The note tells observers that the session does not end with this CLI. */
static gw_code make_way(gw_agent *agent, gw_error *error)
{
    gw_code code = GW_OK;
    if (agent_is_running(agent)) {
        struct buf note = {0};
        begin_note(&note, "restart", agent->talk->turn_number);
        code = agent_post_note(agent, NULL, &note, error);
    }
    return code == GW_OK ? gw_agent_stop(agent, error) : code;
}

static gw_code launch(gw_agent *agent, gw_error *error)
{
    struct string_list argv = {0}, env = {0};
    struct buf request = {0}, meta = {0};
    gw_code code = prepare_launch(agent, &argv, &env, error);
    if (code == GW_OK)
        code = cues_prepare(agent, &request, &meta, error);
    if (code == GW_OK)
        code = make_way(agent, error);
    if (code == GW_OK)
        code = setup_save(agent, error);
    if (code == GW_OK)
        code = files_start_baseline(agent, error);
    if (code == GW_OK) {
        say_credential(agent);
        agent->settings.driver->command(agent->talk, &agent->launch, &argv, &env);
        string_list_add_all(&argv, agent->settings.options.args);
        code = spawn(agent, &argv, &env, &request, &meta, error);
    }
    buf_free(&request);
    buf_free(&meta);
    string_list_free(&argv);
    string_list_free(&env);
    return code;
}

gw_code agent_greet(gw_agent *agent, gw_error *error)
{
    struct startup *startup = &agent->startup;
    if (!startup->under_way || startup->greeted || agent->talk->step < startup->next_step)
        return GW_OK;
    struct buf lines = {0};
    startup->next_step = agent->talk->step + 1;
    startup->greeted = !agent->settings.driver->greet(agent->talk, &agent->launch, &lines);
    return lines.len || lines.failed ? agent_post(agent, NULL, &lines, error) : GW_OK;
}

static void put_startup_failure(const gw_agent *agent, struct buf *why)
{
    const gw_result *result = gw_job_result(agent->job);
    buf_printf(why, "%s ", agent->settings.driver->title);
    if (agent->talk->refusal.len)
        buf_printf(why, "refused to start: %s", buf_text(&agent->talk->refusal));
    else if (!result)
        buf_printf(why,
                   "was not ready after %g s; gw_agent_options.startup_timeout_ms allows it longer",
                   (double)agent->settings.options.startup_timeout_ms / 1000);
    else if (result->reason == GW_JOB_NOT_STARTED)
        buf_printf(why, "could not be started: %s%s", result->message,
                   result->status == NO_SUCH_PROGRAM
                       ? "; gw_agent_options.program says where it is in the sandbox"
                       : "");
    else
        buf_printf(why, "ended before it was ready: %s", result->message);
    decoder_put_last_words(agent->decoder, why);
}

/* GW_OK if the pinned CLI has been launched in place of the sandbox's own. */
static gw_code fail_startup(gw_agent *agent, gw_code code, gw_error *error)
{
    struct buf why = {0};
    put_startup_failure(agent, &why);
    gw_error stopping;
    agent->own_failed |= agent->own_unproven;
    if (gw_agent_stop(agent, &stopping) == GW_ERR_CANCELLED) {
        code = fail_as(error, &stopping);
    } else if (agent->own_unproven) {
        loop_log(agent->client->loop, GW_LOG_WARNING,
                 "the pinned CLI will be used, since the sandbox's own %s", buf_text(&why));
        code = launch(agent, error);
    } else {
        fail(error, code, "%s", buf_text(&why));
    }
    buf_free(&why);
    return code;
}

static void warn_if_forgotten(const gw_agent *agent)
{
    if (agent->talk->forgotten)
        loop_log(agent->client->loop, GW_LOG_WARNING,
                 "%s could not resume the conversation, so it begins a new one",
                 agent->settings.driver->title);
}

static gw_code await_greeting(gw_agent *agent, gw_error *error)
{
    const struct conversation *talk = agent->talk;
    gw_code code = GW_OK;
    while (code == GW_OK && !agent->startup.greeted) {
        if (talk->exited && talk->forgotten && !talk->refusal.len) {
            warn_if_forgotten(agent);
            code = launch(agent, error);
        } else if (talk->exited || talk->refusal.len) {
            code = fail_startup(agent, GW_ERR_AGENT, error);
        } else if (loop_now(agent->client->loop) >= agent->startup.deadline) {
            code = fail_startup(agent, GW_ERR_TIMEOUT, error);
        } else {
            code = agent_advance(agent, agent->startup.deadline, error);
            if (code == GW_OK || code == GW_AGAIN)
                code = agent_greet(agent, error);
        }
    }
    return code;
}

static bool suits(const gw_agent *agent)
{
    const struct signature wanted = settings_signature(&agent->settings), *has = &agent->running;
    /* Claude Code counts its budget from the start of its process. */
    bool budget_used = agent->settings.options.max_cost_usd > 0 && agent->talk->turn_offset;
    /* An earlier host may have left in the middle of its servers' handshakes. */
    bool is_half_met =
        host_mcp_is_wanted(agent) && !agent->talk->turn_offset && !agent->startup.greeted;
    return agent->talk->ready && !budget_used && !is_half_met && wanted.launch == has->launch &&
           (!wanted.setup || wanted.setup == has->setup) &&
           (!wanted.credentials || wanted.credentials == has->credentials);
}

static gw_code start(void *arg, gw_error *error)
{
    gw_agent *agent = arg;
    gw_code code = GW_OK;
    if (!agent->startup.under_way) {
        code = agent_catch_up(agent, error);
        if (code != GW_OK ||
            (agent_is_running(agent) && (agent->talk->turn.active || suits(agent))))
            return code;
        code = launch(agent, error);
    }
    if (code == GW_OK)
        code = await_greeting(agent, error);
    if (code == GW_OK)
        code = files_await_baseline(agent, error);
    if (code == GW_OK) {
        agent->startup.under_way = false;
        warn_if_forgotten(agent);
    }
    return code;
}

gw_code agent_resume_start(gw_agent *agent, uint64_t deadline, gw_error *error)
{
    bool is_outside = agent->starter && !agent->client->loop->guest;
    return is_outside ? fiber_run(&agent->starter, deadline, error) : GW_OK;
}

gw_code gw_agent_start(gw_agent *agent, int timeout_ms, gw_error *error)
{
    gw_loop *loop = agent->client->loop;
    gw_code code = agent_require_consumer(agent, error);
    if (code == GW_OK && !agent->starter)
        code = timeout_ms < 0 ? start(agent, error)
                              : fiber_new(loop, start, agent, &agent->starter, error);
    return code == GW_OK ? agent_resume_start(agent, deadline_after(loop, timeout_ms), error)
                         : code;
}

/* ---- Stopping ---- */

gw_code gw_agent_stop(gw_agent *agent, gw_error *error)
{
    if (loop_admit(agent->client->loop, NULL, error))
        return GW_ERR_INVALID;
    if (!agent->client->loop->guest)
        fiber_abandon(&agent->starter);
    agent->startup.under_way = false;
    gw_code code = agent_catch_up(agent, error);
    if (code != GW_OK || !agent_is_running(agent))
        return code;
    if (agent->talk->turn.active)
        code = stop_turn(agent, GW_TURN_INTERRUPTED, error);
    if (code == GW_OK)
        code = gw_job_stop(gw_client_view(agent->client), gw_job_id(agent->job), 0, error);
    while (code == GW_OK && agent_is_running(agent))
        code = agent_advance(agent, NEVER, error);
    return code == GW_END ? GW_OK : code;
}
