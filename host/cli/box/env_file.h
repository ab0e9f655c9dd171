/* Reading .env files as people save them. A value is what Node's dotenv and `node --env-file` make
 * of it, wherever those two agree. Errors and warnings name the file and the line, and never quote
 * a value. */
#ifndef HOST_CLI_BOX_ENV_FILE_H
#define HOST_CLI_BOX_ENV_FILE_H

#include <gangway.h>

#include "host/cli/box/env_set.h"

/* What a file is read into. The sets are the caller's, and are added to. */
struct env_sink {
    struct variables *values;
    /* "FILE, line N" for each name; empty where a name alone took the shell's value. */
    struct variables *places;
    /* Optional. Hears of each line that is skipped, or that a shell would read in another way. */
    void (*warn)(const char *message);
};

bool env_text_read(const struct env_sink *sink, const char *path, const char *bytes, size_t len,
                   gw_error *error);
bool env_file_read(const struct env_sink *sink, const char *path, gw_error *error);

#endif
