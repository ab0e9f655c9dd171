/* `gangway batch`: from its options to a gw_batch, whose events it shows to the end. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "host/cli/base/flag_names.h"
#include "host/cli/base/options.h"
#include "host/cli/batch/view.h"
#include "host/cli/debug/debug.h"
#include "host/cli/run/request.h"
#include "host/cli/run/settings.h"
#include "protocol/disk/disk.h"

#define EVENTS_AT_ONCE 256 /* before signals and the table get a turn */
#define ECHO_MS        500 /* `timeout` and a closing terminal each send one signal twice */

static const struct option_spec batch_options[] = {
    {"out", 0, OPTION_TEXT, "DIR", "the folder for the results, which also remembers the batch"},
    {"jobs", 'j', OPTION_NUMBER, "N", "how many tasks run at a time (default 4)"},
    {"attempts", 0, OPTION_NUMBER, "N", "run each task N times, and name its best attempt"},
    {"max-total-cost", 0, OPTION_TEXT, "USD", "start no more tasks once this much has been spent"},
    {"redo-failed", 0, OPTION_FLAG, NULL, "run again what is done and did not pass"},
    {"abandon", 0, OPTION_FLAG, NULL, "run nothing, and destroy the batch's remaining sandboxes"},
    {"in", 0, OPTION_LIST, "BOX", "spread the tasks over these existing sandboxes"},
    {"keep", 0, OPTION_FLAG, NULL, "keep each task's sandbox afterwards, until --abandon"},
    {"with-setup", 0, OPTION_FLAG, NULL, "add what the setup commands changed to the patches"},
    {"trust", 0, OPTION_FLAG, NULL,
     "let the lines' commands run in a sandbox that is not isolated"},
    {"no-config", 0, OPTION_FLAG, NULL, "read neither gangway.json nor your own settings file"},
    {0},
};

/* ---- Starting ---- */

static bool read_amounts(struct cli *cli, gw_batch_options *options)
{
    const char *cost = cli_text(cli, "max-total-cost");
    char *end = "";
    options->parallel = cli_number(cli, "jobs", 0);
    options->attempts = cli_number(cli, "attempts", 0);
    options->max_total_cost_usd = cost ? strtod(cost, &end) : 0;
    if (cost && (*end || !(options->max_total_cost_usd > 0)))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "--max-total-cost takes an amount in dollars, such as 20, not '%s'", cost);
    return (cli_number(cli, "jobs", 1) && cli_number(cli, "attempts", 1)) ||
           set_error(&cli->error, GW_ERR_INVALID, "-j and --attempts must be more than 0");
}

static bool read_tasks(struct cli *cli, gw_batch_options *options, struct buf *text)
{
    const char *file = cli->args[0];
    if (cli_has(cli, "abandon"))
        return !cli_has(cli, "redo-failed") ||
               set_error(&cli->error, GW_ERR_INVALID,
                         "--abandon runs nothing, so it cannot go with --redo-failed");
    if (!file)
        return set_error(&cli->error, GW_ERR_INVALID, "give a file of tasks, or - for stdin");
    if (strcmp(file, "-") != 0)
        return (options->file = file) != NULL;
    text->max = GW_BATCH_INPUT_MAX;
    if (!load_rest(STDIN_FILENO, text))
        return set_error(&cli->error, GW_ERR_INVALID, "cannot read the tasks from stdin: %s",
                         text->failed ? "they hold more than 256 MiB" : strerror(errno));
    options->text = text->data;
    options->text_len = text->len;
    return true;
}

/* What was typed outranks a project's file, but what the user's own file says does not. */
static bool list_firm_keys(struct cli *cli, struct buf *keys)
{
    OPTION_EACH (option, cli->command)
        if (cli_has(cli, option.spec->name) && !options_source(cli, option.spec->name))
            buf_add(keys, (const void *)&option.spec->name, sizeof option.spec->name);
    return buf_add(keys, (const void *)&(const char *){NULL}, sizeof(const char *)) ||
           set_error(&cli->error, GW_ERR_NO_MEMORY, "out of memory");
}

/* The library says so if there are still too few. */
static void allow_descriptors(uint64_t parallel)
{
    struct rlimit limit;
    uint64_t wanted = (min_u64(parallel, UINT16_MAX) + 8) * GW_BATCH_FILES_EACH;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return;
    limit.rlim_cur = (rlim_t)min_u64(wanted, limit.rlim_max);
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static gw_batch *launch(struct cli *cli, const gw_task_options *task)
{
    gw_batch_options options = {
        .size = sizeof options,
        .out = cli_text(cli, "out"),
        .task = task,
        .in = cli_list(cli, "in"),
        .flags = (cli_has(cli, "redo-failed") ? GW_BATCH_REDO_FAILED : 0) |
                 (cli_has(cli, "abandon") ? GW_BATCH_ABANDON : 0) |
                 (cli_has(cli, "trust") ? GW_BATCH_TRUST : 0) |
                 (cli_has(cli, "no-config") ? GW_BATCH_NO_CONFIG : 0),
    };
    struct buf text = {0}, keys = {0};
    gw_batch *batch = NULL;
    if (read_amounts(cli, &options) && read_tasks(cli, &options, &text) &&
        list_firm_keys(cli, &keys)) {
        options.firm_keys = (const void *)keys.data;
        allow_descriptors(options.parallel);
        (void)gw_batch_start(&options, &batch, &cli->error);
    }
    buf_free(&text);
    buf_free(&keys);
    return batch;
}

static gw_batch *start(struct cli *cli)
{
    struct settings_files files = {.is_for_many = true};
    struct task_request request = {0};
    gw_batch *batch = NULL;
    if (settings_files_read(cli, &files) && task_request_read(cli, NULL, &request) &&
        settings_files_apply(cli, &files, false, &request.options, &request.sandbox.options,
                             &request.agent.options))
        batch = launch(cli, &request.options);
    task_request_free(&request);
    settings_files_free(&files);
    return batch;
}

/* ---- Following ---- */

/* With --json the last line is a summary, whatever happened. */
static int report(struct cli *cli)
{
    struct buf json = {0};
    int status = cli_report(cli);
    if (!cli_has(cli, "json"))
        return status;
    name_flags(cli->error.message);
    json_open_object(&json, NULL);
    json_put_text(&json, "type", "summary");
    json_put_i64(&json, "exit_code", status);
    json_put_text(&json, "error", cli->error.message);
    json_close_object(&json);
    print_json_and_free(&json);
    return status;
}

/* Its events could not be written or read, so there is no summary to give. */
static int break_off(struct batch_view *view)
{
    batch_table_erase(view);
    int status = report(view->cli);
    cli_say("nothing is lost: once that is put right, the same command continues");
    return status;
}

static int follow(struct batch_view *view)
{
    struct cli *cli = view->cli;
    uint64_t signalled_at = 0;
    for (;;) {
        const gw_batch_event *event;
        gw_code code = GW_OK;
        for (int i = 0; i < EVENTS_AT_ONCE && !cli_pending_signal() &&
                        !(code = gw_batch_next(view->batch, &event, 0, &cli->error));
             i++)
            batch_view_event(view, event);
        if (code >= GW_END)
            return code == GW_END ? batch_view_end(view) : break_off(view);
        int timeout_ms = batch_table_draw(view);
        cli_poll(cli, &(struct pollfd){.fd = gw_batch_fd(view->batch), .events = POLLIN}, 1,
                 code == GW_OK ? 0 : timeout_ms);
        int signal = cli_take_signal(cli);
        if (!signal && view->stdout_status && !signalled_at)
            signal = SIGPIPE;
        if (signal && (!signalled_at || cli_now_ms() - signalled_at >= ECHO_MS)) {
            gw_batch_cancel(view->batch, signal);
            signalled_at = cli_now_ms();
        }
    }
}

/* A task's large buffers are mostly unused. Once one is freed, glibc would put the next ones in its
 * heaps, where sooner or later every page has been touched. A fixed threshold prevents that. */
static void keep_large_buffers_mapped(void)
{
#ifdef __GLIBC__
    (void)mallopt(M_MMAP_THRESHOLD, 128 * KIB);
#endif
}

static int command_batch(struct cli *cli)
{
    keep_large_buffers_mapped();
    struct batch_view view = {
        .cli = cli, .out = cli_text(cli, "out"), .is_json = cli_has(cli, "json")};
    if (!(view.batch = start(cli)))
        return report(cli);
    cli_catch_signals(cli);
    cli_catch_rare_signals(cli);
    batch_table_open(&view);
    int status = follow(&view);
    gw_batch_close(view.batch);
    buf_free(&view.warned);
    return status;
}

const struct command batch_commands[] = {
    {
        .name = "batch",
        .usage = "TASKS --out DIR",
        .summary = "Run a list of tasks, several at a time, and collect their results",
        .details =
            "TASKS is a file, or - for stdin, with one task on each line: a prompt, or JSON such\n"
            "as {\"id\": \"login\", \"prompt\": \"...\", \"push\": \"app\", \"check\": \"npm "
            "test\"}.\n"
            "The options of `run` hold for all of them, except those for one task's result.\n"
            "DIR/ID/1/ gets each task's result, patch, recording and trajectory.\n"
            "After Ctrl-C or a crash, the same command continues the batch and repeats nothing.\n"
            "Exits 0 if all passed, 1 if some did not, and 125 or 128+N if it is not finished.",
        .examples = "gangway batch prompts.txt --out results --push . --check 'npm test' -j 8\n"
                    "gangway batch tasks.jsonl --out eval --attempts 5 --max-total-cost 50\n"
                    "gangway batch tasks.jsonl --out results --in box1 --in box2\n"
                    "gangway batch --out results --abandon",
        .max_args = 1,
        .options = {batch_options, project_options, agent_options, create_options, env_options,
                    mask_options, json_option},
        .borrows_groups = true,
        .run = command_batch,
        .report = report,
    },
    {0},
};
