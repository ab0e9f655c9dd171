/* One thread and its own poll() loop, serving many sandboxes: each line that you type goes to a
 * shell in every one of them, and what they print comes back as it arrives.
 *
 *   many-sandboxes COUNT
 *
 * It needs E2B_API_KEY. */
#include <errno.h>
#include <gangway.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BOXES_MAX 1000

struct box {
    gw_sandbox *sandbox;
    gw_job *shell; /* NULL once it has ended */
};

static struct box boxes[BOXES_MAX];
static long count, running;
static bool failed;

/* Creating blocks, though the sandboxes made so far are served meanwhile. */
static gw_code open_box(gw_provider *provider, struct box *box, gw_error *error)
{
    gw_sandbox_options options = {.size = sizeof options, .flags = GW_SANDBOX_TEMPORARY};
    gw_job_options shell = {
        .size = sizeof shell, .shell = "exec sh 2>&1", .flags = GW_JOB_STDIN | GW_JOB_ASYNC};
    gw_view *view;
    gw_code code = gw_sandbox_create(provider, &options, &box->sandbox, error);
    if (!code && !(code = gw_sandbox_view(box->sandbox, &view, error)))
        code = gw_spawn(view, &shell, &box->shell, error);
    running += !code;
    return code;
}

/* With a timeout of 0, this takes only what has already arrived. */
static void print_news(struct box *box)
{
    const char *name = gw_sandbox_describe(box->sandbox)->name;
    const gw_record *record;
    gw_error error;
    gw_code code;
    while ((code = gw_job_next(box->shell, &record, 0, &error)) == GW_OK)
        if (record->type == GW_RECORD_STDOUT)
            (void)printf("%s: %s", name, record->data);
    if (code == GW_AGAIN)
        return;
    if (code != GW_END) {
        (void)fprintf(stderr, "%s: %s\n", name, error.message);
        failed = true;
    }
    gw_job_close(box->shell);
    box->shell = NULL;
    running--;
}

/* False at the end of the input. */
static bool broadcast(void)
{
    char text[1024];
    ssize_t len = read(STDIN_FILENO, text, sizeof text);
    for (struct box *box = boxes; box < boxes + count; box++)
        if (box->shell && (len <= 0 || gw_job_write(box->shell, text, (size_t)len, NULL)))
            gw_job_close_stdin(box->shell);
    return len > 0;
}

static void serve(gw_loop *loop)
{
    struct pollfd fds[] = {{.fd = gw_loop_fd(loop), .events = POLLIN},
                           {.fd = STDIN_FILENO, .events = POLLIN}};
    for (;;) {
        for (struct box *box = boxes; box < boxes + count; box++)
            if (box->shell)
                print_news(box);
        if (!running || fflush(stdout) != 0)
            return;
        if (poll(fds, 2, gw_loop_timeout(loop)) < 0 && errno != EINTR)
            return;
        if (fds[1].revents && !broadcast())
            fds[1].fd = -1;
        gw_loop_step(loop, 0);
    }
}

int main(int argc, char **argv)
{
    count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > BOXES_MAX) {
        (void)fputs("usage: many-sandboxes COUNT\n", stderr);
        return 2;
    }
    gw_loop *loop = NULL;
    gw_provider *provider = NULL;
    gw_error error;
    failed = gw_loop_new(NULL, &loop, &error) || gw_provider_new(loop, NULL, &provider, &error);
    for (long i = 0; i < count && !failed; i++)
        failed = open_box(provider, &boxes[i], &error);
    if (failed)
        (void)fprintf(stderr, "%s\n", error.message);
    else
        serve(loop);

    for (long i = 0; i < count; i++) {
        gw_job_close(boxes[i].shell);
        gw_sandbox_close(boxes[i].sandbox);
    }
    gw_provider_free(provider);
    gw_loop_free(loop);
    return failed || running;
}
