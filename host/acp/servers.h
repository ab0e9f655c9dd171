/* The MCP servers that an editor names, turned into servers of the host's. Owns nothing. */
#ifndef HOST_ACP_SERVERS_H
#define HOST_ACP_SERVERS_H

#include "host/core/string_list.h"
#include "protocol/base/json.h"

/* Writes gw_agent_options.host_mcp_servers: `own`, which may be NULL, and then those of the
 * editor's list whose names are free. Programs start in `folder`. */
void servers_merge(const char *own, struct json editors, const char *folder, struct buf *out);
/* Adds the files that their command lines name, which the host will run or read as settings. */
void servers_list_files(struct json editors, const char *folder, struct string_list *files);

#endif
