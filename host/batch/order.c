/* From a line to the options of its task. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/batch/runner.h"
#include "host/sandbox/provider.h"
#include "host/task/config/config.h"
#include "protocol/disk/entry.h"

gw_code errand_open(struct errand *errand, const struct runner *runner, gw_error *error)
{
    gw_code code = gw_loop_new(NULL, &errand->loop, error);
    return code ? code : gw_provider_new(errand->loop, &runner->provider, &errand->provider, error);
}

void errand_close(struct errand *errand)
{
    gw_provider_free(errand->provider);
    gw_loop_free(errand->loop);
}

/* ---- What a line pushes ---- */

static bool is_within(const char *path, const char *folder)
{
    return strcmp(path, folder) == 0 || path_is_below(path, folder);
}

/* Other transports can read this machine's files, run a command, or carry a password in clear. */
static bool is_remote(const char *url)
{
    if (strstr(url, "://"))
        return text_starts(url, "https://") || text_starts(url, "ssh://");
    size_t host_len = strcspn(url, ":/");
    return *url != '-' && host_len && url[host_len] == ':' && url[host_len + 1] != ':';
}

static gw_code read_folder(struct batch_order *order, const char *given, gw_error *error)
{
    const char *top = order->runner->input.folder, *home = order->provider->home;
    const char *path =
        *given == '/' ? given : string_list_printf(&order->texts, "%s/%s", top, given);
    char real[PATH_MAX], real_home[PATH_MAX];
    if (!path)
        return fail_no_memory(error);
    if (!realpath(path, real))
        return fail_errno(error, errno, "cannot use %s", path);
    const char *inside = string_list_printf(&order->texts, "%s/", real);
    if (!inside || !(order->task.push = string_list_add(&order->texts, real)))
        return fail_no_memory(error);
    if (!is_within(real, top) || is_in_git_store(inside + strlen(top)) ||
        (home && realpath(home, real_home) && is_within(real, real_home)))
        return fail(error, GW_ERR_NOT_ALLOWED, "%.200s is not among the folders of %s", given, top);
    return GW_OK;
}

static gw_code read_push(struct batch_order *order, gw_error *error)
{
    const char *given = setting_text(order->line, "push");
    if (!given)
        return GW_OK;
    if (!is_remote(given))
        return strstr(given, "://") || strstr(given, "::")
                   ? fail(error, GW_ERR_NOT_ALLOWED, "a line may name only an https or ssh URL")
                   : read_folder(order, given, error);
    /* A file of that very name, wherever it leads, would be taken in its place. */
    const char *bare = string_list_printf(&order->texts, "%.*s", (int)strcspn(given, "#"), given);
    if (!bare)
        return fail_no_memory(error);
    if (access(given, F_OK) == 0 || access(bare, F_OK) == 0)
        return fail(error, GW_ERR_INVALID,
                    "this is a URL, but also a file; for that, put ./ first");
    order->task.push = given;
    return GW_OK;
}

/* Or each task would be given the results of the earlier ones. */
static gw_code keep_results_out(struct batch_order *order, gw_error *error)
{
    const char *out = order->runner->out;
    char real[PATH_MAX];
    if (!order->task.push || !realpath(order->task.push, real) || !is_within(out, real))
        return GW_OK;
    if (strcmp(out, real) == 0)
        return fail(error, GW_ERR_INVALID, "%s is pushed, so the results need another folder", out);
    struct buf pattern = {0};
    for (const char *c = out + (real[1] ? strlen(real) : 0); *c; c++)
        buf_printf(&pattern, "%s%c", strchr("\\*?[ ", *c) ? "\\" : "", *c);
    order->exclude.failed = pattern.failed;
    string_list_add_all(&order->exclude, order->task.exclude);
    string_list_add(&order->exclude, pattern.data);
    order->task.exclude = string_list_items(&order->exclude);
    buf_free(&pattern);
    return order->exclude.failed ? fail_no_memory(error) : GW_OK;
}

/* ---- Layers of settings ---- */

static bool differs(const char *one, const char *other)
{
    return one && other && strcmp(one, other) != 0;
}

static gw_code apply(struct batch_order *order, gw_config *config, gw_error *error)
{
    gw_agent_options *agent = &order->agent;
    gw_code code = GW_OK;
    if (order->in)
        gw_config_unset(config, "template");
    /* What was said beside an agent is about that one. */
    if (differs(setting_text(config, "agent"), agent->agent)) {
        agent->model = agent->program = NULL;
        agent->args = NULL;
    }
    if (config && order->may_consent && !gw_config_has_consent(config, order->provider))
        code = gw_config_consent(config, order->provider, error);
    if (!code)
        code =
            gw_config_apply(config, order->provider, &order->task, &order->sandbox, agent, error);
    if (code == GW_ERR_FORBIDDEN)
        fail(error, code, "%s; read them, and give it by GW_BATCH_TRUST", error->message);
    return code;
}

/* As `gangway run` finds it, and takes its folder for the push. */
static gw_code read_project(struct batch_order *order, gw_error *error)
{
    if (runner_wants(order->runner, GW_BATCH_NO_CONFIG))
        return GW_OK;
    gw_code code = gw_config_of_project(order->task.push, NULL, &order->project, error);
    if (code || !order->project)
        return code;
    if (!order->task.push)
        order->task.push = gw_config_describe(order->project)->folder;
    for (const char *const *key = string_list_items(&order->runner->firm_keys); *key; key++) {
        if (strcmp(*key, "agent") == 0 &&
            differs(setting_text(order->project, "agent"), order->agent.agent))
            gw_config_unset(order->project, "model");
        if (strcmp(*key, "exclude") != 0)
            gw_config_unset(order->project, *key);
    }
    const gw_config_info *line = gw_config_describe(order->line);
    for (size_t i = 0; i < line->count; i++)
        if (line->settings[i]->is_command)
            gw_config_unset(order->project, line->settings[i]->key);
    return GW_OK;
}

/* What is set for all tasks is for those that it can apply to, and is no mistake in the others. */
static void drop_unsuited(struct batch_order *order)
{
    gw_task_options *task = &order->task;
    if (!task->check && !gw_config_get(order->line, "retries"))
        task->retries = 0;
    if (!task->push && !gw_config_get(order->line, "exclude")) {
        task->exclude = task->include = NULL;
        task->flags &= ~(uint64_t)GW_TASK_WITH_SETUP;
    }
}

gw_code batch_order_read(struct batch_order *order, const struct line *line, gw_error *error)
{
    const struct runner *runner = order->runner;
    gw_code code = line_parse(&runner->input, line, &order->line, error);
    if (code)
        return code;
    order->task = runner->base.task;
    order->sandbox = runner->base.sandbox;
    order->agent = runner->base.agent;
    order->task.size = sizeof order->task;
    order->task.sandbox = &order->sandbox;
    order->task.agent = &order->agent;
    order->task.provider = &runner->provider;
    order->task.loop = &runner->loop;
    order->task.in = order->in;
    order->task.prompt = setting_text(order->line, "prompt");
    if ((code = read_push(order, error)))
        return line_fail(&runner->input, line, error, code, "\"push\": %s", error->message);
    if ((code = read_project(order, error)) || (code = apply(order, order->project, error)) ||
        (code = apply(order, order->line, error)))
        return code;
    drop_unsuited(order);
    return keep_results_out(order, error);
}

void batch_order_free(struct batch_order *order)
{
    gw_config_free(order->line);
    gw_config_free(order->project);
    string_list_free(&order->texts);
    string_list_free(&order->exclude);
}
