/* What is remembered of a sandbox, and its form on disk, which docs/internals/storage.md
 * describes. A zeroed `saved` is empty. It owns its strings, each of which may be NULL. */
#ifndef HOST_SANDBOX_SAVED_H
#define HOST_SANDBOX_SAVED_H

#include "host/core/error.h"
#include "host/core/string_list.h"

#define SAVED_VERSION 1
#define PORTS_MAX     64
#define TAG_LEN       32

#define SAVED_DAMAGED "it is damaged; remove its folder to forget the name"

struct saved {
    char *provider; /* as in its `struct sandbox_kind` */
    char *name;
    char *tag;   /* random; it tells this sandbox from any other of the same name */
    char *token; /* the bridge's */
    char *directory;
    char *metadata; /* a JSON object */
    uint16_t ports[PORTS_MAX];
    size_t port_count;
    uint64_t created_ms;
    bool ready; /* its creation was completed */

    /* E2B */
    char *id, *template_name, *domain, *sandbox_url;
    char *account; /* see api_account() */
    char *envd_token, *envd_version, *traffic_token;
    char *network;        /* a JSON object: the policy as E2B has it */
    char *network_extras; /* a JSON object: settings that each new policy must repeat */
    uint64_t deadline_ms, lifetime_ms;
    bool adopted, pauses_on_expiry;
    bool auto_resume;    /* any traffic wakes it */
    bool may_have_twins; /* a create request went unanswered, and may have made another */

    /* local */
    struct string_list env;
    uint64_t pid;

    /* ssh and exec, which also have `env` */
    char *target, *via;
    struct string_list ssh_options;
    char *origin; /* the directory of this machine in which their command runs */
    char *folder; /* the sandbox's own, in the box */

    /* bwrap, which also has `env` and `network` */
    struct string_list mounts; /* see bwrap/mounts.h */
    char *home;                /* in the box */

    /* linked */
    char *url, *command; /* one or the other */
    struct string_list headers;
};

/* Keeps a copy of `value` if it is an object, and else NULL. False if memory is short. */
bool saved_set_object(char **field, struct json value);
bool saved_has_port(const struct saved *saved, uint16_t port);
void saved_put_ports(const struct saved *saved, struct buf *out);

/* Parses one of its JSON objects, of which NULL is an empty one. */
struct json saved_parse(struct json_doc *doc, const char *object);

void saved_write(const struct saved *saved, struct buf *out);
/* Fills a zeroed `saved`, which must be freed either way. */
gw_code saved_read(struct saved *saved, const char *text, size_t len, gw_error *error);
void saved_free(struct saved *saved);

#endif
