/* Lines on the stdin of `gangway agent`: a person's prompts and answers, or a program's commands.
 */
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "host/cli/agent_drive.h"

#define SHOWN_INPUT_MAX 4000

/* ---- From a person ---- */

/* All of a command is shown, since what is left out is what would do the harm. */
void ask_person(struct drive *drive, const gw_event *request)
{
    bool is_command = request->summary && request->kind && strcmp(request->kind, "command") == 0;
    const char *details = is_command ? request->summary : request->json;
    size_t len = strlen(details), shown = is_command ? len : min_u64(len, SHOWN_INPUT_MAX);
    fputs(drive->prompting ? "\n? " : "? ", stderr);
    print_plain(stderr, request->name);
    fputc(' ', stderr);
    print_untrusted(stderr, details, shown);
    if (shown < len)
        fprintf(stderr, " ... and %zu more bytes", len - shown);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed ahead is no answer */
    fputs("\n  Allow it? y, n, or say why not: ", stderr);
    snprintf(drive->asking, sizeof drive->asking, "%s", request->id);
    drive->prompting = false;
}

static bool is_word(const char *line, const char *word)
{
    return strcasecmp(line, word) == 0 || (line[0] && !line[1] && (line[0] | 0x20) == word[0]);
}

static gw_code take_answer(struct drive *drive, const char *line, gw_error *error)
{
    char id[sizeof drive->asking];
    memcpy(id, drive->asking, sizeof id);
    *drive->asking = '\0';
    if (is_word(line, "yes"))
        return gw_agent_allow(drive->agent, id, NULL, error);
    return gw_agent_deny(drive->agent, id, is_word(line, "no") ? NULL : line, error);
}

static gw_code take_prompt(struct drive *drive, const char *line, gw_error *error)
{
    static const char compact[] = "/compact";
    size_t word = strcspn(line, " ");
    drive->prompting = false;
    if (!*line)
        return GW_OK;
    if (strcmp(line, "/exit") == 0) {
        drive->done = true;
        return GW_OK;
    }
    if (word == strlen(compact) && strncmp(line, compact, word) == 0)
        return gw_agent_compact(drive->agent, line + word + (line[word] == ' '), error);
    return gw_agent_prompt(drive->agent, line, error);
}

/* ---- From a program ---- */

static gw_code refuse(gw_error *error, const char *why)
{
    snprintf(error->message, sizeof error->message, "%s", why);
    return error->code = GW_ERR_INVALID;
}

/* A value that is not a string stands for its JSON. NULL if it is missing. */
static const char *as_text(struct json value, struct buf *room)
{
    if (json_text(value) || !json_is_set(value))
        return json_text(value);
    json_put_value(room, NULL, value);
    return buf_text(room);
}

static gw_code obey_prompt(struct drive *drive, struct json command, gw_error *error)
{
    const char *text = json_text(json_get(command, "text"));
    return text ? gw_agent_prompt(drive->agent, text, error)
                : refuse(error, "a prompt needs \"text\": a string with no NUL in it");
}

static gw_code obey_compact(struct drive *drive, struct json command, gw_error *error)
{
    return gw_agent_compact(drive->agent, json_text(json_get(command, "text")), error);
}

static gw_code obey_approve(struct drive *drive, struct json command, gw_error *error)
{
    const char *id = json_text(json_get(command, "id"));
    struct json allow = json_get(command, "allow");
    if (json_type(allow) != JSON_BOOL)
        return refuse(error, "an approval needs \"allow\": true or false");
    if (!json_is_true(allow))
        return gw_agent_deny(drive->agent, id, json_text(json_get(command, "reason")), error);
    struct buf room = {0};
    gw_code code =
        gw_agent_allow(drive->agent, id, as_text(json_get(command, "input"), &room), error);
    buf_free(&room);
    return code;
}

static gw_code obey_tool_result(struct drive *drive, struct json command, gw_error *error)
{
    struct buf room = {0};
    gw_code code = gw_agent_tool_result(drive->agent, json_text(json_get(command, "id")),
                                        as_text(json_get(command, "output"), &room),
                                        json_is_true(json_get(command, "failed")), error);
    buf_free(&room);
    return code;
}

static gw_code obey(struct drive *drive, struct json command, gw_error *error)
{
    struct json type = json_get(command, "type");
    if (json_is(type, "prompt"))
        return obey_prompt(drive, command, error);
    if (json_is(type, "compact"))
        return obey_compact(drive, command, error);
    if (json_is(type, "approve"))
        return obey_approve(drive, command, error);
    if (json_is(type, "tool_result"))
        return obey_tool_result(drive, command, error);
    if (json_is(type, "interrupt"))
        return gw_agent_interrupt(drive->agent, error);
    if (json_is(type, "start"))
        return gw_agent_start(drive->agent, GW_FOREVER, error);
    if (json_is(type, "stop"))
        return gw_agent_stop(drive->agent, error);
    if (json_is(type, "status"))
        return GW_OK;
    if (!json_is(type, "detach"))
        return refuse(error,
                      "a command is a JSON object whose \"type\" is prompt, compact, approve, "
                      "tool_result, interrupt, start, stop, status or detach");
    drive->done = drive->left_running = true;
    drive->code = 0;
    return GW_OK;
}

static void put_status(struct buf *out, const gw_agent_status *status)
{
    static const char *const states[] = {"stopped", "starting", "idle", "working"};
    json_put_text(out, "session", status->session);
    json_put_text(out, "agent", status->agent);
    json_put_text(out, "conversation", status->conversation);
    json_put_text(out, "state", states[status->state]);
    json_put_u64(out, "turn", status->turn);
    json_put_bool(out, "behind", status->behind);
    json_open_array(out, "pending");
    for (const gw_event *const *request = status->requests; *request; request++)
        json_put_text(out, NULL, (*request)->id);
    json_close_array(out);
}

/* A failure always gets a reply; a success only if the command has a "ref", or asks for one. */
static void take_command(struct drive *drive, const char *line, size_t len)
{
    gw_error error;
    struct json_doc doc = {0};
    struct json command = json_parse(&doc, line, len, JSON_DEPTH_MAX);
    struct json ref = json_get(command, "ref");
    gw_code code = obey(drive, command, &error);

    struct buf reply = {0};
    json_open_object(&reply, NULL);
    json_put_text(&reply, "type", code == GW_OK ? "done" : "error");
    json_put_value(&reply, "ref", ref);
    if (code == GW_OK) {
        put_status(&reply, gw_agent_describe(drive->agent));
    } else {
        json_put_text(&reply, "code", gw_code_name(code));
        json_put_text(&reply, "error", error.message);
        drive->code = EXIT_GANGWAY;
    }
    json_close_object(&reply);
    bool wanted = code != GW_OK || json_exists(ref) || json_is(json_get(command, "type"), "status");
    if (wanted && !print_json_line(&reply)) {
        drive->done = true;
        drive->code = EXIT_GANGWAY;
    }
    buf_free(&reply);
    json_doc_free(&doc);
}

void take_line(struct drive *drive, char *line, size_t len)
{
    while (len && strchr(" \t\r", line[len - 1]))
        line[--len] = '\0';
    if (drive->input == INPUT_JSON) {
        if (len)
            take_command(drive, line, len);
        return;
    }
    gw_error error;
    gw_code code = *drive->asking                       ? take_answer(drive, line, &error)
                   : drive->input == INPUT_CONVERSATION ? take_prompt(drive, line, &error)
                                                        : GW_OK;
    if (code != GW_OK && code != GW_ERR_CANCELLED)
        cli_say("%s", error.message);
}
