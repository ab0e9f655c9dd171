/* What the files of `gangway agent` share: the loop that shows a session's events while it takes
 * lines from stdin. The caller owns a drive, which owns its handle. */
#ifndef HOST_CLI_AGENT_DRIVE_H
#define HOST_CLI_AGENT_DRIVE_H

#include "host/cli/agent/input.h"
#include "host/cli/agent/options.h"
#include "host/cli/agent/view.h"

struct drive {
    struct cli *cli;
    const char *box;
    gw_agent *agent;
    struct agent_view view;

    enum input_kind input; /* INPUT_NONE once stdin has ended */
    struct lines lines;
    char asking[128]; /* the id of the request that the person is being asked about */
    bool prompting;   /* the person has been asked for a prompt */

    bool open_ended; /* go on while there is input, and not only until `last_turn` ends */
    uint64_t last_turn;
    bool saw_end, done;
    int signal; /* that interrupted the turn */
    int code;
    gw_usage total;
    uint64_t turns;
};

/* Chooses the view and the input from --json and the terminal. False with cli->error set. */
bool drive_open(struct drive *drive, struct cli *cli, gw_client *client, const char *box,
                const gw_agent_options *options);
void drive_close(struct drive *drive);
/* Each returns the exit code, having said what went wrong. */
int drive_prompt(struct drive *drive, const struct agent_plan *plan, bool compact);
int drive_follow(struct drive *drive);

/* ---- Lines of stdin (commands.c) ---- */

/* Acts on one line of stdin. What fails in it is reported, and does not end the drive. */
void take_line(struct drive *drive, const char *line, size_t len);

#endif
