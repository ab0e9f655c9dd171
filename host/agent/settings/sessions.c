#include "host/agent/settings/sessions.h"

#include <stdlib.h>
#include <string.h>

#include "host/agent/decode/meaning.h"
#include "host/core/error.h"

struct json parse_meta(struct json_doc *doc, const gw_job_info *info)
{
    const char *meta = info->meta ? info->meta : "";
    return json_parse(doc, meta, strlen(meta), JSON_DEPTH_MAX);
}

static bool read_job(struct session_job *job, const gw_job_info *info, struct json meta)
{
    const char *session = json_text_or(json_get(meta, "session"), "");
    size_t len = strlen(session);
    if (!is_plain_name(session, SESSION_NAME_MAX) || !starts_with(info->id, session) ||
        info->id[len] != '.')
        return false;
    memcpy(job->session, session, len + 1);
    job->info = info;
    job->driver = driver_of_meta(meta);
    job->is_wrapped = wrapping_of_meta(meta) != NOT_WRAPPED;
    job->number = strtoull(info->id + len + 1, NULL, 10);
    return job->driver && job->number;
}

gw_code session_index_load(struct session_index *index, gw_client *client, gw_error *error)
{
    gw_job_list *all = NULL;
    *index = (struct session_index){0};
    gw_code code = gw_jobs(client, NULL, &all, error);
    return code == GW_OK ? session_index_make(index, all, error) : code;
}

gw_code session_index_make(struct session_index *index, gw_job_list *all, gw_error *error)
{
    *index = (struct session_index){.all = all};
    index->jobs = calloc(index->all->count + 1, sizeof *index->jobs);
    if (!index->jobs)
        return fail_no_memory(error);
    struct json_doc doc = {0};
    for (size_t i = 0; i < index->all->count; i++) {
        const gw_job_info *info = index->all->jobs[i];
        struct session_job job;
        struct json meta = parse_meta(&doc, info);
        if (!read_job(&job, info, meta))
            continue;
        job.project = string_list_add(&index->projects, json_bytes_text(json_get(meta, "project")));
        index->jobs[index->count++] = job;
    }
    json_doc_free(&doc);
    return index->projects.failed ? fail_no_memory(error) : GW_OK;
}

void session_index_free(struct session_index *index)
{
    gw_job_list_free(index->all);
    free(index->jobs);
    string_list_free(&index->projects);
}

const struct session_job *session_job_after(const struct session_index *index, const char *session,
                                            uint64_t number)
{
    const struct session_job *next = NULL;
    for (const struct session_job *job = index->jobs; job < index->jobs + index->count; job++) {
        if (job->number > number && (!next || job->number < next->number) &&
            strcmp(job->session, session) == 0)
            next = job;
    }
    return next;
}

static bool is_last(const struct session_index *index, const struct session_job *job)
{
    return !session_job_after(index, job->session, job->number);
}

static gw_code choose_named(const struct session_index *index, const char *name, const char *agent,
                            const struct session_job **last, gw_error *error)
{
    for (const struct session_job *job = index->jobs; job < index->jobs + index->count; job++) {
        if (strcmp(job->session, name) == 0 && (!*last || job->number > (*last)->number))
            *last = job;
    }
    if (*last && agent && strcmp((*last)->driver->name, agent) != 0)
        return fail(error, GW_ERR_CONFLICT,
                    "the session %s is with %s, not %s: name another with gw_agent_options.session",
                    name, (*last)->driver->name, agent);
    return GW_OK;
}

/* Each run of a wrapper is a session, so those are no candidates. The latest is only a fallback,
 * for a caller that will not begin a new one. */
static gw_code choose_only(const struct session_index *index, const gw_agent_options *options,
                           const struct session_job **last, gw_error *error)
{
    const char *agent = options->agent;
    bool must_exist = options->flags & (GW_AGENT_EXISTING | GW_AGENT_OBSERVE);
    struct buf names = {0};
    size_t count = 0;
    for (const struct session_job *job = index->jobs; job < index->jobs + index->count; job++) {
        if ((agent && strcmp(job->driver->name, agent) != 0) || !is_last(index, job))
            continue;
        if (job->is_wrapped) {
            *last = must_exist && count == 0 ? job : *last;
            continue;
        }
        buf_printf(&names, "%s%s", count++ ? ", " : "", job->session);
        *last = job;
    }
    gw_code code = GW_OK;
    if (count > 1)
        code = fail(error, GW_ERR_CONFLICT, "there are several sessions, so name one: %s",
                    buf_text(&names));
    buf_free(&names);
    return code;
}

gw_code session_index_choose(const struct session_index *index, const gw_agent_options *options,
                             const struct session_job **last, gw_error *error)
{
    *last = NULL;
    const char *name = options->session;
    gw_code code = name ? GW_OK : choose_only(index, options, last, error);
    if (code == GW_OK && !*last && (name || options->agent))
        code = choose_named(index, name ? name : options->agent, options->agent, last, error);
    if (code == GW_OK && *last && (*last)->is_wrapped && !(*last)->info->result &&
        !(options->flags & GW_AGENT_OBSERVE))
        return fail(error, GW_ERR_CONFLICT,
                    "another program drives the session %s through a wrapper: wait until it ends",
                    (*last)->session);
    if (code != GW_OK || *last || !(options->flags & (GW_AGENT_EXISTING | GW_AGENT_OBSERVE)))
        return code;
    if (name)
        return fail(error, GW_ERR_NOT_FOUND, "there is no session %s in this sandbox", name);
    return fail(error, GW_ERR_NOT_FOUND, "there is no agent session in this sandbox");
}

/* ---- The public list ---- */

struct session_list {
    gw_session_list list;
    struct session_index index;
    gw_session_info *infos;
    const gw_session_info **pointers;
};

static gw_code fill_list(struct session_list *made, gw_error *error)
{
    const struct session_index *index = &made->index;
    made->infos = calloc(index->count + 1, sizeof *made->infos);
    made->pointers = calloc(index->count + 1, sizeof(const gw_session_info *));
    if (!made->infos || !made->pointers)
        return fail_no_memory(error);
    for (size_t i = 0; i < index->count; i++) {
        const struct session_job *job = &index->jobs[i];
        if (!is_last(index, job))
            continue;
        gw_session_info *info = &made->infos[made->list.count];
        *info = (gw_session_info){.name = job->session,
                                  .agent = job->driver->name,
                                  .job = job->info->id,
                                  .running = !job->info->result,
                                  .project = job->project};
        made->pointers[made->list.count++] = info;
    }
    made->list.sessions = made->pointers;
    return GW_OK;
}

gw_code gw_sessions(gw_client *client, gw_session_list **list, gw_error *error)
{
    *list = NULL;
    struct session_list *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    gw_code code = session_index_load(&made->index, client, error);
    if (code == GW_OK)
        code = fill_list(made, error);
    if (code == GW_OK)
        *list = &made->list;
    else
        gw_session_list_free(&made->list);
    return code;
}

void gw_session_list_free(gw_session_list *list)
{
    if (!list)
        return;
    struct session_list *made = CONTAINER_OF(list, struct session_list, list);
    session_index_free(&made->index);
    free(made->infos);
    free(made->pointers);
    free(made);
}
