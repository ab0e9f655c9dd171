/* Images that go with a prompt. A list is checked as it grows, so one that exists can be sent. The
 * caller owns it, and whatever takes one is done with it on return. docs/reference/images.md is the
 * guide. */
#ifndef GANGWAY_IMAGE_H
#define GANGWAY_IMAGE_H

#include "agent.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NULL is the empty list. */
typedef struct gw_images gw_images;

/* Each adds a copy of a PNG, JPEG, GIF or WebP image, and makes the list if `*images` is NULL.
 * GW_ERR_INVALID for anything else, or one that is cut short; GW_ERR_LIMIT past 20 images, or past
 * 20 MiB in all. After a failure the list is as it was. */
gw_code gw_images_add(gw_images **images, const void *data, size_t len, gw_error *error);
gw_code gw_images_add_file(gw_images **images, const char *path, gw_error *error);
void gw_images_free(gw_images *images);

/* As gw_agent_prompt(), but with images the text may be empty. GW_ERR_UNSUPPORTED if the agent says
 * that it takes none. */
gw_code gw_agent_prompt_with_images(gw_agent *agent, const char *prompt, const gw_images *images,
                                    gw_error *error);

#ifdef __cplusplus
}
#endif

#endif
