/* gangway sessions, turns, undo and fork. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/agent/view.h"
#include "host/cli/base/terminal.h"
#include "host/cli/box/box.h"
#include "host/cli/box/expiry.h"
#include "host/cli/files/files.h"

#define FILE_LINES 10

static gw_client *connect_to_box(struct cli *cli)
{
    cli_catch_signals(cli);
    return cli_connect(cli, cli->args[0]);
}

/* ---- sessions ---- */

static bool list_session(struct cli *cli, gw_client *client, const gw_session_info *info, int width,
                         struct buf *out)
{
    static const char *const states[] = {"stopped", "starting", "idle", "working"};
    const gw_agent_options options = {
        .size = sizeof options, .session = info->name, .flags = GW_AGENT_OBSERVE};
    gw_agent *agent;
    if (gw_agent_open(client, &options, &agent, &cli->error))
        return cli->error.code == GW_ERR_NOT_FOUND; /* it was removed meanwhile */
    const gw_agent_status *status = gw_agent_describe(agent);
    const char *state = *status->requests ? "waiting" : states[status->state];
    if (cli_has(cli, "json")) {
        json_open_object(out, NULL);
        json_put_text(out, "name", info->name);
        json_put_text(out, "agent", info->agent);
        json_put_text(out, "state", state);
        json_put_u64(out, "turn", status->turn);
        json_put_text(out, "job", status->job);
        json_put_bytes_text(out, "project", info->project);
        json_close_object(out);
    } else {
        buf_printf(out, "%-*s  %-6s  %-8s  %4" PRIu64 "  %s\n", width, info->name, info->agent,
                   state, status->turn, info->project ? info->project : "-");
    }
    gw_agent_close(agent);
    return true;
}

static int sessions_command(struct cli *cli)
{
    gw_client *client = connect_to_box(cli);
    gw_session_list *list;
    if (!client || gw_sessions(client, &list, &cli->error))
        return cli_report(cli);
    size_t width = strlen("SESSION");
    for (size_t i = 0; i < list->count; i++)
        width = max_u64(width, strlen(list->sessions[i]->name));
    struct buf out = {0};
    bool ok = true, json = cli_has(cli, "json");
    if (json)
        json_open_array(&out, NULL);
    else
        buf_printf(&out, "%-*s  AGENT   STATE     TURN  PROJECT\n", (int)width, "SESSION");
    for (size_t i = 0; ok && i < list->count; i++)
        ok = list_session(cli, client, list->sessions[i], (int)width, &out);
    gw_session_list_free(list);
    if (!ok) {
        buf_free(&out);
        return cli_report(cli);
    }
    if (!json)
        return print_text_and_free(&out);
    json_close_array(&out);
    return print_json_and_free(&out);
}

/* ---- turns ---- */

static const char *outcome_of(const gw_turn *turn)
{
    return turn->outcome ? gw_outcome_name(turn->outcome) : "running";
}

static void put_turn(struct buf *out, const gw_turn *turn)
{
    json_open_object(out, NULL);
    json_put_u64(out, "turn", turn->number);
    json_put_text(out, "prompt", turn->prompt);
    json_put_text(out, "outcome", outcome_of(turn));
    json_put_u64(out, "started_us", turn->started_us);
    if (turn->outcome)
        json_put_u64(out, "ended_us", turn->ended_us);
    json_open_object(out, "usage");
    json_put_u64(out, "input_tokens", turn->usage->input_tokens);
    json_put_u64(out, "output_tokens", turn->usage->output_tokens);
    json_put_u64(out, "cache_read_tokens", turn->usage->cache_read_tokens);
    json_put_u64(out, "cache_write_tokens", turn->usage->cache_write_tokens);
    if (turn->usage->cost_usd >= 0)
        json_put_double(out, "cost_usd", turn->usage->cost_usd);
    json_close_object(out);
    if (turn->files)
        json_put_source(out, "files", turn->files, strlen(turn->files));
    json_put_bool(out, "snapshot", turn->has_snapshot);
    json_put_bool(out, "undone", turn->undone);
    json_put_bool(out, "overlaps", turn->overlaps);
    json_close_object(out);
}

static void put_undo(struct buf *out, const gw_undo_info *undo)
{
    json_open_object(out, NULL);
    json_put_u64(out, "undo", undo->number);
    json_put_u64(out, "time_us", undo->time_us);
    json_put_u64(out, "after_turn", undo->after_turn);
    json_put_u64(out, "to_turn", undo->to_turn);
    json_put_bool(out, "files_only", undo->files_only);
    json_close_object(out);
}

static int print_turns_as_json(const gw_turn_list *list)
{
    struct buf out = {0};
    json_open_object(&out, NULL);
    json_put_text(&out, "session", list->session);
    json_put_text(&out, "agent", list->agent);
    json_put_bytes_text(&out, "project", list->project);
    json_put_text(&out, "forked_from", list->forked_from);
    if (list->forked_from)
        json_put_u64(&out, "forked_at", list->forked_at);
    json_open_array(&out, "turns");
    for (size_t i = 0; i < list->count; i++)
        put_turn(&out, list->turns[i]);
    json_close_array(&out);
    json_open_array(&out, "undos");
    for (size_t i = 0; i < list->undo_count; i++)
        put_undo(&out, list->undos[i]);
    json_close_array(&out);
    json_close_object(&out);
    return print_json_and_free(&out);
}

static struct phrase place_of(uint64_t turn)
{
    struct phrase place = {"the start"};
    if (turn > 0)
        (void)snprintf(place.text, sizeof place.text, "the end of turn %" PRIu64, turn);
    return place;
}

static void print_turn(const gw_turn *turn)
{
    printf("turn %" PRIu64 "%s%s: ", turn->number, turn->undone ? " (undone)" : "",
           turn->overlaps ? " (overlaps with another session's)" : "");
    print_brief(stdout, turn->prompt ? turn->prompt : "[the agent went on by itself]");
    printf("\n%s, %s", date_of(turn->started_us / 1000).text, outcome_of(turn));
    if (turn->outcome) {
        printf(" after %.1f s, ", (double)excess(turn->ended_us, turn->started_us) / 1e6);
        print_usage(stdout, turn->usage);
    }
    putchar('\n');
    struct json_doc doc = {0};
    if (turn->files)
        print_changes(stdout, json_parse(&doc, turn->files, strlen(turn->files), JSON_DEPTH_MAX),
                      FILE_LINES);
    json_doc_free(&doc);
}

static int print_turns(const gw_turn_list *list)
{
    const char *gap = "";
    if (list->forked_from) {
        printf("forked from ");
        print_path(stdout, list->forked_from);
        printf(" at %s\n", place_of(list->forked_at).text);
        gap = "\n";
    }
    for (size_t i = 0, j = 0; i < list->count || j < list->undo_count; gap = "\n") {
        const gw_undo_info *undo = list->undos[j];
        printf("%s", gap);
        if (!undo || (i < list->count && list->turns[i]->number <= undo->after_turn)) {
            print_turn(list->turns[i++]);
            continue;
        }
        printf("undo %" PRIu64 ": to %s%s\n", undo->number, place_of(undo->to_turn).text,
               undo->files_only ? ", files only" : "");
        j++;
    }
    return finish_output();
}

static int turns_command(struct cli *cli)
{
    gw_client *client = connect_to_box(cli);
    gw_turn_list *list;
    if (!client || gw_turns(client, cli->args[1], &list, &cli->error))
        return cli_report(cli);
    int status = cli_has(cli, "json") ? print_turns_as_json(list) : print_turns(list);
    if (list->no_history)
        cli_say("%s", list->no_history);
    else if (list->count == 0)
        cli_say("the session %s has no turn of its own yet", list->session);
    gw_turn_list_free(list);
    return status;
}

/* ---- undo ---- */

static const struct option_spec undo_options[] = {
    {"to", 0, OPTION_NUMBER, "N", "go to the end of turn N, even an undone one; 0 is the start"},
    {"redo", 0, OPTION_FLAG, NULL, "take back the last undo"},
    {"before", 0, OPTION_NUMBER, "N", "go to just before undo N, as `gangway turns` numbers them"},
    {"files-only", 0, OPTION_FLAG, NULL, "leave the conversation and the CLI as they are"},
    {"yes", 'y', OPTION_FLAG, NULL, "drop what others have changed since, without asking"},
    {"dry-run", 0, OPTION_FLAG, NULL, "list the changes, and make none"},
    {0},
};

struct undo_view {
    bool json, was_asked;
    size_t by_others;
};

static void show_change(void *user, const gw_change *change)
{
    struct undo_view *view = user;
    if (change->kind != GW_CHANGE_CONFLICT || view->json) {
        print_change(change, view->json);
    } else if (!view->was_asked) {
        (void)fputs(view->by_others++ ? "  " : "gangway: others have changed since:\n  ", stderr);
        print_path(stderr, change->path);
        (void)fputc('\n', stderr);
    }
}

static bool may_drop(struct undo_view *view)
{
    if (view->by_others == 0 || !isatty(STDIN_FILENO))
        return false;
    (void)fputs("Drop that too? `gangway undo --redo` would bring it back. [y/N] ", stderr);
    view->was_asked = true;
    return is_answered_yes();
}

static int undo_command(struct cli *cli)
{
    struct undo_view view = {.json = cli_has(cli, "json")};
    bool redoes = cli_has(cli, "redo") || cli_has(cli, "before");
    gw_undo_options options = {
        .size = sizeof options,
        .session = cli->args[1],
        .target = redoes               ? GW_UNDO_REDO
                  : cli_has(cli, "to") ? GW_UNDO_TO_TURN
                                       : GW_UNDO_LAST_TURN,
        .number = cli_number(cli, redoes ? "before" : "to", 0),
        .flags = (cli_has(cli, "yes") ? GW_UNDO_DROP_OTHERS : 0) |
                 (cli_has(cli, "files-only") ? GW_UNDO_FILES_ONLY : 0) |
                 (cli_has(cli, "dry-run") ? GW_UNDO_DRY_RUN : 0),
        .on_change = show_change,
        .user = &view,
    };
    if (cli_has(cli, "to") + cli_has(cli, "redo") + cli_has(cli, "before") > 1)
        return cli_fail("give only one of --to, --redo and --before");
    if (cli_number(cli, "before", 1) == 0)
        return cli_fail("undos are numbered from 1");
    gw_client *client = connect_to_box(cli);
    uint64_t turn = 0;
    gw_code code = client ? gw_undo(client, &options, &turn, &cli->error) : cli->error.code;
    if (code == GW_ERR_CONFLICT && may_drop(&view)) {
        options.flags |= GW_UNDO_DROP_OTHERS;
        code = gw_undo(client, &options, &turn, &cli->error);
    }
    int status = finish_output();
    if (code)
        return cli_report(cli);
    if (options.flags & GW_UNDO_DRY_RUN)
        cli_say("dry run: that would go to %s", place_of(turn).text);
    else
        cli_say("the files %sare at %s; --redo takes that back. Ignored files, and what commands "
                "did outside the project, stay; %s",
                options.flags & GW_UNDO_FILES_ONLY ? "" : "and the conversation ",
                place_of(turn).text,
                options.flags & GW_UNDO_FILES_ONLY ? "so do the agent's processes, and its memory"
                                                   : "the agent's processes have ended");
    return status;
}

/* ---- fork ---- */

static const struct option_spec fork_options[] = {
    {"as", 0, OPTION_TEXT, "NAME", "the name of the new session"},
    {"at", 0, OPTION_NUMBER, "N", "fork at the end of turn N (default: the last); 0 is the start"},
    {0},
};

static int fork_command(struct cli *cli)
{
    const gw_fork_options options = {.size = sizeof options,
                                     .session = cli->args[1],
                                     .name = cli_text(cli, "as"),
                                     .turn = cli_number(cli, "at", 0),
                                     .flags = cli_has(cli, "at") ? GW_FORK_AT : 0};
    if (!options.name)
        return cli_fail("name the new session with --as");
    gw_client *client = connect_to_box(cli);
    char *directory;
    if (!client || gw_fork(client, &options, &directory, &cli->error))
        return cli_report(cli);
    struct buf json = {0};
    json_open_object(&json, NULL);
    json_put_text(&json, "session", options.name);
    json_put_bytes_text(&json, "project", directory);
    json_close_object(&json);
    cli_say("forked; go on with `gangway agent %s --session %s`, and give --project %s to diff and "
            "pull",
            cli->args[0], options.name, directory);
    int status = cli_has(cli, "json") ? print_json_and_free(&json) : print_line("%s", directory);
    buf_free(&json);
    free(directory);
    return status;
}

const struct command history_commands[] = {
    {
        .name = "sessions",
        .usage = "BOX",
        .summary = "List a sandbox's sessions with agents",
        .examples = "gangway sessions box",
        .min_args = 1,
        .max_args = 1,
        .options = {json_option, settings_option},
        .run = sessions_command,
    },
    {
        .name = "turns",
        .usage = "BOX [SESSION]",
        .summary = "List a session's turns: each prompt, outcome, time, cost and files",
        .examples = "gangway turns box\n"
                    "gangway turns box fix --json",
        .min_args = 1,
        .max_args = 2,
        .options = {json_option, settings_option},
        .run = turns_command,
    },
    {
        .name = "undo",
        .usage = "BOX [SESSION]",
        .summary = "Take a session's files and conversation back by a turn",
        .details =
            "The project's commits go back too, and the agent forgets the turn. If others have "
            "changed\n"
            "files since, it asks before it drops their changes. An undo can itself be taken back.",
        .examples = "gangway undo box\n"
                    "gangway undo box fix --to 1\n"
                    "gangway undo box --redo",
        .min_args = 1,
        .max_args = 2,
        .options = {undo_options, json_option, settings_option},
        .run = undo_command,
    },
    {
        .name = "fork",
        .usage = "BOX [SESSION]",
        .summary = "Make a second session from a turn, in a copy of the project",
        .details =
            "The copy is a project of its own, DIR-NAME, whose name is printed. Ignored files\n"
            "are copied as they are now.",
        .examples = "gangway fork box --as other\n"
                    "gangway fork box fix --as other --at 1",
        .min_args = 1,
        .max_args = 2,
        .options = {fork_options, json_option, settings_option},
        .run = fork_command,
    },
    {0},
};
