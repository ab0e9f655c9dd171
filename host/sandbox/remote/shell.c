#include "host/sandbox/remote/shell.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/remote/way.h"

#define HASTY_MS    (10 * SECOND_MS)
#define LOGIN_MS    MINUTE_MS
#define SCRIPT_MS   (10 * MINUTE_MS)
#define SHIELDED_MS (3 * SECOND_MS)
#define NOTICE_MS   (5 * SECOND_MS)

/* These set a script's output apart from a banner's. An echo of the request holds neither. */
#define BEGINS "gangway-script-begins"
#define ENDS   "\ngangway-script-ends "
#define REQUEST                                                                                    \
    "(printf 'gangway-script-%%s\\n' begins\n%s\n) 2>&1; "                                         \
    "printf '\\ngangway-script-%%s %%d\\n' ends $?\n"

static gw_loop *loop_of(const struct box_shell *shell)
{
    return shell->sandbox->provider->loop;
}

/* What follows `marker` in the output, once that line is whole; or NULL. */
static const char *after(const struct box_shell *shell, const char *marker)
{
    const char *at = strstr(buf_text(&shell->command->out), marker);
    return at && strchr(at + strlen(marker), '\n') ? at + strlen(marker) : NULL;
}

static bool has_begun(void *shell)
{
    return after(shell, BEGINS) || ((struct box_shell *)shell)->command->has_ended;
}

static bool has_finished(void *shell)
{
    return after(shell, ENDS) || ((struct box_shell *)shell)->command->has_ended;
}

static gw_code send_request(struct box_shell *shell, gw_error *error)
{
    gw_code code = GW_OK;
    if (!shell->command) {
        struct buf command = {0};
        way_put_command(shell->sandbox, &command);
        code = command.failed ? fail_no_memory(error)
                              : coprocess_start(loop_of(shell), command.data, SPAWN_APART,
                                                &shell->command, error);
        buf_free(&command);
    }
    if (!code && !coprocess_send(shell->command, shell->request.data, shell->request.len, false))
        code = fail_no_memory(error);
    return code;
}

gw_code box_shell_start(struct box_shell *shell, const struct buf *script, gw_error *error)
{
    shell->started_at = loop_now(loop_of(shell));
    buf_clear(&shell->request);
    if (script->failed || !buf_printf(&shell->request, REQUEST, buf_text(script)))
        return fail_no_memory(error);
    return send_request(shell, error);
}

/* ---- Waiting ---- */

static gw_code wait_within(struct box_shell *shell, ready_fn *ready, uint64_t ms, gw_error *error)
{
    gw_loop *loop = loop_of(shell);
    return wait_until(loop, ready, shell, timeout_until(loop, shell->started_at + ms),
                      shell->is_shielded, error);
}

static gw_code await(struct box_shell *shell, ready_fn *ready, uint64_t ms, gw_error *error)
{
    gw_code code = wait_within(shell, ready, ms, error);
    if (code != GW_AGAIN)
        return code;
    char words[COPROCESS_WORDS_SIZE];
    coprocess_explain(shell->command, words);
    return fail(error, GW_ERR_UNREACHABLE, "no answer from %.200s in %" PRIu64 " s%s%s",
                place_of(shell->sandbox), whole_seconds(ms), *words ? ", after: " : "", words);
}

static uint64_t login_patience(const struct box_shell *shell)
{
    uint64_t give_up_ms = shell->sandbox->provider->give_up_ms;
    return shell->is_hasty ? HASTY_MS : give_up_ms ? give_up_ms : LOGIN_MS;
}

/* What the command has said may be a request, such as to touch a key or to visit a page. */
static gw_code await_beginning(struct box_shell *shell, gw_error *error)
{
    uint64_t patience = login_patience(shell);
    gw_code code = wait_within(shell, has_begun, min_u64(NOTICE_MS, patience), error);
    if (code != GW_AGAIN)
        return code;
    char words[COPROCESS_WORDS_SIZE];
    coprocess_explain(shell->command, words);
    if (patience > NOTICE_MS && !shell->is_hasty)
        loop_log(loop_of(shell), GW_LOG_INFO, "waiting for %.200s%s%s", place_of(shell->sandbox),
                 *words ? ": " : "", words);
    return await(shell, has_begun, patience, error);
}

/* Ends a command that has failed. */
static enum setback take_failure(struct box_shell *shell, gw_error *error)
{
    char words[COPROCESS_WORDS_SIZE];
    int status = shell->command->status;
    coprocess_explain(shell->command, words);
    coprocess_close(shell->command, true);
    shell->command = NULL;
    enum setback setback = way_of(shell->sandbox)->explain(shell->sandbox, words, error);
    if (status == 0 && !shell->has_answered)
        fail(error, GW_ERR_UNREACHABLE,
             "`%.200s` ended without running a script (%s); it must run its arguments and pass "
             "stdin on, for which docker, podman and kubectl need -i",
             place_of(shell->sandbox), words);
    return status == 128 + SIGKILL || status == 128 + SIGTERM ? SETBACK_PASSING : setback;
}

/* Runs the command again until the script has begun, as long as there is hope. */
static gw_code get_through(struct box_shell *shell, gw_error *error)
{
    struct backoff backoff = {.seed = uv_hrtime()};
    bool may_log_in = !shell->is_hasty;
    gw_code code;
    while (!(code = await_beginning(shell, error)) && !after(shell, BEGINS)) {
        gw_error why;
        enum setback setback = take_failure(shell, &why);
        uint64_t spent = loop_now(loop_of(shell)) - shell->started_at;
        if (setback == SETBACK_LOGIN && may_log_in && way_may_prompt()) {
            may_log_in = false;
            code = way_of(shell->sandbox)->log_in(shell->sandbox, error);
            shell->started_at = loop_now(loop_of(shell));
        } else if (setback == SETBACK_PASSING && !shell->is_hasty &&
                   spent < login_patience(shell) / 2) {
            code = wait_for(loop_of(shell), backoff_next(&backoff), shell->is_shielded, error);
        } else {
            code = fail_as(error, &why);
        }
        if (code || (code = send_request(shell, error)))
            break;
    }
    return code;
}

static gw_code take_result(struct box_shell *shell, gw_error *error)
{
    const char *begin = after(shell, BEGINS), *end = after(shell, ENDS);
    if (!begin || !end || end < begin + strlen(ENDS)) {
        char words[COPROCESS_WORDS_SIZE];
        coprocess_explain(shell->command, words);
        return fail(error, GW_ERR_LINK_LOST, "the connection to %.200s broke off: %s",
                    place_of(shell->sandbox), words);
    }
    shell->status = (int)strtol(end, NULL, 10);
    buf_clear(&shell->output);
    buf_add(&shell->output, begin, (size_t)(end - strlen(ENDS) - begin));
    buf_clear(&shell->command->out);
    return shell->output.failed ? fail_no_memory(error) : GW_OK;
}

gw_code box_shell_finish(struct box_shell *shell, const struct executable *upload, gw_error *error)
{
    gw_code code = get_through(shell, error);
    if (code)
        return code;
    shell->has_answered = true;
    if (*after(shell, BEGINS) == '\r')
        return fail(error, GW_ERR_UNSUPPORTED,
                    "`%.200s` runs its arguments on a terminal, which changes bytes; drop its -t",
                    place_of(shell->sandbox));
    if (upload && !coprocess_send(shell->command, upload->data, upload->size, true))
        return fail_no_memory(error);
    /* A launch that was cut off could still finish, after the clearing up. */
    (void)wait_until(loop_of(shell), has_finished, shell, shell->is_hasty ? 0 : SHIELDED_MS, true,
                     NULL);
    code = await(shell, has_finished, shell->is_hasty ? HASTY_MS : SCRIPT_MS, error);
    return code ? code : take_result(shell, error);
}

void box_shell_close(struct box_shell *shell)
{
    coprocess_close(shell->command, !shell->has_answered);
    buf_free(&shell->output);
    buf_free(&shell->request);
}
