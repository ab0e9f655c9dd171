/* session/list: the sandbox's sessions, newest first, each under its first prompt. */
#include <stdlib.h>
#include <string.h>

#include "host/acp/session.h"
#include "host/core/text.h"

#define PAGE_SESSIONS 50
#define TITLE_MAX     120

static void put_title(struct buf *out, const char *prompt, struct path_map outward)
{
    struct buf title = {0};
    map_text(outward, prompt, strcspn(prompt, "\n"), &title);
    size_t len = min_u64(title.len, TITLE_MAX);
    while (len && (title.data[len] & 0xC0) == 0x80) /* within a character */
        len--;
    json_put_string(out, "title", buf_text(&title), len);
    out->failed |= title.failed;
    buf_free(&title);
}

static gw_code put_session(struct buf *out, gw_agent *observer, const char *folder, gw_error *error)
{
    const gw_agent_options *options = &observer->settings.options;
    const gw_event *event;
    gw_code code;
    do
        code = gw_agent_next(observer, &event, GW_FOREVER, error);
    while (code == GW_OK && event->type != GW_EVENT_TURN_START);
    const char *directory =
        text_or(options->cwd, gw_view_directory(gw_client_view(observer->client)));
    json_open_object(out, NULL);
    json_put_text(out, "sessionId", options->session);
    json_put_text(out, "cwd", text_or(folder, "/"));
    put_title(out, text_or(code == GW_OK ? event->text : NULL, options->session),
              (struct path_map){directory, folder});
    json_close_object(out);
    return code == GW_END ? GW_OK : code;
}

static bool is_in_folder(const gw_agent *observer, const struct acp_session *asker)
{
    const char *cwd = text_or(observer->settings.options.cwd, "");
    return !asker->sync || strcmp(cwd, gw_sync_directory(asker->sync)) == 0;
}

/* Only one that could be loaded, and that is not some program's run through a wrapper. */
static gw_code put_if_ours(struct buf *out, const struct acp_session *asker,
                           const gw_session_info *info, gw_error *error)
{
    const char *wanted = asker->shared->settings.options.agent;
    if (wanted && strcmp(wanted, info->agent) != 0)
        return GW_OK;
    const gw_agent_options options = {.size = sizeof options,
                                      .session = info->name,
                                      .since = GW_SINCE_START,
                                      .flags = GW_AGENT_OBSERVE | GW_AGENT_NO_FOLLOW};
    gw_agent *observer;
    gw_code code = gw_agent_open(asker->shared->client, &options, &observer, error);
    if (code == GW_OK && !observer->talk->wrapping && is_in_folder(observer, asker))
        code = put_session(out, observer, asker->folder, error);
    gw_agent_close(observer);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

/* The cursor is the number of sessions that are older than the last page. */
static gw_code put_page(struct buf *out, const struct acp_session *asker,
                        const gw_session_list *list, const char *cursor, gw_error *error)
{
    if (cursor && !text_is_made_of(cursor, TEXT_DIGITS))
        return fail(error, GW_ERR_INVALID, "that cursor is not one of this agent's");
    size_t left = cursor ? min_u64(strtoull(cursor, NULL, 10), list->count) : list->count;
    gw_code code = GW_OK;
    json_open_array(out, "sessions");
    for (size_t last = excess(left, PAGE_SESSIONS); code == GW_OK && left > last;)
        code = put_if_ours(out, asker, list->sessions[--left], error);
    json_close_array(out);
    if (left)
        buf_printf(out, ",\"nextCursor\":\"%zu\"", left);
    return code == GW_OK && out->failed ? fail_no_memory(error) : code;
}

/* The sandbox does not know the editor's folders, so without a "cwd" ours stands in. */
static gw_code choose_folder(struct acp_session *asker, struct json params, gw_error *error)
{
    if (json_is_set(json_get(params, "cwd")))
        return folder_open(asker, params, error);
    asker->folder = realpath(".", NULL);
    return asker->folder ? GW_OK : fail(error, GW_ERR_INVALID, "say which \"cwd\" to list");
}

gw_code list_sessions(struct acp_session *session, const struct order *order, gw_error *error)
{
    struct editor *editor = &session->shared->editor;
    gw_session_list *list = NULL;
    struct buf page = {0};
    gw_code code = choose_folder(session, order->params, error);
    if (code == GW_OK)
        code = gw_sessions(session->shared->client, &list, error);
    if (code == GW_OK)
        code = put_page(&page, session, list, json_text(json_get(order->params, "cursor")), error);
    if (code == GW_OK) {
        json_put_source(editor_begin_result(editor, order->id), NULL, page.data, page.len);
        editor_send(editor);
    }
    buf_free(&page);
    gw_session_list_free(list);
    return code;
}
