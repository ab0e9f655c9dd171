/* Reading recordings that are torn, damaged or hostile. Each is made from the sample of version 1.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/debug/recording.h"

#define SAMPLE "tests/fixtures/samples/recording-1.gwr"

static uint8_t sample[64 * KIB], copy[sizeof sample];
static size_t sample_len;
static char path[4 * KIB];
static int fd;

static int set_up(void **state)
{
    (void)state;
    FILE *file = fopen(SAMPLE, "rb");
    if (!file)
        return -1;
    sample_len = fread(sample, 1, sizeof sample, file);
    const char *folder = getenv("TMPDIR");
    (void)snprintf(path, sizeof path, "%s/recording-XXXXXX", folder ? folder : "/tmp");
    return fclose(file) == 0 && (fd = mkstemp(path)) >= 0 ? 0 : -1;
}

static int tear_down(void **state)
{
    (void)state;
    return close(fd) | unlink(path);
}

static void assert_plain(const char *line)
{
    for (; *line; line++)
        assert_true((uint8_t)*line >= ' ');
}

static size_t play(const gw_recording *recording, const gw_job_info *job)
{
    gw_playback *playback;
    gw_decoder *decoder;
    const gw_record *record;
    const gw_event *event;
    size_t count = 0;
    assert_int_equal(gw_decoder_new(&decoder, NULL), GW_OK);
    gw_decoder_begin(decoder, job->id, job->meta);
    assert_int_equal(gw_playback_open(recording, job->id, 0, &playback, NULL), GW_OK);
    for (uint64_t offset = 0; gw_playback_next(playback, &record, NULL) == GW_OK; count++) {
        assert_true(record->offset == offset && record->next >= offset);
        offset = record->next;
        gw_decoder_feed(decoder, record);
        while (gw_decoder_next(decoder, &event, NULL) == GW_OK)
            free(gw_event_json(event));
    }
    gw_playback_close(playback);
    gw_decoder_free(decoder);

    gw_diagnosis *diagnosis;
    if (gw_recording_why(recording, job->id, &diagnosis, NULL) == GW_OK)
        assert_plain(diagnosis->sentence);
    gw_diagnosis_free(diagnosis);
    assert_plain(job->command);
    return count;
}

/* Uses all of the file. Returns how many records it gave. */
static size_t read_all(const uint8_t *bytes, size_t len, bool *is_damaged)
{
    assert_int_equal(pwrite(fd, bytes, len, 0), len);
    assert_int_equal(ftruncate(fd, (off_t)len), 0);
    gw_recording *recording;
    assert_int_equal(gw_recording_open(path, &recording, NULL), GW_OK);
    const gw_recording_info *info = gw_recording_describe(recording);
    size_t count = 0;
    for (size_t i = 0; i < info->jobs->count; i++)
        count += play(recording, info->jobs->jobs[i]);
    *is_damaged = info->damage != NULL;
    gw_recording_close(recording);
    return count;
}

static struct record entry_at(size_t at)
{
    struct record entry;
    assert_int_equal(record_parse(sample + at, sample_len - at, &entry), RECORD_WHOLE);
    return entry;
}

static void a_tear_or_a_flipped_bit_costs_nothing_before_it(void **state)
{
    (void)state;
    size_t before = 0;
    bool is_damaged;
    for (size_t at = RECORDING_HEADER_LEN; at < sample_len;) {
        struct record entry = entry_at(at);
        size_t end = at + record_size(&entry);
        for (size_t hurt = at; hurt < end; hurt += hurt - at < RECORD_HEADER_LEN ? 1 : 97) {
            assert_int_equal(read_all(sample, hurt, &is_damaged), before);
            assert_true(is_damaged);
            memcpy(copy, sample, sample_len);
            copy[hurt] ^= 1;
            assert_int_equal(read_all(copy, sample_len, &is_damaged), before);
            assert_true(is_damaged);
        }
        before += entry.type < RECORDING_JOB || entry.type == RECORDING_GAP;
        at = end;
    }
    assert_int_equal(read_all(sample, sample_len, &is_damaged), before);
    assert_true(before > 20 && !is_damaged);
}

static uint32_t next_random(uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

/* An attacker can make the checksums right. */
static void forged_entries_do_no_harm(void **state)
{
    (void)state;
    static const uint8_t types[] = {0, 1, 2, 5, 9, 11, 99, 240, 241, 242, 243, 255};
    static const char bytes[] = "\"\\{}[]:,09-e\033\377";
    size_t damaged = 0, rounds = 1500;
    for (uint32_t round = 0, seed = 1; round < rounds; round++) {
        memcpy(copy, sample, sample_len);
        for (size_t at = RECORDING_HEADER_LEN; at < sample_len;) {
            struct record entry = entry_at(at);
            uint8_t *payload = copy + at + RECORD_HEADER_LEN;
            if (next_random(&seed) % 60 == 0)
                entry.type = types[next_random(&seed) % sizeof types];
            if (entry.len && next_random(&seed) % 4 == 0)
                payload[next_random(&seed) % entry.len] =
                    (uint8_t)bytes[next_random(&seed) % sizeof bytes];
            record_encode(&entry, (struct span[2]){{payload, entry.len}}, copy + at);
            at += record_size(&entry);
        }
        bool is_damaged;
        read_all(copy, sample_len, &is_damaged);
        damaged += is_damaged;
    }
    assert_in_range(damaged, rounds / 10, rounds - rounds / 10);
}

static void a_playback_starts_at_an_offset(void **state)
{
    (void)state;
    gw_recording *recording;
    gw_playback *first, *second;
    const gw_record *record, *later;
    assert_int_equal(gw_recording_open(SAMPLE, &recording, NULL), GW_OK);
    assert_int_equal(gw_playback_open(recording, "nope", 0, &first, NULL), GW_ERR_NOT_FOUND);
    assert_int_equal(gw_playback_open(recording, "build", 0, &first, NULL), GW_OK);
    assert_int_equal(gw_playback_next(first, &record, NULL), GW_OK);
    assert_int_equal(gw_playback_open(recording, "build", record->next, &second, NULL), GW_OK);
    assert_int_equal(gw_playback_next(second, &later, NULL), GW_OK);
    assert_int_equal(record->type, GW_RECORD_SPAWNED);
    assert_int_equal(later->offset, record->next);
    gw_playback_close(first);
    gw_playback_close(second);
    gw_recording_close(recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tear_or_a_flipped_bit_costs_nothing_before_it),
        cmocka_unit_test(forged_entries_do_no_harm),
        cmocka_unit_test(a_playback_starts_at_an_offset),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
