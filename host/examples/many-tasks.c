/* One thread and its own poll() loop, driving many tasks: COUNT tries at one prompt, each with a
 * patch of its own. Press Enter to see how many still run; that never waits for them.
 *
 *   many-tasks COUNT PROMPT [AGENT_PROGRAM]
 *
 * It needs E2B_API_KEY and ANTHROPIC_API_KEY. */
#include <errno.h>
#include <gangway.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TASKS_MAX      500
#define EVENTS_AT_ONCE 64

static gw_task *tasks[TASKS_MAX];
static struct pollfd fds[TASKS_MAX + 1]; /* one for each task, and then stdin */
static long count, started, running;
static bool failed;

static void start(const char *prompt, const char *program)
{
    char patch[32];
    (void)snprintf(patch, sizeof patch, "try-%ld.patch", started + 1);
    gw_agent_options agent = {.size = sizeof agent, .program = program};
    gw_task_options options = {
        .size = sizeof options, .prompt = prompt, .push = ".", .patch = patch, .agent = &agent};
    gw_error error;
    if (gw_task_start(&options, &tasks[started], &error)) {
        (void)fprintf(stderr, "%s\n", error.message);
        failed = true;
    } else {
        fds[started] = (struct pollfd){.fd = gw_task_fd(tasks[started]), .events = POLLIN};
        running++;
    }
    started++;
}

/* With a timeout of 0, this takes only what has already come. */
static void take_news(long i)
{
    const gw_task_event *event;
    gw_code code = GW_OK;
    for (int taken = 0; taken < EVENTS_AT_ONCE && code == GW_OK; taken++) {
        code = gw_task_next(tasks[i], &event, 0, NULL);
        if (code == GW_OK && event->type == GW_TASK_RESULT) {
            (void)printf("try %ld: %s\n", i + 1, event->result->outcome);
            failed |= event->result->exit_code != 0;
        }
    }
    if (code == GW_OK || code == GW_AGAIN)
        return;
    failed |= code != GW_END;
    gw_task_close(tasks[i]); /* it has ended, so this does not wait */
    fds[i].fd = -1;
    running--;
}

static void answer_stdin(void)
{
    char key;
    if (read(STDIN_FILENO, &key, 1) != 1)
        fds[count].fd = -1;
    else if (key == '\n')
        (void)printf("%ld running\n", running);
}

int main(int argc, char **argv)
{
    count = argc == 3 || argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > TASKS_MAX) {
        (void)fputs("usage: many-tasks COUNT PROMPT [AGENT_PROGRAM]\n", stderr);
        return 2;
    }
    for (long i = 0; i < count; i++)
        fds[i].fd = -1;
    fds[count] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};

    while (started < count || running) {
        if (started < count)
            start(argv[2], argv[3]);
        (void)fflush(stdout);
        if (poll(fds, (nfds_t)count + 1, started < count || !running ? 0 : -1) < 0 &&
            errno != EINTR)
            return 1;
        if (fds[count].revents)
            answer_stdin();
        for (long i = 0; i < count; i++)
            if (fds[i].revents)
                take_news(i);
    }
    return failed;
}
