#include "host/cli/base/flag_names.h"

#include <string.h>

#include "protocol/base/base.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const struct {
    const char *name, *flag;
} flags[] = {
    {"GW_ACP_EDITOR_MCP", "--editor-mcp"},
    {"GW_AGENT_DETACH", "--detach"},
    {"GW_AGENT_KEY_ON_HOST", "--key-on-host"},
    {"GW_AGENT_OWN_LOGIN", "--own-login"},
    {"GW_AGENT_PASS_KEY", "--pass-key"},
    {"GW_BATCH_ABANDON", "--abandon"},
    {"GW_BATCH_REDO_FAILED", "--redo-failed"},
    {"GW_BATCH_TRUST", "--trust"},
    {"GW_COPY_DELETE", "--delete"},
    {"GW_COPY_RECURSIVE", "-r"},
    {"GW_LIST_ALL", "--all"},
    {"GW_SANDBOX_PAUSE_ON_EXPIRY", "--on-expiry"},
    {"GW_SANDBOX_PUBLIC", "--public"},
    {"GW_TASK_PULL", "--pull"},
    {"GW_TASK_REDO", "--redo"},
    {"GW_TASK_WITH_SETUP", "--with-setup"},
    {"GW_UNDO_DROP_OTHERS", "--yes"},
    {"GW_UNDO_FILES_ONLY", "--files-only"},
    {"gw_agent_options.agent", "--agent"},
    {"gw_agent_options.approve", "--approve"},
    {"gw_agent_options.args", "--agent-arg"},
    {"gw_agent_options.cwd", "--cwd"},
    {"gw_agent_options.env", "--env"},
    {"gw_agent_options.host_mcp_servers", "--host-mcp-config"},
    {"gw_agent_options.max_cost_usd", "--max-cost"},
    {"gw_agent_options.max_tokens", "--max-tokens"},
    {"gw_agent_options.model", "--model"},
    {"gw_agent_options.program", "--agent-bin"},
    {"gw_agent_options.session", "--session"},
    {"gw_agent_options.startup_timeout_ms", "--startup-timeout"},
    {"gw_agent_options.timeout_ms", "--timeout"},
    {"gw_batch_options.attempts", "--attempts"},
    {"gw_batch_options.max_total_cost_usd", "--max-total-cost"},
    {"gw_batch_options.out", "--out"},
    {"gw_batch_options.parallel", "-j"},
    {"gw_network_policy.allow", "--allow"},
    {"gw_network_policy.deny", "--deny"},
    {"gw_provider_options.api_key", "--env-file"},
    {"gw_sandbox_forget()", "`destroy --forget`"},
    {"gw_sandbox_options.directory", "--dir"},
    {"gw_sandbox_options.env", "--env"},
    {"gw_sandbox_options.lifetime_ms", "--lifetime"},
    {"gw_sandbox_options.metadata", "--meta"},
    {"gw_sandbox_options.mounts", "--mount"},
    {"gw_sandbox_options.queue_ms", "--queue"},
    {"gw_sandbox_options.ssh_options", "--ssh-option"},
    {"gw_sandbox_options.target", "--target"},
    {"gw_sandbox_options.template_name", "--template"},
    {"gw_sandbox_options.via", "--via"},
    {"gw_sync_options.allow", "--sync-allow"},
    {"gw_task_options.branch", "--branch"},
    {"gw_task_options.check", "--check"},
    {"gw_task_options.exclude", "--exclude"},
    {"gw_task_options.in", "--in"},
    {"gw_task_options.include", "--include"},
    {"gw_task_options.name", "--name"},
    {"gw_task_options.patch", "--patch"},
    {"gw_task_options.push", "--push"},
    {"gw_task_options.retries", "--retries"},
    {"gw_task_options.save", "--save"},
};

void name_flags(char *text)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        size_t name_len = strlen(flags[i].name), flag_len = strlen(flags[i].flag);
        for (char *at = text; flag_len <= name_len && (at = strstr(at, flags[i].name)); at++) {
            if (strspn(at + name_len, NAME_CHARACTERS) > 0)
                continue;
            memcpy(at, flags[i].flag, flag_len);
            memmove(at + flag_len, at + name_len, strlen(at + name_len) + 1);
        }
    }
}
