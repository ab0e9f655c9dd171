/* Signal names. The wire carries names, since the numbers differ between systems. */
#ifndef PROTOCOL_BASE_SIGNALS_H
#define PROTOCOL_BASE_SIGNALS_H

#include "protocol/base/base.h"

#define SIGNAL_NAME_SIZE 12

/* Takes "TERM", "SIGTERM", "term" or "15". Returns Linux's number, or 0 if there is none. */
int signal_number(const char *name);
/* Writes the name of Linux's signal without "SIG", or its number if it has none. Returns `out`. */
const char *signal_name(int number, char out[SIGNAL_NAME_SIZE]);

#endif
