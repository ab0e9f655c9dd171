#include "bridge/net/server.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/clients/dispatch.h"
#include "bridge/net/admission.h"
#include "bridge/os/bridge.h"

#define STRANGERS_MAX   256 /* connections that carry no client: not yet, or no longer */
#define STRANGER_MS     (5 * SECOND_MS)
#define FRAMES_PER_TURN 8 /* of which a large one counts as several; then others get a turn */

/* Each write wakes the far end, which costs as much as copying 100 KiB does. */
#define BULK_FRAME_MAX (4 * FRAME_MAX)

struct connection {
    struct lws *wsi;
    struct carrier carrier;
    struct ticket ticket;
    struct client *client;
    struct list stranger;
    struct alarm alarm;
    struct list in_writers;
    size_t share; /* of the bridge's budget, for a frame that is larger than FRAME_MAX */
    bool greeted, awaits_socket, lingers;
    const char *farewell; /* set when it is to be closed */
};

static struct lws_vhost *vhost;
static struct list strangers = {&strangers, &strangers}; /* oldest first */
static size_t stranger_count;
static struct list writers = {&writers, &writers}; /* with something new to send */

/* One frame is built at a time, and libwebsockets copies what the socket does not take. */
static uint8_t frame_space[LWS_PRE + BULK_FRAME_MAX];

/* ---- Strangers ---- */

static void leave_strangers(struct connection *connection)
{
    stranger_count -= list_is_linked(&connection->stranger);
    list_remove(&connection->stranger);
    alarm_cancel(&connection->alarm);
}

static void drop_stranger(struct connection *connection, int when)
{
    leave_strangers(connection);
    lws_set_timeout(connection->wsi, PENDING_TIMEOUT_USER_OK, when);
}

/* At once, since libwebsockets looks at a new timeout only when it next has traffic. */
static void on_stranger_expired(struct alarm *alarm)
{
    drop_stranger(CONTAINER_OF(alarm, struct connection, alarm), LWS_TO_KILL_SYNC);
}

/* The oldest makes way, so callers without a token cannot keep out one who has it. */
static void join_strangers(struct connection *connection)
{
    if (stranger_count == STRANGERS_MAX)
        drop_stranger(LIST_HEAD_ITEM(struct connection, &strangers, stranger), LWS_TO_KILL_ASYNC);
    list_append(&strangers, &connection->stranger);
    stranger_count++;
    alarm_set(&connection->alarm, STRANGER_MS, on_stranger_expired);
}

/* ---- Carrying a client ---- */

static void want_to_write(struct carrier *carrier)
{
    struct connection *connection = CONTAINER_OF(carrier, struct connection, carrier);
    if (!connection->awaits_socket && !list_is_linked(&connection->in_writers))
        list_append(&writers, &connection->in_writers);
}

static void await_socket(struct connection *connection)
{
    list_remove(&connection->in_writers);
    connection->awaits_socket = true;
    lws_callback_on_writable(connection->wsi);
}

static void release_client(struct connection *connection, const char *reason)
{
    struct client *client = connection->client;
    if (!client)
        return;
    connection->client = NULL;
    client_detach(client, reason);
}

static void dismiss(struct carrier *carrier, const char *reason)
{
    struct connection *connection = CONTAINER_OF(carrier, struct connection, carrier);
    release_client(connection, reason);
    connection->farewell = reason;
    join_strangers(connection);
    await_socket(connection);
}

static void on_pulse(struct alarm *alarm);

static void schedule_pulse(struct connection *connection)
{
    alarm_set(&connection->alarm, mux_timeout(&connection->client->mux), on_pulse);
}

static void on_pulse(struct alarm *alarm)
{
    struct connection *connection = CONTAINER_OF(alarm, struct connection, alarm);
    mux_advance(&connection->client->mux, uv_now(bridge.loop));
    if (mux_is_dead(&connection->client->mux))
        dismiss(&connection->carrier, "nothing was heard for too long");
    else
        schedule_pulse(connection);
}

static int establish(struct connection *connection)
{
    const struct ticket *ticket = &connection->ticket;
    leave_strangers(connection);
    connection->client = client_attach(ticket->token, ticket->client_id, &connection->carrier);
    if (!connection->client)
        return -1;
    schedule_pulse(connection);
    await_socket(connection);
    return 0;
}

static void receive(struct connection *connection, const struct frame *frame)
{
    struct client *client = connection->client;
    if (!client)
        return;
    mux_advance(&client->mux, uv_now(bridge.loop));
    const char *violation = mux_feed(&client->mux, frame);
    if (violation)
        client->leaving = true; /* it would only send the same again */
    if (client_end_reason(client))
        dismiss(&connection->carrier, violation ? violation : client_end_reason(client));
}

/* The rest of a frame can wait in memory for a slow reader, so a bulky one draws on the budget. */
static size_t frame_size_max(void)
{
    return min_u64(BULK_FRAME_MAX, FRAME_MAX + bridge.budget.left);
}

/* The frame must lie in frame_space. */
static bool send_frame(struct connection *connection, const struct frame *frame)
{
    int kind = frame->kind == FRAME_TEXT ? LWS_WRITE_TEXT : LWS_WRITE_BINARY;
    int how = frame->kind == FRAME_PING ? LWS_WRITE_PING
                                        : lws_write_ws_flags(kind, frame->first, frame->last);
    int status =
        lws_write(connection->wsi, frame_space + LWS_PRE, frame->len, (enum lws_write_protocol)how);
    if (lws_partial_buffered(connection->wsi))
        budget_settle(&bridge.budget, &connection->share, excess(frame->len, FRAME_MAX));
    return status >= 0;
}

static bool send_hello(struct connection *connection)
{
    struct buf hello = {.max = FRAME_MAX};
    dispatch_put_hello(&hello, connection->client);
    struct frame frame = {FRAME_TEXT, frame_space + LWS_PRE, hello.len, true, true};
    memcpy(frame_space + LWS_PRE, buf_text(&hello), hello.len);
    connection->greeted = !hello.failed && send_frame(connection, &frame);
    buf_free(&hello);
    return connection->greeted;
}

/* We are called once more after the reason has gone out. To close then, while the client is still
 * sending, would reset the connection before it has read why: so its own close is awaited. */
static int say_farewell(struct connection *connection)
{
    if (connection->lingers)
        return 0;
    const char *reason = connection->farewell ? connection->farewell : "";
    bool is_normal = strcmp(reason, "goodbye") == 0;
    connection->lingers = !is_normal;
    lws_close_reason(connection->wsi,
                     is_normal ? LWS_CLOSE_STATUS_NORMAL : LWS_CLOSE_STATUS_POLICY_VIOLATION,
                     (unsigned char *)reason, strlen(reason));
    return -1;
}

static int write_frames(struct connection *connection)
{
    if (!connection->client)
        return say_farewell(connection);
    if (!connection->greeted && !send_hello(connection))
        return -1;

    struct mux *mux = &connection->client->mux;
    mux_advance(mux, uv_now(bridge.loop));
    if (!lws_partial_buffered(connection->wsi))
        budget_settle(&bridge.budget, &connection->share, 0);
    bool more = true;
    for (size_t i = 0; more && i < FRAMES_PER_TURN && !lws_partial_buffered(connection->wsi);) {
        struct frame frame;
        more = mux_poll(mux, frame_space + LWS_PRE, frame_size_max(), &frame);
        if (more && !send_frame(connection, &frame))
            return -1;
        i += 1 + frame.len / FRAME_MAX;
    }
    list_remove(&connection->in_writers);
    connection->awaits_socket = false;
    if (more)
        await_socket(connection);
    schedule_pulse(connection);
    return 0;
}

/* Just before the loop sleeps. Asking first whether the socket has room would cost a turn of the
 * loop and four system calls for each write, and it nearly always has. */
static void write_what_is_new(uv_prepare_t *handle)
{
    (void)handle;
    for (struct connection *connection;
         (connection = LIST_HEAD_ITEM(struct connection, &writers, in_writers));) {
        list_remove(&connection->in_writers);
        if (connection->client && write_frames(connection) < 0)
            dismiss(&connection->carrier, "a write failed");
    }
}

/* ---- libwebsockets ---- */

static void destroy(struct connection *connection)
{
    lws_set_opaque_user_data(connection->wsi, NULL);
    leave_strangers(connection);
    release_client(connection, "the connection was lost");
    list_remove(&connection->in_writers);
    budget_settle(&bridge.budget, &connection->share, 0);
    free(connection);
}

static int on_event(struct lws *wsi, enum lws_callback_reasons reason, void *user, void *in,
                    size_t len)
{
    (void)user;
    struct connection *connection = wsi ? lws_get_opaque_user_data(wsi) : NULL;
    if (!connection)
        return 0;

    switch (reason) {
    case LWS_CALLBACK_HTTP:
        answer_plain_request(wsi);
        return -1;
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return admit(wsi, &connection->ticket) ? 0 : -1;
    case LWS_CALLBACK_FILTER_PROTOCOL_CONNECTION: /* the last word, whatever path led here */
        return connection->ticket.token ? 0 : -1;
    case LWS_CALLBACK_ESTABLISHED:
        return establish(connection);
    case LWS_CALLBACK_RECEIVE:
        receive(connection,
                &(struct frame){.kind = lws_frame_is_binary(wsi) ? FRAME_BINARY : FRAME_TEXT,
                                .data = in,
                                .len = len,
                                .last = lws_is_final_fragment(wsi)});
        return 0;
    case LWS_CALLBACK_RECEIVE_PONG:
        receive(connection, &(struct frame){.kind = FRAME_PONG, .data = in, .len = len});
        return 0;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return write_frames(connection);
    case LWS_CALLBACK_CLOSED:
    case LWS_CALLBACK_WSI_DESTROY:
        destroy(connection);
        return 0;
    default:
        return 0;
    }
}

void server_adopt(int fd)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    connection->wsi = lws_adopt_socket_vhost(vhost, fd); /* closes it on failure */
    if (!connection->wsi) {
        free(connection);
        return;
    }
    connection->carrier = (struct carrier){want_to_write, dismiss};
    lws_set_opaque_user_data(connection->wsi, connection);
    join_strangers(connection);
}

bool server_start(struct fault *fault)
{
    /* With its default buffers of 4 KiB, libwebsockets moves a fifth as much. */
    static const struct lws_protocols protocols[] = {
        {.name = WIRE_SUBPROTOCOL,
         .callback = on_event,
         .rx_buffer_size = FRAME_MAX,
         .tx_packet_size = 2 * BULK_FRAME_MAX},
        LWS_PROTOCOL_LIST_TERM,
    };
    static void *loops[1];
    loops[0] = bridge.loop;
    const struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_LIBUV | LWS_SERVER_OPTION_EXPLICIT_VHOSTS |
                   LWS_SERVER_OPTION_UV_NO_SIGSEGV_SIGFPE_SPIN,
        .foreign_loops = loops,
        .pt_serv_buf_size = FRAME_MAX,
        .max_http_header_data2 = 8 * KIB,
        .fd_limit_per_thread = 2 * (CONNECTIONS_MAX + STRANGERS_MAX),
        .uid = (uid_t)-1,
        .gid = (gid_t)-1,
    };

    static uv_prepare_t before_sleep;
    uv_prepare_init(bridge.loop, &before_sleep);
    uv_prepare_start(&before_sleep, write_what_is_new);
    lws_set_log_level(0, NULL);
    struct lws_context *context = lws_create_context(&info);
    vhost = context ? lws_create_vhost(context, &info) : NULL;
    return vhost ||
           fault_set(
               fault, FAULT_IO,
               "libwebsockets could not start; is memory or the limit on open files too low?");
}
