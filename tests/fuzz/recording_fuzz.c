/* Each line of the input becomes an entry of a recording, with a true checksum: a letter for its
 * type, and its payload. A tab stands for a line end. After 'R' the bytes go into the file as they
 * are, and after 'H' they overwrite its header.
 *
 * What is played must be what was written, from any offset. With a bit flipped or the end cut off,
 * the file must give the first part of the same, and say that it is damaged. What the inspector
 * makes of it must be lines of JSON. */
#include <gangway.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/debug/recording.h"
#include "host/inspector/feed.h"
#include "tests/fuzz/fuzz.h"

#define JOBS_MAX 8

static int fd;
static char path[40];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    REQUIRE((fd = memfd_create("recording", MFD_CLOEXEC)) >= 0);
    REQUIRE(snprintf(path, sizeof path, "/proc/self/fd/%d", fd) > 0);
    return 0;
}

static void tell_record(struct buf *out, unsigned type, const void *data, size_t len)
{
    buf_printf(out, "%u %zu ", type, len);
    buf_add(out, data, len);
}

static bool starts_with(const struct buf *whole, const struct buf *start)
{
    return same_bytes(whole->data, min_u64(whole->len, start->len), start->data, start->len);
}

/* ---- Writing ---- */

struct sample {
    struct buf file;
    struct buf records; /* of the journals, as tell_record() has them */
    bool has_raw_bytes, has_end;
};

static unsigned type_of(uint8_t letter)
{
    static const char own[] = "JGDEF"; /* from RECORDING_JOB on */
    const char *found = letter ? strchr(own, letter) : NULL;
    return found ? RECORDING_JOB + (unsigned)(found - own) : letter < 0x80 ? letter % 16 : letter;
}

static void add_line(struct sample *sample, struct input line)
{
    uint8_t letter = take_u8(&line), header[RECORD_HEADER_LEN];
    const struct record record = {
        .type = (uint8_t)type_of(letter), .checked = true, .len = (uint32_t)line.len};
    sample->has_raw_bytes |= letter == 'R';
    if (letter == 'H') {
        memcpy(sample->file.data, line.data, min_u64(line.len, RECORDING_HEADER_LEN));
        return;
    }
    if (letter != 'R') {
        record_encode(&record, (struct span[2]){{(uint8_t *)line.data, line.len}}, header);
        buf_add(&sample->file, header, sizeof header);
    }
    buf_add(&sample->file, line.data, line.len);
    sample->has_end |= record.type == RECORDING_END;
    if (record.type < RECORDING_JOB && !sample->has_end)
        tell_record(&sample->records, record.type, line.data, line.len);
}

/* ---- Reading ---- */

static void require_line(const char *text)
{
    REQUIRE(is_safe_to_print(text) && !strchr(text, '\n'));
}

static void check_diagnosis(const gw_recording *recording, const char *name)
{
    gw_diagnosis *diagnosis;
    gw_error error;
    if (gw_recording_why(recording, name, &diagnosis, &error)) {
        REQUIRE(!diagnosis && is_safe_to_print(error.message));
        return;
    }
    const char *const lines[] = {diagnosis->job, diagnosis->session, diagnosis->cause,
                                 diagnosis->sentence, diagnosis->advice};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        require_line(lines[i]);
    for (size_t i = 0; i < diagnosis->process_count; i++)
        require_line(diagnosis->processes[i]->command);
    for (size_t i = 0; i < diagnosis->moment_count; i++)
        require_line(diagnosis->moments[i]->text);
    REQUIRE(is_json(diagnosis->json, strlen(diagnosis->json)));
    gw_diagnosis_free(diagnosis);
}

/* Returns the offset at which the journal ends. */
static uint64_t play(const gw_recording *recording, const char *job, struct buf *records)
{
    gw_playback *playback;
    const gw_record *record;
    gw_code code;
    uint64_t offset = 0;
    REQUIRE(gw_playback_open(recording, job, 0, &playback, NULL) == GW_OK);
    while (!(code = gw_playback_next(playback, &record, NULL))) {
        REQUIRE(record->offset == offset && record->next >= offset && !record->data[record->len]);
        offset = record->next;
        if (record->type != GW_RECORD_GAP)
            tell_record(records, record->type, record->data, record->len);
    }
    REQUIRE(code == GW_END);
    gw_playback_close(playback);
    return offset;
}

static void check_seek(const gw_recording *recording, const char *job, uint64_t end)
{
    gw_playback *playback;
    const gw_record *record;
    REQUIRE(gw_playback_open(recording, job, end / 2, &playback, NULL) == GW_OK);
    REQUIRE(gw_playback_next(playback, &record, NULL) == (end ? GW_OK : GW_END));
    REQUIRE(!end || (record->offset <= end / 2 && record->next > end / 2));
    gw_playback_close(playback);
}

static void require_json_lines(const char *text, size_t len)
{
    for (struct input lines = {(const uint8_t *)text, len}; lines.len;) {
        struct input line = take_until(&lines, '\n');
        REQUIRE(is_json((const char *)line.data, line.len));
    }
}

static void check_diffs(const gw_recording *recording)
{
    char *lines;
    REQUIRE(gw_recording_diffs(recording, "session", NULL, &lines, NULL) == GW_OK);
    require_json_lines(lines, strlen(lines));
    free(lines);
}

static void check_feed(const gw_recording *recording, const char *job)
{
    const struct subject subject = {.recording = recording,
                                    .secrets = (const char *const[]){"a \"secret\"", NULL}};
    struct event_feed *feed;
    struct buf out = {0};
    gw_error error;
    gw_code code = feed_open(&subject, job, false, &feed, &error);
    while (code == GW_OK)
        code = feed_fill(feed, &out, &error);
    REQUIRE(code == GW_END);
    require_json_lines(buf_text(&out), out.len);
    feed_close(feed);
    buf_free(&out);
}

static void check_job(const gw_recording *recording, const gw_job_info *job, uint64_t end)
{
    REQUIRE(job->state && job->command && is_json(job->json, strlen(job->json)));
    REQUIRE(!job->meta || is_json(job->meta, strlen(job->meta)));
    check_seek(recording, job->id, end);
    check_diagnosis(recording, job->id);
    check_feed(recording, job->id);
}

/* True if the file is a whole recording. */
static bool read_file(const char *bytes, size_t len, struct buf *records)
{
    gw_recording *recording;
    REQUIRE(ftruncate(fd, (off_t)len) == 0 && pwrite(fd, bytes, len, 0) == (ssize_t)len);
    if (gw_recording_open(path, &recording, NULL))
        return false;
    const gw_recording_info *info = gw_recording_describe(recording);
    for (size_t i = 0; i < info->jobs->count; i++) {
        uint64_t end = play(recording, info->jobs->jobs[i]->id, records);
        if (i < JOBS_MAX)
            check_job(recording, info->jobs->jobs[i], end);
    }
    check_diagnosis(recording, NULL);
    check_diagnosis(recording, "session");
    check_diffs(recording);
    bool is_whole = !info->damage;
    gw_recording_close(recording);
    return is_whole;
}

static void check_damage(struct buf *file, const struct buf *played, size_t seed)
{
    size_t at = RECORDING_HEADER_LEN + seed * 7919 % (file->len - RECORDING_HEADER_LEN);
    struct buf rest = {0};
    ((uint8_t *)file->data)[at] ^= (uint8_t)(1 << seed % 8);
    bool is_whole = read_file(file->data, seed % 3 ? file->len : at, &rest);
    REQUIRE(starts_with(played, &rest) && (!is_whole || rest.len == played->len));
    buf_free(&rest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct sample sample = {0};
    uint8_t header[RECORDING_HEADER_LEN] = RECORDING_MARK;
    store_u32(header + RECORDING_AT_VERSION, RECORDING_VERSION);
    buf_add(&sample.file, header, sizeof header);
    for (struct input lines = {data, len}; lines.len;) {
        struct input line = take_until(&lines, '\n');
        uint8_t *copy = exact_copy(line);
        for (uint8_t *tab; (tab = memchr(copy, '\t', line.len));)
            *tab = '\n';
        add_line(&sample, (struct input){copy, line.len});
        free(copy);
    }

    struct buf played = {0};
    bool is_whole = read_file(sample.file.data, sample.file.len, &played);
    if (!sample.has_raw_bytes && sample.file.len > RECORDING_HEADER_LEN) {
        REQUIRE(starts_with(&sample.records, &played));
        REQUIRE(!is_whole || (sample.has_end && played.len == sample.records.len));
        check_damage(&sample.file, &played, len);
    }
    buf_free(&played);
    buf_free(&sample.file);
    buf_free(&sample.records);
    return 0;
}
