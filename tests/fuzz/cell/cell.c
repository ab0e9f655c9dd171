#include "tests/fuzz/cell/cell.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/base/crc32c.h"
#include "tests/fuzz/cell/walls.h"

#define INPUT_MAX       MIB
#define DESCRIPTORS_MAX 256

/* Shared with the process outside. libFuzzer saves a finding from the thread that fails, and the
 * cell's has nowhere to put it. */
static struct {
    size_t len; /* 0 between inputs */
    uint8_t data[INPUT_MAX];
} * current;

static sem_t input_is_ready, input_is_done;
static int proc = -1; /* no path in the cell leads to a descriptor */

/* ---- Outside ---- */

static void save_finding(const char *prefix)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%scrash-%08x", prefix,
                   (unsigned)crc32c(0, current->data, current->len));
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(current->data, current->len, 1, file) == 1 && fclose(file) == 0);
    (void)fprintf(stderr, "The input is saved as %s\n", path);
}

static _Noreturn void supervise(pid_t child, char **argv)
{
    static const char flag[] = "-artifact_prefix=";
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    for (; *argv && current->len > 0; argv++)
        if (strncmp(*argv, flag, strlen(flag)) == 0)
            save_finding(*argv + strlen(flag));
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* Ahead of other constructors, while there is one thread and no timer. glibc passes the arguments.
 */
__attribute__((constructor(101))) static void leave_the_machine(int argc, char **argv)
{
    (void)argc;
    current =
        mmap(NULL, sizeof *current, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(current != MAP_FAILED);
    pid_t child = walls_fork();
    if (child > 0)
        supervise(child, argv);
}

/* ---- The cell's thread ---- */

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        REQUIRE(errno == EINTR);
}

static void *inhabit(void *arg)
{
    const struct cell *cell = arg;
    sigset_t alarm; /* libFuzzer looks for a timeout only on its own thread */
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    walls_enclose_thread(cell->guests);
    cell->set_up();
    for (;;) {
        await(&input_is_ready);
        cell->run((struct input){current->data, current->len});
        sem_post(&input_is_done);
    }
    return NULL;
}

/* A report from the cell can neither open a log nor start a symbolizer. */
static void prepare_reports(void)
{
    char name[64];
    __sanitizer_set_report_fd((void *)STDERR_FILENO); /* NOLINT(performance-no-int-to-ptr) */
    __sanitizer_symbolize_pc(__builtin_return_address(0), "%f", name, sizeof name);
}

static void open_cell(const struct cell *cell)
{
    pthread_t thread;
    prepare_reports();
    REQUIRE(clearenv() == 0 && setenv("PATH", "/bin", 1) == 0 && setenv("HOME", "/work", 1) == 0);
    REQUIRE(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    REQUIRE((proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0);
    REQUIRE(sem_init(&input_is_ready, 0, 0) == 0 && sem_init(&input_is_done, 0, 0) == 0);
    REQUIRE(pthread_create(&thread, NULL, inhabit, (void *)cell) == 0);
}

void cell_run(const struct cell *cell, const uint8_t *data, size_t len)
{
    if (proc < 0)
        open_cell(cell);
    current->len = min_u64(len, INPUT_MAX);
    memcpy(current->data, data, current->len);
    sem_post(&input_is_ready);
    await(&input_is_done);
    current->len = 0;
}

/* ---- Looking around ---- */

static DIR *open_folder(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

static void empty_folder(int parent, const char *name)
{
    REQUIRE(fchmodat(parent, name, 0700, 0) == 0);
    DIR *folder = open_folder(parent, name);
    REQUIRE(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        bool is_folder = entry->d_type == DT_DIR;
        if (is_folder)
            empty_folder(dirfd(folder), entry->d_name);
        REQUIRE(unlinkat(dirfd(folder), entry->d_name, is_folder ? AT_REMOVEDIR : 0) == 0);
    }
    closedir(folder);
}

void cell_empty(const char *path)
{
    empty_folder(AT_FDCWD, path);
}

size_t cell_count_descriptors(void)
{
    struct pollfd fds[DESCRIPTORS_MAX];
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        fds[fd] = (struct pollfd){.fd = fd};
    while (poll(fds, DESCRIPTORS_MAX, 0) < 0)
        REQUIRE(errno == EINTR);
    size_t count = 0;
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        count += !(fds[fd].revents & POLLNVAL);
    return count;
}

static void count_task(struct census *census, int tasks, long id)
{
    char text[128];
    (void)snprintf(text, sizeof text, "%ld/stat", id);
    int fd = openat(tasks, text, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    if (fd >= 0)
        close(fd);
    text[len > 0 ? len : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    if (strstr(text, "(iou-")) /* the kernel's own helpers come and go */
        return;
    census->tasks++;
    /* One that has just vanished may have left news behind. */
    census->busy += id != gettid() && !(name_end && strchr("STZ", name_end[2]));
}

static void count_process(struct census *census, long pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%ld/task", pid);
    DIR *tasks = open_folder(proc, path);
    if (!tasks)
        return;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        if (entry->d_name[0] != '.')
            count_task(census, dirfd(tasks), strtol(entry->d_name, NULL, 10));
    closedir(tasks);
}

struct census cell_take_census(void)
{
    struct census census = {0};
    DIR *processes = open_folder(proc, ".");
    REQUIRE(processes);
    for (const struct dirent *entry; (entry = readdir(processes));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            count_process(&census, pid);
    }
    closedir(processes);
    return census;
}
