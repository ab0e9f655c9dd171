#include "host/acp/content.h"

#include <string.h>

#include "host/agent/settings/images.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "protocol/base/encoding.h"

#define FILE_SCHEME "file://"

struct content_reading {
    struct content *content;
    struct path_map inward;
    struct buf context;
};

static void add_unescaped(struct buf *out, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        int high = text[i] == '%' && i + 2 < len ? hex_digit(text[i + 1]) : -1;
        int low = high < 0 ? -1 : hex_digit(text[i + 2]);
        bool is_escape = low >= 0 && (high || low);
        buf_add_char(out, (char)(is_escape ? high << 4 | low : text[i]));
        i += is_escape ? 2 : 0;
    }
}

/* A file in the folder goes by its path in the sandbox, with any lines that the URI picks out. */
static void add_reference(struct buf *out, struct path_map inward, const char *uri)
{
    const char *start = text_starts(uri, FILE_SCHEME "/") ? uri + strlen(FILE_SCHEME) : uri;
    size_t len = strcspn(start, "?#");
    struct buf path = {0};
    add_unescaped(&path, start, len);
    bool is_mapped = *buf_text(&path) == '/' && map_path(inward, path.data, out);
    buf_add_text(out, is_mapped ? start + len : uri);
    out->failed |= path.failed;
    buf_free(&path);
}

/* Editors cut a sentence in two around a mention, and leave its spaces in place. */
static void separate(struct buf *text, char next)
{
    if (text->len && !strchr(" \t\n(", text->data[text->len - 1]) && !strchr(" \t\n.,;:?!)", next))
        buf_add_char(text, ' ');
}

static gw_code read_mention(struct content_reading *reading, struct json resource, gw_error *error)
{
    const char *uri = json_text(json_get(resource, "uri"));
    if (!uri)
        return fail(error, GW_ERR_INVALID, "a resource in the prompt has no \"uri\"");
    separate(&reading->content->text, '/');
    add_reference(&reading->content->text, reading->inward, uri);
    return GW_OK;
}

static gw_code read_resource(struct content_reading *reading, struct json resource, gw_error *error)
{
    const char *uri = json_text_or(json_get(resource, "uri"), "");
    const char *text = json_text(json_get(resource, "text"));
    const char *blob = json_text(json_get(resource, "blob"));
    if (blob && text_starts(json_text_or(json_get(resource, "mimeType"), ""), "image/"))
        return images_add_base64(&reading->content->images, blob, error);
    if (!text)
        return fail(error, GW_ERR_INVALID, "the resource %.300s is neither text nor an image", uri);
    buf_add_text(&reading->context, CONTEXT_OPENING);
    add_reference(&reading->context, reading->inward, uri);
    buf_printf(&reading->context, "\">\n%s\n</context>", text);
    return read_mention(reading, resource, error);
}

static gw_code read_block(struct content_reading *reading, struct json block, gw_error *error)
{
    struct json type = json_get(block, "type");
    if (json_is(type, "resource_link"))
        return read_mention(reading, block, error);
    if (json_is(type, "resource"))
        return read_resource(reading, json_get(block, "resource"), error);
    if (json_is(type, "image"))
        return images_add_base64(&reading->content->images,
                                 json_text_or(json_get(block, "data"), ""), error);
    if (!json_is(type, "text"))
        return fail(error, GW_ERR_INVALID,
                    "a prompt may hold text, images, resources and links, but not '%.40s'",
                    json_text_or(type, ""));
    const char *text = json_text(json_get(block, "text"));
    if (!text)
        return fail(error, GW_ERR_INVALID, "a prompt's \"text\" is a string with no NUL in it");
    separate(&reading->content->text, *text);
    map_text(reading->inward, text, strlen(text), &reading->content->text);
    return GW_OK;
}

gw_code content_read(struct content *content, struct json blocks, struct path_map inward,
                     gw_error *error)
{
    struct content_reading reading = {.content = content, .inward = inward};
    gw_code code = GW_OK;
    JSON_EACH (block, blocks) {
        if ((code = read_block(&reading, block, error)))
            break;
    }
    buf_add_text(&content->text, buf_text(&reading.context));
    if (!code && (content->text.failed || reading.context.failed))
        code = fail_no_memory(error);
    buf_free(&reading.context);
    const char *text = buf_text(&content->text);
    if (!code && !content->images && !text[strspn(text, " \t\r\n")])
        return fail(error, GW_ERR_INVALID, "the prompt is empty");
    return code;
}

void content_free(struct content *content)
{
    buf_free(&content->text);
    gw_images_free(content->images);
}
