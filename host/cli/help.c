#include "host/cli/help.h"

#include <string.h>

#include "host/cli/base/options.h"
#include "protocol/base/guess.h"

#define HELP_COLUMN 28
#define HELP_WIDTH  100
#define REPEATS     "(repeatable)"

const struct command_group command_groups[] = {
    {"Tasks", run_commands},         {"Many tasks", batch_commands},
    {"Sandboxes", sandbox_commands}, {"Agents", agent_commands},
    {"Turns", history_commands},     {"For SDKs and scripts", wrap_commands},
    {"Jobs", job_commands},          {"Files", file_commands},
    {"Debugging", debug_commands},   {"Remote access", access_commands},
    {"Your shell", shell_commands},  {0},
};

const struct command *command_named(const char *name)
{
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *command = group->commands; command->name; command++)
            if (strcmp(command->name, name) == 0)
                return command;
    return NULL;
}

/* ---- Hints ---- */

/* What docker, kubectl and E2B's own command call the same things. */
static const struct synonym {
    const char *theirs, *ours;
} synonyms[] = {
    {"create", "new"},      {"list", "ls"},      {"ps", "ls"},           {"get", "ls"},
    {"describe", "info"},   {"status", "info"},  {"rm", "destroy"},      {"delete", "destroy"},
    {"stop", "pause"},      {"start", "resume"}, {"unpause", "resume"},  {"ssh", "shell"},
    {"connect", "shell"},   {"copy", "cp"},      {"commit", "snapshot"}, {"build", "template"},
    {"images", "template"},
};

static const char *guess_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (strcmp(synonyms[i].theirs, name) == 0)
            return synonyms[i].ours;
    struct guess guess = {.typed = name, .len = strlen(name)};
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *command = group->commands; command->name; command++)
            guess_consider(&guess, command->name);
    return guess.best;
}

const struct command *find_command(const char *name)
{
    const struct command *command = command_named(name);
    if (command)
        return command;
    const char *guess = guess_command(name);
    if (guess)
        cli_say("there is no command \"%s\"; did you mean \"%s\"?", name, guess);
    else if (*name == '-')
        cli_say("a command must come before %s; `gangway --help` lists them", name);
    else
        cli_say("there is no command \"%s\"; `gangway --help` lists them", name);
    return NULL;
}

/* ---- Help. A failed write shows when main() flushes stdout. ---- */

void print_overview(FILE *file)
{
    (void)fputs(
        "Gangway runs coding agents and commands in a sandbox, over a link that loses nothing.\n\n"
        "Usage: gangway COMMAND [OPTION]... [ARGUMENT]...\n\n"
        "`gangway COMMAND --help` has options and examples; `gangway --version` the version.\n"
        "BOX is a sandbox's name, or a bridge's ws:// or wss:// URL. A duration D reads 500ms, "
        "30s,\n"
        "10m or 1h. Exit code 125 means that Gangway itself failed or was misused.\n",
        file);
    for (const struct command_group *group = command_groups; group->title; group++) {
        (void)fprintf(file, "\n%s:\n", group->title);
        for (const struct command *command = group->commands; command->name; command++)
            (void)fprintf(file, "  %-11s %s\n", command->name, command->summary);
    }
    (void)fputs(
        "\nEnvironment:\n"
        "  E2B_API_KEY        the key from https://e2b.dev/dashboard; E2B_DOMAIN picks a region\n"
        "  ANTHROPIC_API_KEY  for Claude Code; OPENAI_API_KEY for Codex; either for OpenCode\n"
        "  GANGWAY_TOKEN      the token of a bridge that is given by its URL\n"
        "  GANGWAY_HOME       where names are saved (default ~/.local/state/gangway)\n"
        "  NO_COLOR           turns colour off\n",
        file);
}

static void print_option(const struct option_spec *spec)
{
    int width = spec->letter ? printf("  -%c, --%s", spec->letter, spec->name)
                             : printf("      --%s", spec->name);
    if (spec->value)
        width += printf(" %s", spec->value);
    bool fits = width < HELP_COLUMN - 1;
    printf("%s%*s%s", fits ? "" : "\n", HELP_COLUMN - (fits ? width : 0), "", spec->help);
    if (spec->kind != OPTION_LIST)
        printf("\n");
    else if (HELP_COLUMN + strlen(spec->help) + strlen(" " REPEATS) <= HELP_WIDTH)
        printf(" " REPEATS "\n");
    else
        printf("\n%*s" REPEATS "\n", HELP_COLUMN, "");
}

static void print_options(const struct command *command)
{
    const char *heading = NULL;
    OPTION_EACH (option, command) {
        if (!option.heading || command->borrows_groups)
            continue;
        if (!heading || strcmp(heading, option.heading) != 0)
            printf("\n%s options:\n", heading = option.heading);
        print_option(option.spec);
    }
    printf("\n%s:\n", heading ? "Other options" : "Options");
    OPTION_EACH (option, command)
        if (!option.heading)
            print_option(option.spec);
}

static void print_indented(const char *lines)
{
    for (size_t len; *lines; lines += len + (lines[len] == '\n')) {
        len = strcspn(lines, "\n");
        printf("  %.*s\n", (int)len, lines);
    }
}

void print_command_help(const struct command *command)
{
    const char *usage = command->usage ? command->usage : "";
    printf("Usage: gangway %s [OPTION]...%s%s\n\n%s.\n", command->name, *usage ? " " : "", usage,
           command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    print_options(command);
    if (command->examples) {
        printf("\nExamples:\n");
        print_indented(command->examples);
    }
}
