/* The bridge as a layer of a template: a gzipped tar of one file, sent to a signed URL. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "host/core/timing.h"
#include "host/sandbox/e2b/template/template.h"
#include "protocol/base/encoding.h"

#define BRIDGE_MODE      0100755
#define TAR_BLOCK        ((size_t)512)
#define STORED_BLOCK_MAX 0xFFFF
#define UPLOAD_ATTEMPTS  4

void layer_hash(char hash[SHA256_HEX_LEN + 1])
{
    size_t size;
    const void *bridge = gw_bridge_executable(&size);
    char heading[128];
    (void)snprintf(heading, sizeof heading, "COPY %s %s%s%d%zu", TEMPLATE_BRIDGE_FILE,
                   TEMPLATE_BRIDGE_PATH, TEMPLATE_BRIDGE_FILE, BRIDGE_MODE, size);
    struct sha256 state;
    uint8_t digest[SHA256_LEN];
    sha256_init(&state);
    sha256_add(&state, heading, strlen(heading));
    sha256_add(&state, bridge, size);
    sha256_finish(&state, digest);
    hex_encode(digest, sizeof digest, hash);
}

/* ---- The archive. It is too small for compression to be worth a dependency. ---- */

struct tar_header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[6], version[2], unused[247];
};
_Static_assert(sizeof(struct tar_header) == TAR_BLOCK, "a tar header is one block");

static void put_tar(struct buf *out, const void *content, size_t size)
{
    static const char zeros[3 * TAR_BLOCK];
    struct tar_header header = {.name = TEMPLATE_BRIDGE_FILE,
                                .mode = "0000755",
                                .owner = "0000000",
                                .group = "0000000",
                                .time = "00000000000",
                                .type = '0',
                                .magic = "ustar",
                                .version = {'0', '0'}};
    (void)snprintf(header.size, sizeof header.size, "%011o", (unsigned)size);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    (void)snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);

    buf_add(out, &header, sizeof header);
    buf_add(out, content, size);
    buf_add(out, zeros, -size % TAR_BLOCK + 2 * TAR_BLOCK);
}

static uint32_t gzip_crc(const struct buf *content)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < content->len; i++) {
        crc ^= (uint8_t)content->data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    return ~crc;
}

static void put_little_endian(struct buf *out, uint64_t value, int bytes)
{
    for (int i = 0; i < bytes; i++)
        buf_add_char(out, (char)(value >> 8 * i));
}

/* RFC 1952, around the stored blocks of RFC 1951. */
static void put_gzip(struct buf *out, const struct buf *content)
{
    static const uint8_t header[] = {0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3};
    buf_add(out, header, sizeof header);
    for (size_t at = 0, len; at < content->len; at += len) {
        len = min_u64(content->len - at, STORED_BLOCK_MAX);
        put_little_endian(out, at + len == content->len, 1);
        put_little_endian(out, len, 2);
        put_little_endian(out, ~len, 2);
        buf_add(out, content->data + at, len);
    }
    put_little_endian(out, gzip_crc(content), 4);
    put_little_endian(out, content->len, 4);
}

static bool pack(struct buf *archive)
{
    size_t size;
    const void *bridge = gw_bridge_executable(&size);
    struct buf tar = {0};
    put_tar(&tar, bridge, size);
    put_gzip(archive, &tar);
    bool packed = !tar.failed && !archive->failed;
    buf_free(&tar);
    return packed;
}

/* ---- The upload ---- */

/* A header that the URL was not signed for spoils it, and curl adds a content type unasked. */
static void add_signed_headers(struct e2b_request *request, struct json headers)
{
    bool typed = false;
    JSON_EACH_MEMBER (key, headers) {
        const char *name = json_text(key), *value = json_text(json_next(key));
        if (!text_is_word(name) || !value || strpbrk(value, "\r\n"))
            continue;
        e2b_request_header(request, "%s: %s", name, value);
        typed |= strcasecmp(name, "Content-Type") == 0;
    }
    if (!typed)
        e2b_request_header(request, "Content-Type:");
}

/* The URL is a secret, so no message shows it. */
static gw_code fail_upload(const struct e2b_request *request, gw_error *error)
{
    if (!request->status)
        return fail(error, GW_ERR_UNREACHABLE,
                    "cannot upload the bridge to E2B's storage: %s; check the network and "
                    "HTTPS_PROXY",
                    e2b_request_trouble(request));
    return fail(error, GW_ERR_PROVIDER,
                "E2B's storage answered %d to the upload of the bridge; try again later",
                request->status);
}

static gw_code send_archive(struct e2b_request *request, gw_loop *loop, struct json slot,
                            gw_error *error)
{
    const char *url = json_text(json_get(slot, "url"));
    if (!url)
        return fail(error, GW_ERR_PROVIDER, "E2B did not say where to upload the bridge");
    for (unsigned attempts = 1;; attempts++) {
        e2b_request_rewind(request);
        add_signed_headers(request, json_get(slot, "headers"));
        gw_code code = e2b_request_start(request, loop, url, error);
        if (!code)
            code = e2b_request_wait(request, error);
        if (!request->done || code == GW_ERR_CANCELLED || request->status / 100 == 2)
            return code;
        if (attempts == UPLOAD_ATTEMPTS || !(api_is_retryable(request) || request->status == 500))
            return fail_upload(request, error);
        if ((code = wait_for(loop, api_retry_delay(request, attempts), false, error)))
            return code;
    }
}

static gw_code upload(gw_loop *loop, struct json slot, gw_error *error)
{
    struct buf archive = {0};
    gw_code code = pack(&archive) ? GW_OK : fail_no_memory(error);
    struct e2b_request request = {.method = "PUT", .body = archive.data, .body_len = archive.len};
    loop_log(loop, GW_LOG_INFO, "uploading the bridge");
    if (!code)
        code = send_archive(&request, loop, slot, error);
    e2b_request_end(&request);
    buf_free(&archive);
    return code;
}

gw_code layer_upload(gw_provider *provider, const char *id, const char *hash, gw_error *error)
{
    struct e2b_request slot = {0};
    gw_code code = api_call(&slot, provider, error, "/templates/%s/files/%s", id, hash);
    if (!code && !json_is_true(json_get(slot.json, "present")))
        code = upload(provider->loop, slot.json, error);
    e2b_request_end(&slot);
    return code;
}
