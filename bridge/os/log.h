/* The bridge's log, which bridge_log() writes to. This module keeps its latest lines in memory for
 * clients to fetch. A thread copies them to stderr, so that a full pipe there holds nothing up. */
#ifndef BRIDGE_OS_LOG_H
#define BRIDGE_OS_LOG_H

#include "bridge/clients/request.h"

extern const struct op log_ops[];

/* Starts the thread, which holds the lines back until log_release(). */
bool log_start(struct fault *fault);
/* Stderr is now what it will stay. */
void log_release(void);
/* Gives the thread a moment to finish, before the process exits. */
void log_flush(void);

/* For what anyone can provoke. Past a few lines a second they are only counted, so that they cannot
 * quickly push all else out of the log. */
void log_refusal(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
