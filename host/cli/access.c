/* The commands that reach into a sandbox, or let someone else in. */
#include "host/cli/access_commands.h"

const struct command access_commands[] = {
    {
        .name = "forward",
        .usage = "BOX LOCAL:REMOTE...",
        .summary = "Carry TCP from a port here to a port in the sandbox",
        .details =
            "It runs until it is interrupted, and connections survive a reconnect. One number\n"
            "stands for both ports. The port that listens may be 0, which picks a free one.",
        .examples = "gangway forward dev 8080:3000\n"
                    "gangway forward dev 9229 0:5173\n"
                    "gangway forward dev --reverse 5432:5432",
        .min_args = 2,
        .max_args = ARGS_ANY,
        .options = {forward_options, settings_option, json_option},
        .run = command_forward,
    },
    {0},
};
