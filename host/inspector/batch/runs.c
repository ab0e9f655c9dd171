#include "host/inspector/batch/runs.h"

#include <stdlib.h>
#include <string.h>

#include "host/inspector/failure.h"
#include "host/inspector/patience.h"
#include "host/inspector/streams.h"

#define LINGER_MS (10 * SECOND_MS)

struct open_run {
    struct list link;
    struct subject subject;
    uint64_t asked_ms;
    /* An attempt may end, or be tried again, and is then another subject. */
    char *name;
    uint64_t started_ms;
    gw_recording *recording;
    struct buf secrets; /* pointers: the folder's, and the sandbox's tokens */
};

static void close_run(struct open_run *run)
{
    list_remove(&run->link);
    subject_free(&run->subject);
    gw_sandbox_close(run->subject.sandbox);
    gw_recording_close(run->recording);
    for (size_t i = 0; i < run->secrets.len / sizeof(char *); i++)
        free(((char **)(void *)run->secrets.data)[i]);
    buf_free(&run->secrets);
    free(run->name);
    free(run);
}

static gw_code open_recording(struct open_run *run, const struct batch_folder *folder,
                              const gw_attempt *attempt, gw_error *error)
{
    char *path = batch_folder_file(folder, attempt, ATTEMPT_RECORDING);
    gw_code code = path ? gw_recording_open(path, &run->recording, error) : NO_MEMORY(error);
    free(path);
    run->subject.recording = run->recording;
    run->subject.secrets = folder->secrets;
    return code == GW_ERR_NOT_FOUND ? FAILURE(error, code, "the attempt left no recording") : code;
}

static void add_secret(struct buf *list, const char *secret)
{
    char *copy = strdup(secret);
    if (!copy || !buf_add(list, (const void *)&copy, sizeof copy)) {
        list->failed = true;
        free(copy);
    }
}

static gw_code open_sandbox(struct open_run *run, const struct batch_folder *folder,
                            const gw_attempt *attempt, gw_error *error)
{
    struct subject *subject = &run->subject;
    if (attempt->state == GW_ATTEMPT_WAITING || !attempt->sandbox)
        return FAILURE(error, GW_ERR_NOT_FOUND, "the attempt has not begun yet");
    gw_code code = gw_sandbox_open(folder->provider, attempt->sandbox, &subject->sandbox, error);
    if (code == GW_ERR_NOT_FOUND)
        return FAILURE(error, code, "the attempt has no sandbox at the moment");
    if (code || (code = gw_sandbox_client(subject->sandbox, &subject->client, error)))
        return code;
    for (const char *const *secret = folder->secrets; *secret; secret++)
        add_secret(&run->secrets, *secret);
    for (size_t i = 0; gw_sandbox_secret(subject->sandbox, i); i++)
        add_secret(&run->secrets, gw_sandbox_secret(subject->sandbox, i));
    if (!buf_add(&run->secrets, (const void *)&(char *){NULL}, sizeof(char *)))
        return NO_MEMORY(error);
    subject->secrets = (const void *)run->secrets.data;
    subject->provider = folder->provider;
    return GW_OK;
}

static gw_code add_run(struct batch_folder *folder, const char *name, const gw_attempt *attempt,
                       struct open_run **out, gw_error *error)
{
    struct open_run *run = *out = calloc(1, sizeof *run);
    if (!run)
        return NO_MEMORY(error);
    list_append(&folder->runs, &run->link);
    run->subject.name = run->name = strdup(name);
    run->started_ms = attempt->started_ms;
    gw_code code = !run->name                 ? NO_MEMORY(error)
                   : attempt_is_done(attempt) ? open_recording(run, folder, attempt, error)
                                              : open_sandbox(run, folder, attempt, error);
    if (code != GW_OK)
        close_run(run);
    return code;
}

static struct open_run *find_run(struct batch_folder *folder, const char *name,
                                 const gw_attempt *attempt)
{
    LIST_EACH (struct open_run, run, &folder->runs, link) {
        if (strcmp(run->name, name) == 0 && run->started_ms == attempt->started_ms &&
            (run->recording != NULL) == attempt_is_done(attempt))
            return run;
    }
    return NULL;
}

gw_code runs_open(struct batch_folder *folder, const char *name, struct subject **subject,
                  gw_error *error)
{
    const gw_attempt *attempt;
    gw_code code = batch_folder_find(folder, name, &attempt, error);
    if (code != GW_OK)
        return code;
    struct open_run *run = find_run(folder, name, attempt);
    if (!run && (code = add_run(folder, name, attempt, &run, error)))
        return code;
    run->asked_ms = steady_ms();
    *subject = &run->subject;
    return GW_OK;
}

void runs_sweep(struct batch_folder *folder, struct list *streams)
{
    LIST_EACH (struct open_run, run, &folder->runs, link) {
        if (!streams ||
            (steady_ms() - run->asked_ms > LINGER_MS && !streams_read(streams, &run->subject)))
            close_run(run);
    }
}
