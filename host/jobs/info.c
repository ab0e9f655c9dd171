#include "host/jobs/info.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/base/signals.h"

#define STATUS_UNKNOWN 125

const struct job_flag job_flags[] = {
    {GW_JOB_STDIN, "stdin"},
    {GW_JOB_PTY, "pty"},
    {GW_JOB_KEEP_CHILDREN, "keep_children"},
    {GW_JOB_RECORD, "record"},
    {GW_JOB_RESTART, "restart"},
    {GW_JOB_RECORD_STDIN, "record_stdin"},
    {GW_JOB_CHECKPOINTS, "checkpoints"},
    {GW_JOB_CHANGES, "changes"},
    {GW_JOB_DROP_WHEN_FULL, "drop_when_full"},
    {0},
};

/* Every string that is kept comes from one JSON text, and none of its parts is kept more than four
 * times, so this much room after the struct is enough. Its zeros end the strings. */
static void *allocate(size_t size, struct json value, char **strings)
{
    size_t len;
    json_source(value, &len);
    char *memory = calloc(1, size + 4 * len + 64);
    *strings = memory ? memory + size : NULL;
    return memory;
}

static const char *keep_line(char **strings, struct json value)
{
    char *copy = *strings;
    *strings = stpcpy(copy, json_text_or(value, "")) + 1;
    text_defuse_line(copy);
    return copy;
}

/* Line breaks can stand only between JSON's tokens. Returns the end of the copy. */
static char *copy_on_one_line(char *out, struct json value)
{
    size_t len;
    const char *source = json_source(value, &len);
    for (size_t i = 0; i < len; i++)
        *out++ = source[i] == '\r' || source[i] == '\n' ? ' ' : source[i];
    return out;
}

static const char *keep_json(char **strings, struct json value)
{
    char *copy = *strings;
    *strings = copy_on_one_line(copy, value) + 1;
    return json_exists(value) ? copy : NULL;
}

/* A description may be a whole reply, whose envelope says nothing of the job. */
static const char *keep_description(char **strings, struct json description)
{
    char *copy = *strings, *at = copy;
    *at++ = '{';
    JSON_EACH_MEMBER (key, description) {
        if (json_is(key, "seq") || json_is(key, "op") || json_is(key, "re"))
            continue;
        if (at > copy + 1)
            *at++ = ',';
        at = copy_on_one_line(at, key);
        *at++ = ':';
        at = copy_on_one_line(at, json_next(key));
    }
    *at++ = '}';
    *strings = at + 1;
    return copy;
}

static gw_end_reason reason_of(struct json name)
{
    return json_is(name, "exited")        ? GW_JOB_EXITED
           : json_is(name, "signaled")    ? GW_JOB_SIGNALED
           : json_is(name, "timed_out")   ? GW_JOB_TIMED_OUT
           : json_is(name, "not_started") ? GW_JOB_NOT_STARTED
                                          : GW_JOB_LOST;
}

static int byte_or(struct json value, int fallback)
{
    uint64_t number = json_u64_or(value, UINT64_MAX);
    return number <= UINT8_MAX ? (int)number : fallback;
}

static void fill_result(gw_result *result, char **strings, struct json value)
{
    result->reason = reason_of(json_get(value, "reason"));
    result->code = byte_or(json_get(value, "code"), -1);
    result->signal = signal_number(json_text_or(json_get(value, "signal"), ""));
    result->status = byte_or(json_get(value, "status"), STATUS_UNKNOWN);
    result->out_of_memory = json_is_true(json_get(value, "out_of_memory"));
    result->message = keep_line(strings, json_get(value, "message"));
    result->json = json_exists(value) ? keep_json(strings, value) : "{}";
}

gw_result *result_new(struct json value)
{
    char *strings;
    gw_result *result = allocate(sizeof *result, value, &strings);
    if (result)
        fill_result(result, &strings, value);
    return result;
}

static uint32_t flags_of(struct json description)
{
    uint32_t flags = 0;
    for (const struct job_flag *known = job_flags; known->flag; known++)
        if (json_is_true(
                json_get(description, known->flag == GW_JOB_STDIN ? "stdin_open" : known->name)))
            flags |= known->flag;
    return flags;
}

static const char *advice_on(struct json blocked)
{
    if (json_is(blocked, "disk"))
        return "its journal cannot be written; free some of the sandbox's disk, and it goes on";
    return json_is_set(blocked) ? "its journal is full of output that nobody has read; `gangway "
                                  "attach` reads it, and it goes on"
                                : NULL;
}

gw_job_info *job_info_new(struct json description)
{
    char *strings;
    struct {
        gw_job_info info;
        gw_result result;
    } *both = allocate(sizeof *both, description, &strings);
    if (!both)
        return NULL;
    gw_job_info *info = &both->info;
    struct json blocked = json_get(description, "blocked"),
                result = json_get(description, "result");
    info->id = keep_line(&strings, json_get(description, "job"));
    info->state = keep_line(&strings, json_get(description, "state"));
    info->command = keep_line(&strings, json_get(description, "command"));
    info->blocked = json_is_set(blocked) ? keep_line(&strings, blocked) : NULL;
    info->advice = advice_on(blocked);
    info->durable = json_is_true(json_get(description, "durable"));
    info->meta = keep_json(&strings, json_get(description, "meta"));
    info->json = keep_description(&strings, description);
    json_to_i64(json_get(description, "pid"), &info->pid);
    info->started_us = json_u64_or(json_get(description, "started_us"), 0);
    info->oldest = json_u64_or(json_get(description, "oldest"), 0);
    info->acknowledged = json_u64_or(json_get(description, "acknowledged"), 0);
    info->end = json_u64_or(json_get(description, "end"), 0);
    info->flags = flags_of(description);
    if (json_is_set(result)) {
        fill_result(&both->result, &strings, result);
        info->result = &both->result;
    }
    return info;
}
