/* A task's sandbox: making it or finding it again, and what becomes of it in the end. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "host/link/client.h"
#include "host/sandbox/network.h"
#include "host/sandbox/take_up.h"
#include "host/task/task.h"
#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"

/* A named task's sandbox has the metadata MARK_KEY=ID.DIGEST from the moment that it exists. */
#define MARK_KEY          "gangway-task"
#define MARK_DIGEST_BYTES 8
#define MARK_SIZE         (TASK_ID_LEN + 1 + 2 * MARK_DIGEST_BYTES + 1)

#define ROOMY_MIB          1024
#define KILLED_STATUS      (128 + 9)
#define RESCUE_PATIENCE_MS (10 * SECOND_MS)
#define MEMORY_CURE        "`gangway template build` makes a template with more"

/* ---- The mark of a named task ---- */

static void write_mark(const gw_task *task, const char *id, char mark[MARK_SIZE])
{
    uint8_t digest[SHA256_LEN];
    char hex[2 * MARK_DIGEST_BYTES + 1];
    sha256_of(buf_text(&task->record.settings), task->record.settings.len, digest);
    hex_encode(digest, MARK_DIGEST_BYTES, hex);
    (void)snprintf(mark, MARK_SIZE, "%.*s.%s", TASK_ID_LEN, id, hex);
}

/* It is "" if the sandbox is no task's. */
static void read_mark(gw_sandbox *sandbox, char mark[MARK_SIZE])
{
    struct json_doc doc = {0};
    const char *info = gw_sandbox_describe(sandbox)->json;
    struct json metadata =
        json_get(json_parse(&doc, info, strlen(info), JSON_DEPTH_MAX), "metadata");
    const char *text = json_text_or(json_get(metadata, MARK_KEY), "");
    (void)snprintf(mark, MARK_SIZE, "%s",
                   strspn(text, "0123456789abcdef") == TASK_ID_LEN ? text : "");
    json_doc_free(&doc);
}

static gw_code check_mark(gw_task *task, gw_sandbox *sandbox, gw_error *error)
{
    char mark[MARK_SIZE], wanted[MARK_SIZE];
    read_mark(sandbox, mark);
    write_mark(task, mark, wanted);
    if (strcmp(mark, wanted) != 0)
        return fail(error, GW_ERR_EXISTS, "the name %s is in use for %s; choose another",
                    task->plan.task.name,
                    *mark ? "a task with other settings" : "a sandbox that is no task's");
    memcpy(task->notes.id, mark, TASK_ID_LEN);
    return GW_OK;
}

/* ---- Opening ---- */

/* It is to be kept; or a slow callback, during which no lease is renewed, must not cost the work.
 */
static bool must_outlast_lease(const gw_task *task)
{
    const gw_agent_options *agent = &task->plan.agent;
    bool has_callback = agent->approver != NULL;
    for (const gw_tool *const *tool = agent->tools; tool && *tool; tool++)
        has_callback |= (*tool)->run != NULL;
    return has_callback || task_wants(task, GW_TASK_KEEP) || agent->flags & GW_AGENT_DETACH;
}

/* Set-up needs the network, so the policy comes later. */
static gw_code make(gw_task *task, gw_error *error)
{
    gw_sandbox_options options = task->plan.sandbox;
    options.flags |= network_restricts(options.network) ? SANDBOX_CLOSES_LATER : 0;
    options.network = NULL;
    options.flags &= ~GW_SANDBOX_TEMPORARY;
    if (!task_is_named(task))
        options.flags |=
            GW_SANDBOX_TEMPORARY | (must_outlast_lease(task) ? GW_SANDBOX_PREFER_PAUSE : 0);

    struct string_list metadata = {0};
    char mark[MARK_SIZE];
    string_list_add_all(&metadata, options.metadata);
    write_mark(task, task->notes.id, mark);
    if (task_is_named(task))
        string_list_printf(&metadata, MARK_KEY "=%s", mark);
    options.metadata = string_list_items(&metadata);
    gw_code code = metadata.failed ? fail_no_memory(error)
                   : task->sandbox
                       ? sandbox_finish_creating(task->sandbox, &options, error)
                       : gw_sandbox_create(task->provider, &options, &task->sandbox, error);
    string_list_free(&metadata);
    return code;
}

static gw_code find(gw_task *task, gw_error *error)
{
    gw_sandbox *found;
    gw_code code =
        sandbox_find(task->provider, task->plan.sandbox.kind, task->plan.task.name, &found, error);
    if (code == GW_ERR_NOT_FOUND)
        return *task->record.id ? fail(error, GW_ERR_GONE, "its sandbox has gone") : GW_OK;
    if (code || (code = check_mark(task, found, error))) {
        gw_sandbox_close(found);
        return code;
    }
    task->sandbox = found;
    task->is_stage_unknown = sandbox_is_made(found);
    loop_log(task->loop, GW_LOG_INFO, "taking up the task %s where it stands",
             task->plan.task.name);
    return GW_OK;
}

static gw_code obtain(gw_task *task, gw_error *error)
{
    gw_code code = random_hex(task->notes.id, TASK_ID_LEN, error);
    if (code || (task_is_named(task) && (code = find(task, error))))
        return code;
    if (task->sandbox && sandbox_is_made(task->sandbox))
        code = gw_sandbox_resume(task->sandbox, error);
    else
        code = make(task, error);
    if (!code && task_is_named(task))
        code = record_note_sandbox(&task->record, task->notes.id, !task->is_stage_unknown, error);
    return code ? code : gw_sandbox_client(task->sandbox, &task->client, error);
}

static gw_code warn_if_small(gw_task *task, gw_error *error)
{
    const gw_sandbox_info *info = gw_sandbox_describe(task->sandbox);
    if (info->isolated && !info->memory_mib &&
        gw_sandbox_refresh(task->sandbox, error) == GW_ERR_CANCELLED)
        return GW_ERR_CANCELLED;
    uint64_t mib = gw_sandbox_describe(task->sandbox)->memory_mib;
    if (mib && mib < ROOMY_MIB)
        loop_log(task->loop, GW_LOG_WARNING,
                 "the sandbox has %" PRIu64
                 " MiB of memory, which is often too little for an agent "
                 "and a project's build; " MEMORY_CURE,
                 mib);
    return GW_OK;
}

gw_code box_open(gw_task *task, gw_error *error)
{
    step_begin(task, GW_STEP_CREATE, NULL);
    gw_code code = task_is_guest(task) ? guest_open(task, error) : obtain(task, error);
    const char *name = task->sandbox ? gw_sandbox_describe(task->sandbox)->name : NULL;
    if (name && !buf_add_text(&task->sandbox_name, name) && !code)
        code = fail_no_memory(error);
    if (!code && task->plan.task.push)
        code = warn_if_small(task, error);
    return step_end(task, code, buf_text(&task->sandbox_name));
}

/* A task that is taken up again applies it anew, since only the sandbox could say that it has been.
 */
gw_code box_close_network(gw_task *task, gw_error *error)
{
    gw_code code = GW_OK;
    if (plan_has_policy(&task->plan)) {
        step_begin(task, GW_STEP_NETWORK, NULL);
        code =
            step_end(task, gw_sandbox_set_network(task->sandbox, &task->plan.network, error), NULL);
    }
    gw_agent_options agent = task->plan.agent;
    gw_error why;
    agent.agent = agent.agent ? agent.agent : drivers[0]->name;
    if (!code && gw_check_model_reach(task->sandbox, &agent, &why))
        loop_log(task->loop, GW_LOG_WARNING, "%s", why.message);
    return code;
}

/* ---- After a failure ---- */

void box_hurry(gw_task *task)
{
    task->client->give_up_ms = min_u64(task->client->give_up_ms, RESCUE_PATIENCE_MS);
}

/* A link that was given up has had all the patience that the caller allows, and a session that
 * another host has taken over is that host's. A bridge that has died is launched again. */
bool box_can_be_reached(gw_task *task)
{
    gw_client *client = task->client;
    if (!client || task->failure.code == GW_ERR_DISPLACED)
        return false;
    if (task->cancels)
        box_hurry(task);
    if (client->failure.code == GW_ERR_BRIDGE_DOWN &&
        gw_sandbox_client(task->sandbox, &client, NULL) == GW_ERR_CANCELLED)
        task_take_cancel(task);
    return client && !client->failure.code;
}

void box_explain_memory(gw_task *task, const char *what, const gw_result *result, bool by_its_word)
{
    const gw_sandbox_info *info = gw_sandbox_describe(task->sandbox);
    bool is_certain = result->out_of_memory || by_its_word;
    /* Without the kernel's word, a KILL that nobody here sent is still seldom anything else. */
    bool is_likely =
        info->isolated && result->status == KILLED_STATUS && result->reason != GW_JOB_TIMED_OUT;
    if (result->status == 0 || !(is_certain || is_likely))
        return;
    char size[64] = "";
    if (info->memory_mib)
        (void)snprintf(size, sizeof size, ": the sandbox has %" PRIu64 " MiB", info->memory_mib);
    task->out_of_memory = true;
    loop_log(task->loop, GW_LOG_WARNING, "%s %s out of memory%s%s", what,
             is_certain ? "ran" : "was killed, most likely because it ran", size,
             *info->template_name ? ", so use a template with more" : "");
}

/* ---- Ending ---- */

void box_keep(gw_task *task)
{
    gw_error error;
    if (task_is_guest(task))
        return;
    gw_code code = gw_sandbox_keep(task->sandbox, &error);
    /* It is no longer temporary, but still has only its lease. */
    if (code == GW_ERR_CANCELLED)
        code = gw_sandbox_extend(task->sandbox, gw_sandbox_describe(task->sandbox)->lifetime_ms,
                                 &error);
    if (code && code != GW_ERR_PAUSED)
        loop_log(task->loop, GW_LOG_WARNING, "sandbox %s may not last for long: %s",
                 buf_text(&task->sandbox_name), error.message);
}

static void say_what_goes_with_it(gw_task *task, const char *what, const char *name)
{
    bool is_fetched = task->is_patched || task->is_branched || task_wants(task, GW_TASK_PULL);
    if (task->notes.stage < STAGE_PROMPTING || task->failure.code == GW_ERR_GONE || is_fetched ||
        task->plan.sandbox.directory)
        return;
    if (task->project && task->has_changes)
        loop_log(task->loop, GW_LOG_WARNING,
                 "the agent's changes are destroyed with %s %s, since neither a patch nor a pull "
                 "was asked for",
                 what, name);
    else if (task->cancels || task->failure.code)
        loop_log(task->loop, GW_LOG_INFO,
                 "%s %s is destroyed with all that is in it, since nothing was to be fetched", what,
                 name);
}

bool box_destroy(gw_task *task)
{
    gw_error error;
    bool is_guest = task_is_guest(task);
    const char *what = is_guest ? "the folder" : "sandbox";
    const char *name = is_guest ? task->guest_folder : buf_text(&task->sandbox_name);
    say_what_goes_with_it(task, what, name);
    gw_agent_close(task->agent);
    task->agent = NULL;
    step_begin(task, is_guest ? GW_STEP_CLEAN : GW_STEP_DESTROY, NULL);
    gw_code code = is_guest ? guest_leave(task, &error) : gw_sandbox_destroy(task->sandbox, &error);
    if (step_end(task, code, name))
        loop_log(task->loop, GW_LOG_WARNING, "%s %s could not be destroyed: %s", what, name,
                 error.message);
    return !code;
}

gw_code box_clear_away(gw_task *task, gw_error *error)
{
    gw_sandbox *sandbox;
    char mark[MARK_SIZE] = "";
    if (*task->record.guest_id)
        return guest_clear_away(&task->record, task->provider, error);
    gw_code code = task->record.result.len || task_is_guest(task)
                       ? sandbox_find_saved(task->provider, task->plan.task.name, &sandbox, error)
                       : sandbox_find(task->provider, task->plan.sandbox.kind, task->plan.task.name,
                                      &sandbox, error);
    if (!code)
        read_mark(sandbox, mark);
    if (*mark && (!task->record.result.len || strncmp(mark, task->record.id, TASK_ID_LEN) == 0))
        code = gw_sandbox_destroy(sandbox, error);
    gw_sandbox_close(sandbox);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}
