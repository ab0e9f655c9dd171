#include "bridge/jobs/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/jobs/journal/remains.h"
#include "bridge/jobs/registry.h"
#include "bridge/jobs/result.h"
#include "bridge/jobs/supervisor.h"
#include "bridge/os/log.h"
#include "bridge/os/state.h"
#include "bridge/os/system.h"
#include "protocol/files/disk.h"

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
    if (!job || !(job->result = buf_take(&remains->result)) ||
        !remains_adopt(&job->journal, dir, remains))
        return false; // NOLINT(clang-analyzer-unix.Malloc): the process is about to end
    restore_facts(job, summary);
    register_job(job);
    return true;
}

static bool restore_spec(struct spec *spec, struct json summary, struct fault *fault)
{
    return (json_u64_or(json_get(summary, "version"), 0) == SUMMARY_VERSION &&
            spec_restore(spec, summary)) ||
           fault_set(fault, FAULT_UNSUPPORTED,
                     "its " STORE_SUMMARY_NAME " is damaged, or from a later release");
}

static bool recover_from_summary(const char *dir, struct json summary)
{
    struct spec spec = {.fd = -1};
    struct remains remains = {0};
    struct fault fault;
    bool is_understood =
        restore_spec(&spec, summary, &fault) && remains_survey(dir, summary, &remains, &fault);
    bool has_memory = !is_understood || revive(&spec, dir, summary, &remains);
    if (!is_understood) {
        bridge_log("leaving %s alone: %s", dir, fault.message);
        spec_free(&spec);
    }
    remains_free(&remains);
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

static bool is_missing(const char *path)
{
    return access(path, F_OK) < 0 && errno == ENOENT;
}

static bool recover_job(const char *jobs_dir, const char *name)
{
    struct buf dir = {0}, path = {0}, text = {0};
    struct json_doc doc = {0};
    bool has_memory = buf_printf(&dir, "%s/%s", jobs_dir, name) &&
                      buf_printf(&path, "%s/" STORE_SUMMARY_NAME, dir.data);
    if (has_memory && !load_file(AT_FDCWD, path.data, &text) && is_missing(path.data))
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
