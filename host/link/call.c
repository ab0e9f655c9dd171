/* Requests and their replies: the `struct call` of client.h. */
#include <stdlib.h>
#include <string.h>

#include "host/link/client.h"

#define REQUEST_IDS_KEPT 64 /* by the bridge, for each job */

/* A durable job outlives the conversation, so these are worth sending again. Some change nothing
 * the second time. The others carry an id, by which the bridge knows them. A spawn has a
 * `repeat` that decides. */
static const struct repeatable {
    const char *op;
    bool has_id;
} repeatables[] = {
    {"job.get", false},  {"job.list", false}, {"job.stop", false},  {"job.resize", false},
    {"job.input", true}, {"job.note", true},  {"job.spawn", false},
};

static const struct repeatable *find_repeatable(const char *op)
{
    for (size_t i = 0; i < COUNT_OF(repeatables); i++)
        if (strcmp(repeatables[i].op, op) == 0)
            return &repeatables[i];
    return NULL;
}

static gw_code send_request(gw_client *client, const char *op, const struct buf *members,
                            uint64_t *seq, gw_error *error)
{
    if ((*seq = mux_send(&client->mux, op, members)))
        return GW_OK;
    if (members && members->len + KIB > MESSAGE_MAX)
        return fail(error, GW_ERR_LIMIT,
                    "the request is over 4 MiB; pass long text through stdin or a file");
    return fail_no_memory(error);
}

static void free_call(struct call *call)
{
    call_end(call);
    free(call);
}

gw_code call_start(struct call *call, gw_client *client, const char *op, const struct buf *members,
                   gw_error *error)
{
    if (loop_admit(client->loop, NULL, error))
        return GW_ERR_INVALID;
    if (client->failure.code)
        return fail_as(error, &client->failure);
    struct call made = {.finished = call ? call->finished : free_call,
                        .client = client,
                        .is_unowned = !call,
                        .repeatable = members ? find_repeatable(op) : NULL};
    struct call *own = NULL;
    if (made.repeatable) {
        buf_add(&made.request, members->data, members->len);
        if (made.repeatable->has_id)
            json_put_u64(&made.request, "request", client_new_unique(client));
        made.request.failed |= members->failed || (!call && !(call = own = malloc(sizeof *own)));
        members = &made.request;
    }
    gw_code code = send_request(client, op, members, &made.seq, error);
    if (code || !call) {
        buf_free(&made.request);
        free(own);
        return code;
    }
    *call = made;
    list_append(&client->calls, &call->in_client);
    return GW_OK;
}

bool call_resend(struct call *call)
{
    return !send_request(call->client, call->repeatable->op, &call->request, &call->seq, NULL);
}

static bool is_done(void *call)
{
    return ((struct call *)call)->done;
}

gw_code call_wait(struct call *call, int timeout_ms, gw_error *error)
{
    gw_code code = client_wait(call->client, is_done, call, timeout_ms, error);
    return !code && fault_is_set(&call->fault) ? fail_with_fault(error, &call->fault) : code;
}

void call_end(struct call *call)
{
    if (list_is_linked(&call->in_client) && !call->client->mux.connected)
        outbox_withdraw(&call->client->mux.outbox, call->seq);
    list_remove(&call->in_client);
    json_doc_free(&call->doc);
    buf_free(&call->text);
    buf_free(&call->request);
    *call = (struct call){.finished = call->finished};
}

gw_code call_run(struct call *call, gw_client *client, const char *op, struct buf *members,
                 gw_error *error)
{
    struct call own = {0};
    if (!call)
        call = &own;
    gw_code code = call_start(call, client, op, members, error);
    if (members)
        buf_free(members);
    if (!code)
        code = call_wait(call, GW_FOREVER, error);
    call_end(&own);
    return code;
}

static void finish(struct call *call)
{
    list_remove(&call->in_client);
    call->done = true;
    if (call->finished)
        call->finished(call);
}

/* Every release refuses an unknown operation in these words, and none says what to do about it. */
static void add_cure_for_old_bridge(struct fault *fault)
{
    if (!fault_is(fault, FAULT_UNSUPPORTED) || !strstr(fault->message, " has no operation "))
        return;
    const struct fault refusal = *fault;
    fault_set(fault, FAULT_UNSUPPORTED,
              "%.200s, as it is older than this program; `gangway relaunch` replaces it",
              refusal.message);
}

static void keep_reply(struct call *call, struct json message)
{
    call->reply = json_copy(&call->doc, &call->text, message);
    if (!json_exists(call->reply))
        fault_set(&call->fault, FAULT_NO_MEMORY, "there is no memory for the bridge's reply");
    buf_free(&call->request);
    fault_get(call->reply, &call->fault);
    add_cure_for_old_bridge(&call->fault);
    if (call->was_repeated &&
        (fault_is(&call->fault, FAULT_NOT_FOUND) || fault_is(&call->fault, FAULT_CLOSED))) {
        const struct fault refusal = call->fault;
        fault_set(&call->fault, FAULT_OUTCOME_UNKNOWN,
                  "outcome unknown: the bridge was restarted, and now %.300s", refusal.message);
    }
}

void calls_take_reply(gw_client *client, struct json message)
{
    uint64_t seq = json_u64_or(json_get(message, "re"), 0);
    LIST_EACH (struct call, call, &client->calls, in_client) {
        if (call->seq == seq) {
            keep_reply(call, message);
            finish(call);
            return;
        }
    }
}

void calls_take_all(gw_client *client, struct list *calls)
{
    list_init(calls);
    LIST_EACH (struct call, call, &client->calls, in_client) {
        list_remove(&call->in_client);
        list_append(calls, &call->in_client);
        call->seq = 0; /* its number means nothing in the next conversation */
    }
}

void calls_repeat(gw_client *client, struct list *calls)
{
    size_t ids = 0;
    LIST_EACH (struct call, call, calls, in_client)
        ids += call->repeatable && call->repeatable->has_id;
    LIST_EACH (struct call, call, calls, in_client) {
        if (!call->repeatable || (call->repeatable->has_id && ids > REQUEST_IDS_KEPT) ||
            !(call->repeat ? call->repeat(call) : call_resend(call)))
            continue;
        call->was_repeated = true;
        list_remove(&call->in_client);
        list_append(&client->calls, &call->in_client);
    }
}

void calls_fail(struct list *calls, const struct fault *why)
{
    for (struct call *call; (call = LIST_HEAD_ITEM(struct call, calls, in_client));) {
        call->fault = *why;
        finish(call);
    }
}
