/* The provider exec: any command that runs its arguments in a box, as `docker exec -i NAME` does.
 */
#include <string.h>

#include "host/sandbox/remote/remote.h"

#define BLANKS " \t\r\n"

static gw_code exec_plan(gw_sandbox *sandbox, const gw_sandbox_options *options, gw_error *error)
{
    const char *via = text_or(options->via, "");
    via += strspn(via, BLANKS);
    int len = (int)strlen(via);
    while (len > 0 && strchr(BLANKS, via[len - 1]))
        len--;
    /* After one of these, the shell that is meant for the box would run on this machine. */
    if (len == 0 || strchr(";&|", via[len - 1]))
        return fail(error, GW_ERR_INVALID,
                    "the provider exec needs gw_sandbox_options.via: a command that runs its "
                    "arguments in the sandbox, such as 'docker exec -i NAME'");
    if (!text_printf(&sandbox->saved.via, "%.*s", len, via))
        return fail_no_memory(error);
    return remote_plan(sandbox, options, error);
}

static bool exec_is_complete(const struct saved *saved)
{
    return saved->via && *saved->via && remote_is_complete(saved);
}

static void exec_describe(const gw_sandbox *sandbox, struct buf *out)
{
    json_put_bytes_text(out, "via", sandbox->saved.via);
    json_put_bytes_text(out, "folder", sandbox->saved.folder);
}

static void exec_put_command(const gw_sandbox *sandbox, struct buf *out)
{
    buf_printf(out, "%s sh", sandbox->saved.via);
}

static const char *exec_place(const struct saved *saved)
{
    return saved->via;
}

static enum setback exec_explain(const gw_sandbox *sandbox, const char *words, gw_error *error)
{
    fail(error, GW_ERR_UNREACHABLE, "`%.200s sh` failed: %s", sandbox->saved.via, words);
    return SETBACK_LASTING;
}

const struct remote_kind exec_kind = {
    .kind = {.id = GW_SANDBOX_EXEC,
             .name = "exec",
             .is_complete = exec_is_complete,
             .plan = exec_plan,
             .describe = exec_describe,
             REMOTE_OPERATIONS},
    .put_command = exec_put_command,
    .place = exec_place,
    .explain = exec_explain,
};
