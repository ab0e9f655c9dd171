/* The input is a patch. Its diff must be JSON, with a sign for each of a file's lines, and the same
 * however the patch is cut. */
#include "host/debug/diffs/abridge.h"
#include "protocol/base/json.h"
#include "tests/fuzz/fuzz.h"

static void abridge(const gw_masker *masker, struct input patch, size_t piece, struct buf *out)
{
    struct abridger abridger;
    json_open_object(out, NULL);
    abridge_begin(&abridger, masker, out);
    for (size_t at = 0; at < patch.len; at += piece)
        REQUIRE(abridge_more(&abridger, patch.data + at, min_u64(piece, patch.len - at)));
    abridge_end(&abridger);
    json_close_object(out);
}

static void check_file(struct json file)
{
    size_t signs = 0, len = 0, count = 0;
    const char *lines = json_string(json_get(file, "lines"), &len);
    json_string(json_get(file, "signs"), &signs);
    for (size_t i = 0; i < len; i++)
        count += lines[i] == '\n';
    REQUIRE(count == signs && json_text(json_get(file, "path")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    gw_masker *masker;
    struct buf whole = {0}, cut = {0};
    struct json_doc doc = {0};
    REQUIRE(gw_masker_new((const char *const[]){"a secret value", NULL}, &masker, NULL) == GW_OK);
    abridge(masker, (struct input){data, len}, len, &whole);
    abridge(masker, (struct input){data, len}, 1 + len % 7, &cut);
    REQUIRE(same_bytes(whole.data, whole.len, cut.data, cut.len));

    struct json diff = json_parse(&doc, whole.data, whole.len, JSON_DEPTH_MAX);
    REQUIRE(json_exists(diff));
    JSON_EACH (file, json_get(diff, "files"))
        check_file(file);
    json_doc_free(&doc);
    buf_free(&whole);
    buf_free(&cut);
    gw_masker_free(masker);
    return 0;
}
