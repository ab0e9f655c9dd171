#include "bridge/jobs/adoption.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/jobs/description.h"
#include "bridge/jobs/journal/durable.h"
#include "bridge/jobs/lifecycle.h"
#include "bridge/jobs/process/keepers.h"
#include "bridge/jobs/registry.h"
#include "bridge/jobs/savepoint.h"
#include "bridge/jobs/supervisor.h"
#include "bridge/os/bridge.h"
#include "bridge/os/log.h"
#include "protocol/disk/disk.h"

struct orphan {
    struct list node;
    int socket, held[HELD_COUNT];
    struct run run;
    struct spec spec;
    struct savepoint saved;
};

static struct list orphans = {&orphans, &orphans};

/* A keeper that still has our socket open was not adopted, and nobody could stop its job. */
static void free_orphan(struct orphan *orphan)
{
    if (orphan->socket >= 0)
        keeper_dismiss(orphan->socket);
    close_fd(&orphan->socket);
    held_close(orphan->held);
    spec_free(&orphan->spec);
    list_remove(&orphan->node);
    free(orphan);
}

static bool read_spec(struct spec *spec, int file)
{
    struct buf text = {.max = MESSAGE_MAX};
    struct json_doc doc = {0};
    struct fault fault;
    bool is_read =
        lseek(file, 0, SEEK_SET) == 0 && load_rest(file, &text) &&
        spec_read(spec, json_parse(&doc, text.data, text.len, MESSAGE_DEPTH_MAX), &fault) &&
        spec->record;
    json_doc_free(&doc);
    buf_free(&text);
    return is_read;
}

void adoption_interview(int socket)
{
    struct orphan *orphan = malloc(sizeof *orphan);
    if (!orphan) {
        close(socket);
        return;
    }
    *orphan = (struct orphan){.socket = socket, .spec.fd = -1};
    if (run_interview(&orphan->run, socket, orphan->held) &&
        savepoint_read(orphan->held[HELD_SAVEPOINT], &orphan->saved) &&
        read_spec(&orphan->spec, orphan->held[HELD_SPEC])) {
        list_append(&orphans, &orphan->node);
        return;
    }
    if (errno != EPIPE) /* one that was released may not have ended yet */
        bridge_log("cannot take over keeper %d: %s", (int)orphan->run.keeper, strerror(errno));
    free_orphan(orphan);
}

static void interview(int socket, void *unused)
{
    (void)unused;
    adoption_interview(socket);
}

void adoption_begin(void)
{
    keepers_connect_all(bridge.state_dir, interview, NULL);
}

static int take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static bool resume_journal(struct job *job, struct orphan *orphan)
{
    struct buf dir = {0}, result = {0};
    uint64_t end = orphan->saved.journal_end;
    struct spool *spool =
        supervisor_put_folder(&dir, job) ? spool_adopt(orphan->held + HELD_SPOOL, end) : NULL;
    bool ok = spool && journal_resume(&job->journal, dir.data, spool, end, &result) &&
              (!journal_is_closed(&job->journal) || (job->result = buf_take(&result)));
    buf_free(&result);
    buf_free(&dir);
    return ok;
}

static bool reconnect(struct job *job, int held[HELD_COUNT])
{
    for (int which = STDOUT_FILENO; which <= STDERR_FILENO; which++) {
        int *fd = &held[which == STDOUT_FILENO ? HELD_STDOUT : HELD_STDERR];
        if (*fd >= 0 && !output_connect(&job->output, which, take(fd)))
            return false;
    }
    return input_reconnect(&job->input, take(&held[HELD_STDIN]));
}

static bool resume(struct job *job, struct orphan *orphan, struct json checkpoint)
{
    if (!savepoint_restore(job, &orphan->saved, orphan->held) || !resume_journal(job, orphan) ||
        !reconnect(job, orphan->held))
        return false;
    json_put_value(&job->checkpoint, NULL, checkpoint);
    if (job->spec.checkpoints)
        job->journal.pinned = json_u64_or(json_get(checkpoint, "offset"), 0);
    job->run = orphan->run;
    return lifecycle_resume(job, orphan->saved.phase, take(&orphan->socket),
                            &orphan->held[HELD_BASELINE]);
}

static bool adopt(struct orphan *orphan, struct json checkpoint)
{
    struct job *job = supervisor_new_job(&orphan->spec);
    if (job)
        orphan->spec = (struct spec){.fd = -1};
    bool goes_on = job && resume(job, orphan, checkpoint);
    free_orphan(orphan);
    if (goes_on) {
        bridge_log("job %s: goes on", job->spec.id);
        job->journal.store->is_paused = false;
        registry_add(job);
        job_save_summary(job);
        job_update(job);
    } else if (job) {
        bridge_log("job %s: cannot go on, and is being stopped", job->spec.id);
        job->run = (struct run){0};
        if (job->journal.store)
            store_abandon(job->journal.store);
        job->journal.store = NULL;
        registry_discard(job);
    }
    return goes_on;
}

bool adopt_job(uint64_t started_us, const char *id, struct json checkpoint)
{
    LIST_EACH (struct orphan, orphan, &orphans, node)
        if (orphan->saved.started_us == started_us && strcmp(orphan->spec.id, id) == 0)
            return adopt(orphan, checkpoint);
    return false;
}

void adoption_end(void)
{
    LIST_EACH (struct orphan, orphan, &orphans, node)
        adopt(orphan, (struct json){0});
}
