#include "host/acp/paths.h"

#include <string.h>

#include "host/core/text.h"

#define LOOK_AHEAD 2 /* characters, to tell "/work." from "/work.old" */

static bool leads_up(const char *path)
{
    for (; *path; path += strspn(path, "/")) {
        size_t len = strcspn(path, "/");
        if (len == strlen("..") && text_starts(path, ".."))
            return true;
        path += len;
    }
    return false;
}

bool map_path(struct path_map map, const char *path, struct buf *out)
{
    size_t len = strlen(map.from);
    bool is_relative = *path != '/';
    if (leads_up(path) ||
        (!is_relative && (!text_starts(path, map.from) || (path[len] && path[len] != '/'))))
        return false;
    buf_printf(out, "%s%s%s", map.to, is_relative ? "/" : "", is_relative ? path : path + len);
    return true;
}

static bool is_in_name(char c)
{
    return c && strchr(TEXT_ALNUM "_-", c);
}

static bool ends_name(const char *rest, size_t len)
{
    size_t dots = len && *rest == '.';
    return len == dots || !is_in_name(rest[dots]);
}

static size_t map_some(struct path_map map, char before, const char *text, size_t len,
                       bool is_whole, struct buf *out)
{
    size_t from_len = strlen(map.from), copied = 0, at = 0;
    /* To rename the root would be to rename every path. */
    for (bool maps = from_len && *map.to; at < len; before = text[at++]) {
        size_t left = len - at;
        if (!maps || text[at] != '/' || is_in_name(before) || before == '.' || before == '~' ||
            memcmp(text + at, map.from, min_u64(left, from_len)) != 0)
            continue;
        if (!is_whole && left < from_len + LOOK_AHEAD)
            break;
        if (left < from_len || !ends_name(text + at + from_len, left - from_len))
            continue;
        buf_add(out, text + copied, at - copied);
        buf_add_text(out, map.to);
        copied = at + from_len;
        at = copied - 1;
    }
    buf_add(out, text + copied, at - copied);
    return at;
}

void map_text(struct path_map map, const char *text, size_t len, struct buf *out)
{
    map_some(map, '\0', text, len, true, out);
}

size_t map_piece(struct path_map map, char before, const char *text, size_t len, struct buf *out)
{
    return map_some(map, before, text, len, false, out);
}
