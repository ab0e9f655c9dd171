/* An editor's prompt, which is a list of content blocks, as the text and images that agents take.
 * Only what the blocks hold goes along: a link is never followed. The caller owns the result. */
#ifndef HOST_ACP_CONTENT_H
#define HOST_ACP_CONTENT_H

#include <gangway.h>

#include "host/acp/paths.h"
#include "protocol/base/json.h"

/* What each embedded resource begins with. They follow the user's own words. */
#define CONTEXT_OPENING "\n\n<context ref=\""

struct content {
    struct buf text;
    gw_images *images;
};

/* Fills a zeroed `content`. Free it whatever happens. */
gw_code content_read(struct content *content, struct json blocks, struct path_map inward,
                     gw_error *error);
void content_free(struct content *content);

#endif
