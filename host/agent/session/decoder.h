/* Records in, events out: cuts a session's stdout and stdin into lines for its driver, and reads
 * the notes that hosts have left. Pure, like the drivers. A decoder owns its conversation, and
 * borrows one record at a time. */
#ifndef HOST_AGENT_SESSION_DECODER_H
#define HOST_AGENT_SESSION_DECODER_H

#include "host/agent/drivers/registry.h"

#define AGENT_LINE_MAX (64 * MIB)

struct line_reader {
    struct buf partial;
    bool skipping; /* to the end of a line that is too long, or whose start is lost */
};

struct gw_decoder {
    struct conversation talk;
    const struct driver *driver; /* NULL unless the job is a session's */
    char session[64];
    bool has_cues;      /* the sandbox reports the files by itself */
    struct buf project; /* that the CLI works in; else empty */
    struct buf rewind;  /* as JSON, for a job that only notes an undo or a fork; else empty */
    struct buf prompt;  /* that a wrapped CLI has among its arguments, until its turn begins */
    gw_approve policy;  /* a consumer's own, which outranks the job's; or 0 */
    uint64_t position;  /* past the last record fed */
    struct buf stderr_tail, stray_tail; /* the latter of stdout that was not understood */
    struct buf ending;                  /* how the CLI ended */

    const gw_record *record; /* NULL once it is used up */
    size_t used;
    struct line_reader input, output;
    struct json_doc doc;

    struct held_event *given;
    gw_agent_status status;
    gw_usage usage;
    const gw_event *requests[OUTSTANDING_MAX + 1], *calls[OUTSTANDING_MAX + 1];
};

/* As gw_decoder_begin(), for meta that has been parsed. */
void decoder_begin(gw_decoder *decoder, const char *job, struct json meta);
/* It holds for the requests that are read from now on. */
void decoder_set_policy(gw_decoder *decoder, gw_approve policy);
/* Reads one more line of the record, or all of one that has no lines. */
void decoder_step(gw_decoder *decoder);
/* Between turns, with nothing half read: a later decoder can start here from the saved state. */
bool decoder_is_settled(const gw_decoder *decoder);
/* Appends the last of what the CLI printed that was no protocol, on lines of its own. */
void decoder_put_last_words(const gw_decoder *decoder, struct buf *out);

#endif
