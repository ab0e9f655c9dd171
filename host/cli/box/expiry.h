/* When a sandbox expires, and other times, in words. Owns nothing. */
#ifndef BOX_EXPIRY_H
#define BOX_EXPIRY_H

#include "host/cli/base/cli.h"

struct phrase {
    char text[96];
};

struct phrase span_of(uint64_t ms);
struct phrase date_of(uint64_t ms);
struct phrase time_until(uint64_t ms);
struct phrase expiry_of(const gw_sandbox_info *info);

/* For --detach and the like: says on stderr when cli_sandbox() expires, if it does. */
void cli_say_deadline(struct cli *cli);

#endif
