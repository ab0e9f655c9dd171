/* One process starts a job and pauses its sandbox. Another, later or on another machine, resumes
 * the sandbox by name and talks to the same job, which has lost nothing.
 *
 *   pause-resume pause NAME
 *   pause-resume resume NAME
 *
 * Both need E2B_API_KEY, and share nothing else. */
#include <gangway.h>
#include <stdio.h>
#include <string.h>

#define JOB "greeter"

static bool start_and_pause(gw_provider *provider, const char *name, gw_error *error)
{
    /* Until gw_sandbox_keep(), no failure can leave it behind. */
    gw_sandbox_options options = {
        .size = sizeof options,
        .name = name,
        .flags = GW_SANDBOX_TEMPORARY | GW_SANDBOX_PAUSE_ON_EXPIRY,
    };
    gw_job_options greeter = {
        .size = sizeof greeter,
        .id = JOB,
        .shell = "echo before the pause; read when; echo $when",
        .flags = GW_JOB_DETACH | GW_JOB_STDIN,
    };
    gw_sandbox *sandbox = NULL;
    gw_view *view;
    gw_job *job = NULL;
    bool failed = gw_sandbox_create(provider, &options, &sandbox, error) ||
                  gw_sandbox_view(sandbox, &view, error) || gw_spawn(view, &greeter, &job, error) ||
                  gw_sandbox_keep(sandbox, error) || gw_sandbox_pause(sandbox, error);
    gw_job_close(job);
    gw_sandbox_close(sandbox);
    return !failed;
}

static gw_code print_output(gw_job *job, gw_error *error)
{
    const gw_record *record;
    gw_code code;
    while ((code = gw_job_next(job, &record, GW_FOREVER, error)) == GW_OK)
        if (record->type == GW_RECORD_STDOUT)
            (void)fwrite(record->data, 1, record->len, stdout);
    return code == GW_END ? GW_OK : code;
}

static bool resume_and_finish(gw_provider *provider, const char *name, gw_error *error)
{
    static const char line[] = "after the resume\n";
    gw_sandbox *sandbox = NULL;
    gw_client *client;
    gw_job *job = NULL;
    bool failed = gw_sandbox_open(provider, name, &sandbox, error) ||
                  gw_sandbox_resume(sandbox, error) || gw_sandbox_client(sandbox, &client, error) ||
                  gw_attach(client, JOB, NULL, &job, error) ||
                  gw_job_write(job, line, strlen(line), error) || print_output(job, error) ||
                  gw_sandbox_destroy(sandbox, error);
    gw_job_close(job);
    gw_sandbox_close(sandbox);
    return !failed;
}

int main(int argc, char **argv)
{
    bool pausing = argc == 3 && strcmp(argv[1], "pause") == 0;
    if (!pausing && (argc != 3 || strcmp(argv[1], "resume") != 0)) {
        (void)fputs("usage: pause-resume pause|resume NAME\n", stderr);
        return 2;
    }

    gw_loop *loop = NULL;
    gw_provider *provider = NULL;
    gw_error error;
    bool failed = gw_loop_new(NULL, &loop, &error) ||
                  gw_provider_new(loop, NULL, &provider, &error) ||
                  !(pausing ? start_and_pause : resume_and_finish)(provider, argv[2], &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    gw_provider_free(provider);
    gw_loop_free(loop);
    return failed;
}
