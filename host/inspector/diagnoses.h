/* The latest diagnosis of each session, and of each job that a page shows. The next goes on from
 * it, so that only what is new in a journal is read. The caller owns the struct, which starts
 * zeroed and owns the diagnoses. */
#ifndef HOST_INSPECTOR_DIAGNOSES_H
#define HOST_INSPECTOR_DIAGNOSES_H

#include <gangway.h>

struct kept_diagnosis {
    struct kept_diagnosis *next;
    gw_diagnosis *diagnosis;   /* or NULL */
    uint64_t made_ms;          /* 0 if none has been tried */
    uint64_t started_us, end;  /* of the job that it is of */
    const gw_job_info *latest; /* the session's, which the caller lends for one round */
    bool is_taken;             /* in this round */
    char name[];
};

struct diagnoses {
    struct kept_diagnosis *first;
};

void diagnoses_free(struct diagnoses *diagnoses);

/* Finds or adds it. NULL if memory ran out. */
struct kept_diagnosis *diagnoses_place(struct diagnoses *diagnoses, const char *name);
/* Takes over `diagnosis`, which is NULL if it could not be made. */
void diagnosis_keep(struct kept_diagnosis *kept, const gw_job_info *job, gw_diagnosis *diagnosis);
/* Whether the job's use of the CPU since then still says what it is doing now. */
bool diagnosis_is_recent(const struct kept_diagnosis *kept);
/* NULL unless the one that is kept is of this job. */
const char *diagnoses_cause(const struct diagnoses *diagnoses, const char *name,
                            const gw_job_info *job);

/* Forgets those that are no longer needed. Then set `latest` for each session. */
void diagnoses_begin_round(struct diagnoses *diagnoses);
/* The oldest that may be out of date, once in a round; else NULL. */
struct kept_diagnosis *diagnoses_take_due(struct diagnoses *diagnoses);

#endif
