/* The inside of gw_client: a mux, kept connected to one bridge. The rest of the library makes calls
 * and opens streams through it, and never sees a reconnect. Callers own their calls and streams. */
#ifndef HOST_LINK_CLIENT_H
#define HOST_LINK_CLIENT_H

#include "host/link/transport.h"
#include "protocol/base/backoff.h"
#include "protocol/wire/mux.h"

struct trace;
struct websocket;

enum verdict {
    VERDICT_DEFAULT,   /* the link's own judgement stands */
    VERDICT_RETRY,     /* until the give-up time */
    VERDICT_NO_BRIDGE, /* for a few seconds, then GW_ERR_BRIDGE_DOWN */
    VERDICT_FATAL,     /* with the error that was filled in */
};

/* What a bridge's hello says that it can do, beyond its operations. */
enum feature {
    FEATURE_DROP_WHEN_FULL = 1,
    FEATURE_DURABLE_JOBS = 2,
    FEATURE_COMPRESSION = 4,
    FEATURE_CUES = 8,
    FEATURE_EDITS = 16
};

struct gw_view {
    gw_client *client;
};

struct gw_client {
    gw_loop *loop;
    gw_view view;
    void *user;
    struct mux mux;
    struct budget budget;
    struct list calls;
    struct list in_news;
    uint32_t last_stream_id;
    uint64_t last_unique;
    uint64_t last_spawn;    /* as of the hello, no spawn with a higher number has been begun */
    bool has_own_profile;   /* the home there is the box's, and not this machine's */
    bool outwaits_refusals; /* what refuses may be a tunnel that will be back, and not the bridge */
    gw_error failure;       /* set once the link has been given up */

    /* A provider, which knows what its proxy's answers mean, may set these. They run in the loop;
     * one can also start an enquiry of its own and call client_fail() later. */
    enum verdict (*judge)(void *judge_user, const struct refusal *refusal, gw_error *error);
    bool (*may_dial)(void *judge_user);                   /* false skips one attempt to reconnect */
    void (*giving_up)(void *judge_user, gw_error *error); /* may reword the error */
    void *judge_user;

    /* From the bridge's hello. `hello` itself is missing while the link is down. */
    struct buf hello_text;
    struct json_doc hello_doc;
    struct json hello;
    char *directory;
    uint64_t conversation;
    gw_scope scope;
    char instance[WIRE_ID_LEN + 1]; /* empty until the link has been up */
    unsigned features;
    uint64_t pid;
    uint64_t spawns_since;

    /* Connecting (dial.c). Times are on the mux's clock. */
    char id[WIRE_ID_LEN + 1];
    bool is_leaving, has_said_why;
    int closing_handles;
    struct destination to;
    struct buf headers;
    struct websocket *socket;
    struct trace *trace;
    struct backoff backoff;
    uv_timer_t timer;
    uv_idle_t flusher;
    uint64_t give_up_ms;
    uint64_t attempt_at;      /* when the next attempt is due, or the present one began */
    uint64_t no_bridge_since; /* or NEVER */
    unsigned slow_attempts;   /* each has doubled the time for the next */
    char last_trouble[sizeof((struct refusal *)0)->detail];
};

/* Like loop_wait(), but also ends when the link has failed. */
gw_code client_wait(gw_client *client, ready_fn *ready, void *arg, int timeout_ms, gw_error *error);
/* Gives the link up until gw_client_retry(). */
void client_fail(gw_client *client, const gw_error *why);

/* As gw_connect(), but a route with a command takes the place of the options' URL or command. */
gw_code client_connect(gw_loop *loop, const gw_client_options *options, const struct route *route,
                       gw_client **client, gw_error *error);
/* Replaces the way there, the token and the headers, from the next connection on. */
gw_code client_aim(gw_client *client, const gw_client_options *options, const struct route *route,
                   gw_error *error);
/* Sends what can be sent now. Waiting does this too; it is for calls that return without. */
void client_flush(gw_client *client);

/* Put a new id in the request, and open the stream under it in the same turn of the loop. */
uint32_t client_new_stream_id(gw_client *client);

/* A number that is not 0, and that no other client is likely to draw. */
uint64_t client_new_unique(gw_client *client);

/* One request and its reply. Zero it, start it, and end it whatever happens. Start several before
 * waiting for any, and they share one round trip. */
struct call {
    /* Optional. Runs in the loop once the call is done, and may end it. */
    void (*finished)(struct call *call);
    /* Optional, and set once it has started. Takes the place of call_resend() when the bridge was
     * restarted, to open the request's streams again. False if the outcome has to stay unknown. */
    bool (*repeat)(struct call *call);
    struct buf request; /* its members, kept if they may have to be sent again */
    bool done;
    struct fault fault; /* set if the bridge refused */
    struct json reply;  /* holds until call_end() */

    /* private */
    gw_client *client;
    struct list in_client;
    uint64_t seq;
    struct buf text;
    struct json_doc doc;
    const struct repeatable *repeatable; /* if it is sent again to a bridge that was restarted */
    bool was_repeated;
    bool is_unowned; /* nobody waits for its reply, so it frees itself */
};

/* `members` are the request's fields, written with json_put_*() and no braces; it may be NULL.
 * With a NULL `call` the request is still carried out once, and its reply is dropped. */
gw_code call_start(struct call *call, gw_client *client, const char *op, const struct buf *members,
                   gw_error *error);
/* Waits for the reply, and turns a refusal into an error. */
gw_code call_wait(struct call *call, int timeout_ms, gw_error *error);
/* Frees the reply. If the call is not done and the link is down, the request is withdrawn, so it
 * cannot take effect long after its caller gave up. The call may then be started again. */
void call_end(struct call *call);

/* For a `repeat`: sends the request again, with any members that were added to it. */
bool call_resend(struct call *call);

/* Starts and waits, and frees `members`. With a NULL `call` it also ends it. */
gw_code call_run(struct call *call, gw_client *client, const char *op, struct buf *members,
                 gw_error *error);

/* For the link itself: a reply has come, or no reply ever will. */
void calls_take_reply(gw_client *client, struct json message);
/* In two steps, so that calls which are started in between, or by a callback, are spared. */
void calls_take_all(gw_client *client, struct list *calls);
/* Sends again those that can do no harm, and takes them off the list. */
void calls_repeat(gw_client *client, struct list *calls);
void calls_fail(struct list *calls, const struct fault *why);

#endif
