#include "host/cli/agent/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/cli/files/files.h"

#define BRIEF_WIDTH   160
#define RESULT_LINES  3
#define FILE_LINES    20
#define PROCESS_LINES 12

#define BOLD   "\033[1m"
#define DIM    "\033[2m"
#define RED    "\033[31m"
#define YELLOW "\033[33m"
#define PLAIN  "\033[0m"

/* ---- Pieces ---- */

static void tint(FILE *file, const char *colour)
{
    if (wants_colour(file))
        fputs(colour, file);
}

static void end_line(FILE *file)
{
    tint(file, PLAIN);
    fputc('\n', file);
}

void print_plain(FILE *file, const char *text)
{
    if (text)
        print_untrusted(file, text, strlen(text));
}

void print_brief(FILE *file, const char *text)
{
    size_t whole = strcspn(text, "\n"), len = min_u64(whole, BRIEF_WIDTH);
    while (len && ((unsigned char)text[len] & 0xC0) == 0x80)
        len--;
    print_untrusted(file, text, len);
    if (len < whole)
        fputs("...", file);
}

void print_call(FILE *file, const gw_event *call)
{
    const char *about = call->summary ? call->summary : call->json;
    print_brief(file, call->name);
    if (!about || strcmp(about, "{}") == 0)
        return;
    fputs(": ", file);
    print_brief(file, about);
    const char *rest = strchr(about, '\n');
    if (rest && rest[1])
        fputs(" ...", file);
}

static void print_result(FILE *file, const gw_event *result)
{
    const char *line = result->text, *end = line + result->text_len;
    size_t count = 0;
    for (; line < end; count++) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        if (count < RESULT_LINES) {
            tint(file, result->failed ? RED : DIM);
            fputs(count == 0 && result->failed ? "  ! " : "    ", file);
            print_brief(file, line);
            end_line(file);
        }
        line = newline ? newline + 1 : end;
    }
    if (count > RESULT_LINES) {
        tint(file, DIM);
        fprintf(file, "    ... and %zu more lines", count - RESULT_LINES);
        end_line(file);
    }
}

void print_usage(FILE *file, const gw_usage *usage)
{
    uint64_t cached = usage->cache_read_tokens;
    fprintf(file, "%" PRIu64 " tokens in",
            usage->input_tokens + usage->cache_write_tokens + cached);
    if (cached)
        fprintf(file, " (%" PRIu64 " cached)", cached);
    fprintf(file, ", %" PRIu64 " out", usage->output_tokens);
    if (usage->cost_usd >= 0)
        fprintf(file, ", $%.4f", usage->cost_usd);
}

static void print_processes(FILE *file, struct json stall)
{
    size_t count = 0;
    JSON_EACH (process, json_get(stall, "processes")) {
        if (count++ == PROCESS_LINES)
            break;
        fprintf(file, "    %7" PRIu64 " ", json_u64_or(json_get(process, "pid"), 0));
        print_brief(file, json_text_or(json_get(process, "command"), "?"));
        fputc('\n', file);
    }
}

static void print_details(FILE *file, const gw_event *event)
{
    if (!event->json)
        return;
    struct json_doc doc = {0};
    struct json details = json_parse(&doc, event->json, strlen(event->json), JSON_DEPTH_MAX);
    if (event->type == GW_EVENT_FILES)
        print_changes(file, details, FILE_LINES);
    else
        print_processes(file, details);
    json_doc_free(&doc);
}

/* A line in brackets, from Gangway rather than the agent. */
static void print_notice(FILE *file, const char *colour, const char *ours, const char *theirs)
{
    tint(file, colour);
    fprintf(file, "[%s", ours);
    print_brief(file, theirs ? theirs : "");
    fputc(']', file);
    end_line(file);
}

static void print_retry(FILE *file, const gw_event *retry)
{
    char lead[80];
    int len = snprintf(lead, sizeof lead, "retry %" PRIu64, retry->attempt);
    if (retry->status)
        snprintf(lead + len, sizeof lead - (size_t)len, " after HTTP %d: ", retry->status);
    else
        snprintf(lead + len, sizeof lead - (size_t)len, ": ");
    print_notice(file, YELLOW, lead, retry->text);
}

/* ---- Streams ---- */

void agent_view_break(struct agent_view *view)
{
    if (view->open_line) {
        fputc('\n', view->open_line);
        fflush(view->open_line);
    }
    view->open_line = NULL;
}

/* Then streamed text can stand for the answer, which would otherwise appear twice. */
static bool outputs_are_one(void)
{
    struct stat out, err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static void stream(struct agent_view *view, FILE *file, const gw_event *delta)
{
    if (view->streaming != delta->type)
        agent_view_break(view);
    view->streaming = delta->type;
    if (delta->type == GW_EVENT_REASONING)
        tint(file, DIM);
    print_untrusted(file, delta->text, delta->text_len);
    if (delta->type == GW_EVENT_REASONING)
        tint(file, PLAIN);
    view->open_line = delta->text_len && delta->text[delta->text_len - 1] == '\n' ? NULL : file;
    view->answer_shown |= delta->type == GW_EVENT_TEXT;
}

static void print_ending(struct agent_view *view, FILE *file, const gw_event *end)
{
    bool is_there = view->answer_shown && (file == stdout || outputs_are_one());
    if (!end->failed && !is_there && end->text_len) {
        print_untrusted(stdout, end->text, end->text_len);
        if (end->text[end->text_len - 1] != '\n')
            fputc('\n', stdout);
        if (fflush(stdout) != 0 || ferror(stdout))
            (void)stdout_failure(); /* while errno still says why */
    }
    if (end->failed) {
        tint(file, RED);
        fputs(file == stderr ? "gangway: " : "", file);
        print_plain(file, end->error);
        end_line(file);
    }
    if (view->style == VIEW_ANSWER)
        return;
    tint(file, DIM);
    fprintf(file, "[turn %" PRIu64 ": ", end->turn);
    print_usage(file, end->usage);
    fputc(']', file);
    end_line(file);
}

static bool is_shown(const struct agent_view *view, const gw_event *event)
{
    bool whole_story = view->style == VIEW_TRANSCRIPT;
    if (view->style == VIEW_ANSWER)
        return event->type == GW_EVENT_TURN_END || event->type == GW_EVENT_WARNING;
    switch (event->type) {
    case GW_EVENT_TEXT:
    case GW_EVENT_REASONING:
        return !event->parent_id;
    case GW_EVENT_TURN_START:
        return whole_story || !event->text;
    case GW_EVENT_STEER:
    case GW_EVENT_APPROVAL_REQUEST:
    case GW_EVENT_EXIT:
        return whole_story;
    case GW_EVENT_APPROVAL_OUTCOME:
        return whole_story || event->outcome != GW_APPROVAL_ALLOWED;
    case GW_EVENT_RAW:
        return view->verbose;
    case GW_EVENT_TOOL_CALL:
    case GW_EVENT_TOOL_RESULT:
    case GW_EVENT_FILES:
    case GW_EVENT_RETRY:
    case GW_EVENT_COMPACTION:
    case GW_EVENT_STALL:
    case GW_EVENT_WARNING:
    case GW_EVENT_TURN_END:
    case GW_EVENT_GAP:
        return true;
    default:
        return false;
    }
}

static void print_images(FILE *file, const char *list)
{
    struct json_doc doc = {0};
    size_t count = json_count(json_parse(&doc, list, strlen(list), JSON_DEPTH_MAX));
    fprintf(file, " [%zu image%s]", count, count == 1 ? "" : "s");
    json_doc_free(&doc);
}

static void print_event(struct agent_view *view, FILE *file, const gw_event *event)
{
    switch (event->type) {
    case GW_EVENT_TURN_START:
    case GW_EVENT_STEER:
        tint(file, BOLD);
        fputs(event->text ? "> " : "[the agent goes on by itself]", file);
        print_plain(file, event->text);
        if (event->json)
            print_images(file, event->json);
        end_line(file);
        break;
    case GW_EVENT_TOOL_CALL:
        tint(file, BOLD);
        fputs(event->parent_id ? "  * " : "* ", file);
        print_call(file, event);
        end_line(file);
        break;
    case GW_EVENT_TOOL_RESULT:
        print_result(file, event);
        break;
    case GW_EVENT_APPROVAL_REQUEST:
        print_notice(file, YELLOW, "asks for approval: ", event->id);
        break;
    case GW_EVENT_APPROVAL_OUTCOME:
        print_notice(file, DIM, gw_outcome_name(event->outcome), NULL);
        break;
    case GW_EVENT_RETRY:
        print_retry(file, event);
        break;
    case GW_EVENT_COMPACTION:
        print_notice(file, DIM, "the history was compacted", NULL);
        break;
    case GW_EVENT_STALL:
        print_notice(file, YELLOW, "", event->text);
        print_details(file, event);
        break;
    case GW_EVENT_WARNING:
        tint(file, YELLOW);
        fputs(file == stderr ? "gangway: warning: " : "warning: ", file);
        print_plain(file, event->text);
        end_line(file);
        break;
    case GW_EVENT_FILES:
        print_details(file, event);
        break;
    case GW_EVENT_TURN_END:
        print_ending(view, file, event);
        break;
    case GW_EVENT_EXIT:
        print_notice(file, DIM, "the CLI has ended: ", event->text);
        break;
    case GW_EVENT_GAP:
        print_notice(file, YELLOW, "part of the journal is no longer kept", NULL);
        break;
    default:
        print_notice(file, DIM, "raw: ", event->text);
        break;
    }
}

static bool print_json(const gw_event *event)
{
    char *json = gw_event_json(event);
    struct buf line = {.failed = !json};
    buf_add_text(&line, json ? json : "");
    bool printed = print_json_line(&line);
    buf_free(&line);
    free(json);
    return printed;
}

bool agent_view_show(struct agent_view *view, const gw_event *event)
{
    if (view->style == VIEW_JSON)
        return print_json(event);
    FILE *file = view->style == VIEW_TRANSCRIPT ? stdout : stderr;
    if (event->type == GW_EVENT_TURN_START || event->type == GW_EVENT_TOOL_CALL)
        view->answer_shown = false;
    if (!is_shown(view, event))
        return true;
    if (event->type == GW_EVENT_TEXT || event->type == GW_EVENT_REASONING) {
        stream(view, file, event);
    } else {
        agent_view_break(view);
        print_event(view, file, event);
    }
    fflush(file);
    return !ferror(stdout);
}
