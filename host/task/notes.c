#include "host/task/notes.h"

#include <stdlib.h>
#include <string.h>

#include "host/agent/decode/event.h"
#include "host/link/client.h"

#define NOTES_VERSION 1

static const char *const stage_names[] = {
    [STAGE_NEW] = "new",
    [STAGE_PUSHED] = "pushed",
    [STAGE_SET_UP] = "set_up",
    [STAGE_INSTALLED] = "installed",
    [STAGE_PROMPTING] = "prompting",
    [STAGE_PROMPTED] = "prompted",
    [STAGE_WORKED] = "worked",
    [STAGE_CHECKED] = "checked",
};

void notes_free(struct notes *notes)
{
    buf_free(&notes->claim);
    buf_free(&notes->project);
    buf_free(&notes->session);
    buf_free(&notes->earlier);
    buf_free(&notes->turn_end);
}

void notes_begin_retry(struct notes *notes)
{
    notes->retries++;
    notes->stage = STAGE_PROMPTING;
    notes->turn_ms = notes->turn_steps = 0;
    buf_clear(&notes->turn_end);
    notes->outcome = 0;
    notes->is_cut_short = false;
    notes->check_status = -1;
    notes->check_timed_out = false;
}

gw_code notes_state_path(gw_client *client, const char *folder, const char *name, struct buf *path,
                         gw_error *error)
{
    gw_code code = gw_client_ready(client, GW_FOREVER, error);
    if (code)
        return code;
    const char *state = json_bytes_text(json_get(client->hello, "state"));
    if (!state)
        return fail(error, GW_ERR_PROTOCOL, "the bridge did not say where it keeps its state");
    return buf_printf(path, "%s/%s/%s", state, folder, name) ? GW_OK : fail_no_memory(error);
}

/* They lie with the bridge's journals, and so go when the sandbox does. */
static gw_code find_path(const struct notes *notes, gw_client *client, struct buf *path,
                         gw_error *error)
{
    gw_code code = notes_state_path(client, "tasks", notes->id, path, error);
    return code || buf_add_text(path, ".json") ? code : fail_no_memory(error);
}

static void encode(const struct notes *notes, struct buf *out)
{
    json_open_object(out, NULL);
    json_put_u64(out, "version", NOTES_VERSION);
    json_put_text(out, "stage", stage_names[notes->stage]);
    json_put_bytes_text(out, "claim", notes->claim.data);
    json_put_bytes_text(out, "project", notes->project.data);
    json_put_u64(out, "setups", notes->setups);
    json_put_text(out, "session", notes->session.data);
    json_open_array(out, "earlier");
    json_put_source(out, NULL, buf_text(&notes->earlier), notes->earlier.len);
    json_close_array(out);
    json_put_u64(out, "turn", notes->turn);
    json_put_u64(out, "turn_ms", notes->turn_ms);
    json_put_u64(out, "turn_steps", notes->turn_steps);
    json_put_source(out, "turn_end", buf_text(&notes->turn_end), notes->turn_end.len);
    json_put_bool(out, "cut_short", notes->is_cut_short);
    if (notes->check_status >= 0)
        json_put_i64(out, "check_status", notes->check_status);
    json_put_bool(out, "check_timed_out", notes->check_timed_out);
    json_close_object(out);
}

static bool take_text(struct buf *out, struct json value)
{
    const char *text = json_bytes_text(value);
    return !text || buf_add_text(out, text);
}

static bool decode(struct notes *notes, struct json saved)
{
    struct json end = json_get(saved, "turn_end"), status = json_get(saved, "check_status");
    size_t stage = 0;
    while (stage < COUNT_OF(stage_names) && !json_is(json_get(saved, "stage"), stage_names[stage]))
        stage++;
    if (json_u64_or(json_get(saved, "version"), 0) != NOTES_VERSION ||
        stage == COUNT_OF(stage_names))
        return false;
    notes->stage = (enum stage)stage;
    notes->setups = json_u64_or(json_get(saved, "setups"), 0);
    notes->retries = json_count(json_get(saved, "earlier"));
    JSON_EACH (attempt, json_get(saved, "earlier"))
        json_put_value(&notes->earlier, NULL, attempt);
    notes->turn = json_u64_or(json_get(saved, "turn"), 0);
    notes->turn_ms = json_u64_or(json_get(saved, "turn_ms"), 0);
    notes->turn_steps = json_u64_or(json_get(saved, "turn_steps"), 0);
    notes->outcome = outcome_named(json_text_or(json_get(end, "outcome"), ""));
    if (notes->outcome)
        json_put_value(&notes->turn_end, NULL, end);
    notes->is_cut_short = json_is_true(json_get(saved, "cut_short"));
    if (json_exists(status))
        notes->check_status = (int)min_u64(json_u64_or(status, UINT8_MAX), UINT8_MAX);
    notes->check_timed_out = json_is_true(json_get(saved, "check_timed_out"));
    return !notes->turn_end.failed && !notes->earlier.failed &&
           take_text(&notes->claim, json_get(saved, "claim")) &&
           take_text(&notes->project, json_get(saved, "project")) &&
           take_text(&notes->session, json_get(saved, "session"));
}

gw_code notes_read(struct notes *notes, gw_client *client, gw_error *error)
{
    struct buf path = {0};
    struct json_doc doc = {0};
    char *text = NULL;
    size_t len;
    gw_code code = find_path(notes, client, &path, error);
    if (!code)
        code = gw_file_read(gw_client_view(client), path.data, NULL, &text, &len, error);
    if (!code && !decode(notes, json_parse(&doc, text, len, JSON_DEPTH_MAX)))
        code = fail(error, GW_ERR_UNSUPPORTED,
                    "%s in the sandbox is damaged or from a later release", path.data);
    json_doc_free(&doc);
    free(text);
    buf_free(&path);
    return code;
}

gw_code notes_write(const struct notes *notes, gw_client *client, gw_error *error)
{
    struct buf path = {0}, text = {0};
    encode(notes, &text);
    gw_code code = text.failed ? fail_no_memory(error) : find_path(notes, client, &path, error);
    if (!code)
        code = gw_file_write(gw_client_view(client), path.data, NULL, text.data, text.len, error);
    buf_free(&path);
    buf_free(&text);
    return code;
}

gw_code notes_remove(const struct notes *notes, gw_client *client, gw_error *error)
{
    struct buf path = {0};
    gw_code code = find_path(notes, client, &path, error);
    if (!code)
        code = gw_file_remove(gw_client_view(client), path.data, GW_REMOVE_MISSING_OK, error);
    buf_free(&path);
    return code;
}
