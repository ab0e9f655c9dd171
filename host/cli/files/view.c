/* How paths, changes and progress are shown. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/files/private.h"
#include "protocol/base/encoding.h"

#define PROGRESS_AFTER_MS 300
#define ERASE_LINE        "\r\033[K"

/* 0 if the bytes at `text` are not a character that may be shown. */
static size_t printable_len(const char *text, size_t len)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t char_len = utf8_char_len(text, len);
    bool is_c1 = char_len == 2 && bytes[0] == 0xC2 && bytes[1] < 0xA0;
    return bytes[0] < ' ' || bytes[0] == 0x7F || bytes[0] == '\\' || is_c1 ? 0 : char_len;
}

void print_path(FILE *file, const char *path)
{
    for (const char *end = path + strlen(path); path < end;) {
        size_t plain = 0;
        for (size_t len = 1; len > 0 && path + plain < end; plain += len)
            len = printable_len(path + plain, (size_t)(end - path) - plain);
        (void)fwrite(path, 1, plain, file);
        path += plain;
        if (path == end)
            break;
        if (*path == '\n' || *path == '\\')
            (void)fputs(*path == '\n' ? "\\n" : "\\\\", file);
        else
            (void)fprintf(file, "\\x%02x", (uint8_t)*path);
        path++;
    }
}

static void print_change_line(FILE *file, const char *kind, const char *path, bool is_directory)
{
    (void)fprintf(file, "%-8s ", kind);
    print_path(file, *path ? path : ".");
    (void)fputs(is_directory ? "/\n" : "\n", file);
}

void print_change(const gw_change *change, bool json)
{
    const char *kind = gw_change_kind_name(change->kind);
    if (!json) {
        print_change_line(stdout, kind, change->path, change->is_directory);
        return;
    }
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_text(&line, "change", kind);
    json_put_bytes_text(&line, "path", change->path);
    json_put_bool(&line, "directory", change->is_directory);
    json_close_object(&line);
    if (end_json_line(&line))
        (void)fputs(line.data, stdout);
    buf_free(&line);
}

void print_changes(FILE *file, struct json report, size_t max_lines)
{
    const char *problem = json_text(json_get(json_get(report, "error"), "message"));
    if (problem) {
        (void)fputs("the changes are unknown: ", file);
        print_path(file, problem);
        (void)fputc('\n', file);
    }
    uint64_t total = 0, printed = 0;
    for (gw_change_kind kind = GW_CHANGE_ADDED; kind <= GW_CHANGE_REMOVED; kind++) {
        const char *name = gw_change_kind_name(kind);
        total += json_u64_or(json_get(json_get(report, "counts"), name), 0);
        JSON_EACH (item, json_get(report, name)) {
            const char *path = printed < max_lines ? json_bytes_text(item) : NULL;
            if (path)
                print_change_line(file, name, path, false);
            printed += path != NULL;
        }
    }
    if (total > printed)
        (void)fprintf(file, "and %" PRIu64 " more\n", total - printed);
}

int finish_output(void)
{
    return stdout_close(0);
}

const char *format_size(uint64_t bytes, char out[SIZE_TEXT_SIZE])
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    (void)snprintf(out, SIZE_TEXT_SIZE, "%.*f %s", unit > 0, value, units[unit]);
    return out;
}

/* ---- The meter ---- */

void meter_clear(struct meter *meter)
{
    if (meter->drawn)
        (void)fputs(ERASE_LINE, stderr);
    meter->drawn = false;
}

static void on_progress(void *user, const gw_progress *progress)
{
    struct meter *meter = user;
    meter->progress = *progress;
    uint64_t elapsed = cli_now_ms() - meter->started_ms;
    if (!meter->on_terminal || elapsed < PROGRESS_AFTER_MS || progress->total_files == 0)
        return;
    char done[SIZE_TEXT_SIZE], total[SIZE_TEXT_SIZE], rate[SIZE_TEXT_SIZE];
    uint64_t whole = max_u64(max_u64(progress->total_bytes, progress->bytes), 1);
    (void)fprintf(stderr, ERASE_LINE "%3.0f%%  %s of %s  %" PRIu64 "/%" PRIu64 " files  %s/s",
                  100.0 * (double)progress->bytes / (double)whole,
                  format_size(progress->bytes, done), format_size(progress->total_bytes, total),
                  progress->files, progress->total_files,
                  format_size(progress->bytes * SECOND_MS / elapsed, rate));
    meter->drawn = true;
}

static void on_change(void *user, const gw_change *change)
{
    struct meter *meter = user;
    meter->added += change->kind == GW_CHANGE_ADDED;
    meter->changed += change->kind == GW_CHANGE_CHANGED;
    meter->removed += change->kind == GW_CHANGE_REMOVED;
    meter_clear(meter);
    if (meter->list != LIST_NOTHING) {
        print_change(change, meter->list == LIST_JSON);
    } else if (change->kind == GW_CHANGE_SKIPPED) {
        (void)fputs("gangway: skipped ", stderr);
        print_path(stderr, change->path);
        (void)fputs(", which is a FIFO, a socket or a device\n", stderr);
    } else if (change->kind == GW_CHANGE_CONFLICT) {
        print_change_line(stderr, "conflict", change->path, change->is_directory);
    }
}

gw_copy_options meter_start(struct meter *meter, uint64_t flags)
{
    const char *terminal = getenv("TERM");
    *meter = (struct meter){
        .started_ms = cli_now_ms(),
        .on_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
    };
    return (gw_copy_options){
        .size = sizeof(gw_copy_options),
        .on_change = on_change,
        .on_progress = on_progress,
        .user = meter,
        .flags = flags,
    };
}

gw_copy_options meter_start_for(struct meter *meter, const struct cli *cli, uint64_t flags)
{
    bool dry_run = cli_has(cli, "dry-run");
    gw_copy_options options = meter_start(meter, flags | (dry_run ? GW_COPY_DRY_RUN : 0));
    options.exclude = cli_has(cli, "exclude") ? cli_list(cli, "exclude") : NULL;
    meter->list = cli_has(cli, "json")                 ? LIST_JSON
                  : dry_run || cli_has(cli, "verbose") ? LIST_TEXT
                                                       : LIST_NOTHING;
    return options;
}

void meter_summarise(const struct meter *meter, const char *lead)
{
    (void)fflush(stdout);
    if (meter->list != LIST_JSON)
        cli_say("%s: %" PRIu64 " added, %" PRIu64 " changed, %" PRIu64 " removed", lead,
                meter->added, meter->changed, meter->removed);
}

/* ---- Projects ---- */

void say_pushed(const struct meter *meter, const char *directory)
{
    char size[SIZE_TEXT_SIZE];
    cli_say("pushed %" PRIu64 " file%s (%s) to %s", meter->progress.files,
            meter->progress.files == 1 ? "" : "s", format_size(meter->progress.bytes, size),
            directory);
}

void say_patch_written(const char *path, uint64_t size)
{
    char text[SIZE_TEXT_SIZE];
    if (size == 0)
        cli_say("nothing has changed that a patch can hold, so %s is empty", path);
    else
        cli_say("wrote the patch to %s (%s)", path, format_size(size, text));
}

/* A patch holds whatever the sandbox's files do, so a terminal gets it defused. */
bool print_patch(const void *data, size_t len)
{
    if (!isatty(STDOUT_FILENO))
        return write_fully(STDOUT_FILENO, data, len);
    print_untrusted(stdout, data, len);
    return fflush(stdout) == 0;
}
