/* The page with its data inside, as one file. It keeps nothing. */
#ifndef HOST_INSPECTOR_SAVED_PAGE_H
#define HOST_INSPECTOR_SAVED_PAGE_H

#include <stdio.h>

#include "host/inspector/subject.h"

/* Writes the jobs that go by `name`, up to where each ends now. The caller checks the stream. */
gw_code saved_page_write(struct subject *subject, const char *name, FILE *file, gw_error *error);

/* ---- Its parts, for a page that holds more than one subject ---- */

/* page/source.js finds these by their ids. No browser runs a script of this type. */
#define BLOCK(id) "<script type=\"application/json\" id=\"saved-" id "\">"
#define BLOCK_END "</script>\n"

gw_code saved_page_begin(FILE *file, gw_error *error);
gw_code saved_page_write_data(struct subject *subject, const char *name, FILE *file,
                              gw_error *error);
/* Writes the content of a block. */
void saved_page_write_json(FILE *file, const char *text);

#endif
