/* The bridge's log, which bridge_log() writes to. This module keeps its latest lines in memory for
 * clients to fetch. A thread copies them to stderr, so that a full pipe there holds nothing up. */
#ifndef BRIDGE_OS_LOG_H
#define BRIDGE_OS_LOG_H

#include "protocol/base/fault.h"

/* Starts the thread, which holds the lines back until log_release(). */
bool log_start(struct fault *fault);
/* Stderr is now what it will stay. */
void log_release(void);
/* For the guardian, whose lines a bridge inherits and writes, since stderr may block. */
void log_forget(void);
/* Gives the thread a moment to finish, before the process exits. */
void log_flush(void);

/* One timestamped line. Never pass it a secret, or a job's arguments. */
void bridge_log(const char *format, ...) PRINTF_LIKE(1, 2);
/* For what anyone can provoke. Past a few lines a second they are only counted, so that they cannot
 * quickly push all else out of the log. */
void log_refusal(const char *format, ...) PRINTF_LIKE(1, 2);

/* Writes the members "from", "next" and "text": the lines that are kept from that offset on. */
void log_put(struct buf *out, uint64_t from);

#endif
