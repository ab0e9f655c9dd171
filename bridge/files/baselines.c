/* Trackers that the bridge keeps under a name, so that they outlive any client. Each serves its
 * requests one at a time, in order, and remembers its last few reports by their keys. */
#include <stdlib.h>
#include <string.h>

#include "bridge/files/operations.h"
#include "bridge/files/tracker.h"

#define BASELINES_MAX 256
#define REPORTS_KEPT  4
#define WAITERS_MAX   64
#define NAME_SIZE     256

struct baseline_waiter {
    struct list node;
    struct rpc rpc;
    bool wants_report;
    char key[NAME_SIZE];
};

struct kept_report {
    char key[NAME_SIZE];
    struct buf json;
};

struct baseline {
    struct list node;
    char name[NAME_SIZE];
    char *directory;
    struct tracker *tracker;
    bool scanning;
    struct list waiters;
    size_t waiter_count, report_count;
    struct kept_report reports[REPORTS_KEPT];
};

static struct list baselines = {&baselines, &baselines}; /* the one used last comes last */
static size_t baseline_count;

/* Answers with the fault, the report, or neither, and frees the waiter. */
static void answer(struct baseline *baseline, struct baseline_waiter *waiter,
                   const struct fault *fault, const struct buf *report)
{
    struct buf members = {0};
    if (report && !fault)
        json_put_source(&members, "changes", report->data, report->len);
    if (fault)
        reply_fault(&waiter->rpc, fault);
    else
        reply(&waiter->rpc, &members);
    list_remove(&waiter->node);
    baseline->waiter_count--;
    free(waiter);
}

static void forget(struct baseline *baseline, const struct fault *why)
{
    struct fault forgotten;
    fault_set(&forgotten, FAULT_NOT_FOUND, "the baseline \"%s\" was dropped", baseline->name);
    LIST_EACH (struct baseline_waiter, waiter, &baseline->waiters, node)
        answer(baseline, waiter, why ? why : &forgotten, NULL);
    for (size_t i = 0; i < REPORTS_KEPT; i++)
        buf_free(&baseline->reports[i].json);
    tracker_free(baseline->tracker);
    list_remove(&baseline->node);
    baseline_count--;
    free(baseline->directory);
    free(baseline);
}

static const struct buf *recall(const struct baseline *baseline, const char *key)
{
    for (size_t i = 0; i < REPORTS_KEPT; i++) {
        const struct kept_report *kept = &baseline->reports[i];
        if (*key && kept->json.len > 0 && strcmp(kept->key, key) == 0)
            return &kept->json;
    }
    return NULL;
}

static tracker_fn on_report;

static void serve(struct baseline *baseline)
{
    LIST_EACH (struct baseline_waiter, waiter, &baseline->waiters, node) {
        if (baseline->scanning)
            return;
        const struct buf *report = recall(baseline, waiter->key);
        baseline->scanning = waiter->wants_report && !report;
        if (baseline->scanning)
            tracker_report(baseline->tracker, on_report, baseline);
        else
            answer(baseline, waiter, NULL, report);
    }
}

static void on_report(void *user, const struct buf *report)
{
    struct baseline *baseline = user;
    const struct fault *fault = tracker_fault(baseline->tracker);
    struct baseline_waiter *waiter =
        CONTAINER_OF(baseline->waiters.next, struct baseline_waiter, node);
    if (!fault) {
        struct kept_report *kept = &baseline->reports[baseline->report_count++ % REPORTS_KEPT];
        memcpy(kept->key, waiter->key, NAME_SIZE);
        buf_free(&kept->json);
        buf_add(&kept->json, report->data, report->len);
    }
    answer(baseline, waiter, fault, report);
    baseline->scanning = false;
    serve(baseline);
}

static void on_ready(void *user, const struct buf *report)
{
    (void)report;
    struct baseline *baseline = user;
    baseline->scanning = false;
    if (tracker_fault(baseline->tracker))
        forget(baseline, tracker_fault(baseline->tracker));
    else
        serve(baseline);
}

static void enqueue(struct baseline *baseline, const struct rpc *rpc, const char *key)
{
    struct baseline_waiter *waiter =
        baseline->waiter_count < WAITERS_MAX ? calloc(1, sizeof *waiter) : NULL;
    if (!waiter) {
        reply_error(rpc, FAULT_LIMIT, "too many requests wait for \"%s\"", baseline->name);
        return;
    }
    waiter->rpc = *rpc;
    waiter->wants_report = key != NULL;
    if (key)
        memcpy(waiter->key, key, strlen(key) + 1);
    list_append(&baseline->waiters, &waiter->node);
    baseline->waiter_count++;
    list_remove(&baseline->node);
    list_append(&baselines, &baseline->node);
    serve(baseline);
}

static struct baseline *find(const char *name)
{
    LIST_EACH (struct baseline, baseline, &baselines, node)
        if (strcmp(baseline->name, name) == 0)
            return baseline;
    return NULL;
}

static struct baseline *create(const char *name, const char *directory, const char *exclude)
{
    if (baseline_count == BASELINES_MAX)
        forget(LIST_HEAD_ITEM(struct baseline, &baselines, node), NULL);
    struct baseline *baseline = calloc(1, sizeof *baseline);
    if (!baseline)
        return NULL;
    memcpy(baseline->name, name, strlen(name) + 1);
    list_init(&baseline->waiters);
    list_append(&baselines, &baseline->node);
    baseline_count++;
    baseline->scanning = true;
    baseline->directory = strdup(directory);
    baseline->tracker = tracker_start(directory, exclude, on_ready, baseline);
    if (baseline->directory && baseline->tracker)
        return baseline;
    forget(baseline, NULL);
    return NULL;
}

/* Leaves *out as it is if there is none. */
static bool arg_label(struct json args, const char *key, const char **out, struct fault *fault)
{
    return arg_string(args, key, out, fault) &&
           (strlen(*out) < NAME_SIZE ||
            fault_set(fault, FAULT_INVALID, "\"%s\" is longer than %d bytes", key, NAME_SIZE - 1));
}

static bool arg_name(struct json args, const char **name, struct fault *fault)
{
    return arg_required(args, "name", fault) && arg_label(args, "name", name, fault);
}

static void start(const struct rpc *rpc, const char *name, const char *directory,
                  const char *exclude)
{
    struct baseline *baseline = find(name);
    if (baseline && strcmp(baseline->directory, directory) != 0) {
        forget(baseline, NULL);
        baseline = NULL;
    }
    if (baseline || (baseline = create(name, directory, exclude)))
        enqueue(baseline, rpc, NULL);
    else
        reply_error(rpc, FAULT_NO_MEMORY, "the bridge has no memory for a baseline");
}

void handle_changes_start(const struct rpc *rpc, struct json args)
{
    const char *name = "", *directory;
    struct buf exclude = {0};
    struct fault fault;
    if (arg_name(args, &name, &fault) && arg_path(args, "path", &directory, &fault) &&
        arg_patterns(args, "exclude", &exclude, &fault))
        start(rpc, name, directory, buf_text(&exclude));
    else
        reply_fault(rpc, &fault);
    buf_free(&exclude);
}

void handle_changes_report(const struct rpc *rpc, struct json args)
{
    const char *name = "", *key = "";
    struct fault fault;
    if (!arg_name(args, &name, &fault) || !arg_label(args, "key", &key, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    struct baseline *baseline = find(name);
    if (baseline)
        enqueue(baseline, rpc, key);
    else
        reply_error(rpc, FAULT_NOT_FOUND, "there is no baseline \"%s\"", name);
}

void handle_changes_forget(const struct rpc *rpc, struct json args)
{
    const char *name = "";
    struct fault fault;
    if (!arg_name(args, &name, &fault)) {
        reply_fault(rpc, &fault);
        return;
    }
    struct baseline *baseline = find(name);
    if (baseline)
        forget(baseline, NULL);
    reply(rpc, NULL);
}
