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
void handle_changes_start(const struct rpc *rpc, struct json args);
void handle_changes_report(const struct rpc *rpc, struct json args);
void handle_changes_forget(const struct rpc *rpc, struct json args);

/* arguments.c; the path is required. */
bool arg_path(struct json args, const char *key, const char **out, struct fault *fault);
/* Appends an optional array of patterns to `lines`, one on each. */
bool arg_patterns(struct json args, const char *key, struct buf *lines, struct fault *fault);

#endif
