#include "host/cli/agent/input.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

#include "host/cli/agent/view.h"

#define INPUT_CHUNK     (64 * KIB)
#define LINE_LEN_MAX    (128 * MIB)
#define SHOWN_INPUT_MAX 4000

enum input_kind input_kind_of(const struct cli *cli)
{
    /* A job in the background would be stopped by reading its terminal. */
    bool in_front = isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (cli_has(cli, "no-stdin"))
        return INPUT_NONE;
    if (cli_has(cli, "json") && (in_front || !isatty(STDIN_FILENO)))
        return INPUT_JSON;
    return in_front && isatty(STDERR_FILENO) ? INPUT_ANSWERS : INPUT_NONE;
}

/* ---- Lines ---- */

bool lines_read(struct lines *lines)
{
    struct buf *unread = &lines->unread;
    buf_drop_front(unread, lines->taken);
    lines->scanned -= lines->taken;
    lines->taken = 0;
    unread->max = LINE_LEN_MAX;
    char *room = buf_reserve(unread, INPUT_CHUNK);
    if (!room) {
        cli_fail("a line on stdin is longer than %zu MiB", LINE_LEN_MAX / MIB);
        return false;
    }
    ssize_t len = read(STDIN_FILENO, room, INPUT_CHUNK);
    lines->has_ended = len == 0 || (len < 0 && errno != EINTR && errno != EAGAIN);
    if (len > 0)
        buf_commit(unread, (size_t)len);
    else if (lines->has_ended && unread->len)
        buf_add_char(unread, '\n');
    return true;
}

char *lines_next(struct lines *lines, size_t *len)
{
    struct buf *unread = &lines->unread;
    if (lines->scanned == unread->len)
        return NULL;
    char *line = unread->data + lines->taken;
    char *end = memchr(unread->data + lines->scanned, '\n', unread->len - lines->scanned);
    lines->scanned = end ? (size_t)(end + 1 - unread->data) : unread->len;
    if (!end)
        return NULL;
    lines->taken = lines->scanned;
    while (end > line && strchr(" \t\r", end[-1]))
        end--;
    *end = '\0';
    *len = (size_t)(end - line);
    return line;
}

/* ---- Approvals ---- */

/* All of a command is shown, since what is left out is what would do the harm. */
void ask_person(const gw_event *request)
{
    bool is_command = request->summary && request->kind && strcmp(request->kind, "command") == 0;
    const char *details = is_command ? request->summary : request->json;
    size_t len = strlen(details), shown = is_command ? len : min_u64(len, SHOWN_INPUT_MAX);
    fputs("? ", stderr);
    print_plain(stderr, request->name);
    fputc(' ', stderr);
    print_untrusted(stderr, details, shown);
    if (shown < len)
        fprintf(stderr, " ... and %zu more bytes", len - shown);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed ahead is no answer */
    fputs("\n  Allow it? y, n, or say why not: ", stderr);
}

static bool is_word(const char *line, const char *word)
{
    return strcasecmp(line, word) == 0 || (line[0] && !line[1] && (line[0] | 0x20) == word[0]);
}

bool read_answer(const char *line, const char **reason)
{
    *reason = is_word(line, "yes") || is_word(line, "no") ? NULL : line;
    return is_word(line, "yes");
}

void say_pending(const char *box, const gw_event *request)
{
    bool is_approval = request->type == GW_EVENT_APPROVAL_REQUEST;
    fprintf(stderr, "gangway: the agent is waiting for %s ",
            is_approval ? "approval of" : "a result of");
    print_call(stderr, request);
    fputc('\n', stderr);
    if (!is_approval)
        return;
    fprintf(stderr, "gangway: to answer: gangway approve %s ", box);
    print_plain(stderr, request->id);
    fputs(" allow|deny\n", stderr);
}
