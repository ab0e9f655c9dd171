/* An agent's CLI in a sandbox, for a caller that speaks the CLI's own protocol, as its vendor's SDK
 * does. The caller gives the arguments and stdin that it would give a CLI on the host, and gets the
 * stdout, stderr and ending that it would get from that. docs/reference/wrap.md has the rules.
 *
 * Each run is a recorded job. The caller owns each handle, and closes it before its client. */
#ifndef GANGWAY_WRAP_H
#define GANGWAY_WRAP_H

#include "agent.h"
#include "sync.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_wrap gw_wrap;

#define GW_WRAP_NO_STDIN 0x1u /* the CLI's stdin is empty */

typedef struct gw_wrap_options {
    size_t size;
    /* Of these, `agent`, `program`, `cwd`, `env`, `credentials`, `ledger` and `flags` apply. The
     * variables that go along by themselves are taken from `credentials` too. */
    const gw_agent_options *agent;
    /* What follows the CLI's name, ending in NULL. Paths in them are the host's. */
    const char *const *args;
    /* Unless NULL, the CLI works in a copy of the caller's folder, which is synced at each turn.
     * That folder is the process's working directory, unless `args` name another. */
    const gw_sync_options *sync;
    const char *installed; /* a gw_wrap_cli.program, to save the search if it is still there */
    /* The sandbox stops the CLI once this handle has been out of reach for so long. The default is
     * 5 minutes, as for a client's `give_up_ms`. */
    uint64_t unattended_ms;
    uint64_t flags;
    /* Unless NULL, it hears the run's name before the sandbox has anything of that. */
    void (*named)(void *user, const char *name);
    void *user;
} gw_wrap_options;

/* ---- Ahead of time ---- */

typedef struct gw_wrap_cli {
    const char *program;                /* in the sandbox */
    const char *version;                /* the line that it prints when asked */
    const char *const *version_options; /* each of which asks, when it stands alone; ends in NULL */
} gw_wrap_cli;

/* Finds or installs the CLI, and asks it for its version. It needs no credential. */
gw_code gw_wrap_install(gw_client *client, const gw_agent_options *options, gw_wrap_cli **cli,
                        gw_error *error);
void gw_wrap_cli_free(gw_wrap_cli *cli);

/* ---- One run ---- */

/* Sends what the arguments name, and starts the CLI. */
gw_code gw_wrap_start(gw_client *client, const gw_wrap_options *options, gw_wrap **wrap,
                      gw_error *error);
/* Tells a CLI that has not ended to stop. Does not wait. */
void gw_wrap_close(gw_wrap *wrap);
/* For a run whose handle went with its process: stops the CLI, and removes its relay's port and the
 * copies of its arguments' files. Its record stays. */
gw_code gw_wrap_clear(gw_client *client, const char *name, gw_error *error);

/* The job, for gw_job_id() and gw_job_result(). It lives as long as the handle. */
const gw_job *gw_wrap_job(const gw_wrap *wrap);

/* How much gw_wrap_write() would take now. */
size_t gw_wrap_room(const gw_wrap *wrap);
/* Queues `data` for stdin, or fails with GW_ERR_LIMIT if there is no room. Does not wait. */
gw_code gw_wrap_write(gw_wrap *wrap, const void *data, size_t len, gw_error *error);
/* End-of-file, after all that was written. Does not wait. */
void gw_wrap_close_stdin(gw_wrap *wrap);
/* Sends a signal, such as "INT". Does not wait. */
gw_code gw_wrap_signal(gw_wrap *wrap, const char *signal, gw_error *error);

/* Gives the next piece of stdout or stderr, which holds until the next call of this function.
 * GW_END comes once the CLI has ended, and its files are back on the host.
 *
 * Files move only in here, so keep calling. The time that they take comes on top of `timeout_ms`.
 * After a cancel, the next call goes on with them. */
gw_code gw_wrap_next(gw_wrap *wrap, const gw_record **piece, int timeout_ms, gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
