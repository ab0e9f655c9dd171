/* Usage: TARGET FOLDER
 * Stands in for libFuzzer: each file in the folder goes through the target as one cmocka test. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <sys/stat.h>

#include "protocol/base/buf.h"
#include "tests/fuzz/fuzz.h"

#pragma weak LLVMFuzzerInitialize

static void replay(void **path)
{
    struct stat status;
    FILE *file = fopen(*path, "rb");
    REQUIRE(file && fstat(fileno(file), &status) == 0);
    size_t len = (size_t)status.st_size;
    uint8_t *data = malloc(len); /* no longer, so that a read past the end is caught */
    REQUIRE(data && fread(data, 1, len, file) == len && fclose(file) == 0);
    LLVMFuzzerTestOneInput(data, len);
    free(data);
}

int main(int argc, char **argv)
{
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    struct buf pattern = {0};
    glob_t found;
    REQUIRE(argc == 2 && buf_printf(&pattern, "%s/*", argv[1]));
    REQUIRE(glob(pattern.data, 0, NULL, &found) == 0);

    struct CMUnitTest *tests = calloc(found.gl_pathc, sizeof *tests);
    REQUIRE(tests);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i];
        tests[i] = (struct CMUnitTest){strrchr(path, '/') + 1, replay, .initial_state = path};
    }
    int failed = _cmocka_run_group_tests(argv[1], tests, found.gl_pathc, NULL, NULL);
    free(tests);
    globfree(&found);
    buf_free(&pattern);
    return failed != 0;
}
