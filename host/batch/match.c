/* Which line stands for which of the tasks that the folder knows. One with an id is known by that,
 * and one without by what it says, so lines may be added, removed and moved between two starts.
 * Nothing that has been paid for is dropped for a change, unless the user has asked. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "host/batch/runner.h"
#include "host/task/record.h"
#include "protocol/base/encoding.h"

#define UNMATCHED   SIZE_MAX
#define PUT_IT_BACK "put that back, or first destroy what is running by GW_BATCH_ABANDON"

/* ---- A sorted index. Case does not count, since some file systems ignore it. ---- */

struct entry {
    const char *key;
    size_t at;
    size_t taken; /* of the entries with this key, in the first of them */
};

struct index {
    struct entry *entries;
    size_t count;
};

static int compare_entries(const void *one, const void *other)
{
    const struct entry *a = one, *b = other;
    int order = strcasecmp(a->key, b->key);
    return order ? order : (a->at > b->at) - (a->at < b->at);
}

static bool index_open(struct index *index, size_t room)
{
    return (index->entries = calloc(room + 1, sizeof *index->entries)) != NULL;
}

static void index_add(struct index *index, const char *key, size_t at)
{
    if (key)
        index->entries[index->count++] = (struct entry){.key = key, .at = at};
}

static void index_sort(struct index *index)
{
    qsort(index->entries, index->count, sizeof *index->entries, compare_entries);
}

static bool has_key(const struct index *index, const struct entry *entry, const char *key)
{
    return entry < index->entries + index->count && strcasecmp(entry->key, key) == 0;
}

/* The first with that key, or NULL. */
static struct entry *index_find(const struct index *index, const char *key)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcasecmp(index->entries[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return has_key(index, &index->entries[low], key) ? &index->entries[low] : NULL;
}

/* Each with that key in turn, and then UNMATCHED. */
static size_t index_take(const struct index *index, const char *key)
{
    struct entry *first = index_find(index, key);
    return first && has_key(index, first + first->taken, key) ? first[first->taken++].at
                                                              : UNMATCHED;
}

static bool index_lines(struct index *index, const struct batch_input *input)
{
    if (!index_open(index, input->count))
        return false;
    for (size_t i = 0; i < input->count; i++)
        index_add(index, input->lines[i].id, i);
    index_sort(index);
    return true;
}

gw_code match_check_ids(const struct batch_input *input, gw_error *error)
{
    struct index ids = {0};
    gw_code code = index_lines(&ids, input) ? GW_OK : fail_no_memory(error);
    for (const struct entry *id = ids.entries; !code && id < ids.entries + ids.count; id++)
        if (has_key(&ids, id + 1, id->key))
            code =
                line_fail(input, &input->lines[id[1].at], error, GW_ERR_INVALID,
                          "\"id\": line %zu has \"%s\" already%s", input->lines[id->at].number,
                          id->key, strcmp(id->key, id[1].key) ? ", and case does not count" : "");
    free(ids.entries);
    return code;
}

/* ---- Pairing ---- */

struct matching {
    struct runner *runner;
    struct roster *roster;
    struct batch_input *input;
    struct index given_ids, known_ids, digests;
    struct buf *opening;
    size_t removed_count;
    bool is_redoing;
};

static bool pair(struct matching *matching)
{
    struct roster *roster = matching->roster;
    struct line *lines = matching->input->lines, *end = lines + matching->input->count;
    if (!index_lines(&matching->given_ids, matching->input) ||
        !index_open(&matching->known_ids, roster_count(roster)) ||
        !index_open(&matching->digests, roster_count(roster)))
        return false;
    for (size_t i = 0; i < roster_count(roster); i++) {
        const struct batch_task *task = roster_at(roster, i);
        index_add(&matching->known_ids, task->id, i);
        index_add(&matching->digests,
                  index_find(&matching->given_ids, task->id) ? NULL : task->digest, i);
    }
    index_sort(&matching->known_ids);
    index_sort(&matching->digests);
    for (struct line *line = lines; line < end; line++) {
        line->task = line->id ? index_take(&matching->known_ids, line->id)
                              : index_take(&matching->digests, line->digest);
        if (line->task != UNMATCHED)
            roster_at(roster, line->task)->line = line;
    }
    return true;
}

/* Its line's number, or else the next that is free. */
static bool choose_id(const struct matching *matching, struct line *line, size_t *last)
{
    *last = (size_t)max_u64(*last, line->number - 1);
    do {
        if (!text_printf(&line->id, "%zu", ++*last))
            return false;
    } while (index_find(&matching->given_ids, line->id) ||
             index_find(&matching->known_ids, line->id));
    return true;
}

/* ---- What has changed ---- */

static bool has_changed(const struct batch_task *task)
{
    return task->line && strcmp(task->digest, task->line->digest) != 0;
}

static gw_code check_attempt(const struct matching *matching, const struct attempt *attempt,
                             const char *other_settings, gw_error *error)
{
    const struct batch_task *task = attempt->task;
    gw_attempt_state state = attempt->shown.state;
    bool is_wanted = attempt->shown.number <= matching->runner->options.attempts;
    const char *was = matching->roster->out;
    if (state == GW_ATTEMPT_RUNNING && was && strcmp(was, matching->runner->out) != 0)
        return fail(error, GW_ERR_CONFLICT,
                    "the task %s is still running, but the batch's folder was %s; " PUT_IT_BACK,
                    task->id, was);
    if (state == GW_ATTEMPT_RUNNING && (!task->line || has_changed(task)))
        return fail(error, GW_ERR_CONFLICT,
                    "the task %s is still running, but its line has changed or gone; " PUT_IT_BACK,
                    task->id);
    if (state == GW_ATTEMPT_RUNNING && (!is_wanted || *other_settings))
        return fail(error, GW_ERR_CONFLICT,
                    "the task %s is still running, but with other settings (%s); " PUT_IT_BACK,
                    task->id, is_wanted ? other_settings : "attempts");
    if (!has_changed(task) || state == GW_ATTEMPT_WAITING)
        return GW_OK;
    if (state == GW_ATTEMPT_PASSED)
        return line_fail(matching->input, task->line, error, GW_ERR_CONFLICT,
                         "the task %s has changed since it passed; give it another \"id\"",
                         task->id);
    if (!runner_wants(matching->runner, GW_BATCH_REDO_FAILED))
        return line_fail(matching->input, task->line, error, GW_ERR_CONFLICT,
                         "the task %s has changed since it was run; run it again by "
                         "GW_BATCH_REDO_FAILED, or give it another \"id\"",
                         task->id);
    return GW_OK;
}

/* A redo that was cut short goes on, and does not begin again with those that have failed anew. */
static void redo_if_failed(struct matching *matching, const struct attempt *attempt)
{
    const struct batch_task *task = attempt->task;
    bool is_asked = runner_wants(matching->runner, GW_BATCH_REDO_FAILED) && task->line &&
                    !matching->roster->is_redoing &&
                    attempt->shown.number <= matching->runner->options.attempts;
    if (attempt->shown.state < GW_ATTEMPT_FAILED || !(is_asked || has_changed(task)))
        return;
    event_open(matching->opening, GW_BATCH_RESET, attempt, "it is to be run again");
    json_put_text(matching->opening, "name", attempt->name);
    event_close(matching->opening);
    matching->is_redoing = true;
}

/* ---- The first events ---- */

static void open_task(struct buf *out, size_t index, const char *id)
{
    buf_printf(out, "{\"type\":\"task\",\"version\":%d", BATCH_VERSION);
    json_put_u64(out, "task", index);
    json_put_text(out, "id", id);
}

static gw_code put_line(const struct matching *matching, const struct line *line, const char *id,
                        gw_error *error)
{
    gw_config *config;
    gw_code code = line_parse(matching->input, line, &config, error);
    open_task(matching->opening, line->task, id);
    json_put_text(matching->opening, "digest", line->digest);
    put_brief(matching->opening, "title", matching->runner, setting_text(config, "prompt"),
              BRIEF_MAX);
    event_close(matching->opening);
    gw_config_free(config);
    return code;
}

static gw_code update_task(struct matching *matching, const struct batch_task *task,
                           const char *other_settings, gw_error *error)
{
    for (size_t i = 0; i < task->attempt_count; i++) {
        gw_code code = check_attempt(matching, task->attempts[i], other_settings, error);
        if (code)
            return code;
        redo_if_failed(matching, task->attempts[i]);
    }
    if (task->line && (!task->is_listed || has_changed(task)))
        return put_line(matching, task->line, task->id, error);
    if (!task->line && task->is_listed) {
        matching->removed_count++;
        open_task(matching->opening, task->index, task->id);
        json_put_bool(matching->opening, "removed", true);
        event_close(matching->opening);
    }
    return GW_OK;
}

static gw_code update_tasks(struct matching *matching, const char *other_settings, gw_error *error)
{
    struct line *lines = matching->input->lines, *end = lines + matching->input->count;
    size_t count = roster_count(matching->roster), last_id = 0;
    gw_code code = pair(matching) ? GW_OK : fail_no_memory(error);
    for (size_t i = 0; !code && i < count; i++)
        code = update_task(matching, roster_at(matching->roster, i), other_settings, error);
    for (struct line *line = lines; !code && line < end; line++) {
        if (line->task != UNMATCHED)
            continue;
        line->task = count++;
        code = line->id || choose_id(matching, line, &last_id)
                   ? put_line(matching, line, line->id, error)
                   : fail_no_memory(error);
    }
    return code;
}

static void put_begin(const struct matching *matching, uint64_t attempts, const char *folder,
                      const struct buf *settings)
{
    struct buf *out = matching->opening;
    event_open(out, GW_BATCH_BEGIN, NULL, NULL);
    json_put_u64(out, "version", BATCH_VERSION);
    json_put_u64(out, "attempts", attempts);
    json_put_u64(out, "parallel", matching->runner->options.parallel);
    if (folder && utf8_is_valid(folder, strlen(folder)))
        json_put_text(out, "out", folder);
    if (matching->is_redoing)
        json_put_bool(out, "redo", true);
    json_put_source(out, "settings", buf_text(settings), settings->len);
    event_close(out);
}

gw_code match_lines(struct runner *runner, struct buf *opening, gw_error *error)
{
    struct roster *roster = &runner->events.roster;
    struct matching matching = {
        .runner = runner, .roster = roster, .input = &runner->input, .opening = opening};
    if (runner_wants(runner, GW_BATCH_ABANDON)) {
        put_begin(&matching, roster->status.attempts, roster->out, &roster->settings);
        return GW_OK;
    }
    struct buf settings = {0}, changes = {0};
    plan_put_digests(&runner->base, &settings, NULL);
    struct json_doc doc = {0};
    if (roster->has_begun)
        settings_list_changes(
            &changes, json_parse(&doc, buf_text(&roster->settings), roster->settings.len, 2),
            &settings);
    changes.failed |= doc.error == json_no_memory;
    json_doc_free(&doc);
    gw_code code = settings.failed || changes.failed
                       ? fail_no_memory(error)
                       : update_tasks(&matching, buf_text(&changes), error);
    put_begin(&matching, runner->options.attempts, runner->out, &settings);
    if (changes.len && roster->status.passed + roster->status.failed)
        event_printf(opening, GW_BATCH_WARNING,
                     "the results that are there were made with other settings (%s)", changes.data);
    if (matching.removed_count)
        event_printf(
            opening, GW_BATCH_WARNING,
            "the list no longer has %zu of the tasks that were here: they leave " RESULTS_FILE
            ", and their folders stay",
            matching.removed_count);
    if (roster->is_redoing && runner_wants(runner, GW_BATCH_REDO_FAILED))
        event_printf(opening, GW_BATCH_NOTE,
                     "continuing the redo that was begun: what has failed since then stays");
    free(matching.given_ids.entries);
    free(matching.known_ids.entries);
    free(matching.digests.entries);
    buf_free(&settings);
    buf_free(&changes);
    return code;
}
