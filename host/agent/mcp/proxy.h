/* Serves the host's MCP servers to a session's CLI, which knows each only as a URL on the sandbox's
 * loopback, and speaks Streamable HTTP to it. A call for a server with a URL is passed on. For a
 * program, each MCP session is a process. If that has ended, or its host has, the session's next
 * request starts another, and the CLI notices nothing.
 *
 * The caller owns the proxy, and stops it before its client, its config and its tools. */
#ifndef HOST_AGENT_MCP_PROXY_H
#define HOST_AGENT_MCP_PROXY_H

#include "host/agent/mcp/config.h"
#include "host/agent/mcp/tools.h"

struct mcp_proxy;

/* Opens its relay, and so blocks. A call for a server that the config
 * lacks fails, and says why. */
gw_code mcp_proxy_start(gw_client *client, const char *session, struct json noted,
                        const struct mcp_config *config, struct mcp_tools *tools,
                        struct mcp_proxy **proxy, gw_error *error);
/* Ends its processes. Takes NULL. */
void mcp_proxy_stop(struct mcp_proxy *proxy);

/* Whether the CLI for which those relays were noted calls such a proxy. */
bool mcp_proxy_is_among(struct json noted);
const struct relay *mcp_proxy_relay(const struct mcp_proxy *proxy);
/* Writes a member for each server, as gw_agent_options.mcp_servers has them. */
void mcp_proxy_put_servers(const struct mcp_proxy *proxy, struct buf *out);

#endif
