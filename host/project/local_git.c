#include "host/project/local_git.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/child.h"
#include "host/core/text.h"
#include "host/project/remote/url.h"
#include "host/project/snapshot.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/remove.h"

#define WORDS_MAX  300 /* of git's, in a message */
#define TIMEOUT_MS (360 * MINUTE_MS)

extern char **environ;

/* A program that is run from a hook has these, and they name another repository. */
#define FORGET_REPOSITORY                                                                          \
    "unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_PREFIX\n"

/* A child is in the background, where a question on the terminal would stop it for good. So would
 * a server that falls silent. */
static const char preamble[] =
    "set -e\n"
    "command -v git >/dev/null || { echo git is not installed on this machine; exit 1; }\n"
    "scratch=$0\n" FORGET_REPOSITORY "export GIT_NO_REPLACE_OBJECTS=1 GIT_TERMINAL_PROMPT=0\n"
    "export SSH_ASKPASS=\"${SSH_ASKPASS:-false}\" SSH_ASKPASS_REQUIRE=force\n"
    "export GIT_HTTP_LOW_SPEED_LIMIT=\"${GIT_HTTP_LOW_SPEED_LIMIT:-1}\"\n"
    "export GIT_HTTP_LOW_SPEED_TIME=\"${GIT_HTTP_LOW_SPEED_TIME:-600}\"\n"
    "exec <\"$scratch/in\" >\"$scratch/out\"\n";

gw_code local_git_open(struct local_git *git, gw_loop *loop, const char *directory, gw_error *error)
{
    const char *given = getenv("TMPDIR"), *parent = given && *given == '/' ? given : "/tmp";
    git->loop = loop;
    if (!buf_add_text(&git->directory, directory) ||
        !buf_printf(&git->scratch, "%s/gangway-git-XXXXXX", parent)) {
        buf_free(&git->scratch);
        return fail_no_memory(error);
    }
    if (mkdtemp(git->scratch.data))
        return GW_OK;
    gw_code code = fail_errno(error, errno, "cannot make a folder in %s", parent);
    buf_free(&git->scratch);
    return code;
}

void local_git_close(struct local_git *git)
{
    struct fault fault;
    if (git->scratch.len > 0 && !remove_own_tree(git->scratch.data, &fault))
        loop_log(git->loop, GW_LOG_WARNING, "%s", fault.message);
    buf_free(&git->scratch);
    buf_free(&git->directory);
}

static gw_code write_input(const struct local_git *git, const struct buf *input, gw_error *error)
{
    struct buf path = {0};
    if ((input && input->failed) || !buf_printf(&path, "%s/in", git->scratch.data))
        return fail_no_memory(error);
    int fd = open(path.data, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    gw_code code = fd >= 0 && (!input || write_all(fd, input->data, input->len))
                       ? GW_OK
                       : fail_errno(error, errno, "cannot write %s", path.data);
    close_fd(&fd);
    buf_free(&path);
    return code;
}

static gw_code read_output(const struct local_git *git, struct buf *output, gw_error *error)
{
    struct buf path = {0};
    if (!buf_printf(&path, "%s/out", git->scratch.data))
        return fail_no_memory(error);
    gw_code code =
        load_path(path.data, output) ? GW_OK : fail_errno(error, errno, "cannot read git's answer");
    if (output->len > 0 && output->data[output->len - 1] == '\n')
        buf_truncate(output, output->len - 1);
    buf_free(&path);
    return code;
}

/* Puts git's words on one line, without its labels, its hints, and the credentials in a URL. */
static gw_code fail_with_words(const char *failure, struct child *child, gw_error *error)
{
    static const char *const labels[] = {"fatal: ", "error: ", "remote: "};
    struct buf words = {0};
    for (char *rest = child->output.data, *line; rest && (line = strtok_r(rest, "\r\n", &rest));) {
        for (size_t i = 0; i < COUNT_OF(labels); i++)
            line += text_starts(line, labels[i]) ? strlen(labels[i]) : 0;
        if (*line && !text_starts(line, "hint:") && buf_add_text(&words, words.len > 0 ? "; " : ""))
            add_without_credentials(&words, line);
    }
    if (words.len == 0)
        buf_printf(&words, "git exited with %d", child->status);
    gw_code code = fail(error, GW_ERR_IO, "%s: %.*s", failure, WORDS_MAX, buf_text(&words));
    buf_free(&words);
    return code;
}

gw_code local_git_run(const struct local_git *git, const struct local_run *run, gw_error *error)
{
    struct child child = {
        .title = "git", .timeout_ms = TIMEOUT_MS, .cancellable = !run->holds_lock};
    struct buf script = {0};
    gw_code code = buf_printf(&script, "%s%s", preamble, run->script)
                       ? write_input(git, run->input, error)
                       : fail_no_memory(error);
    const char *argv[] = {
        "/bin/sh",
        "-c",
        script.data,
        git->scratch.data,
        run->arguments[0],
        run->arguments[1],
        run->arguments[2],
        run->arguments[3],
        NULL,
    };
    if (!code)
        code = child_run(&child, git->loop, git->directory.data, argv, (const char *const *)environ,
                         error);
    if (!code && child.status != 0)
        code = fail_with_words(run->failure, &child, error);
    if (!code && run->output)
        code = read_output(git, run->output, error);
    buf_free(&child.output);
    buf_free(&script);
    return code;
}

gw_code local_git_id(const struct local_git *git, struct local_run run, char id[OBJECT_ID_SIZE],
                     gw_error *error)
{
    struct buf output = {.max = KIB};
    run.output = &output;
    gw_code code = local_git_run(git, &run, error);
    if (!code && output.len > 0 && !is_object_id(output.data))
        code = fail(error, GW_ERR_IO, "%s: git named no object", run.failure);
    if (!code)
        (void)snprintf(id, OBJECT_ID_SIZE, "%s", buf_text(&output));
    buf_free(&output);
    return code;
}

gw_code local_git_head(gw_loop *loop, const char *directory, char id[OBJECT_ID_SIZE],
                       bool *is_known, gw_error *error)
{
    enum { UNBORN = 1 };
    static const char *const argv[] = {
        "/bin/sh", "-c", FORGET_REPOSITORY "git rev-parse -q --verify HEAD 2>/dev/null", NULL};
    struct child child = {.title = "git", .cancellable = true};
    gw_code code = child_run(&child, loop, directory, argv, (const char *const *)environ, error);
    buf_truncate(&child.output, excess(child.output.len, 1));
    const char *answer = buf_text(&child.output);
    *is_known =
        !code && (child.status == 0 ? is_object_id(answer) : child.status == UNBORN && !*answer);
    (void)snprintf(id, OBJECT_ID_SIZE, "%s", *is_known ? answer : "");
    buf_free(&child.output);
    return code;
}
