/* Finds what has changed in a project since its last mark, and which of it is the work of whoever
 * was at it. Times only say where to look; content decides. It needs no git, and stores nothing.
 * The caller owns the list. */
#ifndef HOST_PROJECT_SURVEY_H
#define HOST_PROJECT_SURVEY_H

#include "host/project/project.h"

/* Patterns for what git and the agents' CLIs keep in a project for themselves. */
#define NEVER_WORK                                                                                 \
    ".git\n"                                                                                       \
    "**/.claude/settings.local.json\n"                                                             \
    "**/.claude/scheduled_tasks.json\n"                                                            \
    "**/.claude/scheduled_tasks.lock\n"                                                            \
    "**/.claude/agent-memory-local\n"                                                              \
    "**/.claude/agent-registry.json\n"                                                             \
    "**/.claude/assistant-daemon-state.json\n"                                                     \
    "**/.claude/first-run\n"                                                                       \
    "**/.claude/checkpoints/\n"                                                                    \
    "**/.claude/mailbox/\n"                                                                        \
    "**/.claude/routines/.state/\n"

/* `changes` gets what a mark by `by` would hold. The project's history must be up to date. */
gw_code survey(const gw_project *project, gw_author by, struct manifest *changes, gw_error *error);

#endif
