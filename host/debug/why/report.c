/* A diagnosis as JSON, and the public struct that is made from that JSON, whether it was written a
 * moment ago or comes from a recording. */
#include "host/debug/why/report.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"
#include "protocol/base/encoding.h"
#include "protocol/wire/wire.h"

/* ---- Writing ---- */

static void put_process(struct buf *out, const gw_process *process)
{
    json_open_object(out, NULL);
    json_put_i64(out, "pid", process->pid);
    json_put_i64(out, "parent", process->parent);
    json_put_u64(out, "depth", process->depth);
    json_put_text(out, "state", process->state);
    json_put_text(out, "command", process->command);
    json_put_text(out, "waiting", process->waiting);
    json_put_u64(out, "age_ms", process->age_ms);
    json_put_u64(out, "cpu_ms", process->cpu_ms);
    json_put_u64(out, "rss_bytes", process->rss_bytes);
    json_put_u64(out, "cpu_percent", process->cpu_percent);
    json_close_object(out);
}

static void put_moment(struct buf *out, const struct recent_event *moment)
{
    size_t len = moment->text.len;
    json_open_object(out, NULL);
    json_put_u64(out, "time_us", moment->time_us);
    json_put_text(out, "type", moment->type);
    json_put_string(out, "text", buf_text(&moment->text),
                    len - (len && moment->text.data[len - 1] == ' '));
    json_close_object(out);
}

void diagnosis_put(struct buf *out, const struct evidence *evidence, const struct finding *finding)
{
    json_open_object(out, NULL);
    json_put_text(out, "job", json_text_or(json_get(evidence->job, "job"), ""));
    json_put_text(out, "session", evidence->agent ? evidence->agent->session : "");
    json_put_text(out, "cause", finding->cause);
    json_put_text(out, "sentence", buf_text(&finding->sentence));
    json_put_text(out, "advice", buf_text(&finding->advice));
    json_put_u64(out, "time_us", evidence->time_us);
    json_open_array(out, "processes");
    for (size_t i = 0; i < evidence->suspect_count; i++)
        put_process(out, &evidence->suspects[i].process);
    json_close_array(out);
    json_open_array(out, "moments");
    for (size_t i = 0; i < evidence->history.moment_count; i++)
        put_moment(out, &evidence->history.moments[i]);
    json_close_array(out);
    json_close_object(out);
}

/* ---- Reading ---- */

struct diagnosis_report {
    gw_diagnosis diagnosis;
    gw_process *processes;
    const gw_process **process_list;
    gw_moment moments[MOMENTS_MAX];
    const gw_moment *moment_list[MOMENTS_MAX];
    struct buf json;
    struct job_history history;
    char *free_space; /* in `strings` */
    char strings[];   /* as long as the JSON, in which each has two quotes for its NUL */
};

static const char *keep_line(struct diagnosis_report *report, const char *text)
{
    size_t len = strlen(text);
    if (len == 0)
        return "";
    char *line = memcpy(report->free_space, text, len + 1);
    report->free_space += len + 1;
    text_defuse(line, len);
    for (char *at = line; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
    return line;
}

static const char *keep_member(struct diagnosis_report *report, struct json object, const char *key)
{
    return keep_line(report, json_text_or(json_get(object, key), ""));
}

static bool keep_processes(struct diagnosis_report *report, struct json processes)
{
    size_t count = min_u64(json_count(processes), PROCESSES_MAX), i = 0;
    report->processes = calloc(count + 1, sizeof *report->processes);
    report->process_list = calloc(count + 1, sizeof(const gw_process *));
    if (!report->processes || !report->process_list)
        return false;
    JSON_EACH (listed, processes) {
        if (i == count)
            break;
        gw_process *process = &report->processes[i];
        *process = process_from_json(listed);
        process->state = keep_line(report, process->state);
        process->command = keep_line(report, process->command);
        process->waiting = keep_line(report, process->waiting);
        report->process_list[i++] = process;
    }
    report->diagnosis.processes = report->process_list;
    report->diagnosis.process_count = i;
    return true;
}

static void keep_moments(struct diagnosis_report *report, struct json moments)
{
    size_t i = 0;
    JSON_EACH (listed, moments) {
        if (i == MOMENTS_MAX)
            break;
        report->moments[i].time_us = json_u64_or(json_get(listed, "time_us"), 0);
        report->moments[i].type = keep_member(report, listed, "type");
        report->moments[i].text = keep_member(report, listed, "text");
        report->moment_list[i] = &report->moments[i];
        i++;
    }
    report->diagnosis.moments = report->moment_list;
    report->diagnosis.moment_count = i;
}

static bool fill(struct diagnosis_report *report, struct json json)
{
    gw_diagnosis *diagnosis = &report->diagnosis;
    report->free_space = report->strings;
    diagnosis->job = keep_member(report, json, "job");
    diagnosis->session = keep_member(report, json, "session");
    diagnosis->cause = keep_member(report, json, "cause");
    diagnosis->sentence = keep_member(report, json, "sentence");
    diagnosis->advice = keep_member(report, json, "advice");
    diagnosis->time_us = json_u64_or(json_get(json, "time_us"), 0);
    keep_moments(report, json_get(json, "moments"));
    json_put_value(&report->json, NULL, json);
    diagnosis->json = buf_text(&report->json);
    return keep_processes(report, json_get(json, "processes")) && !report->json.failed;
}

gw_code diagnosis_read(const char *text, size_t len, gw_diagnosis **diagnosis, gw_error *error)
{
    *diagnosis = NULL;
    struct diagnosis_report *report = calloc(1, sizeof *report + len);
    if (!report)
        return fail_no_memory(error);
    struct json_doc doc = {0};
    struct json json = json_parse(&doc, text, len, MESSAGE_DEPTH_MAX);
    gw_code code = json_type(json) != JSON_OBJECT
                       ? fail(error, GW_ERR_PROTOCOL, "the diagnosis is not a JSON object")
                   : fill(report, json) ? GW_OK
                                        : fail_no_memory(error);
    json_doc_free(&doc);
    if (code)
        gw_diagnosis_free(&report->diagnosis);
    else
        *diagnosis = &report->diagnosis;
    return code;
}

struct job_history *diagnosis_history(gw_diagnosis *diagnosis)
{
    return &CONTAINER_OF(diagnosis, struct diagnosis_report, diagnosis)->history;
}

void gw_diagnosis_free(gw_diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    struct diagnosis_report *report = CONTAINER_OF(diagnosis, struct diagnosis_report, diagnosis);
    free(report->processes);
    free(report->process_list);
    buf_free(&report->json);
    history_free(&report->history);
    free(report);
}
