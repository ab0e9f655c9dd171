#include "host/sandbox/remote/way.h"

#include <unistd.h>

#include "host/core/spawn.h"
#include "protocol/disk/disk.h"

/* A relative path in the command, or `docker compose`, must mean later what it meant at first. */
void way_put_prelude(const gw_sandbox *sandbox, struct buf *out)
{
    buf_add_text(out, "cd ");
    shell_quote(out, text_or(sandbox->saved.origin, "."));
    buf_add_text(out, " 2>/dev/null; export " OUTSIDE_VARIABLE "=1; ");
}

void way_put_command(const gw_sandbox *sandbox, struct buf *out)
{
    way_put_prelude(sandbox, out);
    way_of(sandbox)->put_command(sandbox, out);
}

bool way_may_prompt(void)
{
    int terminal = open("/dev/tty", OPEN_TO_READ);
    bool is_ours = terminal >= 0 && tcgetpgrp(terminal) == getpgrp();
    close_fd(&terminal);
    return is_ours;
}
