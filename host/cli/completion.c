/* `completion`: the shells' scripts only pass on the words so far, and the answers come from the
 * tables of commands, so they cannot go stale. */
#include <string.h>

#include "host/cli/base/options.h"
#include "host/cli/box/box.h"
#include "host/cli/help.h"

static const char bash_script[] = "_gangway() {\n"
                                  "    local IFS=$'\\n'\n"
                                  "    COMPREPLY=($(\"$1\" completion candidates -- "
                                  "\"${COMP_WORDS[@]:1:COMP_CWORD-1}\" \"$2\" \\\n"
                                  "        2>/dev/null))\n"
                                  "}\n"
                                  "complete -o default -F _gangway gangway\n";

static const char zsh_script[] =
    "#compdef gangway\n"
    "_gangway() {\n"
    "    local -a found\n"
    "    found=(${(f)\"$($words[1] completion candidates -- \"${(@)words[2,CURRENT-1]}\" "
    "\"$PREFIX\" \\\n"
    "        2>/dev/null)\"})\n"
    "    if (( $#found )); then compadd -a found; else _files; fi\n"
    "}\n"
    "if [[ $funcstack[1] == _gangway ]]; then _gangway \"$@\"; else compdef _gangway gangway; fi\n";

static void offer(const char *typed, const char *prefix, const char *word, size_t len)
{
    char whole[128];
    (void)snprintf(whole, sizeof whole, "%s%.*s", prefix, (int)len, word);
    if (strncmp(whole, typed, strlen(typed)) == 0)
        (void)puts(whole);
}

static void offer_commands(const char *typed)
{
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *command = group->commands; command->name; command++)
            offer(typed, "", command->name, strlen(command->name));
}

static bool is_among(const char *name, const char **words, const char **end)
{
    for (size_t len = strlen(name); words < end; words++)
        if (strncmp(*words, "--", 2) == 0 && strcspn(*words + 2, "=") == len &&
            strncmp(*words + 2, name, len) == 0)
            return true;
    return false;
}

/* Of those that are on the line already, only the ones that repeat. */
static void offer_options(const struct command *command, const char **words, const char **typed)
{
    OPTION_EACH (option, command)
        if (option.spec->kind == OPTION_LIST || !is_among(option.spec->name, words, typed))
            offer(*typed, "--", option.spec->name, strlen(option.spec->name));
}

static void offer_sandboxes(struct cli *cli, const char *typed)
{
    gw_provider *provider = cli_provider(cli);
    gw_sandbox_list *list;
    if (!provider || gw_sandboxes(provider, GW_LIST_UNASKED, &list, NULL))
        return;
    for (size_t i = 0; i < list->count; i++) {
        const char *name = gw_sandbox_describe(list->sandboxes[i])->name;
        offer(typed, "", name, strlen(name));
    }
    gw_sandbox_list_free(list);
}

/* Takes the first word of a usage such as "ask|edits|all" or "[BOX]": what is in lower case stands
 * for itself. */
static void offer_usage(struct cli *cli, const char *typed, const char *usage)
{
    for (size_t len; *usage && *usage != ' '; usage += len ? len : 1) {
        len = strcspn(usage, " |[]().");
        if (len == 3 && strncmp(usage, "BOX", len) == 0)
            offer_sandboxes(cli, typed);
        else if (len > 0 && *usage >= 'a' && *usage <= 'z')
            offer(typed, "", usage, len);
    }
}

/* An ACTION is one of those that the details list, each on an indented line. */
static void offer_actions(const char *typed, const char *details)
{
    for (const char *line = details; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, "  ", 2) == 0)
            offer(typed, "", line + 2, strcspn(line + 2, " \n"));
    }
}

/* A word that ends in "..." also stands for all the arguments after it. */
static const char *usage_at(const char *usage, size_t position)
{
    for (size_t len; *usage && position > 0; position--, usage += len + (usage[len] == ' ')) {
        len = strcspn(usage, " ");
        if (len > 3 && strncmp(usage + len - 3, "...", 3) == 0)
            break;
    }
    return usage;
}

/* The option of this word, if the next word is its value. */
static const struct option_spec *wants_value(const struct command *command, const char *word)
{
    OPTION_EACH (option, command)
        if (word[1] == '-' ? strcmp(word + 2, option.spec->name) == 0
                           : word[strlen(word) - 1] == option.spec->letter)
            return option.spec->kind == OPTION_FLAG ? NULL : option.spec;
    return NULL;
}

/* `words` follow the command's name, and end in NULL; the last is the one being typed. */
static void offer_arguments(struct cli *cli, const struct command *command, const char **words)
{
    const struct option_spec *pending = NULL;
    const char **first = words;
    size_t position = 0;
    for (; words[1]; words++) {
        if (strcmp(*words, "--") == 0)
            return;
        if (pending)
            pending = strcmp(*words, "=") == 0 ? pending : NULL; /* bash splits --name=value */
        else if (**words == '-' && (*words)[1])
            pending = wants_value(command, *words);
        else
            position++;
    }
    const char *usage = usage_at(command->usage ? command->usage : "", position);
    if (pending)
        offer_usage(cli, *words, pending->value);
    else if (**words == '-')
        offer_options(command, first, words);
    else if (strncmp(usage, "ACTION", strlen("ACTION")) == 0)
        offer_actions(*words, command->details);
    else
        offer_usage(cli, *words, usage);
}

static int print_candidates(struct cli *cli, const char **words)
{
    if (!words[0] || !words[1]) {
        offer_commands(words[0] ? words[0] : "");
    } else if (strcmp(words[0], "help") == 0) {
        offer_commands(words[1]);
    } else {
        const struct command *command = command_named(words[0]);
        if (command)
            offer_arguments(cli, command, words + 1);
    }
    return 0;
}

/* A failed write shows when main() flushes stdout. */
static int command_completion(struct cli *cli)
{
    const char *shell = cli->args[0];
    if (strcmp(shell, "candidates") == 0)
        return print_candidates(cli, cli->args + 1);
    bool is_bash = strcmp(shell, "bash") == 0;
    if (cli->arg_count > 1 || (!is_bash && strcmp(shell, "zsh") != 0))
        return cli_fail("name one shell: bash or zsh");
    (void)fputs(is_bash ? bash_script : zsh_script, stdout);
    return 0;
}

const struct command shell_commands[] = {
    {
        .name = "completion",
        .usage = "bash|zsh",
        .summary = "Print the script that completes commands, options and sandboxes' names",
        .details = "`make install` and the .deb have put it where the shell looks. Otherwise, add "
                   "one of the\nexamples to ~/.bashrc, or to ~/.zshrc after compinit.",
        .examples = "eval \"$(gangway completion bash)\"\neval \"$(gangway completion zsh)\"",
        .min_args = 1,
        .max_args = ARGS_ANY,
        .run = command_completion,
    },
    {0},
};
