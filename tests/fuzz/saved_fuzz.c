/* The input is a sandbox.json. One that is accepted must be written and read again unchanged, and
 * must be fit to describe. */
#include "host/sandbox/kinds.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(const struct saved *saved)
{
    struct buf first = {0}, second = {0};
    struct saved again = {0};
    saved_write(saved, &first);
    REQUIRE(saved_read(&again, first.data, first.len, NULL) == GW_OK);
    saved_write(&again, &second);
    REQUIRE(same_bytes(first.data, first.len, second.data, second.len));
    saved_free(&again);
    buf_free(&first);
    buf_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    gw_sandbox *sandbox = handle_new(NULL);
    if (saved_read(&sandbox->saved, (const char *)data, len, NULL) == GW_OK &&
        kinds_recognise(sandbox, NULL) == GW_OK) {
        check_round_trip(&sandbox->saved);
        const char *json = gw_sandbox_describe(sandbox)->json;
        REQUIRE(is_json(json, strlen(json)));
        gw_sandbox_may_reach(sandbox, "api.example.com");
        gw_sandbox_may_reach(sandbox, "192.0.2.1");
    }
    gw_sandbox_close(sandbox);
    return 0;
}
