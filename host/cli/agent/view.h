/* Events as a person reads them. All that came from the sandbox goes through print_untrusted().
 * The caller owns a view. */
#ifndef HOST_CLI_AGENT_VIEW_H
#define HOST_CLI_AGENT_VIEW_H

#include "host/cli/base/cli.h"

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

/* None of these ends the line. */
void print_plain(FILE *file, const char *text);
/* The start of the first line, cut between characters. */
void print_brief(FILE *file, const char *text);
void print_call(FILE *file, const gw_event *call);
void print_usage(FILE *file, const gw_usage *usage);

#endif
