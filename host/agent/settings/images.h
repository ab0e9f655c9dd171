/* The inside of gw_images. A list owns the bytes of its images. */
#ifndef HOST_AGENT_SETTINGS_IMAGES_H
#define HOST_AGENT_SETTINGS_IMAGES_H

#include "host/agent/drivers/driver.h"

#define IMAGES_MAX 20
/* In base64 that stays under the 32 MB that Anthropic's API takes in one request. */
#define IMAGE_BYTES_MAX (20 * MIB)

struct gw_images {
    struct image items[IMAGES_MAX];
    size_t count;
};

/* `text` may also be a "data:" URL. */
gw_code images_add_base64(gw_images **images, const char *text, gw_error *error);
/* Adds each of the "images" of a JSON prompt, which may be missing. */
gw_code images_add_json(gw_images **images, struct json given, gw_error *error);
/* Adds each of `more`, which may be NULL. */
gw_code images_add_all(gw_images **images, const gw_images *more, gw_error *error);
/* Appends the SHA-256 of each. */
void images_put_hashes(const gw_images *images, struct buf *out);

#endif
