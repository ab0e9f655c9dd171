/* The page with its data inside, as one file. It keeps nothing. */
#ifndef HOST_INSPECTOR_SAVED_PAGE_H
#define HOST_INSPECTOR_SAVED_PAGE_H

#include <stdio.h>

#include "host/inspector/subject.h"

/* Writes the jobs that go by `name`, up to where each ends now. The caller checks the stream. */
gw_code saved_page_write(struct subject *subject, const char *name, FILE *file, gw_error *error);

#endif
