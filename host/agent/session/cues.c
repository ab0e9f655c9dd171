/* Has the sandbox take stock of the files as each turn begins and ends, so that no host need be
 * there. For a session that works in a project, it then keeps a snapshot too. */
#include "host/agent/session/agent.h"
#include "host/project/states.h"

bool cues_are_wanted(const gw_agent *agent)
{
    return agent->client->features & FEATURE_CUES &&
           !(agent->settings.options.flags & GW_AGENT_NO_FILES);
}

static void put_cues(struct buf *out, const char *key, const struct cues *cues)
{
    const struct {
        const char *role, *const *texts;
    } roles[] = {{"begin", cues->begin}, {"step", cues->step}, {"end", cues->end}};
    json_open_object(out, key);
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        json_open_array(out, roles[i].role);
        for (size_t j = 0; j < CUES_OF_A_ROLE; j++)
            json_put_text(out, NULL, roles[i].texts[j]);
        json_close_array(out);
    }
    json_close_object(out);
}

static void put_request(const gw_agent *agent, const gw_project *project, struct buf *out)
{
    const struct driver *driver = agent->settings.driver;
    struct buf exclude = {0};
    if (agent->files.at_home)
        add_home_state(&exclude);
    json_open_object(out, "cues");
    put_cues(out, "stdin", &driver->input_cues);
    put_cues(out, "stdout", &driver->output_cues);
    json_put_bytes_text(out, "path", agent->launch.cwd);
    json_put_text(out, "exclude", buf_text(&exclude));
    json_put_bytes_text(out, "state", agent->state_folder);
    if (project)
        states_put_recorder(project, agent->settings.options.session, out);
    json_close_object(out);
    out->failed |= exclude.failed;
    buf_free(&exclude);
}

gw_code cues_prepare(gw_agent *agent, struct buf *request, struct buf *meta, gw_error *error)
{
    const char *given = agent->settings.options.cwd;
    gw_view *view = gw_client_view(agent->client);
    gw_project *project = NULL;
    struct buf below = {0};
    gw_code code = given ? project_around(view, given, &project, &below, error) : GW_OK;
    if (code == GW_OK && !project)
        code = project_around(view, agent->launch.cwd, &project, &below, error);
    if (code == GW_OK && cues_are_wanted(agent)) {
        put_request(agent, project, request);
        json_put_bool(meta, "cues", true);
    }
    if (project) {
        json_put_bytes_text(meta, "project", gw_project_directory(project));
        json_put_bytes_text(meta, "below", buf_text(&below));
    }
    gw_project_close(project);
    buf_free(&below);
    return code;
}
