#include "host/task/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/agent/settings/images.h"
#include "host/core/error.h"
#include "host/debug/secrets.h"
#include "host/project/remote/url.h"
#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"

#define DIGEST_BYTES     8
#define QUEUE_DEFAULT_MS (60 * MINUTE_MS)

extern char **environ;

enum field_kind { FIELD_TEXT, FIELD_LIST, FIELD_VARIABLES, FIELD_NUMBER };

/* clang-format off */
#define FIELD(member, kind, name) {name, offsetof(struct task_plan, member), kind}
/* clang-format on */

/* Those with a name make a task what it is. The names are stored, and are those of `run`. */
struct plan_field {
    const char *name;
    size_t offset;
    enum field_kind kind;
};

static const struct plan_field own_fields[] = {
    FIELD(task.prompt, FIELD_TEXT, "prompt"),
    FIELD(task.name, FIELD_TEXT, NULL),
    FIELD(task.push, FIELD_TEXT, NULL),
    FIELD(task.in, FIELD_TEXT, "in"),
    FIELD(task.exclude, FIELD_LIST, "exclude"),
    FIELD(task.include, FIELD_LIST, "include"),
    FIELD(task.private_files, FIELD_LIST, NULL),
    FIELD(task.setup, FIELD_LIST, "setup"),
    FIELD(task.cwd, FIELD_TEXT, "cwd"),
    FIELD(task.check, FIELD_TEXT, "check"),
    FIELD(task.retries, FIELD_NUMBER, "retries"),
    FIELD(task.step_timeout_ms, FIELD_NUMBER, "step-timeout"),
    FIELD(task.patch, FIELD_TEXT, NULL),
    FIELD(task.branch, FIELD_TEXT, NULL),
    FIELD(task.save, FIELD_TEXT, "save"),
    FIELD(task.secrets, FIELD_LIST, NULL),
    FIELD(sandbox.name, FIELD_TEXT, NULL),
    FIELD(sandbox.template_name, FIELD_TEXT, "template"),
    FIELD(sandbox.setup, FIELD_LIST, "sandbox-setup"),
    FIELD(sandbox.env, FIELD_VARIABLES, "env"),
    FIELD(sandbox.metadata, FIELD_LIST, "meta"),
    FIELD(sandbox.e2b_json, FIELD_TEXT, "e2b-json"),
    FIELD(sandbox.directory, FIELD_TEXT, "dir"),
    FIELD(sandbox.target, FIELD_TEXT, "target"),
    FIELD(sandbox.ssh_options, FIELD_LIST, "ssh-option"),
    FIELD(sandbox.via, FIELD_TEXT, "via"),
    FIELD(sandbox.mounts, FIELD_LIST, "mount"),
    FIELD(sandbox.lifetime_ms, FIELD_NUMBER, "lifetime"),
    FIELD(network.allow, FIELD_LIST, "allow"),
    FIELD(network.deny, FIELD_LIST, "deny"),
    FIELD(agent.credentials, FIELD_LIST, NULL),
    FIELD(agent.host_environment, FIELD_LIST, NULL),
    FIELD(environment, FIELD_LIST, NULL),
};

_Static_assert(COUNT_OF(own_fields) <= PLAN_LISTS_MAX, "each field may be a list");

/* These are copied elsewhere. */
static const struct plan_field borrowed_fields[] = {
    FIELD(real_push, FIELD_TEXT, "push"),
    FIELD(agent.session, FIELD_TEXT, "session"),
    FIELD(agent.agent, FIELD_TEXT, "agent"),
    FIELD(agent.program, FIELD_TEXT, "agent-bin"),
    FIELD(agent.args, FIELD_LIST, "agent-arg"),
    FIELD(agent.model, FIELD_TEXT, "model"),
    FIELD(agent.env, FIELD_VARIABLES, "agent-env"),
    FIELD(agent.instructions, FIELD_TEXT, "instructions"),
    FIELD(agent.skills, FIELD_LIST, "skill"),
    FIELD(agent.mcp_servers, FIELD_TEXT, "mcp-config"),
    FIELD(agent.host_mcp_servers, FIELD_TEXT, "host-mcp-config"),
    FIELD(agent.output_schema, FIELD_TEXT, "output-schema"),
    FIELD(agent.timeout_ms, FIELD_NUMBER, "timeout"),
    FIELD(agent.max_tokens, FIELD_NUMBER, "max-tokens"),
    FIELD(agent.max_steps, FIELD_NUMBER, "max-steps"),
};

/* ---- Copying ---- */

/* The sandbox's variables reach every job, so no launch could hold a key back from those. */
static bool is_withheld(const struct task_plan *plan, const char *variable)
{
    return plan->agent.flags & GW_AGENT_KEY_ON_HOST && is_model_secret(variable);
}

static bool keep_list(const struct task_plan *plan, const struct plan_field *field,
                      struct string_list *list, const char *const **items)
{
    for (const char *const *item = *items; item && *item; item++)
        if (field->kind != FIELD_VARIABLES || !is_withheld(plan, *item))
            string_list_add(list, *item);
    /* No credentials at all is not the default. */
    *items = list->count || (*items && !field->name) ? string_list_items(list) : NULL;
    return !list->failed;
}

static bool keep_fields(struct task_plan *plan)
{
    struct string_list *list = plan->lists;
    for (const struct plan_field *field = own_fields; field < own_fields + COUNT_OF(own_fields);
         field++) {
        void *value = (char *)plan + field->offset;
        if (field->kind == FIELD_TEXT)
            *(const char **)value = string_list_add(&plan->texts, *(const char **)value);
        else if (field->kind != FIELD_NUMBER && !keep_list(plan, field, list++, value))
            return false;
    }
    if (plan->sandbox.port_count)
        buf_add(&plan->ports, plan->sandbox.ports, plan->sandbox.port_count * sizeof(uint16_t));
    plan->sandbox.ports = (const uint16_t *)(const void *)plan->ports.data;
    return !plan->texts.failed && !plan->ports.failed;
}

/* Each job is given the sandbox's variables again, so that they outrank its profile. PATH is left
 * to that, which adds to it, unless the sandbox was made without them. */
static bool gather_variables(struct task_plan *plan)
{
    for (const char *const *item = plan->sandbox.env; item && *item; item++)
        if (plan->task.in || strncmp(*item, "PATH=", strlen("PATH=")) != 0)
            string_list_add(&plan->step_env, *item);
    string_list_add_all(&plan->agent_env, string_list_items(&plan->step_env));
    string_list_add_all(&plan->agent_env, plan->agent.env);
    return !plan->step_env.failed && !plan->agent_env.failed;
}

static gw_code read_url(struct task_plan *plan, gw_error *error)
{
    struct git_url url = {0};
    gw_code code = git_url_read(&url, plan->task.push, error);
    plan->real_push = string_list_printf(&plan->texts, "%s%s%s", buf_text(&url.shown),
                                         url.ref.len > 0 ? "#" : "", buf_text(&url.ref));
    git_url_free(&url);
    return code || plan->real_push ? code : fail_no_memory(error);
}

static gw_code find_push(struct task_plan *plan, gw_error *error)
{
    const char *push = plan->task.push;
    struct stat status;
    char *real = realpath(push, NULL);
    int trouble = !real || stat(real, &status) != 0 ? errno
                  : !S_ISDIR(status.st_mode)        ? ENOTDIR
                  : access(real, R_OK | X_OK) != 0  ? errno
                                                    : 0;
    plan->real_push = trouble ? NULL : string_list_add(&plan->texts, real);
    free(real);
    if (trouble)
        return fail_errno(error, trouble, "cannot push %s", push);
    return plan->real_push ? GW_OK : fail_no_memory(error);
}

gw_code plan_read(struct task_plan *plan, const gw_task_options *given, gw_error *error)
{
    gw_task_options *task = &plan->task;
    gw_code code;
    if ((code = options_read(task, sizeof *task, given, error)) ||
        (code = options_read(&plan->sandbox, sizeof plan->sandbox, task->sandbox, error)) ||
        (code = options_read(&plan->network, sizeof plan->network, plan->sandbox.network, error)) ||
        (code = settings_read(&plan->agent_copy, task->agent, error)) ||
        (code = images_add_all(&plan->images, task->images, error)))
        return code;
    task->images = plan->images;
    plan->agent = plan->agent_copy.options;
    plan->agent.size = sizeof plan->agent;
    plan->sandbox.size = sizeof plan->sandbox;
    plan->network.size = sizeof plan->network;
    plan->sandbox.network = &plan->network;
    plan->sandbox.name = task->name;
    if (!plan->sandbox.queue_ms)
        plan->sandbox.queue_ms = QUEUE_DEFAULT_MS;
    plan->environment = (const char *const *)environ;
    if (!plan->agent.credentials)
        plan->agent.credentials = plan->environment;
    if (!plan->agent.host_environment)
        plan->agent.host_environment = plan->environment;
    if (!keep_fields(plan) || !gather_variables(plan))
        return fail_no_memory(error);
    plan->is_url = gw_is_git_url(task->push);
    return plan->is_url ? read_url(plan, error) : task->push ? find_push(plan, error) : GW_OK;
}

void plan_free(struct task_plan *plan)
{
    settings_free(&plan->agent_copy);
    string_list_free(&plan->texts);
    for (size_t i = 0; i < PLAN_LISTS_MAX; i++)
        string_list_free(&plan->lists[i]);
    string_list_free(&plan->step_env);
    string_list_free(&plan->agent_env);
    buf_free(&plan->ports);
    gw_images_free(plan->images);
}

/* ---- Checking ---- */

/* The file is written beside its place and then renamed, so its folder must take a new one. */
static gw_code check_writable(const char *path, const char *option, gw_error *error)
{
    if (!path)
        return GW_OK;
    const char *slash = strrchr(path, '/');
    struct buf folder = {0};
    struct stat status;
    if (!buf_printf(&folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path))
        return fail_no_memory(error);
    bool exists = stat(path, &status) == 0;
    int trouble = access(folder.data, W_OK) != 0 || (exists && access(path, W_OK) != 0) ? errno : 0;
    buf_free(&folder);
    if (!*path || (exists && !S_ISREG(status.st_mode)))
        return fail(error, GW_ERR_INVALID, "cannot write \"%s\"; give %s a regular file", path,
                    option);
    if (trouble)
        return fail(error, GW_ERR_INVALID,
                    "cannot write %s: %s; give %s a file in a folder that exists", path,
                    strerror(trouble), option);
    return GW_OK;
}

/* The first option that asks for something of the finished task, or NULL. */
static const char *wanted_at_end(const gw_task_options *task)
{
    return task->patch                  ? "gw_task_options.patch"
           : task->branch               ? "gw_task_options.branch"
           : task->flags & GW_TASK_PULL ? "GW_TASK_PULL"
           : task->check                ? "gw_task_options.check"
           : task->save                 ? "gw_task_options.save"
                                        : NULL;
}

static gw_code check_steps(const struct task_plan *plan, gw_error *error)
{
    const gw_task_options *task = &plan->task;
    if (!task->prompt || !(task->images || task->prompt[strspn(task->prompt, " \t\r\n")]))
        return fail(error, GW_ERR_INVALID, "the prompt is empty");
    if (!task->push && (task->patch || task->flags & GW_TASK_PULL))
        return fail(error, GW_ERR_INVALID,
                    "gw_task_options.patch and GW_TASK_PULL give the changes since a push, so they "
                    "need gw_task_options.push");
    if (!task->push && task->branch)
        return fail(error, GW_ERR_INVALID,
                    "gw_task_options.branch is of a pushed repository, so it needs "
                    "gw_task_options.push");
    if (plan->is_url && task->flags & GW_TASK_PULL)
        return fail(error, GW_ERR_INVALID,
                    "a URL has no folder for GW_TASK_PULL to write into; take "
                    "gw_task_options.branch or gw_task_options.patch");
    if (!task->push && (task->exclude || task->include || task->flags & GW_TASK_WITH_SETUP))
        return fail(error, GW_ERR_INVALID,
                    "gw_task_options.exclude, gw_task_options.include and GW_TASK_WITH_SETUP are "
                    "about a push, so they need gw_task_options.push");
    if (plan->agent.flags & GW_AGENT_DETACH && !task->name && wanted_at_end(task))
        return fail(
            error, GW_ERR_INVALID,
            "GW_AGENT_DETACH returns before there is a result; leave out %s, or give the task "
            "a gw_task_options.name by which to continue it",
            wanted_at_end(task));
    if (task->retries && !task->check)
        return fail(error, GW_ERR_INVALID,
                    "gw_task_options.retries follow a check that failed, so they need "
                    "gw_task_options.check");
    if (task->retries > RETRIES_MAX)
        return fail(error, GW_ERR_LIMIT, "gw_task_options.retries may be at most %d", RETRIES_MAX);
    if (task->flags & GW_TASK_REDO && !task->name)
        return fail(error, GW_ERR_INVALID,
                    "GW_TASK_REDO is for a task with a gw_task_options.name");
    return GW_OK;
}

static gw_code check_guest(const struct task_plan *plan, gw_provider *provider, gw_error *error)
{
    const gw_sandbox_options in_effect = {.size = sizeof in_effect,
                                          .kind = GW_SANDBOX_LOCAL,
                                          .name = plan->task.name,
                                          .env = plan->sandbox.env};
    if (plan_has_policy(plan))
        return fail(error, GW_ERR_INVALID,
                    "gw_network_policy.allow and gw_network_policy.deny hold for a whole sandbox, "
                    "so they cannot go with gw_task_options.in; `gangway net` sets them");
    if (plan->agent.session)
        return fail(error, GW_ERR_INVALID,
                    "with gw_task_options.in a task has a session of its own; leave out "
                    "gw_agent_options.session, or go on with that one by `gangway agent`");
    return gw_sandbox_check(provider, &in_effect, error);
}

gw_code plan_check(const struct task_plan *plan, gw_provider *provider, gw_error *error)
{
    gw_code code;
    if (plan->task.flags & GW_TASK_DISCARD)
        return plan->task.name ? GW_OK
                               : fail(error, GW_ERR_INVALID,
                                      "GW_TASK_DISCARD is for a task with a gw_task_options.name");
    if ((code = check_steps(plan, error)) ||
        (code = check_writable(plan->task.patch, "gw_task_options.patch", error)) ||
        (code = check_writable(plan->task.save, "gw_task_options.save", error)) ||
        (code = gw_agent_check(&plan->agent, error)))
        return code;
    return plan->task.in ? check_guest(plan, provider, error)
                         : gw_sandbox_check(provider, &plan->sandbox, error);
}

/* ---- Digests ---- */

static void put_digest(struct buf *out, const char *name, struct buf *value)
{
    uint8_t digest[SHA256_LEN];
    char hex[2 * DIGEST_BYTES + 1];
    sha256_of(buf_text(value), value->len, digest);
    hex_encode(digest, DIGEST_BYTES, hex);
    out->failed |= value->failed;
    if (value->len)
        json_put_text(out, name, hex);
    buf_free(value);
}

static void put_number_digest(struct buf *out, const char *name, double number)
{
    struct buf value = {0};
    if (number != 0)
        json_put_double(&value, NULL, number);
    put_digest(out, name, &value);
}

/* A secret's value does not count: it may have been rotated, and its digest could be guessed at. */
static void put_field_digest(struct buf *out, const struct task_plan *plan,
                             const struct plan_field *field)
{
    const void *at = (const char *)plan + field->offset;
    struct buf value = {0};
    if (field->kind == FIELD_NUMBER) {
        put_number_digest(out, field->name, (double)*(const uint64_t *)at);
        return;
    }
    if (field->kind == FIELD_TEXT)
        json_put_bytes_text(&value, NULL, *(const char *const *)at);
    else
        for (const char *const *item = *(const char *const *const *)at; item && *item; item++) {
            bool is_secret = field->kind == FIELD_VARIABLES && holds_secret(*item);
            json_put_bytes(&value, NULL, *item, is_secret ? strcspn(*item, "=") : strlen(*item));
        }
    put_digest(out, field->name, &value);
}

void plan_put_digests(const struct task_plan *plan, struct buf *out, const char *key)
{
    struct buf tools = {0}, images = {0};
    json_open_object(out, key);
    for (size_t i = 0; i < COUNT_OF(own_fields); i++)
        if (own_fields[i].name)
            put_field_digest(out, plan, &own_fields[i]);
    for (size_t i = 0; i < COUNT_OF(borrowed_fields); i++)
        put_field_digest(out, plan, &borrowed_fields[i]);
    for (const gw_tool *const *tool = plan->agent.tools; tool && *tool; tool++)
        json_put_text(&tools, NULL, (*tool)->name);
    put_digest(out, "tool", &tools);
    images_put_hashes(plan->images, &images);
    put_digest(out, "image", &images);
    put_number_digest(out, "provider", plan->sandbox.kind);
    put_number_digest(out, "public", plan->sandbox.flags & GW_SANDBOX_PUBLIC);
    put_number_digest(out, "approve", plan->agent.approve);
    put_number_digest(out, "max-cost", plan->agent.max_cost_usd);
    put_number_digest(out, "key-on-host", (plan->agent.flags & GW_AGENT_KEY_ON_HOST) != 0);
    put_number_digest(out, "own-login", (plan->agent.flags & GW_AGENT_OWN_LOGIN) != 0);
    put_number_digest(out, "pull", (plan->task.flags & GW_TASK_PULL) != 0);
    put_number_digest(out, "with-setup", (plan->task.flags & GW_TASK_WITH_SETUP) != 0);
    json_close_object(out);
}
