/* A batch as one file that needs no server. Callers own all that they pass. */
#ifndef HOST_INSPECTOR_BATCH_REPORT_H
#define HOST_INSPECTOR_BATCH_REPORT_H

#include <stdio.h>

#include "host/inspector/batch/folder.h"

/* Writes the whole table, and the patches and recordings of the attempts that are done, as far as
 * there is room. It opens no sandbox. The caller checks the stream. */
gw_code batch_report_write(struct batch_folder *folder, FILE *file, gw_error *error);

#endif
