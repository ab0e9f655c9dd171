/* gw_acp: cuts the editor's bytes into lines, and gives each session its turn. */
#include <stdlib.h>
#include <string.h>

#include "host/acp/dispatch.h"

#define ACP_LINE_MAX    (64 * MIB)
#define IDLE_BUFFER_MAX MIB
#define RETIRE_MS       (3 * SECOND_MS)

struct gw_acp {
    struct acp_shared shared;
    struct list sessions;
    struct line_reader input;
    struct buf given; /* by the last read */
    uv_timer_t alarm; /* wakes the loop when a fiber's wait times out */

    gw_sync_options sync;
    struct string_list lists[7]; /* of the options, where `shared.settings` only borrows them */
};

/* ---- Opening and closing ---- */

static gw_code keep_lists(gw_acp *acp, gw_error *error)
{
    gw_agent_options *agent = &acp->shared.settings.options;
    const char *const **lists[COUNT_OF(acp->lists)] = {
        &agent->credentials,      &agent->host_environment, &acp->sync.exclude, &acp->sync.include,
        &acp->sync.private_files, &acp->sync.allow,         &acp->sync.guard};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!string_list_add_all(&acp->lists[i], *lists[i]))
            return fail_no_memory(error);
        *lists[i] = *lists[i] ? string_list_items(&acp->lists[i]) : NULL;
    }
    return GW_OK;
}

static gw_code read_options(gw_acp *acp, const gw_acp_options *given, gw_error *error)
{
    struct acp_shared *shared = &acp->shared;
    gw_agent_options *agent = &shared->settings.options;
    gw_acp_options options;
    gw_code code = options_read(&options, sizeof options, given, error);
    if (code || (code = settings_read(&shared->settings, options.agent, error)) ||
        (code = options_read(&acp->sync, sizeof acp->sync, options.sync, error)))
        return code;
    if (agent->session || agent->tools || agent->approver ||
        agent->flags & (GW_AGENT_OBSERVE | GW_AGENT_EXISTING))
        return fail(
            error, GW_ERR_INVALID,
            "the editor chooses and drives the sessions, so their options can have no "
            "`session`, `tools` or `approver`, and cannot observe or ask for one that exists");
    if (options.sync && agent->cwd)
        return fail(error, GW_ERR_INVALID,
                    "a synced session works in the copy of the editor's folder, so it takes no "
                    "gw_agent_options.cwd");
    agent->size = sizeof *agent;
    acp->sync.size = sizeof acp->sync;
    shared->sync = options.sync ? &acp->sync : NULL;
    shared->runs_editors_servers = options.flags & GW_ACP_EDITOR_MCP;
    shared->editor.reword = options.reword;
    return keep_lists(acp, error);
}

gw_code gw_acp_open(gw_client *client, const gw_acp_options *options, gw_acp **acp, gw_error *error)
{
    *acp = NULL;
    if (loop_admit(client->loop, NULL, error))
        return GW_ERR_INVALID;
    gw_acp *made = calloc(1, sizeof *made);
    if (!made)
        return fail_no_memory(error);
    made->shared.client = client;
    list_init(&made->sessions);
    uv_timer_init(&client->loop->uv, &made->alarm);
    gw_code code = read_options(made, options, error);
    if (code == GW_OK)
        *acp = made;
    else
        gw_acp_close(made);
    return code;
}

static void free_acp(uv_handle_t *alarm)
{
    free(CONTAINER_OF(alarm, gw_acp, alarm));
}

void gw_acp_close(gw_acp *acp)
{
    if (!acp || !loop_may_free(acp->shared.client->loop, acp))
        return;
    uint64_t deadline = deadline_after(acp->shared.client->loop, RETIRE_MS);
    LIST_EACH (struct acp_session, session, &acp->sessions, link)
        session_retire(session);
    LIST_EACH (struct acp_session, session, &acp->sessions, link) {
        if (session->fiber)
            fiber_run(&session->fiber, deadline, NULL);
        session_free(session);
    }
    for (size_t i = 0; i < COUNT_OF(acp->lists); i++)
        string_list_free(&acp->lists[i]);
    settings_free(&acp->shared.settings);
    editor_free(&acp->shared.editor);
    buf_free(&acp->input.partial);
    buf_free(&acp->given);
    uv_close((uv_handle_t *)&acp->alarm, free_acp);
}

/* ---- From the editor ---- */

static void empty(struct buf *buf)
{
    buf_clear(buf);
    if (buf->capacity > IDLE_BUFFER_MAX)
        buf_free(buf);
}

static bool take_piece(gw_acp *acp, const char *piece, size_t len, bool ends_line)
{
    struct buf *line = &acp->input.partial;
    if (!acp->input.skipping && line->len + len > ACP_LINE_MAX) {
        editor_refuse(&acp->shared.editor, (struct json){0}, RPC_BAD_REQUEST,
                      "a message may be at most 64 MiB");
        acp->input.skipping = true;
        empty(line);
    }
    if (!acp->input.skipping && !buf_add(line, piece, len))
        return false;
    if (!ends_line)
        return true;
    bool is_blank = strspn(buf_text(line), " \t\r") == line->len;
    bool has_memory = is_blank || acp_dispatch(&acp->shared, &acp->sessions, line->data, line->len);
    acp->input.skipping = false;
    empty(line);
    return has_memory;
}

gw_code gw_acp_write(gw_acp *acp, const void *data, size_t len, gw_error *error)
{
    if (loop_admit(acp->shared.client->loop, NULL, error))
        return GW_ERR_INVALID;
    for (const char *rest = data; len;) {
        const char *newline = memchr(rest, '\n', len);
        size_t piece_len = newline ? (size_t)(newline - rest) : len;
        if (!take_piece(acp, rest, piece_len, newline != NULL))
            return fail_no_memory(error);
        rest += piece_len + (newline != NULL);
        len -= piece_len + (newline != NULL);
    }
    return GW_OK;
}

/* ---- To the editor ---- */

static bool step_each(gw_acp *acp)
{
    bool has_moved = false;
    LIST_EACH (struct acp_session, session, &acp->sessions, link) {
        has_moved |= session_step(session);
        if (!session->is_open && !session->fiber && list_is_empty(&session->orders))
            session_free(session);
    }
    return has_moved;
}

static void on_alarm(uv_timer_t *alarm)
{
    gw_client *client = CONTAINER_OF(alarm, gw_acp, alarm)->shared.client;
    if (!list_is_linked(&client->in_news))
        list_append(&client->loop->news, &client->in_news);
}

static void set_alarm(gw_acp *acp)
{
    uint64_t wake = NEVER, now = loop_now(acp->shared.client->loop);
    LIST_EACH (struct acp_session, session, &acp->sessions, link)
        wake = min_u64(wake, session->fiber ? fiber_deadline(session->fiber) : NEVER);
    if (wake == NEVER)
        uv_timer_stop(&acp->alarm);
    else
        uv_timer_start(&acp->alarm, on_alarm, excess(wake, now), 0);
}

gw_code gw_acp_read(gw_acp *acp, const char **data, size_t *len, int timeout_ms, gw_error *error)
{
    gw_loop *loop = acp->shared.client->loop;
    struct buf *lines = &acp->shared.editor.lines;
    uint64_t deadline = deadline_after(loop, timeout_ms);
    *data = NULL;
    *len = 0;
    if (loop_admit(loop, NULL, error))
        return GW_ERR_INVALID;
    for (;;) {
        while (lines->len < BACKLOG_MAX && !lines->failed && step_each(acp))
            continue;
        set_alarm(acp);
        if (lines->failed)
            return fail_no_memory(error);
        if (lines->len)
            break;
        if (!(timeout_ms = timeout_until(loop, deadline)))
            return GW_AGAIN;
        if (gw_loop_step(loop, timeout_ms))
            return fail(error, GW_ERR_CANCELLED, "cancelled");
    }
    struct buf spare = acp->given;
    empty(&spare);
    acp->given = *lines;
    *lines = spare;
    *data = acp->given.data;
    *len = acp->given.len;
    return GW_OK;
}

bool gw_acp_is_busy(const gw_acp *acp)
{
    LIST_EACH (struct acp_session, session, &acp->sessions, link) {
        if (session_is_busy(session))
            return true;
    }
    return false;
}
