/* Requests to E2B's control plane, with its key, retries and errors. The caller owns each one. */
#ifndef HOST_SANDBOX_E2B_API_H
#define HOST_SANDBOX_E2B_API_H

#include "host/sandbox/e2b/queue.h"
#include "host/sandbox/e2b/request.h"

/* Where a template holds the bridge. A file there is used if it is the very one that we carry. */
#define TEMPLATE_BRIDGE_PATH "/usr/local/bin/gangway-bridge"

/* Fails unless there is a key, and it looks like one of E2B's. */
gw_code api_check_key(const gw_provider *provider, gw_error *error);

/* Calls the control plane at a path such as "/v3/templates", with `body` as JSON, and retries what
 * is worth retrying, obeying a Retry-After that any thread has had. GW_OK means a 2xx answer. For
 * any other, the error is put as a newcomer needs it, and `status` and `json` are there for a
 * caller who knows better. */
gw_code api_call(struct e2b_request *request, gw_provider *provider, gw_error *error,
                 const char *path, ...) PRINTF_LIKE(4, 5);
/* One attempt of the same, without waiting. */
gw_code api_start(struct e2b_request *request, gw_provider *provider, const char *path,
                  gw_error *error);
/* The error that an answer other than 2xx stands for. */
gw_code api_explain(const struct e2b_request *request, const gw_provider *provider,
                    gw_error *error);

/* A time in the answer, moved to our clock; 0 if it is not one. */
uint64_t api_time(const struct e2b_request *request, struct json value);
bool api_is_at_cap(const struct e2b_request *request);
/* True if E2B says, by its status or its Should-Retry, that another attempt may do better. */
bool api_is_retryable(const struct e2b_request *request);
/* How long to wait before the attempt after this many: Retry-After or a backoff, with jitter. */
uint64_t api_retry_delay(const struct e2b_request *request, unsigned attempts);
/* A place from which a request that begins now waits for as long as it should. */
struct queue_place api_place(const struct e2b_request *request, gw_provider *provider,
                             const char *route);
/* Whether a request that has been refused may wait for so long. */
bool api_has_patience(const struct e2b_request *request, const struct queue_place *place,
                      uint64_t delay_ms);
/* Comes between two attempts. After a 429 the wait is left to the queue. */
gw_code api_back_off(const struct e2b_request *request, struct queue_place *place,
                     uint64_t delay_ms, gw_error *error);

#endif
