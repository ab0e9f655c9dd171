/* Usage: inmate [ACT]...
 * The program that jobs run in the cell. It does each act in turn, and all of them are harmless. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char chunk[32 * 1024];

static void put(int fd, const char *data, size_t len)
{
    if (write(fd, data, len) < 0)
        exit(2);
}

static void copy_input(void)
{
    for (ssize_t len; (len = read(STDIN_FILENO, chunk, sizeof chunk)) > 0;)
        put(STDOUT_FILENO, chunk, (size_t)len);
}

static void flood(void)
{
    for (int i = 0; i < 12; i++)
        put(STDOUT_FILENO, chunk, sizeof chunk);
}

/* The cell has no /proc by which a keeper could find it, so it ends by itself. */
static void leave_child(void)
{
    if (fork() == 0) {
        usleep(5000);
        put(STDOUT_FILENO, "late\n", strlen("late\n"));
        exit(0);
    }
}

static void perform(const char *act)
{
    if (strcmp(act, "cat") == 0)
        copy_input();
    else if (strcmp(act, "flood") == 0)
        flood();
    else if (strcmp(act, "fork") == 0)
        leave_child();
    else if (strcmp(act, "touch") == 0)
        close(open("touched", O_WRONLY | O_CREAT, 0644));
    else if (strcmp(act, "deaf") == 0)
        close(STDIN_FILENO);
    else if (strcmp(act, "stubborn") == 0)
        (void)signal(SIGTERM, SIG_IGN);
    else if (strcmp(act, "stay") == 0)
        pause();
    else if (strcmp(act, "fail") == 0)
        exit(1);
    else
        put(STDERR_FILENO, act, strlen(act));
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        perform(argv[i]);
    return 0;
}
