/* What a wrapper can find out ahead of time, so that no run has to. */
#include <stdlib.h>
#include <string.h>

#include "host/agent/install/install.h"
#include "host/wrap/wrap.h"

#define PROBE_TIMEOUT_MS MINUTE_MS
#define VERSION_MAX      200

struct found_cli {
    gw_wrap_cli cli;
    struct string_list texts;
};

static gw_code find_program(gw_client *client, const struct driver *driver,
                            const gw_agent_options *given, struct found_cli *found, gw_error *error)
{
    if (given->program) {
        found->cli.program = string_list_add(&found->texts, given->program);
        return GW_OK;
    }
    const gw_agent_options options = {
        .size = sizeof options,
        .agent = driver->name,
        .env = given->env,
        .flags = GW_AGENT_OWN_LOGIN | (given->flags & (GW_AGENT_ISOLATED | GW_AGENT_OFFLINE)),
    };
    struct cli_search search = {.driver = driver, .offline = given->flags & GW_AGENT_OFFLINE};
    gw_code code = gw_agent_install(client, &options, error);
    if (!code)
        code = install_find(client, &search, error);
    found->cli.program = string_list_add(&found->texts, search.program.data);
    buf_free(&search.program);
    return code;
}

gw_code run_probe(gw_client *client, const char *const *argv, const char *const *env,
                  gw_output **output, gw_error *error)
{
    char id[] = "probe-01234567";
    const gw_job_options options = {
        .size = sizeof options,
        .id = id,
        .argv = argv,
        .env = env,
        .timeout_ms = PROBE_TIMEOUT_MS,
        .flags = GW_JOB_PROFILE,
    };
    gw_code code = random_hex(strchr(id, '0'), 8, error);
    if (code)
        return code;
    code = gw_run(gw_client_view(client), &options, NULL, 0, output, error);
    job_forget(client, id);
    return code;
}

static gw_code ask_version(gw_client *client, const struct driver *driver, struct found_cli *found,
                           gw_error *error)
{
    const char *program = found->cli.program;
    gw_output *output;
    gw_code code =
        run_probe(client, (const char *[]){program, "--version", NULL}, NULL, &output, error);
    if (code)
        return code;
    if (output->result->status != 0)
        code = fail(error, GW_ERR_AGENT,
                    "%s (%s in the sandbox) did not tell its version: %s%s%.400s", driver->title,
                    program, output->result->message, output->err_len ? "\n" : "", output->err);
    int len = (int)min_u64(strcspn(output->out, "\n"), VERSION_MAX);
    found->cli.version = string_list_printf(&found->texts, "%.*s", len, output->out);
    found->cli.version_options = driver->wrap->version_options;
    gw_output_free(output);
    return code;
}

/* So that a mistake shows now, and not at the first run. */
static gw_code check_options(const gw_agent_options *options, gw_error *error)
{
    struct agent_settings settings = {0};
    gw_code code = settings_read(&settings, options, error);
    settings_free(&settings);
    return code;
}

gw_code gw_wrap_install(gw_client *client, const gw_agent_options *given_options, gw_wrap_cli **cli,
                        gw_error *error)
{
    *cli = NULL;
    gw_agent_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code)
        return code;
    const struct driver *driver = options.agent ? driver_named(options.agent) : drivers[0];
    if ((code = require_wrappable(driver, options.agent, error)) ||
        (code = check_options(given_options, error)))
        return code;
    struct found_cli *found = calloc(1, sizeof *found);
    if (!found)
        return fail_no_memory(error);
    code = find_program(client, driver, &options, found, error);
    if (!code && !found->texts.failed)
        code = ask_version(client, driver, found, error);
    if (!code && found->texts.failed)
        code = fail_no_memory(error);
    if (code)
        gw_wrap_cli_free(&found->cli);
    else
        *cli = &found->cli;
    return code;
}

void gw_wrap_cli_free(gw_wrap_cli *cli)
{
    if (!cli)
        return;
    struct found_cli *found = CONTAINER_OF(cli, struct found_cli, cli);
    string_list_free(&found->texts);
    free(found);
}
