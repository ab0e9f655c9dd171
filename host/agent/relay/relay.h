/* An HTTP server on a loopback port of the sandbox, whose calls the host answers. A request is
 * taken whole before its owner hears of it, so a link that drops in mid-request only delays it.
 * The answer is streamed.
 *
 * The port and the dummy key belong to the session's name and last as long as the bridge, so a
 * later host serves a CLI that is still running, and calls wait while there is none. The owner
 * embeds a relay, and closes it before its client. The relay owns each call. */
#ifndef HOST_AGENT_RELAY_RELAY_H
#define HOST_AGENT_RELAY_RELAY_H

#include "host/agent/relay/request.h"
#include "host/tunnels/tunnel.h"
#include "protocol/base/sha256.h"

#define COOKIE_DIGITS 32
#define DUMMY_PREFIX  "gangway-dummy-"

struct relay_call;

struct relay {
    /* The owner sets these, and zeroes the rest. */
    const char *purpose; /* the listener is PURPOSE/SESSION */
    const struct relay_api *api;
    /* Ends the call's answer, or sets its `answerer`. */
    void (*serve)(struct relay_call *call);
    size_t calls_max;
    bool gives_up_port; /* when it is closed, since no later host will come */

    gw_loop *loop;
    uint16_t port;
    char dummy_key[sizeof DUMMY_PREFIX + COOKIE_DIGITS];
    bool has_moved; /* from the port that the running CLI calls, which was taken */

    /* private */
    uint8_t noted_key[SHA256_LEN]; /* the hash of the running CLI's dummy key, or zeroes */
    struct listener_ops ops;
    struct tunnel_listener *listener;
    struct budget bodies;
};

/* Whoever goes on with an answer after `serve` has returned embeds one. */
struct answerer {
    void (*has_room)(struct answerer *answerer); /* may end the answer */
    /* The answer has been ended, or its caller has gone. The call must not be used again. */
    void (*release)(struct answerer *answerer);
};

/* One request, on a connection of its own. Its request and body hold until the answer ends. */
struct relay_call {
    struct relay *relay;
    struct relay_request request;
    struct buf body;
    struct answerer *answerer;

    /* private */
    struct host_tunnel tunnel;
    enum { READING_HEAD, READING_BODY, ANSWERING, ANSWERED } state;
    struct buf head;
    size_t body_share;
    bool is_garbled; /* memory ran out, so nothing more is written */
};

/* Takes the session's port over from any other host. Blocks. A CLI can outlive the bridge that had
 * the port, so `noted` is an object of what relay_note() wrote for the running one, or missing. */
gw_code relay_open(struct relay *relay, gw_client *client, const char *session, struct json noted,
                   gw_error *error);
/* Writes a member that holds no secret. */
void relay_note(const struct relay *relay, struct buf *out);
/* Calls that are under way are released and reset. Harmless on one that is not open. */
void relay_close(struct relay *relay);

/* An answer is a head, any number of pieces, and an end. `headers` are lines that end in CRLF. The
 * first two are false once memory has run out, and the caller can tell an answer that is not whole.
 */
bool relay_begin(struct relay_call *call, long status, const char *headers);
bool relay_write(struct relay_call *call, const void *data, size_t len);
void relay_end(struct relay_call *call, bool is_whole);
/* False while enough waits to cross the link. */
bool relay_has_room(const struct relay_call *call);

/* Each is a whole answer. `body` may be NULL. */
void relay_answer(struct relay_call *call, long status, const char *headers,
                  const struct buf *body);
void relay_refuse(struct relay_call *call, int status, const char *format, ...) PRINTF_LIKE(3, 4);
void relay_refuse_for_memory(struct relay_call *call);

#endif
