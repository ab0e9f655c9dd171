/* What each of Codex's notifications means. */
#include <string.h>

#include "host/agent/decode/detail.h"
#include "host/agent/drivers/codex/codex.h"

static bool read_resolved(struct conversation *talk, struct json params)
{
    struct cli_request *request = find_wire_request(talk, json_get(params, "requestId"));
    settle_request(talk, request, GW_APPROVAL_WITHDRAWN);
    return true;
}

static bool read_plan(struct conversation *talk, struct json params)
{
    if (codex_is_current(talk, params))
        report_whole_plan(talk, json_get(params, "plan"), "step", codex_parent_id(talk, params));
    return true;
}

/* Each subagent starts the same servers again. */
static bool read_mcp_status(struct conversation *talk, struct json params)
{
    if (json_is(json_get(params, "status"), "failed") && codex_is_own_thread(talk, params))
        warn_of_mcp_server(talk, json_text_or(json_get(params, "name"), "?"),
                           json_text(json_get(params, "error")));
    return true;
}

/* A turn whose hook has kept the model from its work is said to have completed. */
static bool ends_the_work(struct json run)
{
    static const char *const events[] = {"sessionStart",     "userPromptSubmit", "preModelRequest",
                                         "postModelRequest", "preCompact",       "postCompact"};
    struct json status = json_get(run, "status");
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (json_is(json_get(run, "eventName"), events[i]))
            return json_is(status, "blocked") || json_is(status, "stopped");
    }
    return false;
}

static bool read_hook(struct conversation *talk, struct json params)
{
    struct json run = json_get(params, "run");
    const char *name = json_text_or(json_get(run, "eventName"), "?");
    const gw_event warning = {
        .kind = "hook", .name = name, .parent_id = codex_parent_id(talk, params)};
    JSON_EACH (entry, json_get(run, "entries")) {
        if (!json_is(json_get(entry, "kind"), "context"))
            report_warning(talk, warning, "the hook %s: %s", name,
                           json_text_or(json_get(entry, "text"), ""));
    }
    if (ends_the_work(run) && codex_is_own_thread(talk, params))
        note_failure(talk, "the hook %s stopped the turn before the model had finished", name);
    return true;
}

static bool read_rerouted(struct conversation *talk, struct json params)
{
    const char *model = json_text_or(json_get(params, "toModel"), "another model");
    report_warning(talk, (gw_event){.kind = "model", .name = model}, "%s takes over from %s", model,
                   json_text_or(json_get(params, "fromModel"), "the model"));
    return true;
}

/* Bubblewrap is for Codex's own sandbox, which we turn off. */
static bool read_config_warning(struct conversation *talk, struct json params)
{
    const char *summary = json_text_or(json_get(params, "summary"), "");
    if (!strstr(summary, "bubblewrap"))
        report_warning(talk, (gw_event){.kind = "other"}, "%s %s", summary,
                       json_text_or(json_get(params, "details"), ""));
    return true;
}

static const struct meaning meanings[] = {
    {"item/agentMessage/delta", .read = codex_read_text},
    {"item/reasoning/summaryTextDelta", .read = codex_read_reasoning},
    {"item/reasoning/textDelta", .read = codex_read_reasoning},
    {"item/started", .read = codex_read_item_started},
    {"item/completed", .read = codex_read_item_completed},
    {"error", .read = codex_read_error},
    {"thread/tokenUsage/updated", .read = codex_read_usage},
    {"turn/started", .read = codex_read_turn_started},
    {"turn/completed", .read = codex_read_turn_completed},
    {"thread/status/changed", .read = codex_read_thread_status},
    {"turn/plan/updated", .read = read_plan},
    {"serverRequest/resolved", .read = read_resolved},

    /* What the user should know. */
    {"mcpServer/startupStatus/updated", .read = read_mcp_status},
    {"hook/completed", .read = read_hook},
    {"model/rerouted", .read = read_rerouted},
    {"configWarning", .read = read_config_warning},
    {"warning", .warning = "other", .member = "message"},
    {"guardianWarning", .warning = "other", .member = "message"},
    {"deprecationNotice", .warning = "other", .member = "summary"},

    /* An item, an error or the turn's end tells the same. */
    {.type = "item/commandExecution/outputDelta"},
    {.type = "item/commandExecution/terminalInteraction"},
    {.type = "item/fileChange/outputDelta"},
    {.type = "item/fileChange/patchUpdated"},
    {.type = "item/mcpToolCall/progress"},
    {.type = "item/plan/delta"},
    {.type = "item/reasoning/summaryPartAdded"},
    {.type = "thread/compacted"},
    {.type = "thread/started"},
    {.type = "thread/closed"},
    {.type = "turn/diff/updated"},
    {.type = "account/rateLimits/updated"},
    {.type = "modelProvider/authRecoveryStarted"},
    {.type = "modelProvider/authRecoveryCompleted"},

    /* Progress, and the state of Codex's own interface. */
    {.type = "hook/started"},
    {.type = "turn/moderationMetadata"},
    {.type = "model/safetyBuffering/updated"},
    {.type = "model/verification"},
    {.type = "skills/changed"},
    {.type = "account/updated"},
    {.type = "app/list/updated"},
    {.type = "project/changed"},
    {.type = "remoteControl/status/changed"},
    {.type = "thread/attachment/updated"},
    {.type = "thread/environment/connected"},
    {.type = "thread/environment/disconnected"},
    {.type = "thread/name/updated"},
    {.type = "thread/prediction/updated"},
    {.type = "thread/project/updated"},
    {.type = "thread/queue/changed"},
    {.type = "thread/readState/changed"},
    {.type = "thread/section/changed"},
    {.type = "thread/settings/updated"},

    /* Of requests and features that we do not use. */
    {.type = "account/gatewayOAuth/changed"},
    {.type = "account/login/completed"},
    {.type = "autoApprovalReview/strictReviewRequired"},
    {.type = "command/exec/outputDelta"},
    {.type = "externalAgentConfig/import/completed"},
    {.type = "externalAgentConfig/import/progress"},
    {.type = "fs/changed"},
    {.type = "fuzzyFileSearch/sessionCompleted"},
    {.type = "fuzzyFileSearch/sessionUpdated"},
    {.type = "item/autoApprovalReview/completed"},
    {.type = "item/autoApprovalReview/started"},
    {.type = "mcpServer/event/stream/notification"},
    {.type = "mcpServer/oauthLogin/completed"},
    {.type = "process/exited"},
    {.type = "process/outputDelta"},
    {.type = "thread/archived"},
    {.type = "thread/deleted"},
    {.type = "thread/goal/cleared"},
    {.type = "thread/goal/updated"},
    {.type = "thread/realtime/closed"},
    {.type = "thread/realtime/error"},
    {.type = "thread/realtime/item/completed"},
    {.type = "thread/realtime/item/started"},
    {.type = "thread/realtime/item/transcript/delta"},
    {.type = "thread/realtime/itemAdded"},
    {.type = "thread/realtime/outputAudio/delta"},
    {.type = "thread/realtime/sdp"},
    {.type = "thread/realtime/started"},
    {.type = "thread/realtime/transcript/delta"},
    {.type = "thread/realtime/transcript/done"},
    {.type = "thread/reverted"},
    {.type = "thread/sample/textDelta"},
    {.type = "thread/search/partial"},
    {.type = "thread/unarchived"},
    {.type = "windows/worldWritableWarning"},
    {.type = "windowsSandbox/setupCompleted"},
};

bool codex_read_notification(struct conversation *talk, const char *method, struct json params)
{
    return read_by_table(talk, meanings, COUNT_OF(meanings), method, params);
}
