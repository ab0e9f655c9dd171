/* What the file commands share among themselves. Callers own every struct. */
#ifndef HOST_CLI_FILES_PRIVATE_H
#define HOST_CLI_FILES_PRIVATE_H

#include "host/cli/files/files.h"

/* ---- Showing (file_view.c) ---- */

/* Follows a transfer: counts its changes, lists them if asked, and draws progress on a terminal. */
struct meter {
    enum { LIST_NOTHING, LIST_TEXT, LIST_JSON } list;
    uint64_t added, changed, removed;
    gw_progress progress;
    uint64_t started_ms;
    bool on_terminal, drawn;
};

/* Returns options that report to the meter, with `flags`. */
gw_copy_options meter_start(struct meter *meter, uint64_t flags);
/* The same, but heeding --exclude, --dry-run, --verbose and --json. */
gw_copy_options meter_start_for(struct meter *meter, const struct cli *cli, uint64_t flags);
/* Takes the progress line off the terminal. */
void meter_clear(struct meter *meter);
/* Says on stderr how many changes there were, after `lead`. */
void meter_summarise(const struct meter *meter, const char *lead);

/* Each says so on stderr. */
void say_pushed(const struct meter *meter, const char *directory);
void say_patch_written(const char *path, uint64_t size);
/* The next bytes of a patch, to stdout. False with errno set. */
bool print_patch(const void *data, size_t len);

#define SIZE_TEXT_SIZE 24
const char *format_size(uint64_t bytes, char out[SIZE_TEXT_SIZE]);

/* ---- Streams (file_stream.c); each returns an exit code ---- */

int read_to_fd(struct cli *cli, gw_view *view, const char *path, const gw_read_options *options,
               int fd);
int write_from_fd(struct cli *cli, gw_view *view, const char *path, uint32_t flags, int fd);

/* ---- Patches (diff.c); each is false with cli->error set ---- */

bool check_diff_options(struct cli *cli);
/* Of the project, or with NULL of the turn that the options name. */
bool deliver_patch(struct cli *cli, gw_project *project, uint64_t *size);

/* ---- The commands ---- */

/* Connects, and has signals cancel. NULL with cli->error set. */
gw_view *open_view(struct cli *cli, const char *box);

typedef int command_fn(struct cli *cli);
command_fn run_cp, run_sync;   /* file_copy.c */
command_fn run_fs;             /* file_fs.c */
command_fn run_push;           /* file_push.c */
command_fn run_diff, run_pull; /* file_project.c */

#endif
