#include "host/inspector/diagnoses.h"

#include <stdlib.h>
#include <string.h>

#include "host/inspector/patience.h"
#include "protocol/base/base.h"

#define RECENT_FOR_MS (10 * SECOND_MS)

static void drop(struct kept_diagnosis **link)
{
    struct kept_diagnosis *kept = *link;
    *link = kept->next;
    gw_diagnosis_free(kept->diagnosis);
    free(kept);
}

void diagnoses_free(struct diagnoses *diagnoses)
{
    while (diagnoses->first)
        drop(&diagnoses->first);
}

static struct kept_diagnosis *find_kept(const struct diagnoses *diagnoses, const char *name)
{
    struct kept_diagnosis *kept = diagnoses->first;
    while (kept && strcmp(kept->name, name) != 0)
        kept = kept->next;
    return kept;
}

struct kept_diagnosis *diagnoses_place(struct diagnoses *diagnoses, const char *name)
{
    size_t size = strlen(name) + 1;
    struct kept_diagnosis *kept = find_kept(diagnoses, name);
    if (kept || !(kept = calloc(1, sizeof *kept + size)))
        return kept;
    memcpy(kept->name, name, size);
    kept->next = diagnoses->first;
    return diagnoses->first = kept;
}

void diagnosis_keep(struct kept_diagnosis *kept, const gw_job_info *job, gw_diagnosis *diagnosis)
{
    gw_diagnosis_free(kept->diagnosis);
    kept->diagnosis = diagnosis;
    kept->made_ms = steady_ms();
    kept->started_us = job->started_us;
    kept->end = job->end;
}

bool diagnosis_is_recent(const struct kept_diagnosis *kept)
{
    return steady_ms() - kept->made_ms < RECENT_FOR_MS;
}

static bool is_of(const struct kept_diagnosis *kept, const gw_job_info *job)
{
    return kept && kept->diagnosis && kept->started_us == job->started_us;
}

const char *diagnoses_cause(const struct diagnoses *diagnoses, const char *name,
                            const gw_job_info *job)
{
    const struct kept_diagnosis *kept = find_kept(diagnoses, name);
    return is_of(kept, job) ? kept->diagnosis->cause : NULL;
}

void diagnoses_begin_round(struct diagnoses *diagnoses)
{
    for (struct kept_diagnosis **link = &diagnoses->first, *kept; (kept = *link);) {
        if (!kept->latest && !diagnosis_is_recent(kept)) {
            drop(link);
        } else {
            kept->latest = NULL;
            kept->is_taken = false;
            link = &kept->next;
        }
    }
}

/* A live CLI can come to a stand with nothing new in its journal, as when its controller leaves. */
static bool is_due(const struct kept_diagnosis *kept)
{
    const gw_job_info *job = kept->latest;
    if (!job || kept->is_taken)
        return false;
    return !is_of(kept, job) || kept->end != job->end ||
           (strcmp(job->state, "ended") != 0 && !diagnosis_is_recent(kept));
}

struct kept_diagnosis *diagnoses_take_due(struct diagnoses *diagnoses)
{
    struct kept_diagnosis *oldest = NULL;
    for (struct kept_diagnosis *kept = diagnoses->first; kept; kept = kept->next) {
        if (is_due(kept) && (!oldest || kept->made_ms < oldest->made_ms))
            oldest = kept;
    }
    if (oldest)
        oldest->is_taken = true;
    return oldest;
}
