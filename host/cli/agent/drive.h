/* What the files of `gangway agent` share: the loop that shows a session's events while it takes
 * lines from stdin. The caller owns a drive, which owns its handle. */
#ifndef HOST_CLI_AGENT_DRIVE_H
#define HOST_CLI_AGENT_DRIVE_H

#include "host/cli/agent/agent.h"
#include "host/cli/agent/input.h"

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

/* ---- agent_drive.c ---- */

/* Chooses the view and the input from --json and the terminal. False with cli->error set. */
bool drive_open(struct drive *drive, struct cli *cli, gw_client *client, const char *box,
                const gw_agent_options *options);
void drive_close(struct drive *drive);
/* Each returns the exit code, having said what went wrong. */
int drive_prompt(struct drive *drive, const struct agent_plan *plan, bool compact);
int drive_follow(struct drive *drive);

/* ---- agent_input.c ---- */

/* Acts on one line of stdin. What fails in it is reported, and does not end the drive. */
void take_line(struct drive *drive, const char *line, size_t len);

/* ---- agent_options.c ---- */

/* The path is for free(), and may be NULL. False with cli->error set. */
bool find_ledger(struct cli *cli, const char *box, char **path);

/* ---- agent_session.c ---- */

int approve_command(struct cli *cli);
int interrupt_command(struct cli *cli);

/* ---- agent_view.c ---- */

/* None of these ends the line. */
void print_plain(FILE *file, const char *text);
void print_call(FILE *file, const gw_event *call);
void print_usage(FILE *file, const gw_usage *usage);

#endif
