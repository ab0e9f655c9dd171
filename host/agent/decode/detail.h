/* What an editor shows beside a call: the files that it is about, its edits, and the agent's plan.
 * Drivers gather these in the conversation's scratch buffers. Owns nothing. */
#ifndef HOST_AGENT_DECODE_DETAIL_H
#define HOST_AGENT_DECODE_DETAIL_H

#include "host/agent/decode/conversation.h"

struct location {
    const char *path;
    uint64_t line;                   /* from 1; 0 if it is not known */
    const char *old_text, *new_text; /* of an edit; a new file has only the second */
};

/* Adds to talk->locations, unless it has no path. */
void gather_location(struct conversation *talk, struct location location);
/* Adds a location for each hunk of a unified diff, or else one for the file. */
void gather_hunks(struct conversation *talk, const char *path, const char *diff);
/* As gw_event has them. */
const char *gathered_locations(const struct conversation *talk);
/* Takes NULL. */
bool has_edits(const char *locations);

/* These write the plan in talk->json. A `partial` one has only what has changed, in steps with ids.
 * Of a step, whatever is NULL is left out. */
void begin_plan(struct conversation *talk, bool partial);
void gather_step(struct conversation *talk, const char *id, const char *text, const char *status);
void report_plan(struct conversation *talk, const char *parent_id);
/* All three, for a list of objects that have a "status", and their text under `text_key`. */
void report_whole_plan(struct conversation *talk, struct json steps, const char *text_key,
                       const char *parent_id);

#endif
