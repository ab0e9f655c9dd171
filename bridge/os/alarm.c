#include "bridge/os/alarm.h"

#include "bridge/os/bridge.h"

/* How late a wake-up may be before the rest counts as a jump. */
#define LATENESS_MS 250

static struct list alarms = {&alarms, &alarms}; /* soonest first */
static uv_timer_t timer;
static uint64_t now, loop_time, longest_step;

static void advance(void)
{
    now += min_u64(uv_now(bridge.loop) - loop_time, longest_step);
    loop_time = uv_now(bridge.loop);
}

static struct alarm *soonest(void)
{
    return LIST_HEAD_ITEM(struct alarm, &alarms, node);
}

static void on_timer(uv_timer_t *handle);

static void schedule(void)
{
    if (!timer.loop)
        uv_timer_init(bridge.loop, &timer);
    if (!soonest())
        return;
    /* A jump costs an alarm at most a second, or a sixteenth of its time. */
    uint64_t left = excess(soonest()->due, now);
    uint64_t step = min_u64(left, max_u64(SECOND_MS, left / 16));
    longest_step = step + LATENESS_MS;
    uv_timer_start(&timer, on_timer, step, 0);
}

static void on_timer(uv_timer_t *handle)
{
    (void)handle;
    advance();
    for (struct alarm *alarm; (alarm = soonest()) && alarm->due <= now;) {
        list_remove(&alarm->node);
        alarm->ring(alarm);
    }
    schedule();
}

/* Short alarms land near the front and long ones near the back, so search from that end. */
static struct list *place_after(uint64_t due)
{
    struct list *at = &alarms;
    if (due - now < SECOND_MS) {
        while (at->next != &alarms && CONTAINER_OF(at->next, struct alarm, node)->due <= due)
            at = at->next;
        return at;
    }
    do
        at = at->prev;
    while (at != &alarms && CONTAINER_OF(at, struct alarm, node)->due > due);
    return at;
}

void alarm_set(struct alarm *alarm, uint64_t after_ms, void (*ring)(struct alarm *alarm))
{
    alarm_cancel(alarm);
    advance();
    alarm->due = now + max_u64(after_ms, 1);
    alarm->ring = ring;
    list_prepend(place_after(alarm->due), &alarm->node);
    if (alarm == soonest())
        schedule();
}

void alarm_cancel(struct alarm *alarm)
{
    list_remove(&alarm->node);
}
