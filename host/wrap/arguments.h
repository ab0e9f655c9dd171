/* Walking a wrapped CLI's arguments, by its driver's table. It knows only the options that matter
 * to a wrapper, and takes all else as it comes. Owns nothing. */
#ifndef HOST_WRAP_ARGUMENTS_H
#define HOST_WRAP_ARGUMENTS_H

#include "host/agent/drivers/wrap.h"

/* One word. Set `table` and `rest`, and zero the others. */
struct argument {
    const struct cli_option *table;
    const char *const *rest;

    const char *word;
    const struct cli_option *option; /* that this word gives a value or, if it takes none, is */
    const char *value;               /* the end of `word`, past any `value_start`; or NULL */
    bool stands_alone;               /* it is surely no option, nor the value of one */

    /* private */
    const struct cli_option *taker; /* of the next word */
    bool taker_has_one, is_unknown_option, is_past_options;
};

/* False after the last. */
bool argument_next(struct argument *argument);

#define ARGUMENT_EACH(argument, wrap, args)                                                        \
    for (struct argument argument = {.table = (wrap)->options, .rest = (args)};                    \
         argument_next(&(argument));)

#endif
