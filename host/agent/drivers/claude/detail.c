/* The files, edits and plans in Claude Code's calls, and how full its context is. */
#include "host/agent/decode/detail.h"

#include <inttypes.h>
#include <string.h>

#include "host/agent/drivers/claude/claude.h"
#include "host/agent/drivers/shared/claude.h"

const char *claude_locate_call(struct conversation *talk, struct json input)
{
    const char *path = json_text(json_get(input, "file_path"));
    const char *new_text = json_text(json_get(input, "new_string"));
    buf_clear(&talk->locations);
    gather_location(talk,
                    (struct location){
                        .path = path ? path : json_text(json_get(input, "notebook_path")),
                        .line = json_u64_or(json_get(input, "offset"), 0),
                        .old_text = json_text(json_get(input, "old_string")),
                        .new_text = new_text ? new_text : json_text(json_get(input, "content")),
                    });
    return gathered_locations(talk);
}

/* Only the outcome tells what a file held before, and where in it an edit fell. */
static void locate_edit(struct conversation *talk, struct json outcome)
{
    struct buf diff = {0};
    JSON_EACH (hunk, json_get(outcome, "structuredPatch")) {
        buf_printf(&diff, "@@ +%" PRIu64 "\n", json_u64_or(json_get(hunk, "newStart"), 0));
        JSON_EACH (line, json_get(hunk, "lines"))
            buf_printf(&diff, "%s\n", json_text_or(line, " "));
    }
    if (diff.len)
        gather_hunks(talk, json_text(json_get(outcome, "filePath")), buf_text(&diff));
    talk->out_of_memory |= diff.failed;
    buf_free(&diff);
}

static void read_task(struct conversation *talk, const gw_event *call, struct json outcome)
{
    const char *new_id = json_text(json_get(json_get(outcome, "task"), "id"));
    if (!new_id && !json_is_true(json_get(outcome, "success")))
        return;
    struct json_doc doc = {0};
    struct json input = json_parse(&doc, call->json, strlen(call->json), JSON_DEPTH_MAX);
    begin_plan(talk, true);
    gather_step(talk, json_text_or(json_get(outcome, "taskId"), new_id),
                json_text(json_get(input, "subject")),
                new_id ? "pending" : json_text(json_get(input, "status")));
    report_plan(talk, call->parent_id);
    json_doc_free(&doc);
}

void claude_read_detail(struct conversation *talk, const gw_event *call, struct json outcome)
{
    buf_clear(&talk->locations);
    if (!call || json_type(outcome) != JSON_OBJECT)
        return;
    if (strcmp(call->name, "TodoWrite") == 0)
        report_whole_plan(talk, json_get(outcome, "newTodos"), "content", call->parent_id);
    else if (strcmp(call->name, "TaskCreate") == 0 || strcmp(call->name, "TaskUpdate") == 0)
        read_task(talk, call, outcome);
    else if (strcmp(call->kind, "edit") == 0)
        locate_edit(talk, outcome);
}

/* The account by model has those of subagents too, and its names may end in a size, as "[1m]". */
bool claude_read_result_and_context(struct conversation *talk, struct json line)
{
    struct turn_state *turn = &talk->turn;
    JSON_EACH_MEMBER (name, json_get(line, "modelUsage")) {
        if (!turn->context_size || starts_with(json_text(name), turn->model))
            turn->context_size = json_u64_or(json_get(json_next(name), "contextWindow"), 0);
    }
    return claude_read_result(talk, line);
}
