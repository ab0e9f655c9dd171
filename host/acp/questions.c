/* Approvals, as requests for the editor's permission. One has the same id on both sides. */
#include <stdlib.h>
#include <string.h>

#include "host/acp/session.h"

gw_decision question_ask(void *user, const gw_event *request)
{
    struct acp_session *session = user;
    struct held_event *question = event_hold(&(gw_event){.id = request->id});
    session->shared->editor.lines.failed |= !question;
    if (question) {
        list_append(&session->questions, &question->link);
        ask_permission(&session->updates, request);
    }
    return GW_LEAVE_PENDING;
}

static void withdraw(struct editor *editor, const char *id)
{
    json_put_text(editor_begin_call(editor, NULL, "$/cancel_request"), "requestId", id);
    editor_send(editor);
}

bool question_forget(struct acp_session *session, const char *id, bool withdraws)
{
    bool is_found = false;
    LIST_EACH (struct held_event, question, &session->questions, link) {
        if (id && strcmp(question->event.id, id) != 0)
            continue;
        if (withdraws)
            withdraw(&session->shared->editor, question->event.id);
        list_remove(&question->link);
        free(question);
        is_found = true;
    }
    return is_found;
}

/* Whatever is not a yes is a no, be it an error. */
gw_code question_answer(struct acp_session *session, const struct order *order, gw_error *error)
{
    struct json outcome = json_get(json_get(order->message, "result"), "outcome");
    bool is_allowed = json_is(json_get(outcome, "outcome"), "selected") &&
                      json_is(json_get(outcome, "optionId"), OPTION_ALLOW);
    const char *id = json_text(order->id);
    gw_code code = !session->agent ? GW_OK
                   : is_allowed    ? gw_agent_allow(session->agent, id, NULL, error)
                                   : gw_agent_deny(session->agent, id, NULL, error);
    return code == GW_ERR_EXISTS ? GW_OK : code;
}
