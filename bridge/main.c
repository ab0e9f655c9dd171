/* gangway-bridge: its command line. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bridge/box.h"
#include "bridge/connect.h"
#include "bridge/control.h"
#include "bridge/jobs/process/keeper.h"
#include "bridge/os/state.h"
#include "bridge/serve.h"

#define EXIT_USAGE       2
#define NO_PORT          UINT64_MAX
#define QUOTA_MIN        (256 * KIB)
#define ORPHAN_TIMEOUT_S 600

static const char usage[] =
    "Usage: gangway-bridge --port N [--bind ADDR] [--state DIR] [--token-sha256 HEX] [--daemon]\n"
    "                      [--job-quota BYTES] [--total-quota BYTES] [--orphan-timeout SECONDS]\n"
    "                      [--replace]\n"
    "       gangway-bridge --no-port [the other options]\n"
    "       gangway-bridge connect [--state DIR] [--framed]\n"
    "       gangway-bridge authorize [--state DIR] --token-sha256 HEX [--scope SCOPE]\n"
    "       gangway-bridge status [--state DIR]\n"
    "       gangway-bridge stop [--state DIR]\n"
    "\n"
    "Runs jobs and file operations for Gangway's clients, over one WebSocket. Once it is\n"
    "listening it prints one JSON line with \"port\" and \"pid\". Port 0 picks a free one.\n"
    "It refuses all work until it has the SHA-256 of a token. SCOPE is owner (the default),\n"
    "restricted or observer. The quotas bound the journals on disk.\n"
    "\n"
    "`connect` joins its stdin and stdout to the running bridge, as a connection to the port\n"
    "would be. Gangway adds --framed, which sets that output apart from a banner's.\n"
    "\n"
    "A bridge that crashes is started again, and its recorded jobs go on. With no bridge, they\n"
    "are stopped after --orphan-timeout (600). --replace takes over the port and the recorded\n"
    "jobs of the bridge that runs on the state folder.\n";

struct arguments {
    const char *command; /* NULL to serve */
    const char *scope;
    bool is_framed;
    struct serve_options options;
};

static PRINTF_LIKE(1, 2) _Noreturn void misuse(const char *format, ...)
{
    char message[300];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    (void)fprintf(stderr, "gangway-bridge: %s; see gangway-bridge --help\n", message);
    exit(EXIT_USAGE);
}

static _Noreturn void print_and_exit(const char *text)
{
    exit(fputs(text, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static uint64_t number_value(const char *option, unsigned long long min, unsigned long long max)
{
    char *end;
    errno = 0;
    unsigned long long value = strtoull(optarg, &end, 10);
    if (errno || *end || optarg[0] < '0' || optarg[0] > '9' || value < min || value > max)
        misuse("%s takes a number from %llu to %llu, not \"%s\"", option, min, max, optarg);
    return value;
}

static void take_option(struct arguments *arguments, int letter, const char *written)
{
    struct serve_options *options = &arguments->options;
    switch (letter) {
    case 'p':
        options->port = number_value("--port", 0, UINT16_MAX);
        break;
    case 'n':
        options->has_no_port = true;
        break;
    case 'f':
        arguments->is_framed = true;
        break;
    case 'b':
        options->bind = optarg;
        break;
    case 's':
        options->state_dir = optarg;
        break;
    case 't':
        options->token_sha256 = optarg;
        break;
    case 'c':
        arguments->scope = optarg;
        break;
    case 'd':
        options->daemon = true;
        break;
    case 'r':
        options->replace = true;
        break;
    case 'o':
        options->orphan_timeout_s = number_value("--orphan-timeout", 0, UINT32_MAX);
        break;
    case 'j':
        options->job_quota = number_value("--job-quota", QUOTA_MIN, INT64_MAX);
        break;
    case 'q':
        options->total_quota = number_value("--total-quota", QUOTA_MIN, INT64_MAX);
        break;
    case 'h':
        print_and_exit(usage);
    case 'v':
        print_and_exit("gangway-bridge " GW_VERSION "\n");
    case ':':
        misuse("%s needs a value", written);
    default:
        misuse("there is no option %s", written);
    }
}

static struct arguments parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"port", required_argument, NULL, 'p'},
        {"no-port", no_argument, NULL, 'n'},
        {"framed", no_argument, NULL, 'f'},
        {"bind", required_argument, NULL, 'b'},
        {"state", required_argument, NULL, 's'},
        {"token-sha256", required_argument, NULL, 't'},
        {"scope", required_argument, NULL, 'c'},
        {"daemon", no_argument, NULL, 'd'},
        {"job-quota", required_argument, NULL, 'j'},
        {"total-quota", required_argument, NULL, 'q'},
        {"orphan-timeout", required_argument, NULL, 'o'},
        {"replace", no_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    struct arguments arguments = {
        .options = {.port = NO_PORT, .orphan_timeout_s = ORPHAN_TIMEOUT_S}};
    for (int letter; (letter = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
        take_option(&arguments, letter, argv[optind - 1]);
    arguments.command = argv[optind];
    if (optind + 1 < argc)
        misuse("\"%s\" is one argument too many", argv[optind + 1]);
    return arguments;
}

static int call_bridge(const struct arguments *arguments)
{
    const char *command = arguments->command;
    if (strcmp(command, "connect") == 0)
        return connect_stdio(arguments->options.state_dir, arguments->is_framed);
    if (strcmp(command, "authorize") == 0) {
        if (!arguments->options.token_sha256)
            misuse("authorize needs --token-sha256");
    } else if (strcmp(command, "status") != 0 && strcmp(command, "stop") != 0) {
        misuse("there is no command \"%s\"", command);
    }
    return control_call(arguments->options.state_dir, command, arguments->options.token_sha256,
                        arguments->scope);
}

int main(int argc, char **argv)
{
    if (argc == KEEPER_ARGC && strcmp(argv[0], KEEPER_NAME) == 0)
        keeper_main(argv);
    if (argc > 1 && strcmp(argv[1], "box") == 0)
        return box_main(argc, argv);

    char default_state_dir[PATH_MAX];
    struct arguments arguments = parse(argc, argv);
    arguments.options.state_dir =
        state_dir_or_default(arguments.options.state_dir, default_state_dir);
    if (arguments.command)
        return call_bridge(&arguments);
    if (arguments.options.port == NO_PORT && !arguments.options.has_no_port)
        misuse("--port is needed (0 picks a free one), or else --no-port");
    if (arguments.options.has_no_port &&
        (arguments.options.port != NO_PORT || arguments.options.bind))
        misuse("--no-port goes with neither --port nor --bind");
    if (arguments.scope)
        misuse("--scope goes with authorize; the first token is always an owner's");

    struct fault fault;
    serve(&arguments.options, argv[0], &fault);
    (void)fprintf(stderr, "gangway-bridge: %s\n", fault.message);
    return EXIT_FAILURE;
}
