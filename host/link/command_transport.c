#include "host/link/command_transport.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "host/core/coprocess.h"
#include "protocol/disk/disk.h"
#include "protocol/wire/envelope.h"

struct command_connection {
    struct transport transport;
    struct coprocess *command;
    transport_opened_fn *opened;
    void *user;
    size_t held_len;
    uint8_t held[ENVELOPE_MAX]; /* the start of an envelope */
};

static struct command_connection *connection_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct command_connection, transport);
}

static void explain(struct coprocess *command, enum refusal_kind kind, const char *by_default,
                    struct refusal *why)
{
    char words[COPROCESS_WORDS_SIZE];
    coprocess_explain(command, words);
    refusal_set(why, kind, *words ? words : by_default);
}

/* ---- Opening ---- */

static bool was_killed(const struct coprocess *command)
{
    return command->status == 128 + SIGKILL || command->status == 128 + SIGTERM;
}

/* Nothing is sent until the bridge's own program listens, so no profile can read the token. */
static void on_command_changed(void *user)
{
    struct command_connection *connection = user;
    struct coprocess *command = connection->command;
    bool has_joined = strstr(buf_text(&command->out), CONNECT_JOINED);
    struct refusal why;
    if (strstr(buf_text(&command->out), CONNECT_ABSENT))
        refusal_set(&why, REFUSAL_NOBODY_LISTENS, "no bridge is running there");
    else if (command->has_ended)
        explain(command, has_joined || was_killed(command) ? REFUSAL_BROKEN : REFUSAL_COMMAND,
                "the command ended", &why);
    else if (has_joined)
        connection->transport.fd = coprocess_lend(command);
    else
        return;
    command->changed = NULL;
    connection->opened(connection->user, connection->transport.fd < 0 ? &why : NULL);
}

static void close_connection(struct transport *transport)
{
    struct command_connection *connection = connection_of(transport);
    coprocess_close(connection->command, transport->fd < 0);
    free(connection);
}

static gw_code open_connection(gw_loop *loop, const struct destination *to,
                               transport_opened_fn *opened, void *user,
                               struct transport **transport, gw_error *error)
{
    struct command_connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return fail_no_memory(error);
    connection->transport.fd = -1;
    connection->opened = opened;
    connection->user = user;
    gw_code code = coprocess_start(loop, to->target, SPAWN_APART, &connection->command, error);
    if (!code && to->input &&
        !coprocess_send(connection->command, to->input, strlen(to->input), false))
        code = fail_no_memory(error);
    if (code) {
        close_connection(&connection->transport);
        return code;
    }
    connection->command->changed = on_command_changed;
    connection->command->user = connection;
    *transport = &connection->transport;
    return GW_OK;
}

static void explain_silence(struct transport *transport, struct refusal *why)
{
    char words[COPROCESS_WORDS_SIZE];
    coprocess_explain(connection_of(transport)->command, words);
    if (!*words)
        return;
    why->kind = REFUSAL_COMMAND;
    (void)snprintf(why->detail, sizeof why->detail, "no answer, after: %s", words);
}

/* ---- Carrying ---- */

static enum flow blocked_or_ended(struct transport *transport, ssize_t result, struct refusal *why)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return FLOW_BLOCKED;
    explain(connection_of(transport)->command, REFUSAL_BROKEN, "the command ended", why);
    return FLOW_ENDED;
}

static enum flow send_some(struct transport *transport, const void *data, size_t len, size_t *sent,
                           struct refusal *why)
{
    ssize_t count = send(transport->fd, data, len, MSG_NOSIGNAL);
    if (count <= 0)
        return blocked_or_ended(transport, count, why);
    *sent = (size_t)count;
    return FLOW_MOVED;
}

/* Leaves the envelopes' content at the start of the `len` bytes, and holds back a partial one. */
static bool unwrap(struct command_connection *connection, uint8_t *data, size_t len, size_t *kept)
{
    struct span input = {data, len}, content;
    enum envelope_state state;
    for (*kept = 0; (state = envelope_open(&input, &content)) == ENVELOPE_WHOLE;
         *kept += content.len)
        memmove(data + *kept, content.data, content.len);
    if (state == ENVELOPE_SPOILED)
        return false;
    memcpy(connection->held, input.data, input.len);
    connection->held_len = input.len;
    return true;
}

static enum flow receive_some(struct transport *transport, void *out, size_t size, size_t *received,
                              struct refusal *why)
{
    struct command_connection *connection = connection_of(transport);
    size_t held = connection->held_len, kept;
    ssize_t count = read_some(transport->fd, (uint8_t *)out + held, size - held);
    if (count <= 0)
        return blocked_or_ended(transport, count, why);
    memcpy(out, connection->held, held);
    if (!unwrap(connection, out, held + (size_t)count, &kept)) {
        refusal_set(why, REFUSAL_BROKEN, "something else wrote to the command's stdout");
        return FLOW_ENDED;
    }
    *received = kept;
    return kept ? FLOW_MOVED : FLOW_BLOCKED;
}

const struct transport_ops command_transport = {
    .slack_ms = 8, /* each process on the way must be woken, and ssh must encrypt */
    .may_be_slow = true,
    .open = open_connection,
    .send = send_some,
    .receive = receive_some,
    .explain_silence = explain_silence,
    .close = close_connection,
};
