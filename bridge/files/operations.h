/* The operations that run as tasks, by the file that holds each. Private to this directory. */
#ifndef BRIDGE_FILES_OPERATIONS_H
#define BRIDGE_FILES_OPERATIONS_H

#include "bridge/files/task.h"

task_fn fs_stat, fs_list, fs_mkdir, fs_chmod, fs_symlink; /* names.c */
task_fn fs_move, fs_remove;                               /* move.c */
task_fn fs_read, fs_write;                                /* content.c */
task_fn fs_scan, fs_get, fs_put;                          /* trees.c */
task_fn fs_watch;                                         /* watch.c */

/* baselines.c; these run on the loop. */
void handle_changes_start(const struct request *request, struct json args);
void handle_changes_report(const struct request *request, struct json args);
void handle_changes_forget(const struct request *request, struct json args);

/* Sets `out` to `path`, or to `name` inside it if it is a directory or ends in a slash. */
bool path_into(struct buf *out, const char *path, const char *name, struct fault *fault);

#endif
