#include "host/cli/relay/feed.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/base/terminal.h"
#include "protocol/wire/wire.h"

#define READ_MAX  (128 * KIB - 16) /* fills one frame */
#define TYPED_MAX MIB

/* Joining displaced any earlier writer, so the count is final. If it cannot be read, nothing is
 * sent. */
static void learn_what_to_skip(struct feed *feed, const gw_job_info *job)
{
    struct json_doc doc = {0};
    struct json description = json_parse(&doc, job->json, strlen(job->json), JSON_DEPTH_MAX);
    feed->to_skip = json_u64_or(json_get(description, "stdin_bytes"), doc.error ? UINT64_MAX : 0);
    feed->is_repeat = false;
    feed->has_ended = !(job->flags & GW_JOB_STDIN);
    json_doc_free(&doc);
    if (feed->to_skip && !feed->has_ended)
        cli_say("job %s already has the first %" PRIu64 " bytes of its stdin, so those are skipped",
                job->id, feed->to_skip);
}

static void send_typed(struct feed *feed)
{
    size_t len = min_u64(feed->typed.len, gw_job_room(feed->job));
    if (len > 0 && gw_job_write(feed->job, feed->typed.data, len, NULL) == GW_OK)
        buf_drop_front(&feed->typed, len);
}

/* The keyboard is read ahead of the job, so that the detach key works when that takes nothing. */
static size_t wanted(const struct feed *feed)
{
    if (terminal_is_raw())
        return min_u64(excess(TYPED_MAX, feed->typed.len), READ_MAX);
    if (!feed->forwards || feed->has_ended || feed->is_repeat)
        return 0;
    return min_u64(feed->to_skip ? feed->to_skip : gw_job_room(feed->job), READ_MAX);
}

bool feed_prepare(struct feed *feed)
{
    if (feed->is_repeat && gw_job_describe(feed->job))
        learn_what_to_skip(feed, gw_job_describe(feed->job));
    send_typed(feed);
    return wanted(feed) > 0;
}

static enum feed_news break_off(int trouble)
{
    cli_say("cannot read stdin: %s", strerror(trouble));
    return FEED_BROKEN;
}

static enum feed_news take_keys(struct feed *feed, const char *keys, size_t len)
{
    const char *key =
        feed->detach_key == NO_DETACH_KEY ? NULL : memchr(keys, feed->detach_key, len);
    if (feed->forwards && !buf_add(&feed->typed, keys, key ? (size_t)(key - keys) : len))
        return break_off(ENOMEM);
    send_typed(feed);
    return key ? FEED_DETACHED : FEED_GOES_ON;
}

static enum feed_news take_end(struct feed *feed)
{
    feed->has_ended = true;
    if (feed->to_skip == 0) {
        gw_job_close_stdin(feed->job);
        return FEED_GOES_ON;
    }
    cli_say("stdin is shorter than what job %s already has, so it is not the same input; the job "
            "goes on, and `gangway attach` can add to its stdin",
            gw_job_id(feed->job));
    return FEED_MISMATCH;
}

/* Any failure to write but this one shows in the job's journal, or means that it wants no more. */
static enum feed_news take_data(struct feed *feed, const char *data, size_t len)
{
    if (feed->to_skip)
        feed->to_skip -= len;
    else if (gw_job_write(feed->job, data, len, NULL) == GW_ERR_NO_MEMORY)
        return break_off(ENOMEM);
    return FEED_GOES_ON;
}

enum feed_news feed_read(struct feed *feed)
{
    static char input[READ_MAX];
    size_t size = wanted(feed);
    if (size == 0)
        return FEED_GOES_ON;
    ssize_t len = read(STDIN_FILENO, input, size);
    if (len < 0 && (errno == EINTR || errno == EAGAIN))
        return FEED_GOES_ON;
    if (terminal_is_raw())
        return len > 0 ? take_keys(feed, input, (size_t)len) : FEED_HUNG_UP;
    if (len < 0)
        return break_off(errno); /* end-of-file would pass a part off as the whole */
    return len > 0 ? take_data(feed, input, (size_t)len) : take_end(feed);
}

void feed_free(struct feed *feed)
{
    buf_free(&feed->typed);
}
