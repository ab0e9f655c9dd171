#include "host/debug/why/suspects.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"

gw_process process_from_json(struct json listed)
{
    gw_process process = {
        .depth = (unsigned)min_u64(json_u64_or(json_get(listed, "depth"), 0), PROCESSES_MAX),
        .state = json_text_or(json_get(listed, "state"), ""),
        .command = json_text_or(json_get(listed, "command"), ""),
        .waiting = json_text_or(json_get(listed, "waiting"), ""),
        .age_ms = json_u64_or(json_get(listed, "age_ms"), 0),
        .cpu_ms = json_u64_or(json_get(listed, "cpu_ms"), 0),
        .rss_bytes = json_u64_or(json_get(listed, "rss_bytes"), 0),
        .cpu_percent = (unsigned)json_u64_or(json_get(listed, "cpu_percent"), 0),
    };
    json_to_i64(json_get(listed, "pid"), &process.pid);
    json_to_i64(json_get(listed, "parent"), &process.parent);
    return process;
}

#define BUSY_PERCENT 50

/* ---- The tree ---- */

static void compare(struct suspect *suspect, const gw_process *earlier, size_t count,
                    uint64_t interval_ms)
{
    gw_process *process = &suspect->process;
    const gw_process *then = earlier;
    while (then < earlier + count && then->pid != process->pid)
        then++;
    suspect->is_new = then == earlier + count;
    suspect->was_runnable = !suspect->is_new && strcmp(then->state, "R") == 0;
    uint64_t used_ms = excess(process->cpu_ms, suspect->is_new ? 0 : then->cpu_ms);
    process->cpu_percent = (unsigned)(min_u64(used_ms, UINT32_MAX / 100) * 100 / interval_ms);
}

/* The bridge lists a parent before its children, so no cycle can arise here. */
static void plant(struct evidence *evidence, struct suspect suspect)
{
    struct suspect *at = evidence->suspects, *end = at + evidence->suspect_count;
    while (at < end && at->process.pid != suspect.process.parent)
        at++;
    suspect.process.depth = at < end ? at++->process.depth + 1 : 0;
    while (at < end && at->process.depth >= suspect.process.depth)
        at++;
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = suspect;
    evidence->suspect_count++;
}

/* Never 0, for which calloc() may give NULL. */
static size_t room_for_processes(struct json job)
{
    return min_u64(json_count(json_get(job, "processes")) + 1, PROCESSES_MAX);
}

gw_code find_suspects(struct evidence *evidence, gw_error *error)
{
    gw_process *earlier = calloc(room_for_processes(evidence->before), sizeof *earlier);
    evidence->suspects = calloc(room_for_processes(evidence->job), sizeof *evidence->suspects);
    if (!earlier || !evidence->suspects) {
        free(earlier);
        return fail_no_memory(error);
    }
    size_t count = 0;
    JSON_EACH (listed, json_get(evidence->before, "processes"))
        if (count < PROCESSES_MAX)
            earlier[count++] = process_from_json(listed);

    uint64_t before_us = json_u64_or(json_get(evidence->before, "time_us"), 0);
    uint64_t interval_ms = max_u64(excess(evidence->time_us, before_us) / 1000, 1);
    JSON_EACH (listed, json_get(evidence->job, "processes")) {
        if (evidence->suspect_count == PROCESSES_MAX)
            break;
        struct suspect suspect = {.process = process_from_json(listed),
                                  .polls_stdin = json_is_true(json_get(listed, "polls_stdin")),
                                  .holds_output = json_is_true(json_get(listed, "holds_output"))};
        compare(&suspect, earlier, count, interval_ms);
        plant(evidence, suspect);
    }
    free(earlier);
    return GW_OK;
}

/* ---- Tests ---- */

bool is_in_state(const struct suspect *suspect, const char *letters)
{
    return *suspect->process.state && strchr(letters, *suspect->process.state);
}

bool is_stopped(const struct suspect *suspect)
{
    return is_in_state(suspect, "Tt");
}

bool is_alive(const struct suspect *suspect)
{
    return !is_in_state(suspect, "ZX");
}

/* On a crowded machine, one that wants the CPU all the time may get little of it. */
bool is_busy(const struct suspect *suspect)
{
    return suspect->process.cpu_percent >= BUSY_PERCENT ||
           (suspect->was_runnable && is_in_state(suspect, "R"));
}

bool reads_stdin(const struct suspect *suspect)
{
    return strcmp(suspect->process.waiting, "stdin") == 0;
}

bool polls_stdin(const struct suspect *suspect)
{
    return suspect->polls_stdin;
}

bool writes_output(const struct suspect *suspect)
{
    return strcmp(suspect->process.waiting, "output") == 0;
}

bool holds_output(const struct suspect *suspect)
{
    return suspect->holds_output;
}

bool is_new(const struct suspect *suspect)
{
    return suspect->is_new;
}

/* ---- Choosing one ---- */

const struct suspect *pick_suspect(const struct evidence *evidence, test_fn *test)
{
    const struct suspect *best = NULL;
    for (size_t i = 0; i < evidence->suspect_count; i++) {
        const struct suspect *suspect = &evidence->suspects[i];
        const gw_process *it = &suspect->process;
        if (test(suspect) &&
            (!best || it->cpu_percent > best->process.cpu_percent ||
             (it->cpu_percent == best->process.cpu_percent && it->depth > best->process.depth)))
            best = suspect;
    }
    return best;
}

const struct suspect *program_of(const struct evidence *evidence)
{
    uint64_t pid = json_u64_or(json_get(evidence->job, "pid"), 0);
    for (size_t i = 0; i < evidence->suspect_count; i++)
        if ((uint64_t)evidence->suspects[i].process.pid == pid)
            return &evidence->suspects[i];
    return NULL;
}

static uint64_t suspicion_of(const struct suspect *suspect)
{
    return suspect->process.depth + (is_stopped(suspect) || is_busy(suspect) ? PROCESSES_MAX : 0);
}

const struct suspect *innermost(const struct evidence *evidence, uint64_t max_age_ms)
{
    const struct suspect *best = NULL;
    for (size_t i = 0; i < evidence->suspect_count; i++) {
        const struct suspect *suspect = &evidence->suspects[i];
        if (is_alive(suspect) && suspect->process.age_ms <= max_age_ms &&
            (!best || suspicion_of(suspect) > suspicion_of(best)))
            best = suspect;
    }
    return best;
}

const char *activity_of(const struct suspect *suspect)
{
    static const char *const waits[][2] = {
        {"stdin", "is reading stdin"},
        {"output", "is waiting to write its output"},
        {"pipe", "is waiting on a pipe"},
        {"socket", "is waiting on a socket"},
        {"child", "is waiting for a child"},
        {"signal", "is waiting for a signal"},
        {"timer", "is sleeping"},
        {"lock", "is waiting for a lock or for another thread"},
        {"events", "is waiting for events"},
    };
    if (is_stopped(suspect))
        return "is stopped";
    if (is_busy(suspect))
        return "is busy on the CPU";
    if (is_in_state(suspect, "D"))
        return "is in an uninterruptible wait, as for a disk";
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (strcmp(suspect->process.waiting, waits[i][0]) == 0)
            return waits[i][1];
    return is_in_state(suspect, "R") ? "is running" : "is asleep";
}
