/* One of an editor's sessions. It carries out the editor's orders one at a time, each as blocking
 * code on a fiber, so that no session holds up another; between them it passes on the agent's
 * events. A session owns its agent, its sync, its orders and its questions. */
#ifndef HOST_ACP_SESSION_H
#define HOST_ACP_SESSION_H

#include "host/acp/updates.h"
#include "host/agent/session/agent.h"

#define BACKLOG_MAX (64 * KIB) /* of lines for the editor, past which no more events are read */
#define NAME_PREFIX "editor-"
#define NAME_DIGITS 12

/* What all sessions of one editor have in common. */
struct acp_shared {
    gw_client *client;
    struct editor editor;
    struct agent_settings settings;
    const gw_sync_options *sync; /* or NULL */
    bool runs_editors_servers;
    bool is_syncing; /* one session at a time does */
    uint64_t question_count;
};

struct acp_session;

/* A message from the editor. Its `work` answers it, unless that fails. */
struct order {
    struct list link;
    const struct method {
        const char *name;
        gw_code (*work)(struct acp_session *session, const struct order *order, gw_error *error);
        enum { OF_OPEN_SESSION, OF_KEPT_SESSION, OF_NEW_SESSION } subject;
        bool awaits_turn; /* it is put off while one is running */
    } * method;
    struct json message, id, params;
    struct json_doc doc;
    struct buf text;
};

struct acp_session {
    struct list link;
    struct acp_shared *shared;
    char name[SESSION_NAME_MAX + 1];
    bool is_open;   /* once it is not, and has no orders, it is freed */
    bool is_loaded; /* from the sandbox's journals */

    char *folder, *directory; /* the editor's name for where it works, and the sandbox's */
    struct buf servers;       /* for gw_agent_options.host_mcp_servers, if not empty */
    gw_approve mode;
    gw_sync *sync;
    gw_agent *agent; /* NULL while another client has the session */
    bool is_cut_off; /* the link has failed, and only the next order tries it again */
    struct updates updates;

    struct list orders;
    struct fiber *fiber;
    struct order *order; /* that the fiber works on; NULL while it ends a turn */
    bool is_preparing;   /* that is a prompt, of which the agent knows nothing yet */

    struct order *prompt; /* that is answered when `turn` ends */
    uint64_t turn;
    bool is_cancelled;
    const gw_event *end;
    struct list questions; /* held events: open approvals, with the request's id as `name` */
};

/* ---- Orders and events (session.c) ---- */

/* Each gives NULL if memory ran out. An order has a copy of the message, which may be missing. */
struct acp_session *session_new(struct acp_shared *shared, const char *name);
struct order *order_new(const struct method *method, struct json message);
void session_free(struct acp_session *session);
void order_free(struct order *order);

/* Takes the order over. */
void session_take(struct acp_session *session, struct order *order);
/* Stops the turn, and the prompts that wait for it. False if memory ran out. */
bool session_cancel(struct acp_session *session);
/* Does a little of what can be done without waiting. False if there was nothing. */
bool session_step(struct acp_session *session);
bool session_is_busy(const struct acp_session *session);
/* Gives up what it is doing. If its CLI is idle, `fiber` is then one that stops it. */
void session_retire(struct acp_session *session);

/* ---- Its folder, agent and past (join.c) ---- */

gw_code session_create(struct acp_session *session, const struct order *order, gw_error *error);
gw_code session_load(struct acp_session *session, const struct order *order, gw_error *error);
gw_code session_resume(struct acp_session *session, const struct order *order, gw_error *error);
gw_code session_set_mode(struct acp_session *session, const struct order *order, gw_error *error);
gw_code session_close(struct acp_session *session, const struct order *order, gw_error *error);
/* Gets a new handle on the agent, in place of any other. */
gw_code session_join(struct acp_session *session, gw_since since, gw_error *error);
void session_leave(struct acp_session *session);

/* ---- The sandbox's sessions (list.c) ---- */

/* It runs on a session that is never opened. */
gw_code list_sessions(struct acp_session *session, const struct order *order, gw_error *error);

/* ---- Keeping the folder in step (folder.c) ---- */

/* Takes the "cwd" of `params`, and with a sync finds or makes its copy. */
gw_code folder_open(struct acp_session *session, struct json params, gw_error *error);
/* Takes the directory from the session's agent. */
gw_code folder_locate(struct acp_session *session, gw_error *error);
/* These do nothing without a sync. They tell the editor what was held back. */
gw_code folder_push(struct acp_session *session, gw_error *error);
gw_code folder_pull(struct acp_session *session, gw_error *error);

/* ---- Turns (turn.c) ---- */

gw_code turn_begin(struct acp_session *session, const struct order *order, gw_error *error);
/* Brings the changes back, and tells how `end` ended. */
void turn_finish(struct acp_session *session);
/* Answers the prompts that wait, and with `even_sent` the one whose turn is running: as cancelled,
 * or with `failure` if that is not NULL. */
void turn_drop_prompts(struct acp_session *session, bool even_sent, const gw_error *failure);
gw_code turn_interrupt(struct acp_session *session, const struct order *order, gw_error *error);

/* ---- Approvals (questions.c) ---- */

gw_approver_fn question_ask;
/* Tells the editor that an approval needs no answer any more, or with NULL that none does. */
void question_withdraw(struct acp_session *session, const char *approval);
/* Forgets the one that has this request's id. False if there is none. */
bool question_close(struct acp_session *session, const char *request);
/* The order is the editor's response. */
gw_code question_answer(struct acp_session *session, const struct order *order, gw_error *error);

#endif
