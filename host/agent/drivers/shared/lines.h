/* Writing the parts of lines that several protocols have in common, JSON-RPC's among them. Callers
 * own every buffer. */
#ifndef HOST_AGENT_DRIVERS_SHARED_LINES_H
#define HOST_AGENT_DRIVERS_SHARED_LINES_H

#include "host/agent/drivers/driver.h"

/* Writes "name", "description" and "inputSchema" into an open object. */
void put_tool(struct buf *out, const gw_tool *tool);
/* Writes an array's element: {"type": TYPE, "text": TEXT}. */
void put_text_block(struct buf *out, const char *type, const char *text);
/* Each writes the members of a result of the MCP server that has the host tools. `answer` is needed
 * only for a call. */
void put_tool_result(struct buf *out, const struct cli_answer *answer);
void put_mcp_result(struct buf *out, struct json message, const gw_tool *const *tools,
                    const struct cli_answer *answer);
/* Writes the prompt as a string; a compaction becomes the command "/compact". */
void put_prompt_text(struct buf *out, const char *key, const struct prompt *prompt);
/* Writes the image in base64, as a string; with `as_url`, as a "data:" URL. */
void put_image_data(struct buf *out, const char *key, const struct image *image, bool as_url);
/* Parses JSON that the library wrote or has checked. Running out of memory fails `out`. */
struct json parse_own(struct json_doc *doc, const char *text, struct buf *out);

/* Each opens a line and the object "params" or "result" in it; line_end() closes both. Our request
 * ids are strings that say what was asked, with `nonce` (or "") to keep them apart. */
void rpc_request(struct buf *out, const char *method, const char *purpose, const char *nonce);
void rpc_notification(struct buf *out, const char *method);
void rpc_result(struct buf *out, const char *wire_id);
void line_end(struct buf *out);
/* A whole line: "method not found". */
void rpc_refuse(struct buf *out, const char *wire_id);
/* Records an error reply's message as the reason why the handshake failed. */
void rpc_note_refusal(struct conversation *talk, struct json error);

#endif
