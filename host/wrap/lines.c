// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#define _GNU_SOURCE /* glibc hides memmem() without it */

#include "host/wrap/lines.h"

#include <string.h>

#define CUE_MAX 64

static void look_for_cues(struct cue_watch *watch, const char *data, size_t len)
{
    struct buf *recent = &watch->recent;
    watch->is_cued |= !buf_add(recent, data, len); /* one too many does no harm */
    for (size_t i = 0; i < CUES_OF_A_ROLE && watch->cues[i] && !watch->is_cued; i++)
        watch->is_cued =
            memmem(buf_text(recent), recent->len, watch->cues[i], strlen(watch->cues[i])) != NULL;
    buf_drop_front(recent, excess(recent->len, CUE_MAX));
}

size_t cue_watch_take(struct cue_watch *watch, const char *data, size_t len)
{
    for (const char *at = data, *end = data + len; watch->cues && at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        look_for_cues(watch, at, (size_t)((newline ? newline : end) - at));
        if (!newline)
            break;
        buf_clear(&watch->recent);
        if (watch->is_cued) {
            watch->is_cued = false;
            return (size_t)(newline - data);
        }
        at = newline + 1;
    }
    return len;
}

void report_filter_end(struct report_filter *filter, struct buf *out)
{
    buf_add(out, STOCK_PREFIX, filter->held);
    filter->held = 0;
}

/* Returns how many bytes it took. */
static size_t settle_doubt(struct report_filter *filter, char next, struct buf *out)
{
    if (next != STOCK_PREFIX[filter->held]) {
        report_filter_end(filter, out);
        filter->line = LINE_OF_CLI;
        return 0;
    }
    if (++filter->held == strlen(STOCK_PREFIX))
        *filter = (struct report_filter){.line = LINE_OF_REPORT};
    return 1;
}

void report_filter_take(struct report_filter *filter, const char *data, size_t len, struct buf *out)
{
    for (const char *end = data + len; data < end; data += len) {
        if (filter->line == LINE_IN_DOUBT) {
            len = settle_doubt(filter, *data, out);
            continue;
        }
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        len = (size_t)((newline ? newline + 1 : end) - data);
        if (filter->line == LINE_OF_CLI)
            buf_add(out, data, len);
        if (newline)
            filter->line = LINE_IN_DOUBT;
    }
}
