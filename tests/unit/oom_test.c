/* Reading the kernel's report of a kill. e2e/jobs/out-of-memory.test.mjs tests what is made of it.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bridge/jobs/process/oom.h"

#define KILLED "Killed process 4242 (node) total-vm:1024kB, anon-rss:512kB\n"

static void assert_names_the_victim(const char *record)
{
    struct oom_victim victim;
    assert_true(oom_parse_record(record, &victim));
    assert_int_equal(victim.pid, 4242);
    assert_int_equal(victim.time_us, 5000);
    assert_int_equal(victim.rss_kib, 512);
}

static void the_kernels_report_counts(void **state)
{
    (void)state;
    assert_names_the_victim("3,900,5000,-;Out of memory: " KILLED);
    assert_names_the_victim("3,900,5000,-,caller=T1;Memory cgroup out of memory: " KILLED);
}

static void nothing_else_does(void **state)
{
    (void)state;
    struct oom_victim victim;
    assert_false(
        oom_parse_record("11,900,5000,-;Out of memory: " KILLED, &victim)); /* a program's */
    assert_false(oom_parse_record("6,901,5000,-;oom_reaper: reaped process 4242 (node)", &victim));
    assert_false(oom_parse_record("Out of memory: " KILLED, &victim));
    assert_false(oom_parse_record("3,", &victim));
    assert_false(oom_parse_record("", &victim));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_report_counts),
        cmocka_unit_test(nothing_else_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
