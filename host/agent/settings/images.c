#include "host/agent/settings/images.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"
#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"

/* ---- Formats. Cameras and editors append data of their own, so an image need not end its file. */

static bool png_is_whole(const uint8_t *data, size_t len)
{
    enum { SIGNATURE = 8, FRAME = 12 }; /* a chunk's length, type and checksum */
    for (uint64_t at = SIGNATURE; at + FRAME <= len; at += FRAME + (uint64_t)load_u32(data + at)) {
        if (memcmp(data + at + 4, "IEND", 4) == 0)
            return at > SIGNATURE;
    }
    return false;
}

/* Segments are skipped by their length, since a thumbnail in one has an end of its own. */
static bool jpeg_is_whole(const uint8_t *data, size_t len)
{
    enum { MARKER = 0xFF, SCAN = 0xDA, END = 0xD9 };
    size_t at = 2;
    while (at + 4 <= len && data[at] == MARKER && data[at + 1] != SCAN)
        at += data[at + 1] == MARKER ? 1 : 2 + (load_u32(data + at) & 0xFFFF);
    for (; at + 2 <= len; at++) {
        if (data[at] == MARKER && data[at + 1] == END)
            return true;
    }
    return false;
}

static size_t gif_palette_len(uint8_t flags)
{
    return flags & 0x80 ? (size_t)6 << (flags & 7) : 0;
}

/* The models see only the first frame. */
static bool gif_is_whole(const uint8_t *data, size_t len)
{
    enum { HEADER = 13, DESCRIPTOR = 10 };
    size_t at = len > HEADER ? HEADER + gif_palette_len(data[10]) : len;
    while (at + DESCRIPTOR < len && (data[at] == '!' || data[at] == ',')) {
        bool is_frame = data[at] == ',';
        at += is_frame ? DESCRIPTOR + gif_palette_len(data[at + DESCRIPTOR - 1]) + 1 : 2;
        while (at < len && data[at])
            at += 1 + (size_t)data[at];
        if (at++ < len && is_frame)
            return true;
    }
    return false;
}

static bool webp_is_whole(const uint8_t *data, size_t len)
{
    const uint8_t size[] = {data[7], data[6], data[5], data[4]};
    return load_u32(size) > 4 && load_u32(size) <= len - 8;
}

static const struct image_format {
    const char *name, *media_type;
    size_t at; /* where the signature is */
    const char *signature;
    bool (*is_whole)(const uint8_t *data, size_t len);
} formats[] = {
    {"PNG", "image/png", 0, "\x89PNG\r\n\x1A\n", png_is_whole},
    {"JPEG", "image/jpeg", 0, "\xFF\xD8\xFF", jpeg_is_whole},
    {"GIF", "image/gif", 0, "GIF8", gif_is_whole},
    {"WebP", "image/webp", 8, "WEBPVP8", webp_is_whole},
};

static const struct image_format *format_of(const uint8_t *data, size_t len)
{
    for (const struct image_format *format = formats; format < formats + COUNT_OF(formats);
         format++) {
        size_t signature_len = strlen(format->signature);
        if (len >= format->at + signature_len &&
            memcmp(data + format->at, format->signature, signature_len) == 0)
            return format;
    }
    return NULL;
}

/* ---- The list ---- */

static size_t count_of(const gw_images *images)
{
    return images ? images->count : 0;
}

static gw_code check_room(const gw_images *images, size_t len, const char *name, gw_error *error)
{
    size_t room = IMAGE_BYTES_MAX;
    for (size_t i = 0; i < count_of(images); i++)
        room -= images->items[i].content.len;
    if (count_of(images) == IMAGES_MAX)
        return fail(error, GW_ERR_LIMIT, "a prompt may have at most %d images", IMAGES_MAX);
    if (len > room)
        return fail(error, GW_ERR_LIMIT,
                    "%s is too large: a prompt's images may have %zu MiB in all; scale it down",
                    name, IMAGE_BYTES_MAX / MIB);
    return GW_OK;
}

/* `name` is for messages; with NULL the image is known by its place. */
static gw_code add(gw_images **images, const void *data, size_t len, const char *name,
                   gw_error *error)
{
    char place[32];
    (void)snprintf(place, sizeof place, "image %zu", count_of(*images) + 1);
    name = name ? name : place;
    const struct image_format *format = format_of(data, len);
    if (!format)
        return fail(error, GW_ERR_INVALID, "%s is %s", name,
                    len ? "not a PNG, JPEG, GIF or WebP image" : "empty");
    gw_code code = check_room(*images, len, name, error);
    if (code)
        return code;
    if (!format->is_whole(data, len))
        return fail(error, GW_ERR_INVALID, "%s is a %s image that is cut short or damaged", name,
                    format->name);
    struct image image = {.media_type = format->media_type};
    if (!buf_add(&image.content, data, len) ||
        (!*images && !(*images = calloc(1, sizeof **images)))) {
        buf_free(&image.content);
        return fail_no_memory(error);
    }
    (*images)->items[(*images)->count++] = image;
    return GW_OK;
}

gw_code gw_images_add(gw_images **images, const void *data, size_t len, gw_error *error)
{
    return add(images, data, data ? len : 0, NULL, error);
}

gw_code gw_images_add_file(gw_images **images, const char *path, gw_error *error)
{
    if (!path)
        return fail(error, GW_ERR_INVALID, "an image's path is missing");
    struct buf content = {.max = IMAGE_BYTES_MAX};
    gw_code code = load_path(path, &content) ? add(images, content.data, content.len, path, error)
                   : errno == EFBIG          ? check_room(*images, SIZE_MAX, path, error)
                                    : fail_errno(error, errno, "cannot read the image %s", path);
    buf_free(&content);
    return code;
}

void gw_images_free(gw_images *images)
{
    for (size_t i = 0; i < count_of(images); i++)
        buf_free(&images->items[i].content);
    free(images);
}

gw_code images_add_base64(gw_images **images, const char *text, gw_error *error)
{
    const char *comma = strncmp(text, "data:", strlen("data:")) == 0 ? strchr(text, ',') : NULL;
    struct buf bytes = {0};
    /* Tools such as base64(1) break their output into lines. */
    for (text = comma ? comma + 1 : text; *text; text += strspn(text, "\r\n")) {
        size_t line_len = strcspn(text, "\r\n");
        buf_add(&bytes, text, line_len);
        text += line_len;
    }
    size_t len = 0;
    gw_code code = bytes.failed ? fail_no_memory(error)
                   : bytes.len && !base64_decode(bytes.data, bytes.len, bytes.data, &len)
                       ? fail(error, GW_ERR_INVALID, "the \"data\" of image %zu is not base64",
                              count_of(*images) + 1)
                       : add(images, bytes.data, len, NULL, error);
    buf_free(&bytes);
    return code;
}

gw_code images_add_json(gw_images **images, struct json given, gw_error *error)
{
    static const char shape[] = "\"images\" is a list of {\"path\": FILE} or {\"data\": BASE64}";
    if (json_is_set(given) && json_type(given) != JSON_ARRAY)
        return fail(error, GW_ERR_INVALID, shape);
    JSON_EACH (image, given) {
        const char *path = json_bytes_text(json_get(image, "path"));
        const char *data = json_text(json_get(image, "data"));
        gw_code code = !path == !data ? fail(error, GW_ERR_INVALID, shape)
                       : path         ? gw_images_add_file(images, path, error)
                                      : images_add_base64(images, data, error);
        if (code)
            return code;
    }
    return GW_OK;
}

gw_code images_add_all(gw_images **images, const gw_images *more, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t i = 0; i < count_of(more) && !code; i++)
        code = add(images, more->items[i].content.data, more->items[i].content.len, NULL, error);
    return code;
}

void images_put_hashes(const gw_images *images, struct buf *out)
{
    for (size_t i = 0; i < count_of(images); i++) {
        uint8_t hash[SHA256_LEN];
        sha256_of(images->items[i].content.data, images->items[i].content.len, hash);
        buf_add(out, hash, sizeof hash);
    }
}
