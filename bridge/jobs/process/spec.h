/* What a spawn request asks for, checked. A spec owns its strings and its descriptor. */
#ifndef BRIDGE_JOBS_PROCESS_SPEC_H
#define BRIDGE_JOBS_PROCESS_SPEC_H

#include "protocol/base/fault.h"
#include "protocol/base/sha256.h"
#include "protocol/wire/wire.h"

#define DURATION_MAX_MS ((uint64_t)1 << 48)

#define NO_MEMORY_FOR_JOB "the bridge has no memory for another job"

struct spec {
    char id[JOB_ID_MAX + 1];
    uint8_t argv_hash[SHA256_LEN];
    char *command;              /* for display */
    char *program, *cwd, *user; /* for messages; the last two may be NULL */
    char *meta;                 /* JSON, or NULL */
    uint64_t timeout_ms, grace_ms, unattended_ms, rows, cols;
    bool has_stdin, pty, keep_children, record, restart, record_stdin, checkpoints, changes;
    bool drop_when_full;
    int fd; /* the request itself, for keepers to read; -1 once no more will start */
};

/* A list of jobs nests a client's own JSON four levels down, and must still be a valid message. */
#define KEPT_DEPTH_MAX (MESSAGE_DEPTH_MAX - 4)

bool can_be_kept(struct json value, size_t max_len);
bool is_job_id(const char *text);

/* Call spec_free() even if it fails. */
bool spec_read(struct spec *spec, struct json args, struct fault *fault);
void spec_free(struct spec *spec);

/* The members that describe the spec in a job's description, and the way back from those. */
void spec_put(struct buf *out, const struct spec *spec);
bool spec_restore(struct spec *spec, struct json description);
/* The same from a spawned record's payload. If that is lost too, only the id is known. */
bool spec_rebuild(struct spec *spec, const char *id, struct json spawned);

/* The payload of the spawned record: the request, without the values of its environment. */
void spec_put_spawned(struct buf *out, const struct spec *spec, struct json args);

#endif
