#include "host/agent/drivers/driver.h"

#include <string.h>

const struct driver *const drivers[] = {&claude_driver, &codex_driver, &acp_driver, NULL};

const struct driver *driver_named(const char *name)
{
    for (size_t i = 0; name && drivers[i]; i++) {
        if (strcmp(drivers[i]->name, name) == 0)
            return drivers[i];
    }
    return NULL;
}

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

void put_tool(struct buf *out, const gw_tool *tool)
{
    json_put_text(out, "name", tool->name);
    json_put_text(out, "description", tool->description ? tool->description : "");
    const char *schema = tool->input_schema ? tool->input_schema : "{\"type\":\"object\"}";
    json_put_source(out, "inputSchema", schema, strlen(schema));
}

void put_text_block(struct buf *out, const char *type, const char *text)
{
    json_open_object(out, NULL);
    json_put_text(out, "type", type);
    json_put_text(out, "text", text);
    json_close_object(out);
}

void put_prompt_text(struct buf *out, const char *key, const struct prompt *prompt)
{
    struct buf command = {0};
    if (prompt->compact)
        out->failed |=
            !buf_printf(&command, "/compact%s%s", *prompt->text ? " " : "", prompt->text);
    json_put_text(out, key, prompt->compact ? buf_text(&command) : prompt->text);
    buf_free(&command);
}

struct json parse_own(struct json_doc *doc, const char *text, struct buf *out)
{
    if (!text || !*text)
        return (struct json){0};
    struct json value = json_parse(doc, text, strlen(text), JSON_DEPTH_MAX);
    out->failed |= !json_exists(value);
    return value;
}

#define RPC_START "{\"jsonrpc\":\"2.0\","

void rpc_request(struct buf *out, const char *method, const char *purpose, const char *nonce)
{
    buf_printf(out, RPC_START "\"id\":\"%s%s%s\",\"method\":\"%s\",\"params\":{", purpose,
               *nonce ? "-" : "", nonce, method);
}

void rpc_notification(struct buf *out, const char *method)
{
    buf_printf(out, RPC_START "\"method\":\"%s\",\"params\":{", method);
}

void rpc_result(struct buf *out, const char *wire_id)
{
    buf_printf(out, RPC_START "\"id\":%s,\"result\":{", wire_id);
}

void line_end(struct buf *out)
{
    buf_add_text(out, "}}\n");
}

void rpc_refuse(struct buf *out, const char *wire_id)
{
    buf_printf(out, RPC_START "\"id\":%s,\"error\":{", wire_id);
    json_put_i64(out, "code", -32601);
    json_put_text(out, "message", "Gangway does not serve this method");
    line_end(out);
}

void rpc_note_refusal(struct conversation *talk, struct json error)
{
    const char *details = json_text(json_get(json_get(error, "data"), "details"));
    buf_clear(&talk->refusal);
    buf_printf(&talk->refusal, "%.400s%s%.400s", json_text_or(json_get(error, "message"), "error"),
               details ? ": " : "", details ? details : "");
}
