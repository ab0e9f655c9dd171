/* The input is a .env file. What is read from it must be well formed, and must come back the same
 * from a file that quotes every value. */
#include "host/cli/box/env_file.h"
#include "protocol/base/encoding.h"
#include "tests/fuzz/fuzz.h"

static bool read_text(struct variables *variables, const char *text, size_t len, gw_error *error)
{
    struct variables places = {0};
    bool read = env_text_read(&(struct env_sink){variables, &places, NULL}, "f", text, len, error);
    REQUIRE(places.count == variables->count);
    variables_free(&places);
    return read;
}

/* With an escaped quote at the end of the value, which turns every escape on. */
static void write_quoted(struct buf *file, const char *item)
{
    const char *value = strchr(item, '=');
    REQUIRE(value && value > item && utf8_is_valid(item, strlen(item)));
    buf_printf(file, "%.*s=\"", (int)(value - item), item);
    for (const char *c = value + 1; *c; c++) {
        if (strchr("\"\\\r", *c))
            buf_add_char(file, '\\');
        buf_add(file, *c == '\r' ? "r" : c, 1);
    }
    buf_add_text(file, "\\\"\"\r\n");
}

static void check_round_trip(const struct variables *variables)
{
    struct buf file = {0};
    struct variables again = {0};
    gw_error error;
    for (size_t i = 0; i < variables->count; i++)
        write_quoted(&file, variables->items[i]);
    REQUIRE(read_text(&again, buf_text(&file), file.len, &error));
    REQUIRE(again.count == variables->count); /* so no name stood twice */
    for (size_t i = 0; i < again.count; i++) {
        size_t len = strlen(variables->items[i]);
        REQUIRE(strncmp(again.items[i], variables->items[i], len) == 0);
        REQUIRE(strcmp(again.items[i] + len, "\"") == 0);
    }
    variables_free(&again);
    buf_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct variables variables = {0};
    gw_error error;
    if (read_text(&variables, (const char *)data, len, &error))
        check_round_trip(&variables);
    else
        REQUIRE(error.code == GW_ERR_INVALID && error.message[0] == 'f');
    REQUIRE(!variables.items || !variables.items[variables.count]);
    variables_free(&variables);
    return 0;
}
