#include "bridge/jobs/process/orphans.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/jobs/process/table.h"

static DIR *proc;

/* Whatever executed us may have left us children. Those are in our session or older than we are, as
 * no job's process can be. This is when we started, or 0 if we were left none. */
static uint64_t inherited_before;

static bool has_child(idtype_t kind, pid_t pid)
{
    siginfo_t info;
    return waitid(kind, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

void orphans_prepare(void)
{
    struct process self;
    if (has_child(P_ALL, 0) && process_read(getpid(), &self))
        inherited_before = self.start_ticks;
    proc = opendir("/proc");
}

void orphans_forget(void)
{
    if (proc)
        closedir(proc);
    proc = NULL;
    inherited_before = 0;
}

/* False if it is no orphan. Telling its age takes a descriptor, so that may need another try. */
static bool kill_if_ours(pid_t child)
{
    struct process process = {0};
    if (inherited_before && !process_read(child, &process))
        return true;
    if (process.start_ticks < inherited_before)
        return false;
    kill(child, SIGKILL);
    return true;
}

/* Only children, since their pids cannot be reused before we reap them. */
bool orphans_kill(bool (*is_keeper)(pid_t pid))
{
    if (!proc)
        return true;
    bool found = false;
    pid_t session = getsid(0);
    rewinddir(proc);
    for (const struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && has_child(P_PID, pid) && getsid(pid) != session && !is_keeper(pid))
            found |= kill_if_ours(pid);
    }
    return found;
}
