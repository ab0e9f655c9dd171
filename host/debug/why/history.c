/* The end of a job's journal, boiled down to its last moments and the few facts that a verdict
 * needs. An agent's is read from the checkpoint before its last turn, and any other job's from the
 * recent record that the bridge points out, so the cost does not grow with the journal. */
#include "host/debug/why/history.h"

#include <inttypes.h>
#include <string.h>

#include "host/agent/session/checkpoint.h"
#include "host/agent/session/decoder.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "protocol/base/signals.h"
#include "protocol/wire/wire.h"

#define BRIEF_MAX 200

/* ---- Lines ---- */

/* Appends as much of the text as keeps `line` to a length that suits a view, on one line. */
static void add_brief(struct buf *line, const char *text, size_t len)
{
    for (size_t i = 0; i < len && line->len < BRIEF_MAX + strlen("..."); i++) {
        size_t skipped = text_sequence_len(text + i, len - i);
        bool starts_character = (text[i] & 0xC0) != 0x80;
        if (skipped)
            i += skipped - 1;
        else if (line->len >= BRIEF_MAX && starts_character)
            buf_add_text(line, "...");
        else if ((uint8_t)text[i] > ' ')
            buf_add_char(line, text[i]);
        else if (line->len && line->data[line->len - 1] != ' ')
            buf_add_char(line, ' ');
    }
}

static void add_text(struct buf *line, const char *text)
{
    if (text)
        add_brief(line, text, strlen(text));
}

/* Two lines of a command must not read as one. */
static void add_lines(struct buf *line, const char *text)
{
    for (size_t len; *text; text += len + (text[len] == '\n')) {
        len = strcspn(text, "\n");
        add_brief(line, text, len);
        add_text(line, text[len] && text[len + 1] ? " \u21b5 " : "");
    }
}

void add_call(struct buf *line, const gw_event *call)
{
    const char *about = call->summary ? call->summary : call->json;
    add_text(line, call->name);
    if (about && strcmp(about, "{}") != 0) {
        add_text(line, ": ");
        add_lines(line, about);
    }
}

/* ---- Moments ---- */

/* The newest one if that is still open and of this type, or else a new one. */
static struct recent_event *moment_for(struct job_history *history, const char *type,
                                       uint64_t time_us)
{
    struct recent_event *all = history->moments;
    struct recent_event *last = history->moment_count ? &all[history->moment_count - 1] : NULL;
    if (!last || !last->is_open || strcmp(last->type, type) != 0) {
        if (history->moment_count == MOMENTS_MAX) {
            buf_free(&all->text);
            memmove(all, all + 1, --history->moment_count * sizeof *all);
        }
        last = &all[history->moment_count++];
        *last = (struct recent_event){.type = type};
    }
    last->time_us = time_us;
    return last;
}

static void note_lines(struct job_history *history, const gw_record *record)
{
    const char *type = gw_record_type_name(record->type), *end = record->data + record->len;
    for (const char *line = record->data, *stop; line < end; line = stop + 1) {
        for (stop = line; stop < end && *stop != '\n' && *stop != '\r';)
            stop++;
        if (stop > line) {
            struct recent_event *moment = moment_for(history, type, record->time_us);
            add_brief(&moment->text, line, (size_t)(stop - line));
            moment->is_open = true;
        }
        if (stop < end && history->moment_count)
            history->moments[history->moment_count - 1].is_open = false;
    }
}

/* ---- An agent's events ---- */

/* In the words of the inspector's page. */
static const char *name_failure(const gw_event *result)
{
    return !result->started_us                      ? "not run: "
           : result->outcome == GW_CALL_INTERRUPTED ? "interrupted: "
           : result->outcome == GW_CALL_ABANDONED   ? "no result: "
                                                    : "failed: ";
}

static void describe_event(struct buf *line, const gw_event *event)
{
    switch (event->type) {
    case GW_EVENT_TOOL_CALL:
    case GW_EVENT_APPROVAL_REQUEST:
    case GW_EVENT_TOOL_REQUEST:
        add_call(line, event);
        return;
    case GW_EVENT_READY:
        add_text(line, event->name);
        return;
    case GW_EVENT_APPROVAL_OUTCOME:
    case GW_EVENT_TURN_END:
        add_text(line, gw_outcome_name(event->outcome));
        add_text(line, event->error ? ": " : "");
        add_text(line, event->error);
        return;
    case GW_EVENT_RETRY:
        if (event->status)
            buf_printf(line, "HTTP %d: ", event->status);
        break;
    default:
        add_text(line, event->failed ? name_failure(event) : NULL);
    }
    if (event->text)
        add_brief(line, event->text, event->text_len);
}

static void note_facts(struct job_history *history, const gw_event *event)
{
    if (event->type == GW_EVENT_RETRY) {
        if (!history->retry.since_us)
            history->retry.since_us = max_u64(event->time_us, 1);
        history->retry.next_us = event->time_us + event->delay_ms * 1000;
        history->retry.status = event->status;
        buf_clear(&history->retry.text);
        add_text(&history->retry.text, event->text);
    } else if (event->type != GW_EVENT_STALL && event->type != GW_EVENT_STEER) {
        history->retry.since_us = 0;
    }
    bool is_rewind = event->type == GW_EVENT_WARNING && event->json && event->kind &&
                     strcmp(event->kind, "history") == 0;
    if (is_rewind || event->type == GW_EVENT_TURN_START) {
        buf_clear(&history->rewind);
        add_text(&history->rewind, is_rewind ? event->text : NULL);
    }
    history->has_turn_start |= event->type == GW_EVENT_TURN_START;
    if (event->type == GW_EVENT_TURN_END) {
        history->turn_end.outcome = event->outcome;
        history->turn_end.time_us = event->time_us;
        buf_clear(&history->turn_end.error);
        add_text(&history->turn_end.error, event->error);
    }
}

static void note_event(struct job_history *history, const gw_event *event)
{
    if (event->type == GW_EVENT_RAW || event->type == GW_EVENT_FILES ||
        event->type == GW_EVENT_GAP || event->type == GW_EVENT_EXIT)
        return;
    note_facts(history, event);
    if (event->type == GW_EVENT_TOOL_INPUT)
        return;
    struct recent_event *moment =
        moment_for(history, gw_event_type_name(event->type), event->time_us);
    moment->is_open = event->type == GW_EVENT_TEXT || event->type == GW_EVENT_REASONING;
    describe_event(&moment->text, event);
}

/* ---- Records ---- */

static void note_signal(struct job_history *history, struct buf *line, struct json signal)
{
    const char *name = json_text_or(json_get(signal, "signal"), "");
    const char *stop = json_text(json_get(signal, "stop"));
    int number = signal_number(name);
    if (!stop && number > 0 && number <= 64)
        history->signals_sent |= (uint64_t)1 << (number - 1);
    history->stopped_by_bridge |= stop && strcmp(stop, "shutdown") == 0;
    history->was_unattended |= stop && strcmp(stop, "unattended") == 0;
    add_text(line, name);
    add_text(line, stop ? ", to stop it: " : "");
    add_text(line, stop);
}

static void note_control(struct job_history *history, const gw_record *record)
{
    struct json_doc doc = {0};
    struct json payload = json_parse(&doc, record->data, record->len, MESSAGE_DEPTH_MAX);
    struct buf *line =
        &moment_for(history, gw_record_type_name(record->type), record->time_us)->text;
    if (record->type == GW_RECORD_SIGNAL) {
        note_signal(history, line, payload);
    } else if (record->type == GW_RECORD_STDIN_LENGTH) {
        buf_printf(line, "%" PRIu64 " bytes", json_u64_or(json_get(payload, "length"), 0));
    } else if (record->type == GW_RECORD_RESTART) {
        add_text(line, json_text(json_get(json_get(payload, "after"), "message")));
        history->signals_sent = 0;
    } else {
        add_text(line, json_text(json_get(payload, "message")));
    }
    json_doc_free(&doc);
}

static gw_code note_record(struct job_history *history, const gw_record *record, gw_error *error)
{
    const gw_event *event;
    gw_code code;
    gw_decoder_feed(history->decoder, record);
    while (!(code = gw_decoder_next(history->decoder, &event, error)))
        note_event(history, event);

    gw_record_type type = record->type;
    bool is_protocol = history->decoder->driver && type != GW_RECORD_STDERR;
    history->is_whole &= type != GW_RECORD_GAP;
    history->has_turn_start &= type != GW_RECORD_GAP;
    history->has_exit |= type == GW_RECORD_EXITED;
    if (type == GW_RECORD_STDOUT || type == GW_RECORD_STDERR)
        history->output_us = record->time_us;
    if (type == GW_RECORD_STDIN || type == GW_RECORD_STDOUT || type == GW_RECORD_STDERR) {
        if (!is_protocol)
            note_lines(history, record);
    } else if (type != GW_RECORD_GAP && type != GW_RECORD_NOTE && type != GW_RECORD_RESIZE) {
        note_control(history, record);
    }
    return code == GW_AGAIN ? GW_OK : code;
}

static gw_code read_records(struct job_history *history, gw_job *job, gw_error *error)
{
    gw_masker *masker = history->masker;
    gw_code reading = GW_OK, code = GW_OK;
    while (!reading && !code) {
        const gw_record *record;
        if (!(reading = gw_job_next(job, &record, GW_FOREVER, error)))
            code = gw_masker_feed(masker, record, error);
        else if (reading == GW_END)
            gw_masker_flush(masker);
        else
            code = reading;
        while (!code && (record = gw_masker_next(masker)))
            code = note_record(history, record, error);
    }
    return code;
}

/* Sets a zeroed history up for the place where reading is to start. */
static gw_code begin(struct job_history *history, const char *id, struct json job,
                     const char *const *secrets, gw_error *error)
{
    gw_code code = gw_masker_new(secrets, &history->masker, error);
    if (code || (code = gw_decoder_new(&history->decoder, error)))
        return code;
    gw_decoder *decoder = history->decoder;
    decoder_begin(decoder, id, json_get(job, "meta"));
    decoder->position = decoder->driver ? checkpoint_before_last_turn(&decoder->talk, job)
                                        : json_u64_or(json_get(job, "recent"), 0);
    history->is_whole = decoder->position == 0;
    history->started_us = json_u64_or(json_get(job, "started_us"), 0);
    return GW_OK;
}

static gw_code read_on(struct job_history *history, gw_client *client, const char *id,
                       gw_error *error)
{
    const gw_attach_options options = {
        .size = sizeof options,
        .from = history->decoder->position,
        .flags = GW_ATTACH_OBSERVE | GW_ATTACH_NO_FOLLOW | GW_ATTACH_FROM,
    };
    gw_job *job;
    gw_code code = gw_attach(client, id, &options, &job, error);
    if (!code)
        code = read_records(history, job, error);
    gw_job_close(job);
    return code;
}

static bool is_ahead_of(const struct job_history *earlier, const struct job_history *fresh)
{
    return earlier->decoder && earlier->started_us == fresh->started_us &&
           earlier->decoder->position > fresh->decoder->position;
}

gw_code history_read(struct job_history *history, gw_client *client, const char *id,
                     struct json job, const char *const *secrets, gw_error *error)
{
    struct job_history fresh = {0};
    gw_code code = begin(&fresh, id, job, secrets, error);
    if (code || is_ahead_of(history, &fresh)) {
        history_free(&fresh);
    } else {
        history_free(history);
        *history = fresh;
    }
    if (code || history->decoder->position == json_u64_or(json_get(job, "end"), UINT64_MAX))
        return code;
    return read_on(history, client, id, error);
}

void history_free(struct job_history *history)
{
    gw_masker_free(history->masker);
    gw_decoder_free(history->decoder);
    for (size_t i = 0; i < history->moment_count; i++)
        buf_free(&history->moments[i].text);
    buf_free(&history->retry.text);
    buf_free(&history->turn_end.error);
    buf_free(&history->rewind);
    *history = (struct job_history){0};
}
