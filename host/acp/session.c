#include "host/acp/session.h"

#include <stdio.h>
#include <stdlib.h>

struct order *order_new(const struct method *method, struct json message)
{
    struct order *order = calloc(1, sizeof *order);
    if (!order)
        return NULL;
    order->method = method;
    if (!json_exists(message))
        return order;
    order->message = json_copy(&order->doc, &order->text, message);
    order->id = json_get(order->message, "id");
    order->params = json_get(order->message, "params");
    if (json_exists(order->message))
        return order;
    order_free(order);
    return NULL;
}

void order_free(struct order *order)
{
    if (!order)
        return;
    list_remove(&order->link);
    json_doc_free(&order->doc);
    buf_free(&order->text);
    free(order);
}

struct acp_session *session_new(struct acp_shared *shared, const char *name)
{
    struct acp_session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    session->shared = shared;
    snprintf(session->name, sizeof session->name, "%s", name);
    session->updates = (struct updates){.editor = &shared->editor, .session = session->name};
    session->mode = shared->settings.options.approve;
    list_init(&session->orders);
    list_init(&session->questions);
    return session;
}

static void abandon_work(struct acp_session *session)
{
    fiber_abandon(&session->fiber);
    order_free(session->order);
    session->order = NULL;
}

void session_free(struct acp_session *session)
{
    abandon_work(session);
    session_leave(session);
    LIST_EACH (struct order, order, &session->orders, link)
        order_free(order);
    order_free(session->prompt);
    gw_sync_close(session->sync);
    updates_clear(&session->updates);
    buf_free(&session->servers);
    free(session->folder);
    free(session->directory);
    list_remove(&session->link);
    free(session);
}

static bool is_working(const struct acp_session *session)
{
    return session->agent && !session->is_cut_off && session->agent->talk->turn.active;
}

bool session_is_busy(const struct acp_session *session)
{
    return session->fiber || !list_is_empty(&session->orders) || is_working(session);
}

/* ---- Failures ---- */

static bool has_lost_link(const struct acp_session *session)
{
    return gw_client_ready(session->shared->client, 0, NULL) > GW_END;
}

/* A handle outlasts its link, and then tells what it missed. After anything else it is let go. */
static void suffer(struct acp_session *session, gw_error *failure)
{
    if (!session->prompt && is_working(session))
        update_with_notice(&session->updates, failure->message);
    session->is_cut_off = has_lost_link(session);
    if (!session->is_cut_off)
        session_leave(session);
    else if (session->prompt &&
             (failure->code == GW_ERR_LINK_LOST || failure->code == GW_ERR_PAUSED))
        fail(failure, failure->code,
             "%s; the turn goes on in the sandbox, and the next prompt shows the rest of it",
             failure->message);
    turn_drop_prompts(session, true, failure);
}

static void report_failure(struct acp_session *session, const gw_error *failure)
{
    const struct order *order = session->order;
    if (order && order->method->name)
        editor_fail(&session->shared->editor, order->id, failure);
    else
        update_with_notice(&session->updates, failure->message);
}

/* ---- Work on the fiber ---- */

static gw_code carry_out(void *arg, gw_error *error)
{
    struct acp_session *session = arg;
    const struct method *method = session->order->method;
    if (method->subject == OF_OPEN_SESSION && !session->is_open)
        return fail(error, GW_ERR_NOT_FOUND, "the session %s is not open", session->name);
    gw_code code = method->work(session, session->order, error);
    return code == GW_END ? fail(error, GW_ERR_AGENT, "the agent's CLI has ended") : code;
}

static gw_code finish_turn(void *session, gw_error *error)
{
    (void)error;
    turn_finish(session);
    return GW_OK;
}

static bool run_work(struct acp_session *session)
{
    gw_error failure;
    gw_code code = fiber_run(&session->fiber, 0, &failure);
    if (session->fiber)
        return false;
    if (code)
        report_failure(session, &failure);
    abandon_work(session);
    return true;
}

static void begin_work(struct acp_session *session, fiber_fn *work, struct order *order)
{
    gw_error failure;
    if ((session->order = order))
        list_remove(&order->link);
    if (fiber_new(session->shared->client->loop, work, session, &session->fiber, &failure) == GW_OK)
        return;
    if (order)
        report_failure(session, &failure);
    else
        turn_drop_prompts(session, true, &failure);
    abandon_work(session);
}

static bool begin_order(struct acp_session *session, bool is_between_turns)
{
    LIST_EACH (struct order, order, &session->orders, link) {
        if (is_between_turns || !order->method->awaits_turn) {
            begin_work(session, carry_out, order);
            return true;
        }
    }
    return false;
}

/* ---- Between such work ---- */

static void take_event_of_agent(struct acp_session *session, const gw_event *event)
{
    bool is_editors = session->prompt && event->turn == session->turn;
    if (event->type == GW_EVENT_APPROVAL_OUTCOME)
        question_withdraw(session, event->id);
    if (!is_editors || (event->type != GW_EVENT_TURN_START && event->type != GW_EVENT_STEER))
        update_with(&session->updates, event);
    if (event->type == GW_EVENT_TURN_END) {
        session->end = event;
        begin_work(session, finish_turn, NULL);
    }
}

static bool read_event(struct acp_session *session)
{
    const gw_event *event;
    gw_error failure;
    if (!session->agent || session->is_cut_off)
        return false;
    gw_code code = gw_agent_next(session->agent, &event, 0, &failure);
    if (code == GW_END && session->prompt)
        code = fail(&failure, GW_ERR_AGENT, RESULT_LOST);
    if (code == GW_OK)
        take_event_of_agent(session, event);
    else if (code > GW_END)
        suffer(session, &failure);
    return code != GW_AGAIN && code != GW_END;
}

bool session_step(struct acp_session *session)
{
    if (session->fiber)
        return run_work(session);
    return begin_order(session, false) || read_event(session) ||
           (!session->prompt && !is_working(session) && begin_order(session, true));
}

void session_take(struct acp_session *session, struct order *order)
{
    if (has_lost_link(session))
        gw_client_retry(session->shared->client);
    session->is_cut_off = false;
    list_append(&session->orders, &order->link);
}

bool session_cancel(struct acp_session *session)
{
    static const struct method interrupt = {.work = turn_interrupt};
    if (session->is_preparing) {
        fiber_abandon(&session->fiber);
        list_prepend(&session->orders, &session->order->link);
        session->order = NULL;
    }
    turn_drop_prompts(session, false, NULL);
    session->is_cancelled = true;
    if (!session->is_open)
        return true;
    struct order *order = order_new(&interrupt, (struct json){0});
    if (order)
        session_take(session, order);
    return order != NULL;
}

static gw_code stop_if_idle(void *arg, gw_error *error)
{
    gw_agent *agent = arg;
    gw_code code = agent_catch_up(agent, error);
    bool has_work = agent->talk->turn.active || agent->talk->background_count;
    return code || has_work ? code : gw_agent_stop(agent, error);
}

/* A prompt that was on its way may yet begin a turn, which catching up shows. */
void session_retire(struct acp_session *session)
{
    gw_loop *loop = session->shared->client->loop;
    abandon_work(session);
    if (session->agent && !session->is_cut_off &&
        fiber_new(loop, stop_if_idle, session->agent, &session->fiber, NULL) == GW_OK)
        fiber_run(&session->fiber, 0, NULL);
}
