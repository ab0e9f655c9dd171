#include "host/link/dial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/link/access.h"
#include "host/link/trace.h"
#include "host/link/websocket.h"

/* Long enough for a relay or a tunnel to come back, short enough to report a dead bridge. */
#define NO_BRIDGE_MS   (4 * SECOND_MS)
#define ATTEMPT_MIN_MS (5 * SECOND_MS)
#define DOUBLINGS_MAX  4

#define COMMAND_PAUSE_MAX_MS (15 * SECOND_MS)

static bool has_been_up(const gw_client *client)
{
    return client->instance[0] != '\0';
}

static void add_to_news(gw_client *client)
{
    if (!list_is_linked(&client->in_news))
        list_append(&client->loop->news, &client->in_news);
}

static void advance(gw_client *client)
{
    mux_advance(&client->mux, loop_now(client->loop));
}

static void hang_up(gw_client *client)
{
    websocket_close(client->socket);
    client->socket = NULL;
    mux_disconnect(&client->mux);
}

void dial_stop(gw_client *client)
{
    hang_up(client);
    uv_timer_stop(&client->timer);
}

void client_fail(gw_client *client, const gw_error *why)
{
    client->failure = *why;
    dial_stop(client);
    add_to_news(client);
}

/* ---- The timer ---- */

static void on_timer(uv_timer_t *timer);

static uint64_t attempt_time(const gw_client *client)
{
    return max_u64(ATTEMPT_MIN_MS, MUX_SILENT_PINGS * client->mux.ping_interval)
           << client->slow_attempts;
}

static uint64_t attempt_deadline(const gw_client *client)
{
    return client->attempt_at + attempt_time(client);
}

static void schedule(gw_client *client)
{
    const struct mux *mux = &client->mux;
    if (client->failure.code)
        return;
    uint64_t wait = mux_timeout(mux);
    if (!mux->connected) {
        wait = min_u64(wait, excess(client->give_up_ms, mux_silence(mux)));
        wait = min_u64(
            wait, excess(client->socket ? attempt_deadline(client) : client->attempt_at, mux->now));
    }
    uv_timer_start(&client->timer, on_timer, wait, 0);
}

static void try_later(gw_client *client, const char *trouble)
{
    if (!client->is_leaving)
        loop_log(client->loop, GW_LOG_DEBUG, "no link to %s: %s", client->to.address, trouble);
    (void)snprintf(client->last_trouble, sizeof client->last_trouble, "%s", trouble);
    hang_up(client);
    client->attempt_at = client->mux.now + backoff_next(&client->backoff);
}

static void give_up(gw_client *client)
{
    gw_error why;
    struct refusal silence;
    websocket_explain_silence(client->socket, &silence);
    const char *trouble = silence.kind == REFUSAL_COMMAND ? silence.detail : client->last_trouble;
    double seconds = (double)mux_silence(&client->mux) / (double)SECOND_MS;
    if (has_been_up(client))
        fail(&why, GW_ERR_LINK_LOST, "link lost, outcome unknown: nothing from %s for %.0f s (%s)",
             client->to.address, seconds, trouble);
    else
        fail(&why, GW_ERR_UNREACHABLE,
             "no bridge answered at %s in %.0f s (%s); check the address and the network",
             client->to.address, seconds, trouble);
    if (client->giving_up)
        client->giving_up(client->judge_user, &why);
    client_fail(client, &why);
}

/* ---- When an attempt or a connection ends ---- */

static enum verdict judge_status(const gw_client *client, const struct refusal *refusal,
                                 gw_error *why)
{
    int status = refusal->status;
    int body_len = (int)min_u64(strcspn(refusal->body, "\r\n"), 200);
    if (status >= 500 || status == 408 || status == 429)
        return VERDICT_RETRY;
    if (status == 401 && has_been_up(client))
        fail(why, GW_ERR_UNAUTHORIZED,
             "the bridge at %s no longer accepts the token, so the outcome is unknown; the token "
             "was revoked or has expired, or the bridge was replaced",
             client->to.address);
    else if (status == 401)
        fail(why, GW_ERR_UNAUTHORIZED,
             "the bridge at %s refused the token; use the one whose hash it was given, or add this "
             "one with `gangway-bridge authorize`",
             client->to.address);
    else
        fail(why, status == 403 ? GW_ERR_UNAUTHORIZED : GW_ERR_UNREACHABLE,
             "%s answered HTTP %d (%.*s); check that it is a bridge's URL", client->to.address,
             status, body_len, refusal->body);
    return VERDICT_FATAL;
}

/* What is a passing fault once the link has been up is, before that, most likely a wrong URL. */
static enum verdict judge(const gw_client *client, const struct refusal *refusal, gw_error *why)
{
    enum refusal_kind kind = refusal->kind;
    bool is_misdirected = kind == REFUSAL_UNREACHABLE || kind == REFUSAL_NOBODY_LISTENS;
    if (kind == REFUSAL_HTTP)
        return judge_status(client, refusal, why);
    if (kind == REFUSAL_FOREIGN)
        fail(why, GW_ERR_PROTOCOL, "%s is no Gangway bridge: %s", client->to.address,
             refusal->detail);
    else if (kind == REFUSAL_UNTRUSTED)
        fail(why, GW_ERR_UNREACHABLE, "cannot trust %s: %s; SSL_CERT_FILE names the CA to trust",
             client->to.address, refusal->detail);
    else if (kind == REFUSAL_COMMAND && !has_been_up(client))
        fail(why, GW_ERR_UNREACHABLE, "cannot reach %s: %s", client->to.address, refusal->detail);
    else if (is_misdirected && !has_been_up(client))
        fail(why, GW_ERR_UNREACHABLE,
             "cannot reach a bridge at %s (%s); check that it is running, and the URL",
             client->to.address, refusal->detail);
    else
        return kind == REFUSAL_NOBODY_LISTENS && !client->outwaits_refusals ? VERDICT_NO_BRIDGE
                                                                            : VERDICT_RETRY;
    return VERDICT_FATAL;
}

static bool bridge_stays_away(gw_client *client, enum verdict verdict, gw_error *why)
{
    uint64_t now = client->mux.now;
    client->no_bridge_since =
        verdict == VERDICT_NO_BRIDGE ? min_u64(client->no_bridge_since, now) : NEVER;
    if (excess(now, client->no_bridge_since) < NO_BRIDGE_MS)
        return false;
    fail(why, GW_ERR_BRIDGE_DOWN, "the bridge at %s is down: nothing listens there%s",
         client->to.address, has_been_up(client) ? " any more, so the outcome is unknown" : "");
    if (client->giving_up)
        client->giving_up(client->judge_user, why);
    return true;
}

/* A link that is merely cut comes back unremarked, but these may need someone to act. */
static void say_why_once(gw_client *client, const struct refusal *refusal)
{
    bool is_telling = refusal->status == 503 || refusal->kind == REFUSAL_NOBODY_LISTENS ||
                      refusal->kind == REFUSAL_COMMAND;
    if (client->has_said_why || client->is_leaving || mux_silence(&client->mux) < NO_BRIDGE_MS ||
        !is_telling)
        return;
    client->has_said_why = true;
    loop_log(client->loop, GW_LOG_WARNING, "waiting for the bridge at %s (%s)", client->to.address,
             client->last_trouble);
}

static void on_ended(void *user, const struct refusal *refusal)
{
    gw_client *client = user;
    client->socket = NULL;
    advance(client);
    gw_error why;
    enum verdict verdict = VERDICT_DEFAULT;
    if (client->judge && !client->mux.connected)
        verdict = client->judge(client->judge_user, refusal, &why);
    if (verdict == VERDICT_DEFAULT)
        verdict = judge(client, refusal, &why);
    if (verdict == VERDICT_FATAL || bridge_stays_away(client, verdict, &why)) {
        client_fail(client, &why);
        return;
    }
    char answer[sizeof client->last_trouble];
    (void)snprintf(answer, sizeof answer, "HTTP %d: %.*s", refusal->status,
                   (int)strcspn(refusal->body, "\r\n"), refusal->body);
    try_later(client, refusal->status ? answer : refusal->detail);
    /* Each run of a command may be a failed login, and servers ban those who keep trying. */
    if (refusal->kind == REFUSAL_COMMAND)
        client->attempt_at += min_u64(mux_silence(&client->mux) / 4, COMMAND_PAUSE_MAX_MS);
    say_why_once(client, refusal);
    schedule(client);
}

/* ---- The hello ---- */

static void reject_bridge(gw_client *client, const char *violation)
{
    gw_error why;
    fail(&why, GW_ERR_PROTOCOL, "the bridge at %s broke the protocol: %s", client->to.address,
         violation);
    client_fail(client, &why);
}

/* What was pending may or may not have happened, so only what is harmless twice is sent again. */
static void start_over(gw_client *client, bool was_restarted)
{
    struct fault why;
    fault_set(&why, FAULT_OUTCOME_UNKNOWN, "outcome unknown: the bridge %s",
              was_restarted ? "was restarted" : "has forgotten this client");
    loop_log(client->loop, GW_LOG_DEBUG, "%s", why.message);
    struct list calls;
    calls_take_all(client, &calls);
    mux_reset(&client->mux, &why);
    if (was_restarted && client->features & FEATURE_DURABLE_JOBS)
        calls_repeat(client, &calls);
    calls_fail(&calls, &why);
}

/* If the bridge has lost track of this client, any spawn so far may have been begun. */
static void note_spawns(gw_client *client, struct json spawns)
{
    uint64_t since = json_u64_or(json_get(spawns, "since"), 0);
    if (has_been_up(client) && (!since || since != client->spawns_since))
        client->last_spawn = client->last_unique;
    client->spawns_since = since;
    client->last_spawn = max_u64(client->last_spawn, json_u64_or(json_get(spawns, "last"), 0));
}

static unsigned features_of(struct json hello)
{
    unsigned features = 0;
    JSON_EACH (name, json_get(hello, "features")) {
        features |= json_is(name, "drop_when_full") ? FEATURE_DROP_WHEN_FULL : 0;
        features |= json_is(name, "durable_jobs") ? FEATURE_DURABLE_JOBS : 0;
        features |= json_is(name, COMPRESSION_NAME) ? FEATURE_COMPRESSION : 0;
        features |= json_is(name, "cues") ? FEATURE_CUES : 0;
        features |= json_is(name, "edits") ? FEATURE_EDITS : 0;
    }
    return features;
}

static const char *accept_hello(gw_client *client)
{
    struct json hello = json_parse(&client->hello_doc, client->hello_text.data,
                                   client->hello_text.len, MESSAGE_DEPTH_MAX);
    const char *instance = json_text_or(json_get(hello, "instance"), "");
    const char *directory = json_bytes_text(json_get(hello, "directory"));
    uint64_t conversation = json_u64_or(json_get(hello, "conversation"), 0);
    client->hello = hello;
    if (!json_is(json_get(hello, "op"), "hello") || strlen(instance) != WIRE_ID_LEN || !directory)
        return "its first message is no hello";
    if (json_u64_or(json_get(hello, "protocol"), 0) != WIRE_VERSION)
        return "it speaks another version of it";
    if (!client->directory && !(client->directory = strdup(directory)))
        return "there is no memory for its hello";

    client->features = features_of(hello);
    note_spawns(client, json_get(hello, "spawns"));
    client->pid = json_u64_or(json_get(hello, "pid"), 0);
    bool was_restarted = strcmp(instance, client->instance) != 0;
    if (has_been_up(client) && (was_restarted || conversation != client->conversation))
        start_over(client, was_restarted);
    memcpy(client->instance, instance, sizeof client->instance);
    client->conversation = conversation;
    client->scope = scope_of_json(json_get(hello, "scope"));
    client->no_bridge_since = NEVER;
    client->has_said_why = false;
    while (client->slow_attempts && client->mux.now - client->attempt_at < attempt_time(client) / 4)
        client->slow_attempts--;
    client->mux.slack_ms = client->to.transport->slack_ms;
    mux_connect(&client->mux);
    return NULL;
}

static const char *feed_hello(gw_client *client, const struct frame *frame)
{
    if (frame->kind != FRAME_TEXT)
        return frame->kind == FRAME_BINARY ? "its first message is no hello" : NULL;
    client->hello = (struct json){0};
    if (!buf_add(&client->hello_text, frame->data, frame->len))
        return "its hello is too long";
    return frame->last ? accept_hello(client) : NULL;
}

/* ---- Frames ---- */

static void on_frame(void *user, const struct frame *frame)
{
    gw_client *client = user;
    trace_frame(client->trace, TRACE_RECEIVED, frame);
    mux_advance(&client->mux, uv_now(&client->loop->uv));
    if (client->mux.connected)
        client->backoff.ceiling = 0; /* a link that dies right after its hello still backs off */
    const char *violation =
        client->mux.connected ? mux_feed(&client->mux, frame) : feed_hello(client, frame);
    if (violation)
        reject_bridge(client, violation);
    add_to_news(client);
}

static bool poll_frame(void *user, uint8_t *space, size_t size, struct frame *frame)
{
    gw_client *client = user;
    if (!mux_poll(&client->mux, space, size, frame))
        return false;
    trace_frame(client->trace, TRACE_SENT, frame);
    return true;
}

void client_flush(gw_client *client)
{
    if (client->loop->in_log)
        return; /* a frame may be half sent */
    advance(client);
    uv_idle_stop(&client->flusher);
    if (client->mux.failed && !client->failure.code) {
        gw_error why;
        fail_no_memory(&why);
        client_fail(client, &why);
    }
    if (client->socket)
        websocket_flush(client->socket);
    schedule(client);
}

static void on_flush_due(uv_idle_t *idle)
{
    client_flush(CONTAINER_OF(idle, gw_client, flusher));
}

static void on_wake(struct mux *mux)
{
    uv_idle_start(&CONTAINER_OF(mux, gw_client, mux)->flusher, on_flush_due);
}

static void on_message(struct mux *mux, uint64_t seq, struct json message)
{
    if (seq && json_is(json_get(message, "op"), "reply"))
        calls_take_reply(CONTAINER_OF(mux, gw_client, mux), message);
}

const struct mux_ops client_mux_ops = {on_message, on_wake};

/* ---- Dialling ---- */

static void attempt(gw_client *client)
{
    static const struct websocket_ops ops = {on_frame, poll_frame, on_ended};
    gw_error why;
    client->attempt_at = client->mux.now;
    client->hello = (struct json){0};
    buf_clear(&client->hello_text);
    if (client->may_dial && !client->may_dial(client->judge_user)) {
        try_later(client, "the sandbox is not running");
        return;
    }
    const char *headers = buf_text(&client->headers);
    trace_dial(client->trace, client->to.address, headers);
    if (websocket_open(client->loop, &client->to, headers, &ops, client, &client->socket, &why))
        client_fail(client, &why);
}

static void abandon_silent(gw_client *client)
{
    struct refusal why;
    websocket_explain_silence(client->socket, &why);
    if (!client->mux.connected && client->to.transport->may_be_slow)
        client->slow_attempts += client->slow_attempts < DOUBLINGS_MAX;
    try_later(client, why.detail);
    say_why_once(client, &why);
}

static void on_timer(uv_timer_t *timer)
{
    gw_client *client = CONTAINER_OF(timer, gw_client, timer);
    const struct mux *mux = &client->mux;
    advance(client);
    if (mux->connected ? mux_is_dead(mux) : client->socket && mux->now >= attempt_deadline(client))
        abandon_silent(client);
    if (!mux->connected && mux_silence(mux) >= client->give_up_ms)
        give_up(client);
    else if (!client->socket && !client->is_leaving && mux->now >= client->attempt_at)
        attempt(client);
    schedule(client);
}

void dial_start(gw_client *client)
{
    advance(client);
    client->failure.code = GW_OK;
    client->mux.heard_at = client->attempt_at = client->mux.now;
    client->no_bridge_since = NEVER;
    client->backoff.ceiling = 0;
    (void)snprintf(client->last_trouble, sizeof client->last_trouble, "no answer");
    schedule(client);
}
