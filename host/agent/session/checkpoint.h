/* A checkpoint is a note of a conversation's state between two turns, so that a later reader need
 * not start at the beginning. The bridge repeats the last one in the job's description. Nothing
 * here owns anything. */
#ifndef HOST_AGENT_SESSION_CHECKPOINT_H
#define HOST_AGENT_SESSION_CHECKPOINT_H

#include "host/agent/decode/conversation.h"

/* Writes one if a turn has ended since the last, or the conversation has only now begun. Does not
 * wait. */
gw_code checkpoint_leave(gw_agent *agent, gw_error *error);

/* The journal no longer has all that follows the last one. */
bool checkpoint_is_lost(const gw_job_info *info);

/* Each loads a checkpoint's state, and gives the offset to read on from; 0 if none will do. The
 * first takes the latest that is at or before `wanted`. `job` is a description. */
uint64_t checkpoint_load(gw_agent *agent, const gw_job_info *info, uint64_t wanted);
uint64_t checkpoint_before_last_turn(struct conversation *talk, struct json job);

#endif
