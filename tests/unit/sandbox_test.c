/* The parts of the sandbox code that need no sandbox: policies, times and settings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/api.h"
#include "host/sandbox/executable.h"
#include "host/sandbox/network.h"

/* Last, because it defines a macro named fail. */
#include <cmocka.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static void note_warning(void *warnings, gw_log_level level, const char *message)
{
    (void)level;
    buf_printf(warnings, "%s\n", message);
}

static void assert_policy(const char *const *allow, const char *const *deny, const char *json,
                          const char *warning)
{
    struct buf warnings = {0}, out = {0};
    gw_loop_options options = {.size = sizeof options, .log = note_warning, .log_user = &warnings};
    gw_network_policy policy = {.size = sizeof policy, .allow = allow, .deny = deny};
    gw_loop *loop;
    assert_int_equal(gw_loop_new(&options, &loop, NULL), GW_OK);
    network_warn(&policy, loop);
    assert_int_equal(network_put(&out, &policy, NULL), GW_OK);
    assert_string_equal(buf_text(&out), json);
    if (warning)
        assert_non_null(strstr(buf_text(&warnings), warning));
    else
        assert_string_equal(buf_text(&warnings), "");
    gw_loop_free(loop);
    buf_free(&warnings);
    buf_free(&out);
}

static void a_policy_is_put_in_e2bs_terms(void **state)
{
    (void)state;
    assert_policy(NULL, NULL, "", NULL);
    assert_policy(LIST("all", "a.example"), NULL, "", NULL);
    assert_policy(NULL, LIST("all"), "\"denyOut\":[\"0.0.0.0/0\"]", NULL);
    assert_policy(LIST("0.0.0.0/0"), LIST("1.2.3.4"), "\"denyOut\":[\"1.2.3.4\"]", NULL);
    assert_policy(LIST("*.a.example"), LIST("all"),
                  "\"allowOut\":[\"*.a.example\"],\"denyOut\":[\"0.0.0.0/0\"]", NULL);
}

static void what_will_not_work_as_it_reads_gets_a_warning(void **state)
{
    (void)state;
    assert_policy(LIST("8.8.0.0/17"), LIST("8.8.127.0/24"),
                  "\"allowOut\":[\"8.8.0.0/17\"],\"denyOut\":[\"8.8.127.0/24\",\"0.0.0.0/0\"]",
                  "an allow beats a deny");
    assert_policy(LIST("8.8.0.0/17"), LIST("8.8.128.0/24"),
                  "\"allowOut\":[\"8.8.0.0/17\"],\"denyOut\":[\"8.8.128.0/24\",\"0.0.0.0/0\"]",
                  NULL);
    assert_policy(LIST("1.2.3.4"), NULL, "\"allowOut\":[\"1.2.3.4\"],\"denyOut\":[\"0.0.0.0/0\"]",
                  "DNS");
    assert_policy(LIST("fd00::1"), NULL, "\"allowOut\":[\"fd00::1\"],\"denyOut\":[\"0.0.0.0/0\"]",
                  "always blocks");
}

static void a_malformed_policy_is_refused(void **state)
{
    (void)state;
    gw_network_policy policy = {.size = sizeof policy};
    for (const char *const *entry =
             LIST("", "a.example:443", "a,b", "1.2.3.256", "1.2.3.4/33", "1.2.3.4/", "a.*.b", ".a");
         *entry; entry++) {
        policy.allow = LIST(*entry);
        assert_int_equal(gw_network_policy_check(&policy, NULL), GW_ERR_INVALID);
    }
    policy.allow = policy.deny = LIST("all");
    assert_int_equal(gw_network_policy_check(&policy, NULL), GW_ERR_INVALID);
}

static void a_wildcard_leaves_out_the_apex(void **state)
{
    (void)state;
    const char *text =
        "{\"allowOut\":[\"*.a.example\",\"1.2.3.0/24\"],\"denyOut\":[\"0.0.0.0/0\"]}";
    struct json_doc doc = {0};
    struct json rules = json_parse(&doc, text, strlen(text), 4);
    assert_true(network_permits(rules, "x.y.A.example") && network_permits(rules, "1.2.3.4"));
    assert_false(network_permits(rules, "a.example") || network_permits(rules, "xa.example") ||
                 network_permits(rules, "1.2.4.4"));
    json_doc_free(&doc);
}

static void only_a_deny_of_everything_closes_the_network(void **state)
{
    (void)state;
    assert_true(network_is_closed("{\"allowOut\":[\"*.a.example\"],\"denyOut\":[\"0.0.0.0/0\"]}"));
    assert_false(network_is_closed("{\"allowOut\":[\"*\"],\"denyOut\":[\"0.0.0.0/0\"]}"));
    assert_false(network_is_closed("{\"denyOut\":[\"1.2.3.4\"]}") || network_is_closed(NULL));
}

/* There is no loop and no such home, so asking anyone or saving anything would fail. */
static void options_can_be_checked_without_making_anything(void **state)
{
    (void)state;
    gw_provider_options settings = {.size = sizeof settings,
                                    .api_key = "e2b_00",
                                    .api_url = "http://127.0.0.1:1",
                                    .home = "/dev/null/home",
                                    .flags = GW_PROVIDER_NO_ENV};
    gw_network_policy policy = {.size = sizeof policy, .allow = LIST("1.2.3.4")};
    gw_sandbox_options options = {.size = sizeof options, .network = &policy};
    gw_provider *provider;
    assert_int_equal(gw_provider_new(NULL, &settings, &provider, NULL), GW_OK);
    assert_int_equal(gw_sandbox_check(provider, &options, NULL), GW_OK);
    options.e2b_json = "{";
    assert_int_equal(gw_sandbox_check(provider, &options, NULL), GW_ERR_INVALID);
    options.kind = GW_SANDBOX_LOCAL;
    assert_int_equal(gw_sandbox_check(provider, &options, NULL), GW_ERR_UNSUPPORTED);
    policy.allow = LIST("a.example:443");
    assert_int_equal(gw_sandbox_check(provider, &options, NULL), GW_ERR_INVALID);
    gw_provider_free(provider);
}

static void times_are_read_in_any_zone(void **state)
{
    (void)state;
    assert_int_equal(calendar_parse("2026-01-02T03:04:05Z"), 1767323045000);
    assert_int_equal(calendar_parse("2026-01-02T03:04:05.5Z"), 1767323045500);
    assert_int_equal(calendar_parse("2026-01-02T04:34:05.123456789+01:30"), 1767323045123);
    assert_int_equal(calendar_parse("2026-01-01T22:04:05-05:00"), 1767323045000);
    for (const char *const *bad =
             LIST("", "2026-01-02", "2026-01-02T03:04:05", "0001-01-01T00:00:00Z");
         *bad; bad++)
        assert_int_equal(calendar_parse(*bad), 0);
}

static void a_deadline_is_moved_to_a_clock_that_is_wrong(void **state)
{
    (void)state;
    const char *text = "\"2020-01-01T00:10:00Z\"";
    struct json_doc doc = {0};
    struct e2b_request request = {.date_ms = calendar_parse("2020-01-01T00:00:00Z")};
    uint64_t before = calendar_now();
    uint64_t deadline = api_time(&request, json_parse(&doc, text, strlen(text), 1));
    assert_in_range(deadline - 10 * MINUTE_MS, before, calendar_now());
    json_doc_free(&doc);
}

static void options_beat_the_environment_which_can_be_shut_out(void **state)
{
    (void)state;
    gw_provider_options options = {.size = sizeof options, .domain = "eu.e2b.test"};
    gw_provider *provider;
    setenv("E2B_DOMAIN", "us.e2b.test", 1);
    setenv("E2B_API_KEY", "e2b_00", 1);
    setenv("E2B_API_URL", "", 1);
    assert_int_equal(gw_provider_new(NULL, &options, &provider, NULL), GW_OK);
    assert_string_equal(provider->api_url, "https://api.eu.e2b.test");
    assert_int_equal(api_check_key(provider, NULL), GW_OK);
    gw_provider_free(provider);

    options.flags = GW_PROVIDER_NO_ENV;
    assert_int_equal(gw_provider_new(NULL, &options, &provider, NULL), GW_OK);
    assert_int_equal(api_check_key(provider, NULL), GW_ERR_UNAUTHORIZED);
    gw_provider_free(provider);
}

/* There is no loop, so asking anyone would crash. Tests run from the project's root. */
static void saved_names_can_be_listed_without_asking_after_them(void **state)
{
    (void)state;
    gw_provider_options options = {
        .size = sizeof options, .home = "tests/fixtures/saved-v1", .flags = GW_PROVIDER_NO_ENV};
    gw_provider *provider;
    gw_sandbox_list *list;
    assert_int_equal(gw_provider_new(NULL, &options, &provider, NULL), GW_OK);
    assert_int_equal(gw_sandboxes(provider, GW_LIST_UNASKED, &list, NULL), GW_OK);
    assert_int_equal(list->count, 3);
    assert_string_equal(gw_sandbox_describe(list->sandboxes[1])->name, "here");
    assert_string_equal(gw_sandbox_describe(list->sandboxes[1])->state, "unknown");
    gw_sandbox_list_free(list);
    gw_provider_free(provider);
}

static void a_report_is_found_after_a_profiles_chatter(void **state)
{
    (void)state;
    struct bridge_report report;
    assert_true(bridge_report_read(&report, "hello {you}\n{\"port\":4000,\"pid\":7}\nbye\n"));
    assert_int_equal(report.port, 4000);
    assert_false(bridge_report_read(&report, "{\"port\":65537}") ||
                 bridge_report_read(&report, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_policy_is_put_in_e2bs_terms),
        cmocka_unit_test(what_will_not_work_as_it_reads_gets_a_warning),
        cmocka_unit_test(a_malformed_policy_is_refused),
        cmocka_unit_test(a_wildcard_leaves_out_the_apex),
        cmocka_unit_test(only_a_deny_of_everything_closes_the_network),
        cmocka_unit_test(options_can_be_checked_without_making_anything),
        cmocka_unit_test(times_are_read_in_any_zone),
        cmocka_unit_test(a_deadline_is_moved_to_a_clock_that_is_wrong),
        cmocka_unit_test(options_beat_the_environment_which_can_be_shut_out),
        cmocka_unit_test(saved_names_can_be_listed_without_asking_after_them),
        cmocka_unit_test(a_report_is_found_after_a_profiles_chatter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
