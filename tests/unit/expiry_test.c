/* A token's hour is an hour in the world, whatever happens to either of the bridge's clocks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bridge/clients/expiry.h"

#define HOUR (60 * MINUTE_MS)
#define NOON (480000 * HOUR)

static const struct clocks issued = {5 * MINUTE_MS, NOON};

static struct clocks later(uint64_t uptime, uint64_t calendar)
{
    return (struct clocks){issued.uptime + uptime, calendar};
}

static void time_runs_out(void **state)
{
    (void)state;
    struct clocks expiry = expiry_after(issued, HOUR, 0);
    assert_int_equal(expiry_time_left(expiry, later(HOUR - 1, NOON + HOUR - 1)), 1);
    assert_false(expiry_is_final(expiry, later(HOUR - 1, NOON + HOUR - 1)));
    assert_int_equal(expiry_time_left(expiry, later(HOUR, NOON + HOUR)), 0);
    assert_true(expiry_is_final(expiry, later(HOUR, NOON + HOUR)));
}

static void a_pause_of_the_machine_counts(void **state)
{
    (void)state;
    struct clocks expiry = expiry_after(issued, HOUR, NOON);
    assert_int_equal(expiry_time_left(expiry, later(1, NOON + HOUR / 4)), 3 * HOUR / 4);
    assert_int_equal(expiry_time_left(expiry, later(1, NOON + 2 * HOUR)), 0);
}

static void setting_the_calendar_back_gains_nothing(void **state)
{
    (void)state;
    struct clocks expiry = expiry_after(issued, HOUR, NOON);
    assert_int_equal(expiry_time_left(expiry, later(HOUR / 2, 0)), HOUR / 2);
    assert_int_equal(expiry_time_left(expiry, later(HOUR, NOON - HOUR)), 0);
}

static void a_calendar_that_strays_ahead_destroys_nothing(void **state)
{
    (void)state;
    struct clocks expiry = expiry_after(issued, HOUR, NOON);
    assert_false(expiry_is_final(expiry, later(1, NOON + 1000 * HOUR)));
    assert_int_equal(expiry_time_left(expiry, later(2, NOON + 2)), HOUR - 2);
}

static void a_calendar_that_is_wrong_at_first_costs_nothing(void **state)
{
    (void)state;
    struct clocks behind = expiry_after(later(0, NOON - 9 * HOUR), HOUR, NOON);
    assert_int_equal(expiry_time_left(behind, later(1, NOON + 1)), HOUR - 1);
    struct clocks ahead = expiry_after(later(0, NOON + 9 * HOUR), HOUR, NOON);
    assert_int_equal(expiry_time_left(ahead, later(1, NOON + 9 * HOUR + 1)), HOUR - 1);
    assert_int_equal(expiry_time_left(ahead, later(HOUR, NOON + HOUR)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_runs_out),
        cmocka_unit_test(a_pause_of_the_machine_counts),
        cmocka_unit_test(setting_the_calendar_back_gains_nothing),
        cmocka_unit_test(a_calendar_that_strays_ahead_destroys_nothing),
        cmocka_unit_test(a_calendar_that_is_wrong_at_first_costs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
