/* The input's first line is a path, and the rest is a .gitignore. Rules that are lifted to the top
 * from a folder below must judge the path as they did there, and rules that are dropped again must
 * leave no trace. */
#include "protocol/disk/ignore.h"
#include "tests/fuzz/fuzz.h"

#define FOLDER "one/two/"

static bool is_walkable(const char *path)
{
    size_t len = strlen(path);
    return len && *path != '/' && path[len - 1] != '/' && !strstr(path, "//");
}

static void check_rules(const char *lines, const char *path)
{
    struct ignore below = {0}, lifted = {0};
    struct buf text = {0};
    REQUIRE(ignore_add(&below, lines, strlen(FOLDER)));
    ignore_lift(lines, 2, &text);
    REQUIRE(ignore_add(&lifted, buf_text(&text), 0));
    size_t count = ignore_count(&below);
    REQUIRE(ignore_add(&below, "*\n", 0) && ignore_matches(&below, count, path, false));
    ignore_truncate(&below, count);

    REQUIRE(ignore_matches(&below, 0, path, false) == ignore_matches(&lifted, 0, path, false));
    REQUIRE(ignore_matches(&below, 0, path, true) == ignore_matches(&lifted, 0, path, true));
    ignore_free(&below);
    ignore_free(&lifted);
    buf_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct input rest = {data, len}, first = take_until(&rest, '\n');
    struct buf path = {0};
    buf_add_text(&path, FOLDER);
    buf_add(&path, first.data, first.len);
    char *lines = strndup((const char *)rest.data, rest.len);
    if (is_walkable(path.data))
        check_rules(lines, path.data);
    free(lines);
    buf_free(&path);
    return 0;
}
