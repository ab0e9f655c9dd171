#include "bridge/net/admission.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bridge/clients/clients.h"
#include "bridge/clients/tokens.h"
#include "bridge/os/log.h"

#define HEADER_MAX 1024

/* A failed write needs no handling: the connection is about to be closed either way. */
static bool answer(struct lws *wsi, const char *status, const char *body)
{
    unsigned char space[LWS_PRE + 512];
    if (*status != '2')
        log_refusal("a caller is refused with %.3s: %s", status, body);
    int len = snprintf((char *)space + LWS_PRE, sizeof space - LWS_PRE,
                       "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                       "Connection: close\r\n\r\n%s\n",
                       status, strlen(body) + 1, body);
    if (len > 0 && (size_t)len < sizeof space - LWS_PRE)
        lws_write(wsi, space + LWS_PRE, (size_t)len, LWS_WRITE_HTTP_HEADERS);
    return false;
}

static const char *header(struct lws *wsi, enum lws_token_indexes name, char out[HEADER_MAX])
{
    return lws_hdr_copy(wsi, out, HEADER_MAX, name) > 0 ? out : "";
}

static bool path_is(struct lws *wsi, const char *path)
{
    char text[HEADER_MAX];
    return strcmp(header(wsi, WSI_TOKEN_GET_URI, text), path) == 0;
}

static const struct token *find_token(struct lws *wsi, bool *has_token)
{
    static const char scheme[] = "Bearer ";
    char text[HEADER_MAX];
    const char *value = header(wsi, WSI_TOKEN_HTTP_AUTHORIZATION, text);
    *has_token = strncasecmp(value, scheme, strlen(scheme)) == 0;
    const struct token *token = *has_token ? tokens_find(value + strlen(scheme)) : NULL;
    explicit_bzero(text, sizeof text);
    return token;
}

static const struct token *authenticate(struct lws *wsi)
{
    bool has_token;
    const struct token *token = find_token(wsi, &has_token);
    if (!token)
        answer(wsi, "401 Unauthorized\r\nWWW-Authenticate: Bearer",
               has_token ? "the bridge does not know this token; add its hash with `gangway-bridge "
                           "authorize`"
                         : "a token is needed; send it as \"Authorization: Bearer TOKEN\"");
    return token;
}

static bool read_client_id(struct lws *wsi, char id[WIRE_ID_LEN + 1])
{
    char text[HEADER_MAX];
    int len = lws_get_urlarg_by_name_safe(wsi, "client=", text, sizeof text);
    id[0] = '\0';
    if (len < 0)
        return true;
    if (len != WIRE_ID_LEN || strspn(text, "0123456789abcdef") != WIRE_ID_LEN)
        return false;
    memcpy(id, text, WIRE_ID_LEN + 1);
    return true;
}

bool admit(struct lws *wsi, struct ticket *ticket)
{
    char text[HEADER_MAX];
    if (!(ticket->token = authenticate(wsi)))
        return false;
    if (!path_is(wsi, WIRE_PATH))
        return answer(wsi, "404 Not Found", "the bridge's WebSocket is at " WIRE_PATH);
    const char *offered = header(wsi, WSI_TOKEN_PROTOCOL, text);
    if (*offered && !strstr(offered, WIRE_SUBPROTOCOL))
        return answer(wsi, "400 Bad Request", "this bridge speaks only " WIRE_SUBPROTOCOL);
    if (!read_client_id(wsi, ticket->client_id))
        return answer(wsi, "400 Bad Request", "a client's id is 32 lowercase hex digits");
    return clients_have_room(ticket->token, ticket->client_id) ||
           answer(wsi, "503 Service Unavailable",
                  "the bridge takes 256 connections, and an observer's only while it has under "
                  "128; close one first");
}

static void answer_health(struct lws *wsi)
{
    bool has_token;
    char status[32];
    (void)snprintf(status, sizeof status, "{\"pid\":%d}", (int)getpid());
    answer(wsi, "200 OK", find_token(wsi, &has_token) ? status : "ok");
}

void answer_plain_request(struct lws *wsi)
{
    if (path_is(wsi, "/health"))
        answer_health(wsi);
    else if (authenticate(wsi))
        answer(wsi, "404 Not Found", "the bridge serves only a WebSocket, at " WIRE_PATH);
}
