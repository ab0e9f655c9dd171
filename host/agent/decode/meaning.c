#include "host/agent/decode/meaning.h"

#include <string.h>

bool read_by_table(struct conversation *talk, const struct meaning *table, size_t count,
                   const char *type, struct json message)
{
    for (const struct meaning *row = table; type && row < table + count; row++) {
        if (strcmp(type, row->type) != 0)
            continue;
        if (row->warning)
            report_warning(talk, (gw_event){.kind = row->warning}, "%s",
                           json_text_or(json_get(message, row->member), ""));
        return !row->read || row->read(talk, message);
    }
    return false;
}

void warn_of_mcp_server(struct conversation *talk, const char *name, const char *why)
{
    report_warning(talk, (gw_event){.kind = "mcp", .name = name},
                   "the MCP server %s did not start, so its tools are missing%s%s", name,
                   why ? ": " : "", why ? why : "");
}

void refuse_request(struct conversation *talk, struct json wire_id, const char *type)
{
    report_request(talk, REQUEST_CHORE, wire_id, (gw_event){0}, (struct json){0});
    if (talk->wrapping)
        return;
    report_warning(talk, (gw_event){.kind = "other", .name = type},
                   "the agent's request \"%s\" is declined: Gangway cannot answer it", type);
}

bool starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

int http_status(struct json value)
{
    uint64_t status = json_u64_or(value, 0);
    return status >= 100 && status <= 999 ? (int)status : 0;
}
