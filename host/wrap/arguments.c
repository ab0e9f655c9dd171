#include "host/wrap/arguments.h"

#include <string.h>

#include "host/core/text.h"

static void take_value(struct argument *argument, const struct cli_option *option,
                       const char *value)
{
    const char *start = text_or(option->value_start, "");
    if (text_starts(value, start)) {
        argument->option = option;
        argument->value = value + strlen(start);
    }
}

/* What follows the option's name in `word`: nothing, "=VALUE" or, after a short name, "VALUE". */
static const char *after_name(const struct cli_option *option, const char *word)
{
    size_t len = strlen(option->name);
    if (text_starts(word, option->name) && (!word[len] || word[len] == '='))
        return word + len;
    if (option->short_name && text_starts(word, option->short_name))
        return word + strlen(option->short_name);
    return NULL;
}

static void take_option(struct argument *argument)
{
    const struct cli_option *option = argument->table;
    const char *rest = NULL;
    while (option->name && !(rest = after_name(option, argument->word)))
        option++;
    if (!rest)
        return;
    if (option->role == VALUE_NONE)
        argument->option = option;
    else if (*rest)
        take_value(argument, option, rest + (*rest == '='));
    else
        argument->taker = option;
}

bool argument_next(struct argument *argument)
{
    if (!argument->rest || !*argument->rest)
        return false;
    const char *word = argument->word = *argument->rest++;
    const struct cli_option *taker = argument->taker;
    bool is_value = taker && (!argument->taker_has_one || *word != '-');
    bool was_past_options = argument->is_past_options;
    argument->option = NULL;
    argument->value = NULL;
    argument->taker = is_value && taker->takes_many ? taker : NULL;
    argument->taker_has_one = is_value;
    if (is_value)
        take_value(argument, taker, word);
    else if (strcmp(word, "--") == 0)
        argument->is_past_options = true;
    else if (!argument->is_past_options)
        take_option(argument);
    bool is_unknown = !is_value && !argument->option && !argument->taker;
    bool is_option = *word == '-' && !was_past_options;
    argument->stands_alone = is_unknown && !is_option && !argument->is_unknown_option;
    argument->is_unknown_option =
        is_unknown && is_option && !argument->is_past_options && !strchr(word, '=');
    return true;
}
