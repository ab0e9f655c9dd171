#include "host/inspector/actions.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "host/inspector/failure.h"
#include "protocol/base/json.h"

#define LOOK_EVERY_MS 100
#define WORKERS_MAX   64
#define ACTIONS_KEPT  256
#define CHANGES_SHOWN 200

/* It is its worker's until it is done, and the server's from then on. */
struct action {
    struct action *older;
    struct buf text;
    struct json_doc doc;
    struct json request;
    const char *id, *session;

    gw_error failure;
    struct buf warnings, changes; /* the items of JSON arrays */
    uint64_t change_count;
    atomic_bool is_done;
};

struct session_worker {
    struct session_worker *next;
    const struct actions *actions;
    char *session;
    pthread_t thread;
    _Atomic(struct action *) action; /* set by the server, and cleared by the worker */
    atomic_bool must_end;

    gw_loop *loop;
    gw_provider *provider;
    gw_sandbox *sandbox;
    gw_client *client;
    gw_agent *agent;        /* while a turn runs that was prompted or interrupted from here */
    bool is_controller;     /* through that handle */
    struct action *current; /* for the log */
};

/* ---- A worker's link ---- */

static gw_code connect_worker(struct session_worker *worker, gw_error *error)
{
    const struct actions *actions = worker->actions;
    if (!actions->box && !worker->client)
        return gw_connect(worker->loop, &actions->bridge, &worker->client, error);
    if (!actions->box) {
        gw_client_retry(worker->client);
        return GW_OK;
    }
    gw_code code = GW_OK;
    if (!worker->provider)
        code = gw_provider_new(worker->loop, &actions->provider, &worker->provider, error);
    if (code == GW_OK && !worker->sandbox)
        code = gw_sandbox_open(worker->provider, actions->box, &worker->sandbox, error);
    return code ? code : gw_sandbox_client(worker->sandbox, &worker->client, error);
}

static void let_go(struct session_worker *worker)
{
    gw_agent_close(worker->agent);
    worker->agent = NULL;
    worker->is_controller = false;
}

/* No option is given, so the session keeps its own, and its way of holding the key. */
static gw_code join(struct session_worker *worker, uint64_t flags, gw_error *error)
{
    const gw_sandbox_info *info = worker->sandbox ? gw_sandbox_describe(worker->sandbox) : NULL;
    const gw_agent_options options = {
        .size = sizeof options,
        .session = worker->session,
        .credentials = worker->actions->credentials,
        .ledger = worker->actions->ledger,
        .flags = flags | GW_AGENT_EXISTING | (info && info->restricted ? GW_AGENT_OFFLINE : 0),
    };
    let_go(worker);
    gw_code code = gw_agent_open(worker->client, &options, &worker->agent, error);
    worker->is_controller = code == GW_OK && !(flags & GW_AGENT_OBSERVE);
    return code;
}

/* ---- The actions ---- */

/* To prompt is to displace the controller, which may be a task with its result still to come. */
static gw_code take_control(struct session_worker *worker, gw_error *error)
{
    gw_job_list *list;
    gw_code code = gw_jobs(worker->client, gw_agent_describe(worker->agent)->job, &list, error);
    if (code != GW_OK)
        return code;
    struct json_doc doc = {0};
    const gw_job_info *job = list->jobs[0];
    struct json described = json_parse(&doc, job->json, strlen(job->json), JSON_DEPTH_MAX);
    bool is_taken = !job->result && json_is_true(json_get(described, "consumer_connected"));
    json_doc_free(&doc);
    gw_job_list_free(list);
    if (is_taken)
        return FAILURE(error, GW_ERR_CONFLICT,
                       "the session %s has a controller, which a prompt from here would displace; "
                       "prompt it there, or wait until that has left",
                       worker->session);
    return join(worker, 0, error);
}

static gw_code prompt(struct session_worker *worker, struct action *action, gw_error *error)
{
    gw_code code = worker->is_controller ? GW_OK : take_control(worker, error);
    const char *text = json_text(json_get(action->request, "text"));
    return code ? code : gw_agent_prompt(worker->agent, text, error);
}

static gw_code interrupt(struct session_worker *worker, struct action *action, gw_error *error)
{
    (void)action;
    if (gw_agent_describe(worker->agent)->state != GW_AGENT_WORKING)
        return FAILURE(error, GW_ERR_CONFLICT, "the turn has ended already");
    return gw_agent_interrupt(worker->agent, error);
}

static void note_change(void *user, const gw_change *change)
{
    struct action *action = user;
    if (action->change_count++ >= CHANGES_SHOWN)
        return;
    json_open_object(&action->changes, NULL);
    json_put_text(&action->changes, "kind", gw_change_kind_name(change->kind));
    json_put_text(&action->changes, "path", change->path);
    json_close_object(&action->changes);
}

static gw_code undo(struct session_worker *worker, struct action *action, gw_error *error)
{
    struct json request = action->request;
    gw_undo_options options = {
        .size = sizeof options,
        .session = worker->session,
        .target = GW_UNDO_TO_TURN,
        .flags = (json_is_true(json_get(request, "dry_run")) ? GW_UNDO_DRY_RUN : 0) |
                 (json_is_true(json_get(request, "files_only")) ? GW_UNDO_FILES_ONLY : 0) |
                 (json_is_true(json_get(request, "drop_others")) ? GW_UNDO_DROP_OTHERS : 0),
        .on_change = note_change,
        .user = action,
    };
    if (!json_to_u64(json_get(request, "to"), &options.number))
        return FAILURE(error, GW_ERR_INVALID, "an undo needs `to`");
    return gw_undo(worker->client, &options, NULL, error);
}

typedef gw_code action_fn(struct session_worker *worker, struct action *action, gw_error *error);

static action_fn *kind_of(const struct action *action)
{
    struct json kind = json_get(action->request, "kind");
    return json_is(kind, "prompt")      ? prompt
           : json_is(kind, "interrupt") ? interrupt
           : json_is(kind, "undo")      ? undo
                                        : NULL;
}

static gw_code perform(struct session_worker *worker, struct action *action, gw_error *error)
{
    gw_code code = GW_OK;
    if (!worker->agent && !(code = connect_worker(worker, error)))
        code = join(worker, GW_AGENT_OBSERVE, error);
    if (code != GW_OK)
        return code;
    uint64_t turn = gw_agent_describe(worker->agent)->turn;
    if (turn != json_u64_or(json_get(action->request, "turn"), 0))
        return FAILURE(error, GW_ERR_CONFLICT,
                       "the session has gone on to turn %" PRIu64 " meanwhile, so nothing was done",
                       turn);
    return kind_of(action)(worker, action, error);
}

/* ---- A worker's life ---- */

static void note_warning(void *user, gw_log_level level, const char *message)
{
    (void)level;
    struct session_worker *worker = user;
    gw_error copy;
    if (!worker->current)
        return;
    describe_failure(&copy, GW_OK, "%s", message);
    worker->actions->reword(copy.message);
    json_put_text(&worker->current->warnings, NULL, copy.message);
}

/* A handle holds the key, and stops a CLI that ignores an interrupt, only while it is read. */
static void follow_turn(struct session_worker *worker)
{
    const gw_event *event;
    gw_code code = gw_agent_next(worker->agent, &event, LOOK_EVERY_MS, NULL);
    const gw_agent_status *status = gw_agent_describe(worker->agent);
    if ((code != GW_OK && code != GW_AGAIN) ||
        (!status->behind && status->state != GW_AGENT_WORKING))
        let_go(worker);
}

static void *work(void *arg)
{
    struct session_worker *worker = arg;
    while (!worker->must_end) {
        struct action *action = worker->current = worker->action;
        if (action) {
            action->failure.code = perform(worker, action, &action->failure);
            worker->actions->reword(action->failure.message);
            worker->action = worker->current = NULL;
            action->is_done = true;
        }
        if (worker->agent)
            follow_turn(worker);
        else
            gw_loop_step(worker->loop, LOOK_EVERY_MS);
    }
    return NULL;
}

static void free_worker(struct session_worker *worker)
{
    let_go(worker);
    if (!worker->sandbox)
        gw_client_free(worker->client);
    gw_sandbox_close(worker->sandbox);
    gw_provider_free(worker->provider);
    gw_loop_free(worker->loop);
    free(worker->session);
    free(worker);
}

/* Signals are for the server's thread. */
static gw_code start_thread(struct session_worker *worker, gw_error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int trouble = pthread_create(&worker->thread, NULL, work, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return trouble ? FAILURE(error, GW_ERR_IO, "cannot start a thread: %s", strerror(trouble))
                   : GW_OK;
}

static gw_code find_worker(struct actions *actions, const char *session,
                           struct session_worker **out, gw_error *error)
{
    size_t count = 0;
    for (*out = actions->workers; *out; *out = (*out)->next, count++) {
        if (strcmp((*out)->session, session) == 0)
            return GW_OK;
    }
    if (count == WORKERS_MAX)
        return FAILURE(error, GW_ERR_LIMIT,
                       "one `gangway inspect` acts on at most %d sessions; start it again",
                       WORKERS_MAX);
    struct session_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NO_MEMORY(error);
    const gw_loop_options options = {.size = sizeof options,
                                     .log = note_warning,
                                     .log_user = worker,
                                     .log_level = GW_LOG_WARNING};
    worker->actions = actions;
    worker->next = actions->workers;
    worker->session = strdup(session);
    gw_code code = worker->session ? gw_loop_new(&options, &worker->loop, error) : NO_MEMORY(error);
    if (code || (code = start_thread(worker, error)))
        free_worker(worker);
    else
        *out = actions->workers = worker;
    return code;
}

/* ---- The server's side ---- */

static void free_action(struct action *action)
{
    json_doc_free(&action->doc);
    buf_free(&action->text);
    buf_free(&action->warnings);
    buf_free(&action->changes);
    free(action);
}

static gw_code read_action(struct action *action, const char *request, gw_error *error)
{
    if (!buf_add_text(&action->text, request))
        return NO_MEMORY(error);
    action->request = json_parse(&action->doc, buf_text(&action->text), action->text.len, 2);
    action->id = json_text(json_get(action->request, "id"));
    action->session = json_text(json_get(action->request, "session"));
    if (!action->id || !action->session || !kind_of(action))
        return FAILURE(error, GW_ERR_INVALID, "an action needs `id`, `session` and `kind`");
    return GW_OK;
}

/* It forgets the oldest on its way. */
static struct action *find_action(struct actions *actions, const char *id)
{
    struct action **link = &actions->newest;
    for (size_t count = 0; *link && strcmp((*link)->id, id) != 0; count++) {
        struct action *action = *link;
        if (count >= ACTIONS_KEPT && action->is_done) {
            *link = action->older;
            free_action(action);
        } else {
            link = &action->older;
        }
    }
    return *link;
}

static gw_code begin_action(struct actions *actions, struct action *action, gw_error *error)
{
    struct session_worker *worker;
    gw_code code = find_worker(actions, action->session, &worker, error);
    if (code != GW_OK)
        return code;
    if (worker->action)
        return FAILURE(error, GW_ERR_EXISTS,
                       "another action on this session is still under way, so nothing was done");
    action->older = actions->newest;
    actions->newest = action;
    worker->action = action;
    return GW_OK;
}

static void put_items(struct buf *out, const char *key, const struct buf *items)
{
    json_open_array(out, key);
    buf_add_text(out, buf_text(items));
    out->failed |= items->failed;
    json_close_array(out);
}

static void put_progress(struct buf *out, const struct action *action)
{
    bool is_done = action->is_done;
    json_open_object(out, NULL);
    json_put_bool(out, "done", is_done);
    if (is_done) {
        json_put_text(out, "error", action->failure.code ? action->failure.message : NULL);
        put_items(out, "warnings", &action->warnings);
        put_items(out, "changes", &action->changes);
        json_put_u64(out, "change_count", action->change_count);
    }
    json_close_object(out);
}

gw_code actions_take(struct actions *actions, const char *request, struct buf *out, gw_error *error)
{
    struct action *action = calloc(1, sizeof *action);
    if (!action)
        return NO_MEMORY(error);
    gw_code code = read_action(action, request, error);
    const struct action *known = code ? NULL : find_action(actions, action->id);
    if (code == GW_OK && !known)
        code = begin_action(actions, action, error);
    if (code == GW_OK)
        put_progress(out, known ? known : action);
    if (code || known)
        free_action(action);
    return code;
}

void actions_end(struct actions *actions)
{
    for (struct session_worker *worker; (worker = actions->workers);) {
        actions->workers = worker->next;
        worker->must_end = true;
        gw_loop_cancel(worker->loop);
        pthread_join(worker->thread, NULL);
        gw_loop_step(worker->loop, 0); /* takes a cancel that is left, so that it can sign off */
        free_worker(worker);
    }
    for (struct action *action; (action = actions->newest);) {
        actions->newest = action->older;
        free_action(action);
    }
}
