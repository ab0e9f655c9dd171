#include "host/history/timeline.h"

#include <inttypes.h>
#include <string.h>

#include "host/agent/session/agent.h"

#define PROMPT_MAX (64 * KIB)
#define TEXTS_MAX  (256 * MIB)

/* ---- The tree of moments ---- */

size_t moment_below(const struct timeline *timeline, size_t at)
{
    if (at % 2 && !turn_ending_at(timeline, at))
        return step_at(timeline, at / 2)->target;
    return at > 0 ? at - 1 : NO_MOMENT;
}

size_t end_of_turn(const struct timeline *timeline, uint64_t turn)
{
    for (size_t i = 0; i < step_count(timeline); i++) {
        const struct step *step = step_at(timeline, i);
        if (step->kind != STEP_UNDO && step->after.turn == turn)
            return 2 * i + 1;
    }
    bool follows = step_count(timeline) > 0 && step_at(timeline, 0)->kind == STEP_TURN &&
                   step_at(timeline, 0)->before.turn == turn;
    return follows ? 0 : NO_MOMENT;
}

size_t start_of_undo(const struct timeline *timeline, uint64_t number)
{
    for (size_t i = 0; i < step_count(timeline); i++)
        if (step_at(timeline, i)->kind == STEP_UNDO && step_at(timeline, i)->undo.number == number)
            return 2 * i;
    return NO_MOMENT;
}

/* ---- Reading the journals ---- */

static const char *keep(struct timeline *timeline, const char *text)
{
    if (!text || !*text)
        return NULL;
    timeline->text_bytes += strlen(text);
    return string_list_add(&timeline->texts, text);
}

static const char *keep_state(struct timeline *timeline, const char *state)
{
    return is_state(state) ? keep(timeline, state) : NULL;
}

static const char *keep_point(struct timeline *timeline, const struct point *point)
{
    struct buf json = {0};
    point_save(point, &json, NULL);
    timeline->texts.failed |= json.failed;
    const char *kept = keep(timeline, json.data);
    buf_free(&json);
    return kept;
}

static struct step *last_step(const struct timeline *timeline)
{
    return step_count(timeline) > 0 ? step_at(timeline, step_count(timeline) - 1) : NULL;
}

static void add_turn(struct timeline *timeline, const gw_decoder *decoder, const gw_event *start)
{
    const struct step *last = last_step(timeline);
    const char *project = keep(timeline, decoder->project.data);
    struct step step = {
        .before = {NULL, project, keep_point(timeline, &decoder->talk.point),
                   last ? last->after.turn : excess(start->turn, 1)},
        .after = {.project = project, .turn = start->turn},
        .job = keep(timeline, start->job),
        .turn = {.number = start->turn, .started_us = start->time_us},
        .usage.cost_usd = -1,
    };
    if (start->text)
        step.turn.prompt =
            string_list_printf(&timeline->texts, "%.*s", (int)PROMPT_MAX, start->text);
    timeline->text_bytes += step.turn.prompt ? strlen(step.turn.prompt) : 0;
    buf_add(&timeline->steps, &step, sizeof step);
}

/* What changed during a turn that only talked was the work of others. */
static void note_files(struct timeline *timeline, struct step *step,
                       const struct conversation *talk)
{
    const struct turn_state *turn = &talk->turn;
    bool is_known = turn->is_scanned || !turn->used_tools;
    step->after.state = is_known ? keep_state(timeline, talk->snapshot) : NULL;
    step->before.state = turn->used_tools ? keep_state(timeline, turn->before) : step->after.state;
    step->left_out = turn->used_tools ? keep(timeline, turn->left_out) : NULL;
    step->turn.has_snapshot = step->after.state != NULL;
    if (*talk->problem)
        timeline->problem = keep(timeline, talk->problem);
}

static void add_rewind(struct timeline *timeline, const gw_decoder *decoder, const gw_event *event)
{
    struct json_doc doc = {0};
    struct json rewind = json_parse(&doc, event->json, strlen(event->json), JSON_DEPTH_MAX);
    const struct step *last = last_step(timeline);
    const char *origin = keep(timeline, json_text(json_get(rewind, "origin")));
    const char *project = keep(timeline, decoder->project.data);
    uint64_t turn = json_u64_or(json_get(rewind, "turn"), 0), redone;
    struct step step = {
        .kind = origin ? STEP_FORK : STEP_UNDO,
        .before = {keep_state(timeline, json_text(json_get(rewind, "before"))), project,
                   last ? last->after.point : NULL, last ? last->after.turn : turn},
        .after = {keep_state(timeline, json_text(json_get(rewind, "after"))), project,
                  keep_point(timeline, &decoder->talk.point), turn},
        .target = json_to_u64(json_get(rewind, "redo"), &redone) ? start_of_undo(timeline, redone)
                                                                 : end_of_turn(timeline, turn),
        .undo = {json_u64_or(json_get(rewind, "number"), 0), event->time_us, event->turn, turn,
                 json_is_true(json_get(rewind, "files_only"))},
    };
    timeline->origin = origin ? origin : timeline->origin;
    timeline->undo_count = max_u64(timeline->undo_count, step.undo.number);
    buf_add(&timeline->steps, &step, sizeof step);
    json_doc_free(&doc);
}

/* The decoder reads no further while it has events to give, so its state is the event's. */
static void take_event_in(struct timeline *timeline, const gw_decoder *decoder,
                          const gw_event *event)
{
    struct step *step = last_step(timeline);
    bool is_its = step && step->kind == STEP_TURN && step->turn.number == event->turn;
    if (event->type == GW_EVENT_TURN_START) {
        add_turn(timeline, decoder, event);
    } else if (event->type == GW_EVENT_FILES && is_its) {
        step->turn.files = keep(timeline, event->json);
        if (step->turn.outcome)
            note_files(timeline, step, &decoder->talk);
    } else if (event->type == GW_EVENT_TURN_END && is_its) {
        step->turn.outcome = event->outcome;
        step->turn.ended_us = event->time_us;
        step->usage = *event->usage;
        step->after.point = keep_point(timeline, &decoder->talk.point);
        note_files(timeline, step, &decoder->talk);
    } else if (event->type == GW_EVENT_WARNING && event->json && event->kind &&
               strcmp(event->kind, "history") == 0) {
        add_rewind(timeline, decoder, event);
    }
}

static gw_code read_session(struct timeline *timeline, const char *session, gw_error *error)
{
    const gw_agent_options options = {.size = sizeof options,
                                      .session = session,
                                      .since = GW_SINCE_START,
                                      .flags = GW_AGENT_OBSERVE | GW_AGENT_NO_FOLLOW};
    gw_agent *agent;
    const gw_event *event;
    gw_code code = gw_agent_open(timeline->client, &options, &agent, error);
    while (!code && !(code = gw_agent_next(agent, &event, GW_FOREVER, error))) {
        take_event_in(timeline, agent->decoder, event);
        if (timeline->texts.failed || timeline->steps.failed)
            code = fail_no_memory(error);
        else if (timeline->text_bytes > TEXTS_MAX)
            code = fail(error, GW_ERR_LIMIT, "the session %s has too many turns to list", session);
    }
    if (code == GW_END) {
        const gw_agent_status *status = gw_agent_describe(agent);
        timeline->last_turn = status->turn;
        timeline->has_cues = agent->decoder->has_cues;
        timeline->point = keep_point(timeline, &agent->talk->point);
        if (status->state == GW_AGENT_WORKING)
            (void)snprintf(timeline->busy, sizeof timeline->busy, "%s", session);
        code = timeline->point ? GW_OK : fail_no_memory(error);
    }
    gw_agent_close(agent);
    return code;
}

/* ---- Other sessions in the same project ---- */

static bool is_same(const char *project, const char *other)
{
    return project && other && strcmp(project, other) == 0;
}

static bool is_over_before(const gw_turn *turn, const gw_turn *other)
{
    return turn->outcome && turn->ended_us <= other->started_us;
}

/* Both lists are in the order of time. */
static void mark_overlaps(struct timeline *timeline, const struct timeline *other)
{
    for (size_t i = 0, j = 0; i < step_count(timeline) && j < step_count(other);) {
        struct step *ours = step_at(timeline, i), *theirs = step_at(other, j);
        bool are_turns = ours->kind == STEP_TURN && theirs->kind == STEP_TURN;
        if (are_turns && is_same(ours->after.project, theirs->after.project))
            ours->turn.overlaps |= !is_over_before(&ours->turn, &theirs->turn) &&
                                   !is_over_before(&theirs->turn, &ours->turn);
        bool ours_ends_first =
            are_turns ? ours->turn.outcome &&
                            (!theirs->turn.outcome || ours->turn.ended_us < theirs->turn.ended_us)
                      : ours->kind != STEP_TURN;
        i += ours_ends_first;
        j += !ours_ends_first;
    }
}

/* True of one job of each other session that has worked where this one does. */
static bool is_neighbour(const struct timeline *timeline, const struct session_job *job)
{
    const char *project = timeline->last->project;
    if (!is_same(job->project, project) || strcmp(job->session, timeline->last->session) == 0)
        return false;
    for (const struct session_job *earlier = timeline->index.jobs; earlier < job; earlier++)
        if (strcmp(earlier->session, job->session) == 0 && is_same(earlier->project, project))
            return false;
    return true;
}

static gw_code compare_with(struct timeline *timeline, const char *session, gw_error *error)
{
    struct timeline other = {.client = timeline->client};
    gw_code code = read_session(&other, session, error);
    mark_overlaps(timeline, &other);
    if (*other.busy && !*timeline->busy && last_step(&other) &&
        is_same(last_step(&other)->after.project, timeline->last->project))
        memcpy(timeline->busy, other.busy, sizeof other.busy);
    timeline_free(&other);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code; /* it was removed meanwhile */
}

/* ---- The whole ---- */

static void mark_undone(struct timeline *timeline)
{
    size_t at = present(timeline);
    for (size_t i = step_count(timeline); i-- > 0;) {
        while (at != NO_MOMENT && at > 2 * i + 1)
            at = moment_below(timeline, at);
        step_at(timeline, i)->turn.undone = at != 2 * i + 1;
    }
}

gw_code timeline_load(struct timeline *timeline, gw_client *client, const char *session,
                      gw_error *error)
{
    const gw_agent_options options = {.session = session, .flags = GW_AGENT_EXISTING};
    const struct session_index *index = &timeline->index;
    timeline->client = client;
    gw_code code = session_index_load(&timeline->index, client, error);
    if (code || (code = session_index_choose(index, &options, &timeline->last, error)))
        return code;
    code = read_session(timeline, timeline->last->session, error);
    for (size_t i = 0; !code && i < index->count; i++)
        if (is_neighbour(timeline, &index->jobs[i]))
            code = compare_with(timeline, index->jobs[i].session, error);
    mark_undone(timeline);
    return code;
}

void timeline_free(struct timeline *timeline)
{
    session_index_free(&timeline->index);
    buf_free(&timeline->steps);
    string_list_free(&timeline->texts);
}

/* ---- Refusals ---- */

gw_code require_history(const struct timeline *timeline, gw_error *error)
{
    const char *session = timeline->last->session;
    if (!(timeline->client->features & FEATURE_CUES))
        return fail(error, GW_ERR_UNSUPPORTED,
                    "this bridge keeps no history, as it is older than this program; `gangway "
                    "relaunch` replaces it");
    if (!timeline->has_cues)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "the session %s has no history, as its CLI was started without one; after "
                    "`gangway kill BOX %s` its next turns are kept",
                    session, session);
    if (!timeline->last->project)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "the session %s works outside any project, so it has no history; push one, and "
                    "name it as gw_agent_options.cwd",
                    session);
    gw_project *project;
    gw_code code = project_open_header(gw_client_view(timeline->client), timeline->last->project,
                                       &project, error);
    if (!code && project->diff_problem.len > 0)
        code =
            fail(error, GW_ERR_UNSUPPORTED,
                 "a history needs the sandbox's git, which could not record the push (%s); use a "
                 "template with git",
                 project->diff_problem.data);
    gw_project_close(project);
    return code;
}

gw_code require_turn(const struct timeline *timeline, uint64_t turn, size_t *at, gw_error *error)
{
    const char *session = timeline->last->session;
    *at = end_of_turn(timeline, turn);
    if (turn > timeline->last_turn || timeline->last_turn + step_count(timeline) == 0)
        return fail(error, GW_ERR_NOT_FOUND, "the session %s has had %" PRIu64 " turn%s", session,
                    timeline->last_turn, timeline->last_turn == 1 ? "" : "s");
    if (*at == NO_MOMENT && timeline->origin)
        return fail(error, GW_ERR_NOT_FOUND,
                    "turn %" PRIu64 " came before the fork, so it is in the session %s", turn,
                    timeline->origin);
    if (*at == NO_MOMENT)
        return fail(error, GW_ERR_NOT_FOUND, "the journals of %s no longer keep turn %" PRIu64,
                    session, turn);
    if (turn_ending_at(timeline, *at) && !turn_ending_at(timeline, *at)->turn.outcome)
        return fail(error, GW_ERR_CONFLICT, "turn %" PRIu64 " of %s has not ended", turn, session);
    if (!moment_at(timeline, *at)->state || !moment_at(timeline, *at)->project)
        return fail(error, GW_ERR_UNSUPPORTED, "there is no snapshot of turn %" PRIu64 " of %s%s%s",
                    turn, session, timeline->problem ? ": " : "",
                    timeline->problem ? timeline->problem : "");
    return GW_OK;
}

gw_code require_snapshots(const struct timeline *timeline, uint64_t turn, const struct step **step,
                          gw_error *error)
{
    size_t at;
    gw_code code = require_turn(timeline, turn, &at, error);
    if (code)
        return code;
    *step = step_at(timeline, at / 2);
    if (!turn_ending_at(timeline, at))
        return fail(error, GW_ERR_NOT_FOUND, "the turns of %s are kept from %" PRIu64 " on",
                    timeline->last->session, turn + 1);
    if (!(*step)->before.state)
        return fail(error, GW_ERR_UNSUPPORTED, "there is no snapshot of the start of turn %" PRIu64,
                    turn);
    return GW_OK;
}
