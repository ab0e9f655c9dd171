/* A prompt, from the editor's request to its answer at the end of the turn. */
#include <string.h>

#include "host/acp/content.h"
#include "host/acp/session.h"
#include "host/core/text.h"

#define COMPACT "/compact"

/* ---- Beginning ---- */

/* While it had no CLI, another client may have gone on with the session. */
static gw_code prepare(struct acp_session *session, gw_error *error)
{
    bool is_attached = session->agent && agent_is_running(session->agent);
    session->is_preparing = true;
    gw_code code = is_attached ? GW_OK : session_join(session, GW_SINCE_NOW, error);
    if (code == GW_OK)
        code = folder_push(session, error);
    if (code == GW_OK)
        code = gw_agent_start(session->agent, GW_FOREVER, error);
    session->is_preparing = false;
    return code;
}

static gw_code say(gw_agent *agent, const struct content *content, gw_error *error)
{
    const char *text = buf_text(&content->text);
    if (content->images || !text_starts(text, COMPACT) || !strchr(" \n", text[strlen(COMPACT)]))
        return gw_agent_prompt_with_images(agent, text, content->images, error);
    text += strlen(COMPACT);
    return gw_agent_compact(agent, text + strspn(text, " \n"), error);
}

gw_code turn_begin(struct acp_session *session, const struct order *order, gw_error *error)
{
    const struct path_map inward = {session->folder, session->directory};
    struct content content = {0};
    session->is_cancelled = false;
    gw_code code = content_read(&content, json_get(order->params, "prompt"), inward, error);
    if (code == GW_OK)
        code = prepare(session, error);
    if (code == GW_OK)
        code = say(session->agent, &content, error);
    content_free(&content);
    if (code != GW_OK)
        return code;
    session->updates.chunk_type = NULL; /* the editor shows its own prompt */
    session->turn = session->agent->talk->turn_number;
    session->prompt = session->order;
    session->order = NULL;
    return GW_OK;
}

gw_code turn_interrupt(struct acp_session *session, const struct order *order, gw_error *error)
{
    (void)order;
    return session->agent ? gw_agent_interrupt(session->agent, error) : GW_OK;
}

/* ---- Ending ---- */

/* NULL for a failure. ACP has no reason for a cap on time or cost, so they take the nearest. */
static const char *stop_reason(gw_outcome outcome)
{
    switch (outcome) {
    case GW_TURN_COMPLETED:
        return "end_turn";
    case GW_TURN_INTERRUPTED:
        return "cancelled";
    case GW_TURN_MAX_TOKENS:
        return "max_tokens";
    case GW_TURN_MAX_STEPS:
    case GW_TURN_MAX_COST:
    case GW_TURN_TIMED_OUT:
        return "max_turn_requests";
    default:
        return NULL;
    }
}

/* `end` may be NULL. */
static void answer(struct editor *editor, const struct order *prompt, const char *reason,
                   const gw_event *end)
{
    struct buf *out = editor_begin_result(editor, prompt->id);
    json_put_text(out, "stopReason", reason);
    if (end) {
        json_open_object(out, "_meta");
        json_open_object(out, "gangway");
        json_put_u64(out, "turn", end->turn);
        json_put_text(out, "outcome", gw_outcome_name(end->outcome));
        usage_put(out, end->usage);
        if (end->json)
            json_put_source(out, "output", end->json, strlen(end->json));
        json_close_object(out);
        json_close_object(out);
    }
    editor_send(editor);
}

/* A prompt that was cancelled may get no error, so the user hears of one by a notice. */
void turn_finish(struct acp_session *session)
{
    const gw_event *end = session->end;
    gw_error failure;
    bool is_pulled = folder_pull(session, &failure) == GW_OK;
    struct order *prompt = end->turn >= session->turn ? session->prompt : NULL;
    const char *reason = session->is_cancelled ? "cancelled"
                         : is_pulled           ? stop_reason(end->outcome)
                                               : NULL;
    bool is_error = prompt && !reason, is_wanted = prompt && session->is_cancelled;
    if (end->failed && !(is_error && is_pulled) &&
        !(is_wanted && end->outcome == GW_TURN_INTERRUPTED))
        update_with_notice(&session->updates, end->error);
    if (!is_pulled && !is_error)
        update_with_notice(&session->updates, failure.message);
    if (!prompt)
        return;
    if (is_error && is_pulled)
        fail(&failure, GW_ERR_AGENT, "%s", end->error);
    if (is_error)
        editor_fail(&session->shared->editor, prompt->id, &failure);
    else
        answer(&session->shared->editor, prompt, reason, end);
    order_free(prompt);
    session->prompt = NULL;
}

static void drop_prompt(struct acp_session *session, struct order *prompt, const gw_error *failure)
{
    if (failure)
        editor_fail(&session->shared->editor, prompt->id, failure);
    else
        answer(&session->shared->editor, prompt, "cancelled", NULL);
    order_free(prompt);
}

void turn_drop_prompts(struct acp_session *session, bool even_sent, const gw_error *failure)
{
    if (even_sent && session->prompt) {
        if (failure && session->is_cancelled)
            update_with_notice(&session->updates, failure->message);
        drop_prompt(session, session->prompt, session->is_cancelled ? NULL : failure);
        session->prompt = NULL;
    }
    LIST_EACH (struct order, order, &session->orders, link) {
        if (order->method->work == turn_begin)
            drop_prompt(session, order, failure);
    }
}
