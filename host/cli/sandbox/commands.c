/* The commands that make, find, control and end sandboxes. */
#include "host/cli/sandbox/commands.h"

const struct command sandbox_commands[] = {
    {
        .name = "new",
        .usage = "NAME",
        .summary = "Create a sandbox",
        .details = "It runs the setup commands in order, and launches the bridge last. If any step "
                   "fails,\nthe sandbox is destroyed. It pauses when its lifetime runs out, so no "
                   "work is lost.",
        .examples = "gangway new dev\n"
                    "gangway new dev --setup 'sudo npm install -g pnpm' --port 3000 --lifetime 1h\n"
                    "gangway new walled --provider bwrap --deny all --mount ~/.nvm\n"
                    "gangway new here --provider local --dir .",
        .min_args = 1,
        .max_args = 1,
        .options = {create_options, env_options, json_option},
        .run = command_new,
    },
    {
        .name = "adopt",
        .usage = "NAME --sandbox ID",
        .summary = "Use an E2B sandbox that someone else made",
        .details = "It connects to the sandbox's bridge, or launches one. The sandbox still "
                   "belongs to its maker:\n"
                   "Gangway never pauses or kills it, and `destroy` only forgets the name.",
        .examples = "gangway adopt theirs --sandbox i7x2k9m4q8w1e5r3t6y0u",
        .min_args = 1,
        .max_args = 1,
        .options = {adopt_options, settings_option, json_option},
        .run = command_adopt,
    },
    {
        .name = "link",
        .usage = "NAME [URL]",
        .summary = "Name a bridge that is already running",
        .details =
            "Give its URL or --command, with its token in GANGWAY_TOKEN, or else the output of\n"
            "`gangway share` on stdin. With E2B_TRAFFIC_TOKEN set, the URL may be a private E2B "
            "port.",
        .examples = "gangway link mine wss://4000-i7x2k9m4q8w1e5r3t6y0u.e2b.app\n"
                    "gangway link lab --command 'ssh lab gangway-bridge connect'\n"
                    "gangway link theirs < invitation.txt",
        .min_args = 1,
        .max_args = 2,
        .options = {link_options, settings_option, json_option},
        .run = command_link,
    },
    {
        .name = "ls",
        .usage = "",
        .summary = "List sandboxes",
        .examples = "gangway ls\ngangway ls --all --meta owner=me --json",
        .options = {ls_options, settings_option, json_option},
        .run = command_ls,
    },
    {
        .name = "info",
        .usage = "BOX",
        .summary = "Describe a sandbox, without waking it",
        .examples = "gangway info dev",
        .min_args = 1,
        .max_args = 1,
        .options = {settings_option, json_option},
        .run = command_info,
    },
    {
        .name = "url",
        .usage = "BOX [PORT]",
        .summary = "Print the URL of a sandbox's bridge, or of another port",
        .details = "Unless the sandbox is --public, requests also need what --headers prints.",
        .examples = "gangway url dev 3000\n"
                    "gangway url dev 3000 --headers | curl -H @- \"$(gangway url dev 3000)\"",
        .min_args = 1,
        .max_args = 2,
        .options = {url_options, settings_option, json_option},
        .run = command_url,
    },
    {
        .name = "pause",
        .usage = "BOX",
        .summary = "Freeze a sandbox with its processes, and stop paying for it",
        .examples = "gangway pause dev",
        .min_args = 1,
        .max_args = 1,
        .options = {settings_option, json_option},
        .run = command_pause,
    },
    {
        .name = "resume",
        .usage = "BOX",
        .summary = "Wake a paused sandbox",
        .details =
            "It gets its whole lifetime again. This works on any machine that has the E2B key.",
        .examples = "gangway resume dev",
        .min_args = 1,
        .max_args = 1,
        .options = {settings_option, json_option},
        .run = command_resume,
    },
    {
        .name = "extend",
        .usage = "BOX DURATION",
        .summary = "Let a sandbox run at least this much longer",
        .details = "It never shortens a lifetime, and prints the deadline that E2B granted.",
        .examples = "gangway extend dev 1h",
        .min_args = 2,
        .max_args = 2,
        .options = {settings_option, json_option},
        .run = command_extend,
    },
    {
        .name = "snapshot",
        .usage = "BOX",
        .summary = "Save a sandbox, to create others from with --template",
        .details = "If an agent or a model's key has been in it, the snapshot has its files, but "
                   "no processes,\nrecorded jobs, or agents' sessions and logins. The sandbox "
                   "itself keeps them all.",
        .examples = "gangway snapshot dev --name with-deps",
        .min_args = 1,
        .max_args = 1,
        .options = {snapshot_options, settings_option, json_option},
        .run = command_snapshot,
    },
    {
        .name = "net",
        .usage = "BOX",
        .summary = "Show or replace what a sandbox may connect to",
        .details =
            "Allowing anything denies all else. The new policy replaces the whole of the old.",
        .examples = "gangway net dev --allow api.anthropic.com --allow '*.github.com'\n"
                    "gangway net dev --deny all\n"
                    "gangway net dev --allow all",
        .min_args = 1,
        .max_args = 1,
        .options = {network_options, settings_option, json_option},
        .run = command_net,
    },
    {
        .name = "relaunch",
        .usage = "BOX",
        .summary = "Replace a sandbox's bridge with the one that this command carries",
        .details = "Recorded jobs and agents keep running. If other jobs are running, it needs "
                   "--force, and stops\n"
                   "them. Tokens that were added to the old bridge stop working.",
        .examples = "gangway relaunch dev",
        .min_args = 1,
        .max_args = 1,
        .options = {relaunch_options, settings_option},
        .run = command_relaunch,
    },
    {
        .name = "destroy",
        .usage = "BOX... | --all",
        .summary = "End sandboxes, and forget their names",
        .details =
            "A sandbox from `adopt` or `link` is only forgotten. A folder given with --dir is left "
            "as it is.\n"
            "At a terminal, --all asks before it ends sandboxes that were made on another machine.",
        .examples = "gangway destroy dev\ngangway destroy --all --meta owner=me",
        .max_args = ARGS_ANY,
        .options = {destroy_options, settings_option},
        .run = command_destroy,
    },
    {
        .name = "template",
        .usage = "build|print|ls|rm [NAME]",
        .summary = "Build an E2B template, or list or remove templates and snapshots",
        .details = "A template has Node 24, pnpm and the bridge, and NAME defaults to pnpm-base. "
                   "With --agent\nit also holds the pinned CLI, so that sandboxes need install "
                   "nothing. `print` gives the\nsame as a Dockerfile.",
        .examples = "gangway template build pnpm-base\n"
                    "gangway template build ready --agent claude --agent codex --memory 4096\n"
                    "gangway template print --agent claude > Dockerfile\n"
                    "gangway template ls\n"
                    "gangway template rm with-deps",
        .min_args = 1,
        .max_args = 2,
        .options = {template_options, settings_option, json_option},
        .run = command_template,
    },
    {
        .name = "bridge",
        .usage = "--out FILE",
        .summary = "Write out the bridge, to launch it in a sandbox of your own",
        .examples = "gangway bridge --out gangway-bridge",
        .options = {bridge_options},
        .run = command_bridge,
    },
    {
        .name = "doctor",
        .usage = "",
        .summary = "Check that sandboxes work: create one, run echo in it, and destroy it",
        .examples = "gangway doctor\ngangway doctor --env-file .env --template pnpm-base",
        .options = {create_options, env_options, json_option},
        .run = command_doctor,
    },
    {0},
};
