/* What each of Claude Code's messages of the type "system" means. */
#include "host/agent/drivers/shared/claude.h"

void claude_warn_of_start(struct conversation *talk, struct json init)
{
    JSON_EACH (server, json_get(init, "mcp_servers")) {
        struct json status = json_get(server, "status");
        bool wants_login = json_is(status, "needs-auth");
        if (wants_login || json_is(status, "failed"))
            warn_of_mcp_server(talk, json_text_or(json_get(server, "name"), "?"),
                               wants_login ? "it wants a login" : NULL);
    }
    JSON_EACH (server, json_get(init, "mcp_server_errors")) {
        warn_of_mcp_server(talk, json_text_or(json_get(server, "name"), "?"),
                           json_text(json_get(server, "message")));
    }
    JSON_EACH (error, json_get(init, "plugin_errors")) {
        const char *name = json_text_or(json_get(error, "plugin"), "?");
        report_warning(talk, (gw_event){.kind = "other", .name = name}, "the plugin %s: %s", name,
                       json_text_or(json_get(error, "message"), "it did not load"));
    }
}

static bool read_retry(struct conversation *talk, struct json line)
{
    double delay = json_double_or(json_get(line, "retry_delay_ms"), 0);
    report_retry(talk, (gw_event){.text = json_text_or(json_get(line, "error"), "error"),
                                  .status = http_status(json_get(line, "error_status")),
                                  .attempt = json_u64_or(json_get(line, "attempt"), 0),
                                  .delay_ms = delay > 0 && delay < 1e15 ? (uint64_t)delay : 0});
    return true;
}

static bool read_compaction(struct conversation *talk, struct json line)
{
    const char *details = quote_json(talk, json_get(line, "compact_metadata"));
    emit(talk, (gw_event){.type = GW_EVENT_COMPACTION, .json = details});
    return true;
}

/* "info" is what its own interface hides too. */
static bool read_banner(struct conversation *talk, struct json line)
{
    const char *text = json_text_or(json_get(line, "content"), "");
    bool stops = json_is_true(json_get(line, "prevent_continuation"));
    if (stops || !json_is(json_get(line, "level"), "info"))
        report_warning(talk, (gw_event){.kind = stops ? "hook" : "other"}, "%s", text);
    if (stops && !*talk->turn.message_id && !*talk->turn.whole_id)
        note_failure(talk, "a hook kept the prompt from the model");
    return true;
}

static bool read_notification(struct conversation *talk, struct json line)
{
    struct json priority = json_get(line, "priority");
    if (json_is(priority, "high") || json_is(priority, "immediate"))
        report_warning(talk, (gw_event){.kind = "other"}, "%s",
                       json_text_or(json_get(line, "text"), ""));
    return true;
}

static bool read_hook(struct conversation *talk, struct json line)
{
    const char *name = json_text_or(json_get(line, "hook_name"), "?");
    if (json_is(json_get(line, "outcome"), "error"))
        report_warning(talk, (gw_event){.kind = "hook", .name = name}, "the hook %s failed: %s",
                       name, json_text_or(json_get(line, "output"), ""));
    return true;
}

static bool read_fallback(struct conversation *talk, struct json line)
{
    const char *model = json_text_or(json_get(line, "fallback_model"), "another model");
    report_warning(talk, (gw_event){.kind = "model", .name = model}, "%s takes over from %s. %s",
                   model, json_text_or(json_get(line, "original_model"), "the model"),
                   json_text_or(json_get(line, "content"), ""));
    return true;
}

static bool read_lost_writes(struct conversation *talk, struct json line)
{
    (void)line;
    report_warning(talk, (gw_event){.kind = "other"},
                   "the sandbox's disk is full, so part of the conversation was not saved");
    return true;
}

bool claude_read_system(struct conversation *talk, struct json line)
{
    static const struct meaning meanings[] = {
        {"init", .read = claude_read_init},
        {"session_state_changed", .read = claude_read_state},
        {"task_started", .read = claude_read_task_start},
        {"task_progress", .read = claude_read_task_progress},
        {"task_notification", .read = claude_read_task_end},
        {"background_tasks_changed", .read = claude_read_background_tasks},
        {"api_retry", .read = read_retry},
        {"compact_boundary", .read = read_compaction},

        /* What the user should know. */
        {"informational", .read = read_banner},
        {"notification", .read = read_notification},
        {"hook_response", .read = read_hook},
        {"model_fallback", .read = read_fallback},
        {"model_refusal_fallback", .read = read_fallback},
        {"session_writes_lost", .read = read_lost_writes},
        {"status", .warning = "other", .member = "compact_error"},
        {"plugin_install", .warning = "other", .member = "error"},

        /* A result, or that of a tool, tells the same. */
        {.type = "local_command_output"},
        {.type = "model_refusal_no_fallback"},
        {.type = "permission_denied"},

        /* Progress. */
        {.type = "commands_changed"},
        {.type = "hook_progress"},
        {.type = "hook_started"},
        {.type = "memory_recall"},
        {.type = "task_updated"},
        {.type = "thinking_tokens"},

        /* Of features that we do not use. */
        {.type = "control_request_progress"},
        {.type = "elicitation_complete"},
        {.type = "files_persisted"},
        {.type = "mirror_error"},
        {.type = "worker_shutting_down"},
    };
    const char *subtype = json_text(json_get(line, "subtype"));
    return read_by_table(talk, meanings, COUNT_OF(meanings), subtype, line);
}
