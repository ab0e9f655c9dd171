/* One job's journal, and the events that the library's drivers find in it, as lines of JSON for
 * the page, with secrets masked. A feed only observes, and reads only as fast as it is read, so its
 * memory does not grow with the journal. The caller owns it, and the subject must outlive it.
 *
 *   {"record": {...}}                  a record; an agent's stdio is cut after each newline
 *   {"event": {...}, "clipped": true}  comes straight after the record that gave rise to it
 *   {"caught_up": {"turn", "usage"}, "can_steer", "calls": [{"id", "started_us"}]}
 *                                      all that has happened is told: the last turn, its usage if
 *                                      it still runs, and the rest as gw_agent_status has it
 *   {"error": "..."}                   the last line
 */
#ifndef HOST_INSPECTOR_FEED_H
#define HOST_INSPECTOR_FEED_H

#include "host/inspector/subject.h"

/* How long a live job must be silent before what may be the start of a secret is let out. */
#define FEED_SILENCE_MS 100

struct event_feed;

/* Without `follow` the feed ends where the journal ends now, and feed_fill() waits for it. */
gw_code feed_open(const struct subject *subject, const char *job, bool follow,
                  struct event_feed **out, gw_error *error);
void feed_close(struct event_feed *feed);

/* Appends some whole lines, whatever it returns. GW_OK: there may be more at once. GW_AGAIN: ask
 * again when the loop has run, and at the latest after FEED_SILENCE_MS. Anything else is the end.
 */
gw_code feed_fill(struct event_feed *feed, struct buf *out, gw_error *error);

#endif
