/* The releases that Gangway installs. tests/package.json must name the same ones. */
#include <stdio.h>
#include <string.h>

#include "host/agent/install/install.h"

#define PINNED_CLAUDE "2.1.358"
#define PINNED_CODEX  "0.177.3"

const char *pinned_version(const char *agent)
{
    if (strcmp(agent, "claude") == 0)
        return PINNED_CLAUDE;
    return strcmp(agent, "codex") == 0 ? PINNED_CODEX : NULL;
}

static void pin_claude(struct pin *pin, const char *arch, bool musl)
{
    *pin = (struct pin){.title = "Claude Code",
                        .version = PINNED_CLAUDE,
                        .disk_mb = 500,
                        .program = "node_modules/" PIN_ALIAS "/claude"};
    (void)snprintf(pin->package, sizeof pin->package,
                   PIN_ALIAS "@npm:@anthropic-ai/claude-code-linux-%s%s@" PINNED_CLAUDE, arch,
                   musl ? "-musl" : "");
}

static void pin_codex(struct pin *pin, const char *arch, const char *machine)
{
    *pin = (struct pin){.title = "Codex", .version = PINNED_CODEX, .disk_mb = 600};
    (void)snprintf(pin->package, sizeof pin->package,
                   PIN_ALIAS "@npm:@openai/codex@" PINNED_CODEX "-linux-%s", arch);
    (void)snprintf(pin->program, sizeof pin->program,
                   "node_modules/" PIN_ALIAS "/vendor/%s-unknown-linux-musl/bin/codex", machine);
}

/* A CLI's main package would do too, but it takes the program as an optional dependency, and a
 * failure to fetch one of those passes for success. */
gw_code pin_for(struct pin *pin, const char *agent, const char *machine, bool musl, gw_error *error)
{
    const char *arch = strcmp(machine, "x86_64") == 0    ? "x64"
                       : strcmp(machine, "aarch64") == 0 ? "arm64"
                                                         : NULL;
    if (!pinned_version(agent))
        return fail(error, GW_ERR_UNSUPPORTED,
                    "Gangway can install claude and codex, not \"%.60s\"", agent);
    if (!arch)
        return fail(error, GW_ERR_UNSUPPORTED, "%s has no release for \"%.40s\" machines", agent,
                    machine);
    if (strcmp(agent, "claude") == 0)
        pin_claude(pin, arch, musl);
    else
        pin_codex(pin, arch, machine);
    return GW_OK;
}
