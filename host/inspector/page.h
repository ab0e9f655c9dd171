/* The page, put together from the files of page/, which are built into the command. The caller
 * owns the struct. */
#ifndef HOST_INSPECTOR_PAGE_H
#define HOST_INSPECTOR_PAGE_H

#include "protocol/base/buf.h"

struct inspector_page {
    struct buf html;   /* a whole document, to which blocks of data may still be added */
    struct buf policy; /* its Content-Security-Policy, which is also in `html` */
};

/* A page that is served may reach its server; any other may reach nothing. False if memory ran out.
 * Free it in either case. */
bool page_make(struct inspector_page *page, bool is_served);
void page_free(struct inspector_page *page);

/* What makes it a batch's page, when it is added to `html`. */
const char *page_batch_markup(void);

#endif
