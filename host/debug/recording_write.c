/* gw_save(): journals and diffs, through the masker, into one file. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "host/core/loop.h"
#include "host/debug/diffs/diffs.h"
#include "host/debug/recording.h"
#include "host/debug/why/why.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

struct writer {
    gw_client *client;
    gw_save_options options;
    gw_masker *masker;
    struct drafting drafting;
    struct draft draft;
    FILE *file;
    int failure;             /* the errno value of the first write that failed */
    struct string_list jobs; /* those that it has begun to write */
};

/* ---- The file ---- */

static void put_bytes(struct writer *writer, const void *data, size_t len)
{
    if (!writer->failure && fwrite(data, 1, len, writer->file) < len)
        writer->failure = errno ? errno : EIO;
}

static void put_entry(struct writer *writer, unsigned type, uint64_t time_us, const void *data,
                      size_t len)
{
    const struct record record = {
        .type = (uint8_t)type, .checked = true, .len = (uint32_t)len, .time_us = time_us};
    const struct span payload[2] = {{(void *)data, len}, {0}};
    uint8_t header[RECORD_HEADER_LEN];
    record_encode(&record, payload, header);
    put_bytes(writer, header, sizeof header);
    put_bytes(writer, data, len);
}

static gw_code check_writes(const struct writer *writer, gw_error *error)
{
    return writer->failure ? fail_errno(error, writer->failure, "cannot write %s",
                                        buf_text(&writer->draft.path))
                           : GW_OK;
}

static gw_code begin_file(struct writer *writer, const char *path, gw_error *error)
{
    struct fault fault;
    if (!draft_open(&writer->draft, &writer->drafting, path, S_IRUSR | S_IWUSR,
                    DRAFT_FOLLOW | DRAFT_EXACT, &fault))
        return fail_with_fault(error, &fault);
    if (!(writer->file = draft_stream(&writer->draft)))
        return fail_errno(error, errno, "cannot write %s", path);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint8_t header[RECORDING_HEADER_LEN] = RECORDING_MARK;
    store_u32(header + RECORDING_AT_VERSION, RECORDING_VERSION);
    store_u64(header + RECORDING_AT_TIME,
              (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000);
    put_bytes(writer, header, sizeof header);
    return GW_OK;
}

/* What came before a failure may be the only evidence that there will ever be, so it stays. But a
 * bridge that was only restarted still has it all. */
static void keep_part(struct writer *writer, gw_code code, gw_error *error)
{
    char suffix[] = ".part-XXXXXX";
    struct fault fault;
    if (!random_hex(strchr(suffix, 'X'), strlen("XXXXXX"), NULL) &&
        draft_commit_beside(&writer->draft, suffix, &fault) && error)
        fail(error, code, "%s; the part that was saved is in %s", error->message,
             writer->draft.path.data);
}

static gw_code end_file(struct writer *writer, gw_code code, gw_error *error)
{
    struct fault fault;
    if (!code)
        put_entry(writer, RECORDING_END, 0, "", 0);
    if ((fclose(writer->file) != 0 || !flush_fd(writer->draft.fd)) && !writer->failure)
        writer->failure = errno;
    if (!code && !(code = check_writes(writer, error)) &&
        !draft_commit(&writer->draft, NULL, &fault))
        code = fail_with_fault(error, &fault);
    if (code && code != GW_ERR_CANCELLED && code != GW_ERR_OUTCOME_UNKNOWN && writer->jobs.count)
        keep_part(writer, code, error);
    return code;
}

/* ---- One job ---- */

static bool is_envelope(struct json key)
{
    return json_is(key, "seq") || json_is(key, "op") || json_is(key, "re") ||
           json_is(key, "offset");
}

static gw_code put_description(struct writer *writer, const gw_job_info *info, gw_error *error)
{
    struct json_doc doc = {0};
    struct buf text = {.max = RECORD_PAYLOAD_MAX};
    struct json reply = json_parse(&doc, info->json, strlen(info->json), MESSAGE_DEPTH_MAX);
    json_open_object(&text, NULL);
    JSON_EACH_MEMBER (key, reply)
        if (json_text(key) && !is_envelope(key))
            json_put_value(&text, json_text(key), json_next(key));
    json_close_object(&text);
    bool is_made = json_exists(reply) && !text.failed && string_list_add(&writer->jobs, info->id);
    if (is_made) {
        gw_masker_apply(writer->masker, text.data, text.len);
        put_entry(writer, RECORDING_JOB, 0, text.data, text.len);
    }
    json_doc_free(&doc);
    buf_free(&text);
    return is_made ? GW_OK : fail_no_memory(error);
}

/* A record with one of the file's own types can only be a forgery, and becomes a gap. */
static void put_masked_records(struct writer *writer)
{
    for (const gw_record *record; (record = gw_masker_next(writer->masker));) {
        uint8_t next[8];
        store_u64(next, record->next);
        if (record->type == GW_RECORD_GAP || (unsigned)record->type >= RECORDING_JOB)
            put_entry(writer, RECORDING_GAP, 0, next, sizeof next);
        else
            put_entry(writer, record->type, record->time_us, record->data, record->len);
    }
}

static gw_code put_journal(struct writer *writer, gw_job *job, gw_error *error)
{
    gw_code code = GW_OK;
    while (!code) {
        const gw_record *record;
        if (!(code = gw_job_next(job, &record, GW_FOREVER, error)) &&
            !(code = gw_masker_feed(writer->masker, record, error))) {
            put_masked_records(writer);
            code = check_writes(writer, error);
        }
    }
    gw_masker_flush(writer->masker);
    put_masked_records(writer);
    return code == GW_END ? GW_OK : code;
}

static gw_code put_diagnosis(struct writer *writer, const char *id, gw_error *error)
{
    const gw_why_options options = {
        .size = sizeof options, .secrets = writer->options.secrets, .watch_ms = WATCH_MIN_MS};
    gw_diagnosis *diagnosis;
    gw_code code = diagnose(writer->client, id, &options, &diagnosis, error);
    if (!code && strlen(diagnosis->json) <= RECORD_PAYLOAD_MAX)
        put_entry(writer, RECORDING_DIAGNOSIS, diagnosis->time_us, diagnosis->json,
                  strlen(diagnosis->json));
    gw_diagnosis_free(diagnosis);
    /* The journal is worth having without it. */
    return code == GW_ERR_NOT_FOUND || code == GW_ERR_LIMIT ? GW_OK : code;
}

static gw_code put_job(struct writer *writer, const char *id, gw_error *error)
{
    const gw_attach_options options = {.size = sizeof options,
                                       .flags = GW_ATTACH_OBSERVE | GW_ATTACH_NO_FOLLOW};
    gw_job *job;
    gw_code code = gw_attach(writer->client, id, &options, &job, error);
    if (!code && !(code = put_description(writer, gw_job_describe(job), error)))
        code = put_journal(writer, job, error);
    gw_job_close(job);
    return code ? code : put_diagnosis(writer, id, error);
}

/* ---- All that a name stands for ---- */

static bool is_wanted(const struct writer *writer, const gw_job_info *job)
{
    const char *const *id = writer->options.jobs;
    while (id && *id && strcmp(*id, job->id) != 0)
        id++;
    return !id || *id;
}

/* They come last, since the journals matter more. */
static gw_code put_diffs(struct writer *writer, gw_error *error)
{
    const gw_diffs_options options = {.size = sizeof options, .secrets = writer->options.secrets};
    struct diffs diffs;
    char *lines;
    gw_code code = diffs_begin(&diffs, &options, error);
    if (!code)
        code = diffs_add_jobs(&diffs, writer->client, &writer->jobs, error);
    if ((code = diffs_end(&diffs, code, &lines, error)))
        return code;
    for (const char *line = lines, *end; (end = strchr(line, '\n')); line = end + 1)
        put_entry(writer, RECORDING_DIFF, 0, line, (size_t)(end - line));
    free(lines);
    return GW_OK;
}

static gw_code put_jobs(struct writer *writer, const gw_job_list *list, const char *name,
                        gw_error *error)
{
    const gw_job_info *last = choose_job(list, name);
    if (!last)
        return fail_to_choose(name, "sandbox", error);
    bool is_session = name && is_of_session(last, name);
    for (size_t i = 0; i < list->count; i++) {
        const gw_job_info *job = list->jobs[i];
        if (!is_wanted(writer, job) ||
            (name && job != last && !(is_session && is_of_session(job, name))))
            continue;
        gw_code code = put_job(writer, job->id, error);
        bool was_only_removed = code == GW_ERR_NOT_FOUND && !(name && job == last);
        if (code && !was_only_removed)
            return code;
    }
    return put_diffs(writer, error);
}

gw_code gw_save(gw_client *client, const char *name, const char *path,
                const gw_save_options *options, gw_error *error)
{
    struct writer writer = {.client = client, .draft.fd = -1};
    gw_job_list *list = NULL;
    gw_code code = options_read(&writer.options, sizeof writer.options, options, error);
    if (!code && !(code = gw_masker_new(writer.options.secrets, &writer.masker, error)) &&
        !(code = gw_jobs(client, NULL, &list, error)) && !(code = begin_file(&writer, path, error)))
        code = end_file(&writer, put_jobs(&writer, list, name, error), error);
    gw_job_list_free(list);
    string_list_free(&writer.jobs);
    gw_masker_free(writer.masker);
    draft_close(&writer.draft);
    return code;
}
