/* The part of signal handling that only main.c needs; the rest is in cli.h. */
#ifndef HOST_CLI_BASE_SIGNALS_H
#define HOST_CLI_BASE_SIGNALS_H

/* The loop is about to be freed, so handlers must no longer cancel it. */
void cli_forget_loop(void);

#endif
