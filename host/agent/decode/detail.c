#include "host/agent/decode/detail.h"

#include <stdlib.h>
#include <string.h>

/* The call's input has the same texts, so an event should not be twice its size for their sake. */
#define EDITS_MAX MIB

/* ---- Locations ---- */

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

/* The array is closed after each, so that it is always JSON. */
void gather_location(struct conversation *talk, struct location location)
{
    struct buf *out = &talk->locations;
    if (!location.path || !*location.path || out->len > 2 * EDITS_MAX)
        return;
    if (out->len)
        buf_truncate(out, out->len - strlen("]"));
    else
        json_open_array(out, NULL);
    json_open_object(out, NULL);
    json_put_text(out, "path", location.path);
    if (location.line)
        json_put_u64(out, "line", location.line);
    if (location.new_text &&
        out->len + length_of(location.old_text) + length_of(location.new_text) <= EDITS_MAX) {
        json_put_text(out, "old_text", location.old_text);
        json_put_text(out, "new_text", location.new_text);
    }
    json_close_object(out);
    json_close_array(out);
    talk->out_of_memory |= out->failed;
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static bool is_hunk_header(const char *line)
{
    return strncmp(line, "@@ ", strlen("@@ ")) == 0;
}

/* One side of the hunk whose lines begin at `line`: its context, and the lines that have `sign`. */
static void put_side(struct buf *out, const char *line, char sign)
{
    for (bool took_last = false; *line && strchr(" +-\\", *line); line = next_line(line)) {
        if (*line == '\\' && took_last) /* "\ No newline at end of file" */
            buf_truncate(out, excess(out->len, 1));
        took_last = *line == ' ' || *line == sign;
        if (took_last)
            buf_add(out, line + 1, (size_t)(next_line(line) - line) - 1);
    }
}

static void gather_hunk(struct conversation *talk, const char *path, const char *header)
{
    const char *start = header + strcspn(header, "+\n");
    struct buf before = {0}, after = {0};
    put_side(&before, next_line(header), '-');
    put_side(&after, next_line(header), '+');
    gather_location(talk, (struct location){path, *start == '+' ? strtoull(start, NULL, 10) : 0,
                                            buf_text(&before), buf_text(&after)});
    talk->out_of_memory |= before.failed || after.failed;
    buf_free(&before);
    buf_free(&after);
}

void gather_hunks(struct conversation *talk, const char *path, const char *diff)
{
    size_t len = talk->locations.len;
    for (const char *line = diff; *line; line = next_line(line)) {
        if (is_hunk_header(line))
            gather_hunk(talk, path, line);
    }
    if (talk->locations.len == len)
        gather_location(talk, (struct location){.path = path});
}

const char *gathered_locations(const struct conversation *talk)
{
    return talk->locations.len && !talk->locations.failed ? talk->locations.data : NULL;
}

/* Within a string, those quotes would be escaped. */
bool has_edits(const char *locations)
{
    return locations && strstr(locations, ",\"new_text\":");
}

/* ---- Plans ---- */

void begin_plan(struct conversation *talk, bool partial)
{
    buf_clear(&talk->json);
    json_open_object(&talk->json, NULL);
    json_put_bool(&talk->json, "partial", partial);
    json_open_array(&talk->json, "steps");
}

void gather_step(struct conversation *talk, const char *id, const char *text, const char *status)
{
    bool is_codex_word = status && strcmp(status, "inProgress") == 0;
    json_open_object(&talk->json, NULL);
    json_put_text(&talk->json, "id", id);
    json_put_text(&talk->json, "text", text);
    json_put_text(&talk->json, "status", is_codex_word ? "in_progress" : status);
    json_close_object(&talk->json);
}

void report_plan(struct conversation *talk, const char *parent_id)
{
    json_close_array(&talk->json);
    json_close_object(&talk->json);
    talk->out_of_memory |= talk->json.failed;
    if (!talk->json.failed && talk->turn.active)
        emit(talk,
             (gw_event){.type = GW_EVENT_PLAN, .json = talk->json.data, .parent_id = parent_id});
}

void report_whole_plan(struct conversation *talk, struct json steps, const char *text_key,
                       const char *parent_id)
{
    begin_plan(talk, false);
    JSON_EACH (step, steps)
        gather_step(talk, NULL, json_text(json_get(step, text_key)),
                    json_text(json_get(step, "status")));
    report_plan(talk, parent_id);
}
