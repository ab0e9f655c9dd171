#include "host/debug/diffs/diffs.h"

#include <errno.h>
#include <string.h>

#include "host/debug/diffs/abridge.h"
#include "host/history/timeline.h"
#include "host/project/snapshot.h"
#include "protocol/disk/disk.h"

#define DIFF_VERSION 1

/* Unlike a patch that is to be applied, this finds renames, and has no binary content. */
static const char compare_script[] = GIT_PREAMBLE "git diff-tree -p -M \"$1\" \"$2\" --\n";

gw_code diffs_begin(struct diffs *diffs, const gw_diffs_options *options, gw_error *error)
{
    *diffs = (struct diffs){0};
    gw_code code = options_read(&diffs->options, sizeof diffs->options, options, error);
    return code ? code : gw_masker_new(diffs->options.secrets, &diffs->masker, error);
}

gw_code diffs_end(struct diffs *diffs, gw_code code, char **lines, gw_error *error)
{
    *lines = NULL;
    if (!code && !(buf_add_text(&diffs->lines, "") && (*lines = buf_take(&diffs->lines))))
        code = fail_no_memory(error);
    gw_masker_free(diffs->masker);
    buf_free(&diffs->lines);
    return code;
}

/* ---- Lines ---- */

static void mask_since(struct diffs *diffs, size_t start)
{
    if (!diffs->lines.failed)
        gw_masker_apply(diffs->masker, diffs->lines.data + start, diffs->lines.len - start);
}

/* The commas that json_put_*() places would reach across lines, so each starts as plain text. */
static void begin_line(struct diffs *diffs, const char *session, const struct step *step)
{
    struct buf *out = &diffs->lines;
    size_t start = out->len;
    buf_add_char(out, '{');
    json_put_u64(out, "version", DIFF_VERSION);
    json_put_text(out, "session", session);
    if (step) {
        json_put_text(out, "job", step->job);
        json_put_u64(out, "turn", step->turn.number);
    }
    if (step && step->turn.overlaps)
        json_put_bool(out, "overlaps", true);
    mask_since(diffs, start);
}

static void end_line(struct diffs *diffs, const char *problem)
{
    size_t start = diffs->lines.len;
    json_put_text(&diffs->lines, "problem", problem);
    buf_add_text(&diffs->lines, "}\n");
    mask_since(diffs, start);
}

void diffs_add_problem(struct diffs *diffs, const char *session, const char *problem)
{
    begin_line(diffs, session, NULL);
    end_line(diffs, problem);
}

void diffs_add_stored(struct diffs *diffs, const char *name, const char *line, size_t len)
{
    struct json_doc doc = {0};
    struct json diff = json_parse(&doc, line, len, JSON_DEPTH_MAX);
    uint64_t turn = json_u64_or(json_get(diff, "turn"), 0), wanted = diffs->options.turn;
    bool is_named = !name || !turn || json_is(json_get(diff, "session"), name) ||
                    json_is(json_get(diff, "job"), name);
    size_t start = diffs->lines.len;
    if (json_u64_or(json_get(diff, "version"), 0) == DIFF_VERSION && is_named &&
        (!turn || !wanted || turn == wanted) && start <= 2 * DIFFS_MAX) {
        struct buf text = {0};
        json_put_value(&text, NULL, diff);
        buf_printf(&diffs->lines, "%s\n", buf_text(&text));
        diffs->lines.failed |= text.failed;
        buf_free(&text);
        mask_since(diffs, start);
    }
    diffs->lines.failed |= doc.error == json_no_memory;
    json_doc_free(&doc);
}

/* ---- From a sandbox ---- */

struct reading {
    struct diffs *diffs;
    gw_client *client;
    const struct string_list *jobs;
    struct timeline timeline;
    gw_project *project; /* of the last turn that was compared */
};

/* After a restart of the bridge, another try gets the diff. */
static bool is_fatal(gw_code code)
{
    return code == GW_ERR_CANCELLED || code == GW_ERR_NO_MEMORY || code == GW_ERR_OUTCOME_UNKNOWN;
}

static bool is_listed(const struct string_list *list, const char *text)
{
    for (size_t i = 0; text && i < list->count; i++)
        if (strcmp(string_list_items(list)[i], text) == 0)
            return true;
    return false;
}

static gw_code enter_project(struct reading *reading, const char *directory, gw_error *error)
{
    if (reading->project && strcmp(gw_project_directory(reading->project), directory) == 0)
        return GW_OK;
    gw_project_close(reading->project);
    return project_open_header(gw_client_view(reading->client), directory, &reading->project,
                               error);
}

static gw_code compare(struct reading *reading, const struct step *step, struct abridger *abridger,
                       gw_error *error)
{
    char old[OBJECT_ID_SIZE], fresh[OBJECT_ID_SIZE];
    state_tree(step->before.state, old);
    state_tree(step->after.state, fresh);
    if (strcmp(old, fresh) == 0)
        return GW_OK;
    const struct git_run run = {
        compare_script, {old, fresh}, .sink = abridge_more, .user = abridger};
    gw_code code = enter_project(reading, step->after.project, error);
    if (!code)
        code = git_run(reading->project, &run, error);
    if (abridger->out->failed)
        return fail_no_memory(error);
    return abridge_has_enough(abridger) ? GW_OK : code;
}

static gw_code add_turn(struct reading *reading, const struct step *step, gw_error *error)
{
    struct diffs *diffs = reading->diffs;
    struct abridger abridger;
    gw_error problem;
    begin_line(diffs, reading->timeline.last->session, step);
    abridge_begin(&abridger, diffs->masker, &diffs->lines);
    gw_code code = require_snapshots(&reading->timeline, step->turn.number, &step, &problem);
    if (!code)
        code = compare(reading, step, &abridger, &problem);
    abridge_end(&abridger);
    if (code)
        buf_truncate(&diffs->lines, abridger.start);
    end_line(diffs, code ? problem.message : NULL);
    return is_fatal(code) ? fail_as(error, &problem) : GW_OK;
}

/* The latest come first, so that they are the ones that there is room for. */
static gw_code add_turns(struct reading *reading, gw_error *error)
{
    const struct timeline *timeline = &reading->timeline;
    uint64_t wanted = reading->diffs->options.turn;
    if (!timeline->last->project)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "the session works outside any pushed project, so it has no snapshots");
    gw_code code = require_history(timeline, error);
    for (size_t i = step_count(timeline); !code && i-- > 0;) {
        const struct step *step = step_at(timeline, i);
        if (step->kind != STEP_TURN || (wanted && step->turn.number != wanted) ||
            !is_listed(reading->jobs, step->job))
            continue;
        if (reading->diffs->lines.len > DIFFS_MAX)
            return fail(error, GW_ERR_LIMIT, "later turns took all of the %zu MiB that diffs get",
                        DIFFS_MAX / MIB);
        code = add_turn(reading, step, error);
    }
    return code;
}

static gw_code read_session(struct reading *reading, const char *session, gw_error *error)
{
    if (gw_client_scope(reading->client) != GW_SCOPE_OWNER)
        return fail(error, GW_ERR_FORBIDDEN,
                    "a diff takes an owner's token, since it runs git in the sandbox");
    gw_code code = timeline_load(&reading->timeline, reading->client, session, error);
    return code ? code : add_turns(reading, error);
}

static gw_code add_session(struct reading reading, const char *session, gw_error *error)
{
    gw_error problem;
    gw_code code = read_session(&reading, session, &problem);
    diffs_add_problem(reading.diffs, session,
                      code ? problem.message : "the session's journals did not have this turn");
    gw_project_close(reading.project);
    timeline_free(&reading.timeline);
    return is_fatal(code) ? fail_as(error, &problem) : GW_OK;
}

static gw_code add_sessions(struct diffs *diffs, gw_client *client,
                            const struct session_index *index, const struct string_list *jobs,
                            gw_error *error)
{
    struct string_list done = {0};
    gw_code code = GW_OK;
    for (size_t i = index->count; !code && i-- > 0;) {
        const struct session_job *job = &index->jobs[i];
        if (!is_listed(jobs, job->info->id) || is_listed(&done, job->session))
            continue;
        code = string_list_add(&done, job->session)
                   ? add_session((struct reading){diffs, client, .jobs = jobs}, job->session, error)
                   : fail_no_memory(error);
    }
    string_list_free(&done);
    return code;
}

gw_code diffs_add_jobs(struct diffs *diffs, gw_client *client, const struct string_list *jobs,
                       gw_error *error)
{
    struct session_index index = {0};
    gw_error problem;
    gw_code code = session_index_load(&index, client, &problem);
    if (code)
        diffs_add_problem(diffs, NULL, problem.message);
    else
        code = add_sessions(diffs, client, &index, jobs, &problem);
    session_index_free(&index);
    return is_fatal(code) ? fail_as(error, &problem) : GW_OK;
}

gw_code gw_diffs(gw_client *client, const char *name, const gw_diffs_options *options, char **lines,
                 gw_error *error)
{
    struct diffs diffs;
    struct session_index index = {0};
    struct string_list jobs = {0};
    gw_code code = diffs_begin(&diffs, options, error);
    if (!code)
        code = session_index_load(&index, client, error);
    for (size_t i = 0; !code && i < index.count; i++) {
        const struct session_job *job = &index.jobs[i];
        if (!name || strcmp(job->session, name) == 0 || strcmp(job->info->id, name) == 0)
            code = string_list_add(&jobs, job->info->id) ? GW_OK : fail_no_memory(error);
    }
    if (!code)
        code = add_sessions(&diffs, client, &index, &jobs, error);
    string_list_free(&jobs);
    session_index_free(&index);
    return diffs_end(&diffs, code, lines, error);
}

/* ---- From a patch ---- */

static gw_code add_patch(struct diffs *diffs, int fd, const char *path, gw_error *error)
{
    struct abridger abridger;
    char piece[16 * KIB];
    ssize_t got;
    begin_line(diffs, NULL, NULL);
    abridge_begin(&abridger, diffs->masker, &diffs->lines);
    do
        got = read_some(fd, piece, sizeof piece);
    while (got > 0 && abridge_more(&abridger, piece, (size_t)got));
    gw_code code = got < 0 ? fail_errno(error, errno, "cannot read %s", path) : GW_OK;
    abridge_end(&abridger);
    end_line(diffs, NULL);
    return code;
}

gw_code gw_patch_diff(const char *path, const gw_diffs_options *options, char **line,
                      gw_error *error)
{
    struct diffs diffs;
    struct stat status;
    struct fault fault;
    int fd = -1;
    gw_code code = diffs_begin(&diffs, options, error);
    if (!code && (fd = open_regular(path, &status, &fault)) < 0)
        code = fail_with_fault(error, &fault);
    if (!code)
        code = add_patch(&diffs, fd, path, error);
    close_fd(&fd);
    return diffs_end(&diffs, code, line, error);
}
