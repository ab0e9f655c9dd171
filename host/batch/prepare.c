/* All that comes before a batch's threads. Whatever can be found wrong is, before anything is made.
 */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "host/batch/runner.h"
#include "host/sandbox/kinds.h"
#include "host/sandbox/provider.h"
#include "protocol/disk/disk.h"

#define PARALLEL_DEFAULT 4
#define PARALLEL_MAX     1000
#define FILES_SPARE      32
#define TURN_DEFAULT_MS  (60 * MINUTE_MS)
#define STEP_DEFAULT_MS  (30 * MINUTE_MS)

/* ---- The options ---- */

static gw_code check_options(gw_batch_options *options, gw_error *error)
{
    options->parallel = options->parallel ? options->parallel : PARALLEL_DEFAULT;
    options->attempts = options->attempts ? options->attempts : 1;
    if (!options->out || !*options->out)
        return fail(error, GW_ERR_INVALID, "a batch needs gw_batch_options.out, for its results");
    if (options->parallel > PARALLEL_MAX)
        return fail(error, GW_ERR_LIMIT, "gw_batch_options.parallel may be at most 1,000");
    if (options->attempts > ATTEMPTS_MAX)
        return fail(error, GW_ERR_LIMIT, "gw_batch_options.attempts may be at most 1,000");
    if (!isfinite(options->max_total_cost_usd) || options->max_total_cost_usd < 0)
        return fail(error, GW_ERR_INVALID, "gw_batch_options.max_total_cost_usd is no amount");
    return GW_OK;
}

/* The first option that is for one task alone, or NULL. */
static const char *unfit_option(const struct task_plan *base)
{
    for (const gw_tool *const *tool = base->agent.tools; tool && *tool; tool++)
        if (!(*tool)->run)
            return "a host tool that the caller answers";
    return base->task.branch                     ? "gw_task_options.branch"
           : base->task.flags & GW_TASK_PULL     ? "GW_TASK_PULL"
           : base->agent.flags & GW_AGENT_DETACH ? "GW_AGENT_DETACH"
           : base->sandbox.directory             ? "gw_sandbox_options.directory"
                                                 : NULL;
}

static gw_code read_base(struct runner *runner, gw_error *error)
{
    struct task_plan *base = &runner->base;
    gw_provider_options *provider = &runner->provider;
    gw_code code;
    if ((code = plan_read(base, runner->options.task, error)) ||
        (code = options_read(provider, sizeof *provider, base->task.provider, error)) ||
        (code = options_read(&runner->loop, sizeof runner->loop, base->task.loop, error)))
        return code;
    if (unfit_option(base))
        return fail(error, GW_ERR_INVALID, "%s is for one task, and cannot go with a batch",
                    unfit_option(base));
    provider->size = sizeof *provider;
    runner->loop.size = sizeof runner->loop;
    const char **texts[] = {&provider->api_key, &provider->domain, &provider->api_url,
                            &provider->sandbox_url, &provider->home};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_list_add(&runner->texts, *texts[i]);

    base->task.prompt = base->task.name = base->task.in = base->task.patch = base->task.save = NULL;
    base->task.flags &= GW_TASK_WITH_SETUP | GW_TASK_KEEP;
    uint64_t *limits[] = {&base->task.step_timeout_ms, &base->task.own_timeout_ms};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        *limits[i] = *limits[i] ? *limits[i] : STEP_DEFAULT_MS;
    base->agent.timeout_ms = base->agent.timeout_ms ? base->agent.timeout_ms : TURN_DEFAULT_MS;
    return string_list_add_all(&runner->firm_keys, runner->options.firm_keys) &&
                   !runner->texts.failed
               ? GW_OK
               : fail_no_memory(error);
}

static void add_secret(void *list, const char *secret, size_t len)
{
    string_list_printf(list, "%.*s", (int)len, secret);
}

static gw_code gather_secrets(struct runner *runner, gw_error *error)
{
    const struct task_plan *base = &runner->base;
    const char *const *variables[] = {base->environment, base->agent.credentials, base->agent.env,
                                      base->sandbox.env};
    struct string_list all = {0};
    string_list_add_all(&all, base->task.secrets);
    string_list_add(&all, runner->provider.api_key);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        gw_find_secrets(variables[i], add_secret, &all);
    for (size_t i = 0; i < all.count; i++)
        all.failed |= !secrets_add(&runner->secrets, all.items[i]);
    gw_code code = all.failed ? fail_no_memory(error)
                              : gw_masker_new(string_list_items(&all), &runner->masker, error);
    string_list_free(&all);
    return code;
}

static void fit_descriptors(struct runner *runner, struct buf *opening)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    uint64_t room = max_u64(excess(limit.rlim_cur, FILES_SPARE) / GW_BATCH_FILES_EACH, 1);
    if (runner->options.parallel <= room)
        return;
    runner->options.parallel = room;
    event_printf(opening, GW_BATCH_WARNING,
                 "only %" PRIu64 " run at once, since the process may open only %" PRIu64
                 " files; see `ulimit -n`",
                 room, (uint64_t)limit.rlim_cur);
}

/* ---- The lines ---- */

/* `*strictest` is the one to check the lines against: any that is not isolated. */
static gw_code find_boxes(struct runner *runner, gw_provider *provider, const char **strictest,
                          gw_error *error)
{
    const char *const *names = runner->options.in;
    size_t count = 0;
    while (names && names[count])
        count++;
    if (count && !(runner->boxes = calloc(count, sizeof *runner->boxes)))
        return fail_no_memory(error);
    for (; runner->box_count < count; names++) {
        gw_sandbox *sandbox;
        gw_code code = gw_sandbox_open(provider, *names, &sandbox, error);
        if (code)
            return code;
        if (!*strictest || !kinds_have_walls(gw_sandbox_describe(sandbox)->kind))
            *strictest = *names;
        gw_sandbox_close(sandbox);
        if (!(runner->boxes[runner->box_count++].name = string_list_add(&runner->texts, *names)))
            return fail_no_memory(error);
    }
    return GW_OK;
}

static gw_code check_cost(const struct batch_order *order, gw_error *error)
{
    gw_agent_options capped = order->agent;
    capped.max_cost_usd = order->runner->options.max_total_cost_usd;
    if (capped.max_cost_usd <= 0 || gw_agent_check(&capped, NULL) != GW_ERR_UNSUPPORTED)
        return GW_OK;
    return fail(error, GW_ERR_UNSUPPORTED,
                "the agent %s reports no cost, so gw_batch_options.max_total_cost_usd cannot hold "
                "it; cap each task by gw_agent_options.timeout_ms",
                order->agent.agent);
}

static gw_code check_order(const struct batch_order *order, gw_error *error)
{
    struct task_plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return fail_no_memory(error);
    gw_code code = plan_read(plan, &order->task, error);
    if (!code && !(code = plan_check(plan, order->provider, error)))
        code = check_cost(order, error);
    plan_free(plan);
    free(plan);
    return code;
}

/* A key that is missing, or an option that is wrong, would fail the first line whatever it said. */
static bool may_be_to_blame(const struct batch_order *order, gw_code code)
{
    const char *prompt = order->task.prompt;
    size_t plain_count = gw_config_get(order->line, "id") ? 2 : 1;
    if (code == GW_ERR_UNAUTHORIZED)
        return gw_config_get(order->line, "agent") != NULL;
    return gw_config_describe(order->line)->count > plain_count ||
           !prompt[strspn(prompt, " \t\r\n")];
}

/* Lines that follow each other mostly have the same one. */
static void note_project(const gw_config *project, char **last, struct buf *opening)
{
    const gw_config_info *info = project ? gw_config_describe(project) : NULL;
    if (!info || !info->count || strcmp(text_or(*last, ""), info->source) == 0)
        return;
    struct buf keys = {.failed = !text_set(last, info->source)};
    for (size_t i = 0; i < info->count; i++)
        buf_printf(&keys, "%s%s", i ? ", " : "", info->settings[i]->key);
    opening->failed |= keys.failed;
    event_printf(opening, GW_BATCH_NOTE, "%s sets %s", info->source, buf_text(&keys));
    buf_free(&keys);
}

static gw_code check_lines(struct runner *runner, gw_provider *provider, struct buf *opening,
                           gw_error *error)
{
    struct batch_input *input = &runner->input;
    const char *in = NULL;
    char *last_project = NULL;
    gw_code code = find_boxes(runner, provider, &in, error);
    if (!code && input->count * runner->options.attempts > ALL_ATTEMPTS_MAX)
        code = fail(error, GW_ERR_LIMIT, "a batch may have at most 1,000,000 attempts in all");
    for (struct line *line = input->lines; !code && line < input->lines + input->count; line++) {
        struct batch_order order = {.runner = runner,
                                    .provider = provider,
                                    .in = in,
                                    .may_consent = runner_wants(runner, GW_BATCH_TRUST)};
        if (!(code = batch_order_read(&order, line, error)) &&
            (code = check_order(&order, error)) && may_be_to_blame(&order, code))
            line_fail(input, line, error, code, "%s", error->message);
        if (!code && !(code = line_describe(line, order.line, error)))
            note_project(order.project, &last_project, opening);
        batch_order_free(&order);
    }
    free(last_project);
    return code ? code : match_check_ids(input, error);
}

/* ---- The folder ---- */

/* As realpath() would give it, but its end need not exist yet. */
static gw_code find_out(struct runner *runner, gw_error *error)
{
    const char *out = runner->options.out;
    char start[PATH_MAX], real[PATH_MAX];
    size_t len = strlen(out);
    if (len >= sizeof start)
        return fail_errno(error, ENAMETOOLONG, "cannot use %.200s", out);
    for (;; len--) {
        (void)snprintf(start, sizeof start, "%.*s", len ? (int)len : 1,
                       len           ? out
                       : *out == '/' ? "/"
                                     : ".");
        if ((!len || strchr("/", out[len])) && realpath(start, real))
            break;
        if (!len)
            return fail_errno(error, errno, "cannot use %s", out);
    }
    struct buf path = {0};
    buf_add_text(&path, real[1] ? real : "");
    for (const char *name = out + len; *(name += strspn(name, "/")); name += len) {
        len = strcspn(name, "/");
        if (len == 2 && text_starts(name, "..")) {
            buf_free(&path);
            return fail_errno(error, ENOENT, "cannot use %s", out);
        }
        if (len > 1 || *name != '.')
            buf_printf(&path, "/%.*s", (int)len, name);
    }
    if (!path.len)
        buf_add_char(&path, '/');
    return (runner->out = buf_take(&path)) ? GW_OK : fail_no_memory(error);
}

static bool holds(const struct runner *runner, const char *file)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", runner->out, file) < PATH_MAX &&
           access(path, F_OK) == 0;
}

static gw_code take_folder(struct runner *runner, const gw_provider *provider, gw_error *error)
{
    struct fault fault;
    if (!provider->home)
        return fail(error, GW_ERR_INVALID,
                    "there is nowhere to save a batch's tasks; set GANGWAY_HOME or HOME");
    runner->patience_ms = min_u64(provider_patience(provider), UINT32_MAX);
    if (!(runner->patches = string_list_printf(&runner->texts, "%s/patches", provider->home)))
        return fail_no_memory(error);
    if (!holds(runner, EVENTS_FILE) && runner_wants(runner, GW_BATCH_ABANDON))
        return fail(error, GW_ERR_NOT_FOUND, "%s is not the folder of a batch", runner->out);
    if (!holds(runner, EVENTS_FILE) && (holds(runner, RESULTS_FILE) || holds(runner, SUMMARY_FILE)))
        return fail(error, GW_ERR_EXISTS,
                    "%s holds results but no " EVENTS_FILE
                    ", so they would be overwritten; choose another folder",
                    runner->out);
    if (!make_directories(runner->out, S_IRWXU | S_IRWXG | S_IRWXO, &fault) ||
        !make_directories(runner->patches, S_IRWXU, &fault))
        return fail_with_fault(error, &fault);
    return events_open_to_write(&runner->events, runner->out, error);
}

gw_code runner_prepare(struct runner *runner, const gw_batch_options *given, struct buf *opening,
                       gw_error *error)
{
    gw_batch_options *options = &runner->options;
    struct errand errand = {0};
    struct buf remarks = {0};
    gw_code code;
    if (!(code = options_read(options, sizeof *options, given, error)) &&
        !(code = check_options(options, error)) && !(code = find_out(runner, error)) &&
        !(code = read_base(runner, error)) && !(code = gather_secrets(runner, error)) &&
        !(code = errand_open(&errand, runner, error)) && !runner_wants(runner, GW_BATCH_ABANDON) &&
        !(code = input_read(&runner->input, options, error)))
        code = check_lines(runner, errand.provider, &remarks, error);
    fit_descriptors(runner, &remarks);
    if (!code && !(code = take_folder(runner, errand.provider, error)))
        code = match_lines(runner, opening, error);
    opening->failed |= remarks.failed;
    buf_add(opening, buf_text(&remarks), remarks.len);
    buf_free(&remarks);
    errand_close(&errand);
    return code;
}
