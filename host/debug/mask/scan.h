/* Finding secrets in a text, however they are spelled there. No I/O. A `struct secrets` owns its
 * copies of them, and a zeroed one is empty; callers own every text. */
#ifndef HOST_DEBUG_MASK_SCAN_H
#define HOST_DEBUG_MASK_SCAN_H

#include "host/debug/mask/cursor.h"
#include "protocol/base/buf.h"

struct secrets {
    struct buf plain, encoded;       /* a NUL follows each; the second has their base64 */
    bool is_initial[256];            /* one of those begins with this byte, */
    uint8_t is_second[256][256 / 8]; /* and goes on with this one */
    bool has_forms;
};

/* False if memory ran out. */
bool secrets_add(struct secrets *secrets, const char *value);
/* Adds all that has the form of a well-known key. */
void secrets_add_forms(struct secrets *secrets);
void secrets_free(struct secrets *secrets);

/* Writes '*' into `masked`, which may be `text` itself, wherever `text` has a secret. Unless the
 * text `is_whole`, it stops at the first place that only more text can decide. */
void secrets_scan(const struct secrets *secrets, struct mask_scan *scan, const char *text,
                  char *masked, size_t len, bool is_whole);

#endif
