#include "host/core/coprocess.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/core/string_list.h"
#include "protocol/disk/disk.h"

#define TEXT_KEPT      (96 * KIB) /* more than one turn reads */
#define READS_PER_TURN 16
#define LOOK_MAX_MS    50

/* Counted from the hanging up. One that even a KILL does not end, as under sudo, is left. */
#define TERM_AT_MS  500
#define KILL_AT_MS  1000
#define LEAVE_AT_MS 2000

extern char **environ;

/* ---- Reading and writing ---- */

static void on_handle_closed(uv_handle_t *handle)
{
    struct coprocess *coprocess = handle->data;
    if (--coprocess->open_handles > 0)
        return;
    buf_free(&coprocess->out);
    buf_free(&coprocess->err);
    buf_free(&coprocess->input);
    free(coprocess);
}

static void close_pipe(struct coprocess_pipe *pipe)
{
    if (pipe->fd >= 0)
        uv_close((uv_handle_t *)&pipe->poll, on_handle_closed);
    close_fd(&pipe->fd);
}

/* False once the pipe has ended. */
static bool gather(const struct coprocess_pipe *pipe, struct buf *text)
{
    char chunk[4 * KIB];
    for (int i = 0; i < READS_PER_TURN && pipe->fd >= 0; i++) {
        ssize_t len = read_some(pipe->fd, chunk, sizeof chunk);
        if (len <= 0)
            return len < 0 && errno == EAGAIN;
        for (char *nul = chunk; (nul = memchr(nul, '\0', (size_t)(chunk + len - nul)));)
            *nul = ' ';
        if (text->len > 2 * TEXT_KEPT)
            buf_drop_front(text, text->len - TEXT_KEPT);
        buf_add(text, chunk, (size_t)len);
    }
    return true;
}

static void on_errors(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct coprocess *coprocess = poll->data;
    if (!gather(&coprocess->errors, &coprocess->err) || status < 0)
        close_pipe(&coprocess->errors);
}

/* If it takes no more, what it printed tells why. */
static void send_input(struct coprocess *coprocess)
{
    struct buf *input = &coprocess->input;
    size_t left = input->len - coprocess->input_sent;
    ssize_t sent =
        send(coprocess->io.fd, buf_text(input) + coprocess->input_sent, left, MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    coprocess->input_sent += sent < 0 ? left : (size_t)sent;
    if (coprocess->input_sent == input->len && coprocess->ends_input)
        shutdown(coprocess->io.fd, SHUT_WR);
}

static void begin_ending(struct coprocess *coprocess, uint64_t head_start_ms);
static void on_io(uv_poll_t *poll, int status, int events);

static bool watch_io(struct coprocess *coprocess)
{
    bool has_input = coprocess->input_sent < coprocess->input.len;
    return uv_poll_start(&coprocess->io.poll, UV_READABLE | (has_input ? UV_WRITABLE : 0), on_io) ==
           0;
}

static void on_io(uv_poll_t *poll, int status, int events)
{
    struct coprocess *coprocess = poll->data;
    if (events & UV_WRITABLE)
        send_input(coprocess);
    if (!gather(&coprocess->io, &coprocess->out) || status < 0 || !watch_io(coprocess))
        begin_ending(coprocess, 0);
    else if (coprocess->changed)
        coprocess->changed(coprocess->user);
}

bool coprocess_send(struct coprocess *coprocess, const void *data, size_t len, bool is_last)
{
    coprocess->ends_input = is_last;
    if (!buf_add(&coprocess->input, data, len))
        return false;
    if (coprocess->io.fd < 0)
        return true;
    send_input(coprocess);
    return watch_io(coprocess);
}

int coprocess_lend(struct coprocess *coprocess)
{
    uv_poll_stop(&coprocess->io.poll);
    buf_free(&coprocess->out);
    return coprocess->io.fd;
}

/* ---- Ending ---- */

static void send_signal(struct coprocess *coprocess, int number)
{
    if (coprocess->last_signal != number)
        kill(coprocess->place == SPAWN_APART ? -coprocess->pid : coprocess->pid, number);
    coprocess->last_signal = number;
}

/* Until it is reaped its pid is nobody else's, so that is the time to end what it leaves. If it
 * went by itself, what it leaves is meant to stay, as the proxy of a shared ssh connection is. */
static bool reap(struct coprocess *coprocess)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)coprocess->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        return errno == ECHILD; /* the application has reaped it */
    if (info.si_pid == 0)
        return false;
    if (coprocess->last_signal)
        send_signal(coprocess, SIGKILL);
    else
        coprocess->status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
    waitpid(coprocess->pid, NULL, WNOHANG);
    return true;
}

static void dispose(struct coprocess *coprocess)
{
    coprocess->loop->closed_coprocesses--;
    close_pipe(&coprocess->io);
    close_pipe(&coprocess->errors);
    uv_close((uv_handle_t *)&coprocess->reaper, on_handle_closed);
}

static void on_reaper(uv_timer_t *timer)
{
    struct coprocess *coprocess = timer->data;
    uint64_t spent = uv_now(timer->loop) - coprocess->ending_since;
    coprocess->has_ended = reap(coprocess) || (coprocess->last_signal && spent >= LEAVE_AT_MS);
    if (!coprocess->has_ended) {
        if (spent >= TERM_AT_MS)
            send_signal(coprocess, spent >= KILL_AT_MS ? SIGKILL : SIGTERM);
        uv_timer_start(timer, on_reaper, min_u64(1 + spent / 8, LOOK_MAX_MS), 0);
    } else if (coprocess->is_closed) {
        dispose(coprocess);
    } else if (coprocess->changed) {
        coprocess->changed(coprocess->user);
    }
}

static void begin_ending(struct coprocess *coprocess, uint64_t head_start_ms)
{
    if (coprocess->io.fd < 0)
        return;
    close_pipe(&coprocess->io);
    coprocess->ending_since = loop_now(coprocess->loop) - head_start_ms;
    uv_timer_start(&coprocess->reaper, on_reaper, 0, 0);
}

void coprocess_close(struct coprocess *coprocess, bool at_once)
{
    if (!coprocess)
        return;
    coprocess->is_closed = true;
    coprocess->loop->closed_coprocesses++;
    if (coprocess->has_ended)
        dispose(coprocess);
    else
        begin_ending(coprocess, at_once ? TERM_AT_MS : 0);
}

void coprocesses_outwait(gw_loop *loop)
{
    while (loop->closed_coprocesses > 0)
        uv_run(&loop->uv, UV_RUN_ONCE);
}

/* ---- Last words ---- */

/* As many whole lines as fit, with each run of white space as one space. */
static void take_tail(const struct buf *text, char words[COPROCESS_WORDS_SIZE])
{
    const char *at = buf_text(text) + excess(text->len, COPROCESS_WORDS_SIZE - 1);
    const char *line_end = at > buf_text(text) ? strchr(at, '\n') : NULL;
    if (line_end && line_end[strspn(line_end, "\r\n")])
        at = line_end;
    size_t len = 0;
    for (; *at; at++) {
        bool is_blank = (unsigned char)*at <= ' ';
        if (!is_blank || (len > 0 && words[len - 1] != ' '))
            words[len++] = (char)(is_blank ? ' ' : *at);
    }
    words[len - (len > 0 && words[len - 1] == ' ')] = '\0';
}

void coprocess_explain(struct coprocess *coprocess, char words[COPROCESS_WORDS_SIZE])
{
    gather(&coprocess->errors, &coprocess->err);
    take_tail(&coprocess->err, words);
    if (!*words)
        take_tail(&coprocess->out, words);
    if (!*words && coprocess->status >= 0)
        (void)snprintf(words, COPROCESS_WORDS_SIZE, "it printed nothing, and ended with code %d",
                       coprocess->status);
}

/* ---- Starting ---- */

/* Takes `fd`, whatever happens. Returns 0 or an errno value, as do the next two. */
static int open_pipe(struct coprocess *coprocess, struct coprocess_pipe *pipe, int fd,
                     uv_poll_cb ready)
{
    int status = uv_poll_init(&coprocess->loop->uv, &pipe->poll, fd);
    if (status < 0) {
        close(fd);
        return -status;
    }
    pipe->fd = fd;
    pipe->poll.data = coprocess;
    coprocess->open_handles++;
    return -uv_poll_start(&pipe->poll, UV_READABLE, ready);
}

static int spawn(struct coprocess *coprocess, const char *command, const int stdio[3])
{
    struct string_list env = {0};
    for (char **variable = environ; variable && *variable; variable++)
        if (!gw_is_host_secret(*variable))
            string_list_add(&env, *variable);
    int trouble = env.failed ? ENOMEM
                             : spawn_shell((const char *[]){"sh", "-c", command, NULL},
                                           string_list_items(&env), stdio, 3, coprocess->place,
                                           &coprocess->pid);
    string_list_free(&env);
    return trouble;
}

static int connect_and_spawn(struct coprocess *coprocess, const char *command)
{
    int io[2] = {-1, -1}, errors[2] = {-1, -1}, trouble;
    if (!(trouble = -uv_socketpair(SOCK_STREAM, 0, io, UV_NONBLOCK_PIPE, 0)) &&
        !(trouble = open_pipe(coprocess, &coprocess->io, io[0], on_io)) &&
        !(trouble = -uv_pipe(errors, UV_NONBLOCK_PIPE, 0)) &&
        !(trouble = open_pipe(coprocess, &coprocess->errors, errors[0], on_errors)))
        trouble = spawn(coprocess, command, (const int[]){io[1], io[1], errors[1]});
    close_fd(&io[1]);
    close_fd(&errors[1]);
    return trouble;
}

gw_code coprocess_start(gw_loop *loop, const char *command, enum spawn_place place,
                        struct coprocess **coprocess_out, gw_error *error)
{
    *coprocess_out = NULL;
    struct coprocess *coprocess = malloc(sizeof *coprocess);
    if (!coprocess)
        return fail_no_memory(error);
    *coprocess = (struct coprocess){.status = -1,
                                    .loop = loop,
                                    .place = place,
                                    .io.fd = -1,
                                    .errors.fd = -1,
                                    .open_handles = 1};
    uv_timer_init(&loop->uv, &coprocess->reaper);
    coprocess->reaper.data = coprocess;
    int trouble = connect_and_spawn(coprocess, command);
    if (!trouble) {
        *coprocess_out = coprocess;
        return GW_OK;
    }
    coprocess->has_ended = true;
    coprocess_close(coprocess, true);
    return fail_errno(error, trouble, "cannot run " SHELL_PATH);
}
