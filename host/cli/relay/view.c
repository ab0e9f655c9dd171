/* Records, results and jobs, for people and as JSON. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "host/cli/files/files.h"
#include "host/cli/relay/view.h"
#include "protocol/wire/wire.h"

#define CHANGES_SHOWN 200

static bool holds_bytes(const gw_record *record)
{
    return record->type == GW_RECORD_STDIN || record->type == GW_RECORD_STDOUT ||
           record->type == GW_RECORD_STDERR;
}

void record_put_json(struct buf *out, const gw_record *record)
{
    struct json_doc doc = {0};
    json_open_object(out, NULL);
    json_put_text(out, "type", gw_record_type_name(record->type));
    json_put_u64(out, "offset", record->offset);
    json_put_u64(out, "next", record->next);
    if (record->type != GW_RECORD_GAP)
        json_put_u64(out, "time_us", record->time_us);
    if (holds_bytes(record))
        json_put_bytes(out, "data", record->data, record->len);
    else
        json_put_value(out, "data", json_parse(&doc, record->data, record->len, JSON_DEPTH_MAX));
    json_close_object(out);
    json_doc_free(&doc);
}

void record_remark(const char *job, const gw_record *record)
{
    if (record->type == GW_RECORD_GAP)
        cli_say("job %s: %" PRIu64 " bytes of the journal %s", job, record->next - record->offset,
                record->len ? "were damaged, on disk or by a crash, and are lost"
                            : "are no longer kept");
    if (record->type != GW_RECORD_RESTART && record->type != GW_RECORD_NOTE)
        return;

    struct json_doc doc = {0};
    struct json payload = json_parse(&doc, record->data, record->len, JSON_DEPTH_MAX);
    struct json kind = json_get(payload, "bridge");
    if (record->type == GW_RECORD_RESTART)
        cli_say("job %s %s; restarting it in %" PRIu64 " ms", job,
                json_text_or(json_get(json_get(payload, "after"), "message"), "failed"),
                json_u64_or(json_get(payload, "delay_ms"), 0));
    else if (json_is(kind, "blocked"))
        cli_say("job %s is held up until its journal can be written: %s", job,
                json_text_or(json_get(payload, "reason"), "no reason was given"));
    else if (json_is(kind, "changes_unknown"))
        cli_say("the bridge was restarted, so the files that job %s changes are not known", job);
    else if (json_is(kind, "changes"))
        print_changes(stderr, json_get(payload, "changes"), CHANGES_SHOWN);
    json_doc_free(&doc);
}

/* A shell is silent about the same two signals. */
void result_remark(const char *job, const gw_result *result)
{
    bool is_plain = result->reason == GW_JOB_EXITED ||
                    (result->reason == GW_JOB_SIGNALED &&
                     (result->signal == SIGINT || result->signal == SIGPIPE));
    if (result->reason == GW_JOB_NOT_STARTED)
        cli_say("%s", result->message);
    else if (!is_plain || strchr(result->message, ';'))
        cli_say("job %s %s", job, result->message);
}

/* ---- Lists ---- */

static const char *format_age(uint64_t since_us, char out[24])
{
    uint64_t seconds = excess((uint64_t)time(NULL), since_us / 1000000);
    if (seconds < 120)
        (void)snprintf(out, 24, "%" PRIu64 "s", seconds);
    else if (seconds < 7200)
        (void)snprintf(out, 24, "%" PRIu64 "m", seconds / 60);
    else
        (void)snprintf(out, 24, "%" PRIu64 "h", seconds / 3600);
    return out;
}

static const char *format_state(const gw_job_info *job, char out[40])
{
    static const char *const reasons[] = {[GW_JOB_EXITED] = "exited",
                                          [GW_JOB_SIGNALED] = "killed",
                                          [GW_JOB_TIMED_OUT] = "timed out",
                                          [GW_JOB_NOT_STARTED] = "not started",
                                          [GW_JOB_LOST] = "lost"};
    const gw_result *result = job->result;
    if (result && strcmp(job->state, "ended") == 0)
        (void)snprintf(out, 40, "%s (%d)", reasons[result->reason], result->status);
    else if (job->blocked)
        (void)snprintf(out, 40, "blocked (%.20s)", job->blocked);
    else
        (void)snprintf(out, 40, "%.20s", job->state);
    return out;
}

void print_job_table(const gw_job_list *list)
{
    int width = (int)strlen("JOB");
    for (size_t i = 0; i < list->count; i++)
        width = (int)max_u64((uint64_t)width, min_u64(strlen(list->jobs[i]->id), JOB_ID_MAX));
    printf("%-*s  %-17s  %5s  %s\n", width, "JOB", "STATE", "AGE", "COMMAND");
    for (size_t i = 0; i < list->count; i++) {
        const gw_job_info *job = list->jobs[i];
        char state[40], age[24];
        printf("%-*s  %-17s  %5s  %.80s\n", width, job->id, format_state(job, state),
               format_age(job->started_us, age), job->command);
    }
    for (size_t i = 0; i < list->count; i++)
        if (list->jobs[i]->advice)
            printf("\nJob %s is blocked: %s.\n", list->jobs[i]->id, list->jobs[i]->advice);
}

static void print_process(struct json process)
{
    char line[512];
    int len = snprintf(
        line, sizeof line, "%7" PRIu64 " %7" PRIu64 "  %-5.1s %7.2fs %7.1fM  %.300s\n",
        json_u64_or(json_get(process, "pid"), 0), json_u64_or(json_get(process, "parent"), 0),
        json_text_or(json_get(process, "state"), "?"),
        (double)json_u64_or(json_get(process, "cpu_ms"), 0) / 1000,
        (double)json_u64_or(json_get(process, "rss_bytes"), 0) / (double)MIB,
        json_text_or(json_get(process, "command"), ""));
    print_untrusted(stdout, line, len > 0 ? strlen(line) : 0);
}

void print_job_details(const gw_job_info *job)
{
    print_job_table(&(gw_job_list){1, &job});
    if (job->result)
        printf("\n%s%s.\n",
               job->result->reason == GW_JOB_NOT_STARTED ? "It did not start: " : "It ",
               job->result->message);

    struct json_doc doc = {0};
    struct json processes =
        json_get(json_parse(&doc, job->json, strlen(job->json), JSON_DEPTH_MAX), "processes");
    if (json_count(processes) > 0)
        printf("\n%7s %7s  %-5s %8s %8s  %s\n", "PID", "PARENT", "STATE", "CPU", "MEMORY",
               "COMMAND");
    JSON_EACH (process, processes)
        print_process(process);
    json_doc_free(&doc);
}
