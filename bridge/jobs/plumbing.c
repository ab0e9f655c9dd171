#include "bridge/jobs/plumbing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "bridge/os/system.h"

static int connect_stdin(struct job *job, int *theirs)
{
    /* Some programs take any pipe to mean that there is input. */
    if (!job->spec.has_stdin && (*theirs = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0)
        return 0;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    *theirs = ends[0];
    return input_connect(&job->input, ends[1]);
}

static int connect_pipes(struct job *job, int stdio[3])
{
    int error = connect_stdin(job, &stdio[STDIN_FILENO]);
    for (int fd = STDOUT_FILENO; !error && fd <= STDERR_FILENO; fd++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return errno;
        stdio[fd] = ends[1];
        error = output_connect(&job->output, fd, ends[0]);
    }
    return error;
}

static int connect_terminal(struct job *job, int stdio[3])
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    int error = master < 0 ? errno : output_connect(&job->output, STDOUT_FILENO, master);
    if (error)
        return error;
    char name[32];
    if (unlockpt(master) < 0 || (errno = ptsname_r(master, name, sizeof name)) != 0)
        return errno;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if ((stdio[fd] = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
            return errno;
    int keyboard = fcntl(master, F_DUPFD_CLOEXEC, 0);
    error = keyboard < 0 ? errno : input_connect(&job->input, keyboard);
    return error ? error : plumbing_resize(job);
}

int plumbing_connect(struct job *job, int stdio[3])
{
    stdio[0] = stdio[1] = stdio[2] = -1;
    return job->spec.pty ? connect_terminal(job, stdio) : connect_pipes(job, stdio);
}

void plumbing_release(int stdio[3])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close_once(&stdio[fd]);
}

int plumbing_resize(const struct job *job)
{
    const struct poller *master = &job->output.taps[0].poller;
    struct winsize size = {.ws_row = (uint16_t)job->spec.rows, .ws_col = (uint16_t)job->spec.cols};
    return poller_is_open(master) && ioctl(master->fd, TIOCSWINSZ, &size) < 0 ? errno : 0;
}
