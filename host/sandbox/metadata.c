#include "host/sandbox/metadata.h"

#include <string.h>

#include "host/core/text.h"
#include "protocol/base/encoding.h"

static size_t key_len(const char *pair)
{
    return strcspn(pair, "=");
}

gw_code metadata_check(const char *const *pairs, gw_error *error)
{
    for (; pairs && *pairs; pairs++)
        if (!key_len(*pairs) || !strchr(*pairs, '=') || !utf8_is_valid(*pairs, strlen(*pairs)))
            return fail(error, GW_ERR_INVALID,
                        "metadata must read key=value in UTF-8, unlike \"%s\"", *pairs);
    return GW_OK;
}

static bool is_given_again(const char *const *pairs)
{
    for (const char *const *later = pairs + 1; *later; later++)
        if (strncmp(*later, *pairs, key_len(*pairs) + 1) == 0)
            return true;
    return false;
}

gw_code metadata_write(char **object, const char *const *pairs, gw_error *error)
{
    struct buf out = {0};
    gw_code code = metadata_check(pairs, error);
    if (code)
        return code;
    json_open_object(&out, NULL);
    for (; pairs && *pairs; pairs++) {
        char *key = NULL;
        if (!text_printf(&key, "%.*s", (int)key_len(*pairs), *pairs))
            out.failed = true;
        else if (!is_given_again(pairs))
            json_put_text(&out, key, *pairs + key_len(*pairs) + 1);
        text_set(&key, NULL);
    }
    json_close_object(&out);
    *object = buf_take(&out);
    return *object ? GW_OK : fail_no_memory(error);
}

static bool has_pair(struct json object, const char *pair)
{
    size_t len = key_len(pair);
    JSON_EACH_MEMBER (key, object) {
        const char *name = json_text_or(key, "");
        if (strlen(name) == len && strncmp(name, pair, len) == 0)
            return json_is(json_next(key), pair + len + 1);
    }
    return false;
}

bool metadata_has(const char *object, const char *const *pairs)
{
    struct json_doc doc = {0};
    struct json members = saved_parse(&doc, object);
    while (pairs && *pairs && has_pair(members, *pairs))
        pairs++;
    json_doc_free(&doc);
    return !pairs || !*pairs;
}
