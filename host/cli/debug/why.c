/* `gangway why`: a diagnosis, as a person reads it. Its strings are safe for a terminal. */
#include <inttypes.h>
#include <string.h>

#include "host/cli/debug/debug.h"

#define PROCESSES_SHOWN 40
#define OTHERS_SHOWN    5
#define DEPTH_SHOWN     12
#define WIDTH           100

static const char *format_span(uint64_t ms, char out[24])
{
    uint64_t seconds = ms / SECOND_MS;
    if (seconds < 100)
        (void)snprintf(out, 24, "%.1fs", (double)ms / SECOND_MS);
    else if (seconds < 3600)
        (void)snprintf(out, 24, "%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    else
        (void)snprintf(out, 24, "%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
    return out;
}

/* Ends a line of which `used` columns are taken. */
static void print_rest(int used, const char *text)
{
    size_t len = strnlen(text, max_u64(excess(WIDTH, (uint64_t)used), WIDTH / 3));
    while (len && (text[len] & 0xC0) == 0x80)
        len--;
    printf("%.*s%s\n", (int)len, text, text[len] ? "..." : "");
}

static const char *state_of(const gw_process *process)
{
    static const char *const names[][2] = {{"R", "running"}, {"S", "asleep"}, {"D", "disk"},
                                           {"T", "stopped"}, {"t", "traced"}, {"Z", "zombie"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(process->state, names[i][0]) == 0)
            return names[i][1];
    return process->state;
}

static void print_processes(const gw_diagnosis *diagnosis)
{
    if (diagnosis->process_count)
        printf("\n%7s  %-7s  %-6s  %4s  %7s  %6s  %s\n", "PID", "STATE", "ON", "CPU", "MEMORY",
               "AGE", "COMMAND");
    for (size_t i = 0; i < min_u64(diagnosis->process_count, PROCESSES_SHOWN); i++) {
        const gw_process *process = diagnosis->processes[i];
        char age[24];
        int used =
            printf("%7" PRId64 "  %-7.7s  %-6.6s  %3u%%  %6.1fM  %6s  %*s", process->pid,
                   state_of(process), process->waiting, process->cpu_percent,
                   (double)process->rss_bytes / (double)MIB, format_span(process->age_ms, age),
                   2 * (int)min_u64(process->depth, DEPTH_SHOWN), "");
        print_rest(used, process->command);
    }
    if (diagnosis->process_count > PROCESSES_SHOWN)
        printf("%9s... and %zu more\n", "", diagnosis->process_count - PROCESSES_SHOWN);
}

static void print_moments(const gw_diagnosis *diagnosis)
{
    if (diagnosis->moment_count)
        printf("\n%7s  %s\n", "AGO", "EVENT");
    for (size_t i = 0; i < diagnosis->moment_count; i++) {
        const gw_moment *moment = diagnosis->moments[i];
        char ago[24];
        format_span(excess(diagnosis->time_us, moment->time_us) / 1000, ago);
        print_rest(printf(*moment->text ? "%7s  %-16s  " : "%7s  %s", ago, moment->type),
                   moment->text);
    }
}

/* The library does not know what the sandbox is called. */
static void print_advice(const char *advice, const char *box)
{
    const char *place = strstr(advice, " BOX ");
    if (place)
        printf("%.*s %s %s\n", (int)(place - advice), advice, box, place + strlen(" BOX "));
    else if (*advice)
        printf("%s\n", advice);
}

/* Gives the exit code. `box` is NULL for a recording, about which nothing can be done. */
static int print_diagnosis(const struct cli *cli, const gw_diagnosis *diagnosis, const char *box)
{
    if (cli_has(cli, "json"))
        return print_json_text(diagnosis->json);
    printf("%s\n", diagnosis->sentence);
    if (box)
        print_advice(diagnosis->advice, box);
    print_processes(diagnosis);
    print_moments(diagnosis);
    return 0;
}

/* The one that is stuck may not be the one that was chosen. */
static void print_others(gw_client *client, const char *shown, const gw_why_options *options)
{
    gw_job_list *list;
    size_t count = 0;
    if (gw_jobs(client, NULL, &list, NULL))
        return;
    for (size_t i = list->count; i-- > 0;) {
        const gw_job_info *job = list->jobs[i];
        gw_diagnosis *diagnosis;
        if (strcmp(job->state, "ended") == 0 || strcmp(job->id, shown) == 0)
            continue;
        if (count++ == 0)
            printf("\nAlso running:\n");
        (void)fflush(stdout);
        if (count <= OTHERS_SHOWN && gw_why(client, job->id, options, &diagnosis, NULL) == GW_OK) {
            printf("  %s\n", diagnosis->sentence);
            gw_diagnosis_free(diagnosis);
        }
    }
    if (count > OTHERS_SHOWN)
        printf("  ... and %zu more, which `gangway jobs` lists\n", count - OTHERS_SHOWN);
    gw_job_list_free(list);
}

static int ask_sandbox(struct cli *cli, gw_client *client, const char *name)
{
    gw_diagnosis *diagnosis;
    char **secrets = cli_secrets(cli);
    if (!secrets)
        return cli_report(cli);
    const gw_why_options options = {.size = sizeof options,
                                    .secrets = (const char *const *)secrets};
    int status = gw_why(client, name, &options, &diagnosis, &cli->error)
                     ? cli_report(cli)
                     : print_diagnosis(cli, diagnosis, cli->args[0]);
    if (diagnosis && !name && !cli_has(cli, "json"))
        print_others(client, diagnosis->job, &options);
    gw_diagnosis_free(diagnosis);
    cli_secrets_free(secrets);
    return status;
}

static int ask_recording(struct cli *cli, const gw_recording *recording, const char *name)
{
    gw_diagnosis *diagnosis;
    if (cli_has(cli, "mask"))
        return cli_fail(
            "a recording's diagnosis is shown as it was saved; give --mask to `gangway save`");
    if (gw_recording_why(recording, name, &diagnosis, &cli->error))
        return cli_report(cli);
    int status = print_diagnosis(cli, diagnosis, NULL);
    gw_diagnosis_free(diagnosis);
    return status;
}

int why_command(struct cli *cli)
{
    gw_client *client;
    gw_recording *recording;
    if (!open_box_or_file(cli, &client, &recording))
        return cli_report(cli);
    const char *name = cli->args[1];
    int status = client ? ask_sandbox(cli, client, name) : ask_recording(cli, recording, name);
    gw_recording_close(recording);
    return status;
}
