#include "stage.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gw_error error;
const char *program;
gw_loop *loop;
gw_provider *provider;
gw_sandbox *sandbox;
gw_client *client;
gw_view *view;
gw_agent *agent;
gw_project *project;
gw_job *job;
gw_reader *reader;
gw_writer *writer;
gw_watch *watch;
gw_listing *listing;
gw_forward *forward;
pid_t bridge;

enum callback place = NOWHERE;
void (*action)(void);
unsigned actions, tool_runs, refused_closes;

void check(bool holds, const char *what, const char *file, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: %s\nlast error: %s: %s\n", file, line, what,
                  gw_code_name(error.code), error.message);
    if (bridge)
        kill(bridge, SIGCONT);
    _Exit(1);
}

/* ---- The callbacks ---- */

/* The log's acts on every line, and the others once. */
static void act(enum callback here)
{
    static bool is_acting;
    if (here != place || is_acting || (actions && here != IN_LOG))
        return;
    is_acting = true;
    actions++;
    action();
    is_acting = false;
}

static void on_log(void *user, gw_log_level level, const char *message)
{
    (void)user;
    refused_closes += level == GW_LOG_WARNING && strstr(message, "nothing was closed");
    act(IN_LOG);
}

static void on_tool(void *user, gw_view *given, const char *input, gw_tool_call *call)
{
    (void)user, (void)given;
    tool_runs++;
    act(IN_TOOL);
    CHECK(strcmp(input, "{}") == 0);
    gw_tool_reply(call, "five", false);
}

static gw_decision on_approval(void *user, const gw_event *request)
{
    (void)user;
    act(IN_APPROVER);
    CHECK(strcmp(request->name, "Bash") == 0);
    return GW_ALLOW;
}

static void on_change(void *user, const gw_change *change)
{
    (void)change;
    act(*(enum callback *)user);
}

static void on_progress(void *user, const gw_progress *progress)
{
    (void)user, (void)progress;
    act(IN_PROGRESS);
}

static bool on_patch(void *user, const void *data, size_t len)
{
    (void)data, (void)len;
    act(*(enum callback *)user);
    return true;
}

static void on_commit(void *user, const gw_commit *commit)
{
    (void)user;
    act(IN_COMMIT);
    CHECK(*commit->id && *commit->subject);
}

/* ---- One handle of each kind ---- */

static void find_bridge(void)
{
    gw_output *output;
    const char *line = "read -r _ _ _ grandparent _ </proc/$PPID/stat; echo $grandparent";
    OK(gw_run(view, OPTIONS(gw_job_options, .shell = line), NULL, 0, &output, &error));
    bridge = (pid_t)strtol(output->out, NULL, 10);
    gw_output_free(output);
    CHECK(bridge > 1);
}

gw_code open_agent(uint64_t flags, gw_agent **opened)
{
    const gw_tool *tools[] = {OPTIONS(gw_tool, .name = "add", .run = on_tool), NULL};
    return gw_agent_open(client,
                         OPTIONS(gw_agent_options, .session = "claude", .program = program,
                                 .tools = tools, .approver = flags ? NULL : on_approval,
                                 .flags = GW_AGENT_OWN_LOGIN | flags),
                         opened, &error);
}

void open_all(uint64_t give_up_ms)
{
    OK(gw_loop_new(OPTIONS(gw_loop_options, .log = on_log, .log_level = GW_LOG_TRACE), &loop,
                   &error));
    OK(gw_provider_new(loop, OPTIONS(gw_provider_options, .give_up_ms = give_up_ms), &provider,
                       &error));
    OK(gw_sandbox_create(provider,
                         OPTIONS(gw_sandbox_options, .name = "box", .kind = GW_SANDBOX_LOCAL,
                                 .flags = GW_SANDBOX_TEMPORARY),
                         &sandbox, &error));
    OK(gw_sandbox_client(sandbox, &client, &error));
    view = gw_client_view(client);
    find_bridge();
    OK(gw_push(view, "app", NULL, NULL, &project, &error));
    OK(gw_file_write(view, "app/new", NULL, "new\n", 4, &error));
    OK(gw_spawn(view, OPTIONS(gw_job_options, .id = "cat", .shell = "cat", .flags = GW_JOB_STDIN),
                &job, &error));
    OK(gw_reader_open(view, "app/new", NULL, &reader, &error));
    OK(gw_writer_open(view, "written", NULL, &writer, &error));
    OK(gw_watch_open(view, "app", NULL, &watch, &error));
    OK(gw_listing_open(view, "app", &listing, &error));
    OK(gw_forward_open(client, OPTIONS(gw_forward_options, .remote_port = 9), &forward, &error));
    OK(open_agent(0, &agent));
}

void make_history(void)
{
    gw_project *lab;
    gw_agent *past;
    const gw_event *end;
    OK(gw_push(view, "app", "lab", NULL, &lab, &error));
    gw_project_close(lab);
    OK(gw_agent_open(client,
                     OPTIONS(gw_agent_options, .session = "past", .program = program, .cwd = "lab",
                             .flags = GW_AGENT_OWN_LOGIN),
                     &past, &error));
    OK(gw_agent_ask(past, "shell echo new >old", &end, &error));
    gw_agent_close(past);
}

void close_small_handles(void)
{
    gw_job_close(job);
    gw_reader_close(reader);
    gw_writer_close(writer);
    gw_watch_close(watch);
    gw_listing_close(listing);
    gw_forward_close(forward);
}

void close_all(void)
{
    place = NOWHERE;
    close_small_handles();
    gw_agent_close(agent);
    gw_project_close(project);
    gw_sandbox_close(sandbox);
    gw_provider_free(provider);
    gw_loop_free(loop);
}

gw_code until(gw_event_type type, const gw_event **event)
{
    gw_code code;
    while ((code = gw_agent_next(agent, event, GW_FOREVER, &error)) == GW_OK)
        if ((*event)->type == type)
            break;
    return code;
}

void expect_answer(const char *text)
{
    const gw_event *end;
    OK(until(GW_EVENT_TURN_END, &end));
    CHECK(strcmp(end->text, text) == 0);
}

static gw_code call_outside(enum callback where)
{
    const gw_event *end;
    switch (where) {
    case IN_CHANGE:
        return gw_pull(project, "app",
                       OPTIONS(gw_copy_options, .on_change = on_change, .on_progress = on_progress,
                               .user = &where, .flags = GW_COPY_DRY_RUN),
                       &error);
    case IN_PROGRESS:
        return gw_download(view, "app/new", "got",
                           OPTIONS(gw_copy_options, .on_progress = on_progress), &error);
    case IN_SINK:
        return gw_diff(project, on_patch, &where, &error);
    case IN_COMMIT:
        return gw_pull_branch(
            project, "app", "outer",
            OPTIONS(gw_branch_options, .on_commit = on_commit, .flags = GW_BRANCH_DRY_RUN), &error);
    case IN_TURN_SINK:
        return gw_turn_diff(client, "past", 1, on_patch, &where, &error);
    case IN_UNDO:
        return gw_undo(client,
                       OPTIONS(gw_undo_options, .session = "past", .on_change = on_change,
                               .user = &where, .flags = GW_UNDO_FILES_ONLY),
                       NULL, &error);
    default:
        return gw_agent_ask(agent, where == IN_APPROVER ? "ask" : "call", &end, &error);
    }
}

gw_code call_back(enum callback where, void (*what)(void))
{
    place = where;
    action = what;
    gw_code code = call_outside(where);
    CHECK(actions > 0);
    return code;
}
