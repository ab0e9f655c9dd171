/* gw_fork(): a copy of the project, and then a session whose first CLI will fork the conversation.
 */
#include <string.h>

#include "host/history/rewind.h"

struct forking {
    gw_fork_options options;
    struct timeline timeline;
    struct moment at;
    struct point point;
    struct buf directory, places;
};

static gw_code check_name(const struct forking *forking, gw_error *error)
{
    const char *name = forking->options.name;
    if (!name || !is_plain_name(name, SESSION_NAME_MAX))
        return fail(error, GW_ERR_INVALID,
                    "a fork needs a name of 1 to %d letters, digits, '_' and '-'",
                    SESSION_NAME_MAX);
    const gw_job_list *all = forking->timeline.index.all;
    for (size_t i = 0, len = strlen(name); i < all->count; i++)
        if (strncmp(all->jobs[i]->id, name, len) == 0 && all->jobs[i]->id[len] == '.')
            return fail(error, GW_ERR_EXISTS, "there is a session %s already", name);
    return GW_OK;
}

static uint64_t last_ended_turn(const struct timeline *timeline)
{
    if (step_count(timeline) == 0)
        return timeline->last_turn;
    const struct step *last = step_at(timeline, step_count(timeline) - 1);
    return last->kind == STEP_TURN && !last->turn.outcome ? last->before.turn : last->after.turn;
}

static gw_code find_moment(struct forking *forking, gw_error *error)
{
    const struct timeline *timeline = &forking->timeline;
    uint64_t turn =
        forking->options.flags & GW_FORK_AT ? forking->options.turn : last_ended_turn(timeline);
    size_t at;
    gw_code code = require_history(timeline, error);
    if (code || (code = require_turn(timeline, turn, &at, error)))
        return code;
    forking->at = *moment_at(timeline, at);
    return rewind_point(timeline, &forking->at, ", so it cannot be forked", &forking->point, error);
}

/* The conversation is full of the original's paths. */
static void write_notice(struct forking *forking)
{
    const char *old = buf_text(&forking->places), *fresh = old + strcspn(old, "\n");
    int old_len = (int)(fresh - old);
    fresh += *fresh == '\n';
    if (*forking->point.entry)
        (void)snprintf(forking->point.notice, sizeof forking->point.notice,
                       "[This conversation has been forked. Your project is now %.*s. It is a copy "
                       "of %.*s, which you must no longer read or change.]",
                       (int)strcspn(fresh, "\n"), fresh, old_len, old);
}

static void put_members(const struct forking *forking, struct buf *out)
{
    struct json_doc doc = {0};
    struct buf cwd = {0};
    const char *below =
        json_bytes_text(json_get(parse_meta(&doc, forking->timeline.last->info), "below"));
    out->failed |= !buf_printf(&cwd, "%s%s%s", forking->directory.data, below && *below ? "/" : "",
                               below ? below : "");
    json_put_text(out, "session", forking->options.name);
    json_put_bytes_text(out, "cwd", cwd.data);
    json_put_bytes_text(out, "project", forking->directory.data);
    json_open_object(out, "rewind");
    json_put_u64(out, "version", 1);
    json_put_text(out, "origin", forking->timeline.last->session);
    json_put_u64(out, "turn", forking->at.turn);
    json_put_text(out, "after", forking->at.state);
    json_close_object(out);
    json_doc_free(&doc);
    buf_free(&cwd);
}

/* Its job copies the session's own folder, with the set-up and the skills. */
static gw_code begin_session(const struct forking *forking, gw_error *error)
{
    static const char script[] =
        "cd -- \"$1/agents\" 2>/dev/null || exit 0\n"
        "rm -rf \"./$3\" && { [ ! -d \"./$2\" ] || cp -a \"./$2\" \"./$3\"; }";
    const struct timeline *timeline = &forking->timeline;
    gw_code code = gw_client_ready(timeline->client, GW_FOREVER, error);
    const char *state = code ? NULL : json_bytes_text(json_get(timeline->client->hello, "state"));
    if (!state)
        return code ? code
                    : fail(error, GW_ERR_PROTOCOL,
                           "the bridge did not say where it keeps its state");
    struct buf members = {0};
    put_members(forking, &members);
    const struct rewind_job job = {
        .session = forking->options.name,
        .number = 1,
        .turns = forking->at.turn,
        .argv = (const char *[]){"/bin/sh", "-c", script, "gangway-fork", state,
                                 timeline->last->session, forking->options.name, NULL},
        .members = &members,
        .point = &forking->point,
    };
    code = rewind_note(timeline, &job, error);
    buf_free(&members);
    return code;
}

/* A task pushes aside, into a folder that goes when it ends. The fork must not go with that. */
static gw_code copy_project(struct forking *forking, const gw_project *project, gw_error *error)
{
    const char *stem = project->is_aside ? path_name(forking->at.project) : forking->at.project;
    if (!buf_printf(&forking->directory, "%s-%s", stem, forking->options.name))
        return fail_no_memory(error);
    return project_fork(project, forking->directory.data, forking->at.state, &forking->places,
                        error);
}

static gw_code run(struct forking *forking, gw_client *client, gw_error *error)
{
    gw_code code = timeline_load(&forking->timeline, client, forking->options.session, error);
    if (code || (code = check_name(forking, error)) || (code = find_moment(forking, error)))
        return code;
    gw_project *project;
    if (!(code = project_open_header(gw_client_view(client), forking->at.project, &project, error)))
        code = copy_project(forking, project, error);
    gw_project_close(project);
    write_notice(forking);
    return code ? code : begin_session(forking, error);
}

gw_code gw_fork(gw_client *client, const gw_fork_options *options, char **directory,
                gw_error *error)
{
    struct forking forking = {.places.max = 64 * KIB};
    gw_code code = options_read(&forking.options, sizeof forking.options, options, error);
    if (!code)
        code = run(&forking, client, error);
    if (directory)
        *directory = code ? NULL : buf_take(&forking.directory);
    buf_free(&forking.directory);
    buf_free(&forking.places);
    timeline_free(&forking.timeline);
    return code;
}
