/* The containers: buf, ring, list and budget. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/base/buf.h"
#include "protocol/base/list.h"
#include "protocol/base/ring.h"
#include "protocol/wire/budget.h"

static void buf_is_always_a_c_string(void **state)
{
    (void)state;
    struct buf buf = {0};
    assert_string_equal(buf_text(&buf), "");
    buf_drop_front(&buf, 1);
    buf_clear(&buf);
    assert_true(buf_add(&buf, NULL, 0) && buf_add_text(&buf, "ab") && buf_add_char(&buf, 'c'));
    assert_true(buf_printf(&buf, "%0500d", 7));
    assert_int_equal(strlen(buf.data), 503);
    buf_truncate(&buf, 600);
    assert_int_equal(buf.len, 503);
    buf_truncate(&buf, 4);
    buf_drop_front(&buf, 1);
    assert_string_equal(buf.data, "bc0");
    memcpy(buf_reserve(&buf, 4), "wxyz", 4);
    buf_commit(&buf, 2);
    assert_string_equal(buf.data, "bc0wx");
    buf_drop_front(&buf, 99);
    assert_string_equal(buf.data, "");
    buf_free(&buf);
}

static void buf_fills_to_its_cap_and_then_stays_failed(void **state)
{
    (void)state;
    struct buf buf = {.max = 5};
    assert_true(buf_add_text(&buf, "1234"));
    assert_false(buf_printf(&buf, "%d", 56));
    assert_false(buf_add_char(&buf, '5'));
    assert_string_equal(buf.data, "1234");
    buf_clear(&buf);
    assert_true(buf_add_text(&buf, "12345"));
    assert_false(buf_add_char(&buf, '6'));
    assert_null(buf_take(&buf));
    assert_false(buf_add_text(&buf, "123456")); /* the cap outlives the content */
}

static void buf_survives_absurd_sizes(void **state)
{
    (void)state;
    struct buf buf = {0};
    assert_null(buf_reserve(&buf, BUF_MAX_DEFAULT + 1));
    buf = (struct buf){.max = SIZE_MAX};
    assert_true(buf_add_text(&buf, "abc"));
    assert_null(buf_reserve(&buf, SIZE_MAX - 3));
    assert_string_equal(buf.data, "abc");
    buf_free(&buf);
}

static void buf_take_hands_over_even_nothing(void **state)
{
    (void)state;
    struct buf buf = {0};
    char *empty = buf_take(&buf);
    buf_add_text(&buf, "abc");
    char *text = buf_take(&buf);
    assert_string_equal(empty, "");
    assert_string_equal(text, "abc");
    assert_true(!buf.data && buf.len == 0);
    free(empty);
    free(text);
}

static void ring_wraps_in_two_spans(void **state)
{
    (void)state;
    struct ring ring = {.start = 100, .end = 100};
    assert_true(ring_add(&ring, "abcdefgh", 8));
    ring_drop(&ring, 106);
    assert_true(ring_add(&ring, "ijk", 3));
    assert_int_equal(ring.capacity, 8);
    struct span spans[2];
    ring_spans(&ring, 107, 4, spans);
    assert_true(spans[0].len == 1 && spans[0].data[0] == 'h' && spans[1].len == 3);
    assert_memory_equal(spans[1].data, "ijk", 3);
    ring_free(&ring);
    assert_true(ring.start == 111 && ring.end == 111);
}

static void ring_gives_only_what_it_holds(void **state)
{
    (void)state;
    struct ring ring = {0};
    char out[8];
    assert_int_equal(ring_get(&ring, 0, out, sizeof out), 0);
    assert_true(ring_add(&ring, NULL, 0) && ring_add(&ring, "abcd", 4));
    ring_drop(&ring, 2);
    ring_drop(&ring, 1);
    assert_int_equal(ring_get(&ring, 1, out, sizeof out), 0);
    assert_int_equal(ring_get(&ring, 2, out, sizeof out), 2);
    assert_int_equal(ring_get(&ring, 5, out, sizeof out), 0);
    assert_false(ring_reserve(&ring, SIZE_MAX));
    ring_drop(&ring, 99);
    assert_int_equal(ring.start, 4);
    ring_shrink(&ring);
    assert_null(ring.data);
}

/* Every mix of adding, dropping and shrinking, at every point of wrapping, against a flat array. */
static void ring_matches_a_flat_array(void **state)
{
    (void)state;
    static uint8_t flat[MIB], out[MIB];
    uint32_t random = 1;
    for (size_t i = 0; i < sizeof flat; i++)
        flat[i] = (uint8_t)(i % 251);
    struct ring ring = {0};
    while (ring.end < sizeof flat - 64) {
        random = random * 1664525 + 1013904223;
        size_t len = random >> 26, action = (random >> 16) % 16;
        if (action == 0)
            ring_shrink(&ring);
        else if (action < 8)
            assert_true(ring_add(&ring, flat + ring.end, len));
        else
            ring_drop(&ring, ring.start + len);
        assert_int_equal(ring_get(&ring, ring.start, out, sizeof out), ring_len(&ring));
        assert_true(memcmp(out, flat + ring.start, ring_len(&ring)) == 0);
    }
    ring_free(&ring);
}

/* The sanitizers see to it that the memory is freed once, and not before its time. */
static void a_loan_outlasts_whatever_befalls_its_ring(void **state)
{
    (void)state;
    enum { NOTHING, GROWS, SHRINKS, GOES };
    for (int fate = NOTHING; fate <= GOES; fate++) {
        struct ring ring = {0};
        struct span spans[2];
        assert_true(ring_reserve(&ring, 64) && ring_add(&ring, "abcd", 4));
        ring_spans(&ring, 0, 4, spans);
        void *loan = ring_lend(&ring);
        assert_true(ring_reserve(&ring, fate == GROWS ? MIB : 1) && ring_add(&ring, "e", 1));
        if (fate == SHRINKS)
            ring_shrink(&ring);
        char held[8];
        assert_int_equal(ring_get(&ring, 0, held, sizeof held), 5);
        assert_memory_equal(held, "abcde", 5);
        if (fate == GOES)
            ring_free(&ring);
        assert_memory_equal(spans[0].data, "abcd", 4);
        ring_take_back(&ring, loan);
        ring_free(&ring);
    }
}

static void list_may_lose_the_item_being_visited(void **state)
{
    (void)state;
    struct item {
        char name;
        struct list node;
    } a = {.name = 'a'}, b = {.name = 'b'}, c = {.name = 'c'};
    struct list head;
    list_init(&head);
    list_remove(&a.node);
    list_append(&head, &b.node);
    list_append(&head, &c.node);
    list_prepend(&head, &a.node);
    char order[4] = "", *next = order;
    LIST_EACH (struct item, item, &head, node) {
        *next++ = item->name;
        list_remove(&item->node);
    }
    assert_string_equal(order, "abc");
    assert_null(LIST_HEAD_ITEM(struct item, &head, node));
}

static void budget_is_never_overdrawn(void **state)
{
    (void)state;
    struct budget budget = {.left = 100};
    size_t first = 0, second = 0;
    budget_settle(&budget, &first, 70);
    budget_settle(&budget, &second, SIZE_MAX);
    assert_true(first == 70 && second == 30 && budget.left == 0);
    budget_settle(&budget, &first, 0);
    budget_settle(&budget, &second, 0);
    assert_int_equal(budget.left, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buf_is_always_a_c_string),
        cmocka_unit_test(buf_fills_to_its_cap_and_then_stays_failed),
        cmocka_unit_test(buf_survives_absurd_sizes),
        cmocka_unit_test(buf_take_hands_over_even_nothing),
        cmocka_unit_test(ring_wraps_in_two_spans),
        cmocka_unit_test(ring_gives_only_what_it_holds),
        cmocka_unit_test(ring_matches_a_flat_array),
        cmocka_unit_test(a_loan_outlasts_whatever_befalls_its_ring),
        cmocka_unit_test(list_may_lose_the_item_being_visited),
        cmocka_unit_test(budget_is_never_overdrawn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
