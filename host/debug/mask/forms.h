/* Well-known keys, which are found by their form although nobody has named them. No I/O. Callers
 * own every text. */
#ifndef HOST_DEBUG_MASK_FORMS_H
#define HOST_DEBUG_MASK_FORMS_H

#include "host/debug/mask/cursor.h"

/* How each form begins, for an index from 0, and then NULL. */
const char *form_start(size_t index);

/* Masks a key that begins at `text`. `masked` stands for `start`, where the whole text begins.
 * False if it is too early to tell. */
bool mask_form(struct mask_scan *scan, const char *start, struct cursor text, char *masked,
               bool is_whole);

#endif
