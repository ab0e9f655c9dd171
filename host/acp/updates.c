#include "host/acp/updates.h"

#include <string.h>

#include "host/acp/calls.h"
#include "host/acp/content.h"
#include "host/core/text.h"

#define BY_USER    "user_message_chunk"
#define BY_AGENT   "agent_message_chunk"
#define IN_THOUGHT "agent_thought_chunk"

void updates_clear(struct updates *updates)
{
    buf_free(&updates->message_id);
    buf_free(&updates->unsent);
    steps_clear(&updates->plan);
    updates->chunk_type = NULL;
    updates->cost_usd = 0;
}

static struct buf *begin_update(struct updates *updates, const char *type)
{
    struct buf *out = editor_begin_call(updates->editor, NULL, "session/update");
    json_put_text(out, "sessionId", updates->session);
    json_open_object(out, "update");
    json_put_text(out, "sessionUpdate", type);
    return out;
}

static void send_update(struct updates *updates)
{
    json_close_object(&updates->editor->message);
    if (!updates->is_muted)
        editor_send(updates->editor);
}

/* ---- Text ---- */

static void send_unsent(struct updates *updates, bool is_all)
{
    struct buf *unsent = &updates->unsent, text = {.failed = unsent->failed};
    size_t taken = unsent->len;
    if (is_all)
        map_text(updates->outward, buf_text(unsent), taken, &text);
    else
        taken = map_piece(updates->outward, updates->last_sent, buf_text(unsent), taken, &text);
    if (taken || text.failed) {
        put_text_content(begin_update(updates, updates->chunk_type), &text);
        send_update(updates);
    }
    if (taken)
        updates->last_sent = unsent->data[taken - 1];
    buf_drop_front(unsent, taken);
    buf_free(&text);
}

static void end_text(struct updates *updates)
{
    if (updates->chunk_type)
        send_unsent(updates, true);
    updates->chunk_type = NULL;
    updates->last_sent = '\0';
}

/* An editor joins chunks of one type, so a new message needs a paragraph of its own. One with no
 * `id` is always new. */
static void add_text(struct updates *updates, const char *type, const char *id, const char *text,
                     size_t len)
{
    bool is_joined = updates->chunk_type && strcmp(updates->chunk_type, type) == 0;
    if (!is_joined)
        end_text(updates);
    else if (!id || strcmp(id, buf_text(&updates->message_id)) != 0)
        buf_add_text(&updates->unsent, "\n\n");
    updates->chunk_type = type;
    buf_clear(&updates->message_id);
    buf_add_text(&updates->message_id, id ? id : "\n");
    buf_add(&updates->unsent, text, len);
    send_unsent(updates, !id);
}

/* Its paths stay as they are: it may tell the two sides apart. */
void update_with_notice(struct updates *updates, const char *text)
{
    struct buf quote = {0};
    buf_add_text(&quote, "> Gangway: ");
    for (; *text; text++) {
        if (*text != '\n')
            buf_add_char(&quote, *text);
        else if (text[1])
            buf_add_text(&quote, "  \n> ");
    }
    if (quote.data && updates->editor->reword)
        updates->editor->reword(quote.data);
    if (updates->chunk_type)
        send_unsent(updates, true);
    const struct path_map outward = updates->outward;
    updates->outward = (struct path_map){"", ""};
    updates->unsent.failed |= quote.failed;
    add_text(updates, BY_AGENT, NULL, buf_text(&quote), strlen(buf_text(&quote)));
    updates->outward = outward;
    buf_free(&quote);
}

static void tell_progress(struct updates *updates, const char *text)
{
    add_text(updates, IN_THOUGHT, NULL, text, strlen(text));
}

/* The journal's events only describe the images, and the files' content is not what was said. */
static void tell_prompt(struct updates *updates, const gw_event *event)
{
    const char *text = text_or(event->text, ""), *context = strstr(text, CONTEXT_OPENING);
    if (*text)
        add_text(updates, BY_USER, NULL, text, context ? (size_t)(context - text) : strlen(text));
    if (event->json)
        add_text(updates, BY_USER, NULL, "[image]", strlen("[image]"));
}

/* ---- The rest ---- */

static struct buf *begin_other(struct updates *updates, const char *type)
{
    end_text(updates);
    return begin_update(updates, type);
}

static void tell_plan(struct updates *updates, const gw_event *event)
{
    struct buf *out = begin_other(updates, "plan");
    out->failed |= !steps_update(&updates->plan, event->json);
    steps_put(&updates->plan, out);
    send_update(updates);
}

static void tell_allowed(struct updates *updates, const gw_event *outcome)
{
    struct buf *out = begin_other(updates, "tool_call_update");
    json_put_text(out, "toolCallId", outcome->call_id);
    json_put_text(out, "status", "in_progress");
    send_update(updates);
}

static void tell_usage(struct updates *updates, const gw_event *end)
{
    if (end->usage->cost_usd > 0 && end->usage->cost_usd < UINT32_MAX)
        updates->cost_usd += end->usage->cost_usd;
    if (updates->chunk_type)
        send_unsent(updates, true);
    if (!end->context_size)
        return;
    struct buf *out = begin_update(updates, "usage_update");
    json_put_u64(out, "used", end->context_tokens);
    json_put_u64(out, "size", end->context_size);
    if (updates->cost_usd > 0) {
        json_open_object(out, "cost");
        json_put_double(out, "amount", updates->cost_usd);
        json_put_text(out, "currency", "USD");
        json_close_object(out);
    }
    send_update(updates);
}

/* Of a subagent only the calls are shown: its words would run into the agent's own. */
void update_with(struct updates *updates, const gw_event *event)
{
    switch (event->type) {
    case GW_EVENT_TURN_START:
    case GW_EVENT_STEER:
        tell_prompt(updates, event);
        break;
    case GW_EVENT_TEXT:
    case GW_EVENT_REASONING:
        if (!event->parent_id && event->text)
            add_text(updates, event->type == GW_EVENT_TEXT ? BY_AGENT : IN_THOUGHT,
                     text_or(event->id, ""), event->text, event->text_len);
        break;
    case GW_EVENT_TOOL_CALL:
        put_call(begin_other(updates, "tool_call"), event, updates->outward);
        send_update(updates);
        break;
    case GW_EVENT_TOOL_RESULT:
        put_call_result(begin_other(updates, "tool_call_update"), event, updates->outward);
        send_update(updates);
        break;
    case GW_EVENT_APPROVAL_OUTCOME:
        if (event->outcome == GW_APPROVAL_ALLOWED && event->call_id)
            tell_allowed(updates, event);
        break;
    case GW_EVENT_PLAN:
        if (!event->parent_id)
            tell_plan(updates, event);
        break;
    case GW_EVENT_RETRY:
        tell_progress(updates, "The call of the model failed, and will be tried again.");
        break;
    case GW_EVENT_COMPACTION:
        update_with_notice(updates, "the history was summarized");
        break;
    case GW_EVENT_STALL:
        tell_progress(updates, text_or(event->text, ""));
        break;
    case GW_EVENT_WARNING:
        update_with_notice(updates, text_or(event->text, ""));
        break;
    case GW_EVENT_GAP:
        update_with_notice(updates, "a part of the conversation is no longer kept");
        break;
    case GW_EVENT_TURN_END:
        tell_usage(updates, event);
        break;
    default:
        break;
    }
}

void update_commands(struct updates *updates)
{
    static const char commands[] =
        "[{\"name\":\"compact\",\"description\":\"Summarize the history, to free the context\","
        "\"input\":{\"hint\":\"what to keep\"}}]";
    json_put_source(begin_update(updates, "available_commands_update"), "availableCommands",
                    commands, strlen(commands));
    send_update(updates);
}

/* There is no "always": that is what modes are for. */
void ask_permission(struct updates *updates, const char *id, const gw_event *request)
{
    static const char options[] =
        "[{\"optionId\":\"" OPTION_ALLOW "\",\"name\":\"Allow\",\"kind\":\"allow_once\"},"
        "{\"optionId\":\"deny\",\"name\":\"Deny\",\"kind\":\"reject_once\"}]";
    end_text(updates);
    struct buf *out = editor_begin_call(updates->editor, id, "session/request_permission");
    json_put_text(out, "sessionId", updates->session);
    json_open_object(out, "toolCall");
    put_call(out, request, updates->outward);
    json_close_object(out);
    json_put_source(out, "options", options, strlen(options));
    editor_send(updates->editor);
}
