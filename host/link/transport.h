/* A transport carries a link's bytes to a bridge and back, and says why when it cannot. The
 * WebSocket runs over any of them, and destination.c has the table that picks one. Whoever opens a
 * transport owns it until close(). No operation waits. */
#ifndef HOST_LINK_TRANSPORT_H
#define HOST_LINK_TRANSPORT_H

#include <stdio.h>

#include "host/core/loop.h"

enum refusal_kind {
    REFUSAL_BROKEN,         /* it may well work the next time */
    REFUSAL_UNREACHABLE,    /* the way there fails: a name, a proxy, a handshake */
    REFUSAL_NOBODY_LISTENS, /* the place was reached, and has no bridge */
    REFUSAL_UNTRUSTED,      /* the other end could not prove who it is */
    REFUSAL_FOREIGN,        /* what answered speaks another protocol */
    REFUSAL_COMMAND,        /* the command that leads there failed, and `detail` quotes it */
    REFUSAL_HTTP,           /* the upgrade was answered with `status` */
};

/* Why an attempt to connect came to nothing, or a connection ended. */
struct refusal {
    enum refusal_kind kind;
    int status;       /* 0 unless the kind is REFUSAL_HTTP */
    const char *body; /* the start of that answer's body, or "" */
    char detail[560]; /* for the other kinds */
};

static inline void refusal_set(struct refusal *why, enum refusal_kind kind, const char *detail)
{
    *why = (struct refusal){.kind = kind, .body = ""};
    (void)snprintf(why->detail, sizeof why->detail, "%s", detail);
}

/* The way to a bridge that has no URL. Its holder owns the strings. */
struct route {
    char *command; /* for /bin/sh; its stdio leads to `gangway-bridge connect --framed` */
    char *input;   /* for its stdin, ahead of the link's bytes; or NULL */
    char *address; /* for messages */
};

/* What a transport makes of a bridge's URL, or of a route. It owns its strings. */
struct destination {
    const struct transport_ops *transport;
    char *target;   /* for open() */
    char *resource; /* what the upgrade asks for, as an http:// or https:// URL with a path */
    char *address;  /* for messages, so it holds no secret */
    char *input;    /* a route's, or NULL */
};

/* Each kind embeds this in a struct of its own. */
struct transport {
    int fd; /* once it is open: ready when receive() or send() can go on */
};

/* Called once, from the loop, and may close the transport. `why` is NULL if it is open. */
typedef void transport_opened_fn(void *user, const struct refusal *why);

enum flow { FLOW_MOVED, FLOW_BLOCKED, FLOW_ENDED };

struct transport_ops {
    uint64_t slack_ms; /* for the mux, if bulk data takes that much longer than a ping does */
    bool may_be_slow;  /* to open: an attempt that ran out of time doubles that of the next */
    /* For one that has URLs: fills in the strings. The caller frees them either way. */
    gw_code (*parse)(const char *url, struct destination *destination, gw_error *error);
    gw_code (*open)(gw_loop *loop, const struct destination *to, transport_opened_fn *opened,
                    void *user, struct transport **transport, gw_error *error);
    /* Each gives how many bytes it moved, and fills in `why` for FLOW_ENDED. A blocked send is
     * repeated from the same address. `fd` may not show what is left to receive before a block. */
    enum flow (*send)(struct transport *transport, const void *data, size_t len, size_t *sent,
                      struct refusal *why);
    enum flow (*receive)(struct transport *transport, void *out, size_t size, size_t *received,
                         struct refusal *why);
    /* Optional: rewords `why` with any hint at the cause of a silence. */
    void (*explain_silence)(struct transport *transport, struct refusal *why);
    void (*close)(struct transport *transport);
};

#endif
