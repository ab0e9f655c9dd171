/* A copy of a project that is a project too: it has the same push and marks, and no pulls. */
#include <string.h>

#include "host/project/file.h"
#include "host/project/snapshot.h"
#include "host/project/states.h"

/* Copies the project $1 to $2, with its home to $3. A part of a repository is a symlink into the
 * tree that goes with it. Objects never change, so the two may share them. */
static const char copy_script[] =
    GIT_PREAMBLE "real=$(pwd -P) from=$(pwd -P) to=$2\n"
                 "cd \"${HOME%/" PROJECT_PUSHES "/*}\"\n"
                 "if [ -L \"$1\" ] && [ -n \"$prefix\" ]; then\n"
                 "    from=${real%/\"${prefix%/}\"} to=$2.repo\n"
                 "fi\n"
                 "mkdir -- \"$to\"\n"
                 "trap 'rm -rf -- \"$scratch\" \"$to\" \"$2\" \"$3\"' EXIT\n"
                 "[ \"$to\" = \"$2\" ] || ln -s -- \"${to##*/}/${prefix%/}\" \"$2\"\n"
                 "cp -a -- \"$from/.\" \"$to\"\n"
                 "rm -rf \"$3\"\n"
                 "mkdir -p \"$3/git\"\n"
                 "for part in \"$HOME\"/* \"$HOME\"/.[!.]* \"$GIT_DIR\"/*; do\n"
                 "    copy=$3${part#\"$HOME\"}\n"
                 "    case ${part#\"$HOME\"/} in\n"
                 "    record | pulls | git | scratch.* | '.[!.]*') ;;\n"
                 "    git/objects | indexes) cp -Rl \"$part\" \"$copy\" 2>/dev/null ||\n"
                 "        { rm -rf \"$copy\" && cp -R \"$part\" \"$copy\"; } ;;\n"
                 "    *) cp -R \"$part\" \"$copy\" ;;\n"
                 "    esac\n"
                 "done\n"
                 "trap 'rm -rf \"$scratch\"' EXIT\n"
                 "printf '%s\\n' \"$real\" \"$(cd -P -- \"$2\" && pwd -P)\"\n";

/* A file that is older than the record, and has the size and mtime that were pushed, is taken to be
 * as pushed. So what differs in the state $1 must be newer. */
static const char touch_script[] =
    GIT_PREAMBLE "git diff-tree -r -z --name-only --diff-filter=M \"$(cat \"$GIT_DIR/pushed\")\" "
                 "\"${1%% *}\" |\n"
                 "    xargs -0 -r touch -ch --\n";

static gw_code copy_record(const gw_project *project, const gw_project *copy, gw_error *error)
{
    struct project_file record = {0};
    struct manifest pushed = {0};
    struct buf members = {0};
    gw_code code =
        project_file_load(project->view, project->record.data, &record, &pushed, 1, error);
    json_put_bytes_text(&members, "directory", gw_project_directory(copy));
    JSON_EACH_MEMBER (key, record.header)
        if (json_text(key) && !json_is(key, "version") && !json_is(key, "directory"))
            json_put_value(&members, json_text(key), json_next(key));
    if (!code)
        code = project_file_save(project->view, copy->record.data, 0, &members, &pushed, 1, error);
    project_file_free(&record);
    manifest_free(&pushed);
    buf_free(&members);
    return code;
}

static gw_code take_back(gw_view *view, const char *directory, const char *state, gw_error *error)
{
    gw_project *copy;
    struct departure departure = {0};
    gw_code code = project_open_header(view, directory, &copy, error);
    if (!code && !(code = departure_take(copy, state, &departure, error)) &&
        !(code = state_restore(copy, &departure, state, error)))
        code = git_run(copy, &(struct git_run){touch_script, .arguments = {state}}, error);
    departure_free(&departure);
    gw_project_close(copy);
    return code;
}

static gw_code require_free(gw_view *view, const char *directory, gw_error *error)
{
    gw_file_info *info;
    gw_code code = gw_file_stat(view, directory, 0, &info, error);
    gw_file_info_free(info);
    if (!code)
        return fail(error, GW_ERR_EXISTS,
                    "%s exists in the sandbox; give the fork another name, or remove that",
                    directory);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

gw_code project_fork(const gw_project *project, const char *directory, const char *state,
                     struct buf *places, gw_error *error)
{
    gw_project *copy = project_new(project->view, directory);
    if (!copy)
        return fail_no_memory(error);
    struct git_run run = {
        copy_script, {gw_project_directory(project), directory, copy->home.data}, .output = places};
    gw_code code = require_free(project->view, directory, error);
    if (!code && !(code = git_run(project, &run, error)) &&
        !(code = copy_record(project, copy, error)))
        code = take_back(project->view, directory, state, error);
    gw_project_close(copy);
    return code;
}
