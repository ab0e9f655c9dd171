/* The MCP server HOST_TOOLS_SERVER, through which an agent with no way of its own calls host tools.
 * It runs no tool. It hands each call on as a line for the CLI's stdin, where the journal and the
 * driver see it, and answers once the result has come the same way. Its owner embeds it. */
#ifndef HOST_AGENT_MCP_TOOLS_H
#define HOST_AGENT_MCP_TOOLS_H

#include "host/agent/drivers/driver.h"
#include "host/agent/relay/relay.h"

struct mcp_tools {
    const gw_tool *const *list; /* borrowed; NULL if there is no such server */
    /* Sends the line and frees it. Returns why the call cannot be made, or NULL. */
    const char *(*hand_on)(struct mcp_tools *tools, struct buf *line);
    struct list waiting;
};

/* Answers the call, whose body is this message. */
void mcp_tools_serve(struct mcp_tools *tools, struct relay_call *call, struct json message);
/* Takes the parameters of a HOST_RESULT_METHOD. */
void mcp_tools_answer(struct mcp_tools *tools, const struct buf *params);
/* Fails the calls that still wait. */
void mcp_tools_abandon(struct mcp_tools *tools);

#endif
