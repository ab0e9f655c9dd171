/* What the command prints: the output functions of cli.h. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/base/cli.h"
#include "host/cli/base/flag_names.h"
#include "host/cli/base/terminal.h"
#include "protocol/base/encoding.h"

static bool has_named_failure;
static int stdout_status; /* the exit code, once a write to stdout has failed */

static PRINTF_LIKE(1, 0) void say(const char *format, va_list args)
{
    char line[4 * KIB];
    (void)vsnprintf(line, sizeof line, format, args);
    name_flags(line);
    text_defuse(line, strlen(line));
    (void)fflush(stdout);
    (void)fprintf(stderr, "gangway: %s%s\n", line, terminal_is_raw() ? "\r" : "");
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
}

int cli_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    has_named_failure = true;
    return EXIT_GANGWAY;
}

bool set_error(gw_error *error, gw_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    text_defuse(error->message, strlen(error->message));
    error->code = code;
    return false;
}

int cli_report(const struct cli *cli)
{
    if (cli->error.code == GW_ERR_CANCELLED && cli_pending_signal())
        return EXIT_SIGNALED + cli_pending_signal();
    return cli_fail("%s", cli->error.message);
}

size_t write_until_signal(int fd, const void *data, size_t len)
{
    size_t done = 0;
    while (done < len) {
        ssize_t written = write(fd, (const char *)data + done, len - done);
        if (written > 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* another program has made our stdout non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
        if (done < len && cli_pending_signal()) {
            errno = EINTR;
            break;
        }
    }
    return done;
}

bool write_fully(int fd, const void *data, size_t len)
{
    return write_until_signal(fd, data, len) == len;
}

/* JSON lets DEL and the C1 controls stand in a string, and some terminals act on them. */
static size_t control_len(const char *at, const char *end)
{
    return *at == 0x7F ? 1 : (uint8_t)*at == 0xC2 && end - at > 1 && (uint8_t)at[1] < 0xA0 ? 2 : 0;
}

static void escape_controls(struct buf *json)
{
    struct buf safe = {0};
    const char *from = buf_text(json), *end = from + json->len;
    for (const char *at = from; at < end; at++) {
        size_t len = control_len(at, end);
        if (len == 0)
            continue;
        buf_add(&safe, from, (size_t)(at - from));
        at += len - 1;
        buf_printf(&safe, "\\u%04x", (uint8_t)*at);
        from = at + 1;
    }
    if (safe.len == 0 && !safe.failed)
        return;
    buf_add(&safe, from, (size_t)(end - from));
    buf_free(json);
    *json = safe;
}

bool end_json_line(struct buf *json)
{
    if (!json->failed)
        escape_controls(json);
    return buf_add_char(json, '\n');
}

int stdout_failure(void)
{
    if (errno == EINTR && cli_pending_signal())
        return EXIT_SIGNALED + cli_pending_signal();
    if (!stdout_status)
        stdout_status = errno == EPIPE
                            ? EXIT_SIGNALED + SIGPIPE
                            : cli_fail("cannot write to stdout: %s",
                                       errno == EBADF ? "it is closed" : strerror(errno));
    return stdout_status;
}

/* stdio remembers that a write failed, but not why, so one more byte is tried to find out. */
static bool flush_stdout(void)
{
    if (fflush(stdout) != 0)
        return false;
    if (!ferror(stdout))
        return true;
    if (write_fully(STDOUT_FILENO, "\n", 1))
        errno = EIO;
    return false;
}

int stdout_close(int status)
{
    if ((status && has_named_failure) || status > EXIT_SIGNALED)
        return status;
    int failure = stdout_status || flush_stdout() ? stdout_status : stdout_failure();
    return failure && (status == 0 || status == EXIT_GANGWAY) ? failure : status;
}

static int print_json(struct buf *json)
{
    errno = ENOMEM;
    bool printed = end_json_line(json) && fflush(stdout) == 0 &&
                   write_fully(STDOUT_FILENO, json->data, json->len);
    return printed ? 0 : stdout_failure();
}

bool print_json_line(struct buf *json)
{
    bool printed = print_json(json) == 0;
    buf_clear(json);
    return printed;
}

int print_json_text(const char *text)
{
    struct buf json = {0};
    buf_add_text(&json, text);
    return print_json_and_free(&json);
}

int print_text_and_free(struct buf *text)
{
    text_defuse(text->data, text->len);
    errno = ENOMEM;
    int status =
        !text->failed && write_fully(STDOUT_FILENO, text->data, text->len) ? 0 : stdout_failure();
    buf_free(text);
    return status;
}

int print_line(const char *format, ...)
{
    struct buf line = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    buf_add_char(&line, '\n');
    return print_text_and_free(&line);
}

int print_json_and_free(struct buf *json)
{
    int status = print_json(json);
    buf_free(json);
    return status;
}

void print_untrusted(FILE *file, const char *text, size_t len)
{
    char piece[4 * KIB];
    while (len > 0) {
        size_t taken = min_u64(len, sizeof piece);
        for (int back = 0; back < 3 && taken < len && (text[taken] & 0xC0) == 0x80; back++)
            taken--; /* not in mid-character */
        memcpy(piece, text, taken);
        text_defuse(piece, taken);
        (void)fwrite(piece, 1, taken, file);
        text += taken;
        len -= taken;
    }
}

bool wants_colour(FILE *file)
{
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    return isatty(fileno(file)) && !(no_colour && *no_colour) &&
           !(term && strcmp(term, "dumb") == 0);
}
