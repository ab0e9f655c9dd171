/* A batch's attempts as subjects: the recording of one that is done, and the sandbox of one that
 * runs. The folder owns those that are open. */
#ifndef HOST_INSPECTOR_BATCH_RUNS_H
#define HOST_INSPECTOR_BATCH_RUNS_H

#include "host/inspector/batch/folder.h"
#include "host/inspector/subject.h"

/* The subject of the attempt "ID/NUMBER" as that stands now. It holds until the next sweep. */
gw_code runs_open(struct batch_folder *folder, const char *name, struct subject **subject,
                  gw_error *error);
/* Closes those that none of the streams reads, and that nobody has asked for lately: a link would
 * keep its sandbox from expiring. With NULL, it closes all. */
void runs_sweep(struct batch_folder *folder, struct list *streams);

#endif
