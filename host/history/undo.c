/* gw_undo(). The present is kept and the undo is noted before any file changes, so nothing is lost
 * wherever it is cut short. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/session/agent.h"
#include "host/history/rewind.h"
#include "host/project/sync/sync.h"

struct undo {
    gw_undo_options options;
    struct timeline timeline;
    size_t target;
    struct moment to;
    struct point point;
    gw_project *project;
    struct departure now;
    struct string_list by_others; /* paths */
    size_t dropped;
    const char *left_out;
};

/* ---- Where to ---- */

static gw_code find_last_turn(struct undo *undo, gw_error *error)
{
    const struct timeline *timeline = &undo->timeline;
    size_t at = present(timeline);
    while (at != NO_MOMENT && !turn_ending_at(timeline, at))
        at = moment_below(timeline, at);
    if (at == NO_MOMENT)
        return fail(error, GW_ERR_NOT_FOUND, "the session %s has no turn left to undo",
                    timeline->last->session);
    const struct moment *start = moment_at(timeline, at - 1);
    gw_code code = require_turn(timeline, start->turn, &undo->target, error);
    if (!code || !start->state)
        return code;
    undo->target = at - 1; /* the turn before has no snapshot, and this is the nearest to it */
    return GW_OK;
}

static gw_code find_undo(struct undo *undo, gw_error *error)
{
    const struct timeline *timeline = &undo->timeline;
    if (!undo->options.number)
        undo->options.number = timeline->undo_count;
    undo->target = start_of_undo(timeline, undo->options.number);
    if (undo->target == NO_MOMENT || !moment_at(timeline, undo->target)->state)
        return fail(error, GW_ERR_NOT_FOUND, "the session %s has no %sundo to take back",
                    timeline->last->session, timeline->undo_count ? "such " : "");
    return GW_OK;
}

static gw_code fail_busy(const char *session, gw_error *error)
{
    return fail(error, GW_ERR_CONFLICT,
                "the session %s has a turn running in the project: wait for it, or interrupt it",
                session);
}

static gw_code find_target(struct undo *undo, gw_error *error)
{
    const struct timeline *timeline = &undo->timeline;
    gw_code code = require_history(timeline, error);
    if (code || *timeline->busy)
        return code ? code : fail_busy(timeline->busy, error);
    switch (undo->options.target) {
    case GW_UNDO_LAST_TURN:
        code = find_last_turn(undo, error);
        break;
    case GW_UNDO_TO_TURN:
        code = require_turn(timeline, undo->options.number, &undo->target, error);
        break;
    case GW_UNDO_REDO:
        code = find_undo(undo, error);
        break;
    default:
        return fail(error, GW_ERR_INVALID, "an undo has no target with the number %d",
                    (int)undo->options.target);
    }
    if (code)
        return code;
    undo->to = *moment_at(timeline, undo->target);
    if (!undo->to.project || strcmp(undo->to.project, timeline->last->project) != 0)
        return fail(error, GW_ERR_UNSUPPORTED, "the session has moved to another project since");
    if (undo->options.flags & GW_UNDO_FILES_ONLY)
        return GW_OK;
    return rewind_point(timeline, &undo->to, "; GW_UNDO_FILES_ONLY takes back the files alone",
                        &undo->point, error);
}

/* ---- What it drops ---- */

static void note_other(void *user, const gw_change *change)
{
    string_list_add(&((struct undo *)user)->by_others, change->path);
}

/* Between two steps, all that changes is the work of others. Where a snapshot is missing, so may be
 * all that changed up to the nearest one. */
static gw_code list_gap(struct undo *undo, size_t end, gw_error *error)
{
    const struct timeline *timeline = &undo->timeline;
    size_t start = end - 1;
    while (start > 0 && !moment_at(timeline, start)->state)
        start--;
    while (end < present(timeline) && !moment_at(timeline, end)->state)
        end++;
    const char *from = moment_at(timeline, start)->state;
    const char *to =
        end < present(timeline) ? moment_at(timeline, end)->state : undo->now.whole.data;
    return states_compare(undo->project, from ? from : undo->to.state, to, note_other, undo, error);
}

static gw_code leave_moment(struct undo *undo, size_t at, gw_error *error)
{
    const struct step *step = turn_ending_at(&undo->timeline, at);
    if (step && step->turn.overlaps)
        return fail(error, GW_ERR_CONFLICT,
                    "turn %" PRIu64
                    " overlaps with a turn of another session in %s, so its changes "
                    "cannot be told from theirs; a fork from before it leaves both as they are",
                    step->turn.number, undo->to.project);
    if (step && step->left_out)
        undo->left_out = step->left_out;
    return at % 2 == 0 && at > 0 ? list_gap(undo, at, error) : GW_OK;
}

/* Goes down from the present until it meets the way down from the target. */
static gw_code trace_back(struct undo *undo, gw_error *error)
{
    const struct timeline *timeline = &undo->timeline;
    gw_code code = GW_OK;
    for (size_t at = present(timeline), kept = undo->target;
         !code && at != NO_MOMENT && at != kept;) {
        if (kept != NO_MOMENT && kept > at) {
            kept = moment_below(timeline, kept);
        } else {
            code = leave_moment(undo, at, error);
            at = moment_below(timeline, at);
        }
    }
    return !code && undo->by_others.failed ? fail_no_memory(error) : code;
}

static void tell(void *user, const gw_change *change)
{
    const struct undo *undo = user;
    struct callback callback = {.client = undo->timeline.client};
    callback_begin(callback.client->loop, &callback);
    if (undo->options.on_change)
        undo->options.on_change(undo->options.user, change);
    callback_end(callback.client->loop);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void tell_if_dropped(void *user, const gw_change *change)
{
    struct undo *undo = user;
    if (!bsearch((const void *)&change->path, (void *)undo->by_others.items, undo->by_others.count,
                 sizeof(char *), compare_paths))
        return;
    undo->dropped++;
    tell(undo, &(gw_change){GW_CHANGE_CONFLICT, false, change->path});
}

/* A sync takes an undo for the agent's work, so more than the sandbox's copy is at stake. */
static gw_code warn_if_synced(const struct undo *undo, gw_error *error)
{
    bool is_synced;
    gw_code code = project_is_synced(undo->project, &is_synced, error);
    if (is_synced)
        loop_log(undo->timeline.client->loop, GW_LOG_WARNING,
                 "this project is synced, so after an undo the next turn drops those changes from "
                 "%.300s too; commit them there to keep them",
                 undo->project->origin.data);
    return code;
}

static gw_code check_drops(struct undo *undo, gw_error *error)
{
    gw_code code = trace_back(undo, error);
    if (code || undo->by_others.count == 0)
        return code;
    qsort((void *)undo->by_others.items, undo->by_others.count, sizeof(char *), compare_paths);
    code = states_compare(undo->project, undo->now.moved.data, undo->to.state, tell_if_dropped,
                          undo, error);
    if (code || !undo->dropped || (code = warn_if_synced(undo, error)) ||
        undo->options.flags & (GW_UNDO_DROP_OTHERS | GW_UNDO_DRY_RUN))
        return code;
    return fail(error, GW_ERR_CONFLICT,
                "that would drop %zu change%s that others have made, so nothing was undone; "
                "GW_UNDO_DROP_OTHERS goes ahead",
                undo->dropped, undo->dropped == 1 ? "" : "s");
}

/* ---- Doing it ---- */

static void put_rewind(const struct undo *undo, struct buf *out)
{
    json_open_object(out, "rewind");
    json_put_u64(out, "version", 1);
    json_put_u64(out, "number", undo->timeline.undo_count + 1);
    json_put_u64(out, "turn", undo->to.turn);
    if (undo->options.target == GW_UNDO_REDO)
        json_put_u64(out, "redo", undo->options.number);
    json_put_bool(out, "files_only", undo->options.flags & GW_UNDO_FILES_ONLY);
    json_put_text(out, "before", undo->now.whole.data);
    json_put_text(out, "after", undo->to.state);
    json_close_object(out);
}

/* A CLI that goes on keeps its job the session's last, so the note goes in its journal. */
static gw_code note_undo(const struct undo *undo, gw_agent *agent, gw_error *error)
{
    struct buf members = {0};
    if (agent_is_running(agent)) {
        json_put_text(&members, "job", gw_job_id(agent->job));
        begin_note(&members, "rewind", agent->talk->turn_number);
        put_rewind(undo, &members);
        json_close_object(&members);
        return call_run(NULL, agent->client, "job.note", &members, error);
    }
    put_rewind(undo, &members);
    const struct rewind_job job = {
        .session = undo->timeline.last->session,
        .number = agent->job_number + 1,
        .turns = agent->talk->turn_number,
        .argv = (const char *[]){"/bin/sh", "-c", ":", "gangway-undo", NULL},
        .members = &members,
        .point = undo->options.flags & GW_UNDO_FILES_ONLY ? NULL : &undo->point,
        .talk = agent->talk,
    };
    gw_code code = rewind_note(&undo->timeline, &job, error);
    buf_free(&members);
    return code;
}

/* What the CLI left running may write as it ends. */
static gw_code stop_cli(struct undo *undo, gw_agent *agent, gw_error *error)
{
    if (agent->talk->turn.active || agent->talk->turn_number != undo->timeline.last_turn)
        return fail_busy(undo->timeline.last->session, error);
    if (undo->options.flags & GW_UNDO_FILES_ONLY || !agent_is_running(agent))
        return GW_OK;
    gw_code code = gw_agent_stop(agent, error);
    return code ? code : departure_take(undo->project, undo->to.state, &undo->now, error);
}

static gw_code go_back(struct undo *undo, gw_error *error)
{
    const gw_agent_options options = {
        .size = sizeof options, .session = undo->timeline.last->session, .flags = GW_AGENT_OBSERVE};
    gw_agent *agent;
    gw_code code = gw_agent_open(undo->timeline.client, &options, &agent, error);
    if (!code && !(code = stop_cli(undo, agent, error)) &&
        !(code = note_undo(undo, agent, error)) &&
        (code = state_restore(undo->project, &undo->now, undo->to.state, error)) && error)
        fail(error, code,
             "%s; the undo is noted, so repeat it to turn %" PRIu64 ", or take it back",
             error->message, undo->to.turn);
    gw_agent_close(agent);
    return code;
}

static gw_code run(struct undo *undo, gw_client *client, gw_error *error)
{
    gw_code code = timeline_load(&undo->timeline, client, undo->options.session, error);
    if (code || (code = find_target(undo, error)) ||
        (code = project_open_header(gw_client_view(client), undo->to.project, &undo->project,
                                    error)) ||
        (code = departure_take(undo->project, undo->to.state, &undo->now, error)) ||
        (code = check_drops(undo, error)) ||
        (!(undo->options.flags & GW_UNDO_DRY_RUN) && (code = go_back(undo, error))))
        return code;
    if (undo->left_out)
        loop_log(client->loop, GW_LOG_WARNING,
                 "the agent also changed ignored or very large files, such as %s, and those are "
                 "not taken back",
                 undo->left_out);
    return states_compare(undo->project, undo->now.moved.data, undo->to.state, tell, undo, error);
}

gw_code gw_undo(gw_client *client, const gw_undo_options *options, uint64_t *turn, gw_error *error)
{
    struct undo undo = {0};
    gw_code code = options_read(&undo.options, sizeof undo.options, options, error);
    if (!code)
        code = run(&undo, client, error);
    if (turn)
        *turn = undo.to.turn;
    gw_project_close(undo.project);
    departure_free(&undo.now);
    string_list_free(&undo.by_others);
    timeline_free(&undo.timeline);
    return code;
}
