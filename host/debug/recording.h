/* The layout of a recording, which docs/reference/recordings.md describes: a header, and then
 * checked journal records, among which a few of the file's own say where each job begins. Owns
 * nothing. */
#ifndef HOST_DEBUG_RECORDING_H
#define HOST_DEBUG_RECORDING_H

#include "protocol/wire/record.h"

#define RECORDING_MARK    "\367GWRCRD\n"
#define RECORDING_VERSION 1

enum { RECORDING_AT_VERSION = 8, RECORDING_AT_TIME = 12, RECORDING_HEADER_LEN = 20 };

/* Stored values: never renumber. Types from the first of these on are never a journal's. */
enum recording_entry {
    RECORDING_JOB = 240,       /* its description */
    RECORDING_GAP = 241,       /* 8 bytes: the offset at which the journal goes on */
    RECORDING_DIAGNOSIS = 242, /* JSON */
    RECORDING_END = 243,       /* empty */
    RECORDING_DIFF = 244,      /* JSON: one of the lines of gw_diffs() */
};

#endif
