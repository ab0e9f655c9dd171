/* Templates: what E2B makes sandboxes from. One that Gangway builds has pnpm, the bridge's file
 * and, if asked, the pinned agent CLIs. The caller owns each list. */
#ifndef GANGWAY_TEMPLATE_H
#define GANGWAY_TEMPLATE_H

#include "sandbox.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GW_TEMPLATE_NO_CACHE 0x1u /* run every step again */

typedef struct gw_template_options {
    size_t size;
    const char *name;          /* perhaps with ":tag"; default "pnpm-base" */
    const char *from_image;    /* a Docker image that has npm; default "node:24" */
    const char *from_template; /* or a template that has */
    const char *const *agents; /* "claude", "codex" or "opencode"; ends in NULL */
    const char *const *setup;  /* shell commands, run in order as `user`; ends in NULL */
    uint32_t cpus;             /* of each sandbox; default 2 */
    uint32_t memory_mb;        /* default 2048 */
    uint64_t flags;
} gw_template_options;

typedef struct gw_template_info {
    const char *name; /* or "" */
    const char *id;
    const char *build_id;              /* of its latest build */
    const char *status;                /* of that build: "waiting", "building", "ready", "error" */
    uint64_t cpus, memory_mb, disk_mb; /* 0 if it is not known */
    uint64_t updated_ms;               /* since 1970 */
    bool snapshot;                     /* of a sandbox; E2B tells only its name and id */
} gw_template_info;

typedef struct gw_template_list {
    size_t count;
    const gw_template_info *const *templates; /* by name */
} gw_template_list;

/* Has E2B build a template, or build it anew, and logs the build's output as it comes. `built`,
 * unless NULL, gets a list of that one template. GW_ERR_SETUP if a step fails. A cancel ends only
 * the waiting: E2B goes on with the build. */
gw_code gw_template_build(gw_provider *provider, const gw_template_options *options,
                          gw_template_list **built, gw_error *error);

/* The same steps as a Dockerfile, for free(). It copies gw_bridge_executable() from a file named
 * gangway-bridge. */
gw_code gw_template_dockerfile(const gw_template_options *options, char **dockerfile,
                               gw_error *error);

/* The team's own templates and snapshots. */
gw_code gw_templates(gw_provider *provider, gw_template_list **list, gw_error *error);
void gw_template_list_free(gw_template_list *list);
/* Removes a template or a snapshot, by its name or id, with all its tags. E2B refuses while a
 * sandbox that was made from it runs or is paused. */
gw_code gw_template_remove(gw_provider *provider, const char *name, gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
