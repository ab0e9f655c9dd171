/* The table of the file commands, with their options and help. */
#include "host/cli/box/box.h"
#include "host/cli/files/private.h"

static const struct option_spec recursive_option[] = {
    {"recursive", 'r', OPTION_FLAG, NULL, "include directories, with all that they hold"},
    {0},
};

static const struct option_spec exclude_option[] = {
    {"exclude", 0, OPTION_LIST, "PATTERN", "leave out what matches, as in .gitignore"},
    {0},
};

static const struct option_spec include_option[] = {
    {"include", 0, OPTION_LIST, "PATTERN", "include what matches, even if git ignores it"},
    {0},
};

static const struct option_spec gitignore_option[] = {
    {"gitignore", 0, OPTION_FLAG, NULL, "leave out what git would ignore"},
    {0},
};

static const struct option_spec dry_run_option[] = {
    {"dry-run", 0, OPTION_FLAG, NULL, "list the changes, and make none"},
    {0},
};

static const struct option_spec delete_option[] = {
    {"delete", 0, OPTION_FLAG, NULL, "remove from DST what is not in SRC, except what is excluded"},
    {0},
};

static const struct option_spec turn_options[] = {
    {"turn", 0, OPTION_NUMBER, "N", "only what this turn changed; `gangway turns` lists them"},
    {"session", 0, OPTION_TEXT, "NAME", "the session of that turn, if there are several"},
    {0},
};

static const struct option_spec fs_options[] = {
    {"long", 'l', OPTION_FLAG, NULL, "ls: show mode, owner, size and time"},
    {"dereference", 'L', OPTION_FLAG, NULL, "stat: describe what a symlink leads to"},
    {"parents", 'p', OPTION_FLAG, NULL, "mkdir: make the parents, as it always does"},
    {"force", 0, OPTION_FLAG, NULL, "rm: do not mind if it is missing"},
    {"offset", 0, OPTION_NUMBER, "N", "cat: skip this many bytes"},
    {"length", 0, OPTION_NUMBER, "N", "cat: print at most this many bytes"},
    {"lines", 0, OPTION_TEXT, "A-B", "cat: print only these lines; also A, or A- for the rest"},
    {0},
};

static const struct option_spec destination_option[] = {
    {"project", 0, OPTION_TEXT, "PATH", "the new folder in the sandbox (default: named like DIR)"},
    {0},
};

static const struct option_spec project_option[] = {
    {"project", 0, OPTION_TEXT, "PATH",
     "the project's folder in the sandbox (default: the last pushed)"},
    {0},
};

static const struct option_spec patch_option[] = {
    {"patch", 0, OPTION_TEXT, "FILE", "write the patch to this file"},
    {0},
};

static const struct option_spec branch_option[] = {
    {"branch", 0, OPTION_TEXT, "NAME", "bring them as commits on this branch, and write no file"},
    {0},
};

const struct command file_commands[] = {
    {
        .name = "cp",
        .lists_when_verbose = true,
        .usage = "SRC... DST",
        .summary = "Copy files into or out of a sandbox",
        .details =
            "One side is BOX:PATH. \"./\" forces a local path, and \"-\" is stdin or stdout.\n"
            "If DST is a directory, the copy goes inside it. A file is replaced whole or not\n"
            "at all.",
        .examples = "gangway cp notes.txt box:docs/\n"
                    "gangway cp -r box:dist .\n"
                    "tar c src | gangway cp - box:src.tar",
        .min_args = 2,
        .max_args = ARGS_ANY,
        .options = {recursive_option, exclude_option, gitignore_option, include_option,
                    settings_option},
        .run = run_cp,
    },
    {
        .name = "sync",
        .lists_when_verbose = true,
        .usage = "SRC DST",
        .summary = "Make one directory mirror another, sending only what differs",
        .details = "One side is BOX:PATH. DST gets the contents of SRC, with or without a last\n"
                   "slash. A file is sent if its size or mtime differs.",
        .examples = "gangway sync --gitignore . box:app\n"
                    "gangway sync --delete --dry-run box:app/dist dist",
        .min_args = 2,
        .max_args = 2,
        .options = {delete_option, exclude_option, gitignore_option, include_option, dry_run_option,
                    json_option, settings_option},
        .run = run_sync,
    },
    {
        .name = "fs",
        .usage = "BOX ACTION [ARG]...",
        .summary = "List, read, change and watch a sandbox's files",
        .details = "  ls [PATH]...         list a directory\n"
                   "  stat PATH...         describe a file\n"
                   "  cat PATH...          print a file, or a range of it\n"
                   "  write PATH           replace a file with stdin\n"
                   "  append PATH          add stdin to the end of a file\n"
                   "  mkdir PATH...        make a directory and its parents\n"
                   "  mv PATH... TO        rename, or move into a directory\n"
                   "  rm PATH...           remove a file or an empty directory; with -r, any\n"
                   "  chmod MODE PATH...   set an octal mode\n"
                   "  symlink TARGET PATH  make a symlink\n"
                   "  watch [PATH]...      print each change under a path, until interrupted",
        .examples = "gangway fs box ls -l src\n"
                    "gangway fs box cat --lines 10-20 src/main.c\n"
                    "gangway fs box watch . --exclude node_modules --json",
        .min_args = 2,
        .max_args = ARGS_ANY,
        .options = {fs_options, recursive_option, exclude_option, json_option, settings_option},
        .run = run_fs,
    },
    {
        .name = "push",
        .usage = "BOX [DIR|URL]",
        .summary = "Copy a project into a sandbox, and record it for diff and pull",
        .details = "It copies DIR (default: the current folder) to a new folder in the sandbox, "
                   "and prints that\n"
                   "folder's name. Files that git ignores are left out. The repository is copied "
                   "too, without\n"
                   "credentials or hooks. A git URL[#REF] is first cloned on the host, with your "
                   "credentials.",
        .examples = "gangway push box .\n"
                    "gangway push box ../api --project services/api",
        .min_args = 1,
        .max_args = 2,
        .options = {destination_option, exclude_option, include_option, settings_option},
        .run = run_push,
    },
    {
        .name = "diff",
        .usage = "BOX",
        .summary = "Print the agent's work since the push, as a patch for git apply",
        .examples = "gangway diff box | git apply\n"
                    "gangway diff box --patch fix.patch\n"
                    "gangway diff box --turn 2",
        .min_args = 1,
        .max_args = 1,
        .options = {project_option, patch_option, turn_options, json_option, settings_option},
        .run = run_diff,
    },
    {
        .name = "pull",
        .lists_when_verbose = true,
        .usage = "BOX [DIR]",
        .summary = "Bring back the files that the agent has changed since the push",
        .details = "The files are written to DIR (default: the current folder). Nothing under .git "
                   "is touched.\n"
                   "If you have changed one of the same files, nothing at all is pulled.\n"
                   "With --branch, the changes become commits in DIR's repository, the agent's own "
                   "commits too.\n"
                   "The branch must be new, or be as an earlier pull left it.",
        .examples = "gangway pull box --dry-run\n"
                    "gangway pull box --branch fix\n"
                    "gangway pull box ../api --project services/api",
        .min_args = 1,
        .max_args = 2,
        .options = {project_option, branch_option, dry_run_option, json_option, settings_option},
        .run = run_pull,
    },
    {0},
};

gw_view *open_view(struct cli *cli, const char *box)
{
    cli_catch_signals(cli);
    gw_client *client = cli_connect(cli, box);
    return client ? gw_client_view(client) : NULL;
}
