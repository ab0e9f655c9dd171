/* Sandboxes: making one, finding it again by name, pausing it, and deciding what it may reach.
 *
 * A provider holds the settings, and the folder in which names are saved. A gw_sandbox is a handle
 * on one sandbox, which outlives it unless it is GW_SANDBOX_TEMPORARY. The caller owns providers,
 * handles and lists; close a provider's sandboxes before freeing it. */
#ifndef GANGWAY_SANDBOX_H
#define GANGWAY_SANDBOX_H

#include "client.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gw_provider gw_provider;
typedef struct gw_sandbox gw_sandbox;

/* ---- The provider ---- */

#define GW_PROVIDER_NO_ENV 0x1u /* take no default from E2B_* or GANGWAY_HOME */

typedef struct gw_provider_options {
    size_t size;
    const char *api_key;     /* default: E2B_API_KEY; needed only once E2B is called */
    const char *domain;      /* default: E2B_DOMAIN, or e2b.app */
    const char *api_url;     /* default: E2B_API_URL, or https://api.<domain> */
    const char *sandbox_url; /* default: E2B_SANDBOX_URL; one address for all sandboxes' ports */
    const char *home;        /* default: GANGWAY_HOME, or gangway/ in the XDG state directory */
    uint64_t give_up_ms;     /* for its sandboxes' clients, as in gw_client_options */
    uint32_t ping_ms;
    uint32_t flags;
} gw_provider_options;

/* Touches neither the network nor the disk. */
gw_code gw_provider_new(gw_loop *loop, const gw_provider_options *options, gw_provider **provider,
                        gw_error *error);
void gw_provider_free(gw_provider *provider);
/* The `home` that it uses, or NULL if it has none. */
const char *gw_provider_home(const gw_provider *provider);

/* ---- Getting a sandbox ---- */

typedef enum gw_sandbox_kind {
    GW_SANDBOX_E2B = 0,
    GW_SANDBOX_LOCAL = 1,  /* a bridge on this machine: no isolation at all */
    GW_SANDBOX_LINKED = 2, /* a bridge that someone else runs, from gw_sandbox_link() */
    GW_SANDBOX_SSH = 3,    /* a Linux host that the user's own `ssh` reaches */
    GW_SANDBOX_EXEC = 4,   /* wherever a command such as `docker exec -i NAME` leads */
    GW_SANDBOX_BWRAP = 5   /* on this machine, behind bubblewrap's walls */
} gw_sandbox_kind;

/* False unless `name`, such as "e2b" or "local", is a provider that can create sandboxes. */
bool gw_sandbox_kind_named(const char *name, gw_sandbox_kind *kind);

/* What a sandbox may connect to. With `allow`, all else is denied; with neither list, nothing is.
 * On E2B an allow beats a deny, and names match only on ports 80 and 443. Each ends in NULL. */
typedef struct gw_network_policy {
    size_t size;
    const char *const *allow; /* "host", "*.host", an address, a CIDR, or "all" */
    const char *const *deny;  /* an address, a CIDR, or "all" */
} gw_network_policy;

/* Finds the mistakes that creating or setting would, for a policy that is to be applied later. */
gw_code gw_network_policy_check(const gw_network_policy *policy, gw_error *error);

#define GW_SANDBOX_PUBLIC          0x1u /* its ports need no traffic token */
#define GW_SANDBOX_KILL_ON_EXPIRY  0x2u /* the default for a temporary one */
#define GW_SANDBOX_PAUSE_ON_EXPIRY 0x4u /* the default for any other */
/* gw_sandbox_close() destroys it. In case that is never called, it runs on a lease of at most three
 * minutes, which is renewed while the loop runs. */
#define GW_SANDBOX_TEMPORARY 0x8u
/* Pause at expiry where the provider can, even a temporary one, unless a flag says otherwise. */
#define GW_SANDBOX_PREFER_PAUSE 0x10u

/* How long that lease is, unless the lifetime is shorter. */
#define GW_LEASE_MS 180000u

typedef struct gw_sandbox_options {
    size_t size;
    const char *name;                 /* letters, digits and hyphens; default: a random one */
    const char *template_name;        /* a template or a snapshot; default "base" */
    const uint16_t *ports;            /* the bridge binds the first; default 4000 */
    size_t port_count;                /* at most 64 */
    const char *const *setup;         /* shell commands, run in order before the bridge starts */
    const char *const *env;           /* "NAME=value", for setup commands and jobs */
    const char *const *metadata;      /* "key=value"; like the two lists above, it ends in NULL */
    const gw_network_policy *network; /* in force from the start, so also during setup */
    const char *e2b_json;             /* an object: more fields for E2B's create request */
    const char *directory; /* the working directory; default: a scratch one; not on E2B */
    uint64_t lifetime_ms;  /* until it expires, also after a resume; default 30 min */
    uint64_t queue_ms;     /* how long to wait when E2B's cap is reached; default none */
    gw_sandbox_kind kind;
    uint32_t flags;
    const char *target;             /* ssh: "[USER@]HOST", or a name from the user's ssh config */
    const char *const *ssh_options; /* ssh: "Key=value", as for `ssh -o`; ends in NULL */
    const char *via;                /* exec: a shell command that runs its arguments in the box */
    const char *const *mounts;      /* bwrap: "PATH", or "PATH:rw" to write to it; ends in NULL */
} gw_sandbox_options;

/* Finds the mistakes in the options that creating would. It makes nothing and asks nobody, so it
 * cannot tell whether the name is free or the template exists. */
gw_code gw_sandbox_check(gw_provider *provider, const gw_sandbox_options *options, gw_error *error);

/* Creates a sandbox, runs its setup commands, launches the bridge and connects. If any of that
 * fails or is cancelled, the sandbox is destroyed. GW_ERR_EXISTS if the name is taken. */
gw_code gw_sandbox_create(gw_provider *provider, const gw_sandbox_options *options,
                          gw_sandbox **sandbox, gw_error *error);

/* Finds a sandbox by name, without waking it: among the saved ones, or else, given a key, among
 * those that Gangway made on E2B from any machine. GW_ERR_CONFLICT if several match there. */
gw_code gw_sandbox_open(gw_provider *provider, const char *name, gw_sandbox **sandbox,
                        gw_error *error);

/* Names an E2B sandbox that someone else made. Unless it is paused, this joins its bridge, or
 * launches one on `bridge_port` (0: 4000). It is never paused, extended unasked or killed. */
gw_code gw_sandbox_adopt(gw_provider *provider, const char *name, const char *id,
                         uint16_t bridge_port, gw_sandbox **sandbox, gw_error *error);

/* Names the bridge that `url` and `headers`, or `command`, lead to, once it has let `token` in. */
gw_code gw_sandbox_link(gw_provider *provider, const char *name, const gw_client_options *bridge,
                        gw_sandbox **sandbox, gw_error *error);

/* Frees the handle and its client. A temporary sandbox is destroyed, or the failure is logged. */
void gw_sandbox_close(gw_sandbox *sandbox);

/* ---- Using it ---- */

/* Lends the sandbox's client, which lives as long as the handle, once its link is up. A bridge that
 * has died is launched again. A paused sandbox is not woken: that is GW_ERR_PAUSED. */
gw_code gw_sandbox_client(gw_sandbox *sandbox, gw_client **client, gw_error *error);
/* The same, for the restricted view alone. */
gw_code gw_sandbox_view(gw_sandbox *sandbox, gw_view **view, gw_error *error);

typedef struct gw_endpoint {
    const char *url;            /* ws:// or wss:// for the bridge, else http:// or https:// */
    const char *const *headers; /* "Name: value" lines that requests need; secret; ends in NULL */
    const char *host_url; /* as E2B's getHost has it; `url` differs only with a `sandbox_url` */
} gw_endpoint;

/* Where a port of the sandbox is reached, or with 0 its bridge. It holds until the next call. */
gw_code gw_sandbox_endpoint(gw_sandbox *sandbox, uint16_t port, const gw_endpoint **endpoint,
                            gw_error *error);

/* Replaces the whole policy of a running E2B sandbox; NULL allows everything. GW_ERR_CONFLICT if
 * that would erase the password of a proxy that was set elsewhere. */
gw_code gw_sandbox_set_network(gw_sandbox *sandbox, const gw_network_policy *policy,
                               gw_error *error);
/* False if the policy, as last set or refreshed, keeps the sandbox from this host name. */
bool gw_sandbox_may_reach(const gw_sandbox *sandbox, const char *host);

/* ---- Its life ---- */

/* Freezes it with its processes. This handle's client then fails with GW_ERR_PAUSED. Clients
 * elsewhere wait for a resume until their give-up time, and then do the same. */
gw_code gw_sandbox_pause(gw_sandbox *sandbox, gw_error *error);
/* Wakes it for its whole lifetime, and connects. Open jobs carry on from where they were. */
gw_code gw_sandbox_resume(gw_sandbox *sandbox, gw_error *error);
/* Moves its deadline to `ms` from now, unless it is later already. E2B caps this by plan, so look
 * at `deadline_ms` afterwards. */
gw_code gw_sandbox_extend(gw_sandbox *sandbox, uint64_t ms, gw_error *error);
/* While a handle has a client and its loop runs, the deadline is kept a few minutes away. Turn that
 * off while idle, to let the sandbox expire. */
void gw_sandbox_keep_alive(gw_sandbox *sandbox, bool on);
/* Has keeping it alive also wake it, if it was paused at its deadline rather than by hand. It then
 * gets its lifetime, up to an hour. A pause that is not ended so fails the client at once. */
void gw_sandbox_wake_on_use(gw_sandbox *sandbox, bool on);
/* Makes a temporary sandbox a lasting one, with its whole lifetime ahead. Even if that fails, it is
 * no longer destroyed on closing. */
gw_code gw_sandbox_keep(gw_sandbox *sandbox, gw_error *error);
/* Replaces its bridge with the one that this library carries. Jobs with `durable` in their
 * gw_job_info go on, and the others are stopped. */
gw_code gw_sandbox_relaunch(gw_sandbox *sandbox, gw_error *error);
/* Ends the sandbox and forgets its name; an adopted or linked one is only forgotten. A cancel does
 * not cut it short. The handle must still be closed. */
gw_code gw_sandbox_destroy(gw_sandbox *sandbox, gw_error *error);
/* Forgets its name, and leaves it running: for an E2B sandbox that can no longer be reached. */
gw_code gw_sandbox_forget(gw_sandbox *sandbox, gw_error *error);

/* ---- Snapshots ---- */

/* Save everything: running agents, their sessions and logins, and so their models' keys. */
#define GW_SNAPSHOT_WITH_AGENTS 0x1u

typedef struct gw_snapshot_options {
    size_t size;
    const char *name; /* default: none */
    uint64_t flags;
} gw_snapshot_options;

/* Saves its disk and memory for use as a `template_name`. But if an agent or a model's key has been
 * in it, only the disk is saved, less the recorded jobs and the agents' sessions and logins. That
 * takes a second sandbox for a moment; this one keeps all it has. `*id` holds until the next call.
 */
gw_code gw_sandbox_save(gw_sandbox *sandbox, const gw_snapshot_options *options, const char **id,
                        gw_error *error);
/* The same with no flags. `name` may be NULL. */
gw_code gw_sandbox_snapshot(gw_sandbox *sandbox, const char *name, const char **id,
                            gw_error *error);

/* ---- Looking ---- */

typedef struct gw_sandbox_info {
    const char *name;
    /* "starting", "running", "bridge-down", "paused", "expired", "killed", "unseen" (by this key in
     * this region, which are not the ones that made it) or "unknown" (not asked, or no answer) */
    const char *state;
    const char *id;            /* E2B's, or "" */
    const char *template_name; /* or "" */
    const char *directory;     /* the working directory, or "" if it is not known */
    const char *json;          /* all of this and more, without secrets */
    const uint16_t *ports;     /* the bridge's is the first */
    size_t port_count;
    uint64_t created_ms, deadline_ms; /* since 1970; 0 if there is none */
    uint64_t lifetime_ms;             /* what a resume gives it; 0 if it never expires */
    gw_sandbox_kind kind;
    bool adopted;
    bool pauses_on_expiry;
    bool temporary;      /* closing this handle destroys it */
    uint64_t memory_mib; /* 0 if it is not known, as it may not be before gw_sandbox_refresh() */
    bool isolated;       /* a real sandbox: its jobs are known to be kept from this machine */
    bool restricted;     /* its policy, as last set or refreshed, keeps it from the open internet */
    bool has_policy;     /* its provider has network policies */
    bool owned;          /* gw_sandbox_destroy() ends it, and does not only forget it */
    bool made_elsewhere; /* not with this provider's `home`; known once refreshed or listed */
    const char *provider; /* the name of its kind, such as "e2b" or "linked" */
} gw_sandbox_info;

/* What the handle knows now. It holds until the next call on the handle. */
const gw_sandbox_info *gw_sandbox_describe(gw_sandbox *sandbox);
/* Its tokens, one for each index from 0 and then NULL, so that they can be masked. */
const char *gw_sandbox_secret(const gw_sandbox *sandbox, size_t index);
/* Asks for its present state, without waking it. That it has gone is a state, and no failure. */
gw_code gw_sandbox_refresh(gw_sandbox *sandbox, gw_error *error);

typedef struct gw_metrics {
    uint64_t time_ms; /* since 1970, by the provider's clock */
    uint64_t cpus;
    double cpu_percent;                 /* of all of them together */
    uint64_t memory_used, memory_total; /* in bytes, as is the disk */
    uint64_t disk_used, disk_total;
} gw_metrics;

/* The provider's latest measurement, which holds until the next call of this function, and is added
 * to the description's `json`. GW_ERR_NOT_FOUND if none is recent, as in the first seconds. */
gw_code gw_sandbox_metrics(gw_sandbox *sandbox, const gw_metrics **metrics, gw_error *error);

/* Also those that Gangway made with this E2B key, and that are not saved here. */
#define GW_LIST_ALL 0x1u
/* Only read what is saved, and leave every state unknown. It overrides GW_LIST_ALL. */
#define GW_LIST_UNASKED 0x2u

typedef struct gw_sandbox_list {
    size_t count;
    gw_sandbox *const *sandboxes; /* by name; the list owns them */
} gw_sandbox_list;

/* The saved sandboxes, each with its present state if that can be had. */
gw_code gw_sandboxes(gw_provider *provider, uint32_t flags, gw_sandbox_list **list,
                     gw_error *error);
/* Of those, the ones whose metadata has every "key=value" of a list that ends in NULL. */
gw_code gw_sandboxes_matching(gw_provider *provider, uint32_t flags, const char *const *metadata,
                              gw_sandbox_list **list, gw_error *error);
void gw_sandbox_list_free(gw_sandbox_list *list);

/* ---- The bridge ---- */

/* The bridge that this library carries: a static Linux executable. Of several, that for x86-64. */
const void *gw_bridge_executable(size_t *size);
/* The one for a machine as `uname -m` names it. GW_ERR_UNSUPPORTED if that is not carried. */
gw_code gw_bridge_executable_for(const char *machine, const void **data, size_t *size,
                                 gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
