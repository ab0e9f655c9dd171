/* Codex's app-server protocol: what its lines, and ours, mean. */
#include <string.h>

#include "host/agent/drivers/codex/codex.h"

/* A request for a file change names only its item, which holds the diff. */
static gw_event describe_approval(struct conversation *talk, struct json params, bool for_edit)
{
    const char *item = json_text(json_get(params, "itemId"));
    const char *command = json_text(json_get(params, "command"));
    const gw_event *call = find_call(talk, item);
    gw_event about = call ? *call
                          : (gw_event){.call_id = item,
                                       .parent_id = codex_parent_id(talk, params),
                                       .name = for_edit ? "apply_patch" : "shell",
                                       .kind = for_edit ? "edit" : "command",
                                       .json = quote_json(talk, params)};
    about.summary = command ? command : about.summary;
    return about;
}

static bool read_request(struct conversation *talk, const char *method, struct json line)
{
    const struct json nothing = {0};
    struct json id = json_get(line, "id"), params = json_get(line, "params");
    bool for_edit = strcmp(method, "item/fileChange/requestApproval") == 0;
    if (for_edit || strcmp(method, "item/commandExecution/requestApproval") == 0) {
        gw_event about = describe_approval(talk, params, for_edit);
        return report_request(talk, REQUEST_APPROVAL, id, about, nothing);
    }
    if (strcmp(method, "item/tool/call") == 0) {
        gw_event call = {.call_id = json_text(json_get(params, "callId")),
                         .parent_id = codex_parent_id(talk, params),
                         .name = json_text(json_get(params, "tool")),
                         .kind = "host",
                         .json = quote_json(talk, json_get(params, "arguments"))};
        return report_request(talk, REQUEST_TOOL, id, call, nothing);
    }
    /* It asks about a call of an MCP tool as if the server had. */
    struct json meta = json_get(params, "_meta"), purpose = json_get(meta, "codex_approval_kind");
    if (strcmp(method, "mcpServer/elicitation/request") == 0 && json_exists(purpose)) {
        gw_event about = {.name = json_text(json_get(params, "serverName")),
                          .parent_id = codex_parent_id(talk, params),
                          .kind = "other",
                          .summary = json_text(json_get(params, "message")),
                          .json = quote_json(talk, json_get(meta, "tool_params"))};
        return report_request(talk, REQUEST_APPROVAL, id, about, purpose);
    }
    /* The rest want a person or a ChatGPT login, or belong to settings that we do not use. */
    refuse_request(talk, id, method);
    return true;
}

static bool read_reply(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "id"), error = json_get(line, "error");
    struct json thread = json_get(json_get(line, "result"), "thread");
    if (talk->turn.active && json_is(id, talk->turn.prompt_id))
        return codex_read_prompt_reply(talk, line);
    if (talk->ready) /* an interrupt is refused if it finds its turn over */
        return !json_exists(error) || starts_with(json_text(id), "interrupt");

    if (json_exists(error) && json_is(id, "resume")) {
        talk->forgotten = true;
        talk->total_tokens = 0;
        report_conversation(talk, NULL);
        talk->step = CODEX_NOT_RESUMED;
    } else if (json_exists(error)) {
        rpc_note_refusal(talk, error);
    } else if (json_is(id, "initialize")) {
        talk->step = CODEX_INITIALIZED;
    } else if (json_exists(thread)) {
        report_conversation(talk, json_text(json_get(thread, "id")));
        tell_witness(talk->witness,
                     (struct fact){FACT_CLI, .version = json_text(json_get(thread, "cliVersion")),
                                   .model = json_text(json_get(json_get(line, "result"), "model")),
                                   .tells_calls = true});
        talk->step = CODEX_OPENED;
        talk->can_steer = true;
        report_ready(talk, codex_driver.name);
    }
    return !json_exists(error);
}

bool codex_read_output(struct conversation *talk, struct json line)
{
    const char *method = json_text(json_get(line, "method"));
    if (talk->wrapping == WRAPPED_TEXT)
        return codex_read_exec_output(talk, line);
    if (!json_is_set(json_get(line, "id")))
        return method && codex_read_notification(talk, method, json_get(line, "params"));
    return method ? read_request(talk, method, line) : read_reply(talk, line);
}

void codex_read_input(struct conversation *talk, struct json line)
{
    struct json id = json_get(line, "id"), method = json_get(line, "method");
    struct json params = json_get(line, "params"), result = json_get(line, "result");
    bool compacts = json_is(method, "thread/compact/start");
    if (compacts || json_is(method, "turn/start")) {
        if (compacts)
            buf_add_text(&talk->text, "/compact");
        gather_text(talk, json_get(params, "input"));
        JSON_EACH (block, json_get(params, "input"))
            gather_image(talk, (struct json){0}, json_get(block, "url"));
        report_prompt(talk, json_text(id));
        talk->turn.awaiting = json_text(id) != NULL;
        if (!talk->schema.len && json_is_set(json_get(params, "outputSchema")))
            json_put_value(&talk->schema, NULL, json_get(params, "outputSchema"));
        talk->out_of_memory |= talk->schema.failed;
    } else if (!json_exists(method)) {
        bool allowed = json_is(json_get(result, "decision"), "accept") ||
                       json_is(json_get(result, "action"), "accept");
        settle_request(talk, find_wire_request(talk, id),
                       allowed ? GW_APPROVAL_ALLOWED : GW_APPROVAL_DENIED);
    }
}
