/* A sandbox that starts with no network at all, and is later let through to one host.
 *
 *   network-policy example.com https://example.com/
 *
 * It needs E2B_API_KEY. */
#include <gangway.h>
#include <stdio.h>

static gw_code try_to_fetch(gw_sandbox *sandbox, const char *when, const char *url, gw_error *error)
{
    const char *argv[] = {"curl",     "--silent",  "--max-time", "10",
                          "--output", "/dev/null", url,          NULL};
    gw_job_options job = {.size = sizeof job, .argv = argv};
    gw_view *view;
    gw_output *output = NULL;
    gw_code code = gw_sandbox_view(sandbox, &view, error);
    if (!code && !(code = gw_run(view, &job, NULL, 0, &output, error)))
        (void)printf("%s: %s\n", when, output->result->status == 0 ? "reached" : "blocked");
    gw_output_free(output);
    return code;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: network-policy HOST URL\n", stderr);
        return 2;
    }
    gw_network_policy closed = {.size = sizeof closed, .deny = (const char *[]){"all", NULL}};
    gw_network_policy ajar = {.size = sizeof ajar, .allow = (const char *[]){argv[1], NULL}};
    gw_sandbox_options options = {
        .size = sizeof options, .network = &closed, .flags = GW_SANDBOX_TEMPORARY};
    gw_loop *loop = NULL;
    gw_provider *provider = NULL;
    gw_sandbox *sandbox = NULL;
    gw_error error;

    bool failed = gw_loop_new(NULL, &loop, &error) ||
                  gw_provider_new(loop, NULL, &provider, &error) ||
                  gw_sandbox_create(provider, &options, &sandbox, &error) ||
                  try_to_fetch(sandbox, "deny all", argv[2], &error) ||
                  gw_sandbox_set_network(sandbox, &ajar, &error) ||
                  try_to_fetch(sandbox, "allow the host", argv[2], &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);

    gw_sandbox_close(sandbox);
    gw_provider_free(provider);
    gw_loop_free(loop);
    return failed;
}
