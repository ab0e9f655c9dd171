/* A wrapped CLI's stdio, with the syncs between its lines. Nobody acts on a line before its end, so
 * the newline of a prompt waits for a push, and that of a turn's result for a pull. */
#include "host/wrap/wrap.h"

typedef gw_code sync_step_fn(gw_sync *sync, const gw_sync_report **report, gw_error *error);

/* The debt outlasts a failure. */
static gw_code settle(gw_wrap *wrap, bool *is_owed, sync_step_fn *step, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; *is_owed && i < wrap->sync_count && !code; i++)
        code = step(wrap->syncs[i], NULL, error);
    *is_owed = code != GW_OK;
    return code;
}

/* ---- Input ---- */

/* Sends all that need wait neither for room nor for a push. */
static gw_code send_input(gw_wrap *wrap, gw_error *error)
{
    struct buf *input = &wrap->input;
    if (!wrap->owes_push && wrap->input_cleared < input->len) {
        size_t unseen = input->len - wrap->input_cleared;
        size_t taken = cue_watch_take(&wrap->prompts, input->data + wrap->input_cleared, unseen);
        wrap->input_cleared += taken;
        wrap->owes_push = taken < unseen;
    }
    size_t len = min_u64(wrap->input_cleared, gw_job_room(wrap->job));
    /* Any other failure shows in the journal, or means that the CLI wants no more. */
    if (len > 0 && gw_job_write(wrap->job, input->data, len, NULL) == GW_ERR_NO_MEMORY)
        return fail_no_memory(error);
    buf_drop_front(input, len);
    wrap->input_cleared -= len;
    if (wrap->input_has_ended && input->len == 0) {
        wrap->input_has_ended = false;
        gw_job_close_stdin(wrap->job);
    }
    return GW_OK;
}

static gw_code advance_input(gw_wrap *wrap, gw_error *error)
{
    gw_code code = send_input(wrap, error);
    while (!code && wrap->owes_push) {
        if (!(code = settle(wrap, &wrap->owes_push, gw_sync_push, error)))
            code = send_input(wrap, error);
    }
    return code;
}

size_t gw_wrap_room(const gw_wrap *wrap)
{
    return excess(gw_job_room(wrap->job), wrap->input.len);
}

gw_code gw_wrap_write(gw_wrap *wrap, const void *data, size_t len, gw_error *error)
{
    if (len > gw_wrap_room(wrap))
        return fail(error, GW_ERR_LIMIT, "write at most gw_wrap_room() bytes, and read in between");
    return buf_add(&wrap->input, data, len) ? send_input(wrap, error) : fail_no_memory(error);
}

void gw_wrap_close_stdin(gw_wrap *wrap)
{
    wrap->input_has_ended = true;
    (void)send_input(wrap, NULL); /* gw_wrap_next() tries again, and reports */
}

gw_code gw_wrap_signal(gw_wrap *wrap, const char *signal, gw_error *error)
{
    struct buf members = {0};
    json_put_text(&members, "job", gw_job_id(wrap->job));
    json_put_text(&members, "signal", signal);
    gw_code code = call_start(NULL, wrap->agent->client, "job.signal", &members, error);
    buf_free(&members);
    client_flush(wrap->agent->client);
    return code;
}

/* ---- Output ---- */

static bool ends_turn(gw_wrap *wrap, const char *data, size_t len)
{
    bool ends = false;
    for (size_t at = 0; (at += cue_watch_take(&wrap->endings, data + at, len - at)) < len;)
        ends = true;
    return ends;
}

static gw_code take_record(gw_wrap *wrap, const gw_record *record, gw_error *error)
{
    gw_record *piece = &wrap->piece;
    bool has_reports = wrap->traits & PRINTS_LINES && cues_are_wanted(wrap->agent);
    *piece = *record;
    buf_clear(&wrap->output);
    switch (record->type) {
    case GW_RECORD_GAP:
        return fail(error, GW_ERR_GAP, "some output of job %s was lost in the sandbox",
                    gw_job_id(wrap->job));
    case GW_RECORD_STDERR:
        wrap->has_piece = true;
        return GW_OK;
    case GW_RECORD_STDOUT:
        if (has_reports)
            report_filter_take(&wrap->reports, record->data, record->len, &wrap->output);
        else
            buf_add(&wrap->output, record->data, record->len);
        break;
    case GW_RECORD_EXITED:
        report_filter_end(&wrap->reports, &wrap->output);
        wrap->owes_pull = wrap->is_syncing;
        break;
    default:
        return GW_OK;
    }
    piece->type = GW_RECORD_STDOUT;
    piece->data = buf_text(&wrap->output);
    piece->len = wrap->output.len;
    wrap->has_piece = piece->len > 0;
    wrap->owes_pull |= ends_turn(wrap, piece->data, piece->len);
    return wrap->output.failed ? fail_no_memory(error) : GW_OK;
}

static gw_code finish(gw_wrap *wrap, gw_error *error)
{
    gw_code code = wrap->is_finished ? GW_OK : carry_back(wrap, error);
    wrap->is_finished = code == GW_OK;
    return code ? code : GW_END;
}

gw_code gw_wrap_next(gw_wrap *wrap, const gw_record **piece, int timeout_ms, gw_error *error)
{
    gw_loop *loop = wrap->agent->client->loop;
    uint64_t deadline = deadline_after(loop, timeout_ms);
    gw_code code;
    *piece = NULL;
    while (!(code = settle(wrap, &wrap->owes_pull, gw_sync_pull, error)) && !wrap->has_piece) {
        const gw_record *record;
        if (gw_job_result(wrap->job))
            return finish(wrap, error);
        if ((code = advance_input(wrap, error)) ||
            (code = gw_job_next(wrap->job, &record, timeout_until(loop, deadline), error)) ||
            (code = take_record(wrap, record, error)))
            return code;
    }
    if (!code) {
        wrap->has_piece = false;
        *piece = &wrap->piece;
    }
    return code;
}
