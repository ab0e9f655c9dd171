#include "bridge/files/ops.h"

#include <stdlib.h>

#include "bridge/files/operations.h"
#include "bridge/files/work.h"

#define TASK_HANDLER(name, flags)                                                                  \
    static void handle_##name(const struct rpc *rpc, struct json args)                             \
    {                                                                                              \
        task_start(rpc, args, fs_##name, flags);                                                   \
    }

TASK_HANDLER(stat, 0)
TASK_HANDLER(list, 0)
TASK_HANDLER(mkdir, 0)
TASK_HANDLER(chmod, 0)
TASK_HANDLER(symlink, 0)
TASK_HANDLER(move, 0)
TASK_HANDLER(remove, 0)
TASK_HANDLER(read, TASK_OUTPUT)
TASK_HANDLER(write, TASK_INPUT)
TASK_HANDLER(scan, TASK_OUTPUT)
TASK_HANDLER(get, TASK_INPUT | TASK_OUTPUT)
TASK_HANDLER(put, TASK_INPUT | TASK_BURST)
TASK_HANDLER(watch, TASK_OUTPUT)

const struct op file_ops[] = {
    {"fs.stat", SCOPE_RESTRICTED, handle_stat},
    {"fs.list", SCOPE_RESTRICTED, handle_list},
    {"fs.mkdir", SCOPE_RESTRICTED, handle_mkdir},
    {"fs.chmod", SCOPE_RESTRICTED, handle_chmod},
    {"fs.symlink", SCOPE_RESTRICTED, handle_symlink},
    {"fs.move", SCOPE_RESTRICTED, handle_move},
    {"fs.remove", SCOPE_RESTRICTED, handle_remove},
    {"fs.read", SCOPE_RESTRICTED, handle_read},
    {"fs.write", SCOPE_RESTRICTED, handle_write},
    {"fs.scan", SCOPE_RESTRICTED, handle_scan},
    {"fs.get", SCOPE_RESTRICTED, handle_get},
    {"fs.put", SCOPE_RESTRICTED, handle_put},
    {"fs.watch", SCOPE_RESTRICTED, handle_watch},
    {"changes.start", SCOPE_RESTRICTED, handle_changes_start},
    {"changes.report", SCOPE_RESTRICTED, handle_changes_report},
    {"changes.forget", SCOPE_RESTRICTED, handle_changes_forget},
    {0},
};

void files_start(void)
{
    work_init();
    scratch_sweep();
    (void)atexit(scratch_sweep); /* failing that, the next bridge sweeps */
}
