/* Running out of memory is claimed only on the kernel's own word about that very process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bridge/jobs/process/oom.h"

#define KILLED "Killed process 4242 (node) total-vm:1024kB, anon-rss:512kB\n"

static void the_kernels_report_counts(void **state)
{
    (void)state;
    assert_true(oom_line_names("3,900,5000,-;Out of memory: " KILLED, 4242, 5000));
    assert_true(
        oom_line_names("3,900,5000,-,caller=T1;Memory cgroup out of memory: " KILLED, 4242, 1));
}

static void nothing_else_does(void **state)
{
    (void)state;
    assert_false(oom_line_names("3,900,5000,-;Out of memory: " KILLED, 424, 1));
    assert_false(
        oom_line_names("3,900,5000,-;Out of memory: " KILLED, 4242, 5001)); /* a reused id */
    assert_false(
        oom_line_names("11,900,5000,-;Out of memory: " KILLED, 4242, 1)); /* from a program */
    assert_false(oom_line_names("Out of memory: " KILLED, 4242, 0));
    assert_false(oom_line_names("3,", 4242, 0));
    assert_false(oom_line_names("", 4242, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_report_counts),
        cmocka_unit_test(nothing_else_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
