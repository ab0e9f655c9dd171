/* The answers of `why` that tests/e2e/debug/why.test.mjs cannot provoke safely or at a known
 * moment. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "host/debug/why/verdict.h"

#define SECOND_US ((uint64_t)1000000)
#define RUNNING   "{\"job\":\"j\",\"state\":\"running\",\"pid\":7"

static void check(struct evidence evidence, const char *job, const char *cause,
                  const char *sentence)
{
    struct json_doc doc = {0};
    struct finding finding = {0};
    evidence.job = json_parse(&doc, job, strlen(job), JSON_DEPTH_MAX);
    judge(&evidence, &finding);
    assert_string_equal(finding.sentence.data, sentence);
    assert_string_equal(finding.cause, cause);
    buf_free(&finding.sentence);
    buf_free(&finding.advice);
    json_doc_free(&doc);
}

static void a_job_is_judged_by_its_description(void **state)
{
    (void)state;
    const struct evidence none = {0};
    check(none,
          "{\"job\":\"j\",\"result\":{\"reason\":\"signaled\",\"out_of_memory\":true,"
          "\"message\":\"ran out of memory\"}}",
          "out_of_memory", "Job j ran out of memory.");
    check(none, RUNNING ",\"blocked\":\"disk\",\"disk_error\":\"No space\"}", "disk",
          "Job j can print no more because its journal cannot be written: No space.");
    check(none, "{\"job\":\"j\",\"state\":\"restarting\",\"restarts\":2}", "restarting",
          "Job j has failed, and is waiting for restart 2.");
    check(none, RUNNING "}", "unknown", "Job j is running, but its processes cannot be seen.");
}

static void a_reader_that_moves_is_slow_and_not_absent(void **state)
{
    (void)state;
    struct json_doc doc = {0};
    const char *before = "{\"acknowledged\":5}";
    check((struct evidence){.before = json_parse(&doc, before, strlen(before), JSON_DEPTH_MAX)},
          RUNNING ",\"blocked\":\"unread\",\"acknowledged\":6}", "slow_reader",
          "Job j can print no more because its consumer reads more slowly than it writes.");
    json_doc_free(&doc);
}

static void an_agent_is_judged_by_what_is_outstanding(void **state)
{
    (void)state;
    const gw_event task = {.name = "Task", .call_id = "a", .json = "{}"};
    const gw_event inner = {
        .name = "Bash", .summary = "make", .parent_id = "a", .started_us = 60 * SECOND_US};
    const gw_event host = {.type = GW_EVENT_TOOL_REQUEST, .name = "add", .json = "{}"};
    const gw_event *const none[] = {NULL}, *const calls[] = {&task, &inner, NULL},
                          *const requests[] = {&host, NULL};
    gw_agent_status agent = {.session = "s", .turn = 1, .requests = requests, .calls = calls};
    struct evidence evidence = {.agent = &agent, .time_us = 300 * SECOND_US};
    check(
        evidence, RUNNING "}", "host_tool",
        "Session s has been waiting for 5 minutes for the host to run `add`, but no controller is "
        "attached.");
    agent.requests = none;
    check(evidence, RUNNING "}", "tool", "Session s has been running `Bash: make` for 4 minutes.");
    agent.calls = none;
    check(evidence, RUNNING "}", "starting",
          "Session s is starting: its CLI has run for 5 minutes without becoming ready.");

    agent.state = GW_AGENT_WORKING;
    evidence.history.retry.since_us = evidence.history.retry.next_us = 290 * SECOND_US;
    check(evidence, RUNNING "}", "model_error",
          "Session s is held up because its calls to the model API fail; it has been retrying for "
          "10 seconds.");
    evidence.time_us *= 2; /* that news is stale by now */
    check(evidence, RUNNING "}", "model",
          "Session s seems to be waiting for the model: turn 1 has no tool running.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_is_judged_by_its_description),
        cmocka_unit_test(a_reader_that_moves_is_slow_and_not_absent),
        cmocka_unit_test(an_agent_is_judged_by_what_is_outstanding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
