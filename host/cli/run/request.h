/* The options that `run` and `batch` share, read into the library's. The caller owns a request,
 * which points into itself and so must not be copied. */
#ifndef HOST_CLI_RUN_REQUEST_H
#define HOST_CLI_RUN_REQUEST_H

#include "host/cli/agent/options.h"
#include "host/cli/sandbox/sandbox.h"

/* What is pushed, and how it is checked. */
extern const struct option_spec project_options[];

struct task_request {
    gw_task_options options;
    struct agent_plan agent;
    struct sandbox_plan sandbox;
    gw_provider_options provider;
    gw_loop_options loop;
    char **secrets;
};

/* Fills a zeroed request, which must be freed either way. `prompt` may be NULL. False with
 * cli->error set. */
bool task_request_read(struct cli *cli, const char *prompt, struct task_request *request);
void task_request_free(struct task_request *request);

#endif
