/* A patch, of a project or of one turn, to wherever the options say. */
#include <errno.h>
#include <string.h>

#include "host/cli/box/box.h"
#include "host/cli/files/private.h"

struct patch_source {
    struct cli *cli;
    gw_project *project;
    gw_client *client; /* in place of a project */
};

static gw_code make_patch(const struct patch_source *source, gw_sink_fn *sink, void *user)
{
    struct cli *cli = source->cli;
    if (source->project)
        return gw_diff(source->project, sink, user, &cli->error);
    return gw_turn_diff(source->client, cli_text(cli, "session"), cli_number(cli, "turn", 0), sink,
                        user, &cli->error);
}

struct printing {
    uint64_t size;
    int error;
};

static bool print_part(void *user, const void *data, size_t len)
{
    struct printing *printing = user;
    printing->size += len;
    if (!print_patch(data, len))
        printing->error = errno;
    return printing->error == 0;
}

static bool show_patch(const struct patch_source *source, uint64_t *size)
{
    struct printing printing = {0};
    gw_code code = make_patch(source, print_part, &printing);
    if (printing.error != 0 && printing.error != EINTR)
        set_error(&source->cli->error, printing.error == EPIPE ? GW_ERR_CLOSED : GW_ERR_IO,
                  "cannot write the patch to stdout: %s", strerror(printing.error));
    (void)fflush(stdout);
    *size = printing.size;
    return code == GW_OK;
}

static bool keep_part(void *text, const void *data, size_t len)
{
    return buf_add(text, data, len);
}

static bool show_as_json(const struct patch_source *source, uint64_t *size)
{
    struct buf patch = {0}, json = {0};
    bool ok = make_patch(source, keep_part, &patch) == GW_OK;
    json_open_object(&json, NULL);
    if (!source->project)
        json_put_u64(&json, "turn", cli_number(source->cli, "turn", 0));
    json_put_bytes(&json, "patch", buf_text(&patch), ok ? patch.len : 0);
    json_close_object(&json);
    if (patch.failed || (ok && !end_json_line(&json)))
        ok = set_error(&source->cli->error, GW_ERR_LIMIT, "the patch is too large for --json");
    if (ok)
        (void)fputs(json.data, stdout);
    *size = patch.len;
    buf_free(&patch);
    buf_free(&json);
    return ok;
}

static bool save_patch(const struct patch_source *source, const char *file, uint64_t *size)
{
    struct cli *cli = source->cli;
    if (source->project ? gw_diff_save(source->project, file, size, &cli->error)
                        : gw_turn_diff_save(source->client, cli_text(cli, "session"),
                                            cli_number(cli, "turn", 0), file, size, &cli->error))
        return false;
    say_patch_written(file, *size);
    return true;
}

bool check_diff_options(struct cli *cli)
{
    if (cli_has(cli, "json") && cli_has(cli, "patch"))
        return set_error(&cli->error, GW_ERR_INVALID, "--json prints the patch, so drop --patch");
    if (cli_has(cli, "turn") && cli_has(cli, "project"))
        return set_error(&cli->error, GW_ERR_INVALID,
                         "a turn is of a session, so name --session rather than --project");
    return cli_has(cli, "turn") || !cli_has(cli, "session") ||
           set_error(&cli->error, GW_ERR_INVALID,
                     "--session needs --turn; for all of a project's work, name --project");
}

bool deliver_patch(struct cli *cli, gw_project *project, uint64_t *size)
{
    struct patch_source source = {cli, project, NULL};
    const char *file = cli_text(cli, "patch");
    if (!project) {
        cli_catch_signals(cli);
        if (!(source.client = cli_connect(cli, cli->args[0])))
            return false;
    }
    if (cli_has(cli, "json"))
        return show_as_json(&source, size);
    return file && strcmp(file, "-") != 0 ? save_patch(&source, file, size)
                                          : show_patch(&source, size);
}
