/* gangway: finds the command, parses its arguments, and runs it on a loop. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/base/options.h"
#include "host/cli/base/signals.h"
#include "host/cli/box/box.h"
#include "host/cli/help.h"

static void log_line(void *user, gw_log_level level, const char *message)
{
    (void)user;
    cli_say("%s%s", level == GW_LOG_WARNING ? "warning: " : "", message);
}

static bool check_arguments(struct cli *cli)
{
    const struct command *command = cli->command;
    const char *usage = command->usage ? command->usage : "";
    if (cli->arg_count < command->min_args)
        return set_error(&cli->error, GW_ERR_INVALID,
                         "an argument is missing; usage: gangway %s [OPTION]... %s", command->name,
                         usage);
    if (cli->arg_count > command->max_args)
        return set_error(&cli->error, GW_ERR_INVALID,
                         "\"%.60s\" is one argument too many; usage: gangway %s [OPTION]... %s",
                         cli->args[command->max_args], command->name, usage);
    /* To the library, 0 means the default. */
    if (cli_number(cli, "give-up", 1) == 0 || cli_number(cli, "ping", 1) == 0)
        return set_error(&cli->error, GW_ERR_INVALID, "--give-up and --ping must be longer than 0");
    return true;
}

static int refuse(struct cli *cli)
{
    return cli->command->report ? cli->command->report(cli) : cli_report(cli);
}

static int run_command(struct cli *cli)
{
    if (cli_has(cli, "help")) {
        print_command_help(cli->command);
        return 0;
    }
    if (!check_arguments(cli))
        return refuse(cli);
    gw_loop_options options = {
        .size = sizeof options, .log = log_line, .log_level = cli_log_level(cli)};
    if (gw_loop_new(&options, &cli->loop, &cli->error))
        return refuse(cli);
    int status = cli->command->run(cli);
    cli_disconnect(cli);
    cli_forget_loop();
    gw_loop_free(cli->loop);
    return status;
}

/* Common options may stand before the command's name. This moves the name in front of them. */
static void bring_name_forward(char **words)
{
    size_t at = 0;
    for (size_t width; words[at] && (width = common_option_width(words[at])) && words[at + 1];)
        at += width;
    char *name = words[at];
    if (!name || name[0] == '-')
        return;
    memmove(words + 1, words, at * sizeof *words);
    words[0] = name;
}

static bool is_one_of(const char *word, const char *a, const char *b, const char *c)
{
    return strcmp(word, a) == 0 || strcmp(word, b) == 0 || strcmp(word, c) == 0;
}

static int help(const char *topic)
{
    const struct command *command = topic ? find_command(topic) : NULL;
    if (command)
        print_command_help(command);
    else if (!topic)
        print_overview(stdout);
    return topic && !command ? EXIT_GANGWAY : 0;
}

static int dispatch(char **words)
{
    if (!words[0]) {
        print_overview(stderr);
        return EXIT_GANGWAY;
    }
    bring_name_forward(words);
    if (is_one_of(words[0], "help", "--help", "-h"))
        return help(words[1]);
    if (is_one_of(words[0], "version", "--version", "-V"))
        return printf("gangway %s\n", gw_version()) < 0 ? EXIT_GANGWAY : 0;

    struct cli cli = {.command = find_command(words[0])};
    if (!cli.command)
        return EXIT_GANGWAY;
    int status = options_parse(&cli, words + 1) ? run_command(&cli) : refuse(&cli);
    options_free(&cli);
    return status;
}

/* Otherwise a socket could become stdout, and get a job's output. A closed stdout still refuses
 * to be written, so that no result is lost in silence. */
static bool fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDOUT_FILENO ? O_RDONLY : O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !fill_standard_descriptors() || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return EXIT_GANGWAY;
    return stdout_close(dispatch(argv + 1));
}
