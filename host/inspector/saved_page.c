#include "host/inspector/saved_page.h"

#include <stdlib.h>
#include <string.h>

#include "host/inspector/diffs.h"
#include "host/inspector/failure.h"
#include "host/inspector/feed.h"
#include "host/inspector/page.h"
#include "protocol/base/json.h"

/* Only a '<' could end the block, and in JSON it stands only in strings, where it has an escape.
 */
void saved_page_write_json(FILE *file, const char *text)
{
    const char *end = text + strlen(text);
    for (const char *less; (less = memchr(text, '<', (size_t)(end - text))); text = less + 1) {
        fwrite(text, 1, (size_t)(less - text), file);
        fputs("\\u003c", file);
    }
    fwrite(text, 1, (size_t)(end - text), file);
}

/* Empties `json`. */
static void write_json(FILE *file, struct buf *json)
{
    saved_page_write_json(file, buf_text(json));
    buf_free(json);
}

static gw_code end_object_block(FILE *file, struct buf *object, gw_code code, gw_error *error)
{
    json_close_object(object);
    if (code == GW_OK && object->failed)
        code = NO_MEMORY(error);
    if (code == GW_OK)
        write_json(file, object);
    buf_free(object);
    fputs(BLOCK_END, file);
    return code;
}

static gw_code write_survey(const struct subject *subject, const gw_job_list *jobs,
                            const char *name, FILE *file, gw_error *error)
{
    struct buf survey = {0};
    fputs(BLOCK("survey"), file);
    subject_begin_survey(subject, false, &survey);
    gw_code code = subject_put_jobs(subject, jobs, name, &survey, error);
    return end_object_block(file, &survey, code, error);
}

static gw_code write_why(struct subject *subject, const gw_job_info *job, size_t place, FILE *file,
                         gw_error *error)
{
    struct buf why = {0};
    fprintf(file, BLOCK("why-%zu"), place);
    json_open_object(&why, NULL);
    gw_code code = subject_put_why(subject, job, &why, error);
    return end_object_block(file, &why, code, error);
}

static gw_code write_feed(const struct subject *subject, const gw_job_info *job, size_t place,
                          FILE *file, gw_error *error)
{
    struct event_feed *feed;
    struct buf lines = {0};
    fprintf(file, BLOCK("feed-%zu"), place);
    gw_code code = feed_open(subject, job->id, false, &feed, error);
    while (code == GW_OK && !ferror(file)) {
        code = feed_fill(feed, &lines, error);
        write_json(file, &lines);
    }
    feed_close(feed);
    fputs(BLOCK_END, file);
    /* A job that was removed meanwhile should not cost the others. */
    return code == GW_END || code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

static gw_code write_diffs(const struct subject *subject, const char *name, FILE *file,
                           gw_error *error)
{
    char *lines;
    fputs(BLOCK("diffs"), file);
    gw_code code = subject_diffs(subject, name, 0, &lines, error);
    if (code == GW_OK)
        saved_page_write_json(file, lines);
    free(lines);
    fputs(BLOCK_END, file);
    return code;
}

gw_code saved_page_write_data(struct subject *subject, const char *name, FILE *file,
                              gw_error *error)
{
    const gw_job_list *jobs = NULL;
    gw_code code = subject_list(subject, &jobs, error);
    if (code == GW_OK && !(code = subject_look_around(subject, jobs, name, UINT64_MAX, error)))
        code = write_survey(subject, jobs, name, file, error);
    for (size_t i = 0, place = 0; code == GW_OK && i < jobs->count && !ferror(file); i++) {
        if (!job_goes_by(jobs->jobs[i], name))
            continue;
        code = write_why(subject, jobs->jobs[i], place, file, error);
        if (code == GW_OK)
            code = write_feed(subject, jobs->jobs[i], place++, file, error);
    }
    return code ? code : write_diffs(subject, name, file, error);
}

gw_code saved_page_begin(FILE *file, gw_error *error)
{
    struct inspector_page page;
    bool is_made = page_make(&page, false);
    if (is_made)
        fputs(buf_text(&page.html), file);
    page_free(&page);
    return is_made ? GW_OK : NO_MEMORY(error);
}

gw_code saved_page_write(struct subject *subject, const char *name, FILE *file, gw_error *error)
{
    gw_code code = saved_page_begin(file, error);
    return code ? code : saved_page_write_data(subject, name, file, error);
}
