#include "host/agent/relay/request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS     "0123456789"
#define WORD_CHARS DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-"

/* Gateways take headers that name another target or account, and would send the key after them. So
 * only these pass, and the API's own. */
static const char *const common_headers[] = {"accept",     "content-type", "content-encoding",
                                             "user-agent", "x-stainless-", "x-client-request-id",
                                             NULL};

static const struct objection none, malformed = {400, "the request is not well-formed HTTP/1.1"};

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* NULL unless the line has that name. */
static const char *value_of(const char *line, const char *name)
{
    size_t len = strlen(name);
    if (strncasecmp(line, name, len) != 0 || line[len] != ':')
        return NULL;
    return line + len + 1 + strspn(line + len + 1, " \t");
}

bool header_is_among(const char *line, const char *const *names)
{
    for (; *names; names++) {
        size_t len = strlen(*names);
        if (strncasecmp(line, *names, len) == 0 && ((*names)[len - 1] == '-' || line[len] == ':'))
            return true;
    }
    return false;
}

/* Cuts the next line off. NULL if it does not end in CRLF, or holds any other control code. */
static char *take_line(char **rest, const char *end)
{
    char *line = *rest, *at = line;
    while (at < end && (*at == '\t' || ((uint8_t)*at >= ' ' && *at != 0x7F)))
        at++;
    if (end - at < 2 || at[0] != '\r' || at[1] != '\n')
        return NULL;
    *at = '\0';
    *rest = at + 2;
    return line;
}

/* ---- The request line ---- */

/* `query` is what follows the path. */
static bool is_known_query(const struct relay_api *api, const char *query)
{
    for (char separator = '?'; *query == separator; separator = '&') {
        const char *value = NULL;
        for (const char *const *name = api->parameters; *name && !value; name++)
            value = after(query + 1, *name);
        if (!value)
            return false;
        query = value + strspn(value, WORD_CHARS ".");
    }
    return *query == '\0';
}

/* What follows the route's path, or NULL if the request does not begin as the route does. */
static const char *after_route(const char *method, const char *target, const char *route)
{
    const char *path = after(route, method);
    return path && *path == ' ' ? after(target, path + 1) : NULL;
}

static struct objection read_request_line(struct relay_request *request,
                                          const struct relay_api *api, char *line)
{
    char *target = strchr(line, ' '), *version = strrchr(line, ' ');
    if (target == version || strcmp(version, " HTTP/1.1") != 0)
        return malformed;
    *target++ = *version = '\0';
    request->method = line;
    request->is_post = strcmp(line, "POST") == 0;
    request->target = after(target, api->base_path);
    for (const char *const *route = api->routes; request->target && *route; route++) {
        const char *query = after_route(line, request->target, *route);
        if (query && is_known_query(api, query))
            return none;
    }
    return (struct objection){404, "the host does not relay this path"};
}

/* ---- Headers ---- */

struct header_tally {
    size_t passed;
    bool has_length;
};

static struct objection read_length(struct relay_request *request, struct header_tally *tally,
                                    const char *value)
{
    if (tally->has_length || !*value || value[strspn(value, DIGITS)])
        return malformed;
    tally->has_length = true;
    request->body_len = min_u64(strtoull(value, NULL, 10), RELAY_BODY_MAX + 1);
    if (request->body_len > RELAY_BODY_MAX)
        return (struct objection){413, "the request's body is over 64 MiB"};
    return request->is_post || request->body_len == 0 ? none : malformed;
}

static const char *key_in(const char *line)
{
    const char *authorization = value_of(line, "authorization");
    return authorization ? after(authorization, "Bearer ") : value_of(line, "x-api-key");
}

static struct objection read_header(struct relay_request *request, const struct relay_api *api,
                                    struct header_tally *tally, const char *line)
{
    const char *value;
    size_t name_len = strspn(line, WORD_CHARS "!#$%&'*+.^`|~");
    if (name_len == 0 || line[name_len] != ':')
        return malformed;
    if (value_of(line, "transfer-encoding"))
        return (struct objection){411, "the request needs a Content-Length"};
    if ((value = value_of(line, "content-length")))
        return read_length(request, tally, value);

    if ((value = key_in(line)) && *value)
        request->key = value;
    else if (value_of(line, "expect"))
        request->expects_continue = true;
    else if (tally->passed == RELAY_HEADERS_MAX)
        return (struct objection){431, "the request has too many headers"};
    else if (header_is_among(line, common_headers) || header_is_among(line, api->headers))
        request->headers[tally->passed++] = line;
    return none;
}

struct objection relay_request_read(struct relay_request *request, const struct relay_api *api,
                                    char *head, size_t len)
{
    *request = (struct relay_request){.key = ""};
    struct header_tally tally = {0};
    const char *end = head + len;
    char *line = take_line(&head, end);
    struct objection objection = line ? read_request_line(request, api, line) : malformed;
    while (!objection.status && (line = take_line(&head, end)) && *line)
        objection = read_header(request, api, &tally, line);
    return objection.status || line ? objection : malformed;
}

const char *relay_request_header(const struct relay_request *request, const char *name)
{
    const char *value = NULL;
    for (const char *const *line = request->headers; *line && !value; line++)
        value = value_of(*line, name);
    return value;
}
