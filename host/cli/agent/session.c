#include "host/cli/agent/session.h"

#include <stdlib.h>
#include <string.h>

#include "host/cli/agent/drive.h"
#include "host/cli/box/box.h"

uint64_t flags_of_sandbox(struct cli *cli)
{
    if (!cli_sandbox(cli))
        return 0;
    const gw_sandbox_info *info = gw_sandbox_describe(cli_sandbox(cli));
    return (info->isolated ? GW_AGENT_ISOLATED : 0) | (info->restricted ? GW_AGENT_OFFLINE : 0);
}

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
                                      .flags = GW_AGENT_EXISTING | flags_of_sandbox(cli)};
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
    int status = code == GW_END ? 0 : code == GW_OK ? stdout_failure() : cli_report(cli);
    agent_view_break(&view);
    gw_agent_close(agent);
    return status;
}

static gw_decision tell_pending(void *cli, const gw_event *request)
{
    say_pending(((struct cli *)cli)->args[0], request);
    return GW_LEAVE_PENDING;
}

#define JOURNAL_LOOK_S 5

enum key_state { KEY_HELD, KEY_MISSING, KEY_NOT_ON_HOST };

static enum key_state key_state_of(const gw_job_info *job)
{
    struct json_doc doc = {0};
    struct json described = json_parse(&doc, job->json, strlen(job->json), JSON_DEPTH_MAX);
    bool is_on_host = json_is(json_get(json_get(described, "meta"), "key"), "host");
    bool has_host = json_is_true(json_get(described, "consumer_connected"));
    json_doc_free(&doc);
    return !is_on_host ? KEY_NOT_ON_HOST : has_host ? KEY_HELD : KEY_MISSING;
}

/* Says when a turn comes to stand still, because its key stays on a host and there is none. */
static gw_code watch_key(struct cli *cli, gw_client *client, gw_agent *agent, enum key_state *state)
{
    const gw_agent_status *status = gw_agent_describe(agent);
    if (*state == KEY_NOT_ON_HOST || status->state != GW_AGENT_WORKING)
        return GW_OK;
    gw_job_list *list;
    gw_code code = gw_jobs(client, status->job, &list, &cli->error);
    enum key_state now = code == GW_OK ? key_state_of(list->jobs[0]) : *state;
    if (now == KEY_MISSING && *state != KEY_MISSING)
        cli_say(
            "no controller holds the key, so the turn cannot reach the model; to go on: gangway "
            "attach %s %s",
            cli->args[0], status->session);
    *state = now;
    gw_job_list_free(list);
    return code == GW_ERR_CANCELLED ? code : GW_OK;
}

/* Says, once, when a turn stands still because its journal can take no more. */
static gw_code watch_journal(struct cli *cli, gw_client *client, gw_agent *agent, bool *is_told)
{
    gw_job_list *list;
    gw_code code = gw_jobs(client, gw_agent_describe(agent)->job, &list, &cli->error);
    if (code)
        return code == GW_ERR_CANCELLED ? code : GW_OK;
    *is_told = list->jobs[0]->advice != NULL;
    if (*is_told)
        cli_say("the turn is blocked: %s", list->jobs[0]->advice);
    gw_job_list_free(list);
    return GW_OK;
}

/* GW_END if there is no turn, and GW_AGAIN after each quiet second. */
static gw_code await_end(gw_agent *agent, struct agent_view *view, const gw_event **end,
                         gw_error *error)
{
    for (;;) {
        gw_code code = gw_agent_next(agent, end, 0, error);
        if (code == GW_AGAIN) {
            const gw_agent_status *status = gw_agent_describe(agent);
            if (!status->behind && status->state != GW_AGENT_WORKING)
                return GW_END;
            code = gw_agent_next(agent, end, SECOND_MS, error);
        }
        if (code != GW_OK || (*end)->type == GW_EVENT_TURN_END)
            return code;
        if (view && view->style == VIEW_ANSWER)
            agent_view_show(view, *end); /* which shows warnings */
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
    enum key_state key = KEY_HELD;
    bool is_blocked = false;
    for (unsigned quiet_s = 0;
         code == GW_OK && (code = await_end(agent, &view, &end, &cli->error)) == GW_AGAIN;
         quiet_s++) {
        code = watch_key(cli, client, agent, &key);
        if (code == GW_OK && !is_blocked && quiet_s % JOURNAL_LOOK_S == 0)
            code = watch_journal(cli, client, agent, &is_blocked);
    }
    int status = code == GW_END  ? cli_fail("the session %s has no turn to wait for", name)
                 : code != GW_OK ? cli_report(cli)
                 : agent_view_show(&view, end) ? gw_outcome_exit_code(end->outcome)
                                               : stdout_failure();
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
    for (bool goes_on = code == GW_OK; goes_on; goes_on = code == GW_AGAIN)
        code = await_end(agent, NULL, &end, &cli->error);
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
    if (code == GW_OK)
        code = watch_key(cli, client, agent, &(enum key_state){KEY_HELD});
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
