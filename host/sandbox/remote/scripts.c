#include "host/sandbox/remote/scripts.h"

#include <stdio.h>
#include <string.h>

#include "host/core/spawn.h"
#include "host/sandbox/create.h"
#include "host/sandbox/remote/way.h"
#include "protocol/wire/envelope.h"

#define TOLD "\ngangway:"
#define TELL "tell() { printf '\\ngangway:%s=%s\\n' \"$1\" \"$2\"; }\n"

/* A root in /tmp may have been swept away, and its name taken by another user. */
#define IS_OURS "[ -O \"$root\" ] && [ ! -h \"$root\" ]"
#define ENTER   IS_OURS " && [ -d \"$folder\" ] || exit 4\n"

extern char **environ;

/* A sticky folder keeps others from renaming what is ours. Whoever owns / is as good as root. */
static const char choose_root[] =
    "is_guarded() {\n"
    "  dir=$1\n"
    "  while set -- $(ls -ldn \"${dir:-/}\"); do\n"
    "    case $3 in 0 | \"$me\" | \"$top\") ;;\n"
    "      *) echo \"${dir:-/} belongs to another user\"; return 1; esac\n"
    "    case $1 in ?????????[tT]*) ;; ?????w* | ????????w*)\n"
    "      echo \"others can write to ${dir:-/}\"; return 1; esac\n"
    "    [ \"$dir\" ] || return 0\n"
    "    dir=${dir%/*}\n"
    "  done\n"
    "}\n"
    "can_run() {\n"
    "  echo '#!/bin/sh' >\"$1\" && chmod 700 \"$1\" && \"$1\"\n"
    "  ran=$?; rm -f \"$1\"; return $ran\n"
    "}\n"
    "try() {\n"
    "  [ -d \"$1\" ] || { echo \"${1:-HOME} is no folder\"; return 1; }\n"
    "  root=$(cd \"$1\" && pwd -P) && root=${root%/} && is_guarded \"$root\" || return\n"
    "  root=$root/$2\n"
    "  said=$(mkdir -m 700 \"$root\" 2>&1) || [ -d \"$root\" ] || { echo \"$said\"; return 1; }\n"
    "  " IS_OURS " || { echo \"$root is not ours\"; return 1; }\n"
    "  is_guarded \"$root\" && can_run \"$root/trial.$$\"\n"
    "}\n"
    "set -f; me=$(id -u) && set -- $(ls -ldn /) && top=$3 || exit\n"
    "try \"$HOME\" .gangway-boxes || try /var/tmp \"gangway-boxes-$me\" ||\n"
    "  try /tmp \"gangway-boxes-$me\" || exit\n"
    "set +f\n";

static const char tell_of_root[] =
    "tell root \"$root\"; tell outside \"$" OUTSIDE_VARIABLE "\"\n"
    "for file in \"$root\"/gangway-bridge-*; do\n"
    "  [ ! -x \"$file\" ] || tell \"${file##*/}\" $(wc -c <\"$file\")\n"
    "done";

/* The sandbox has a link of its own, so the shared file can be deleted at any time. */
static const char install[] =
    "shared=$root/$bridge own=$folder/gangway-bridge part=$folder/part.$$\n"
    "if [ \"$size\" != 0 ]; then\n"
    "  cat >\"$part\" || exit\n"
    "  [ $(wc -c <\"$part\") = \"$size\" ] || { echo 'the upload was cut short'; exit 1; }\n"
    "  chmod 500 \"$part\" && mv -f \"$part\" \"$shared\" || exit\n"
    "fi\n"
    "[ \"$own\" -ef \"$shared\" ] ||\n"
    "  { ln \"$shared\" \"$part\" || cp \"$shared\" \"$part\"; mv -f \"$part\" \"$own\"; }\n";

static const char prepare_launch[] =
    "run() { \"$own\" \"$@\" --state \"$folder/state\"; }\n"
    "join() { run authorize --token-sha256 \"$hash\" && run status; }\n"
    "[ -z \"$replace\" ] && said=$(join 2>&1) && echo \"$said\" && exit\n"
    "tell launched yes\n"
    "case $dir in '') dir=$folder/work ;; '~' | '~/'*) dir=$HOME${dir#?} ;; /*) ;;\n"
    "  *) dir=./$dir; esac\n"
    "mkdir -p \"$dir\" && cd \"$dir\" || exit\n"
    "[ -d \"$HOME\" ] && [ -w \"$HOME\" ] || { mkdir -p \"$folder/home\"; HOME=$folder/home; }\n"
    "[ -d \"$TMPDIR\" ] || unset TMPDIR\n"
    "export HOME PATH\n"
    "set -- \"$own\" --no-port --daemon --state \"$folder/state\" --token-sha256 \"$hash\" "
    "$replace\n"
    "(unset OLDPWD SSH_CLIENT SSH_CONNECTION " OUTSIDE_VARIABLE;

/* Another process may have launched one just now. */
static const char finish_launch[] =
    "\nexec \"$@\") || { [ -z \"$replace\" ] && sleep 1 && said=$(join 2>&1) && echo \"$said\"; }";

static void assign(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, "%s=", name);
    shell_quote(out, value);
    buf_add_char(out, '\n');
}

static void name_folder(struct buf *out, const char *folder)
{
    assign(out, "folder", folder);
    buf_add_text(out, "root=${folder%/*}\n");
}

void script_survey(struct buf *out, const char *folder)
{
    buf_add_text(out, TELL "tell system \"$(uname -s)\"; tell machine \"$(uname -m)\"\n");
    if (folder)
        name_folder(out, folder);
    buf_add_text(out, folder ? ENTER : choose_root);
    buf_add_text(out, tell_of_root);
}

bool script_told(const struct buf *output, const char *name, char *value, size_t size)
{
    char key[128];
    (void)snprintf(key, sizeof key, TOLD "%s=", name);
    const char *at = strstr(buf_text(output), key);
    at = at ? at + strlen(key) : "";
    return (size_t)snprintf(value, size, "%.*s", (int)strcspn(at, "\n"), at) < size;
}

void script_complaints(const struct buf *output, char *words, size_t size)
{
    size_t used = 0;
    *words = '\0';
    for (const char *at = buf_text(output); used < size && (at = strchr(at, '\n')); at++) {
        int len = (int)strcspn(at + 1, "\n");
        if (len > 0 && !text_starts(at, TOLD))
            used += (size_t)snprintf(words + used, size - used, "%s%.*s", used ? "; " : "", len,
                                     at + 1);
    }
}

bool script_can_export(const char *variable)
{
    size_t len = strspn(variable, TEXT_ALNUM "_");
    return len > 0 && variable[len] == '=' && !strchr(TEXT_DIGITS, variable[0]);
}

/* Only their names are sent. */
static void add_outside_names(struct buf *out)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (script_can_export(*variable) && !create_inherits(*variable))
            buf_printf(out, " %.*s", (int)strcspn(*variable, "="), *variable);
}

void script_launch(struct buf *out, const struct remote_launch *launch)
{
    char hash[SHA256_HEX_LEN + 1];
    token_hash(launch->saved->token, hash);
    name_folder(out, launch->saved->folder);
    assign(out, "bridge", launch->bridge);
    assign(out, "dir", text_or(launch->directory, ""));
    buf_printf(out, "size=%zu hash=%s replace=%s\n", launch->upload_size, hash,
               launch->replaces ? "--replace" : "");
    if (launch->is_first)
        buf_add_text(out, "[ -d \"$folder\" ] || mkdir -m 700 \"$folder\" || exit\n");
    buf_add_text(out, TELL ENTER);
    buf_add_text(out, install);
    buf_add_text(out, prepare_launch);
    if (launch->sheds_environment)
        add_outside_names(out);
    for (size_t i = 0; i < launch->saved->env.count; i++) {
        buf_add_text(out, "\nexport ");
        shell_quote(out, launch->saved->env.items[i]);
    }
    buf_add_text(out, finish_launch);
}

void script_control(struct buf *out, const char *folder, const char *verb)
{
    name_folder(out, folder);
    buf_printf(out,
               ENTER "[ -x \"$folder/gangway-bridge\" ] || exit 3\n"
                     "\"$folder/gangway-bridge\" %s --state \"$folder/state\"",
               verb);
}

/* On one line at the end, so that the shell has read all of it before the link's bytes come. */
void script_connect(struct buf *out, const char *folder)
{
    name_folder(out, folder);
    buf_add_text(out, IS_OURS " && [ -x \"$folder/gangway-bridge\" ] && exec "
                              "\"$folder/gangway-bridge\" connect --framed --state "
                              "\"$folder/state\"; printf '" CONNECT_ABSENT "'; exit 3\n");
}

/* Some tools, such as Go, leave read-only folders. Neither chmod -R nor rm follows a link. */
void script_destroy(struct buf *out, const char *folder)
{
    buf_add_char(out, '(');
    script_control(out, folder, "stop");
    buf_add_text(out, ")\ncase $? in 0 | 3) ;; 4) exit 4 ;; *) exit 1; esac\n");
    name_folder(out, folder);
    buf_add_text(out, "said=$(rm -rf \"$folder\" 2>&1) ||\n"
                      "  { chmod -R u+rwx \"$folder\"; rm -rf \"$folder\"; }");
}
