/* The inside of gw_sandbox, and what each kind of sandbox must be able to do. A handle owns its
 * `saved` and its client, and borrows its provider. */
#ifndef HOST_SANDBOX_HANDLE_H
#define HOST_SANDBOX_HANDLE_H

#include "host/link/client.h"
#include "host/sandbox/provider.h"
#include "host/sandbox/store.h"
#include "protocol/base/sha256.h"

/* In order, from most alive to least. */
enum state {
    STATE_UNKNOWN,
    STATE_RUNNING,
    STATE_BRIDGE_DOWN,
    STATE_PAUSED,
    STATE_EXPIRED,
    STATE_KILLED,
    STATE_UNSEEN, /* it has gone, or the key or the region has changed */
};

struct cleaning;
struct sandbox_listing;

/* A provider: all that tells one kind of sandbox from another. kinds.c lists them. */
struct sandbox_kind {
    gw_sandbox_kind id;
    const char *name;
    bool has_walls;      /* its jobs never see this machine's files, whatever their network */
    bool has_one_switch; /* its only network policies are all and none */
    bool runs_in_store;  /* its bridge lives in its saved folder, so it cannot just be forgotten */

    /* Whether a record that was read holds all that this kind needs. */
    bool (*is_complete)(const struct saved *saved);
    /* Fills in the handle's `url`, `host_url` and `headers` for a port, or with 0 the bridge. */
    gw_code (*locate)(gw_sandbox *sandbox, uint16_t port, gw_error *error);
    /* Brings `state` up to date. */
    gw_code (*refresh)(gw_sandbox *sandbox, gw_error *error);

    /* All the rest may be NULL. */

    /* For a bridge that is reached by a command: fills in `route`, or leaves that to `locate`. */
    gw_code (*route)(gw_sandbox *sandbox, struct route *route, gw_error *error);

    /* These three go together. */

    /* Checks the options and notes them in `saved`. It makes nothing, and logs nothing. */
    gw_code (*plan)(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
    /* Makes it, and connects. After a failure, `destroy` clears up. If the host is killed
     * meanwhile, this is called again, and goes on with what was made. */
    gw_code (*create)(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
    gw_code (*destroy)(gw_sandbox *sandbox, gw_error *error);

    /* Fills a handle that has only its `kind` with a sandbox that is not saved here, or gives
     * GW_ERR_NOT_FOUND. */
    gw_code (*find)(gw_sandbox *sandbox, const char *name, gw_error *error);
    /* Learns the states of this kind's sandboxes in a listing, and adds any that it should. */
    gw_code (*list)(struct sandbox_listing *listing, const struct sandbox_kind *kind,
                    gw_error *error);
    /* Whether its jobs are known to be kept from this machine. */
    bool (*is_isolated)(const gw_sandbox *sandbox);
    /* Adds members to its JSON. */
    void (*describe)(const gw_sandbox *sandbox, struct buf *out);
    /* Fills in the handle's `metrics`. */
    gw_code (*measure)(gw_sandbox *sandbox, gw_error *error);

    /* Runs before each attempt to connect, and may refuse it. */
    gw_code (*approach)(gw_sandbox *sandbox, gw_error *error);
    /* Runs once the handle has a client, to set its hooks. */
    gw_code (*attend)(gw_sandbox *sandbox, gw_error *error);
    /* Ends what it does in the background, if anything. */
    void (*detach)(gw_sandbox *sandbox);
    /* Has the bridge accept our token, and first launches it if it is not running. */
    gw_code (*revive)(gw_sandbox *sandbox, gw_error *error);
    gw_code (*stop_bridge)(gw_sandbox *sandbox, gw_error *error); /* with `revive` */
    /* With `revive`: launches one that takes the port and the durable jobs of the running one. */
    gw_code (*replace_bridge)(gw_sandbox *sandbox, gw_error *error);

    gw_code (*pause)(gw_sandbox *sandbox, gw_error *error);
    gw_code (*wake)(gw_sandbox *sandbox, gw_error *error);
    gw_code (*extend)(gw_sandbox *sandbox, uint64_t ms, gw_error *error);
    /* Runs when the handle is no longer `idle`. */
    void (*keep_alive)(gw_sandbox *sandbox);
    gw_code (*set_network)(gw_sandbox *sandbox, const gw_network_policy *policy, gw_error *error);
    /* Sets the handle's `snapshot_id`. With no `cleaning`, it saves everything. */
    gw_code (*snapshot)(gw_sandbox *sandbox, const char *name, const struct cleaning *cleaning,
                        gw_error *error);
};

struct gw_sandbox {
    gw_provider *provider;
    const struct sandbox_kind *kind; /* NULL until `saved` has been filled */
    struct saved saved;
    enum state state;
    uint64_t memory_mib;
    uint64_t probed_pid; /* the bridge's, if a refresh has asked it without connecting */
    bool temporary;
    bool destroyed;
    bool elsewhere; /* the provider has said that another machine made it */
    bool idle;      /* the caller has turned keeping alive off */
    bool wakes;     /* see gw_sandbox_wake_on_use() */

    gw_client *client;
    void *monitor; /* the provider's own, until `detach` */
    bool dialling; /* a caller waits for the link, and wants bad news at once */
    bool pausing;  /* this handle has asked for a pause, and awaits the answer */
    bool revived;  /* the bridge was running a moment ago, so a closed port will open */

    /* Behind what the caller is lent. */
    char *url, *host_url, *snapshot_id;
    struct string_list headers;
    gw_endpoint endpoint;
    gw_metrics metrics;
    struct buf info_json;
    gw_sandbox_info info;
};

/* A handle with nothing in its `saved`, or NULL. */
gw_sandbox *handle_new(gw_provider *provider);
/* Gives it a kind, a name (NULL: a random one), a tag and a token. */
gw_code handle_init(gw_sandbox *sandbox, const struct sandbox_kind *kind, const char *name,
                    gw_error *error);
gw_code handle_save(const gw_sandbox *sandbox, gw_error *error);
/* Ends a call that makes a handle: gives it to the caller if `code` is GW_OK, or else closes it. */
gw_code handle_deliver(gw_sandbox *sandbox, gw_code code, gw_sandbox **out);
/* Fails if it is destroyed, or was never completed. */
gw_code handle_check_usable(const gw_sandbox *sandbox, gw_error *error);
gw_code handle_fail_bridge_down(const gw_sandbox *sandbox, gw_error *error);
/* Warns of a launch, unless it is the first, or the caller knew that the bridge was down. */
void handle_tell_of_launch(const gw_sandbox *sandbox);
/* Whether destroying it is for us to do. */
bool handle_is_owned(const gw_sandbox *sandbox);
bool handle_is_linked(const gw_sandbox *sandbox);
/* Connects, as gw_sandbox_client() does, but also while the sandbox is being created. */
gw_code handle_connect(gw_sandbox *sandbox, gw_error *error);

void token_hash(const char *secret, char hex[SHA256_HEX_LEN + 1]);

#endif
