/* The inside of gw_agent: a decoder fed from a session's jobs, and the duties of a host. Whatever a
 * handle says goes into the journal, and takes effect on its state only when it is read back from
 * there. A handle owns its job, decoder, settings and calls. */
#ifndef HOST_AGENT_SESSION_AGENT_H
#define HOST_AGENT_SESSION_AGENT_H

#include "host/agent/credentials/model_proxy.h"
#include "host/agent/mcp/proxy.h"
#include "host/agent/session/decoder.h"
#include "host/agent/settings/sessions.h"
#include "host/core/fiber.h"
#include "host/jobs/control.h"

#define NEVER UINT64_MAX /* as a deadline */

struct startup {
    bool under_way;
    unsigned next_step; /* of the handshake; those before it have been said */
    bool greeted;
    uint64_t deadline;
};

struct turn_watch {
    uint64_t turn; /* that the times below belong to */
    uint64_t began, heard;
    bool stall_told;
    struct call processes;

    uint64_t stopping_turn; /* this handle has asked it to stop */
    bool interrupt_sent;
    uint64_t held_until, stop_deadline;
};

struct file_scan {
    struct call baseline, report;
    bool baseline_asked;
    bool at_home; /* the agent works in its home */
    uint64_t due_turn, asked_turn;
};

/* The one claim or answer that a callback's request has under way. It outlasts a timeout, a cancel
 * and a lost link, so that a tool is neither skipped nor left without its result. */
struct errand {
    enum errand_kind { ERRAND_NONE, ERRAND_CLAIM, ERRAND_ANSWER } kind;
    char id[REQUEST_ID_SIZE];
    struct buf lines; /* of the answer */
    struct job_send send;
    bool is_repeat; /* the bridge may have taken it before it forgot us */
};

struct gw_agent {
    gw_client *client;
    struct agent_settings settings;
    struct agent_settings kept; /* owns the set-up that `settings` took over from the CLI before */
    struct cli_launch launch;
    const char *state_folder; /* the bridge's */
    const char *folder;       /* the session's own in that, outside the project and the home */
    struct string_list launch_texts;
    struct signature running; /* of the CLI that `job` is */
    bool own_unproven;        /* that CLI is the sandbox's own, and not the pinned release */
    bool own_failed;          /* such a one did not get ready */

    gw_job *job; /* NULL until a new session is launched */
    uint64_t job_number;
    gw_decoder *decoder;
    struct conversation *talk;
    uint64_t joined_number, joined_end; /* where the session is known to have stood */
    uint64_t muted_until;
    uint64_t next_look, last_look; /* for the CLI that is to take the place of `job` */
    struct job_search search;
    uint64_t prompts_sent, prompts_in_doubt;
    bool end_is_unknown; /* a prompt may be in the journal, beyond `joined_end` */
    struct call end_query;

    struct buf checkpoint; /* the members of the last one */
    uint64_t checkpoint_turn;

    struct model_proxy *proxy; /* while it keeps the key on the host */
    struct mcp_proxy *mcp_proxy;
    struct mcp_tools mcp_tools;
    struct errand errand;
    struct fiber *starter; /* a gw_agent_start() whose timeout has passed */
    struct startup startup;
    struct turn_watch watch;
    struct file_scan files;
    uv_timer_t alarm;
};

static inline bool agent_is_consumer(const gw_agent *agent)
{
    return !(agent->settings.options.flags & GW_AGENT_OBSERVE);
}

static inline bool agent_is_running(const gw_agent *agent)
{
    return agent->job && !agent->talk->exited;
}

/* ---- Opening and closing (agent.c) ---- */

/* A handle with its options read, and no session. Close it whatever happens. */
gw_code agent_new(gw_client *client, const gw_agent_options *options, gw_agent **handle,
                  gw_error *error);
/* The CLI is started anew with it for the next turn. Until then it holds where the host answers. */
void agent_set_policy(gw_agent *agent, gw_approve policy);

/* ---- Reading on (follow.c) ---- */

/* Events begin with the record at `since`; those before it only bring the state up to date. With
 * `only_looks`, a consumer too joins as an observer. */
gw_code agent_join(gw_agent *agent, const struct session_job *job, uint64_t since, bool only_looks,
                   gw_error *error);
bool agent_is_behind(const gw_agent *agent);
/* Reads a little further, queueing events. GW_AGAIN at the deadline, GW_END if there is no more. */
gw_code agent_advance(gw_agent *agent, uint64_t deadline, gw_error *error);
/* Reads all that is known to be there, and all that has arrived since. Public calls begin with it,
 * so it also refuses one from the log's callback, and sees a start through. */
gw_code agent_catch_up(gw_agent *agent, gw_error *error);
/* Takes over a job that has just been spawned. */
void agent_adopt(gw_agent *agent, gw_job *job, const char *meta);
/* Leaves the next consumer its place. */
void agent_sign_off(gw_agent *agent);

/* ---- Saying things (post.c) ---- */

/* These do not wait, and free `lines` or `note`. `key` may be NULL. */
gw_code agent_post(gw_agent *agent, const char *key, struct buf *lines, gw_error *error);
/* Opens the object of a note about a turn; agent_post_note() closes it. */
void begin_note(struct buf *note, const char *kind, uint64_t turn);
gw_code agent_post_note(gw_agent *agent, const char *key, struct buf *note, gw_error *error);
/* This one waits until the lines are in the journal. With no `key` they are a prompt, and the
 * handle is then behind until it has read them, or knows that they never came. */
gw_code agent_send(gw_agent *agent, const char *key, struct buf *lines, gw_error *error);

/* ---- Prompts (prompt.c) ---- */

/* As gw_agent_prompt(), unless a prompt with this key has been sent to the CLI: then it reads on
 * until `turn` has begun. */
gw_code agent_prompt_once(gw_agent *agent, const char *prompt, const gw_images *images,
                          const char *key, uint64_t turn, gw_error *error);

/* ---- Starting and stopping the CLI (launch.c, prepare.c) ---- */

gw_code agent_require_consumer(const gw_agent *agent, gw_error *error);
/* Goes on with a start that was left under way, if there is one. */
gw_code agent_resume_start(gw_agent *agent, uint64_t deadline, gw_error *error);
/* Says the next part of the handshake, if one is due. */
gw_code agent_greet(gw_agent *agent, gw_error *error);
/* gw_agent_install() in two parts, with time for other work between them. */
struct head_start;
gw_code agent_begin_install(gw_client *client, const gw_agent_options *options,
                            struct head_start *start, gw_error *error);
gw_code agent_install(gw_client *client, const gw_agent_options *options,
                      const struct head_start *start, gw_error *error);
/* Sets `folder`, and launch.cwd as the CLI will see it. They hold until the next launch. */
gw_code agent_find_folders(gw_agent *agent, gw_error *error);
/* Makes the command and environment of a CLI, to which the caller adds the arguments. */
gw_code prepare_launch(gw_agent *agent, struct string_list *argv, struct string_list *env,
                       gw_error *error);
/* Writes a file in `folder` that only its owner can read. `path`, unless NULL, gets its whole path,
 * which holds until the next launch. */
gw_code agent_write_private(gw_agent *agent, const char *name, const struct buf *text,
                            const char **path, gw_error *error);
void say_credential(const gw_agent *agent);

/* ---- What the next CLI keeps (setup.c) ---- */

/* Gives a handle with no set-up that of the session's last CLI, and warns of what that had and the
 * next will not. Both need `folder`. */
gw_code setup_recall(gw_agent *agent, gw_error *error);
gw_code setup_save(gw_agent *agent, gw_error *error);

/* ---- The key that stays here (key_on_host.c) ---- */

/* The first two do nothing for a handle that passes its key on. */
gw_code key_check(const struct agent_settings *settings, gw_error *error);
/* Serves the session's model calls from now on. `noted` is as for relay_open(). */
gw_code key_serve(gw_agent *agent, struct json noted, gw_error *error);
void key_add_dummy(gw_agent *agent, struct string_list *env);

/* ---- MCP servers that run here (host_mcp.c) ---- */

/* Serves them from now on. A handle with none still answers a CLI that has some, or its calls
 * would wait for ever. */
gw_code host_mcp_serve(gw_agent *agent, struct json noted, gw_error *error);
bool host_mcp_is_wanted(const gw_agent *agent);
/* For after each line that is read. */
void host_mcp_hear(gw_agent *agent, bool turn_has_ended);
/* Sets launch.mcp_servers. */
gw_code host_mcp_list(gw_agent *agent, gw_error *error);

/* ---- Approvals and host tools (answer.c, answer_callback.c) ---- */

#define DENIED "The user denied this action."

static inline bool is_routine(const struct cli_request *request)
{
    return request->kind == REQUEST_CHORE || request->event.automatic;
}

/* Answers what needs nobody: chores, and approvals that the policy settles. Does not wait, and
 * lowers *wake to when it is next needed. */
gw_code answer_routine(gw_agent *agent, uint64_t *wake, gw_error *error);
/* Runs the caller's tools and approver, until one of them leaves events in the queue. */
gw_code answer_by_callback(gw_agent *agent, uint64_t deadline, gw_error *error);
/* Claims a call that the caller is about to be told of, and will answer itself. */
gw_code claim_for_caller(gw_agent *agent, gw_event *event, uint64_t deadline, gw_error *error);
/* Sees the errand through, if there is one. */
gw_code errand_finish(gw_agent *agent, uint64_t deadline, gw_error *error);
void errand_drop(gw_agent *agent);

/* ---- Caps, stalls and interrupts (watch.c) ---- */

/* Acts on caps, silences and unheeded interrupts, and lowers *wake to when it is next needed. */
gw_code watch_turn(gw_agent *agent, uint64_t *wake, gw_error *error);
void watch_hear(gw_agent *agent);
gw_code stop_turn(gw_agent *agent, gw_outcome why, gw_error *error);

/* ---- The files that a turn changed (cues.c), also with a bridge that has no cues (files.c) ----
 */

bool cues_are_wanted(const gw_agent *agent);
/* Adds members to the request that spawns a CLI, and to its meta. */
gw_code cues_prepare(gw_agent *agent, struct buf *request, struct buf *meta, gw_error *error);

/* Patterns, one on each line. */
void add_home_state(struct buf *patterns);
gw_code files_start_baseline(gw_agent *agent, gw_error *error);
gw_code files_await_baseline(gw_agent *agent, gw_error *error);
void files_note_turn_end(gw_agent *agent);
/* Asks for the report that is due, if any, and puts it in the journal when it comes. */
gw_code files_ask(gw_agent *agent, gw_error *error);
/* Puts the report in the queue ahead of this event, if it ends a turn that is due one. */
gw_code files_tell_before(gw_agent *agent, const gw_event *end, uint64_t deadline, gw_error *error);

#endif
