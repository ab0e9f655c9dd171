/* Finding sessions among a bridge's jobs. A `struct session_index` owns all that it points to. */
#ifndef HOST_AGENT_SETTINGS_SESSIONS_H
#define HOST_AGENT_SETTINGS_SESSIONS_H

#include "host/agent/settings/settings.h"

struct session_job {
    const gw_job_info *info;
    char session[SESSION_NAME_MAX + 1];
    const struct driver *driver;
    uint64_t number;     /* the N of NAME.N */
    const char *project; /* or NULL */
    bool is_wrapped;
};

struct session_index {
    gw_job_list *all;
    struct session_job *jobs; /* those of sessions, oldest first */
    size_t count;
    struct string_list projects;
};

/* Free it whatever happens. */
gw_code session_index_load(struct session_index *index, gw_client *client, gw_error *error);
/* The same from a list of all jobs, which it takes over. */
gw_code session_index_make(struct session_index *index, gw_job_list *all, gw_error *error);
void session_index_free(struct session_index *index);

/* The last job of the session that the options mean, or NULL if it is a new one. */
gw_code session_index_choose(const struct session_index *index, const gw_agent_options *options,
                             const struct session_job **last, gw_error *error);
/* The session's first job with a higher number, or NULL. */
const struct session_job *session_job_after(const struct session_index *index, const char *session,
                                            uint64_t number);
struct json parse_meta(struct json_doc *doc, const gw_job_info *info);

#endif
