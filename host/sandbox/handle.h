/* The inside of gw_sandbox, and what each kind of sandbox must be able to do. A handle owns its
 * `saved`, its client and its watch, and borrows its provider. */
#ifndef HOST_SANDBOX_HANDLE_H
#define HOST_SANDBOX_HANDLE_H

#include "host/link/client.h"
#include "host/sandbox/provider.h"
#include "host/sandbox/store.h"
#include "protocol/sha256.h"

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

struct kind_ops {
    bool isolated;
    /* Checks the options and notes them in `saved`. It makes nothing, and logs nothing. */
    gw_code (*plan)(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
    /* Makes it, and connects. After a failure, `destroy` clears up. */
    gw_code (*create)(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error);
    /* Fills in the handle's `url`, `host_url` and `headers` for a port, or with 0 the bridge. */
    gw_code (*locate)(gw_sandbox *sandbox, uint16_t port, gw_error *error);
    /* Brings `state` up to date. */
    gw_code (*refresh)(gw_sandbox *sandbox, gw_error *error);

    /* These may be NULL. */

    /* Runs before each attempt to connect, and may refuse it. */
    gw_code (*approach)(gw_sandbox *sandbox, gw_error *error);
    /* Runs once the handle has a client, to set its hooks. */
    gw_code (*attend)(gw_sandbox *sandbox, gw_error *error);
    /* Has the bridge accept our token, and first launches it if it is not running. */
    gw_code (*revive)(gw_sandbox *sandbox, gw_error *error);
    gw_code (*stop_bridge)(gw_sandbox *sandbox, gw_error *error); /* with `revive` */
    gw_code (*destroy)(gw_sandbox *sandbox, gw_error *error);
};

extern const struct kind_ops e2b_ops, local_ops, linked_ops;

struct gw_sandbox {
    gw_provider *provider;
    struct saved saved;
    enum state state;
    uint64_t memory_mib;
    bool temporary;
    bool destroyed;
    bool idle; /* the caller has turned keeping alive off */

    gw_client *client;
    struct watch *watch;
    bool dialling; /* a caller waits for the link, and wants bad news at once */
    bool pausing;  /* this handle has asked for a pause, and awaits the answer */
    bool revived;  /* the bridge was running a moment ago, so a closed port will open */

    /* Behind what the caller is lent. */
    char *url, *host_url, *snapshot_id;
    char **headers;
    gw_endpoint endpoint;
    struct buf info_json;
    gw_sandbox_info info;
};

const struct kind_ops *ops_of(const gw_sandbox *sandbox);

/* A handle with nothing in its `saved`, or NULL. */
gw_sandbox *handle_new(gw_provider *provider);
/* Gives it a kind, a name (NULL: a random one), a tag and a token. */
gw_code handle_christen(gw_sandbox *sandbox, gw_sandbox_kind kind, const char *name,
                        gw_error *error);
gw_code handle_save(const gw_sandbox *sandbox, gw_error *error);
/* Ends a call that makes a handle: gives it to the caller if `code` is GW_OK, or else closes it. */
gw_code handle_deliver(gw_sandbox *sandbox, gw_code code, gw_sandbox **out);
/* Fails if it is destroyed, or was never completed. */
gw_code handle_check_usable(const gw_sandbox *sandbox, gw_error *error);
gw_code handle_fail_bridge_down(const gw_sandbox *sandbox, gw_error *error);
/* Warns of a launch, unless it is the first, or the caller knew that the bridge was down. */
void handle_tell_of_launch(const gw_sandbox *sandbox);
bool handle_is_linked(const gw_sandbox *sandbox);
/* Connects, as gw_sandbox_client() does, but also while the sandbox is being created. */
gw_code handle_connect(gw_sandbox *sandbox, gw_error *error);

void token_hash(const char *secret, char hex[SHA256_HEX_LEN + 1]);

/* The error for a setup command that has failed, with the end of what it printed. */
gw_code fail_setup(gw_error *error, const char *command, int status, const char *out,
                   const char *err);

#endif
