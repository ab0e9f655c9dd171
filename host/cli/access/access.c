/* The commands that reach into a sandbox, or let someone else in. */
#include "host/cli/access/access_commands.h"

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
    {
        .name = "share",
        .usage = "BOX",
        .summary = "Print an invitation to watch a sandbox",
        .details = "A colleague pipes the invitation to `gangway link NAME`, and needs no E2B key. "
                   "They can read\n"
                   "what every job prints, and change nothing. If it lets them reach more, a "
                   "warning says so.",
        .examples = "gangway share dev\ngangway share dev --ttl 10m --name alice",
        .min_args = 1,
        .max_args = 1,
        .options = {share_options, settings_option, json_option},
        .run = command_share,
    },
    {
        .name = "token",
        .usage = "new [BOX] | ls BOX | revoke BOX ID",
        .summary = "Make, list and revoke a bridge's tokens",
        .details =
            "`new` prints a token, which clients keep, and its hash, which a bridge is given. "
            "With\n"
            "BOX, that bridge accepts it from then on. `revoke` also ends the token's connections.",
        .examples = "gangway token new\n"
                    "gangway token new dev --scope restricted --ttl 8h --name ci\n"
                    "gangway token ls dev\n"
                    "gangway token revoke dev 3f9c2a71d0be",
        .min_args = 1,
        .max_args = 3,
        .options = {token_options, settings_option, json_option},
        .run = command_token,
    },
    {
        .name = "bridge-log",
        .usage = "BOX",
        .summary = "Print the bridge's own log: connections, jobs and refusals",
        .examples = "gangway bridge-log dev\ngangway bridge-log dev -f",
        .min_args = 1,
        .max_args = 1,
        .options = {bridge_log_options, settings_option, json_option},
        .run = command_bridge_log,
    },
    {0},
};
