#include "bridge/jobs/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bridge/jobs/adoption.h"
#include "bridge/jobs/description.h"
#include "bridge/jobs/journal/remains.h"
#include "bridge/jobs/journal/repair.h"
#include "bridge/jobs/registry.h"
#include "bridge/jobs/result.h"
#include "bridge/jobs/supervisor.h"
#include "bridge/os/log.h"
#include "bridge/os/state.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

/* A job's folder, which is named TIME-ID. */
struct folder {
    const char *path, *id;
    uint64_t started_us;
    struct json summary; /* missing if it is damaged */
};

static void restore_facts(struct job *job, const struct folder *folder)
{
    struct json summary = folder->summary;
    struct journal *journal = &job->journal;
    uint64_t acknowledged = json_u64_or(json_get(summary, "acknowledged"), 0);
    /* The summary is not written at each acknowledgement, and only what was delivered is dropped,
     * unless all is. */
    journal->acknowledged = max_u64(min_u64(acknowledged, journal_end(journal)),
                                    job_has_output(job) ? journal_oldest(journal) : 0);
    job->phase = JOB_ENDED;
    job->started_us = folder->started_us;
    job->ended_us = json_u64_or(json_get(summary, "ended_us"), wall_clock_us());
    job->restarts = (unsigned)json_u64_or(json_get(summary, "restarts"), 0);
    job->consumer_id = json_u64_or(json_get(summary, "consumer"), 0);
    job->epoch = json_u64_or(json_get(summary, "epoch"), 0);
    job->input.accepted = json_u64_or(json_get(summary, "stdin_bytes"), 0);
    json_put_value(&job->checkpoint, NULL, json_get(summary, "checkpoint"));
}

/* The summary may know of an end that the journal has lost. */
static bool restore_result(struct job *job, struct json summary, struct remains *remains)
{
    struct json known = json_get(summary, "result");
    uint64_t exit_offset = json_u64_or(json_get(summary, "exit_offset"), 0);
    if (remains->result.len == 0 && json_type(known) == JSON_OBJECT)
        json_put_value(&remains->result, NULL, known);
    else if (remains->result.len == 0)
        result_put_bridge_lost(&remains->result);
    return (job->result = buf_take(&remains->result)) &&
           (journal_is_closed(&job->journal) ||
            journal_skip_to(&job->journal, min_u64(exit_offset, remains->end + REPAIR_MAX)));
}

/* Freeing a job would remove its folder, so want of memory from here on ends the start-up. */
static bool revive(const struct spec *spec, const struct folder *folder, struct remains *remains)
{
    struct job *job = supervisor_new_job(spec);
    if (!job || !remains_adopt(&job->journal, folder->path, remains) ||
        !restore_result(job, folder->summary, remains))
        return false; // NOLINT(clang-analyzer-unix.Malloc): the process is about to end
    restore_facts(job, folder);
    if (!json_exists(folder->summary))
        job_save_summary(job);
    registry_add(job);
    job_update(job);
    return true;
}

static bool rebuild_spec(struct spec *spec, const struct folder *folder)
{
    struct buf spawned = {0};
    struct json_doc doc = {0};
    bridge_log("job %s has no sound " STORE_SUMMARY_NAME "; going by its journal", folder->id);
    remains_read_spawned(folder->path, &spawned);
    bool is_rebuilt =
        spec_rebuild(spec, folder->id, json_parse(&doc, spawned.data, spawned.len, JSON_DEPTH_MAX));
    json_doc_free(&doc);
    buf_free(&spawned);
    return is_rebuilt;
}

static bool restore_spec(struct spec *spec, struct folder *folder, struct fault *fault)
{
    if (json_u64_or(json_get(folder->summary, "version"), 0) > SUMMARY_VERSION)
        return fault_set(fault, FAULT_UNSUPPORTED, "it is from a later release");
    if (spec_restore(spec, folder->summary) && strcmp(spec->id, folder->id) == 0)
        return true;
    spec_free(spec);
    folder->summary = (struct json){0};
    return rebuild_spec(spec, folder) || fault_set_errno(fault, ENOMEM, "it cannot be read");
}

static bool recover_folder(struct folder *folder)
{
    if (adopt_job(folder->started_us, folder->id, json_get(folder->summary, "checkpoint")))
        return true;
    struct spec spec = {.fd = -1};
    struct remains remains = {0};
    struct fault fault;
    bool is_understood = restore_spec(&spec, folder, &fault) &&
                         remains_survey(folder->path, folder->summary, NO_OFFSET, &remains, &fault);
    bool has_memory = !is_understood || revive(&spec, folder, &remains);
    if (!is_understood) {
        bridge_log("leaving %s alone: %s", folder->path, fault.message);
        spec_free(&spec);
    }
    remains_free(&remains);
    return has_memory;
}

static bool recover_job(const char *jobs_dir, const char *name)
{
    struct buf dir = {0}, path = {0}, text = {0};
    struct json_doc doc = {0};
    bool has_memory = buf_printf(&dir, "%s/%s", jobs_dir, name) &&
                      buf_printf(&path, "%s/" STORE_SUMMARY_NAME, dir.data);
    /* An empty folder is what is left of a job that was being removed. */
    if (has_memory && (load_file(AT_FDCWD, path.data, &text) || rmdir(dir.data) < 0))
        has_memory = recover_folder(&(struct folder){
            .path = dir.data,
            .id = strchr(name, '-') + 1,
            .started_us = strtoull(name, NULL, 10),
            .summary = json_parse(&doc, text.data, text.len, JSON_DEPTH_MAX),
        });
    json_doc_free(&doc);
    buf_free(&text);
    buf_free(&path);
    buf_free(&dir);
    return has_memory;
}

/* Nothing else in there is ours. */
static int is_job_folder(const struct dirent *entry)
{
    size_t digits = strspn(entry->d_name, "0123456789");
    return digits > 0 && entry->d_name[digits] == '-' && is_job_id(entry->d_name + digits + 1);
}

static bool make_folder(char path[PATH_MAX], const char *name)
{
    return state_path(path, name) && (mkdir(path, 0700) == 0 || errno == EEXIST);
}

bool recover_jobs(struct fault *fault)
{
    char dir[PATH_MAX];
    struct dirent **entries;
    bool exists = make_folder(dir, "jobs");
    int count = exists ? scandir(dir, &entries, is_job_folder, alphasort) : -1;
    if (count < 0)
        return fault_set_errno(fault, errno, "cannot use %s", dir);
    char keepers[PATH_MAX];
    make_folder(keepers, KEEPERS_DIR); /* failing that, each keeper says that it cannot listen */
    adoption_begin();
    bool has_memory = true;
    for (int i = 0; has_memory && i < count; i++)
        has_memory = recover_job(dir, entries[i]->d_name);
    free_entries(entries, count);
    if (has_memory)
        adoption_end();
    return has_memory ||
           fault_set(fault, FAULT_NO_MEMORY, "there is no memory for the jobs in %s", dir);
}
