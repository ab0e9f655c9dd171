/* What other commands take from `gangway agent`: its options, the view of
 * events, and sessions in the place of jobs. Callers own each plan and view. */
#ifndef HOST_CLI_AGENT_AGENT_H
#define HOST_CLI_AGENT_AGENT_H

#include "host/cli/base/cli.h"

/* ---- Options (agent_options.c) ---- */

/* Those that `agent` and `run` share, --detach among them. A command adds json_option itself, and
 * env_options if --env is meant for the agent. */
extern const struct option_spec agent_options[];

struct agent_plan {
    gw_agent_options options; /* the caller may set `cwd` and `env`, and add GW_AGENT_ISOLATED */
    const char *prompt;       /* or NULL */

    /* private */
    char **owned;
    size_t owned_count;
    char **given_env;
    const char **variables;
    gw_tool *tools;
    const gw_tool **tool_list;
};

/* Reads the options, and the prompt from stdin if it is "-". Needs no sandbox; follow it with
 * gw_agent_check() to check the credentials too, and later gw_agent_install(). False with
 * cli->error set. Free the plan in either case. */
bool agent_plan_read(struct cli *cli, const char *prompt, struct agent_plan *plan);
/* The part of that which finds `options.credentials`. */
bool agent_plan_read_variables(struct cli *cli, struct agent_plan *plan);
void agent_plan_free(struct agent_plan *plan);

/* Warns if cli_sandbox() keeps this agent, or with NULL every one, from its model. */
void cli_warn_if_cut_off(struct cli *cli, const char *agent);

/* ---- A session in the place of a job (agent_session.c) ---- */

/* False also if the bridge cannot be asked; the caller's next call then fails in the same way. */
bool is_session(gw_client *client, const char *name);
/* Each returns the exit code, having said what went wrong. They take the sandbox's name from
 * cli->args[0], and honour --json if the command has it. */
int session_attach(struct cli *cli, gw_client *client, const char *name);
int session_logs(struct cli *cli, gw_client *client, const char *name, bool follow);
int session_wait(struct cli *cli, gw_client *client, const char *name);
/* With a NULL `signal`, stops the CLI and all that it started. */
int session_kill(struct cli *cli, gw_client *client, const char *name, const char *signal);

/* ---- The view of events (agent_view.c) ---- */

enum view_style {
    VIEW_TURN,       /* progress on stderr, and each turn's answer on stdout */
    VIEW_ANSWER,     /* only the answer, or why there is none */
    VIEW_TRANSCRIPT, /* everything on stdout, prompts included */
    VIEW_JSON,       /* one event a line on stdout */
};

/* Set `style` and zero the rest. It holds no memory. */
struct agent_view {
    enum view_style style;
    bool verbose; /* raw events too */

    /* private */
    FILE *open_line; /* where streamed text stopped short of a newline */
    gw_event_type streaming;
    bool answer_shown;
};

/* False if stdout could not be written. */
bool agent_view_show(struct agent_view *view, const gw_event *event);
/* Ends a line of streamed text, before something else is printed. */
void agent_view_break(struct agent_view *view);
/* The view that --json and --verbose ask for. */
struct agent_view agent_view_of(const struct cli *cli);
/* Names the session of a turn that is left running. Returns the exit code. */
int print_detached(bool json, const char *session, uint64_t turn);

#endif
