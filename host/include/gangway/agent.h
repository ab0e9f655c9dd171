/* Coding agents: Claude Code, Codex, OpenCode and any ACP agent, behind the same calls and events.
 *
 * A session is a named conversation. Its CLI runs as the job NAME.1, stays alive between turns, and
 * becomes NAME.2 and so on whenever it has to be started again. All that is known of a session is
 * in those journals, so any process can pick it up. A gw_agent is one handle on a session: its only
 * consumer, which prompts it, serves its tools and enforces its caps, or one of any number of
 * observers. A gw_decoder gives the same events from records alone. The caller owns each handle and
 * list. docs/reference/agents.md says what each agent can do. */
#ifndef GANGWAY_AGENT_H
#define GANGWAY_AGENT_H

#include "job.h"
#include "sandbox.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_agent gw_agent;
typedef struct gw_decoder gw_decoder;

/* ---- Events ---- */

/* Each type lists the fields that it sets. Later releases may add types: skip unknown ones. */
typedef enum gw_event_type {
    GW_EVENT_READY = 1,             /* the CLI has started: `name` is the agent */
    GW_EVENT_TURN_START = 2,        /* `text` is the prompt, or NULL if the agent began unasked;
                                       `json` lists its images, if it has any */
    GW_EVENT_STEER = 3,             /* the same of a prompt that joined the running turn */
    GW_EVENT_TEXT = 4,              /* `text` is the next piece of the message `id` */
    GW_EVENT_REASONING = 5,         /* likewise */
    GW_EVENT_TOOL_INPUT = 6,        /* `text` is the next piece of the input of `call_id`, `name` */
    GW_EVENT_TOOL_CALL = 7,         /* `call_id`, `name`, `kind`, `summary`; `json` is the input */
    GW_EVENT_TOOL_RESULT = 8,       /* `call_id`, `name`, `kind`, `failed`, `outcome`, `text` */
    GW_EVENT_APPROVAL_REQUEST = 9,  /* `id`, `automatic`, and the fields of a tool call */
    GW_EVENT_APPROVAL_OUTCOME = 10, /* `id`, `call_id`, `name`, `outcome` */
    GW_EVENT_TOOL_REQUEST = 11,     /* for a host tool: `id`, `claimed`, and those of a tool call */
    GW_EVENT_FILES = 12,            /* `json` tells which files the turn changed */
    GW_EVENT_RETRY = 13,            /* of a model call: `text`, `status`, `attempt`, `delay_ms` */
    GW_EVENT_COMPACTION = 14,       /* the history was summarized */
    GW_EVENT_STALL = 15,    /* `text`; `json` has "silent_ms", "last_event" and "processes" */
    GW_EVENT_TURN_END = 16, /* `outcome`, `usage`; `text` is the answer, `json` the value that fits
                               `output_schema`; unless it completed, `failed`, `error`, `status` */
    GW_EVENT_EXIT = 17,     /* the CLI has ended: `text` says how, `json` is the exit record */
    GW_EVENT_RAW = 18, /* `text` is a line that is not understood; so is `json`, if it is JSON */
    GW_EVENT_GAP = 19, /* part of the journal is no longer kept */
    /* `text` is something that the user should know, though the agent goes on. `kind` is "mcp",
     * "hook", "model", "limit", "subagent", "background", "history" or "other"; `name` may say
     * which server, hook, command or such. */
    GW_EVENT_WARNING = 20,
    /* `json` is {"partial", "steps": [{"id", "text", "status"}]}. A partial plan has only what has
     * changed, in steps with ids. A status is "pending", "in_progress", "completed" or "deleted".
     */
    GW_EVENT_PLAN = 21
} gw_event_type;

typedef enum gw_outcome {
    /* Of a turn. */
    GW_TURN_COMPLETED = 1,
    GW_TURN_FAILED = 2,
    GW_TURN_INTERRUPTED = 3,
    GW_TURN_CRASHED = 4,      /* the CLI ended first; the next prompt resumes in a new one */
    GW_TURN_UNAUTHORIZED = 5, /* the model's API refused the credential */
    GW_TURN_TIMED_OUT = 6,
    GW_TURN_MAX_COST = 7,
    GW_TURN_MAX_TOKENS = 8,
    GW_TURN_MAX_STEPS = 9,

    /* Of an approval. */
    GW_APPROVAL_ALLOWED = 20,
    GW_APPROVAL_DENIED = 21,
    GW_APPROVAL_WITHDRAWN = 22,

    /* Of a call that has `failed` through no fault of its own. */
    GW_CALL_INTERRUPTED = 30, /* its turn was stopped, by an interrupt or a cap */
    GW_CALL_ABANDONED = 31    /* its turn or its CLI ended first */
} gw_outcome;

typedef struct gw_usage {
    uint64_t input_tokens; /* without those that were read from or written to the cache */
    uint64_t output_tokens;
    uint64_t cache_read_tokens, cache_write_tokens;
    double cost_usd; /* by the agent's own reckoning; negative if it does not say */
} gw_usage;

/* A field that does not apply is NULL or 0. Every string comes from the sandbox: distrust it. */
typedef struct gw_event {
    gw_event_type type;
    uint64_t turn;    /* counts from 1 through the session; between turns, the last one */
    const char *job;  /* whose journal it comes from */
    uint64_t offset;  /* of the record that gave rise to it */
    uint64_t time_us; /* since 1970, by the sandbox's clock */

    const char *id;
    const char *call_id;
    const char *parent_id; /* for a subagent's work: the call that started it */
    const char *name;      /* a tool's name, as the agent has it */
    const char *kind;      /* "command", "edit", "read", "search", "fetch", "host" or "other" */
    const char *summary;   /* what a call is about: its command, path or the like */
    const char *text;      /* may hold NULs; one follows */
    size_t text_len;
    const char *json;
    const char *error;
    const gw_usage *usage; /* of this turn alone */
    gw_outcome outcome;
    int status; /* from the model's API over HTTP */
    uint64_t attempt, delay_ms;
    bool failed;
    bool claimed;   /* an earlier host took this call, or it is past: it may have been run */
    bool automatic; /* the policy allows it, so the session's host answers by itself */
    /* In a GW_EVENT_TOOL_RESULT, and in a status's `calls`: when the call began to run. It is 0
     * while the call waits for approval or for the calls before it, and if it never ran. */
    uint64_t started_us;
    /* Of a call, its approval, or a result that knows better: the files that it is about, as JSON,
     * [{"path", "line", "old_text", "new_text"}]. Edits have the texts, up to 1 MiB in all. */
    const char *locations;
    uint64_t context_tokens, context_size; /* at a turn's end: how full the model's context is */
} gw_event;

/* Stable names such as "tool_call" and "timed_out". */
const char *gw_event_type_name(gw_event_type type);
const char *gw_outcome_name(gw_outcome outcome);
/* The event as one line of JSON with no newline, for free(); NULL if memory ran out. */
char *gw_event_json(const gw_event *event);

/* ---- Options ---- */

/* One call of a host tool. A tool that gives no reply has succeeded, with no output. */
typedef struct gw_tool_call gw_tool_call;
/* Runs inside gw_agent_next(), and may make blocking calls on `view`. `input` is JSON. */
typedef void gw_tool_fn(void *user, gw_view *view, const char *input, gw_tool_call *call);
void gw_tool_reply(gw_tool_call *call, const char *output, bool failed);

typedef struct gw_tool {
    size_t size;
    const char *name; /* letters, digits, '_' and '-' */
    const char *description;
    const char *input_schema; /* JSON Schema; default: any object */
    gw_tool_fn *run;          /* or NULL, to answer each GW_EVENT_TOOL_REQUEST yourself */
    void *user;
} gw_tool;

typedef enum gw_approve {
    GW_APPROVE_ASK = 1,   /* the agent asks before it changes anything */
    GW_APPROVE_EDITS = 2, /* it edits files without asking */
    GW_APPROVE_ALL = 3    /* it never asks */
} gw_approve;

typedef enum gw_decision { GW_LEAVE_PENDING = 0, GW_ALLOW = 1, GW_DENY = 2 } gw_decision;
/* Runs inside gw_agent_next(), once for each request that is still pending. */
typedef gw_decision gw_approver_fn(void *user, const gw_event *request);

/* Where a handle's events begin. Requests that are still pending are given in any case. */
typedef enum gw_since {
    GW_SINCE_NOW = 0,
    GW_SINCE_UNREAD = 1, /* where the last consumer left off */
    GW_SINCE_TURN = 2,   /* the start of the running turn, or else of the last one */
    GW_SINCE_START = 3   /* all that is kept */
} gw_since;

#define GW_AGENT_OBSERVE     0x01u  /* leave the consumer be: watch, answer and interrupt only */
#define GW_AGENT_NO_FOLLOW   0x02u  /* observers: end where the journal ends now */
#define GW_AGENT_EXISTING    0x04u  /* GW_ERR_NOT_FOUND rather than a new session */
#define GW_AGENT_ISOLATED    0x08u  /* this is a real sandbox: `approve` defaults to all, not ask */
#define GW_AGENT_KEY_ON_HOST 0x10u  /* model calls come through this handle, which adds the key */
#define GW_AGENT_OWN_LOGIN   0x20u  /* pass no credential: the CLI in the sandbox has its own */
#define GW_AGENT_NO_FILES    0x40u  /* do not track the files that each turn changes */
#define GW_AGENT_DETACH      0x80u  /* turns will be left alone: refuse options that need a host */
#define GW_AGENT_PASS_KEY    0x100u /* give the CLI the key, though the session has done without */
#define GW_AGENT_OFFLINE     0x200u /* the sandbox is kept from the open internet: do not try it */
#define GW_AGENT_PLANS       0x400u /* give the CLI its tool for plans, which is off by default */

/* An option that the agent cannot honour is refused with GW_ERR_UNSUPPORTED. Where options differ
 * from those of the session's running CLI, the next turn resumes the conversation in a new one. */
typedef struct gw_agent_options {
    size_t size;
    const char *session; /* default: the only one there is, or a new one named after its agent */

    /* A session remembers these, as well as `approve` and where its key comes from. */
    const char *agent;       /* "claude" (the default), "codex", "opencode" or "acp" */
    const char *program;     /* in the sandbox; default: the pinned CLI, installed if need be */
    const char *const *args; /* more arguments for it, ending in NULL */
    const char *cwd;
    const char *model;

    /* If none of the next five is given, the session keeps its last, but for `tools`. */
    const char *const *env;      /* "NAME=value", ending in NULL */
    const char *instructions;    /* added to the agent's own */
    const char *const *skills;   /* folders on the host, each with a SKILL.md; ends in NULL */
    const char *mcp_servers;     /* JSON: {"NAME": {"command", "args", "env"} or {"url"}, ...} */
    const gw_tool *const *tools; /* ends in NULL */
    /* "NAME=value", ending in NULL, to look for credentials in; default: the environment. */
    const char *const *credentials;

    /* These hold for each turn that this handle drives. A cap interrupts the turn. */
    const char *output_schema; /* JSON Schema for the answer */
    uint64_t timeout_ms;
    uint64_t max_tokens; /* of all kinds together */
    uint64_t max_steps;  /* calls of the model */
    double max_cost_usd;

    uint64_t startup_timeout_ms; /* default 2 minutes */
    uint64_t stall_ms;           /* the silence that raises GW_EVENT_STALL; default 2 minutes */
    gw_approver_fn *approver;
    void *approver_user;
    gw_approve approve;
    gw_since since;
    uint64_t flags;

    /* A sandbox can rewrite what its sessions remember. So without a ledger, give `agent` and any
     * flag that withholds the key each time: no key but Claude Code's goes to an unnamed agent. A
     * ledger is a file on the host, one for each sandbox, that remembers those two instead. */
    const char *ledger;

    /* As `mcp_servers`, but they run on the host while this handle is open, and the sandbox learns
     * only their names. Like `tools` they are part of the set-up, and never kept. See
     * docs/reference/host-mcp.md. */
    const char *host_mcp_servers;
    /* "NAME=value", ending in NULL, for those to inherit and to expand; default: the environment.
     */
    const char *const *host_environment;
} gw_agent_options;

/* ---- Before a session ---- */

/* The path, for free(), of the `ledger` that the command uses for a sandbox's name or a bridge's
 * URL. It is NULL if the provider has no home. */
gw_code gw_provider_ledger(const gw_provider *provider, const char *box, char **path,
                           gw_error *error);

/* The variables that say where an agent sends which key, for a caller that takes some of them from
 * a source that it does not trust. Each list ends in NULL. */
typedef struct gw_model_endpoint {
    const char *agent;
    const char *needs;            /* a variable that turns this endpoint on, or NULL */
    const char *const *addresses; /* those that can redirect it, as patterns for fnmatch() */
    const char *const *keys;      /* the first that is set is sent */
} gw_model_endpoint;

/* Those of all agents, from 0 on; then NULL. They are constants. */
const gw_model_endpoint *gw_model_endpoint_at(size_t index);

/* Checks the options and credentials of a new session, with no sandbox. */
gw_code gw_agent_check(const gw_agent_options *options, gw_error *error);
/* Makes sure that the agent's CLI is in the sandbox. Starting it does so too; call this first if
 * the network is about to be closed. */
gw_code gw_agent_install(gw_client *client, const gw_agent_options *options, gw_error *error);

typedef struct gw_session_info {
    const char *name;
    const char *agent;
    const char *job;     /* its latest */
    bool running;        /* its CLI is alive */
    const char *project; /* the directory of the pushed project that it works in, or NULL */
} gw_session_info;

typedef struct gw_session_list {
    size_t count;
    const gw_session_info *const *sessions; /* oldest first */
} gw_session_list;

/* The sandbox's sessions, whether or not their CLI is running. */
gw_code gw_sessions(gw_client *client, gw_session_list **list, gw_error *error);
void gw_session_list_free(gw_session_list *list);

/* ---- Driving a session ---- */

/* Joins a session, displacing its consumer, or prepares a new one. Starts nothing yet. */
gw_code gw_agent_open(gw_client *client, const gw_agent_options *options, gw_agent **agent,
                      gw_error *error);
/* Lets go of the handle. The CLI and its turn go on. */
void gw_agent_close(gw_agent *agent);

/* Starts the CLI if need be, and waits until it is ready. A prompt does this by itself. After
 * GW_AGAIN the start goes on in the next call that waits; stopping or closing gives it up. */
gw_code gw_agent_start(gw_agent *agent, int timeout_ms, gw_error *error);
/* Ends the CLI and all that it started. A later prompt resumes the conversation. */
gw_code gw_agent_stop(gw_agent *agent, gw_error *error);

/* Begins a turn, or steers the one that is running: either way, one GW_EVENT_TURN_END follows.
 * Returns once the prompt is in the journal. If it is cancelled, read events until the status is no
 * longer `behind`: the prompt was sent if its GW_EVENT_TURN_START or GW_EVENT_STEER is among them.
 */
gw_code gw_agent_prompt(gw_agent *agent, const char *prompt, gw_error *error);
/* Begins a turn in which the agent summarizes its history. `instructions` may be NULL. */
gw_code gw_agent_compact(gw_agent *agent, const char *instructions, gw_error *error);
/* Stops the turn and its running tool; GW_EVENT_TURN_END follows. Harmless between turns. */
gw_code gw_agent_interrupt(gw_agent *agent, gw_error *error);

/* Gives the next event, which holds until the next call of this function. Tools, the approver and
 * the caps act only in here, so keep calling. GW_END once no CLI is running. */
gw_code gw_agent_next(gw_agent *agent, const gw_event **event, int timeout_ms, gw_error *error);
/* The short way: prompts, and skips to the turn's GW_EVENT_TURN_END. */
gw_code gw_agent_ask(gw_agent *agent, const char *prompt, const gw_event **end, gw_error *error);

/* Each answers a request by its `id`. Only the first answer from any process counts: later ones
 * get GW_ERR_EXISTS. `input`, unless NULL, is JSON that replaces the call's (Claude Code only). */
gw_code gw_agent_allow(gw_agent *agent, const char *id, const char *input, gw_error *error);
gw_code gw_agent_deny(gw_agent *agent, const char *id, const char *reason, gw_error *error);
gw_code gw_agent_tool_result(gw_agent *agent, const char *id, const char *output, bool failed,
                             gw_error *error);

/* Carries out one JSON command, as docs/reference/events.md lists them. `*reply` is a line of JSON
 * for free(), or NULL if the command succeeded and asked for none. GW_END is for "detach". */
gw_code gw_agent_command(gw_agent *agent, const char *line, size_t len, char **reply,
                         gw_error *error);

typedef enum gw_agent_state {
    GW_AGENT_STOPPED = 0,
    GW_AGENT_STARTING = 1,
    GW_AGENT_IDLE = 2,
    GW_AGENT_WORKING = 3
} gw_agent_state;

/* How things stand after the records read so far. It holds until the next call on its handle. */
typedef struct gw_agent_status {
    const char *session, *agent, *job; /* each "" until it is known */
    const char *conversation;          /* the agent's own id for it, or "" */
    gw_agent_state state;
    uint64_t turn;
    const gw_usage *usage;           /* of that turn so far */
    const gw_event *const *requests; /* approvals and host calls that wait; ends in NULL */
    const gw_event *const *calls;    /* tool calls that have no result yet; ends in NULL */
    bool behind;                     /* events of what has already happened are still to be given */
    bool can_steer;                  /* the CLI takes a prompt during a turn */
} gw_agent_status;

/* Does not wait, and cannot fail. */
const gw_agent_status *gw_agent_describe(gw_agent *agent);

/* Runs the CLI's own interface as the recorded pty job SESSION-tui, or rejoins it. */
gw_code gw_agent_tui(gw_client *client, const gw_agent_options *options, uint16_t rows,
                     uint16_t cols, gw_job **job, gw_error *error);

/* ---- Events from records, with no sandbox ---- */

gw_code gw_decoder_new(gw_decoder **decoder, gw_error *error);
void gw_decoder_free(gw_decoder *decoder);
/* Takes a session's records in order, job after job; those of any other job give no events. The
 * record must hold until gw_decoder_next() has returned GW_AGAIN. */
void gw_decoder_feed(gw_decoder *decoder, const gw_record *record);
/* The event holds until the next call of this function. GW_AGAIN: feed the next record. */
gw_code gw_decoder_next(gw_decoder *decoder, const gw_event **event, gw_error *error);
/* For a journal whose first record is gone: gives the job's id and `meta` in its place. */
void gw_decoder_begin(gw_decoder *decoder, const char *job, const char *meta);
const gw_agent_status *gw_decoder_describe(gw_decoder *decoder);

#ifdef __cplusplus
}
#endif

#endif
