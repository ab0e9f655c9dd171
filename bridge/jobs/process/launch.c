#include "bridge/jobs/process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/jobs/cues/filter.h"
#include "bridge/jobs/process/oom.h"
#include "protocol/base/json.h"
#include "protocol/disk/disk.h"
#include "protocol/wire/wire.h"

/* The functions down to become_program() run in the child, and fail with errno set. */

/* A C library's posix_spawn() can leave its private signals ignored, and its sigaction() refuses
 * to touch them. To the kernel, zeros mean the default on every machine. */
static bool reset_private_signals(void)
{
    static const uint64_t by_default[8];
    for (int number = SIGSYS + 1; number < SIGRTMIN; number++)
        if (syscall(SYS_rt_sigaction, number, by_default, NULL, sizeof(uint64_t)) < 0)
            return false;
    return true;
}

static bool start_afresh(uint64_t open_files_limit)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return false;
    limit.rlim_cur = min_u64(open_files_limit, limit.rlim_max);
    sigset_t none;
    sigemptyset(&none);
    oom_prefer_this_process();
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && setsid() >= 0 &&
           (!isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0) &&
           reset_private_signals() && sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

/* So that /dev/stdout and /dev/tty open for the new user. /dev/null is not ours to give. */
static bool hand_over_stdio(const struct passwd *user)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        if (fstat(fd, &status) < 0)
            return false;
        if ((S_ISFIFO(status.st_mode) || isatty(fd)) && fchown(fd, user->pw_uid, (gid_t)-1) < 0)
            return false;
    }
    return true;
}

static bool become_user(const char *name)
{
    if (!name)
        return true;
    const struct passwd *user = getpwnam(name);
    if (!user) {
        errno = ENOENT;
        return false;
    }
    if (setenv("HOME", user->pw_dir, 1) < 0 || setenv("USER", name, 1) < 0 ||
        setenv("LOGNAME", name, 1) < 0 || setenv("SHELL", user->pw_shell, 1) < 0)
        return false;
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    return uid == geteuid() || (hand_over_stdio(user) && initgroups(name, gid) == 0 &&
                                setgid(gid) == 0 && setuid(uid) == 0);
}

static bool enter_directory(const char *path)
{
    if (path && chdir(path) < 0)
        return false;
    char *here = getcwd(NULL, 0);
    return here ? setenv("PWD", here, 1) == 0 : unsetenv("PWD") == 0;
}

static bool apply_environment(struct json changes)
{
    JSON_EACH (change, changes) {
        char *text = (char *)json_bytes_text(change);
        if ((strchr(text, '=') ? putenv(text) : unsetenv(text)) != 0)
            return false;
    }
    return true;
}

static void execute(struct json words)
{
    char **argv = calloc(json_count(words) + 1, sizeof *argv);
    if (!argv)
        return;
    size_t count = 0;
    JSON_EACH (word, words)
        argv[count++] = (char *)json_bytes_text(word);
    if (argv[0])
        execvp(argv[0], argv);
    free(argv);
}

/* Returns only if it failed. */
static enum launch_step become_program(struct json spec, uint64_t open_files_limit)
{
    if (!start_afresh(open_files_limit))
        return LAUNCH_PREPARE;
    if (!become_user(json_bytes_text(json_get(spec, "user"))))
        return LAUNCH_USER;
    if (!filter_interpose(json_get(spec, "cues")))
        return LAUNCH_PREPARE;
    if (!enter_directory(json_bytes_text(json_get(spec, "cwd"))))
        return LAUNCH_DIRECTORY;
    if (!apply_environment(json_get(spec, "env")))
        return LAUNCH_PREPARE;
    execute(json_get(spec, "argv"));
    return LAUNCH_EXECUTE;
}

/* A pipe that closes on exec brings back either nothing or the failure. */
static struct launch fork_program(struct json spec, uint64_t open_files_limit)
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid < 0)
        return (struct launch){.step = LAUNCH_PREPARE, .error = errno};

    struct launch launch = {.pid = pid};
    if (pid == 0) {
        launch.step = become_program(spec, open_files_limit);
        launch.error = errno;
        _exit(write(ends[1], &launch, sizeof launch) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    close(ends[1]);
    if (read(ends[0], &launch, sizeof launch) > 0)
        waitpid(pid, NULL, 0);
    close(ends[0]);
    return launch;
}

struct launch launch_program(int spec_fd, uint64_t open_files_limit)
{
    struct buf text = {0};
    struct json_doc doc = {0};
    int error = lseek(spec_fd, 0, SEEK_SET) == 0 && load_rest(spec_fd, &text) ? 0 : errno;
    struct json spec = json_parse(&doc, text.data, text.len, MESSAGE_DEPTH_MAX);

    struct launch launch = {.step = LAUNCH_PREPARE, .error = error ? error : ENOMEM};
    if (!error && json_exists(spec))
        launch = fork_program(spec, open_files_limit);
    launch.grace_ms = json_u64_or(json_get(spec, "grace_ms"), GRACE_DEFAULT_MS);
    json_doc_free(&doc);
    buf_free(&text);
    return launch;
}
