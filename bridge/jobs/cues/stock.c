#include "bridge/jobs/cues/stock.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bridge/files/report.h"
#include "bridge/files/rescan.h"
#include "bridge/files/scratch.h"
#include "bridge/files/tracker.h"
#include "bridge/os/bridge.h"
#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

#define WORDS_MAX  16
#define ANSWER_MAX 512

static const char *text_of(struct json object, const char *key)
{
    const char *text = json_bytes_text(json_get(object, key));
    return text ? text : "";
}

/* The way from `top` down to `path`, which is never freed; NULL if there is none. */
static const char *way_down(const char *top, const char *path)
{
    char *outer = realpath(top, NULL), *inner = realpath(path, NULL), *way = NULL;
    if (outer && inner && (strcmp(inner, outer) == 0 || path_is_below(inner, outer)))
        way = strdup(inner + strlen(outer) + (inner[strlen(outer)] == '/'));
    free(outer);
    free(inner);
    return way;
}

bool stock_init(struct stock *stock, struct json cues)
{
    struct json snapshot = json_get(cues, "snapshot");
    const char *path = text_of(cues, "path"), *below = way_down(text_of(snapshot, "path"), path);
    bridge.state_dir = text_of(cues, "state");
    *stock = (struct stock){
        .walk = {.top = path, .exclude = text_of(cues, "exclude")}, .below = "", .baseline = -1};
    if (!below)
        return true;
    stock->below = below;
    stock->command = json_get(snapshot, "argv");
    stock->max_size = json_u64_or(json_get(snapshot, "max_size"), UINT64_MAX);
    stock->walk = (struct walk){
        .top = text_of(snapshot, "path"),
        .exclude = text_of(snapshot, "exclude"),
        .gitignore = true,
        .lineage = &stock->lineage,
        .shows_left_out = true,
    };
    return buf_add_text(&stock->lineage.prefix, text_of(snapshot, "prefix")) &&
           buf_add_text(&stock->lineage.rules, text_of(snapshot, "rules"));
}

/* ---- The scan ---- */

struct findings {
    const struct stock *stock;
    bool is_first;
    struct report report;
    struct buf gone, present; /* paths for the command, each with a NUL */
    struct buf left_out;      /* the first such file that has changed */
};

static void list_for_command(struct findings *findings, const struct entry *was,
                             const struct entry *now)
{
    const struct entry *entry = now ? now : was;
    const char *path = entry->path;
    bool is_left_out = was_left_out(entry) || entry->size > findings->stock->max_size;
    bool is_news = has_changed(was, now) || was_left_out(was) != was_left_out(now);
    if (!is_news && findings->stock->is_in_step)
        return;
    if (!now || now->type == ENTRY_OTHER)
        buf_add(&findings->gone, path, strlen(path) + 1);
    else if (!is_left_out)
        buf_add(&findings->present, path, strlen(path) + 1);
    if (has_changed(was, now) && is_left_out && findings->left_out.len == 0)
        buf_add_text(&findings->left_out, path);
}

static bool take_pair(void *user, const struct entry *was, const struct entry *now)
{
    struct findings *findings = user;
    const char *below = findings->stock->below;
    if (!findings->is_first && (!*below || path_is_below(now ? now->path : was->path, below)))
        report_pair(&findings->report, was, now, strlen(below) + (*below != '\0'));
    if (json_exists(findings->stock->command))
        list_for_command(findings, was, now);
    return true;
}

/* ---- The command ---- */

static bool run(char *const *argv, int input, int output, int *status)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;
    if (!succeeds(posix_spawn_file_actions_init(&actions)))
        return false;
    bool ok = succeeds(posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)) &&
              succeeds(posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)) &&
              succeeds(posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO)) &&
              succeeds(posix_spawn(&pid, argv[0], &actions, NULL, argv, environ)) &&
              waitpid(pid, status, 0) == pid;
    posix_spawn_file_actions_destroy(&actions);
    return ok;
}

/* The last line, or as much of its end as fits. */
static const char *read_answer(int fd, char text[ANSWER_MAX])
{
    off_t size = lseek(fd, 0, SEEK_END);
    size_t len = size > 0 ? min_u64((uint64_t)size, ANSWER_MAX - 1) : 0;
    if (!read_at(fd, text, len, size - (off_t)len))
        len = 0;
    text[len - (len > 0 && text[len - 1] == '\n')] = '\0';
    const char *newline = strrchr(text, '\n');
    return newline ? newline + 1 : text;
}

static bool run_command(const struct findings *findings, int input, int output, struct buf *out,
                        struct fault *fault)
{
    const struct stock *stock = findings->stock;
    const struct buf *gone = &findings->gone, *present = &findings->present;
    char *argv[WORDS_MAX + 3] = {0}, removals[sizeof "18446744073709551615"], text[ANSWER_MAX];
    size_t count = 0;
    JSON_EACH (word, stock->command)
        if (count < WORDS_MAX && json_bytes_text(word))
            argv[count++] = (char *)json_bytes_text(word);
    (void)snprintf(removals, sizeof removals, "%zu", gone->len);
    argv[count++] = (char *)(!stock->is_in_step ? "all" : findings->left_out.len ? "more" : "only");
    argv[count] = removals;

    int status;
    errno = ENOMEM;
    if (gone->failed || present->failed || !write_at(input, gone->data, gone->len, 0) ||
        !write_at(input, present->data, present->len, (off_t)gone->len) ||
        !run(argv, input, output, &status))
        return fault_set_errno(fault, errno, "cannot run %s", argv[0]);
    const char *answer = read_answer(output, text);
    if (status != 0)
        return fault_set(fault, FAULT_IO, "%s", *answer ? answer : "the command failed");
    json_put_text(out, "snapshot", answer);
    return true;
}

static bool take_snapshot(const struct findings *findings, struct buf *out, struct fault *fault)
{
    int input = scratch_open(fault), output = input < 0 ? -1 : scratch_open(fault);
    bool ok = output >= 0 && run_command(findings, input, output, out, fault);
    close_fd(&input);
    close_fd(&output);
    return ok;
}

void stock_take(struct stock *stock, struct buf *out)
{
    struct findings findings = {.stock = stock, .is_first = stock->baseline < 0};
    struct fault fault;
    struct buf changes = {0};
    bool is_scanned = rescan(&stock->baseline, stock->walk, take_pair, &findings, &fault);
    if (is_scanned && !findings.is_first) {
        report_write(&findings.report, &changes, TRACKER_REPORT_MAX);
        json_put_source(out, "changes", changes.data, changes.failed ? 0 : changes.len);
        json_put_bytes_text(out, "left_out", findings.left_out.data);
    }
    if (is_scanned && json_exists(stock->command))
        stock->is_in_step = take_snapshot(&findings, out, &fault);
    json_put_text(out, "problem", fault_is_set(&fault) ? fault.message : NULL);
    report_free(&findings.report);
    buf_free(&findings.gone);
    buf_free(&findings.present);
    buf_free(&findings.left_out);
    buf_free(&changes);
}
