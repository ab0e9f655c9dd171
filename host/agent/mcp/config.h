/* The MCP servers that run on the host, as read from their JSON. A config owns all that it points
 * to. None of it but the names may reach the sandbox. */
#ifndef HOST_AGENT_MCP_CONFIG_H
#define HOST_AGENT_MCP_CONFIG_H

#include "host/agent/relay/upstream.h"

struct mcp_server {
    const char *name;
    const char *url; /* NULL for a program */
    struct upstream upstream;

    const char *cwd;
    struct string_list argv, env;
};

struct mcp_config {
    struct mcp_server *servers;
    size_t count;
    struct string_list texts;
};

/* `json` is an object whose keys are plain names, or NULL. `environment` is what ${NAME} is looked
 * up in, and what programs inherit. Free the config whatever happens. */
gw_code mcp_config_read(struct mcp_config *config, const char *json, const char *const *environment,
                        gw_error *error);
void mcp_config_free(struct mcp_config *config);
/* NULL if there is none of that name. */
const struct mcp_server *mcp_server_named(const struct mcp_config *config, const char *name);

#endif
