/* Approvals, as requests for the editor's permission. A request's id is the approval's, "#" and a
 * count: one may be withdrawn and asked again, and the answer to the first is none to the second.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/acp/session.h"
#include "host/core/text.h"

gw_decision question_ask(void *user, const gw_event *request)
{
    struct acp_session *session = user;
    char *id = NULL;
    struct held_event *question =
        text_printf(&id, "%s#%" PRIu64, request->id, ++session->shared->question_count)
            ? event_hold(&(gw_event){.id = request->id, .name = id})
            : NULL;
    session->shared->editor.lines.failed |= !question;
    if (question) {
        list_append(&session->questions, &question->link);
        ask_permission(&session->updates, id, request);
    }
    free(id);
    return GW_LEAVE_PENDING;
}

static void forget(struct held_event *question)
{
    list_remove(&question->link);
    free(question);
}

void question_withdraw(struct acp_session *session, const char *approval)
{
    struct editor *editor = &session->shared->editor;
    LIST_EACH (struct held_event, question, &session->questions, link) {
        if (approval && strcmp(question->event.id, approval) != 0)
            continue;
        json_put_text(editor_begin_call(editor, NULL, "$/cancel_request"), "requestId",
                      question->event.name);
        editor_send(editor);
        forget(question);
    }
}

bool question_close(struct acp_session *session, const char *request)
{
    LIST_EACH (struct held_event, question, &session->questions, link) {
        if (strcmp(question->event.name, request) == 0) {
            forget(question);
            return true;
        }
    }
    return false;
}

/* Whatever is not a yes is a no, be it an error. */
gw_code question_answer(struct acp_session *session, const struct order *order, gw_error *error)
{
    struct json outcome = json_get(json_get(order->message, "result"), "outcome");
    bool is_allowed = json_is(json_get(outcome, "outcome"), "selected") &&
                      json_is(json_get(outcome, "optionId"), OPTION_ALLOW);
    const char *asked = json_text(order->id);
    char *id = strndup(asked, (size_t)(strrchr(asked, '#') - asked));
    if (!id)
        return fail_no_memory(error);
    gw_code code = !session->agent ? GW_OK
                   : is_allowed    ? gw_agent_allow(session->agent, id, NULL, error)
                                   : gw_agent_deny(session->agent, id, NULL, error);
    free(id);
    return code == GW_ERR_EXISTS ? GW_OK : code;
}
