/* A shell tool for a model. The tool is given only the restricted view, so whatever the model asks
 * for, it cannot pause or destroy the sandbox or change its network policy.
 *
 *   restricted-tool 'echo hello > note.txt' 'wc -c note.txt'
 *
 * Each argument stands for one call by the model. It needs E2B_API_KEY. */
#include <gangway.h>
#include <stdio.h>

/* A failure is part of the answer, so that the model can react to it. */
static void shell_tool(gw_view *view, const char *command, FILE *answer)
{
    gw_job_options job = {.size = sizeof job, .shell = command, .timeout_ms = 60000};
    gw_output *output;
    gw_error error;
    if (gw_run(view, &job, NULL, 0, &output, &error))
        (void)fprintf(answer, "[the tool failed: %s]\n", error.message);
    else
        (void)fprintf(answer, "%s%s[exit %d]\n", output->out, output->err, output->result->status);
    gw_output_free(output);
}

int main(int argc, char **argv)
{
    gw_sandbox_options options = {.size = sizeof options, .flags = GW_SANDBOX_TEMPORARY};
    gw_loop *loop = NULL;
    gw_provider *provider = NULL;
    gw_sandbox *sandbox = NULL;
    gw_view *view = NULL;
    gw_error error;

    bool failed = gw_loop_new(NULL, &loop, &error) ||
                  gw_provider_new(loop, NULL, &provider, &error) ||
                  gw_sandbox_create(provider, &options, &sandbox, &error) ||
                  gw_sandbox_view(sandbox, &view, &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    for (int i = 1; i < argc && !failed; i++)
        shell_tool(view, argv[i], stdout);

    gw_sandbox_close(sandbox); /* it is temporary, so this destroys it */
    gw_provider_free(provider);
    gw_loop_free(loop);
    return failed;
}
