/* What every command of `gangway` is written with: its table entry, its parsed arguments, output
 * and signals. main.c owns the one `struct cli` and all that hangs from it. */
#ifndef HOST_CLI_BASE_CLI_H
#define HOST_CLI_BASE_CLI_H

#include <gangway.h>
#include <poll.h>
#include <stdio.h>

#include "protocol/base/amount.h"
#include "protocol/base/json.h"

#define EXIT_GANGWAY  125 /* Gangway itself failed or was misused */
#define EXIT_SIGNALED 128 /* plus the signal */

/* Values are checked as they are parsed, so reading one cannot fail. */
enum option_kind {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_LIST,
    OPTION_NUMBER,
    OPTION_DURATION,
    OPTION_HEADING
};

/* Options come in groups that end in a zeroed entry, so that commands can share them. */
struct option_spec {
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    enum option_kind kind;
    const char *value; /* what the help calls its value */
    const char *help;
};

/* An entry that is no option: the help lists the rest of its group under this title. */
/* clang-format off */
#define HEADING(title) {title, 0, OPTION_HEADING, NULL, NULL}
/* clang-format on */

#define OPTION_GROUPS_MAX 10
#define ARGS_ANY          1000000

struct cli;

/* Each file of commands has a table of these, which ends in a zeroed entry. */
struct command {
    const char *name;
    const char *usage;    /* its arguments, as in "BOX JOB" */
    const char *summary;  /* one line */
    const char *details;  /* optional */
    const char *examples; /* one command on each line */
    size_t min_args, max_args;
    const struct option_spec *options[OPTION_GROUPS_MAX];
    const char *const *lacks;    /* options of those groups that it does not take; ends in NULL */
    bool lists_when_verbose;     /* and does not trace the wire */
    bool borrows_groups;         /* so its help leaves out the options under a heading */
    int (*run)(struct cli *cli); /* returns the exit code */
    int (*report)(struct cli *cli); /* a command line that is refused; default: cli_report() */
};

extern const struct command run_commands[], batch_commands[], agent_commands[], sandbox_commands[],
    job_commands[], file_commands[], debug_commands[], access_commands[], history_commands[],
    wrap_commands[];

/* --json. Every command also takes --give-up, --ping, --verbose and --help. */
extern const struct option_spec json_option[];

struct given_option;

struct cli {
    const struct command *command;
    const char **args; /* all that is not an option, ending in NULL */
    size_t arg_count;
    struct given_option *given;
    size_t given_count;

    gw_loop *loop;
    gw_error error;  /* pass &cli->error to the library, then return cli_report(cli) */
    struct box *box; /* what cli_connect() opened */
};

/* ---- Options (options.c) ---- */

/* Whether the command has such an option, and whether it was given. */
bool cli_takes(const struct cli *cli, const char *name);
bool cli_has(const struct cli *cli, const char *name);
/* NULL if it was not given. */
const char *cli_text(const struct cli *cli, const char *name);
/* Every value in order, ending in NULL; never NULL itself. */
const char *const *cli_list(const struct cli *cli, const char *name);
/* A number, or a duration in milliseconds. */
uint64_t cli_number(const struct cli *cli, const char *name, uint64_t fallback);

static inline gw_log_level cli_log_level(const struct cli *cli)
{
    return cli_has(cli, "verbose") && !cli->command->lists_when_verbose ? GW_LOG_TRACE
                                                                        : GW_LOG_INFO;
}

/* ---- Output (output.c) ---- */

/* Each prints "gangway: ..." on stderr. The two that return give EXIT_GANGWAY, or 128+N when the
 * failure was a cancel by signal N, which is not printed. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);
int cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);
int cli_report(const struct cli *cli);

/* Fills in `error` as the library would, for cli_report(), and returns false. */
bool set_error(gw_error *error, gw_code code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes all of it, unbuffered. False with errno set if it could not; EINTR if a signal came. */
bool write_fully(int fd, const void *data, size_t len);
/* The same, but returns how much was written, so that the caller can go on after a signal. */
size_t write_until_signal(int fd, const void *data, size_t len);
/* Escapes what a terminal could act on, and adds a newline. False if `json` has failed. */
bool end_json_line(struct buf *json);
/* Writes the JSON and a newline to stdout, and empties `json`. On failure it has said why. */
bool print_json_line(struct buf *json);
/* These write to stdout, with control codes replaced or escaped, and give the exit code. */
int print_line(const char *format, ...) PRINTF_LIKE(1, 2);
int print_text_and_free(struct buf *text);
int print_json_and_free(struct buf *json);
int print_json_text(const char *text);
/* The exit code for the write that has just failed. Unless a signal explains it, it says why,
 * once in a run. */
int stdout_failure(void);
/* Flushes stdout, and gives the exit code. If some of the output was lost and no
 * failure has been named, it names that one. */
int stdout_close(int status);
/* For anything that a sandbox had a hand in: control codes other than \n and \t are replaced. */
void print_untrusted(FILE *file, const char *text, size_t len);
/* True for a terminal, unless NO_COLOR is set or TERM is "dumb". */
bool wants_colour(FILE *file);

/* ---- Signals and waiting (signals.c) ---- */

/* From now on INT, TERM and HUP cancel the library call in progress instead of ending the process.
 * SIGPIPE is always ignored. */
void cli_catch_signals(struct cli *cli);
/* So do QUIT and the others that would end the process, for a command with work to save. */
void cli_catch_rare_signals(struct cli *cli);
/* So does WINCH; cli_take_resize() says whether one came. */
void cli_catch_resize(struct cli *cli);
bool cli_take_resize(void);
/* The ending signal that has come and not been taken, or 0. Taking it also clears the cancel. */
int cli_pending_signal(void);
int cli_take_signal(struct cli *cli);

/* Waits for the library, a signal or one of up to 4 descriptors, then lets the library work.
 * Look at your handles with a timeout of 0 before each call. `timeout_ms` may be GW_FOREVER. */
void cli_poll(struct cli *cli, struct pollfd *fds, size_t count, int timeout_ms);
/* Milliseconds on a clock that only goes forward; never 0. */
uint64_t cli_now_ms(void);

#endif
