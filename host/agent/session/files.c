/* The files that a turn changed, for a CLI that has no cues since an earlier release started it or
 * runs it. The bridge compares scans under the session's name, when a host asks. A scan that fails
 * costs only its event, never the turn. */
#include <inttypes.h>
#include <stdio.h>

#include "host/agent/session/agent.h"
#include "host/files/changes.h"

#define NAME_SIZE (SESSION_NAME_MAX + 16)

static bool is_tracking(const gw_agent *agent)
{
    return !(agent->settings.options.flags & (GW_AGENT_NO_FILES | GW_AGENT_OBSERVE));
}

static const char *baseline_name(const gw_agent *agent, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "agent-%s", agent->settings.options.session);
    return name;
}

/* What the CLIs keep for themselves, which shows up when they work in their home. One agent may run
 * another's CLI, as an adapter does. */
void add_home_state(struct buf *patterns)
{
    for (const struct driver *const *driver = drivers; *driver; driver++)
        if ((*driver)->home_state)
            buf_printf(patterns, "%s\n", (*driver)->home_state);
    buf_add_text(patterns, "/.cache\n/.config\n/.local\n/.npm");
}

gw_code files_start_baseline(gw_agent *agent, gw_error *error)
{
    if (!is_tracking(agent) || cues_are_wanted(agent))
        return GW_OK;
    char name[NAME_SIZE];
    struct buf left_out = {0};
    if (agent->files.at_home)
        add_home_state(&left_out);
    call_end(&agent->files.baseline);
    gw_code code = left_out.failed ? fail_no_memory(error)
                                   : changes_start(&agent->files.baseline, agent->client,
                                                   baseline_name(agent, name), agent->launch.cwd,
                                                   (const char *[]){left_out.data, NULL}, error);
    agent->files.baseline_asked = code == GW_OK;
    buf_free(&left_out);
    return code;
}

static gw_code await(gw_agent *agent, struct call *call, uint64_t deadline, gw_error *error)
{
    gw_code code = call_wait(call, timeout_until(agent->client->loop, deadline), error);
    return call->done ? GW_OK : code;
}

gw_code files_await_baseline(gw_agent *agent, gw_error *error)
{
    struct file_scan *files = &agent->files;
    return files->baseline_asked ? await(agent, &files->baseline, NEVER, error) : GW_OK;
}

/* A turn that only talked needs no scan, and no round trip. */
void files_note_turn_end(gw_agent *agent)
{
    if (is_tracking(agent) && !agent->decoder->has_cues && agent->talk->turn.used_tools)
        agent->files.due_turn = agent->talk->turn_number;
}

static void record_report(struct call *call)
{
    gw_agent *agent = CONTAINER_OF(call, gw_agent, files.report);
    if (!json_exists(changes_report(call))) {
        loop_log(agent->client->loop, GW_LOG_DEBUG, "the changed files are not known: %s",
                 call->fault.message);
        return;
    }
    if (!agent->job)
        return;
    char key[32];
    struct buf note = {0};
    snprintf(key, sizeof key, "files:%" PRIu64, agent->files.asked_turn);
    begin_note(&note, "files", agent->files.asked_turn);
    json_put_value(&note, "files", changes_report(call));
    agent_post_note(agent, key, &note, NULL);
}

gw_code files_ask(gw_agent *agent, gw_error *error)
{
    struct file_scan *files = &agent->files;
    if (files->due_turn <= max_u64(files->asked_turn, agent->talk->files_turn))
        return GW_OK;
    char name[NAME_SIZE], turn[24];
    snprintf(turn, sizeof turn, "%" PRIu64, files->due_turn);
    call_end(&files->report);
    files->report.finished = record_report;
    gw_code code =
        changes_ask(&files->report, agent->client, baseline_name(agent, name), turn, error);
    if (code == GW_OK)
        files->asked_turn = files->due_turn;
    return code;
}

gw_code files_tell_before(gw_agent *agent, const gw_event *end, uint64_t deadline, gw_error *error)
{
    struct conversation *talk = agent->talk;
    struct file_scan *files = &agent->files;
    gw_code code = files_ask(agent, error);
    if (code != GW_OK || end->turn != files->asked_turn || end->turn <= talk->files_turn)
        return code;
    code = await(agent, &files->report, deadline, error);
    if (code != GW_OK)
        return code;

    const gw_event told = {.type = GW_EVENT_FILES,
                           .turn = end->turn,
                           .job = end->job,
                           .offset = end->offset,
                           .time_us = end->time_us,
                           .json = quote_json(talk, changes_report(&files->report))};
    talk->files_turn = end->turn; /* so the note gives no second event */
    if (told.json)
        emit_first(talk, &told);
    return GW_OK;
}
