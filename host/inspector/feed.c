#include "host/inspector/feed.h"

#include <stdlib.h>
#include <string.h>

#include "host/inspector/failure.h"
#include "host/inspector/patience.h"
#include "protocol/base/json.h"

#define BATCH_LEN   (64 * KIB)
#define CALL_ID_MAX 256
#define FIELD_MAX   (256 * KIB) /* of an event; page/rows.js holds no more than this either */

struct event_feed {
    gw_client *client;
    gw_job *job; /* or else `playback` */
    gw_playback *playback;
    const gw_job_info *info; /* as the job was when the feed was opened; NULL until that is known */
    bool follows, has_ended;
    uint64_t silent_since_ms; /* 0 while records come */

    gw_masker *masker;
    const gw_record *record; /* the masked one that is being cut into pieces */
    size_t used;

    gw_decoder *decoder;
    gw_record piece;
    bool is_decoding;
    bool has_told; /* that it has caught up, since the last piece */
};

static gw_code open_journal(struct event_feed *feed, const struct subject *subject, const char *job,
                            gw_error *error)
{
    if (subject->recording) {
        feed->info = find_job(gw_recording_describe(subject->recording)->jobs, job);
        return gw_playback_open(subject->recording, job, 0, &feed->playback, error);
    }
    const gw_attach_options options = {
        .size = sizeof options,
        .flags = GW_ATTACH_OBSERVE | (feed->follows ? GW_ATTACH_ASYNC : GW_ATTACH_NO_FOLLOW),
    };
    return gw_attach(subject->client, job, &options, &feed->job, error);
}

gw_code feed_open(const struct subject *subject, const char *job, bool follow,
                  struct event_feed **out, gw_error *error)
{
    struct event_feed *feed = *out = calloc(1, sizeof *feed);
    if (!feed)
        return NO_MEMORY(error);
    feed->client = subject->client;
    feed->follows = follow && subject->client;
    gw_code code;
    if ((code = gw_masker_new(subject->secrets, &feed->masker, error)) ||
        (code = gw_decoder_new(&feed->decoder, error)) ||
        (code = open_journal(feed, subject, job, error))) {
        feed_close(feed);
        *out = NULL;
    }
    return code;
}

void feed_close(struct event_feed *feed)
{
    if (!feed)
        return;
    gw_job_close(feed->job);
    gw_playback_close(feed->playback);
    gw_masker_free(feed->masker);
    gw_decoder_free(feed->decoder);
    free(feed);
}

/* ---- Records in ---- */

static gw_code read_journal(struct event_feed *feed, const gw_record **record, gw_error *error)
{
    if (feed->playback)
        return gw_playback_next(feed->playback, record, error);
    gw_code code = gw_job_next(feed->job, record, feed->follows ? 0 : GW_FOREVER, error);
    feed->info = gw_job_describe(feed->job);
    if (code == GW_OK || code == GW_END || !feed->follows)
        return code;
    /* A link that is down may come back, and the job then goes on from where it was. */
    return code == GW_ERR_CANCELLED || gw_client_ready(feed->client, 0, NULL) ? GW_AGAIN : code;
}

static bool has_fallen_silent(struct event_feed *feed)
{
    if (!feed->silent_since_ms)
        feed->silent_since_ms = steady_ms();
    return steady_ms() - feed->silent_since_ms >= FEED_SILENCE_MS;
}

static gw_code take_record(struct event_feed *feed, gw_error *error)
{
    feed->used = 0;
    while (!(feed->record = gw_masker_next(feed->masker))) {
        const gw_record *plain;
        gw_code code = feed->has_ended ? GW_END : read_journal(feed, &plain, error);
        if (code == GW_END || (code == GW_AGAIN && has_fallen_silent(feed))) {
            feed->has_ended = code == GW_END;
            gw_masker_flush(feed->masker);
            feed->record = gw_masker_next(feed->masker);
            return feed->record ? GW_OK : code;
        }
        if (code != GW_OK || (code = gw_masker_feed(feed->masker, plain, error)))
            return code;
        feed->silent_since_ms = 0;
    }
    return GW_OK;
}

/* ---- Lines out ---- */

/* The commas that json_put_*() places would reach across lines, so each starts as plain text. */
static void begin_line(struct buf *out)
{
    buf_add_char(out, '{');
}

static void end_line(struct buf *out)
{
    buf_add_text(out, "}\n");
}

static bool is_stdio(const gw_record *record)
{
    return record->type == GW_RECORD_STDIN || record->type == GW_RECORD_STDOUT ||
           record->type == GW_RECORD_STDERR;
}

static void put_piece(struct buf *out, const gw_record *piece, uint64_t offset)
{
    struct json_doc doc = {0};
    begin_line(out);
    json_open_object(out, "record");
    json_put_text(out, "type", gw_record_type_name(piece->type));
    json_put_u64(out, "offset", offset);
    json_put_u64(out, "time_us", piece->time_us);
    if (is_stdio(piece))
        json_put_bytes(out, "data", piece->data, piece->len);
    else
        json_put_value(out, "data", json_parse(&doc, piece->data, piece->len, JSON_DEPTH_MAX));
    json_close_object(out);
    end_line(out);
    json_doc_free(&doc);
}

/* The decoder gets one line at a time, so that the page knows the very line behind each event. Each
 * byte keeps its place in the journal, from which an approval's id is made. */
static void decode_piece(struct event_feed *feed, struct buf *out)
{
    const gw_record *record = feed->record;
    gw_record *piece = &feed->piece;
    *piece = *record;
    piece->offset += feed->used;
    piece->data += feed->used;
    piece->len -= feed->used;
    if (record->type == GW_RECORD_GAP && record->offset == 0 && feed->info)
        gw_decoder_begin(feed->decoder, feed->info->id, feed->info->meta);

    bool has_lines = is_stdio(record) && *gw_decoder_describe(feed->decoder)->agent;
    const char *newline = has_lines ? memchr(piece->data, '\n', piece->len) : NULL;
    if (newline)
        piece->len = (size_t)(newline + 1 - piece->data);
    feed->used += piece->len;
    piece->next -= record->len - feed->used;
    if (feed->used == record->len)
        feed->record = NULL;

    put_piece(out, piece, record->offset);
    gw_decoder_feed(feed->decoder, piece);
    feed->is_decoding = true;
    feed->has_told = false;
}

/* One line of an agent may be 64 MiB, and six times that as JSON. True if anything was cut. */
static bool clip(gw_event *event, char *copies[], bool *out_of_memory)
{
    const char **texts[] = {&event->id,   &event->call_id, &event->parent_id,
                            &event->name, &event->summary, &event->error};
    bool is_cut = event->text_len > FIELD_MAX;
    event->text_len = min_u64(event->text_len, FIELD_MAX);
    if (event->json && strnlen(event->json, FIELD_MAX + 1) > FIELD_MAX) {
        event->json = NULL;
        is_cut = true;
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!*texts[i] || strnlen(*texts[i], FIELD_MAX + 1) <= FIELD_MAX)
            continue;
        *texts[i] = *copies = strndup(*texts[i], FIELD_MAX);
        *out_of_memory |= !*copies++;
        is_cut = true;
    }
    return is_cut;
}

static void put_event_member(struct buf *out, const char *key, const gw_event *event)
{
    char *json = gw_event_json(event);
    out->failed |= !json;
    json_put_source(out, key, json, json ? strlen(json) : 0);
    free(json);
}

/* The command is built with its library, so it may copy that library's structs. */
static void put_event(struct buf *out, gw_event event)
{
    char *copies[8] = {0};
    bool is_cut = clip(&event, copies, &out->failed);
    begin_line(out);
    put_event_member(out, "event", &event);
    if (is_cut)
        json_put_bool(out, "clipped", true);
    end_line(out);
    for (char **copy = copies; copy < copies + COUNT_OF(copies); copy++)
        free(*copy);
}

/* In an event's form, so that the usage reads as that of a turn's end does. */
static void put_caught_up(struct buf *out, const gw_agent_status *status)
{
    const gw_event so_far = {.turn = status->turn,
                             .usage = status->state == GW_AGENT_WORKING ? status->usage : NULL};
    begin_line(out);
    put_event_member(out, "caught_up", &so_far);
    json_put_bool(out, "can_steer", status->can_steer);
    json_open_array(out, "calls");
    for (const gw_event *const *call = status->calls; *call; call++) {
        json_open_object(out, NULL);
        json_put_string(out, "id", (*call)->call_id, strnlen((*call)->call_id, CALL_ID_MAX));
        json_put_u64(out, "started_us", (*call)->started_us);
        json_close_object(out);
    }
    json_close_array(out);
    end_line(out);
}

/* ---- Both together ---- */

static gw_code step(struct event_feed *feed, struct buf *out, gw_error *error)
{
    if (!feed->is_decoding) {
        gw_code code = feed->record ? GW_OK : take_record(feed, error);
        if (code == GW_OK)
            decode_piece(feed, out);
        return code;
    }
    const gw_event *event;
    gw_code code = gw_decoder_next(feed->decoder, &event, error);
    if (code == GW_OK)
        put_event(out, *event);
    feed->is_decoding = code == GW_OK;
    return code == GW_AGAIN ? GW_OK : code;
}

gw_code feed_fill(struct event_feed *feed, struct buf *out, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t start = out->len; code == GW_OK && out->len - start < BATCH_LEN && !out->failed;)
        code = step(feed, out, error);

    bool is_past_start = feed->info && feed->piece.next >= feed->info->end;
    if (code != GW_OK && code != GW_AGAIN && code != GW_END) {
        begin_line(out);
        json_put_text(out, "error", error->message);
        end_line(out);
    } else if (!feed->has_told && (is_past_start || code == GW_END)) {
        put_caught_up(out, gw_decoder_describe(feed->decoder));
        feed->has_told = true;
    }
    return out->failed ? NO_MEMORY(error) : code;
}
