#include "host/inspector/streams.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "host/inspector/failure.h"

#define BLOCK_LEN (64 * KIB)

struct http_stream {
    struct list link;
    struct MHD_Connection *connection;
    const struct subject *subject;
    struct event_feed *feed; /* NULL once it has ended */
    struct buf lines;
    size_t sent;
    bool is_asleep;
};

static void end_feed(struct http_stream *stream)
{
    feed_close(stream->feed);
    stream->feed = NULL;
}

/* True if there is something to send, or the end. */
static bool has_news(struct http_stream *stream)
{
    if (stream->sent < stream->lines.len || !stream->feed)
        return true;
    gw_error error;
    buf_clear(&stream->lines);
    stream->sent = 0;
    gw_code code = feed_fill(stream->feed, &stream->lines, &error);
    if (code != GW_OK && code != GW_AGAIN)
        end_feed(stream);
    return stream->lines.len || !stream->feed;
}

static ssize_t read_stream(void *user, uint64_t position, char *block, size_t room)
{
    (void)position;
    struct http_stream *stream = user;
    if (!has_news(stream)) {
        stream->is_asleep = true;
        MHD_suspend_connection(stream->connection);
        return 0;
    }
    if (stream->lines.failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t len = min_u64(room, stream->lines.len - stream->sent);
    memcpy(block, buf_text(&stream->lines) + stream->sent, len);
    stream->sent += len;
    return len ? (ssize_t)len : MHD_CONTENT_READER_END_OF_STREAM;
}

static void free_stream(void *user)
{
    struct http_stream *stream = user;
    list_remove(&stream->link);
    feed_close(stream->feed);
    buf_free(&stream->lines);
    free(stream);
}

/* The daemon does not watch a sleeping connection. A reader sends nothing more, so a socket that is
 * readable has been closed. */
static void end_if_deserted(struct http_stream *stream)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(stream->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    if (info && poll(&(struct pollfd){.fd = info->connect_fd, .events = POLLIN}, 1, 0) > 0)
        end_feed(stream);
}

static size_t count_feeds(struct list *streams)
{
    size_t count = 0;
    LIST_EACH (struct http_stream, stream, streams, link) {
        end_if_deserted(stream);
        count += stream->feed != NULL;
    }
    return count;
}

gw_code stream_respond(struct list *streams, struct MHD_Connection *connection,
                       const struct subject *subject, const char *job,
                       struct MHD_Response **response, gw_error *error)
{
    if (count_feeds(streams) >= STREAMS_MAX)
        return FAILURE(error, GW_ERR_LIMIT,
                       "%d tabs are following jobs already; close one, and reload this one",
                       STREAMS_MAX);
    struct http_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NO_MEMORY(error);
    stream->connection = connection;
    stream->subject = subject;
    list_append(streams, &stream->link);

    gw_code code = feed_open(subject, job, true, &stream->feed, error);
    if (code == GW_OK && !(*response = MHD_create_response_from_callback(
                               MHD_SIZE_UNKNOWN, BLOCK_LEN, read_stream, stream, free_stream)))
        code = NO_MEMORY(error);
    if (code == GW_OK) /* A tab in the background may not read for a long time. */
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    else
        free_stream(stream);
    return code;
}

bool streams_read(struct list *streams, const struct subject *subject)
{
    LIST_EACH (struct http_stream, stream, streams, link) {
        if (stream->feed && stream->subject == subject)
            return true;
    }
    return false;
}

bool streams_wake(struct list *streams)
{
    bool woke = false;
    LIST_EACH (struct http_stream, stream, streams, link) {
        if (!stream->is_asleep)
            continue;
        end_if_deserted(stream);
        if (!has_news(stream))
            continue;
        stream->is_asleep = false;
        MHD_resume_connection(stream->connection);
        woke = true;
    }
    return woke;
}

void streams_end(struct list *streams)
{
    LIST_EACH (struct http_stream, stream, streams, link)
        end_feed(stream);
    streams_wake(streams);
}
