/* The measurements that have no counterpart among the peers. Each prints one line of JSON.
 *
 * Usage: link-client true COUNT URL        `true` on an open link, and spawned locally, in turns
 *        link-client mixed COUNT URL       echoes beside an endless upload and download
 *        link-client idle COUNT URL        starts that many sleeping jobs, and leaves them
 *        link-client many COUNT URL...     one link to each of the first COUNT bridges */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define WARM_UP_S 3
#define ROUNDS    10

extern char **environ;

static gw_job *spawn(gw_client *client, const char *const *argv, uint32_t flags)
{
    gw_job *job;
    gw_job_options options = {.size = sizeof options, .argv = argv, .flags = flags};
    must(gw_spawn(gw_client_view(client), &options, &job, &error));
    return job;
}

static void run_true(gw_client *client, size_t count)
{
    static const char *const argv[] = {"/bin/true", NULL};
    double *remote = allocate(count, sizeof *remote), *local = allocate(count, sizeof *local);
    for (size_t i = 0; i < count; i++) {
        gw_output *output;
        pid_t pid;
        double began = seconds();
        must(gw_run(gw_client_view(client),
                    &(gw_job_options){.size = sizeof(gw_job_options), .argv = argv}, NULL, 0,
                    &output, &error));
        remote[i] = seconds() - began;
        if (output->result->status != 0)
            errx(1, "true %s", output->result->message);
        gw_output_free(output);

        usleep(2000); /* neither pays for the other's clean-up */
        began = seconds();
        if (posix_spawn(&pid, argv[0], NULL, NULL, (char *const *)argv, environ) != 0 ||
            waitpid(pid, NULL, 0) < 0)
            errx(1, "cannot run true");
        local[i] = seconds() - began;
        usleep(2000);
    }
    printf("{\"remoteMs\":%.3f,\"localMs\":%.3f}\n", 1e3 * percentile(remote, count, 50),
           1e3 * percentile(local, count, 50));
    free(remote);
    free(local);
}

static size_t take_output(gw_job *job)
{
    size_t total = 0;
    for (const gw_record *record; must(gw_job_next(job, &record, 0, &error)) == GW_OK;)
        total += record->type == GW_RECORD_STDOUT ? record->len : 0;
    return total;
}

static size_t give_input(gw_job *job)
{
    static const char zeros[128 * 1024];
    size_t total = 0;
    for (size_t len; (len = gw_job_room(job) < sizeof zeros ? gw_job_room(job) : sizeof zeros);
         total += len)
        must(gw_job_write(job, zeros, len, &error));
    take_output(job);
    return total;
}

static void run_mixed(gw_loop *loop, gw_client *client, size_t count)
{
    gw_job *source = spawn(client, (const char *[]){"cat", "/dev/zero", NULL}, 0);
    gw_job *sink =
        spawn(client, (const char *[]){"dd", "of=/dev/null", "bs=128K", NULL}, GW_JOB_STDIN);
    gw_job *echo = spawn(client, (const char *[]){"cat", NULL}, GW_JOB_STDIN);
    double *times = allocate(count, sizeof *times), counted_from = seconds() + WARM_UP_S, down = 0,
           up = 0;
    for (size_t done = 0; done < count;) {
        double began = seconds();
        bool counts = began >= counted_from;
        must(gw_job_write(echo, "x", 1, &error));
        do {
            down += (double)(take_output(source) * counts);
            up += (double)(give_input(sink) * counts);
        } while (take_output(echo) == 0 && gw_loop_step(loop, GW_FOREVER) == GW_OK);
        if (counts)
            times[done++] = seconds() - began;
    }
    double megabits = 8 / 1e6 / (seconds() - counted_from);
    printf("{\"p50Ms\":%.1f,\"p99Ms\":%.1f,\"downMbit\":%.0f,\"upMbit\":%.0f}\n",
           1e3 * percentile(times, count, 50), 1e3 * percentile(times, count, 99), down * megabits,
           up * megabits);
    gw_job_abandon(source);
    gw_job_abandon(sink);
    gw_job_abandon(echo);
    free(times);
}

static void start_idle_jobs(gw_client *client, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gw_job_close(spawn(client, (const char *[]){"sleep", "3600", NULL}, GW_JOB_STDIN));
    printf("{}\n");
}

static double resident_kib(void)
{
    char text[128] = "", *second;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(text, sizeof text, file) || !(second = strchr(text, ' ')))
        err(1, "statm");
    fclose(file);
    return strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) / 1024;
}

/* As a program with many sandboxes would: it looks only at the clients that have news. */
static void run_everywhere(gw_loop *loop, gw_client **clients, gw_job **jobs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jobs[i] = spawn(clients[i], (const char *[]){"/bin/true", NULL}, GW_JOB_ASYNC);
    for (size_t left = count; left > 0; gw_loop_step(loop, left ? GW_FOREVER : 0)) {
        for (gw_client *client; (client = gw_loop_next_client(loop));) {
            gw_job **job = gw_client_user(client);
            if (*job && (take_output(*job), gw_job_result(*job))) {
                gw_job_close(*job);
                *job = NULL;
                left--;
            }
        }
    }
}

static void run_many(gw_loop *loop, char **urls, size_t count)
{
    gw_client **clients = allocate(count, sizeof(void *));
    gw_job **jobs = allocate(count, sizeof(void *));
    gw_client_free(connect_to(loop, urls[0], 0)); /* what is paid only once */
    double before = resident_kib();
    for (size_t i = 0; i < count; i++) {
        gw_client_options options = {.size = sizeof options,
                                     .url = urls[i],
                                     .token = getenv("GANGWAY_TOKEN"),
                                     .user = &jobs[i],
                                     .flags = GW_CONNECT_ASYNC};
        must(gw_connect(loop, &options, &clients[i], &error));
    }
    run_everywhere(loop, clients, jobs, count);
    double began = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    for (int round = 0; round < ROUNDS; round++)
        run_everywhere(loop, clients, jobs, count);
    printf("{\"kibPerLink\":%.1f,\"cpuUsPerJob\":%.1f}\n",
           (resident_kib() - before) / (double)count,
           1e6 * (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - began) / ROUNDS / (double)count);
    free(clients);
    free(jobs);
}

int main(int argc, char **argv)
{
    if (argc < 4 || (strcmp(argv[1], "many") == 0 && number(argv[2]) > (size_t)argc - 3))
        errx(2, "usage: link-client true|mixed|idle|many COUNT URL...");
    gw_loop *loop = new_loop();
    size_t count = number(argv[2]);
    if (strcmp(argv[1], "many") == 0) {
        run_many(loop, argv + 3, count);
        return 0;
    }
    gw_client *client = connect_to(loop, argv[3], 0);
    if (strcmp(argv[1], "true") == 0)
        run_true(client, count);
    else if (strcmp(argv[1], "mixed") == 0)
        run_mixed(loop, client, count);
    else
        start_idle_jobs(client, count);
    gw_client_free(client);
    return 0;
}
