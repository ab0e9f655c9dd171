/* A handle's options: copied, completed from what the session remembers, and checked. A `struct
 * settings` owns all that its options point to. */
#ifndef HOST_AGENT_SETTINGS_SETTINGS_H
#define HOST_AGENT_SETTINGS_SETTINGS_H

#include "host/agent/credentials/credentials.h"
#include "host/agent/credentials/ledger.h"
#include "host/agent/mcp/config.h"

#define SESSION_NAME_MAX 48

struct agent_settings {
    gw_agent_options options; /* lists that are empty are NULL, and JSON is on one line */
    const struct driver *driver;
    struct credentials credentials;
    struct mcp_config host_mcp;
    bool is_unconfirmed;  /* only the sandbox says that this agent is wanted, so it gets no key */
    uint64_t noted_route; /* as the ledger has it */
    const char *vendor;   /* whose key its model asks for, if the ledger has yet to note that */

    struct string_list texts, args, env, skills;
    gw_tool *tools;
    const gw_tool **tool_list;
};

/* Short digests of what a CLI was launched with, to tell whether it suits another handle. */
struct signature {
    uint32_t launch;
    uint32_t setup, credentials; /* 0: none were given, so any will do */
};

/* One to `max` letters, digits, '_' and '-'. */
bool is_plain_name(const char *text, size_t max);

/* Copies a caller's options into zeroed settings. Free them whatever happens. */
gw_code settings_read(struct agent_settings *settings, const gw_agent_options *given,
                      gw_error *error);
/* Fills the gaps from the ledger, from the meta of the session's last job, which may be missing,
 * and then with defaults. Refuses what the agent cannot do. */
gw_code settings_complete(struct agent_settings *settings, struct json meta, gw_error *error);
/* Whether there is all that it takes to launch the CLI. */
gw_code settings_check_launch(const struct agent_settings *settings, gw_error *error);
/* Brings the ledger up to date. Call it before a key is passed or relayed. */
gw_code settings_note(struct agent_settings *settings, gw_error *error);
bool settings_ran_out(const struct agent_settings *settings); /* of memory */
void settings_free(struct agent_settings *settings);

struct signature settings_signature(const struct agent_settings *settings);
/* Writes the members of a job's meta that the next two read back. */
void settings_save(const struct agent_settings *settings, struct buf *out);
void settings_recall(struct agent_settings *settings, struct json meta);
struct signature signature_of_meta(struct json meta);

#endif
