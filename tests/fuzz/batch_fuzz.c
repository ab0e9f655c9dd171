/* The input is a batch's list of tasks, and then its events. Whatever is taken from either names no
 * folder outside the batch's, and the counts add up. */
#include "host/batch/input.h"
#include "tests/fuzz/fuzz.h"

#define LINES_MAX 64 /* each begin may cost a pass over all the attempts */

static void check_id(const char *id)
{
    REQUIRE(*id && *id != '.' && !strchr(id, '/') && strlen(id) <= TASK_ID_MAX);
}

static void read_as_tasks(const char *text, size_t len)
{
    struct batch_input input = {0};
    gw_error error;
    gw_code code = input_read(&input, &(gw_batch_options){.text = text, .text_len = len}, &error);
    for (struct line *line = input.lines; !code && line < input.lines + input.count; line++) {
        gw_config *config;
        if (line_parse(&input, line, &config, &error)) {
            REQUIRE(strstr(error.message, ", line "));
            continue;
        }
        REQUIRE(setting_text(config, "prompt") && !line_describe(line, config, &error));
        if (line->id)
            check_id(line->id);
        gw_config_free(config);
    }
    input_free(&input);
}

static void check_roster(const struct roster *roster)
{
    const gw_batch_status *status = &roster->status;
    struct buf summary = {0};
    struct json_doc doc = {0};
    REQUIRE(status->waiting + status->running + status->passed + status->failed + status->errors ==
            status->task_count * status->attempts);
    for (size_t i = 0; i < status->task_count; i++) {
        check_id(status->tasks[i]->id);
        REQUIRE(status->tasks[i]->best <= status->attempts);
        for (uint64_t each = 0; each < status->attempts; each++) {
            const gw_attempt *attempt = status->tasks[i]->attempts[each];
            REQUIRE(attempt->state != GW_ATTEMPT_RUNNING || attempt->name);
        }
    }
    roster_put_summary(roster, &summary);
    REQUIRE(json_exists(json_parse(&doc, summary.data, summary.len, JSON_DEPTH_MAX)));
    json_doc_free(&doc);
    buf_free(&summary);
}

static void read_as_events(const char *text, size_t len)
{
    struct roster roster = {0};
    const char *end;
    for (int i = 0; i < LINES_MAX && len && (end = memchr(text, '\n', len)); i++) {
        (void)roster_apply(&roster, text, (size_t)(end - text), NULL);
        len -= (size_t)(end + 1 - text);
        text = end + 1;
    }
    check_roster(&roster);
    roster_free(&roster);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    read_as_tasks((const char *)data, len);
    read_as_events((const char *)data, len);
    return 0;
}
