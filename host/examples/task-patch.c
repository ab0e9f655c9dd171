/* A repository goes in, and the agent's checked work comes out as fix.patch. It needs E2B_API_KEY
 * and ANTHROPIC_API_KEY. */
#include <gangway.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    gw_task_options options = {.size = sizeof options, .push = ".", .patch = "fix.patch"};
    gw_error error = {.message = "usage: task-patch PROMPT CHECK"};
    gw_task *task = NULL;
    const gw_task_result *result;
    if (argc == 3) {
        options.prompt = argv[1];
        options.check = argv[2];
    }
    if (argc != 3 || gw_task_start(&options, &task, &error) ||
        gw_task_wait(task, &result, &error)) {
        (void)fprintf(stderr, "%s\n", error.message);
        gw_task_close(task);
        return GW_EXIT_ERROR;
    }
    (void)printf("%s: %s\n", result->outcome, result->error ? result->error : "see fix.patch");
    int exit_code = result->exit_code;
    gw_task_close(task);
    return exit_code;
}
