#include "host/agent/session/decoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"
#include "protocol/wire/record.h"

#define TAIL_MAX        600
#define IDLE_BUFFER_MAX MIB
#define NOISE_TRIES_MAX 4 /* for one line, since each parses all the rest of it */

gw_code gw_decoder_new(gw_decoder **decoder, gw_error *error)
{
    *decoder = calloc(1, sizeof **decoder);
    if (!*decoder)
        return fail_no_memory(error);
    conversation_init(&(*decoder)->talk);
    return GW_OK;
}

static void free_buffers(gw_decoder *decoder)
{
    buf_free(&decoder->stderr_tail);
    buf_free(&decoder->stray_tail);
    buf_free(&decoder->ending);
    buf_free(&decoder->project);
    buf_free(&decoder->rewind);
    buf_free(&decoder->prompt);
    buf_free(&decoder->input.partial);
    buf_free(&decoder->output.partial);
}

void gw_decoder_free(gw_decoder *decoder)
{
    if (!decoder)
        return;
    conversation_free(&decoder->talk);
    free_buffers(decoder);
    json_doc_free(&decoder->doc);
    free(decoder->given);
    free(decoder);
}

/* ---- A job's beginning and end ---- */

/* An agent that accepts edits by a policy of its own asks only about those that lie outside it. */
static gw_approve allowed_by_host(const gw_decoder *decoder, struct json meta)
{
    gw_approve policy =
        decoder->policy ? decoder->policy : policy_named(json_text(json_get(meta, "approve")));
    bool accepts_edits = decoder->driver && decoder->driver->abilities & CAN_ACCEPT_EDITS;
    return policy == GW_APPROVE_EDITS && accepts_edits ? GW_APPROVE_ASK : policy;
}

void decoder_set_policy(gw_decoder *decoder, gw_approve policy)
{
    decoder->policy = policy;
    decoder->talk.allowed = allowed_by_host(decoder, (struct json){0});
}

static void begin_job(gw_decoder *decoder, const char *job, struct json meta)
{
    struct conversation *talk = &decoder->talk;
    conversation_reset(talk);
    conversation_load(talk, json_get(meta, "state"));
    snprintf(talk->job, sizeof talk->job, "%s", job);
    snprintf(decoder->session, sizeof decoder->session, "%s",
             json_text_or(json_get(meta, "session"), ""));
    decoder->driver = driver_of_meta(meta);
    talk->allowed = allowed_by_host(decoder, meta);
    talk->wrapping = wrapping_of_meta(meta);
    talk->counted_before = usage_of_json(json_get(json_get(meta, "counted_before"), "usage"));
    free_buffers(decoder);
    decoder->input.skipping = decoder->output.skipping = false;
    decoder->has_cues = json_is_true(json_get(meta, "cues"));
    const char *project = json_bytes_text(json_get(meta, "project"));
    json_put_value(&decoder->rewind, NULL, json_get(meta, "rewind"));
    talk->out_of_memory |=
        decoder->rewind.failed || (project && !buf_add_text(&decoder->project, project));
}

void decoder_begin(gw_decoder *decoder, const char *job, struct json meta)
{
    begin_job(decoder, job, meta);
    decoder->record = NULL;
    decoder->position = 0;
}

void gw_decoder_begin(gw_decoder *decoder, const char *job, const char *meta)
{
    meta = meta ? meta : "";
    decoder_begin(decoder, job, json_parse(&decoder->doc, meta, strlen(meta), JSON_DEPTH_MAX));
}

static void keep_tail(struct buf *tail, const char *data, size_t len)
{
    size_t skipped = excess(len, TAIL_MAX);
    buf_drop_front(tail, excess(tail->len + len - skipped, TAIL_MAX));
    buf_add(tail, data + skipped, len - skipped);
}

static void put_tail(struct buf *out, const char *data, size_t len)
{
    while (len && (data[len - 1] == '\n' || data[len - 1] == '\r'))
        len--;
    if (len)
        buf_add_char(out, '\n');
    for (size_t i = excess(len, TAIL_MAX); i < len; i++) {
        if (data[i])
            buf_add_char(out, data[i]);
    }
}

void decoder_put_last_words(const gw_decoder *decoder, struct buf *out)
{
    const struct buf *partial = &decoder->output.partial;
    if (!decoder->talk.ready) {
        put_tail(out, decoder->stray_tail.data, decoder->stray_tail.len);
        put_tail(out, partial->data, partial->len);
    }
    put_tail(out, decoder->stderr_tail.data, decoder->stderr_tail.len);
}

/* Frees `prompt`. Such a CLI has only one turn. */
static void report_plain_prompt(struct conversation *talk, struct buf *prompt)
{
    if (prompt->len && talk->turn_number == 0) {
        buf_clear(&talk->text);
        buf_clear(&talk->json);
        talk->out_of_memory |= !buf_add(&talk->text, prompt->data, prompt->len);
        report_prompt(talk, NULL);
    }
    buf_free(prompt);
}

static void read_line(gw_decoder *decoder, const char *text, size_t len, bool is_output);

static void read_rewind(struct conversation *talk, struct json rewind)
{
    const char *origin = json_text(json_get(rewind, "origin"));
    uint64_t turn = json_u64_or(json_get(rewind, "turn"), 0);
    buf_clear(&talk->text);
    if (origin)
        buf_printf(&talk->text, "forked from the session %.64s", origin);
    else if (json_is_true(json_get(rewind, "files_only")))
        buf_add_text(&talk->text, "the files were put back as they were");
    else
        buf_add_text(&talk->text, "the files and the conversation were put back as they were");
    buf_printf(&talk->text, turn ? " after turn %" PRIu64 : " before the first turn", turn);
    emit(talk, (gw_event){.type = GW_EVENT_WARNING,
                          .kind = "history",
                          .name = origin ? "fork" : "undo",
                          .text = buf_text(&talk->text),
                          .json = quote_json(talk, rewind)});
}

static void read_exit(gw_decoder *decoder, const gw_record *record)
{
    struct conversation *talk = &decoder->talk;
    struct buf *unended = &decoder->output.partial, why = {0};
    if (unended->len)
        read_line(decoder, unended->data, unended->len, true);
    buf_free(unended);
    report_early_warnings(talk);

    struct json result = json_parse(&decoder->doc, record->data, record->len, JSON_DEPTH_MAX);
    buf_clear(&decoder->ending);
    buf_add_text(&decoder->ending, json_text_or(json_get(result, "message"), "it ended"));
    buf_printf(&why, "%s ended in mid-turn: %s", decoder->driver->title,
               buf_text(&decoder->ending));
    decoder_put_last_words(decoder, &why);
    withdraw_requests(talk);
    report_end(talk, (gw_event){.outcome = GW_TURN_CRASHED, .error = buf_text(&why)});
    emit(talk, (gw_event){.type = GW_EVENT_EXIT,
                          .text = buf_text(&decoder->ending),
                          .json = quote_json(talk, result)});
    buf_free(&why);
}

/* ---- Notes ---- */

static void read_note(struct conversation *talk, struct json note)
{
    struct json kind = json_get(note, "agent_note");
    uint64_t turn = json_u64_or(json_get(note, "turn"), 0);
    bool of_this_turn = turn == talk->turn_number;
    if (json_is(kind, "claim")) {
        struct cli_request *request = find_request(talk, json_text_or(json_get(note, "id"), ""));
        if (request && !request->served)
            request->event.claimed = true;
    } else if (json_is(kind, "checkpoint") && talk->adrift) {
        /* The next turn may have begun before the note was written. */
        uint64_t began = talk->turn_offset;
        bool is_late = began >= json_u64_or(json_get(note, "offset"), 0);
        conversation_load(talk, json_get(note, "state"));
        talk->turn_number += is_late;
        talk->turn_offset = began;
        talk->adrift = false;
    } else if (json_is(kind, "stop") && of_this_turn && !talk->turn.stopping) {
        gw_outcome why = outcome_named(json_text_or(json_get(note, "outcome"), ""));
        talk->turn.stopping = why > GW_TURN_COMPLETED && why < GW_APPROVAL_ALLOWED ? why : 0;
    } else if (json_is(kind, "terms")) {
        talk->next_terms = (struct terms){.strict = true,
                                          .schema = json_is_true(json_get(note, "schema")),
                                          .max_cost = json_is_true(json_get(note, "max_cost"))};
    } else if (json_is(kind, "rewind")) {
        read_rewind(talk, json_get(note, "rewind"));
    } else if (json_is(kind, "restart")) {
        talk->replaced = true;
    } else if (json_is(kind, "stall") && of_this_turn && talk->turn.active) {
        emit(talk, (gw_event){.type = GW_EVENT_STALL,
                              .text = json_text(json_get(note, "text")),
                              .json = quote_json(talk, json_get(note, "stall"))});
    } else if (json_is(kind, "files") && turn > talk->files_turn) {
        talk->files_turn = turn;
        emit(talk, (gw_event){.type = GW_EVENT_FILES,
                              .turn = turn,
                              .json = quote_json(talk, json_get(note, "files"))});
    }
}

/* ---- Lines ---- */

static void report_raw(gw_decoder *decoder, const char *text, size_t len, struct json line)
{
    if (len == 0)
        return;
    if (!json_exists(line)) {
        keep_tail(&decoder->stray_tail, text, len);
        keep_tail(&decoder->stray_tail, "\n", 1);
    }
    emit(&decoder->talk, (gw_event){.type = GW_EVENT_RAW,
                                    .text = text,
                                    .text_len = len,
                                    .json = quote_json(&decoder->talk, line)});
}

static bool has_terminal_codes(const char *text, size_t len)
{
    return memchr(text, '\033', len) || memchr(text, '\r', len) || memchr(text, '\a', len);
}

/* What a wrapper or a profile prints with no newline shares a line with the CLI's message. Once the
 * CLI is ready only a terminal's codes are passed over, since a log may quote a message. */
static struct json find_message(gw_decoder *decoder, const char *text, size_t len)
{
    const char *start = text, *end = text + len;
    if (decoder->talk.ready && !has_terminal_codes(text, len))
        return (struct json){0};
    while (end > text && end[-1] != '}')
        end--;
    for (int tries = 0; tries < NOISE_TRIES_MAX; tries++, start++) {
        start = memchr(start, '{', (size_t)(end - start));
        if (!start)
            break;
        struct json line = json_parse(&decoder->doc, start, (size_t)(end - start), JSON_DEPTH_MAX);
        if (json_exists(line)) {
            report_raw(decoder, text, (size_t)(start - text), (struct json){0});
            report_raw(decoder, end, len - (size_t)(end - text), (struct json){0});
            return line;
        }
    }
    return (struct json){0};
}

static void read_line(gw_decoder *decoder, const char *text, size_t len, bool is_output)
{
    struct conversation *talk = &decoder->talk;
    if (len && text[len - 1] == '\r')
        len--;
    if (len == 0)
        return;
    struct json line = json_parse(&decoder->doc, text, len, JSON_DEPTH_MAX);
    if (is_output && !json_exists(line)) {
        if (talk->adrift && decoder->driver->read_remnant)
            decoder->driver->read_remnant(talk, text, len);
        line = find_message(decoder, text, len);
        text = json_exists(line) ? json_source(line, &len) : text;
    }
    if (is_output && talk->wrapping) { /* its handshake, if it has one, is not ours */
        report_ready(talk, decoder->driver->name);
        report_plain_prompt(talk, &decoder->prompt);
    }
    buf_clear(&talk->text);
    buf_clear(&talk->json);
    buf_clear(&talk->locations);
    if (!is_output)
        decoder->driver->read_input(talk, line);
    else if (len > strlen(STOCK_PREFIX) && memcmp(text, STOCK_PREFIX, strlen(STOCK_PREFIX)) == 0)
        read_stock(talk, line);
    else if (!decoder->driver->read_output(talk, line))
        report_raw(decoder, text, len, line);
}

static void skip_long_line(gw_decoder *decoder, struct line_reader *reader)
{
    emit(&decoder->talk, (gw_event){.type = GW_EVENT_RAW,
                                    .text = buf_text(&reader->partial),
                                    .text_len = min_u64(reader->partial.len, KIB),
                                    .error = "a line of more than 64 MiB was cut short"});
    buf_free(&reader->partial);
    reader->skipping = true;
}

/* Each byte is searched once, and copied only if its line spans records. */
static void read_some(gw_decoder *decoder, struct line_reader *reader)
{
    const gw_record *record = decoder->record;
    const char *start = record->data + decoder->used;
    const char *newline = memchr(start, '\n', record->len - decoder->used);
    size_t len = newline ? (size_t)(newline - start) : record->len - decoder->used;
    decoder->talk.line_offset = record->offset + RECORD_HEADER_LEN + decoder->used + len;
    decoder->used += len + (newline != NULL);

    struct buf *partial = &reader->partial;
    if (!reader->skipping && partial->len + len > AGENT_LINE_MAX)
        skip_long_line(decoder, reader);
    if (reader->skipping) {
        reader->skipping = !newline;
        return;
    }
    if (partial->len || !newline) {
        decoder->talk.out_of_memory |= !buf_add(partial, start, len);
        start = partial->data;
        len = partial->len;
    }
    if (!newline)
        return;
    read_line(decoder, start, len, reader == &decoder->output);
    buf_clear(partial);
    if (partial->capacity > IDLE_BUFFER_MAX)
        buf_free(partial);
}

/* The CLI takes it up at the end of its stdin. */
static void read_plain_prompt(struct conversation *talk, struct buf *prompt,
                              const gw_record *record)
{
    if (record->type == GW_RECORD_STDIN) {
        size_t len = min_u64(record->len, excess(AGENT_LINE_MAX, prompt->len));
        talk->out_of_memory |= !buf_add(prompt, record->data, len);
    } else {
        report_plain_prompt(talk, prompt);
    }
}

static void read_whole(gw_decoder *decoder, const gw_record *record)
{
    switch (record->type) {
    case GW_RECORD_GAP:
        buf_clear(&decoder->input.partial);
        buf_clear(&decoder->output.partial);
        decoder->talk.ready = true; /* only what precedes a checkpoint is ever dropped */
        decoder->talk.adrift = true;
        emit(&decoder->talk, (gw_event){.type = GW_EVENT_GAP});
        break;
    case GW_RECORD_STDERR:
        keep_tail(&decoder->stderr_tail, record->data, record->len);
        break;
    case GW_RECORD_NOTE:
        read_note(
            &decoder->talk,
            json_get(json_parse(&decoder->doc, record->data, record->len, JSON_DEPTH_MAX), "data"));
        break;
    case GW_RECORD_EXITED:
        if (decoder->rewind.len)
            read_rewind(&decoder->talk, json_parse(&decoder->doc, decoder->rewind.data,
                                                   decoder->rewind.len, JSON_DEPTH_MAX));
        else
            read_exit(decoder, record);
        decoder->talk.exited = true;
        break;
    default:
        break;
    }
}

static void keep_prompt_argument(gw_decoder *decoder, struct json spawned)
{
    uint64_t place = json_u64_or(json_get(json_get(spawned, "meta"), "prompt_place"), 0);
    struct json argv = json_get(spawned, "argv");
    uint64_t left = 0;
    JSON_EACH (word, argv)
        left++;
    JSON_EACH (word, argv) {
        if (left-- == place)
            decoder->talk.out_of_memory |= !buf_add_text(&decoder->prompt, json_text_or(word, ""));
    }
}

void decoder_step(gw_decoder *decoder)
{
    const gw_record *record = decoder->record;
    if (record->type == GW_RECORD_SPAWNED) {
        struct json spawned = json_parse(&decoder->doc, record->data, record->len, JSON_DEPTH_MAX);
        begin_job(decoder, json_text_or(json_get(spawned, "job"), ""), json_get(spawned, "meta"));
        keep_prompt_argument(decoder, spawned);
    }
    decoder->talk.offset = record->offset;
    decoder->talk.time_us = record->time_us;

    bool has_lines = record->type == GW_RECORD_STDOUT || record->type == GW_RECORD_STDIN;
    bool is_input = record->type == GW_RECORD_STDIN || record->type == GW_RECORD_STDIN_CLOSED;
    if (decoder->driver && is_input && decoder->talk.wrapping == WRAPPED_TEXT) {
        read_plain_prompt(&decoder->talk, &decoder->input.partial, record);
    } else if (decoder->driver && has_lines && record->len) {
        read_some(decoder, record->type == GW_RECORD_STDOUT ? &decoder->output : &decoder->input);
        if (decoder->used < record->len)
            return;
    } else if (decoder->driver) {
        read_whole(decoder, record);
    }
    decoder->record = NULL;
}

void gw_decoder_feed(gw_decoder *decoder, const gw_record *record)
{
    decoder->record = record;
    decoder->used = 0;
    decoder->position = record->next;
}

gw_code gw_decoder_next(gw_decoder *decoder, const gw_event **event, gw_error *error)
{
    struct conversation *talk = &decoder->talk;
    while (decoder->record && list_is_empty(&talk->events))
        decoder_step(decoder);
    free(decoder->given);
    decoder->given = talk->out_of_memory ? NULL : take_event(talk);
    *event = decoder->given ? &decoder->given->event : NULL;
    if (talk->out_of_memory)
        return fail_no_memory(error);
    return *event ? GW_OK : GW_AGAIN;
}

/* ---- The state ---- */

static bool is_between_lines(const struct line_reader *reader)
{
    return !reader->partial.len && !reader->skipping;
}

bool decoder_is_settled(const gw_decoder *decoder)
{
    const struct conversation *talk = &decoder->talk;
    return !decoder->record && talk->ready && !talk->exited && !talk->turn.active &&
           !talk->request_count && !talk->call_count && !talk->next_terms.strict &&
           is_between_lines(&decoder->input) && is_between_lines(&decoder->output);
}

const gw_agent_status *gw_decoder_describe(gw_decoder *decoder)
{
    const struct conversation *talk = &decoder->talk;
    const gw_event **listed = decoder->requests;
    LIST_EACH (struct cli_request, request, &talk->requests, link) {
        if (request->kind != REQUEST_CHORE && !request->answered)
            *listed++ = &request->event;
    }
    *listed = NULL;
    listed = decoder->calls;
    LIST_EACH (struct held_event, call, &talk->calls, link) {
        if (call->event.type == GW_EVENT_TOOL_CALL)
            *listed++ = &call->event;
    }
    *listed = NULL;
    decoder->usage = talk->turn.usage;
    usage_add(&decoder->usage, &talk->turn.estimate);

    decoder->status = (gw_agent_status){
        .session = decoder->session,
        .agent = decoder->driver ? decoder->driver->name : "",
        .job = talk->job,
        .conversation = talk->id,
        .state = !decoder->driver || talk->exited ? GW_AGENT_STOPPED
                 : talk->turn.active              ? GW_AGENT_WORKING
                 : talk->ready                    ? GW_AGENT_IDLE
                                                  : GW_AGENT_STARTING,
        .turn = talk->turn_number,
        .usage = &decoder->usage,
        .requests = decoder->requests,
        .calls = decoder->calls,
        .can_steer = talk->can_steer,
    };
    return &decoder->status;
}
