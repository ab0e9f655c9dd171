/* Writes a file in a sandbox, and runs cat on it there.
 *
 *     GANGWAY_TOKEN=... build/examples/write-and-cat ws://127.0.0.1:4000
 */
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A view can use files and run commands, and nothing else. */
static gw_code write_and_cat(gw_view *view, gw_error *error)
{
    const char *text = "Hello from the host.\n";
    gw_code code = gw_file_write(view, "notes/hello.txt", NULL, text, strlen(text), error);
    if (code != GW_OK)
        return code;

    gw_job_options cat = {.size = sizeof cat, .shell = "cat notes/hello.txt"};
    gw_output *output;
    code = gw_run(view, &cat, NULL, 0, &output, error);
    if (code == GW_OK)
        printf("%s(exit code %d)\n", output->out, output->result->status);
    gw_output_free(output);
    return code;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: GANGWAY_TOKEN=... %s URL\n", argv[0]);
        return 2;
    }
    gw_client_options link = {
        .size = sizeof link, .url = argv[1], .token = getenv("GANGWAY_TOKEN")};
    gw_loop *loop = NULL;
    gw_client *client = NULL;
    gw_error error;
    bool ok = gw_loop_new(NULL, &loop, &error) == GW_OK &&
              gw_connect(loop, &link, &client, &error) == GW_OK &&
              write_and_cat(gw_client_view(client), &error) == GW_OK;
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    gw_client_free(client);
    gw_loop_free(loop);
    return ok ? 0 : 1;
}
