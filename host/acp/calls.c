#include "host/acp/calls.h"

#include <string.h>

#include "host/core/text.h"
#include "protocol/base/json.h"

#define OUTPUT_MAX      (256 * KIB) /* that is shown of a tool's output */
#define RAW_INPUT_MAX   MIB
#define LINE_NUMBER_MAX UINT32_MAX

static bool is_kind(const gw_event *call, const char *kind)
{
    return call->kind && strcmp(call->kind, kind) == 0;
}

static const char *kind_of(const gw_event *call)
{
    static const char *const shared[] = {"read", "edit", "search", "fetch"};
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        if (is_kind(call, shared[i]))
            return shared[i];
    }
    return is_kind(call, "command") ? "execute" : "other";
}

void put_text_content(struct buf *out, const struct buf *text)
{
    json_open_object(out, "content");
    json_put_text(out, "type", "text");
    json_put_string(out, "text", buf_text(text), text->len);
    json_close_object(out);
    out->failed |= text->failed;
}

/* Editors take text for Markdown, so it goes in a fence that nothing in it can close. */
static void put_verbatim(struct buf *out, const char *text, size_t len)
{
    size_t shown = min_u64(len, OUTPUT_MAX);
    struct buf fence = {0}, block = {0};
    buf_add_text(&fence, "```");
    for (size_t i = 0, run = 0; i < shown; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        if (run == fence.len)
            buf_add_char(&fence, '`');
    }
    buf_printf(&block, "%s\n", buf_text(&fence));
    text_add_plain(&block, text, shown);
    buf_printf(&block, "%s%s", shown && text[shown - 1] == '\n' ? "" : "\n", buf_text(&fence));
    if (shown < len)
        buf_printf(&block, "\n... and %zu more bytes", len - shown);
    block.failed |= fence.failed;
    json_open_object(out, NULL);
    json_put_text(out, "type", "content");
    put_text_content(out, &block);
    json_close_object(out);
    buf_free(&fence);
    buf_free(&block);
}

/* False for one outside the folder: by that path the editor would open a file of the host's. */
static bool find_path(struct json place, struct path_map outward, struct buf *path)
{
    buf_truncate(path, 0);
    return map_path(outward, json_text_or(json_get(place, "path"), ".."), path);
}

static void put_edits(struct buf *out, struct json places, struct path_map outward)
{
    struct buf path = {0};
    JSON_EACH (place, places) {
        const char *new_text = json_text(json_get(place, "new_text"));
        if (new_text && find_path(place, outward, &path)) {
            json_open_object(out, NULL);
            json_put_text(out, "type", "diff");
            json_put_text(out, "path", buf_text(&path));
            json_put_text(out, "oldText", json_text(json_get(place, "old_text")));
            json_put_text(out, "newText", new_text);
            json_close_object(out);
        } else if (new_text) {
            put_verbatim(out, new_text, strlen(new_text));
        }
    }
    out->failed |= path.failed;
    buf_free(&path);
}

static void put_locations(struct buf *out, struct json places, struct path_map outward)
{
    struct buf path = {0};
    json_open_array(out, "locations");
    JSON_EACH (place, places) {
        uint64_t line = json_u64_or(json_get(place, "line"), 0);
        if (!find_path(place, outward, &path))
            continue;
        json_open_object(out, NULL);
        json_put_text(out, "path", buf_text(&path));
        if (line && line <= LINE_NUMBER_MAX)
            json_put_u64(out, "line", line);
        json_close_object(out);
    }
    json_close_array(out);
    out->failed |= path.failed;
    buf_free(&path);
}

static void put_places(struct buf *out, const char *locations, struct path_map outward)
{
    struct json_doc doc = {0};
    struct json places = json_parse(&doc, locations, strlen(locations), JSON_DEPTH_MAX);
    put_locations(out, places, outward);
    json_open_array(out, "content");
    put_edits(out, places, outward);
    json_close_array(out);
    json_doc_free(&doc);
}

/* All of a command is shown, since what is left out is what would do the harm. */
static void put_title(struct buf *out, const gw_event *call, struct path_map outward)
{
    const char *summary = text_or(call->summary, "");
    struct buf title = {0};
    bool is_name_idle =
        is_kind(call, "command") || is_kind(call, call->name) || text_starts(summary, call->name);
    if (!*summary || !is_name_idle)
        buf_printf(&title, "%s%s", call->name, *summary ? " " : "");
    map_text(outward, summary, strlen(summary), &title);
    json_put_text(out, "title", buf_text(&title));
    out->failed |= title.failed;
    buf_free(&title);
}

void put_call(struct buf *out, const gw_event *call, struct path_map outward)
{
    json_put_text(out, "toolCallId", call->call_id ? call->call_id : call->id);
    put_title(out, call, outward);
    json_put_text(out, "kind", kind_of(call));
    json_put_text(out, "status", call->type == GW_EVENT_TOOL_CALL ? "in_progress" : "pending");
    if (call->locations)
        put_places(out, call->locations, outward);
    if (strlen(call->json) <= RAW_INPUT_MAX)
        json_put_source(out, "rawInput", call->json, strlen(call->json));
}

/* Content replaces what the call had, and an edit's diff says more than its output. */
void put_call_result(struct buf *out, const gw_event *result, struct path_map outward)
{
    json_put_text(out, "toolCallId", result->call_id);
    json_put_text(out, "status", result->failed ? "failed" : "completed");
    if (is_kind(result, "edit") && !result->failed) {
        if (result->locations)
            put_places(out, result->locations, outward);
    } else if (result->text_len) {
        struct buf output = {0};
        map_text(outward, result->text, result->text_len, &output);
        json_open_array(out, "content");
        put_verbatim(out, buf_text(&output), output.len);
        json_close_array(out);
        out->failed |= output.failed;
        buf_free(&output);
    }
}
