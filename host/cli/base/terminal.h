/* The local terminal, while it stands in for a job's. This module keeps the saved settings, and
 * puts them back however the process ends, short of KILL. */
#ifndef HOST_CLI_BASE_TERMINAL_H
#define HOST_CLI_BASE_TERMINAL_H

#include <stdbool.h>
#include <stdint.h>

/* Changes nothing if stdin is no terminal. */
void terminal_make_raw(void);
/* `reset_screen` also undoes what a full-screen program that is still running may have set up. */
void terminal_restore(bool reset_screen);
bool terminal_is_raw(void);

/* False if there is no terminal to measure. */
bool terminal_size(uint16_t *rows, uint16_t *cols);

/* Reads the answer to a question that ends in [y/N]. */
bool is_answered_yes(void);

#endif
