#include "host/agent/drivers/shared/lines.h"

#include <string.h>

#include "protocol/base/encoding.h"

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

void put_tool_result(struct buf *out, const struct cli_answer *answer)
{
    json_open_array(out, "content");
    put_text_block(out, "text", answer->text);
    json_close_array(out);
    json_put_bool(out, "isError", !answer->yes);
}

void put_mcp_result(struct buf *out, struct json message, const gw_tool *const *tools,
                    const struct cli_answer *answer)
{
    struct json method = json_get(message, "method");
    if (json_is(method, "initialize")) {
        static const char server[] =
            "\"capabilities\":{\"tools\":{}},"
            "\"serverInfo\":{\"name\":\"gangway\",\"version\":\"" GW_VERSION "\"}";
        struct json version = json_get(json_get(message, "params"), "protocolVersion");
        json_put_value(out, "protocolVersion", version);
        json_put_source(out, NULL, server, strlen(server));
    } else if (json_is(method, "tools/list")) {
        json_open_array(out, "tools");
        for (const gw_tool *const *tool = tools; tool && *tool; tool++) {
            json_open_object(out, NULL);
            put_tool(out, *tool);
            json_close_object(out);
        }
        json_close_array(out);
    } else if (json_is(method, "tools/call")) {
        put_tool_result(out, answer);
    }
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

void put_image_data(struct buf *out, const char *key, const struct image *image, bool as_url)
{
    struct buf text = {0};
    if (as_url)
        buf_printf(&text, "data:%s;base64,", image->media_type);
    out->failed |= !base64_encode(&text, image->content.data, image->content.len);
    json_put_string(out, key, buf_text(&text), text.len);
    buf_free(&text);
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
