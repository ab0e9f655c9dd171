#include "bridge/jobs/plumbing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

static bool connect_stdin(struct job *job, int *theirs)
{
    /* Some programs take any pipe to mean that there is input. */
    if (!job->spec.has_stdin && (*theirs = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0)
        return true;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *theirs = ends[0];
    return input_connect(&job->input, ends[1]);
}

static bool connect_output(struct job *job, int which, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    *theirs = ends[1];
    return output_connect(&job->output, which, ends[0]);
}

static bool connect_pipes(struct job *job, int stdio[3])
{
    return connect_stdin(job, &stdio[STDIN_FILENO]) &&
           connect_output(job, STDOUT_FILENO, &stdio[STDOUT_FILENO]) &&
           connect_output(job, STDERR_FILENO, &stdio[STDERR_FILENO]);
}

static bool connect_terminal(struct job *job, int stdio[3])
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || !output_connect(&job->output, STDOUT_FILENO, master))
        return false;
    char name[32];
    if (unlockpt(master) < 0 || !succeeds(ptsname_r(master, name, sizeof name)))
        return false;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if ((stdio[fd] = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return false;
    int keyboard = fcntl(master, F_DUPFD_CLOEXEC, 0);
    return keyboard >= 0 && input_connect(&job->input, keyboard) && plumbing_resize(job);
}

bool plumbing_connect(struct job *job, int stdio[3])
{
    stdio[0] = stdio[1] = stdio[2] = -1;
    return job->spec.pty ? connect_terminal(job, stdio) : connect_pipes(job, stdio);
}

void plumbing_release(int stdio[3])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close_fd(&stdio[fd]);
}

bool plumbing_resize(const struct job *job)
{
    const struct poller *master = &job->output.taps[0].poller;
    struct winsize size = {.ws_row = (uint16_t)job->spec.rows, .ws_col = (uint16_t)job->spec.cols};
    return !poller_is_open(master) || ioctl(master->fd, TIOCSWINSZ, &size) == 0;
}
