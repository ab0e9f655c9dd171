/* Stdin while an agent works: a program's commands, or a person's prompts and answers. A zeroed
 * `struct lines` is empty, and its owner frees `unread`. */
#ifndef HOST_CLI_AGENT_INPUT_H
#define HOST_CLI_AGENT_INPUT_H

#include "host/cli/base/cli.h"

enum input_kind {
    INPUT_NONE,
    INPUT_ANSWERS,      /* a person at a terminal answers approvals */
    INPUT_CONVERSATION, /* and gives prompts */
    INPUT_JSON,
};

/* From --json, -n and the terminal. Never a conversation. */
enum input_kind input_kind_of(const struct cli *cli);

struct lines {
    struct buf unread;
    size_t taken, scanned;
    bool has_ended; /* stdin has, though lines may be left */
};

/* Reads once. False, having said so, if a line is too long. */
bool lines_read(struct lines *lines);
/* The next whole line without the space at its end, which holds until the next read; or NULL. */
char *lines_next(struct lines *lines, size_t *len);

/* Leaves the cursor after the question. */
void ask_person(const gw_event *request);
/* Whether the line allows it. If not, `*reason` is why, or NULL. */
bool read_answer(const char *line, const char **reason);
/* For when there is nobody to ask. */
void say_pending(const char *box, const gw_event *request);

#endif
