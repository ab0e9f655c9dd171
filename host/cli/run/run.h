/* What the files of `gangway run` share. run.c owns the `struct cli_run`. */
#ifndef HOST_CLI_RUN_RUN_H
#define HOST_CLI_RUN_RUN_H

#include "host/cli/agent/agent.h"
#include "host/cli/agent/input.h"
#include "host/cli/files/private.h"
#include "host/cli/run/settings.h"

struct cli_run {
    struct cli *cli;
    struct settings_files files;
    gw_task *task;
    struct buf spool; /* with `--patch -`, the file that the patch passes through */
    bool is_spool_printed;
    bool may_patch_again; /* so only the result tells that the spool has the last patch */

    struct agent_view view;
    struct meter meter;
    gw_copy_options metering;
    struct buf sandbox; /* its name */
    bool saw_end, is_pulled, is_unsaved;
    int stdout_status; /* the exit code, once stdout is of no more use */

    enum input_kind input;
    struct lines lines;
    bool is_turn_running, awaits_reply;
    struct buf asking; /* the id of the request that the person is being asked about */

    int signal;
    uint64_t signalled_at;
};

/* ---- run_follow.c ---- */

/* Shows the task to its end, and passes on signals and stdin. Returns the exit code. */
int run_follow(struct cli_run *run);
/* As a local program would die of SIGPIPE, but the task first puts its work away. */
void run_lose_stdout(struct cli_run *run, int status);

/* ---- run_view.c ---- */

void run_show(struct cli_run *run, const gw_task_event *event);
/* For a failure that leaves no task to give a result. Returns the exit code. */
int run_show_failure(struct cli_run *run);

#endif
