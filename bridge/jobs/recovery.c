#include "bridge/jobs/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/jobs/registry.h"
#include "bridge/jobs/result.h"
#include "bridge/jobs/supervisor.h"
#include "bridge/os/log.h"
#include "bridge/os/state.h"
#include "bridge/os/system.h"

/* What the segments on disk amount to. */
struct remains {
    struct buf bases; /* as uint64_t, in order and without gaps */
    uint64_t end;
    uint64_t exit_offset;
    struct buf result;
};

static void free_entries(struct dirent **entries, int count)
{
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
}

static int is_segment(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, STORE_SEGMENT_SUFFIX) == 0;
}

/* Returns the length of the sound records that start `data`. */
static size_t scan_records(const uint8_t *data, size_t len, uint64_t base, struct remains *remains)
{
    size_t at = 0;
    struct record record;
    while (record_parse(data + at, len - at, &record) == RECORD_WHOLE && record.checked) {
        if (record.type == RECORD_EXITED) {
            remains->exit_offset = base + at;
            buf_add(&remains->result, data + at + RECORD_HEADER_LEN, record.len);
            return at + record_size(&record);
        }
        at += record_size(&record);
    }
    return at;
}

/* Cuts off a torn tail. Returns NULL, or what is wrong. */
static const char *repair_last_segment(const char *path, uint64_t base, struct remains *remains)
{
    struct buf content = {0};
    uint32_t version = SEGMENT_VERSION;
    uint64_t stated_base = base;
    int error = read_file(path, &content);
    const uint8_t *data = (const uint8_t *)content.data;
    bool has_header = content.len >= SEGMENT_HEADER_LEN;
    bool is_ours = !has_header || (segment_decode(data, &version, &stated_base) &&
                                   version == SEGMENT_VERSION && stated_base == base);
    size_t sound = has_header && is_ours
                       ? scan_records(data + SEGMENT_HEADER_LEN, content.len - SEGMENT_HEADER_LEN,
                                      base, remains)
                       : 0;
    buf_free(&content);
    if (error || !is_ours)
        return error ? strerror(error) : "a segment is not of version 1";
    remains->end = base + sound;
    return truncate(path, (off_t)(SEGMENT_HEADER_LEN + sound)) < 0 ? strerror(errno) : NULL;
}

/* A job that ended in good order need not be read again: its summary agrees with its files. */
static bool trust_summary(struct json summary, struct remains *remains)
{
    if (json_u64_or(json_get(summary, "end"), NO_OFFSET) != remains->end ||
        !json_to_u64(json_get(summary, "exit_offset"), &remains->exit_offset))
        return false;
    json_put_value(&remains->result, NULL, json_get(summary, "result"));
    return true;
}

static const char *survey(const char *dir, struct json summary, struct remains *remains)
{
    struct dirent **entries;
    int count = scandir(dir, &entries, is_segment, alphasort);
    if (count < 0)
        return strerror(errno);
    char path[PATH_MAX];
    uint64_t base = 0;
    bool is_readable = count > 0;
    for (int i = 0; is_readable && i < count; i++) {
        struct stat status;
        base = strtoull(entries[i]->d_name, NULL, 16);
        if (base != remains->end)
            buf_clear(&remains->bases); /* only what follows a gap can be served */
        is_readable = store_segment_path(path, dir, base) && stat(path, &status) == 0 &&
                      buf_add(&remains->bases, &base, sizeof base);
        if (is_readable)
            remains->end = base + excess((uint64_t)status.st_size, SEGMENT_HEADER_LEN);
    }
    free_entries(entries, count);
    if (!is_readable)
        return "its segments are missing or unreadable";
    return trust_summary(summary, remains) ? NULL : repair_last_segment(path, base, remains);
}

static bool adopt_journal(struct job *job, const char *dir, const struct remains *remains)
{
    struct journal *journal = &job->journal;
    const uint64_t *bases = (const void *)remains->bases.data;
    size_t count = remains->bases.len / sizeof *bases;
    journal->memory.start = journal->memory.end = remains->end;
    journal->exit_offset = remains->exit_offset;
    bool adopted = journal_record_in(journal, dir);
    for (size_t i = 0; adopted && i < count; i++)
        adopted = store_adopt_segment(journal->store, bases[i],
                                      i + 1 < count ? bases[i + 1] : remains->end);
    return adopted;
}

static void restore_facts(struct job *job, struct json summary)
{
    struct journal *journal = &job->journal;
    uint64_t acknowledged = json_u64_or(json_get(summary, "acknowledged"), 0);
    journal->acknowledged =
        max_u64(min_u64(acknowledged, journal_end(journal)), journal_oldest(journal));
    job->phase = JOB_ENDED;
    job->started_us = json_u64_or(json_get(summary, "started_us"), 0);
    job->ended_us = json_u64_or(json_get(summary, "ended_us"), wall_clock_us());
    job->restarts = (unsigned)json_u64_or(json_get(summary, "restarts"), 0);
    job->epoch = json_u64_or(json_get(summary, "epoch"), 0);
    job->input.accepted = json_u64_or(json_get(summary, "stdin_bytes"), 0);
    json_put_value(&job->checkpoint, NULL, json_get(summary, "checkpoint"));
}

/* Folders come oldest first, so of two jobs with one id the one that was being removed goes. */
static void register_job(struct job *job)
{
    struct job *older = registry_find(job->spec.id);
    if (older) {
        older->removal_wanted = true;
        job_update(older);
    }
    registry_add(job);
    job_update(job);
}

/* Freeing a job would remove its folder, so want of memory from here on ends the start-up. */
static bool revive(const struct spec *spec, const char *dir, struct json summary,
                   struct remains *remains)
{
    if (remains->result.len == 0)
        result_put_bridge_lost(&remains->result);
    struct job *job = supervisor_new_job(spec);
    if (!job || !(job->result = buf_take(&remains->result)) || !adopt_journal(job, dir, remains))
        return false; // NOLINT(clang-analyzer-unix.Malloc): the process is about to end
    restore_facts(job, summary);
    register_job(job);
    return true;
}

static bool recover_from_summary(const char *dir, struct json summary)
{
    struct spec spec = {.fd = -1};
    struct remains remains = {.exit_offset = NO_OFFSET};
    const char *problem = "its " STORE_SUMMARY_NAME " is damaged, or from a later release";
    if (json_u64_or(json_get(summary, "version"), 0) == SUMMARY_VERSION &&
        spec_restore(&spec, summary))
        problem = survey(dir, summary, &remains);
    bool has_memory = problem || revive(&spec, dir, summary, &remains);
    if (problem) {
        bridge_log("leaving %s alone: %s", dir, problem);
        spec_free(&spec);
    }
    buf_free(&remains.bases);
    buf_free(&remains.result);
    return has_memory;
}

/* What is left of a job that was being removed, or was killed before its first write. */
static bool clear_away(const char *dir)
{
    struct store *store = store_new(dir, NULL, NULL, NULL);
    if (store)
        store_destroy(store);
    return store != NULL;
}

static bool recover_job(const char *jobs_dir, const char *name)
{
    struct buf dir = {0}, path = {0}, text = {0};
    struct json_doc doc = {0};
    bool has_memory = buf_printf(&dir, "%s/%s", jobs_dir, name) &&
                      buf_printf(&path, "%s/" STORE_SUMMARY_NAME, dir.data);
    if (has_memory && read_file(path.data, &text) == ENOENT)
        has_memory = clear_away(dir.data);
    else if (has_memory)
        has_memory =
            recover_from_summary(dir.data, json_parse(&doc, text.data, text.len, JSON_DEPTH_MAX));
    json_doc_free(&doc);
    buf_free(&text);
    buf_free(&path);
    buf_free(&dir);
    return has_memory;
}

/* A job's folder is named TIME-ID; nothing else in there is ours. */
static int is_job_folder(const struct dirent *entry)
{
    size_t digits = strspn(entry->d_name, "0123456789");
    return digits > 0 && entry->d_name[digits] == '-' && is_job_id(entry->d_name + digits + 1);
}

bool recover_jobs(struct fault *fault)
{
    char dir[PATH_MAX];
    struct dirent **entries;
    bool exists = state_path(dir, "jobs") && (mkdir(dir, 0700) == 0 || errno == EEXIST);
    int count = exists ? scandir(dir, &entries, is_job_folder, alphasort) : -1;
    if (count < 0)
        return fault_set_errno(fault, errno, "cannot use %s", dir);
    bool has_memory = true;
    for (int i = 0; has_memory && i < count; i++)
        has_memory = recover_job(dir, entries[i]->d_name);
    free_entries(entries, count);
    return has_memory ||
           fault_set(fault, FAULT_NO_MEMORY, "there is no memory for the jobs in %s", dir);
}
