/* The monitor runs in the loop, and never waits.
 *
 * It keeps the deadline away: it looks, renews if the time is near, and looks again to learn what
 * E2B granted. Renewing is always preceded by a look, because it can also shorten a lifetime.
 *
 * It also judges for the client. The edge proxy answers alike for a paused sandbox and a dead one,
 * so a look decides: the link waits out a pause, and fails at once for the others. If the caller
 * has asked for that, no pause is waited out: one at the deadline is ended once the sandbox is
 * used. */
#include "host/sandbox/e2b/monitor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"

#define LOOK_TIMEOUT_MS (15 * SECOND_MS)
#define LOOK_SOON_MS    (2 * SECOND_MS)

enum step { STEP_IDLE, STEP_LOOKING, STEP_RENEWING, STEP_WAKING, STEP_CONFIRMING };

struct e2b_monitor {
    gw_sandbox *sandbox;
    uv_timer_t timer;
    struct e2b_request request;
    char body[TIMEOUT_BODY_MAX];
    enum step step;
    bool missed;  /* the edge has just failed to find the sandbox */
    bool cleared; /* it was seen running after the link went down, so a dial will not wake it */
    bool told_of_pause, told_of_end;
};

static void on_timer(uv_timer_t *timer);
static void on_answer(struct e2b_request *request);

/* ---- Keeping it alive ---- */

static uint64_t time_left(const gw_sandbox *sandbox)
{
    return excess(sandbox->saved.deadline_ms, calendar_now());
}

static uint64_t look_interval(const gw_sandbox *sandbox)
{
    return max_u64(e2b_lease(sandbox), SECOND_MS) / 3;
}

static uint64_t time_to_renewal(const gw_sandbox *sandbox)
{
    return excess(time_left(sandbox), 2 * look_interval(sandbox));
}

static bool is_kept_alive(const gw_sandbox *sandbox)
{
    return !sandbox->idle && !sandbox->saved.adopted;
}

bool monitor_would_wake(const gw_sandbox *sandbox)
{
    return sandbox->wakes && is_kept_alive(sandbox) && sandbox->state == STATE_PAUSED &&
           sandbox->saved.deadline_ms;
}

static void rest(struct e2b_monitor *monitor, uint64_t ms)
{
    e2b_request_end(&monitor->request);
    monitor->step = STEP_IDLE;
    loop_now(monitor->sandbox->provider->loop);
    uv_timer_start(&monitor->timer, on_timer, ms, 0);
}

/* Someone else can shorten the deadline, so even a distant one is looked at now and then. */
static void rest_until_due(struct e2b_monitor *monitor)
{
    const gw_sandbox *sandbox = monitor->sandbox;
    rest(monitor, min_u64(time_to_renewal(sandbox), look_interval(sandbox)));
}

static void rest_briefly(struct e2b_monitor *monitor)
{
    rest(monitor, min_u64(LOOK_SOON_MS, look_interval(monitor->sandbox) / 2));
}

static void tell_of_end(struct e2b_monitor *monitor, const char *why)
{
    const gw_sandbox *sandbox = monitor->sandbox;
    bool is_near = time_left(sandbox) > 0 && time_to_renewal(sandbox) == 0;
    if (monitor->told_of_end || !is_kept_alive(sandbox) || !is_near)
        return;
    monitor->told_of_end = true;
    loop_log(sandbox->provider->loop, GW_LOG_WARNING,
             "sandbox %s will %s in %u s, and cannot be extended: %s", sandbox->saved.name,
             sandbox->saved.pauses_on_expiry ? "pause" : "be killed",
             (unsigned)whole_seconds(time_left(sandbox)), why);
}

static void on_trouble(struct e2b_monitor *monitor, const gw_error *trouble)
{
    gw_sandbox *sandbox = monitor->sandbox;
    const struct e2b_request *request = &monitor->request;
    bool passing = request->done && api_is_retryable(request);
    if (monitor->missed && sandbox->dialling && request->status != 429) {
        gw_error why;
        fail(&why, GW_ERR_GONE, "sandbox %s is paused or gone, and E2B cannot be asked which: %s",
             sandbox->saved.name, trouble->message);
        client_fail(sandbox->client, &why);
    } else if (!monitor->missed && (!passing || time_left(sandbox) < look_interval(sandbox))) {
        tell_of_end(monitor, trouble->message);
    }
    monitor->missed = false;
    if (request->retry_after_ms || !passing)
        rest(monitor, request->retry_after_ms ? request->retry_after_ms : look_interval(sandbox));
    else
        rest_briefly(monitor);
}

static void ask(struct e2b_monitor *monitor, enum step step)
{
    gw_sandbox *sandbox = monitor->sandbox;
    struct e2b_request *request = &monitor->request;
    char path[128];
    gw_error trouble;
    (void)snprintf(path, sizeof path, "%s/sandboxes/%s%s", step == STEP_WAKING ? "/v2" : "",
                   sandbox->saved.id,
                   step == STEP_RENEWING ? "/timeout"
                   : step == STEP_WAKING ? "/connect"
                                         : "");
    e2b_request_end(request);
    request->finished = on_answer;
    request->timeout_ms = LOOK_TIMEOUT_MS;
    request->cap = step == STEP_WAKING ? SANDBOX_CAP : NULL;
    if (step == STEP_RENEWING)
        e2b_ask_for_time(request, monitor->body, e2b_lease(sandbox));
    else if (step == STEP_WAKING)
        e2b_ask_for_time(request, monitor->body,
                         min_u64(sandbox->saved.lifetime_ms, SHORTEST_PLAN_MS));
    monitor->step = step;
    if (api_start(request, sandbox->provider, path, &trouble))
        on_trouble(monitor, &trouble);
}

static void on_running(struct e2b_monitor *monitor)
{
    const gw_sandbox *sandbox = monitor->sandbox;
    monitor->told_of_pause = false;
    monitor->cleared = !handle_is_linked(sandbox);
    if (!is_kept_alive(sandbox)) {
        rest(monitor, look_interval(sandbox));
    } else if (time_to_renewal(sandbox) > 0) {
        rest_until_due(monitor);
    } else if (monitor->step == STEP_LOOKING) {
        ask(monitor, STEP_RENEWING);
    } else {
        tell_of_end(monitor, "it has run for as long as the team's E2B plan allows");
        rest(monitor, look_interval(sandbox));
    }
}

static void on_stopped(struct e2b_monitor *monitor, const gw_error *why)
{
    const gw_sandbox *sandbox = monitor->sandbox;
    gw_client *client = sandbox->client;
    monitor->cleared = false;
    /* Another key's 404 says nothing of a link that works. */
    bool waiting =
        client && !client->failure.code && (monitor->missed || sandbox->state != STATE_UNSEEN);
    if (waiting &&
        (why->code != GW_ERR_PAUSED || sandbox->dialling || sandbox->pausing || sandbox->wakes)) {
        client_fail(client, why);
        waiting = false;
    }
    if (waiting && !monitor->told_of_pause)
        loop_log(sandbox->provider->loop, GW_LOG_WARNING, "%s; waiting for that", why->message);
    monitor->told_of_pause = waiting;
    if (waiting)
        rest_briefly(monitor);
    else
        rest(monitor, look_interval(sandbox));
}

static void on_not_woken(struct e2b_monitor *monitor)
{
    gw_error why;
    const gw_sandbox *sandbox = monitor->sandbox;
    api_explain(&monitor->request, sandbox->provider, &why);
    if (api_is_retryable(&monitor->request) && monitor->request.status != 429) {
        on_trouble(monitor, &why);
        return;
    }
    fail(&why, GW_ERR_PAUSED,
         "sandbox %s was paused when its lifetime ran out, and cannot be woken: %s",
         sandbox->saved.name, why.message);
    if (sandbox->client)
        client_fail(sandbox->client, &why);
    monitor->missed = false;
    rest(monitor, look_interval(sandbox));
}

static void on_answer(struct e2b_request *request)
{
    struct e2b_monitor *monitor = CONTAINER_OF(request, struct e2b_monitor, request);
    gw_sandbox *sandbox = monitor->sandbox;
    bool granted = request->status / 100 == 2;
    gw_error why;
    bool is_change = monitor->step == STEP_RENEWING || monitor->step == STEP_WAKING;
    if (is_change && (granted || request->status == 404)) {
        ask(monitor, STEP_CONFIRMING);
        return;
    }
    if (monitor->step == STEP_WAKING) {
        on_not_woken(monitor);
        return;
    }
    if (request->status == 404) {
        e2b_note_gone(sandbox);
    } else if (granted ? e2b_note_info(sandbox, request, request->json, &why)
                       : api_explain(request, sandbox->provider, &why)) {
        on_trouble(monitor, &why);
        return;
    }
    if (monitor->step == STEP_LOOKING && monitor_would_wake(sandbox))
        ask(monitor, STEP_WAKING);
    else if (e2b_check_running(sandbox, &why))
        on_stopped(monitor, &why);
    else
        on_running(monitor);
    monitor->missed = false;
}

/* To tell a pause at the deadline from one by hand, it must know of others' extensions. */
static void on_timer(uv_timer_t *timer)
{
    struct e2b_monitor *monitor = CONTAINER_OF(timer, struct e2b_monitor, timer);
    const gw_sandbox *sandbox = monitor->sandbox;
    if (is_kept_alive(sandbox) || sandbox->wakes || !handle_is_linked(sandbox))
        ask(monitor, STEP_LOOKING);
}

/* ---- Judging for the client ---- */

/* By way of the timer, since a look can fail the client that is calling. */
static void look_soon(struct e2b_monitor *monitor)
{
    if (monitor->step == STEP_IDLE)
        rest(monitor, 0);
}

static enum verdict judge(void *user, const struct refusal *refusal, gw_error *error)
{
    gw_sandbox *sandbox = user;
    struct e2b_monitor *monitor = sandbox->monitor;
    if (refusal->status == 502 && strstr(refusal->body, EDGE_PORT_CLOSED)) {
        handle_fail_bridge_down(sandbox, error);
        return sandbox->dialling && !sandbox->revived ? VERDICT_FATAL : VERDICT_NO_BRIDGE;
    }
    if (refusal->status == 403 && strstr(refusal->body, "traffic")) {
        fail(error, GW_ERR_FORBIDDEN,
             "E2B refused the traffic token that is saved for sandbox %s; `gangway resume %s` "
             "fetches it again",
             sandbox->saved.name, sandbox->saved.name);
        return VERDICT_FATAL;
    }
    if (refusal->status == 502 && strstr(refusal->body, EDGE_NOT_FOUND)) {
        monitor->missed = true;
        look_soon(monitor);
    }
    bool passing = refusal->status >= 500 || refusal->status == 409 || refusal->status == 429;
    return passing ? VERDICT_RETRY : VERDICT_DEFAULT;
}

static bool may_dial(void *user)
{
    gw_sandbox *sandbox = user;
    struct e2b_monitor *monitor = sandbox->monitor;
    if (sandbox->pausing)
        return false;
    if (!sandbox->saved.auto_resume || sandbox->dialling)
        return true;
    bool cleared = monitor->cleared;
    monitor->cleared = false;
    if (!cleared)
        look_soon(monitor);
    return cleared;
}

static void giving_up(void *user, gw_error *error)
{
    if (error->code == GW_ERR_BRIDGE_DOWN)
        handle_fail_bridge_down(user, error);
    else
        (void)e2b_check_running(user, error);
}

/* ---- Starting and stopping ---- */

gw_code monitor_start(gw_sandbox *sandbox, gw_error *error)
{
    if (!sandbox->monitor) {
        struct e2b_monitor *monitor = calloc(1, sizeof *monitor);
        if (!monitor)
            return fail_no_memory(error);
        monitor->sandbox = sandbox;
        uv_timer_init(&sandbox->provider->loop->uv, &monitor->timer);
        sandbox->monitor = monitor;
        rest_until_due(monitor);
    }
    if (sandbox->client) {
        sandbox->client->judge = judge;
        sandbox->client->may_dial = may_dial;
        sandbox->client->giving_up = giving_up;
        sandbox->client->judge_user = sandbox;
        sandbox->client->has_own_profile = true;
    }
    return GW_OK;
}

void monitor_prompt(gw_sandbox *sandbox)
{
    if (sandbox->monitor)
        rest_until_due(sandbox->monitor);
}

static bool is_resting(void *monitor)
{
    return !monitor || ((struct e2b_monitor *)monitor)->step == STEP_IDLE;
}

gw_code monitor_settle(gw_sandbox *sandbox, gw_error *error)
{
    return loop_wait(sandbox->provider->loop, is_resting, sandbox->monitor, GW_FOREVER, error);
}

static void on_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct e2b_monitor, timer));
}

void monitor_stop(gw_sandbox *sandbox)
{
    struct e2b_monitor *monitor = sandbox->monitor;
    if (!monitor)
        return;
    if (sandbox->client) {
        sandbox->client->judge = NULL;
        sandbox->client->may_dial = NULL;
        sandbox->client->giving_up = NULL;
    }
    e2b_request_end(&monitor->request);
    uv_close((uv_handle_t *)&monitor->timer, on_closed);
    sandbox->monitor = NULL;
}
