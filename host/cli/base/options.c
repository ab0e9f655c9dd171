#include "host/cli/base/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/base/guess.h"

struct given_option {
    const struct option_spec *spec;
    struct buf values; /* pointers, with a NULL after them */
    uint64_t number;
    const char *source;
};

const struct option_spec json_option[] = {
    {"json", 0, OPTION_FLAG, NULL, "print JSON, for programs"},
    {0},
};

static const struct option_spec common_options[] = {
    {"give-up", 0, OPTION_DURATION, "D", "stop reconnecting after this long (default 5m)"},
    {"ping", 0, OPTION_DURATION, "D", "time between pings on a quiet link (default 5s)"},
    {"verbose", 'v', OPTION_FLAG, NULL, "log what is sent and received, with secrets masked"},
    {"help", 'h', OPTION_FLAG, NULL, "show this help"},
    {0},
};

/* The first mistake is the one to tell: the others may follow from it. */
#define reject(cli, ...)                                                                           \
    (!(cli)->error.code && set_error(&(cli)->error, GW_ERR_INVALID, __VA_ARGS__))

/* ---- Values ---- */

static bool check_value(struct cli *cli, struct given_option *given, const char *value)
{
    const struct option_spec *spec = given->spec;
    if (spec->kind == OPTION_NUMBER && !parse_whole_number(value, &given->number))
        return reject(cli, "--%s takes a whole number, not \"%s\"", spec->name, value);
    if (spec->kind == OPTION_DURATION && !parse_duration(value, &given->number))
        return reject(cli, "--%s takes a duration such as " DURATION_EXAMPLES ", not \"%s\"",
                      spec->name, value);
    return true;
}

/* ---- Reading what was given ---- */

static struct given_option *find_given(const struct cli *cli, const char *name)
{
    for (size_t i = 0; i < cli->given_count; i++)
        if (strcmp(cli->given[i].spec->name, name) == 0)
            return &cli->given[i];
    return NULL;
}

bool cli_has(const struct cli *cli, const char *name)
{
    return find_given(cli, name) != NULL;
}

const char *const *cli_list(const struct cli *cli, const char *name)
{
    static const char *const none[] = {NULL};
    const struct given_option *given = find_given(cli, name);
    return given && given->values.data ? (const void *)given->values.data : none;
}

const char *cli_text(const struct cli *cli, const char *name)
{
    return cli_list(cli, name)[0];
}

uint64_t cli_number(const struct cli *cli, const char *name, uint64_t fallback)
{
    const struct given_option *given = find_given(cli, name);
    return given ? given->number : fallback;
}

/* ---- Parsing ---- */

/* A name, a path, an amount or a choice. Free text, a command, JSON or a URL may hold a secret. */
static bool may_show(const struct option_spec *spec, const char *value)
{
    static const char *const plain[] = {"DIR", "FILE", "OUT", "PATH", "NAME", "ID",
                                        "JOB", "N",    "D",   "S",    "USD"};
    bool is_plain = islower((unsigned char)spec->value[0]);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        is_plain |= strcmp(spec->value, plain[i]) == 0;
    return is_plain && !strpbrk(value, ":@=");
}

static void warn_if_replaced(const struct option_spec *spec, const char *earlier, const char *later)
{
    if (!earlier || strcmp(earlier, later) == 0)
        return;
    if (may_show(spec, earlier))
        cli_say("warning: --%s takes one value, and the last counts; \"%.200s\" is ignored",
                spec->name, earlier);
    else
        cli_say("warning: --%s takes one value, and the last counts; an earlier one is ignored",
                spec->name);
}

/* A later value replaces an earlier one, unless the option is a list. */
static bool give(struct cli *cli, const struct option_spec *spec, const char *value)
{
    struct given_option *given = find_given(cli, spec->name);
    if (!given) {
        given = &cli->given[cli->given_count++];
        given->spec = spec;
    }
    if (spec->kind == OPTION_FLAG)
        return true;
    if (!value)
        return reject(cli, "--%s needs a value (%s)", spec->name, spec->value);
    if (spec->kind != OPTION_LIST && !cli->error.code)
        warn_if_replaced(spec, cli_text(cli, spec->name), value);
    const char *tail[] = {value, NULL};
    buf_truncate(&given->values,
                 spec->kind == OPTION_LIST ? excess(given->values.len, sizeof value) : 0);
    return (buf_add(&given->values, tail, sizeof tail) || reject(cli, "out of memory")) &&
           check_value(cli, given, value);
}

static bool is_lacking(const struct command *command, const struct option_spec *spec)
{
    for (const char *const *name = command->lacks; name && *name; name++)
        if (strcmp(*name, spec->name) == 0)
            return true;
    return false;
}

bool option_walk_on(struct option_walk *walk)
{
    for (walk->spec = walk->spec ? walk->spec + 1 : NULL;; walk->spec++) {
        while (!walk->spec || !walk->spec->name) {
            size_t group = walk->next_group++;
            if (group > OPTION_GROUPS_MAX)
                return false;
            walk->spec = group < OPTION_GROUPS_MAX ? walk->command->options[group] : common_options;
            walk->heading = NULL;
        }
        if (walk->spec->kind == OPTION_HEADING)
            walk->heading = walk->spec->name;
        else if (!is_lacking(walk->command, walk->spec))
            return true;
    }
}

static bool reject_unknown_option(struct cli *cli, const char *word, size_t len)
{
    const char *command = cli->command->name;
    struct guess guess = {.typed = word + 2, .len = len - 2};
    OPTION_EACH (option, cli->command)
        if (len > 2)
            guess_consider(&guess, option.spec->name);
    if (guess.best)
        return reject(cli, "%s has no option %.*s; did you mean --%s?", command, (int)len, word,
                      guess.best);
    return reject(cli,
                  "%s has no option %.*s; see `gangway %s --help`, or put \"--\" before arguments "
                  "that start with a dash",
                  command, (int)len, word, command);
}

static bool matches(const struct option_spec *spec, const char *name, size_t len, bool is_long)
{
    return is_long ? strlen(spec->name) == len && memcmp(spec->name, name, len) == 0
                   : spec->letter == *name;
}

static const struct option_spec *find_spec(const struct command *command, const char *name,
                                           size_t len, bool is_long)
{
    OPTION_EACH (option, command)
        if (matches(option.spec, name, len, is_long))
            return option.spec;
    return NULL;
}

bool cli_takes(const struct cli *cli, const char *name)
{
    return find_spec(cli->command, name, strlen(name), true) != NULL;
}

size_t common_option_width(const char *word)
{
    bool is_long = strncmp(word, "--", 2) == 0;
    const char *name = word + (is_long ? 2 : 1);
    size_t len = strcspn(name, "=");
    const struct option_spec *spec =
        word[0] == '-' && len > 0 ? find_spec(&(struct command){0}, name, len, is_long) : NULL;
    return !spec ? 0 : spec->kind == OPTION_FLAG || name[len] ? 1 : 2;
}

static const char *take_word(char ***words)
{
    return **words ? *(*words)++ : NULL;
}

static bool parse_long(struct cli *cli, const char *name, char ***rest)
{
    size_t len = strcspn(name, "=");
    const struct option_spec *spec = find_spec(cli->command, name, len, true);
    if (!spec)
        return reject_unknown_option(cli, name - 2, len + 2);
    if (spec->kind == OPTION_FLAG)
        return name[len] ? reject(cli, "--%s takes no value", spec->name) : give(cli, spec, NULL);
    return give(cli, spec, name[len] ? name + len + 1 : take_word(rest));
}

static bool parse_letters(struct cli *cli, const char *letters, char ***rest)
{
    for (; *letters; letters++) {
        const struct option_spec *spec = find_spec(cli->command, letters, 1, false);
        if (!spec)
            return reject_unknown_option(cli, (char[]){'-', *letters}, 2);
        if (spec->kind != OPTION_FLAG)
            return give(cli, spec, letters[1] ? letters + 1 : take_word(rest));
        give(cli, spec, NULL);
    }
    return true;
}

bool options_parse(struct cli *cli, char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    cli->args = calloc(count + 2, sizeof *cli->args);           /* a command may fill in one more */
    cli->given = calloc(count + UINT8_MAX, sizeof *cli->given); /* one word can hold many letters */
    cli->given_count = 0;
    if (!cli->args || !cli->given)
        return reject(cli, "out of memory");

    const char *word;
    while ((word = take_word(&words)) && strcmp(word, "--") != 0) {
        if (word[0] != '-' || !word[1])
            cli->args[cli->arg_count++] = word;
        else if (word[1] == '-')
            parse_long(cli, word + 2, &words);
        else
            parse_letters(cli, word + 1, &words);
    }
    while ((word = take_word(&words)))
        cli->args[cli->arg_count++] = word;
    return cli->error.code == GW_OK;
}

bool options_give(struct cli *cli, const char *name, const char *value, const char *source)
{
    if (give(cli, find_spec(cli->command, name, strlen(name), true), value)) {
        find_given(cli, name)->source = source;
        return true;
    }
    const gw_error why = cli->error;
    return set_error(&cli->error, why.code, "%s: %s", source, why.message);
}

const char *options_source(const struct cli *cli, const char *name)
{
    const struct given_option *given = find_given(cli, name);
    return given ? given->source : NULL;
}

void options_free(struct cli *cli)
{
    for (size_t i = 0; i < cli->given_count; i++)
        buf_free(&cli->given[i].values);
    free(cli->given);
    free((void *)cli->args);
}
