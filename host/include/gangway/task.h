/* Tasks: a repository goes in, and the agent's checked work comes out.
 *
 * A task does all that `gangway run` does. It makes a sandbox, pushes a folder, sets it up, gives
 * an agent one prompt, checks the work, fetches it, and destroys the sandbox. Work that it could
 * not fetch is left in the sandbox, which is then kept. docs/reference/tasks.md is the guide.
 *
 * Each task runs on a thread and a loop of its own, so no call but gw_task_close() need ever wait,
 * and a sandbox's lease is renewed whatever the caller's threads do meanwhile. The caller owns the
 * handle, which belongs to one thread at a time. */
#ifndef GANGWAY_TASK_H
#define GANGWAY_TASK_H

#include "agent.h"
#include "files.h"
#include "image.h"
#include "sandbox.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_task gw_task;

/* ---- Options ---- */

#define GW_TASK_PULL       0x01u /* write the changed files back into the pushed folder */
#define GW_TASK_WITH_SETUP 0x02u /* what set-up changes belongs in the result too */
#define GW_TASK_KEEP       0x04u /* leave the sandbox there afterwards */
#define GW_TASK_ATTENDED   0x08u /* wait for the caller to answer each GW_TASK_QUESTION */
#define GW_TASK_REDO       0x10u /* first discard the task of this name, and its sandbox */
#define GW_TASK_DISCARD    0x20u /* do only that; the outcome is "discarded" */

/* Paths on the host are taken from the working directory, which must not change meanwhile. */
typedef struct gw_task_options {
    size_t size;
    const char *prompt;
    /* A task with a name can be continued, whatever became of its process: start it with the
     * same settings, and it goes on from where it stands, or gives its saved result. Its sandbox
     * has that name too. */
    const char *name;

    const char *push; /* a folder to copy in and to work in, or a git URL as for gw_push() */
    /* As in gw_copy_options. Like the next, each ends in NULL. */
    const char *const *exclude, *const *include, *const *private_files;
    const char *const *setup; /* shell commands, run after the push */
    const char *cwd;          /* of the agent and the check, from the pushed folder */
    const char *check;        /* a shell command, run if the turn completed */
    uint64_t step_timeout_ms; /* for each set-up command, and for the check */

    const char *patch; /* a file for the agent's changes */
    const char *save;  /* a file for a recording of the run */
    /* Values to mask in that, beside the sandbox's tokens and all that gw_find_secrets() finds in
     * the environment and in these options. It ends in NULL. */
    const char *const *secrets;

    /* The task sets the sandbox's name, and applies its network policy only after set-up.
     * `queue_ms` is an hour by default. */
    const gw_sandbox_options *sandbox;
    /* The task sets `cwd`, `since`, `ledger` and what depends on the sandbox. Tools and the
     * approver run on the task's thread, where reading or closing the task is refused. One that
     * takes over a minute may let the sandbox pause, so give slow answers to a GW_TASK_QUESTION
     * instead. With GW_AGENT_DETACH the task ends once the prompt is sent. */
    const gw_agent_options *agent;
    const gw_provider_options *provider;
    const gw_loop_options *loop; /* `log` is not called: its lines come as GW_TASK_LOG */
    uint64_t flags;
    const gw_images *images; /* that go with the prompt */

    /* How often a failed check's output goes back to the agent, to be checked again; at most 100.
     * The agent's caps then hold for all the turns together. */
    uint64_t retries;

    /* A new branch for the agent's work, in the repository that `push` names. For a URL that is the
     * one at the URL. */
    const char *branch;

    /* The name of a sandbox that exists, to work in and to leave there. The task has a folder and a
     * session of its own, which it removes where it would have destroyed a sandbox. Of `sandbox`
     * only `env` counts, and a network policy is refused. */
    const char *in;

    /* For each of Gangway's own steps, such as the push; waiting for a turn at E2B does not count.
     * With it, the host also ends a set-up, a turn or a check that a sandbox lets run past its own
     * limit. The task then fails with GW_ERR_TIMEOUT. 0 is no limit. */
    uint64_t own_timeout_ms;
} gw_task_options;

/* ---- Results and events ---- */

/* Exit codes, beside 0 and 128+N for a cancel. */
#define GW_EXIT_TURN_FAILED  1 /* also a crashed CLI, a refused key, or an interrupted turn */
#define GW_EXIT_CHECK_FAILED 2
#define GW_EXIT_CAP_REACHED  3
#define GW_EXIT_WAITING      4 /* for an approval, and nobody was there to answer */
#define GW_EXIT_ERROR        125

/* The exit code that a turn's outcome stands for. */
int gw_outcome_exit_code(gw_outcome outcome);

/* Why a task did not pass. */
typedef enum gw_cause {
    GW_CAUSE_NONE = 0,           /* it passed, was cancelled, or was left running */
    GW_CAUSE_AGENT = 1,          /* its turn or the check failed, or it reached a cap */
    GW_CAUSE_TASK = 2,           /* what was asked: a set-up that fails, a URL that is wrong */
    GW_CAUSE_INFRASTRUCTURE = 3, /* the provider, the link, the sandbox or the model's service */
    GW_CAUSE_KEY = 4,            /* the model's or the provider's was refused */
    GW_CAUSE_HOST = 5            /* this machine lacks memory, descriptors or room on its disk */
} gw_cause;

/* How to try again, once the cause has passed. */
typedef enum gw_remedy {
    GW_REMEDY_NONE = 0,     /* the result stands */
    GW_REMEDY_TAKE_UP = 1,  /* start it again as it was: nothing is done twice */
    GW_REMEDY_REDO = 2,     /* start it afresh, by GW_TASK_REDO: no turn has been paid for */
    GW_REMEDY_REDO_TURN = 3 /* the same, but that may pay for a turn a second time */
} gw_remedy;

/* A string that does not apply is NULL. */
typedef struct gw_task_result {
    /* 0 only if the turn completed, the check passed and all of the work was delivered; or if the
     * task was to be left running. */
    int exit_code;
    /* The name of the turn's outcome, or else "interrupted", "waiting", "detached", "error", or
     * "unknown" if the sandbox of a named task has gone. */
    const char *outcome;
    const char *error; /* why the turn or the task failed */
    const char *text;  /* the agent's answer */
    size_t text_len;
    const char *sandbox;   /* its name */
    const char *session;   /* the agent's, in it */
    uint64_t turn;         /* the last, of that session */
    const gw_usage *usage; /* of all the task's turns */
    const char *patch;     /* the file, if it was written */
    const char *json;      /* all of this and more, as one line */
    int check_exit_code;   /* -1 if no check came to an end */
    gw_code code;          /* unless GW_OK, the failure is Gangway's and not the agent's */
    bool kept;             /* the sandbox is still there */
    bool out_of_memory;    /* that is why a step or the agent died, or most likely so */
    bool unfinished;       /* starting this named task again takes it further */
    bool saved;            /* an earlier process finished this named task */
    uint64_t retries;      /* that were begun; `json` has each attempt */
    const char *branch;    /* its name, if it was written */
    const char *commit;    /* at its tip */
    const char *folder;    /* with `in`: the task's own there. `kept` then speaks of that */
    const char *project;   /* the pushed directory in that folder */
    gw_cause cause;
    gw_remedy remedy;
} gw_task_result;

typedef enum gw_step {
    GW_STEP_CREATE = 1, /* or find, for a task that is continued */
    GW_STEP_PUSH = 2,
    GW_STEP_SETUP = 3,
    GW_STEP_INSTALL = 4,
    GW_STEP_NETWORK = 5,
    GW_STEP_AGENT = 6,
    GW_STEP_PATCH = 7,
    GW_STEP_CHECK = 8,
    GW_STEP_PULL = 9,
    GW_STEP_SAVE = 10,
    GW_STEP_DESTROY = 11,
    GW_STEP_CLONE = 12, /* of a URL, before the sandbox is made */
    GW_STEP_BRANCH = 13,
    GW_STEP_CLEAN = 14 /* in place of the destroy, in a sandbox that stays */
} gw_step;

/* A stable name such as "setup". */
const char *gw_step_name(gw_step step);

/* Each type lists the fields that it sets. Later releases may add types: skip unknown ones. */
typedef enum gw_task_event_type {
    GW_TASK_STEP_START = 1, /* `json`; `text` is the step's command or URL, if any */
    GW_TASK_STEP_END = 2,   /* `json`, `failed`; `text` is what it made: a name or a path */
    GW_TASK_OUTPUT = 3,     /* `text` is the next bytes that a set-up command or the check wrote */
    GW_TASK_PROGRESS = 4,   /* of the push or the pull: `progress` */
    GW_TASK_CHANGE = 5,     /* of those too: `change` */
    GW_TASK_AGENT = 6,      /* `agent` is the agent's next event */
    GW_TASK_QUESTION = 7,   /* `agent` is a request that the turn now waits for */
    GW_TASK_REPLY = 8,      /* to each gw_task_command(): `json`, unless it has none */
    GW_TASK_LOG = 9,        /* `level`, `text` */
    GW_TASK_RESULT = 10     /* the last: `result`, `json` */
} gw_task_event_type;

/* A field that does not apply is NULL or 0. Much of the text comes from the sandbox: distrust it.
 */
typedef struct gw_task_event {
    gw_task_event_type type;
    gw_step step;     /* that is under way */
    const char *text; /* may hold NULs; one follows */
    size_t text_len;
    const char *json;
    const gw_event *agent;
    const gw_progress *progress;
    const gw_change *change;
    const gw_task_result *result;
    gw_log_level level;
    bool failed;
} gw_task_event;

/* ---- Running one ---- */

/* Checks the options and the credentials, and starts the task's thread. Later failures come as the
 * task's result. */
gw_code gw_task_start(const gw_task_options *options, gw_task **task, gw_error *error);
/* Cancels a task that has not ended, and waits until it has put its work away. */
void gw_task_close(gw_task *task);

/* Gives the next event, which holds until the next call of this function. GW_END follows the
 * result. A task whose events are not read stands still after about 1 MiB of them. */
gw_code gw_task_next(gw_task *task, const gw_task_event **event, int timeout_ms, gw_error *error);
/* The short way: skips to the result, which lives as long as the handle. */
gw_code gw_task_wait(gw_task *task, const gw_task_result **result, gw_error *error);
/* For a loop of your own: it is readable whenever gw_task_next() would not wait. */
int gw_task_fd(const gw_task *task);

/* Interrupts the task, which still writes the patch so far or keeps its sandbox, and ends with the
 * exit code 128 + `signal`. A second cancel cuts that short, and keeps the sandbox. A named task is
 * left running instead. Safe from any thread and from a signal handler. */
void gw_task_cancel(gw_task *task, int signal);

/* Queues a line for gw_agent_command(), which is carried out once the turn is running. */
gw_code gw_task_command(gw_task *task, const char *line, size_t len, gw_error *error);
/* Queues the command that answers an approval. `reason` is for a denial, and may be NULL. */
gw_code gw_task_answer(gw_task *task, const char *id, bool allow, const char *reason,
                       gw_error *error);
/* Undoes GW_TASK_ATTENDED: a question that is left unanswered then ends the task, with
 * GW_EXIT_WAITING, and its sandbox is kept. */
void gw_task_leave(gw_task *task);

/* Drops what the host has saved of a named task, so that the name is free. Its sandbox is left as
 * it is, but what it has left in one by `in` is removed. GW_ERR_NOT_FOUND if there is no such task,
 * and GW_ERR_CONFLICT while it is being run. */
gw_code gw_task_forget(gw_provider *provider, const char *name, gw_error *error);

/* Opens the sandbox in which the task of this name works by `in`, and gives the id of its latest
 * job there, for free(). It may be running. GW_ERR_NOT_FOUND if there is no such task. */
gw_code gw_task_find_guest(gw_provider *provider, const char *name, gw_sandbox **sandbox,
                           char **job, gw_error *error);

/* Ends a task that was run in this client's sandbox by `in`, and removes all that it left, its work
 * too. `folder` is as in its result. GW_ERR_NOT_FOUND if there is no such task. */
gw_code gw_task_clean(gw_client *client, const char *folder, gw_error *error);

/* ---- Parts of a task that are of use alone ---- */

/* GW_ERR_UNREACHABLE, with the cure, if the sandbox's network policy keeps the agent from its
 * model. With no `agent` in the options, that is if it keeps every agent from it. */
gw_code gw_check_model_reach(const gw_sandbox *sandbox, const gw_agent_options *options,
                             gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
