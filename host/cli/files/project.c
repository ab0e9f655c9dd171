/* gangway diff and pull. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/files/private.h"

static bool pull_files(struct cli *cli, gw_project *project, const char *to, size_t *count)
{
    struct meter meter;
    gw_copy_options options = meter_start_for(&meter, cli, 0);
    meter.list = meter.list == LIST_NOTHING ? LIST_TEXT : meter.list;
    gw_code code = gw_pull(project, to, &options, &cli->error);
    meter_clear(&meter);
    if (code == GW_OK)
        meter_summarise(&meter, options.flags & GW_COPY_DRY_RUN ? "dry run" : "pulled");
    *count = meter.added + meter.changed + meter.removed;
    return code == GW_OK;
}

struct commit_listing {
    bool is_json;
    size_t count;
};

static void print_commit(void *user, const gw_commit *commit)
{
    struct commit_listing *listing = user;
    listing->count++;
    if (!listing->is_json) {
        (void)print_line("%.12s %s", commit->id, commit->subject);
        return;
    }
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "commit", commit->id);
    json_put_bytes_text(&line, "subject", commit->subject);
    json_close_object(&line);
    (void)print_json_and_free(&line);
}

static bool pull_branch(struct cli *cli, gw_project *project, const char *to, size_t *count)
{
    const char *name = cli_text(cli, "branch");
    struct commit_listing listing = {.is_json = cli_has(cli, "json")};
    gw_branch_options options = {
        .size = sizeof options,
        .on_commit = print_commit,
        .user = &listing,
        .flags = cli_has(cli, "dry-run") ? GW_BRANCH_DRY_RUN : 0,
    };
    if (gw_pull_branch(project, to, name, &options, &cli->error) != GW_OK)
        return false;
    *count = listing.count;
    cli_say("%s: %zu new commit%s on the branch %s", options.flags ? "dry run" : "pulled", *count,
            *count == 1 ? "" : "s", name);
    return true;
}

/* ---- The commands ---- */

static const char *local_directory(const struct cli *cli)
{
    return cli->arg_count > 1 ? cli->args[1] : ".";
}

/* The push that a command is about. */
struct project_subject {
    struct cli *cli;
    gw_view *view;
    gw_project *project;
};

static bool open_subject(struct project_subject *subject)
{
    struct cli *cli = subject->cli;
    subject->view = open_view(cli, cli->args[0]);
    return subject->view && gw_project_open(subject->view, cli_text(cli, "project"),
                                            &subject->project, &cli->error) == GW_OK;
}

static void count_change(void *user, const gw_change *change)
{
    (void)change;
    ++*(size_t *)user;
}

static void mention_if_changed(void *user, const char *directory)
{
    const struct project_subject *subject = user;
    const char *latest = gw_project_directory(subject->project);
    gw_project *other = NULL;
    size_t count = 0;
    if (strcmp(directory, latest) != 0 && !cli_pending_signal() &&
        gw_project_open(subject->view, directory, &other, NULL) == GW_OK &&
        gw_project_changes(other, count_change, &count, NULL) == GW_OK && count > 0)
        cli_say("that was the latest push, %s; an earlier one has %zu changed file%s: add "
                "`--project %s`",
                latest, count, count == 1 ? "" : "s", directory);
    gw_project_close(other);
}

/* One who named no project, and got nothing, may have meant another than the latest. */
static void point_to_others(struct project_subject *subject)
{
    if (!cli_has(subject->cli, "project"))
        (void)gw_project_list(subject->view, mention_if_changed, subject, NULL);
}

int run_diff(struct cli *cli)
{
    struct project_subject subject = {.cli = cli};
    uint64_t size;
    bool ok = check_diff_options(cli) && (cli_has(cli, "turn") || open_subject(&subject)) &&
              deliver_patch(cli, subject.project, &size);
    if (ok && size == 0 && subject.project)
        point_to_others(&subject);
    gw_project_close(subject.project);
    if (ok)
        return finish_output();
    return cli->error.code == GW_ERR_CLOSED ? EXIT_SIGNALED + SIGPIPE : cli_report(cli);
}

int run_pull(struct cli *cli)
{
    struct project_subject subject = {.cli = cli};
    size_t count;
    bool ok = open_subject(&subject) && (cli_has(cli, "branch") ? pull_branch : pull_files)(
                                            cli, subject.project, local_directory(cli), &count);
    if (ok && count == 0)
        point_to_others(&subject);
    gw_project_close(subject.project);
    int status = finish_output();
    return ok ? status : cli_report(cli);
}
