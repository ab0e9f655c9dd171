/* What the job commands share, and lend to other commands. */
#ifndef HOST_CLI_JOBS_JOBS_H
#define HOST_CLI_JOBS_JOBS_H

#include "host/cli/base/cli.h"

/* ---- job_relay.c ---- */

#define RELAY_STDIN    0x01U /* forward our stdin */
#define RELAY_PTY      0x02U /* the job has a terminal, which ours stands in for */
#define RELAY_OWNER    0x04U /* we started it, so it is stopped when we are */
#define RELAY_REDRAW   0x08U /* it was running before we came */
#define RELAY_OBSERVER 0x10U /* signals are for us, and the job's exit code is not ours */
#define RELAY_JSON     0x20U /* print records as JSON lines */
#define RELAY_REPEAT   0x80U /* skip as much of our stdin as the job already has */

/* --detach-key. */
extern const struct option_spec relay_options[];

/* Connects the job to our stdio and signals until it ends or we leave, then closes it. `box` names
 * the sandbox in hints. Returns the exit code, having said what went wrong. */
int relay_job(struct cli *cli, gw_client *client, const char *box, gw_job *job, unsigned flags);
/* Says what is wrong with --detach-key, if anything. Call it before starting a job. */
bool relay_options_are_valid(const struct cli *cli);

/* ---- job_view.c ---- */

/* Writes the record as one JSON object. */
void record_put_json(struct buf *out, const gw_record *record);
/* Says on stderr what a person should know of a record that is not output, if anything. */
void record_remark(const char *job, const gw_record *record);
/* Says how the job ended, unless its exit status says it all. */
void result_remark(const char *job, const gw_result *result);

void print_job_table(const gw_job_list *list);
void print_job_details(const gw_job_info *job);

/* ---- job_exec.c ---- */

extern const struct option_spec exec_options[], process_options[];
int exec_command(struct cli *cli);
int shell_command(struct cli *cli);

#endif
