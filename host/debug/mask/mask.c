/* The masker: records wait in a queue, and their bytes in one lane for each stream, where a secret
 * is contiguous however the records cut it. A record leaves once its lane is scanned past it. */
#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"
#include "host/debug/mask/scan.h"
#include "protocol/base/list.h"

#define HELD_MAX    (16 * MIB)
#define RESCAN_FREE KIB /* a longer undecided end is looked at again only once it has doubled */

enum { LANE_STDIN, LANE_STDOUT, LANE_STDERR, LANE_WHOLE_TEXTS, LANES };

struct mask_lane {
    struct buf text, masked;
    struct mask_scan scan;
    size_t given;     /* where the first record that is still queued starts */
    size_t released;  /* by a flush, though it may be undecided */
    size_t undecided; /* how much the last scan left */
};

struct queued {
    struct list node;
    gw_record record;
    char data[]; /* filled in as it leaves */
};

struct gw_masker {
    struct secrets secrets;
    struct mask_lane lanes[LANES];
    struct list queue;
    size_t held; /* bytes in the queue */
    struct queued *given;
};

gw_code gw_masker_new(const char *const *secrets, gw_masker **masker, gw_error *error)
{
    bool fits = (*masker = calloc(1, sizeof **masker)) != NULL;
    if (fits) {
        list_init(&(*masker)->queue);
        secrets_add_forms(&(*masker)->secrets);
    }
    for (; fits && secrets && *secrets; secrets++)
        fits = secrets_add(&(*masker)->secrets, *secrets);
    if (fits)
        return GW_OK;
    gw_masker_free(*masker);
    *masker = NULL;
    return fail_no_memory(error);
}

void gw_masker_free(gw_masker *masker)
{
    if (!masker)
        return;
    for (size_t i = 0; i < LANES; i++) {
        buf_free(&masker->lanes[i].text);
        buf_free(&masker->lanes[i].masked);
    }
    secrets_free(&masker->secrets);
    LIST_EACH (struct queued, queued, &masker->queue, node)
        free(queued);
    free(masker->given);
    free(masker);
}

void gw_masker_apply(const gw_masker *masker, char *text, size_t len)
{
    /* Secrets may overlap, so it is better to look at a copy, but not worth failing for. */
    char *original = malloc(len + 1);
    if (original)
        memcpy(original, text, len);
    secrets_scan(&masker->secrets, &(struct mask_scan){0}, original ? original : text, text, len,
                 true);
    free(original);
}

/* ---- Lanes ---- */

static struct mask_lane *lane_of(gw_masker *masker, gw_record_type type)
{
    return &masker->lanes[type == GW_RECORD_STDIN    ? LANE_STDIN
                          : type == GW_RECORD_STDOUT ? LANE_STDOUT
                          : type == GW_RECORD_STDERR ? LANE_STDERR
                                                     : LANE_WHOLE_TEXTS];
}

static void scan_lane(const gw_masker *masker, struct mask_lane *lane, struct mask_scan *scan,
                      bool is_whole)
{
    secrets_scan(&masker->secrets, scan, buf_text(&lane->text), lane->masked.data, lane->text.len,
                 is_whole);
    lane->undecided = lane->text.len - lane->scan.at;
}

/* Nothing that comes later continues what the lane has. */
static void finish_lane(const gw_masker *masker, struct mask_lane *lane)
{
    scan_lane(masker, lane, &lane->scan, true);
    lane->scan.in_delta = false;
    lane->scan.envelope = 0;
}

static void compact_lane(struct mask_lane *lane)
{
    size_t done = min_u64(lane->given, excess(lane->scan.at, LOOK_BACK_MAX));
    if (done <= lane->text.len / 2)
        return;
    buf_drop_front(&lane->text, done);
    buf_drop_front(&lane->masked, done);
    lane->scan.at -= done;
    for (size_t i = 0; i < COUNT_OF(lane->scan.keys); i++)
        lane->scan.keys[i].end = excess(lane->scan.keys[i].end, done);
    lane->given -= done;
    lane->released = excess(lane->released, done);
}

/* ---- Records ---- */

static bool breaks_streams(gw_record_type type)
{
    return type == GW_RECORD_GAP || type == GW_RECORD_SPAWNED || type == GW_RECORD_RESTART ||
           type == GW_RECORD_EXITED;
}

static bool enqueue(gw_masker *masker, struct mask_lane *lane, const gw_record *record)
{
    if (!buf_reserve(&lane->text, record->len) || !buf_reserve(&lane->masked, record->len))
        return false;
    struct queued *queued = calloc(1, sizeof *queued + record->len + 1);
    if (!queued)
        return false;
    queued->record = (gw_record){.type = record->type,
                                 .offset = record->offset,
                                 .next = record->next,
                                 .time_us = record->time_us,
                                 .data = queued->data,
                                 .len = record->len};
    list_append(&masker->queue, &queued->node);
    masker->held += sizeof *queued + record->len;
    buf_add(&lane->text, record->data, record->len);
    buf_add(&lane->masked, record->data, record->len);
    return true;
}

gw_code gw_masker_feed(gw_masker *masker, const gw_record *record, gw_error *error)
{
    struct mask_lane *lane = lane_of(masker, record->type);
    compact_lane(lane);
    if (!enqueue(masker, lane, record))
        return fail_no_memory(error);

    size_t pending = lane->text.len - lane->scan.at;
    if (lane == &masker->lanes[LANE_WHOLE_TEXTS] || lane->undecided > HELD_MAX)
        finish_lane(masker, lane);
    else if (lane->undecided < RESCAN_FREE || pending >= 2 * lane->undecided)
        scan_lane(masker, lane, &lane->scan, false);
    for (size_t i = 0; i < LANES && breaks_streams(record->type); i++)
        finish_lane(masker, &masker->lanes[i]);
    if (masker->held > HELD_MAX)
        gw_masker_flush(masker);
    return GW_OK;
}

void gw_masker_flush(gw_masker *masker)
{
    for (struct mask_lane *lane = masker->lanes; lane < masker->lanes + LANES; lane++) {
        if (lane->released == lane->text.len)
            continue;
        scan_lane(masker, lane, &lane->scan, false);
        struct mask_scan trial = lane->scan;
        scan_lane(masker, lane, &trial, true);
        lane->released = lane->text.len;
    }
}

const gw_record *gw_masker_next(gw_masker *masker)
{
    free(masker->given);
    masker->given = NULL;
    struct queued *first = LIST_HEAD_ITEM(struct queued, &masker->queue, node);
    if (!first)
        return NULL;
    size_t len = first->record.len;
    struct mask_lane *lane = lane_of(masker, first->record.type);
    if (lane->given + len > max_u64(lane->scan.at, lane->released))
        return NULL;

    memcpy(first->data, buf_text(&lane->masked) + lane->given, len);
    lane->given += len;
    masker->held -= sizeof *first + len;
    list_remove(&first->node);
    masker->given = first;
    return &first->record;
}
