/* Reading a recording. Opening checks every record and notes where each job lies; a playback then
 * needs memory for one record. Nothing in the file is trusted, nor that it stays as it was. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/core/error.h"
#include "host/debug/diffs/diffs.h"
#include "host/debug/recording.h"
#include "host/debug/why/report.h"
#include "host/debug/why/why.h"
#include "host/jobs/info.h"

#define DESCRIPTIONS_MAX (64 * MIB) /* as for a bridge's list of jobs */
#define OFFSET_MAX       ((uint64_t)1 << 62)

/* Positions in the file. */
struct extent {
    uint64_t start, end;
    uint64_t diagnosis; /* or 0 */
};

struct gw_recording {
    int fd;
    gw_recording_info info;
    gw_job_list list;
    struct buf jobs;     /* pointers to gw_job_info */
    struct buf extents;  /* one for each of those */
    struct extent diffs; /* from the first to the last, or empty */
    size_t description_bytes;
    char damage[160];
};

struct recording_reader {
    int fd;
    uint64_t position; /* of the next entry */
    struct record entry;
    struct buf bytes;
};

struct gw_playback {
    struct recording_reader reader;
    uint64_t end, from;
    gw_record record;
};

/* ---- Entries ---- */

/* GW_END if the file ends first. */
static gw_code read_more(struct recording_reader *reader, size_t len, gw_error *error)
{
    char *room = buf_reserve(&reader->bytes, len);
    if (!room)
        return fail_no_memory(error);
    for (size_t done = 0; done < len;) {
        off_t at = (off_t)(reader->position + reader->bytes.len + done);
        ssize_t got = pread(reader->fd, room + done, len - done, at);
        if (got == 0)
            return GW_END;
        if (got < 0 && errno != EINTR)
            return fail_errno(error, errno, "cannot read the recording");
        done += got > 0 ? (size_t)got : 0;
    }
    buf_commit(&reader->bytes, len);
    return GW_OK;
}

static const char *payload_of(const struct recording_reader *reader)
{
    return reader->bytes.data + RECORD_HEADER_LEN;
}

static bool is_sound(struct recording_reader *reader)
{
    const struct record *entry = &reader->entry;
    if (record_parse((uint8_t *)reader->bytes.data, reader->bytes.len, &reader->entry) !=
        RECORD_WHOLE)
        return false;
    if (entry->type == RECORDING_GAP)
        return entry->len == 8 && load_u64((const uint8_t *)payload_of(reader)) <= OFFSET_MAX;
    return entry->type != GW_RECORD_GAP;
}

static gw_code fail_damaged(uint64_t position, gw_error *error)
{
    return fail(error, GW_ERR_PROTOCOL, "the recording is damaged at byte %" PRIu64, position);
}

/* GW_END if the file ends first, and GW_ERR_PROTOCOL at damage. */
static gw_code read_entry(struct recording_reader *reader, gw_error *error)
{
    buf_clear(&reader->bytes);
    gw_code code = read_more(reader, RECORD_HEADER_LEN, error);
    if (code)
        return code;
    if (!record_decode((uint8_t *)reader->bytes.data, &reader->entry) || !reader->entry.checked)
        return fail_damaged(reader->position, error);
    if ((code = read_more(reader, reader->entry.len, error)))
        return code;
    if (!is_sound(reader))
        return fail_damaged(reader->position, error);
    reader->position += reader->bytes.len;
    return GW_OK;
}

/* For what was there when the recording was opened. */
static gw_code read_known_entry(struct recording_reader *reader, gw_error *error)
{
    gw_code code = read_entry(reader, error);
    return code == GW_END ? fail_damaged(reader->position, error) : code;
}

/* ---- Opening ---- */

static struct extent *extent_of(const gw_recording *recording, size_t index)
{
    return (struct extent *)(void *)recording->extents.data + index;
}

static gw_code add_job(gw_recording *recording, const struct recording_reader *reader,
                       gw_error *error)
{
    if ((recording->description_bytes += KIB + reader->entry.len) > DESCRIPTIONS_MAX)
        return fail(error, GW_ERR_LIMIT, "the recording has more jobs than a sandbox can have");
    struct json_doc doc = {0};
    struct json description =
        json_parse(&doc, payload_of(reader), reader->entry.len, MESSAGE_DEPTH_MAX);
    bool is_job = json_text(json_get(description, "job")) != NULL;
    void *info = is_job ? job_info_new(description) : NULL;
    json_doc_free(&doc);
    if (!is_job)
        return GW_ERR_PROTOCOL;

    const struct extent extent = {.start = reader->position, .end = reader->position};
    if (!info || !buf_add(&recording->extents, &extent, sizeof extent) ||
        !buf_add(&recording->jobs, &info, sizeof info)) {
        free(info);
        return fail_no_memory(error);
    }
    recording->list.jobs = (void *)recording->jobs.data;
    recording->list.count++;
    return GW_OK;
}

static gw_code index_entry(gw_recording *recording, const struct recording_reader *reader,
                           gw_error *error)
{
    unsigned type = reader->entry.type;
    if (type == RECORDING_JOB)
        return add_job(recording, reader, error);
    if (type == RECORDING_DIFF) {
        if (!recording->diffs.end)
            recording->diffs.start = reader->position - reader->bytes.len;
        recording->diffs.end = reader->position;
        return GW_OK;
    }
    if (type == RECORDING_END)
        return GW_OK;
    if (recording->list.count == 0)
        return type > RECORDING_END ? GW_OK : GW_ERR_PROTOCOL;
    struct extent *extent = extent_of(recording, recording->list.count - 1);
    if (type == RECORDING_DIAGNOSIS)
        extent->diagnosis = reader->position - reader->bytes.len;
    extent->end = reader->position;
    return GW_OK;
}

static gw_code index_entries(gw_recording *recording, struct recording_reader *reader,
                             gw_error *error)
{
    gw_code code;
    uint64_t position;
    do {
        position = reader->position;
        if (!(code = read_entry(reader, error)))
            code = index_entry(recording, reader, error);
    } while (!code && reader->entry.type != RECORDING_END);
    if (code != GW_END && code != GW_ERR_PROTOCOL)
        return code;
    (void)snprintf(recording->damage, sizeof recording->damage,
                   "the recording is %s at byte %" PRIu64 ", and has only what came before that",
                   code == GW_END ? "cut short" : "damaged", position);
    recording->info.damage = recording->damage;
    return GW_OK;
}

static gw_code read_header(gw_recording *recording, struct recording_reader *reader,
                           const char *path, gw_error *error)
{
    struct stat file;
    if (reader->fd < 0 || fstat(reader->fd, &file) < 0)
        return fail_errno(error, errno, "cannot read %s", path);
    gw_code code = S_ISREG(file.st_mode) ? read_more(reader, RECORDING_HEADER_LEN, error) : GW_END;
    const uint8_t *header = (const uint8_t *)buf_text(&reader->bytes);
    if (code == GW_END || (!code && memcmp(header, RECORDING_MARK, RECORDING_AT_VERSION) != 0))
        return fail(error, GW_ERR_INVALID, "%s is not a recording; `gangway save` makes one", path);
    if (code)
        return code;
    uint32_t version = load_u32(header + RECORDING_AT_VERSION);
    if (version != RECORDING_VERSION)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s is a recording of version %" PRIu32 ", which needs a later Gangway", path,
                    version);
    recording->info.saved_us = load_u64(header + RECORDING_AT_TIME);
    reader->position = RECORDING_HEADER_LEN;
    return GW_OK;
}

gw_code gw_recording_open(const char *path, gw_recording **recording, gw_error *error)
{
    gw_recording *made = *recording = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    made->info.jobs = &made->list;
    made->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK); /* it may be a FIFO */
    struct recording_reader reader = {.fd = made->fd};
    gw_code code = read_header(made, &reader, path, error);
    if (!code)
        code = index_entries(made, &reader, error);
    buf_free(&reader.bytes);
    if (code) {
        gw_recording_close(made);
        *recording = NULL;
    }
    return code;
}

void gw_recording_close(gw_recording *recording)
{
    if (!recording)
        return;
    if (recording->fd >= 0)
        close(recording->fd);
    for (size_t i = 0; i < recording->list.count; i++)
        free((void *)recording->list.jobs[i]);
    buf_free(&recording->jobs);
    buf_free(&recording->extents);
    free(recording);
}

const gw_recording_info *gw_recording_describe(const gw_recording *recording)
{
    return &recording->info;
}

gw_code gw_recording_diffs(const gw_recording *recording, const char *name,
                           const gw_diffs_options *options, char **lines, gw_error *error)
{
    struct diffs diffs;
    struct recording_reader reader = {.fd = recording->fd, .position = recording->diffs.start};
    gw_code code = diffs_begin(&diffs, options, error);
    while (!code && reader.position < recording->diffs.end)
        if (!(code = read_known_entry(&reader, error)) && reader.entry.type == RECORDING_DIFF)
            diffs_add_stored(&diffs, name, payload_of(&reader), reader.entry.len);
    if (!code && (recording->info.damage || !diffs.lines.len))
        diffs_add_problem(
            &diffs, NULL,
            recording->info.damage
                ? recording->info.damage
                : "this recording has no diffs, as another release of Gangway saved it");
    buf_free(&reader.bytes);
    return diffs_end(&diffs, code, lines, error);
}

/* ---- One job ---- */

/* `id` may be a description's own string, which tells it from another job of the same name. */
static const struct extent *find_extent(const gw_recording *recording, const char *id)
{
    const struct extent *found = NULL;
    for (size_t i = 0; i < recording->list.count; i++) {
        if (recording->list.jobs[i]->id == id)
            return extent_of(recording, i);
        if (!found && strcmp(recording->list.jobs[i]->id, id) == 0)
            found = extent_of(recording, i);
    }
    return found;
}

gw_code gw_recording_why(const gw_recording *recording, const char *name, gw_diagnosis **diagnosis,
                         gw_error *error)
{
    *diagnosis = NULL;
    const gw_job_info *job = choose_job(&recording->list, name);
    if (!job)
        return fail_to_choose(name, "recording", error);
    struct recording_reader reader = {.fd = recording->fd,
                                      .position = find_extent(recording, job->id)->diagnosis};
    if (!reader.position)
        return fail(error, GW_ERR_NOT_FOUND, "the recording has no diagnosis of job %s", job->id);
    gw_code code = read_known_entry(&reader, error);
    if (!code)
        code = diagnosis_read(payload_of(&reader), reader.entry.len, diagnosis, error);
    buf_free(&reader.bytes);
    return code;
}

gw_code gw_playback_open(const gw_recording *recording, const char *job, uint64_t from,
                         gw_playback **playback, gw_error *error)
{
    *playback = NULL;
    const struct extent *extent = find_extent(recording, job);
    if (!extent)
        return fail_to_choose(job, "recording", error);
    if (!(*playback = malloc(sizeof **playback)))
        return fail_no_memory(error);
    **playback = (gw_playback){.reader = {.fd = recording->fd, .position = extent->start},
                               .end = extent->end,
                               .from = from};
    return GW_OK;
}

/* False if the entry is no part of the journal. */
static bool take_record(const struct recording_reader *reader, gw_record *record)
{
    const struct record *entry = &reader->entry;
    uint64_t offset = record->next;
    if (entry->type == RECORDING_GAP) {
        uint64_t next = max_u64(offset, load_u64((const uint8_t *)payload_of(reader)));
        *record = (gw_record){.type = GW_RECORD_GAP, .offset = offset, .next = next, .data = ""};
        return true;
    }
    if (entry->type >= RECORDING_JOB)
        return false;
    *record = (gw_record){.type = (gw_record_type)entry->type,
                          .offset = offset,
                          .next = offset + record_size(entry),
                          .time_us = entry->time_us,
                          .data = payload_of(reader),
                          .len = entry->len};
    return true;
}

gw_code gw_playback_next(gw_playback *playback, const gw_record **record, gw_error *error)
{
    *record = NULL;
    while (playback->reader.position < playback->end) {
        gw_code code = read_known_entry(&playback->reader, error);
        if (code)
            return code;
        if (take_record(&playback->reader, &playback->record) &&
            playback->record.next > playback->from) {
            *record = &playback->record;
            return GW_OK;
        }
    }
    return GW_END;
}

void gw_playback_close(gw_playback *playback)
{
    if (playback)
        buf_free(&playback->reader.bytes);
    free(playback);
}
