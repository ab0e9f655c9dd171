/* A job's "cues": a process between its program and its stdin and stdout, which holds back each
 * line that has a cue in it until it has taken stock of the files, and reports that on stdout. So
 * the journal says what had changed by then, with no client and even with no bridge. The process is
 * one of the job's tree, and owns all that it has. */
#ifndef BRIDGE_JOBS_CUES_FILTER_H
#define BRIDGE_JOBS_CUES_FILTER_H

#include "protocol/base/json.h"

#define FILTER_NAME "gangway-cues"

/* For a process of one thread that is about to become the program. Does nothing if `cues` is not
 * set. Fails with errno set. */
bool filter_interpose(struct json cues);

#endif
