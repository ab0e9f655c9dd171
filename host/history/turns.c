/* Looking at a session's turns. */
#include <inttypes.h>
#include <stdlib.h>

#include "host/history/timeline.h"

struct turn_list {
    gw_turn_list list;
    struct timeline timeline;
    gw_error no_history;
    const gw_turn **turns;
    const gw_undo_info **undos;
};

static gw_code fill_list(struct turn_list *made, gw_error *error)
{
    const struct timeline *timeline = &made->timeline;
    gw_code lack = require_history(timeline, &made->no_history);
    if (lack && lack != GW_ERR_UNSUPPORTED && lack != GW_ERR_NOT_FOUND)
        return fail_as(error, &made->no_history);
    made->turns = calloc(step_count(timeline) + 1, sizeof(const gw_turn *));
    made->undos = calloc(step_count(timeline) + 1, sizeof(const gw_undo_info *));
    if (!made->turns || !made->undos)
        return fail_no_memory(error);
    made->list = (gw_turn_list){
        .session = timeline->last->session,
        .agent = timeline->last->driver->name,
        .project = timeline->last->project,
        .no_history = lack ? made->no_history.message : NULL,
        .forked_from = timeline->origin,
        .turns = made->turns,
        .undos = made->undos,
    };
    for (size_t i = 0; i < step_count(timeline); i++) {
        struct step *step = step_at(timeline, i);
        step->turn.usage = &step->usage;
        if (step->kind == STEP_TURN)
            made->turns[made->list.count++] = &step->turn;
        else if (step->kind == STEP_UNDO)
            made->undos[made->list.undo_count++] = &step->undo;
        else
            made->list.forked_at = step->after.turn;
    }
    return GW_OK;
}

gw_code gw_turns(gw_client *client, const char *session, gw_turn_list **list, gw_error *error)
{
    *list = NULL;
    struct turn_list *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    gw_code code = timeline_load(&made->timeline, client, session, error);
    if (!code && !(code = fill_list(made, error)))
        *list = &made->list;
    else
        gw_turn_list_free(&made->list);
    return code;
}

void gw_turn_list_free(gw_turn_list *list)
{
    if (!list)
        return;
    struct turn_list *made = CONTAINER_OF(list, struct turn_list, list);
    timeline_free(&made->timeline);
    free(made->turns);
    free(made->undos);
    free(made);
}

static gw_code find_turn(const struct timeline *timeline, uint64_t turn, const struct step **step,
                         gw_error *error)
{
    gw_code code = require_history(timeline, error);
    if (code || (code = require_snapshots(timeline, turn, step, error)))
        return code;
    if ((*step)->turn.overlaps)
        loop_log(timeline->client->loop, GW_LOG_WARNING,
                 "turn %" PRIu64 " overlaps with another session's, so their changes are mixed",
                 turn);
    return GW_OK;
}

gw_code gw_turn_diff(gw_client *client, const char *session, uint64_t turn, gw_sink_fn *sink,
                     void *user, gw_error *error)
{
    struct timeline timeline = {0};
    const struct step *step = NULL;
    gw_project *project = NULL;
    gw_code code = timeline_load(&timeline, client, session, error);
    if (!code && !(code = find_turn(&timeline, turn, &step, error)) &&
        !(code = project_open_header(gw_client_view(client), step->after.project, &project, error)))
        code = states_diff(project, step->before.state, step->after.state, sink, user, error);
    gw_project_close(project);
    timeline_free(&timeline);
    return code;
}

struct named_turn {
    gw_client *client;
    const char *session;
    uint64_t number;
};

static gw_code diff_turn(void *subject, gw_sink_fn *sink, void *user, gw_error *error)
{
    const struct named_turn *turn = subject;
    return gw_turn_diff(turn->client, turn->session, turn->number, sink, user, error);
}

gw_code gw_turn_diff_save(gw_client *client, const char *session, uint64_t turn, const char *path,
                          uint64_t *size, gw_error *error)
{
    return patch_save(diff_turn, &(struct named_turn){client, session, turn}, path, size, error);
}
