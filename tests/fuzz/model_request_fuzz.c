/* The input is the head of an HTTP request that a sandbox sends to the host's model proxy. What is
 * let through must go to a listed path, and hold nothing by which to smuggle another request, name
 * another target, or pass the caller's own key on. */
#include <strings.h>

#include "host/agent/drivers/shared/vendors.h"
#include "host/agent/relay/request.h"
#include "tests/fuzz/fuzz.h"

static void check_target(const struct relay_request *request, const struct relay_api *api)
{
    struct buf route = {0};
    size_t path_len = strcspn(request->target, "?");
    buf_printf(&route, "%s %.*s", request->method, (int)path_len, request->target);
    bool is_listed = false;
    for (const char *const *listed = api->routes; *listed; listed++)
        is_listed |= strcmp(*listed, route.data) == 0;
    REQUIRE(is_listed && !strpbrk(request->target + path_len, "/\\#%@ \t\r\n"));
    buf_free(&route);
}

static void check_header(const char *line)
{
    static const char *const forbidden[] = {
        "host:",       "authorization:", "x-api-key:",      "content-length", "transfer-encod",
        "connection:", "cookie:",        "x-forwarded-for", "expect:"};
    REQUIRE(!strpbrk(line, "\r\n") && line[strcspn(line, ": \t")] == ':');
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        REQUIRE(strncasecmp(line, forbidden[i], strlen(forbidden[i])) != 0);
}

static void check_request(struct input input, const struct relay_api *api)
{
    char *head = exact_copy(input);
    struct relay_request request;
    struct objection objection = relay_request_read(&request, api, head, input.len);
    if (objection.status) {
        REQUIRE(objection.status / 100 == 4 && objection.reason);
    } else {
        REQUIRE(memmem(input.data, input.len, "\r\n\r\n", 4) && !strpbrk(request.key, "\r\n"));
        REQUIRE(request.body_len <= (request.is_post ? RELAY_BODY_MAX : 0));
        check_target(&request, api);
        for (const char *const *header = request.headers; *header; header++)
            check_header(*header);
    }
    free(head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    check_request((struct input){data, len}, anthropic_api.relayed);
    check_request((struct input){data, len}, openai_api.relayed);
    return 0;
}
