/* The drivers, as pure functions from a journal to events.
 *
 * A transcript has one record on each line, after a mark: "S" spawned, ">" stdin, "<" stdout,
 * "!" stderr, "#" a note, "X" exited. Those in tests/fixtures/transcripts were recorded from the
 * real programs by record.mjs there, and are samples of version 1 of a session's meta and notes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/session/decoder.h"

#define WHOLE SIZE_MAX

struct reading {
    gw_decoder *decoder;
    uint64_t offset;
    struct buf story; /* a few words for each event, with runs of deltas as one */
    struct buf json;  /* each event in full, but for its place */
    gw_event_type last;
};

static void tell(struct reading *reading, const gw_event *event)
{
    gw_event placeless = *event;
    placeless.offset = 0;
    if (event->type >= GW_EVENT_APPROVAL_REQUEST && event->type <= GW_EVENT_TOOL_REQUEST)
        placeless.id = NULL;
    char *json = gw_event_json(&placeless);
    struct json_doc doc = {0};
    assert_true(json_exists(json_parse(&doc, json, strlen(json), JSON_DEPTH_MAX + 1)));
    buf_printf(&reading->json, "%s\n", json);
    json_doc_free(&doc);
    free(json);

    bool is_delta = event->type == GW_EVENT_TEXT || event->type == GW_EVENT_REASONING;
    if (event->type == GW_EVENT_RAW || event->type == GW_EVENT_TOOL_INPUT ||
        (is_delta && event->type == reading->last))
        return;
    reading->last = event->type;
    struct buf *story = &reading->story;
    buf_printf(story, "%s%s", story->len ? " " : "", gw_event_type_name(event->type));
    if (event->type == GW_EVENT_TOOL_CALL)
        buf_printf(story, ":%s", event->kind);
    if (event->type == GW_EVENT_TOOL_RESULT && event->failed)
        buf_add_text(story, ":failed");
    if (event->outcome)
        buf_printf(story, ":%s", gw_outcome_name(event->outcome));
    if (event->usage)
        buf_printf(story, ":%d", (int)usage_tokens(event->usage));
}

static void feed(struct reading *reading, gw_record_type type, const char *data, size_t len)
{
    /* An exact copy, so that the sanitizer sees any read past it. */
    char *copy = malloc(len + 1);
    memcpy(copy, data, len);
    copy[len] = '\0';
    const gw_record record = {.type = type,
                              .offset = reading->offset,
                              .next = reading->offset + 20 + len,
                              .data = copy,
                              .len = len};
    reading->offset = record.next;
    gw_decoder_feed(reading->decoder, &record);
    const gw_event *event;
    gw_code code;
    while ((code = gw_decoder_next(reading->decoder, &event, NULL)) == GW_OK)
        tell(reading, event);
    assert_int_equal(code, GW_AGAIN);
    free(copy);
}

static void feed_transcript(struct reading *reading, const char *text, size_t piece)
{
    static const char marks[] = "S><!#X";
    static const gw_record_type types[] = {GW_RECORD_SPAWNED, GW_RECORD_STDIN, GW_RECORD_STDOUT,
                                           GW_RECORD_STDERR,  GW_RECORD_NOTE,  GW_RECORD_EXITED};
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        gw_record_type type = types[strchr(marks, *text) - marks];
        const char *data = text + 2;
        if (!strchr("><!", *text)) {
            feed(reading, type, data, (size_t)(end - data));
            continue;
        }
        for (size_t len; data <= end; data += len) {
            len = min_u64(piece, (size_t)(end - data) + 1);
            feed(reading, type, data, len);
        }
    }
}

static struct reading begin(const char *agent)
{
    struct reading reading = {0};
    assert_int_equal(gw_decoder_new(&reading.decoder, NULL), GW_OK);
    char meta[200];
    snprintf(meta, sizeof meta,
             "{\"agent_format\":1,\"session\":\"s\",\"agent\":\"%s\","
             "\"state\":{\"conversation\":\"T\",\"ready\":true}}",
             agent);
    gw_decoder_begin(reading.decoder, "s.1", meta);
    return reading;
}

static void end(struct reading *reading)
{
    gw_decoder_free(reading->decoder);
    buf_free(&reading->story);
    buf_free(&reading->json);
}

/* The transcript may use ' for ". */
static struct reading read_quoted(const char *agent, const char *transcript)
{
    char *text = strdup(transcript);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct reading reading = begin(agent);
    feed_transcript(&reading, text, WHOLE);
    free(text);
    return reading;
}

static void expect(const char *agent, const char *transcript, const char *story, const char *detail)
{
    struct reading reading = read_quoted(agent, transcript);
    assert_string_equal(buf_text(&reading.story), story);
    if (!strstr(buf_text(&reading.json), detail))
        fail_msg("no %s in\n%s", detail, buf_text(&reading.json));
    end(&reading);
}

/* ---- Recorded ---- */

static char *load(const char *agent)
{
    char path[100], chunk[4096];
    snprintf(path, sizeof path, "tests/fixtures/transcripts/%s.txt", agent);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    struct buf text = {0};
    for (size_t len; (len = fread(chunk, 1, sizeof chunk, file));)
        buf_add(&text, chunk, len);
    fclose(file);
    return buf_take(&text);
}

static const char *const agents[] = {"claude", "codex", "acp"};

static void three_programs_tell_one_story(void **state)
{
    (void)state;
    static const char story[] =
        "ready turn_start "
        "tool_call:edit approval_request approval_outcome:allowed tool_result "
        "tool_call:command approval_request approval_outcome:denied tool_result:failed "
        "text turn_end:completed:360 files "
        "turn_start retry text turn_end:completed:120 "
        "turn_start reasoning text turn_end:completed:120 "
        "turn_start tool_call:command approval_request "
        "approval_outcome:withdrawn tool_result:failed:abandoned turn_end:crashed:";
    for (size_t i = 0; i < COUNT_OF(agents); i++) {
        char *text = load(agents[i]);
        struct reading reading = begin("none");
        feed_transcript(&reading, text, WHOLE);
        const char *told = buf_text(&reading.story);
        if (strncmp(told, story, strlen(story)) != 0)
            fail_msg("%s told: %s", agents[i], told);
        assert_non_null(strstr(told, " exit ready turn_start text turn_end:completed:120"));
        assert_non_null(strstr(buf_text(&reading.json), "Earlier prompts: [\\\"fizzbuzz"));
        assert_int_equal(gw_decoder_describe(reading.decoder)->turn, 5);
        end(&reading);
        free(text);
    }
}

static void records_may_be_cut_anywhere(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(agents); i++) {
        char *text = load(agents[i]);
        struct reading whole = begin("none"), bytes = begin("none");
        feed_transcript(&whole, text, WHOLE);
        feed_transcript(&bytes, text, 1);
        assert_string_equal(buf_text(&whole.json), buf_text(&bytes.json));
        end(&whole);
        end(&bytes);
        free(text);
    }
}

/* A changed letter drops a member or changes a value, and leaves the JSON whole. */
static void damaged_transcripts_do_no_harm(void **state)
{
    (void)state;
    uint32_t seed = 1;
    for (size_t round = 0; round < 60; round++) {
        char *text = load(agents[round % COUNT_OF(agents)]);
        for (char *c = strchr(text, '\n'); *c; c++) {
            seed = seed * 1664525 + 1013904223;
            if (*c >= 'a' && *c <= 'z' && (seed >> 16) % 150 == 0)
                *c = 'z';
        }
        struct reading reading = begin("none");
        feed_transcript(&reading, text, WHOLE);
        assert_true(reading.json.len > 0);
        end(&reading);
        free(text);
    }
}

/* ---- Races that cannot be staged ---- */

#define CLAUDE_PROMPT(id) "> {'type':'user','uuid':'" id "','message':{'content':'go'}}\n"
#define CLAUDE_INIT       "< {'type':'system','subtype':'init'}\n"
#define CLAUDE_RESULT(more)                                                                        \
    "< {'usage':{'input_tokens':10},'type':'result','subtype':'success'," more "}\n"

static void claude_keeps_a_late_prompt_in_its_turn(void **state)
{
    (void)state;
    expect("claude",
           CLAUDE_PROMPT("a") CLAUDE_INIT CLAUDE_PROMPT("b")
               CLAUDE_RESULT("'result':'one','user_message_uuids':['a']")
                   CLAUDE_INIT CLAUDE_RESULT("'result':'two','user_message_uuids':['b']"),
           "turn_start steer turn_end:completed:20", "\"text\":\"two\"");
}

static void claude_may_begin_a_turn_unasked(void **state)
{
    (void)state;
#define UNASKED CLAUDE_INIT CLAUDE_RESULT("'origin':{'kind':'task-notification'}")
    expect("claude", UNASKED, "turn_start turn_end:completed:10", "\"time_us\":0}");
    expect("claude", CLAUDE_PROMPT("a") UNASKED, "turn_start", "\"text\":\"go\"");
}

#define CLAUDE_CALL                                                                                \
    "< {'type':'assistant','message':{'content':[{'type':'tool_use','id':'t','name':'Bash'}]}}\n"
#define STOCK(cue, added, removed, counts)                                                         \
    "< {'gangway_cue':" cue ",'changes':{'added':[" added "],'removed':[" removed                  \
    "],'counts':{" counts "}}}\n"
#define BY_HAND STOCK("'begin'", "'mine'", "", "'added':1")

static void the_scans_of_a_turn_add_up(void **state)
{
    (void)state;
#define FIRST  STOCK("'step'", "'a','b'", "'c'", "'added':2,'removed':1")
#define SECOND STOCK("'end'", "'c'", "'b'", "'added':1,'removed':1")
#define LATE   STOCK("'end','late':true", "'a'", "", "'added':1")
#define CALLED "turn_start tool_call:command tool_result:failed:abandoned"
    expect("claude", CLAUDE_PROMPT("a") BY_HAND CLAUDE_CALL FIRST SECOND CLAUDE_RESULT("'x':0"),
           CALLED " files turn_end:completed:10",
           "{\"added\":[\"a\"],\"changed\":[\"c\"],\"removed\":[],"
           "\"counts\":{\"added\":1,\"changed\":1,\"removed\":0},\"truncated\":false}");
    expect("claude", CLAUDE_PROMPT("a") BY_HAND CLAUDE_CALL CLAUDE_RESULT("'x':0") LATE,
           CALLED " turn_end:completed:10 files", "\"added\":[\"a\"]");
    expect("claude", CLAUDE_PROMPT("a") BY_HAND FIRST CLAUDE_CALL CLAUDE_RESULT("'x':0") SECOND,
           CALLED " turn_end:completed:10", "");
}

static void a_running_cost_is_split_by_turn(void **state)
{
    (void)state;
    static const char two[] = CLAUDE_PROMPT("a") CLAUDE_RESULT("'total_cost_usd':2")
        CLAUDE_PROMPT("b") CLAUDE_RESULT("'total_cost_usd':2.5") CLAUDE_PROMPT("c")
            CLAUDE_RESULT("'total_cost_usd':0.25");
    static const char story[] = "turn_start turn_end:completed:10 turn_start turn_end:completed:10 "
                                "turn_start turn_end:completed:10";
    expect("claude", two, story, "\"cost_usd\":0.5}");
    expect("claude", two, story, "\"cost_usd\":0.25}");
}

static void an_api_failure_is_no_success(void **state)
{
    (void)state;
    expect("claude",
           CLAUDE_PROMPT("a")
               CLAUDE_RESULT("'is_error':true,'api_error_status':529,'result':'busy'"),
           "turn_start turn_end:failed:10", "\"error\":\"busy\",\"status\":529");
}

static void a_note_says_why_a_turn_was_stopped(void **state)
{
    (void)state;
#define STOP(turn) "# {'data':{'agent_note':'stop','turn':" turn ",'outcome':'timed_out'}}\n"
#define ABORTED    CLAUDE_RESULT("'terminal_reason':'aborted_tools'")
    expect("claude", CLAUDE_PROMPT("a") STOP("1") ABORTED, "turn_start turn_end:timed_out:10",
           "time limit");
    expect("claude", CLAUDE_PROMPT("a") STOP("7") ABORTED, "turn_start turn_end:interrupted:10",
           "");
    expect("claude", CLAUDE_PROMPT("a") STOP("1") CLAUDE_RESULT("'result':''"),
           "turn_start turn_end:completed:10", "");
}

static void a_call_that_is_cut_short_says_so(void **state)
{
    (void)state;
#define REFUSED                                                                                    \
    "< {'type':'user','message':{'content':[{'type':'tool_result','tool_use_id':'t',"              \
    "'is_error':true}]}}\n"
#define SDK_INTERRUPT "> {'type':'control_request','request':{'subtype':'interrupt'}}\n"
#define CUT_SHORT     "turn_start tool_call:command tool_result:failed:interrupted"
    expect("claude", CLAUDE_PROMPT("a") CLAUDE_CALL STOP("1") SDK_INTERRUPT REFUSED ABORTED,
           CUT_SHORT " turn_end:timed_out:10", "");
    expect("claude", CLAUDE_PROMPT("a") CLAUDE_CALL SDK_INTERRUPT REFUSED, CUT_SHORT, "");
    expect("claude", CLAUDE_PROMPT("a") CLAUDE_CALL ABORTED, CUT_SHORT " turn_end:interrupted:10",
           "");
    expect("claude", CLAUDE_PROMPT("a") CLAUDE_CALL REFUSED STOP("1"),
           "turn_start tool_call:command tool_result:failed", "");
}

static void opencode_tells_of_failure_by_the_exit_code(void **state)
{
    (void)state;
#define OPENCODE_RUNS(before_end, code)                                                            \
    "> {'id':'p','method':'session/prompt','params':{'prompt':[]}}\n"                              \
    "< {'method':'session/update','params':{'sessionId':'T','update':{"                            \
    "'sessionUpdate':'tool_call','toolCallId':'t'}}}\n" before_end                                 \
    "< {'method':'session/update','params':{'sessionId':'T','update':{"                            \
    "'sessionUpdate':'tool_call_update','toolCallId':'t','kind':'execute','status':'completed',"   \
    "'rawOutput':{'metadata':{'exit':" code "}}}}}\n"
    expect("opencode", OPENCODE_RUNS("", "0"), "turn_start tool_call:command tool_result", "");
    expect("opencode", OPENCODE_RUNS("", "2"), "turn_start tool_call:command tool_result:failed",
           "");
    expect("opencode", OPENCODE_RUNS(STOP("1"), "null"), CUT_SHORT, "");
}

#define CODEX_PROMPT(id)      "> {'id':'" id "','method':'turn/start','params':{}}\n"
#define CODEX_TAKEN(id, turn) "< {'id':'" id "','result':{'turn':{'id':'" turn "'}}}\n"
#define CODEX_DONE(turn)                                                                           \
    "< {'method':'turn/completed','params':{'turn':{'id':'" turn "','status':'completed'}}}\n"
#define CODEX_TEXT(thread, turn, text)                                                             \
    "< {'method':'item/agentMessage/delta','params':{'threadId':'" thread "','turnId':'" turn      \
    "','itemId':'" text "','delta':'" text "'}}\n"

static void codex_keeps_a_late_prompt_in_its_turn(void **state)
{
    (void)state;
#define TOO_LATE CODEX_PROMPT("a") CODEX_TAKEN("a", "1") CODEX_PROMPT("b") CODEX_DONE("1")
    expect("codex", TOO_LATE CODEX_TAKEN("b", "2") CODEX_TEXT("T", "2", "two") CODEX_DONE("2"),
           "turn_start steer text turn_end:completed:0", "\"failed\":false,\"text\":\"two\"");
    expect("codex", TOO_LATE CODEX_TAKEN("b", "1"), "turn_start steer turn_end:completed:0", "");
}

static void codex_items_of_other_turns_and_threads_are_raw(void **state)
{
    (void)state;
    expect("codex",
           CODEX_PROMPT("a") CODEX_TAKEN("a", "2") CODEX_TEXT("T", "1", "old")
               CODEX_TEXT("U", "2", "sub") CODEX_DONE("1") CODEX_DONE("2"),
           "turn_start turn_end:completed:0", "\"failed\":false,\"text\":\"\"");
}

static void codex_may_refuse_a_prompt(void **state)
{
    (void)state;
    expect("codex", CODEX_PROMPT("a") "< {'id':'a','error':{'code':-32602,'message':'too long'}}\n",
           "turn_start turn_end:failed:0", "too long");
}

/* ---- Whether the work was done ---- */

#define TERMS(more)        "# {'data':{'agent_note':'terms'" more "}}\n"
#define CLAUDE_SAYS(what)  "< {'type':'system','subtype':" what "}\n"
#define CLAUDE_STATE(name) CLAUDE_SAYS("'session_state_changed','state':'" name "'")
#define CLAUDE_DELEGATES                                                                           \
    CLAUDE_PROMPT("a")                                                                             \
    CLAUDE_STATE("running")                                                                        \
    CLAUDE_INIT CLAUDE_SAYS("'task_started','task_id':'t','task_type':'local_agent'")
#define CLAUDE_TASK(status) CLAUDE_SAYS("'task_notification','task_id':'t','status':'" status "'")
#define CLAUDE_EARLY        CLAUDE_RESULT("'result':'early','user_message_uuids':['a']")
#define CLAUDE_LATE                                                                                \
    CLAUDE_TASK("completed")                                                                       \
    CLAUDE_INIT CLAUDE_RESULT("'result':'late','origin':{}") CLAUDE_STATE("idle")

#define CODEX_CHILD(method, more) "< {'method':'" method "','params':{'threadId':'U'," more "}}\n"
#define CODEX_DELEGATES                                                                            \
    CODEX_PROMPT("a")                                                                              \
    CODEX_TAKEN("a", "1")                                                                          \
    "< {'method':'item/started','params':{'item':{'type':'collabAgentToolCall','id':'c',"          \
    "'tool':'spawnAgent','receiverThreadIds':['U']}}}\n"
#define CODEX_CHILD_TURN(status)                                                                   \
    CODEX_CHILD("turn/started", "'turn':{'id':'9'}")                                               \
    CODEX_TEXT("U", "9", "sub")                                                                    \
    CODEX_CHILD("turn/completed", "'turn':{'id':'9','status':'" status "'}")

static void journals_without_terms_keep_their_turns(void **state)
{
    (void)state;
    expect("claude", CLAUDE_DELEGATES CLAUDE_EARLY CLAUDE_LATE,
           "turn_start turn_end:completed:10 turn_start turn_end:completed:10", "early");
    expect("claude", TERMS("") CLAUDE_DELEGATES CLAUDE_EARLY CLAUDE_LATE,
           "turn_start turn_end:completed:20", "late");
    expect("codex", CODEX_DELEGATES CODEX_DONE("1") CODEX_CHILD_TURN("completed"),
           "turn_start tool_call:other tool_result:failed:abandoned turn_end:completed:0", "");
    expect("codex", TERMS("") CODEX_DELEGATES CODEX_DONE("1") CODEX_CHILD_TURN("completed"),
           "turn_start tool_call:other text tool_result:failed:abandoned turn_end:completed:0",
           "\"parent_id\":\"c\"");
}

static void a_failure_outlasts_a_later_success(void **state)
{
    (void)state;
    expect("claude",
           TERMS("") CLAUDE_DELEGATES CLAUDE_RESULT("'is_error':true,'result':'no'") CLAUDE_LATE,
           "turn_start turn_end:failed:20", "\"error\":\"no\"");
}

static void a_subagent_that_never_finished_fails_the_turn(void **state)
{
    (void)state;
    expect("claude",
           TERMS("") CLAUDE_DELEGATES CLAUDE_EARLY CLAUDE_TASK("stopped") CLAUDE_STATE("idle"),
           "turn_start turn_end:failed:10", "was stopped");
    expect("claude",
           TERMS("") CLAUDE_DELEGATES CLAUDE_TASK("stopped") CLAUDE_EARLY CLAUDE_STATE("idle"),
           "turn_start turn_end:completed:10", "early");
    expect("claude", TERMS("") CLAUDE_DELEGATES CLAUDE_EARLY "X {}\n",
           "turn_start turn_end:crashed:10 exit", "");
    expect("codex", TERMS("") CODEX_DELEGATES CODEX_DONE("1") CODEX_CHILD_TURN("failed"),
           "turn_start tool_call:other text tool_result:failed:abandoned turn_end:failed:0",
           "a subagent failed");
    expect(
        "codex", TERMS("") CODEX_DELEGATES CODEX_CHILD_TURN("failed") CODEX_DONE("1"),
        "turn_start tool_call:other text warning tool_result:failed:abandoned turn_end:completed:0",
        "");
}

static void a_success_may_hide_that_the_model_did_not_finish(void **state)
{
    (void)state;
#define HIDES(what, error)                                                                         \
    expect("claude", TERMS("") CLAUDE_PROMPT("a") CLAUDE_RESULT(what),                             \
           "turn_start turn_end:failed:10", error)
    HIDES("'stop_reason':'refusal'", "refused");
    HIDES("'stop_reason':'max_tokens'", "cut off");
    HIDES("'terminal_reason':'tool_deferred'", "tool_deferred");
    HIDES("'prompt_ending':{'kind':'stopped_by_hook'}", "a hook");
}

static void what_the_user_should_know_is_a_warning(void **state)
{
    (void)state;
    expect("claude",
           CLAUDE_PROMPT("a")
               CLAUDE_SAYS("'model_refusal_fallback','original_model':'A','fallback_model':'B'"),
           "turn_start warning", "B takes over from A.\"");
    expect(
        "claude",
        CLAUDE_PROMPT(
            "a") "< {'type':'rate_limit_event','rate_limit_info':{'status':'allowed'}}\n"
                 "< {'type':'rate_limit_event','rate_limit_info':{'status':'allowed_warning'}}\n",
        "turn_start warning", "limit is near");
    expect("codex", CODEX_PROMPT("a") "< {'id':1,'method':'item/tool/requestUserInput'}\n",
           "turn_start warning", "is declined");
#define CODEX_WARNS "< {'method':'warning','params':{'message':'careful'}}\n"
    expect("codex", CODEX_WARNS CODEX_WARNS CODEX_PROMPT("a"), "turn_start warning", "careful");
    expect("codex", CODEX_WARNS "X {}\n", "warning exit", "careful");
}

static void terminal_codes_are_passed_over_and_a_log_is_not(void **state)
{
    (void)state;
    expect("claude", CLAUDE_PROMPT("a") "< \033]0;{x}\a{'type':'result'}\033[0m\n",
           "turn_start turn_end:completed:0", "]0;{x}");
    expect("claude", CLAUDE_PROMPT("a") "< sent {'type':'result'}\n", "turn_start", "sent {");
}

/* ---- Limits ---- */

static void a_line_that_is_too_long_costs_only_itself(void **state)
{
    (void)state;
    struct reading reading = read_quoted("claude", CLAUDE_PROMPT("a"));
    char *filler = malloc(MIB);
    memset(filler, 'x', MIB);
    for (size_t i = 0; i < 70; i++)
        feed(&reading, GW_RECORD_STDOUT, filler, MIB);
    assert_true(reading.decoder->output.partial.capacity < MIB);
    feed_transcript(&reading, "< x\n< {\"type\":\"result\"}\n", WHOLE);
    assert_string_equal(buf_text(&reading.story), "turn_start turn_end:completed:0");
    assert_non_null(strstr(buf_text(&reading.json), "more than 64 MiB"));
    free(filler);
    end(&reading);
}

static void a_flood_of_requests_is_bounded_and_each_has_its_own_id(void **state)
{
    (void)state;
    struct reading reading = begin("acp");
    struct buf lines = {0};
    for (int i = 0; i < 2 * OUTSTANDING_MAX; i++)
        buf_printf(&lines,
                   "{\"id\":%d,\"method\":\"session/request_permission\","
                   "\"params\":{\"toolCall\":{\"toolCallId\":\"%d\"}}}\n",
                   i, i);
    feed(&reading, GW_RECORD_STDOUT, lines.data, lines.len);
    const gw_agent_status *status = gw_decoder_describe(reading.decoder);
    assert_null(status->requests[OUTSTANDING_MAX]);
    assert_null(status->calls[OUTSTANDING_MAX]);
    for (size_t i = 1; i < OUTSTANDING_MAX; i++)
        assert_string_not_equal(status->requests[i - 1]->id, status->requests[i]->id);
    buf_free(&lines);
    end(&reading);
}

static void codex_ends_a_turn_whose_last_line_lost_its_start(void **state)
{
    (void)state;
    struct reading reading = begin("codex");
    feed_transcript(
        &reading, "< {\"method\":\"turn/started\",\"params\":{\"turn\":{\"id\":\"t\"}}}\n", WHOLE);
    feed(&reading, GW_RECORD_GAP, "", 0);
    feed_transcript(&reading, "< it said ,\\\"completedAt\\\":1\"},\"completedAtMs\":1}}\n", WHOLE);
    assert_string_equal(buf_text(&reading.story), "turn_start gap");
    feed(&reading, GW_RECORD_GAP, "", 0);
    feed_transcript(&reading,
                    "< "
                    "answer\"}],\"status\":\"completed\",\"startedAt\":1,\"completedAt\":2,"
                    "\"durationMs\":9}}}\n",
                    WHOLE);
    assert_string_equal(buf_text(&reading.story), "turn_start gap gap turn_end:failed:0");
    end(&reading);
}

static void after_a_gap_a_checkpoint_says_which_turn_it_is(void **state)
{
    (void)state;
    struct reading reading = begin("claude");
    feed(&reading, GW_RECORD_GAP, "", 0);
    feed_transcript(&reading,
                    "< the end of a line\n"
                    "# {\"data\":{\"agent_note\":\"checkpoint\",\"offset\":50,"
                    "\"state\":{\"turn\":41,\"ready\":true}}}\n"
                    "> {\"type\":\"user\"}\n",
                    WHOLE);
    assert_string_equal(buf_text(&reading.story), "gap turn_start");
    assert_int_equal(gw_decoder_describe(reading.decoder)->turn, 42);
    end(&reading);
}

static void other_jobs_give_no_events(void **state)
{
    (void)state;
    expect("claude", "S {'job':'j','meta':{'agent':'claude'}}\n< hello\nX {}\n", "", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_programs_tell_one_story),
        cmocka_unit_test(records_may_be_cut_anywhere),
        cmocka_unit_test(damaged_transcripts_do_no_harm),
        cmocka_unit_test(claude_keeps_a_late_prompt_in_its_turn),
        cmocka_unit_test(claude_may_begin_a_turn_unasked),
        cmocka_unit_test(the_scans_of_a_turn_add_up),
        cmocka_unit_test(a_running_cost_is_split_by_turn),
        cmocka_unit_test(an_api_failure_is_no_success),
        cmocka_unit_test(a_note_says_why_a_turn_was_stopped),
        cmocka_unit_test(a_call_that_is_cut_short_says_so),
        cmocka_unit_test(opencode_tells_of_failure_by_the_exit_code),
        cmocka_unit_test(codex_keeps_a_late_prompt_in_its_turn),
        cmocka_unit_test(codex_items_of_other_turns_and_threads_are_raw),
        cmocka_unit_test(codex_may_refuse_a_prompt),
        cmocka_unit_test(journals_without_terms_keep_their_turns),
        cmocka_unit_test(a_failure_outlasts_a_later_success),
        cmocka_unit_test(a_subagent_that_never_finished_fails_the_turn),
        cmocka_unit_test(a_success_may_hide_that_the_model_did_not_finish),
        cmocka_unit_test(what_the_user_should_know_is_a_warning),
        cmocka_unit_test(terminal_codes_are_passed_over_and_a_log_is_not),
        cmocka_unit_test(a_line_that_is_too_long_costs_only_itself),
        cmocka_unit_test(a_flood_of_requests_is_bounded_and_each_has_its_own_id),
        cmocka_unit_test(codex_ends_a_turn_whose_last_line_lost_its_start),
        cmocka_unit_test(after_a_gap_a_checkpoint_says_which_turn_it_is),
        cmocka_unit_test(other_jobs_give_no_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
