/* What a task is to do: the caller's options, copied and checked. A plan owns all that its options
 * point to, and does not change once the task's thread has started. */
#ifndef HOST_TASK_PLAN_H
#define HOST_TASK_PLAN_H

#include "host/agent/settings/settings.h"

#define PLAN_LISTS_MAX 64
#define RETRIES_MAX    100

struct task_plan {
    gw_task_options task; /* without its pointers to the others; lists that are empty are NULL */
    gw_sandbox_options sandbox;
    gw_network_policy network;
    gw_agent_options agent;
    const char *const *environment; /* the process's, which its threads must not read later */

    struct agent_settings agent_copy;
    struct string_list texts, lists[PLAN_LISTS_MAX];
    struct string_list step_env, agent_env; /* what set-up and the check get, and the agent */
    struct buf ports;
    gw_images *images;
    const char *real_push; /* absolute and without symlinks, or a URL without credentials */
    bool is_url;
};

/* Fills a zeroed plan, which must be freed whatever happens. */
gw_code plan_read(struct task_plan *plan, const gw_task_options *given, gw_error *error);
/* Finds the mistakes that would otherwise come to light when a sandbox has been paid for. */
gw_code plan_check(const struct task_plan *plan, gw_provider *provider, gw_error *error);
void plan_free(struct task_plan *plan);

/* Writes a JSON object with a digest of each setting that makes the task what it is. One that is
 * not set is left out, so that a later release's new settings change nothing. */
void plan_put_digests(const struct task_plan *plan, struct buf *out, const char *key);

static inline bool plan_has_policy(const struct task_plan *plan)
{
    return plan->network.allow || plan->network.deny;
}

#endif
