#include "host/cli/base/terminal.h"

#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "host/cli/base/cli.h"

static struct termios saved;
static volatile sig_atomic_t is_raw;

/* The handler has been reset, so the signal then has its usual effect. */
static void on_fatal_signal(int number)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved);
    (void)raise(number);
}

/* INT, TERM and HUP lead to an orderly return instead. */
static void guard_against_fatal_signals(void)
{
    static const int fatal[] = {SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE, SIGSEGV,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};
    struct sigaction before, action = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
}

void terminal_make_raw(void)
{
    if (tcgetattr(STDIN_FILENO, &saved) < 0)
        return;
    struct termios raw = saved;
    cfmakeraw(&raw);
    guard_against_fatal_signals();
    is_raw = true;
    if (tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) < 0)
        is_raw = false;
}

void terminal_restore(bool reset_screen)
{
    /* Main screen, plain text, visible cursor, normal keys; no mouse, focus or paste reports. */
    static const char reset[] =
        "\033[?1047l\033[0m\033[?25h\033[?1l\033>"
        "\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?1006l\033[?2004l\r\n";
    if (!is_raw)
        return;
    if (reset_screen && isatty(STDOUT_FILENO))
        write_fully(STDOUT_FILENO, reset, sizeof reset - 1);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &saved);
    is_raw = false;
}

bool terminal_is_raw(void)
{
    return is_raw;
}

bool terminal_size(uint16_t *rows, uint16_t *cols)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
            *rows = size.ws_row;
            *cols = size.ws_col;
            return true;
        }
    }
    return false;
}

bool is_answered_yes(void)
{
    char line[64], word[8];
    return fgets(line, sizeof line, stdin) && sscanf(line, "%7s", word) == 1 &&
           (strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0);
}
