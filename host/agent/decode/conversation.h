/* What one CLI's journal has said so far, in terms that all agents share. A driver reports what it
 * reads through these functions, which keep the state and queue the events. There is no I/O and no
 * clock here. A conversation owns its events, calls and requests. */
#ifndef HOST_AGENT_DECODE_CONVERSATION_H
#define HOST_AGENT_DECODE_CONVERSATION_H

#include "host/agent/decode/event.h"
#include "host/agent/decode/witness.h"
#include "protocol/base/json.h"

#define ID_SIZE         256  /* for any id that a CLI makes up */
#define OUTSTANDING_MAX 1024 /* of calls, of requests, and of subagents */
#define REQUEST_ID_SIZE 96
#define CALL_OUTPUT_MAX MIB
#define SNAPSHOT_SIZE   512
#define BACKGROUND_MAX  16 /* few, since each checkpoint holds them twice */

enum request_kind {
    REQUEST_APPROVAL,
    REQUEST_TOOL,
    REQUEST_CHORE, /* protocol business, which the driver answers by itself */
};

/* A question from the CLI, from when it is asked until its answer is in the journal. */
struct cli_request {
    struct list link;
    enum request_kind kind;
    char id[REQUEST_ID_SIZE]; /* JOB:OFFSET */
    char wire_id[ID_SIZE];    /* the CLI's own, as JSON */
    struct held_event *asked; /* its `text` is whatever the driver needs in order to answer */
    gw_event event;           /* the same without that text */
    bool served;              /* this process has done what it does unasked */
    bool answered;            /* by this process, though the journal may not show it yet */
    uint64_t resend_at;       /* when a routine answer is due again; 0 if none was sent */
};

/* One that the running turn has started, directly or not. */
struct subagent {
    struct list link;
    const struct subagent *parent; /* NULL for the agent's own, or if it is not known */
    char id[ID_SIZE];              /* of its task or thread */
    char call_id[ID_SIZE];         /* that started it */
    char turn_id[ID_SIZE];         /* of its own turn, where it must be interrupted by that */
    char message_id[ID_SIZE];
    uint64_t total_tokens;
    bool working;
    bool is_workflow; /* whose calls of the model are told only as a sum */
    bool interrupted; /* by this process, though the journal may not show it yet */
};

/* A command that still runs, or a wake-up that the agent was promised. */
struct background {
    char id[64];
    char summary[160];
    uint64_t due_ms; /* of a wake-up, by the sandbox's clock; 0 for a command */
};

/* What a host expects of a turn, which it says in a note ahead of each prompt. */
struct terms {
    /* The turn lasts until its subagents are done, and fails unless the model did the work. The
     * first release left no such note, and its turns end where and how the CLI first says. */
    bool strict;
    bool schema, max_cost; /* these options were given */
};

/* What the CLI says of itself, apart from any turn. */
enum activity { ACTIVITY_UNTOLD, ACTIVITY_BUSY, ACTIVITY_IDLE };

/* Whether another program drives the CLI, through a wrapper. That answers the CLI's requests, and
 * gives it either lines of its protocol, or one prompt as plain text. */
enum wrapping { NOT_WRAPPED, WRAPPED_LINES, WRAPPED_TEXT };

/* A place in a conversation, from which the CLI can fork another. A zeroed one is its start. */
struct point {
    char conversation[ID_SIZE];
    char entry[ID_SIZE]; /* the last that is kept; without it, `conversation` has no known point */
    char notice[1024];   /* what the model has yet to be told */
};

/* Reset when a turn begins. */
struct turn_state {
    bool active;
    bool engaged;             /* the CLI has taken it up */
    bool begun;               /* or has said that it is doing so */
    bool awaiting;            /* the CLI has not yet acknowledged the last prompt */
    bool finished;            /* but for that acknowledgement, and for its subagents */
    bool delegated;           /* it has begun work that may outlast the agent's answer */
    bool cut_short;           /* a subagent was stopped, and the agent has not answered since */
    bool broke;               /* it has failed, and its last message will say why */
    bool compacts;            /* its prompt is the command for that, where the driver needs it */
    bool used_tools;          /* or may have */
    char id[ID_SIZE];         /* the CLI's own */
    char prompt_id[ID_SIZE];  /* of its last prompt */
    char message_id[ID_SIZE]; /* of the message being streamed */
    char whole_id[ID_SIZE];   /* of the last message that came in one piece */
    char block_id[ID_SIZE];   /* of the tool call being streamed, */
    char block_name[ID_SIZE]; /* and its tool */
    uint64_t messages, retries;
    uint64_t steps; /* calls of the model, where the driver counts them */
    gw_usage usage;
    gw_usage estimate;   /* on top of `usage`, until the CLI gives its account */
    int refused_status;  /* the model's API has turned the credential down */
    gw_outcome stopping; /* a host has asked it to stop, and why */
    gw_outcome outcome;  /* as note_ending() has it so far, */
    int status;          /* and with which HTTP status */

    char model[ID_SIZE]; /* that wrote the agent's last message, where the driver needs it */
    uint64_t context_tokens, context_size;

    bool awaits_baseline;       /* the files have not been scanned since its prompt */
    bool is_scanned;            /* they have been since its last call of a tool */
    char before[SNAPSHOT_SIZE]; /* the project's snapshot as it began, or "" */
    char left_out[ID_SIZE];     /* an ignored file that it changed, or "" */
};

struct conversation {
    /* Kept from one CLI to the next. */
    char id[ID_SIZE]; /* by which the CLI resumes it */
    uint64_t turn_number;
    uint64_t total_tokens; /* the CLI's running totals */
    double total_cost;
    struct point point; /* that it has reached */
    bool forks;         /* the next CLI is to fork `id` at that point, rather than resume it */

    /* Kept in a checkpoint. */
    bool ready;
    bool can_steer;
    bool text_only; /* it takes no images */
    bool stdio_mcp_only;
    bool takes_instructions; /* otherwise than in a prompt */
    uint64_t turn_offset;    /* where the last turn began, or 0 if this CLI has had none */
    enum activity activity;
    bool strict; /* as the last prompt's terms have it */
    struct background background[BACKGROUND_MAX];
    size_t background_count;

    enum wrapping wrapping;
    gw_usage
        counted_before;  /* by earlier runs, where a wrapped CLI tells only its thread's total */
    gw_approve allowed;  /* what the host allows unasked, where the CLI asks */
    unsigned step;       /* of the handshake, as the driver counts them */
    struct buf offers;   /* what the handshake has offered, for the driver's use */
    char login[ID_SIZE]; /* the way to log in that it has offered, and that needs no person */
    struct buf refusal;  /* why the handshake failed */
    bool takes_title;    /* for its conversation */
    bool forgotten;      /* the CLI could not resume the conversation */
    bool replaced;       /* a host has said that it is starting another */
    bool exited;
    bool adrift;         /* after a gap, until a checkpoint says where things stand */
    uint64_t files_turn; /* the last turn whose changed files have been told */
    struct buf changes;  /* by the turn so far, as JSON */
    char snapshot[SNAPSHOT_SIZE], problem[ID_SIZE]; /* the project's latest, or why there is none */

    struct terms next_terms, terms; /* of the prompt that is to come, and of the turn */
    struct turn_state turn;
    struct buf answer, failure, output; /* the last is the answer that fits a schema */
    struct buf schema;                  /* where it is for us to check that */
    struct list calls, requests, subagents, events;
    size_t call_count, request_count, subagent_count, held_bytes, queued_bytes;
    struct list early_warnings; /* from the CLI's start, kept for its first turn */
    size_t early_count;
    struct witness *witness; /* or NULL */
    gw_event_type last_type;
    bool muted; /* keep the state, but queue nothing */
    bool out_of_memory;
    bool is_host_result; /* the last line was such a one, and `json` has its parameters */

    /* The record and the line being read. */
    char job[72];
    uint64_t offset, line_offset, time_us;
    struct buf text, json, locations; /* scratch for the driver, emptied before each line */
};

void conversation_init(struct conversation *talk);
/* Forgets all but the queued events. */
void conversation_reset(struct conversation *talk);
void conversation_free(struct conversation *talk);

/* Writes an object. Without `same_process`, only what outlives the CLI. */
void conversation_save(const struct conversation *talk, struct buf *out, const char *key,
                       bool same_process);
void conversation_load(struct conversation *talk, struct json saved);

/* ---- Events ---- */

/* The event with its place and, unless it has one, its turn. */
gw_event stamped(const struct conversation *talk, gw_event event);
/* Queues a stamped copy. */
void emit(struct conversation *talk, gw_event event);
/* Queues a copy, as it is, ahead of all others. */
void emit_first(struct conversation *talk, const gw_event *event);
/* Queues the pending requests again, for a reader who starts after they were made. */
void announce_requests(struct conversation *talk);
/* The caller frees it. NULL if there is none. */
struct held_event *take_event(struct conversation *talk);

/* ---- For drivers ---- */

/* Copies an id; a NULL one becomes "". */
void set_id(char id[ID_SIZE], const char *text);
/* The value as one line of JSON in talk->json, or NULL if it is missing. */
const char *quote_json(struct conversation *talk, struct json value);
/* Appends a string, or the "text" of each block in an array, to talk->text. */
void gather_text(struct conversation *talk, struct json content);
/* Describes an image of a prompt in talk->json, unless `data` is missing. That is base64, or a
 * "data:" URL, which has its own media type. */
void gather_image(struct conversation *talk, struct json media_type, struct json data);

static inline bool refuses_credential(int status)
{
    return status == 401 || status == 403;
}

void report_ready(struct conversation *talk, const char *agent);
/* Begins a turn or steers the running one, with talk->text as the prompt, and the images gathered.
 */
void report_prompt(struct conversation *talk, const char *prompt_id);
/* Begins a turn that nobody asked for, unless one is running. */
void report_activity(struct conversation *talk);
/* A piece of text or reasoning. The text of the last message is the turn's answer. */
void report_delta(struct conversation *talk, gw_event delta, struct json text);
void report_retry(struct conversation *talk, gw_event retry);
/* Takes `kind`, and perhaps `name` and `parent_id`. It uses talk->text. */
void report_warning(struct conversation *talk, gw_event warning, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Queues those that were kept, so that whoever reads just the first turn sees them. */
void report_early_warnings(struct conversation *talk);

/* ---- How a turn ends (ending.c) ---- */

#define RESULT_LOST "the turn has ended, but how is unknown: the journal no longer keeps its result"

/* Takes `outcome`, and perhaps `error`, `status` and `json`. Harmless between turns. */
void report_end(struct conversation *talk, gw_event end);
/* Keeps the same for report_noted_end(). Nothing takes the place of a failure. */
void note_ending(struct conversation *talk, gw_event end);
/* Notes that the work is not done, whatever the CLI goes on to say. */
void note_failure(struct conversation *talk, const char *format, ...) PRINTF_LIKE(2, 3);
void report_noted_end(struct conversation *talk);

/* ---- What a turn leaves behind (trail.c) ---- */

/* How a report of the sandbox's filter begins, among the CLI's lines. */
#define STOCK_PREFIX "{\"gangway_cue\":"

void read_stock(struct conversation *talk, struct json report);
/* Tells what the turn changed, if that is known and has not been told. */
void report_files(struct conversation *talk);
/* The CLI's id for the conversation, or NULL if it has lost that. */
void report_conversation(struct conversation *talk, const char *id);
/* The conversation can be forked after this entry. Takes NULL. */
void report_point(struct conversation *talk, const char *entry);
void point_save(const struct point *point, struct buf *out, const char *key);
void point_load(struct point *point, struct json saved);

/* ---- Calls and requests (outstanding.c) ---- */

void outstanding_free(struct conversation *talk);

/* A call that is not `announced` waits for its input: reporting it again replaces it. */
void report_call(struct conversation *talk, gw_event call, bool announced);
const gw_event *find_call(const struct conversation *talk, const char *call_id);
/* For a CLI that tells of all of a message's calls at once, and then runs its commands and edits
 * one at a time: the call starts when those in its way have ended, unless it is seen to run sooner.
 */
void queue_call(struct conversation *talk, const char *call_id);
void report_running(struct conversation *talk, const char *call_id);
/* The output is talk->text, with any talk->locations. False if no such call is open. */
bool report_result(struct conversation *talk, const char *call_id, bool failed);
/* Keeps a piece of an open call's output, up to CALL_OUTPUT_MAX, for a result that has none. */
void report_output(struct conversation *talk, const char *call_id, struct json piece);
/* An open call of that host tool which has made no request yet, or NULL. */
const char *find_host_call(const struct conversation *talk, const char *name);
/* Fails the calls that end with their turn. */
void abandon_calls(struct conversation *talk, gw_outcome turn_outcome);

/* `about` describes the call, and `context` is kept for the answer. False if there is no room. */
bool report_request(struct conversation *talk, enum request_kind kind, struct json wire_id,
                    gw_event about, struct json context);
struct cli_request *find_request(const struct conversation *talk, const char *id);
struct cli_request *find_wire_request(const struct conversation *talk, struct json wire_id);
/* Takes a NULL request. */
void settle_request(struct conversation *talk, struct cli_request *request, gw_outcome outcome);
void withdraw_requests(struct conversation *talk);

/* ---- Subagents (outstanding.c) ---- */

struct subagent *find_subagent(const struct conversation *talk, const char *id);
/* Finds or adds it. NULL if there is no room, or no turn that would wait for it. */
struct subagent *add_subagent(struct conversation *talk, const char *id);
bool subagents_are_working(const struct conversation *talk);
void forget_subagents(struct conversation *talk);

/* ---- Work that outlasts a turn (background.c) ---- */

struct background *find_background(struct conversation *talk, const char *id);
/* Adds or replaces it, if there is room. */
void note_background(struct conversation *talk, const char *id, const char *summary,
                     uint64_t due_ms);
/* Takes NULL. Those after it move up. */
void forget_background(struct conversation *talk, struct background *work);
/* For the start of a turn: one that falls due in mid-turn is still to come at its end. */
void forget_due_wakeups(struct conversation *talk);
void warn_of_background(struct conversation *talk);
void background_save(const struct conversation *talk, struct buf *out);
void background_load(struct conversation *talk, struct json saved);

#endif
