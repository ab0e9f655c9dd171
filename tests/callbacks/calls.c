/* The table of the library's calls against its callbacks. A new call that takes a handle goes here.
 */
#include <stdlib.h>
#include <string.h>

#include "stage.h"

/* It works from any callback but the log's, which is refused. */
#define WORKS(call)       EXPECT(call, place == IN_LOG ? GW_ERR_INVALID : GW_OK)
#define GIVES(call, code) EXPECT(call, place == IN_LOG ? GW_ERR_INVALID : (code))

static bool is_in_agent(void)
{
    return place == IN_TOOL || place == IN_APPROVER;
}

static void call_on_jobs(void)
{
    const gw_record *record;
    gw_job *other;
    gw_output *output;
    gw_job_list *list;
    WORKS(gw_job_write(job, "a", 1, &error));
    WORKS(gw_job_next(job, &record, GW_FOREVER, &error));
    WORKS(gw_job_send(client, "cat", NULL, "b", 1, &error));
    WORKS(gw_job_note(client, "cat", NULL, "{}", &error));
    WORKS(gw_job_signal(view, "cat", "CONT", &error));
    WORKS(gw_jobs(client, NULL, &list, &error));
    gw_job_list_free(list);
    WORKS(gw_attach(client, "cat", OPTIONS(gw_attach_options, .flags = GW_ATTACH_OBSERVE), &other,
                    &error));
    gw_job_close(other);
    WORKS(gw_run(view, OPTIONS(gw_job_options, .shell = "true"), NULL, 0, &output, &error));
    gw_output_free(output);
    WORKS(gw_spawn(view, OPTIONS(gw_job_options, .id = "nap", .shell = "exec sleep 600"), &other,
                   &error));
    gw_job_abandon(other);
    WORKS(gw_job_wait(client, "nap", &list, &error));
    gw_job_list_free(list);
    WORKS(gw_job_stop(view, "nap", 0, &error));
    WORKS(gw_job_remove(view, "nap", &error));
    gw_job_acknowledge(job);
}

static void call_on_files(void)
{
    gw_file_info *info;
    char *text;
    gw_project *other;
    WORKS(gw_file_mkdir(view, "made", &error));
    WORKS(gw_file_write(view, "made/a", NULL, "a", 1, &error));
    WORKS(gw_file_chmod(view, "made/a", 0600, &error));
    WORKS(gw_file_move(view, "made/a", "made/b", 0, &error));
    WORKS(gw_file_symlink(view, "b", "made/c", &error));
    WORKS(gw_file_stat(view, "made/c", 0, &info, &error));
    gw_file_info_free(info);
    WORKS(gw_file_read(view, "made/c", NULL, &text, NULL, &error));
    free(text);
    WORKS(gw_download(view, "made/b", "b", NULL, &error));
    WORKS(gw_upload(view, "app/old", "made", NULL, &error));
    WORKS(gw_file_remove(view, "made", GW_REMOVE_RECURSIVE, &error));
    WORKS(gw_project_open(view, NULL, &other, &error));
    gw_project_close(other);
    WORKS(gw_diff_save(project, "patch", NULL, &error));
}

static void call_on_branches(void)
{
    WORKS(gw_branch_check(loop, "app", "inner", &error));
    WORKS(gw_pull_branch(project, "app", "inner", NULL, &error));
    OK(gw_project_can_branch(project, &error));
    CHECK(place == IN_LOG || gw_project_branch_commit(project));
}

static bool take_patch(void *user, const void *data, size_t len)
{
    (void)user, (void)data, (void)len;
    return true;
}

static void call_on_history(void)
{
    gw_turn_list *turns;
    char *directory;
    WORKS(gw_turns(client, "past", &turns, &error));
    gw_turn_list_free(turns);
    WORKS(gw_turn_diff(client, "past", 1, take_patch, NULL, &error));
    WORKS(gw_turn_diff_save(client, "past", 1, "patch", NULL, &error));
    WORKS(gw_fork(client,
                  OPTIONS(gw_fork_options, .session = "past", .name = "other", .flags = GW_FORK_AT),
                  &directory, &error));
    free(directory);
    WORKS(gw_undo(client, OPTIONS(gw_undo_options, .session = "past", .target = GW_UNDO_TO_TURN),
                  NULL, &error));
}

static void call_on_streams(void)
{
    const void *data;
    size_t len;
    const gw_change *change;
    const gw_file_info *entry;
    WORKS(gw_reader_next(reader, &data, &len, GW_FOREVER, &error));
    WORKS(gw_writer_write(writer, "a", 1, &error));
    WORKS(gw_writer_commit(writer, GW_FOREVER, &error));
    WORKS(gw_listing_next(listing, &entry, GW_FOREVER, &error));
    WORKS(gw_file_write(view, "app/seen", NULL, "", 0, &error));
    WORKS(gw_watch_next(watch, &change, GW_FOREVER, &error));
    GIVES(gw_forward_run(forward, 1, &error), GW_AGAIN);
}

static void call_on_agents(void)
{
    const gw_event *event;
    gw_agent *other;
    gw_session_list *sessions;
    gw_diagnosis *diagnosis;
    WORKS(gw_agent_start(agent, GW_FOREVER, &error));
    WORKS(gw_sessions(client, &sessions, &error));
    gw_session_list_free(sessions);
    WORKS(open_agent(GW_AGENT_OBSERVE, &other));
    gw_agent_close(other);
    GIVES(gw_agent_deny(agent, "none", NULL, &error), GW_ERR_NOT_FOUND);
    WORKS(gw_why(client, NULL, OPTIONS(gw_why_options, .watch_ms = 1), &diagnosis, &error));
    gw_diagnosis_free(diagnosis);
    GIVES(gw_task_clean(client, "task-0123abcd", &error), GW_ERR_NOT_FOUND);
    WORKS(gw_save(client, "cat", "saved", NULL, &error));
    CHECK(strcmp(gw_agent_describe(agent)->agent, "claude") == 0);
    gw_code expected = place == IN_LOG || is_in_agent() ? GW_ERR_INVALID : GW_OK;
    EXPECT(gw_agent_next(agent, &event, 0, &error), expected);
    EXPECT(gw_agent_ask(agent, "length", &event, &error), expected);
}

static void call_with_an_image(void)
{
    static const char dot[] = "GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;";
    gw_images *images = NULL;
    gw_agent *other;
    OK(gw_images_add(&images, dot, sizeof dot - 1, &error));
    WORKS(gw_agent_open(client,
                        OPTIONS(gw_agent_options, .session = "seer", .program = program,
                                .host_mcp_servers = "{\"idle\": {\"command\": \"cat\"}}",
                                .flags = GW_AGENT_OWN_LOGIN),
                        &other, &error));
    WORKS(gw_agent_prompt_with_images(other ? other : agent, "length", images, &error));
    gw_agent_close(other);
    gw_images_free(images);
}

static void call_on_the_link(void)
{
    gw_client *lent;
    gw_token_list *tokens;
    WORKS(gw_client_ready(client, GW_FOREVER, &error));
    WORKS(gw_loop_step(loop, 0));
    WORKS(gw_sandbox_client(sandbox, &lent, &error));
    WORKS(gw_tokens(client, &tokens, &error));
    gw_token_list_free(tokens);
    gw_client_retry(client);
    CHECK(gw_client_bridge_pid(client) > 1);
}

/* The call outside goes on to use each of these, so a sanitizer would see it freed. */
static void close_what_is_in_use(void)
{
    unsigned before = refused_closes;
    if (place == IN_LOG)
        close_small_handles();
    if (place == IN_LOG || is_in_agent())
        gw_agent_close(agent);
    if (place == IN_LOG || place == IN_CHANGE || place == IN_SINK || place == IN_COMMIT)
        gw_project_close(project);
    gw_client_free(client);
    gw_sandbox_close(sandbox);
    gw_provider_free(provider);
    gw_loop_free(loop);
    CHECK(place == IN_LOG || refused_closes >= before + 2);
}

static void call_everything(void)
{
    close_what_is_in_use();
    call_on_jobs();
    call_on_files();
    call_on_streams();
    call_on_branches();
    call_on_history();
    call_on_agents();
    call_with_an_image();
    call_on_the_link();
}

void stop_agent(void)
{
    WORKS(gw_agent_stop(agent, &error));
}

void restart_agent(void)
{
    stop_agent();
    WORKS(gw_agent_prompt(agent, "length", &error));
}

static void relaunch_bridge(void)
{
    WORKS(gw_sandbox_relaunch(sandbox, &error));
}

static void destroy_sandbox(void)
{
    WORKS(gw_sandbox_destroy(sandbox, &error));
}

/* ---- The table ---- */

void try_calls_from(enum callback where)
{
    open_all(0);
    make_history();
    OK(gw_agent_start(agent, GW_FOREVER, &error));
    OK(call_back(where, call_everything));
    CHECK(tool_runs == (where == IN_TOOL || where == IN_LOG));
    place = NOWHERE;
    if (where == IN_LOG) {
        gw_file_info *info;
        EXPECT(gw_file_stat(view, "made", 0, &info, &error), GW_ERR_NOT_FOUND);
        actions = 0;
        OK(call_back(IN_LOG, restart_agent));
        OK(call_back(IN_LOG, relaunch_bridge));
        OK(call_back(IN_LOG, destroy_sandbox));
    }
    close_all();
    if (where == IN_LOG)
        return;

    /* These pull the ground from under the call outside, which need only come back. */
    void (*const upheavals[])(void) = {
        destroy_sandbox,
        relaunch_bridge,
    };
    for (size_t i = 0; i < COUNT_OF(upheavals); i++) {
        actions = 0;
        open_all(0);
        if (where == IN_TURN_SINK || where == IN_UNDO)
            make_history();
        (void)call_back(where, upheavals[i]);
        close_all();
    }
}
