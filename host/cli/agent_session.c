/* Commands on a session that exists: `approve`, `interrupt`, and those that take one for a job. */
#include <stdlib.h>
#include <string.h>

#include "host/cli/agent_drive.h"

bool is_session(gw_client *client, const char *name)
{
    gw_session_list *list;
    bool found = false;
    if (strchr(name, '.') || gw_sessions(client, &list, NULL) != GW_OK)
        return false;
    for (size_t i = 0; i < list->count; i++)
        found |= strcmp(list->sessions[i]->name, name) == 0;
    gw_session_list_free(list);
    return found;
}

/* NULL with cli->error set. */
static gw_agent *observe(struct cli *cli, gw_client *client, const char *name, gw_since since,
                         uint64_t flags)
{
    const gw_agent_options options = {
        .size = sizeof options, .session = name, .since = since, .flags = GW_AGENT_OBSERVE | flags};
    gw_agent *agent;
    gw_agent_open(client, &options, &agent, &cli->error);
    return agent;
}

static struct agent_view view_for(const struct cli *cli, enum view_style style)
{
    return (struct agent_view){.style = cli_has(cli, "json") ? VIEW_JSON : style,
                               .verbose = cli_has(cli, "verbose")};
}

/* ---- In the place of a job ---- */

int session_attach(struct cli *cli, gw_client *client, const char *name)
{
    const gw_agent_options options = {.size = sizeof options,
                                      .session = name,
                                      .since = GW_SINCE_TURN,
                                      .flags = GW_AGENT_EXISTING};
    struct drive drive;
    cli_catch_signals(cli);
    if (!drive_open(&drive, cli, client, cli->args[0], &options))
        return cli_report(cli);
    int code = drive_follow(&drive);
    drive_close(&drive);
    return code;
}

int session_logs(struct cli *cli, gw_client *client, const char *name, bool follow)
{
    gw_agent *agent = observe(cli, client, name, GW_SINCE_START, follow ? 0 : GW_AGENT_NO_FOLLOW);
    if (!agent)
        return cli_report(cli);
    struct agent_view view = view_for(cli, VIEW_TRANSCRIPT);
    const gw_event *event;
    gw_code code;
    do
        code = gw_agent_next(agent, &event, GW_FOREVER, &cli->error);
    while (code == GW_OK && agent_view_show(&view, event));
    agent_view_break(&view);
    gw_agent_close(agent);
    return code == GW_END ? 0 : code == GW_OK ? EXIT_GANGWAY : cli_report(cli);
}

static gw_decision tell_pending(void *cli, const gw_event *request)
{
    say_pending(((struct cli *)cli)->args[0], request);
    return GW_LEAVE_PENDING;
}

/* GW_END if there is no turn. */
static gw_code await_end(gw_agent *agent, const gw_event **end, gw_error *error)
{
    for (;;) {
        gw_code code = gw_agent_next(agent, end, 0, error);
        if (code == GW_AGAIN) {
            const gw_agent_status *status = gw_agent_describe(agent);
            if (!status->behind && status->state != GW_AGENT_WORKING)
                return GW_END;
            code = gw_agent_next(agent, end, SECOND_MS, error);
        }
        if (code == GW_OK ? (*end)->type == GW_EVENT_TURN_END : code != GW_AGAIN)
            return code;
    }
}

int session_wait(struct cli *cli, gw_client *client, const char *name)
{
    const gw_agent_options options = {.size = sizeof options,
                                      .session = name,
                                      .since = GW_SINCE_TURN,
                                      .approver = tell_pending,
                                      .approver_user = cli,
                                      .flags = GW_AGENT_OBSERVE};
    struct agent_view view = view_for(cli, VIEW_ANSWER);
    gw_agent *agent;
    const gw_event *end = NULL;
    gw_code code = gw_agent_open(client, &options, &agent, &cli->error);
    if (code == GW_OK)
        code = await_end(agent, &end, &cli->error);
    int status = code == GW_END  ? cli_fail("the session %s has no turn to wait for", name)
                 : code != GW_OK ? cli_report(cli)
                 : agent_view_show(&view, end) ? turn_exit_code(end)
                                               : EXIT_GANGWAY;
    gw_agent_close(agent);
    return status;
}

static gw_code forget(gw_client *client, const char *name, gw_error *error)
{
    gw_job_list *list;
    gw_code code = gw_jobs(client, NULL, &list, error);
    size_t len = strlen(name);
    for (size_t i = 0; code == GW_OK && i < list->count; i++) {
        const char *id = list->jobs[i]->id, *meta = list->jobs[i]->meta;
        if (strncmp(id, name, len) == 0 && id[len] == '.' && meta && strstr(meta, "agent_format"))
            code = gw_job_remove(gw_client_view(client), id, error);
    }
    gw_job_list_free(list);
    return code;
}

int session_kill(struct cli *cli, gw_client *client, const char *name, const char *signal)
{
    gw_agent *agent = observe(cli, client, name, GW_SINCE_NOW, 0);
    if (!agent)
        return cli_report(cli);
    gw_view *view = gw_client_view(client);
    const char *job = gw_agent_describe(agent)->job;
    uint64_t grace_ms = cli_number(cli, "grace", 0);
    gw_code code = signal     ? gw_job_signal(view, job, signal, &cli->error)
                   : grace_ms ? gw_job_stop(view, job, grace_ms, &cli->error)
                              : gw_agent_stop(agent, &cli->error);
    gw_agent_close(agent);
    if (code == GW_OK && cli_has(cli, "remove"))
        code = forget(client, name, &cli->error);
    return code == GW_OK ? 0 : cli_report(cli);
}

/* ---- interrupt ---- */

int interrupt_command(struct cli *cli)
{
    gw_client *client = cli_connect(cli, cli->args[0]);
    gw_agent *agent = client ? observe(cli, client, cli->args[1], GW_SINCE_NOW, 0) : NULL;
    if (!agent)
        return cli_report(cli);
    const gw_event *end;
    gw_code code = gw_agent_interrupt(agent, &cli->error);
    if (code == GW_OK)
        code = await_end(agent, &end, &cli->error);
    if (code == GW_END)
        cli_say("the session %s has no turn running", gw_agent_describe(agent)->session);
    gw_agent_close(agent);
    return code == GW_OK || code == GW_END ? 0 : cli_report(cli);
}

/* ---- approve ---- */

static void list_request(struct buf *json, const gw_event *request)
{
    if (!json) {
        print_plain(stdout, request->id);
        fputs("  ", stdout);
        print_call(stdout, request);
        fputc('\n', stdout);
        return;
    }
    char *text = gw_event_json(request);
    json->failed |= !text;
    json_put_source(json, NULL, text, text ? strlen(text) : 0);
    free(text);
}

static bool list_session(struct cli *cli, gw_client *client, const char *name, struct buf *json,
                         size_t *count)
{
    gw_agent *agent = observe(cli, client, name, GW_SINCE_NOW, 0);
    if (!agent)
        return false;
    for (const gw_event *const *request = gw_agent_describe(agent)->requests; *request; request++) {
        if ((*request)->type == GW_EVENT_APPROVAL_REQUEST) {
            list_request(json, *request);
            ++*count;
        }
    }
    gw_agent_close(agent);
    return true;
}

static int list_pending(struct cli *cli, gw_client *client)
{
    gw_session_list *list;
    if (gw_sessions(client, &list, &cli->error) != GW_OK)
        return cli_report(cli);
    struct buf array = {0}, *json = cli_has(cli, "json") ? &array : NULL;
    size_t count = 0;
    bool listed = true;
    json_open_array(&array, NULL);
    for (size_t i = 0; i < list->count && listed; i++) {
        if (list->sessions[i]->running)
            listed = list_session(cli, client, list->sessions[i]->name, json, &count);
    }
    json_close_array(&array);
    int code = !listed ? cli_report(cli) : json && !print_json_line(json) ? EXIT_GANGWAY : 0;
    if (listed && !json && count == 0)
        cli_say("no approval is pending");
    buf_free(&array);
    gw_session_list_free(list);
    return code;
}

static int answer(struct cli *cli, gw_client *client, const char *id, bool allow)
{
    char session[64];
    snprintf(session, sizeof session, "%.*s", (int)strcspn(id, "."), id);
    gw_agent *agent = observe(cli, client, session, GW_SINCE_NOW, 0);
    if (!agent)
        return cli_report(cli);
    gw_code code = allow ? gw_agent_allow(agent, id, NULL, &cli->error)
                         : gw_agent_deny(agent, id, cli_text(cli, "reason"), &cli->error);
    gw_agent_close(agent);
    return code == GW_OK ? 0 : cli_report(cli);
}

int approve_command(struct cli *cli)
{
    const char *id = cli->args[1], *verdict = cli->arg_count > 2 ? cli->args[2] : "";
    bool allow = strcmp(verdict, "allow") == 0;
    if (id && !allow && strcmp(verdict, "deny") != 0)
        return cli_fail("say allow or deny after the id");
    if (id && !strchr(id, ':'))
        return cli_fail("%s is not a request's id; `gangway approve %s` lists them", id,
                        cli->args[0]);
    gw_client *client = cli_connect(cli, cli->args[0]);
    if (!client)
        return cli_report(cli);
    return id ? answer(cli, client, id, allow) : list_pending(cli, client);
}
