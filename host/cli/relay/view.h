/* Jobs, their records and their results, as the commands print them. Owns nothing. */
#ifndef RELAY_VIEW_H
#define RELAY_VIEW_H

#include "host/cli/base/cli.h"

/* Writes the record as one JSON object. */
void record_put_json(struct buf *out, const gw_record *record);
/* Says on stderr what a person should know of a record that is not output, if anything. */
void record_remark(const char *job, const gw_record *record);
/* Says how the job ended, unless its exit status says it all. */
void result_remark(const char *job, const gw_result *result);

void print_job_table(const gw_job_list *list);
void print_job_details(const gw_job_info *job);

#endif
