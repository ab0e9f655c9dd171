/* The input is a file of git's settings. Each setting that is read from it must be read the same
 * once it has been written again, so that no value can smuggle another setting into a copy. */
#include "host/files/git/config.h"
#include "tests/fuzz/fuzz.h"

struct expectation {
    const struct git_setting *setting;
    int count;
};

static bool compare(void *user, const struct git_setting *setting)
{
    struct expectation *expected = user;
    REQUIRE(strcmp(setting->key, expected->setting->key) == 0);
    REQUIRE(strcmp(setting->value, expected->setting->value) == 0);
    expected->count++;
    return true;
}

static bool write_and_read(void *user, const struct git_setting *setting)
{
    (void)user;
    if (strcspn(setting->key, ".") == 0 || !strchr(setting->key, '.'))
        return true; /* it has no section, and so is never written */
    struct expectation expected = {setting, 0};
    struct buf text = {0};
    struct fault fault;
    git_config_put(&text, setting->key, setting->value);
    REQUIRE(git_config_parse(buf_text(&text), "again", compare, &expected, &fault));
    REQUIRE(expected.count == 1);
    buf_free(&text);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct buf text = {0};
    struct fault fault;
    REQUIRE(buf_add(&text, data, len));
    git_config_parse(buf_text(&text), "input", write_and_read, NULL, &fault);
    buf_free(&text);
    return 0;
}
