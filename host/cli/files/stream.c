/* Between a file in the sandbox and a descriptor here. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/files/private.h"

#define BLOCK_SIZE (128 * KIB)

int read_to_fd(struct cli *cli, gw_view *view, const char *path, const gw_read_options *options,
               int fd)
{
    gw_reader *reader;
    const void *data;
    size_t len;
    int error = 0;
    gw_code code = gw_reader_open(view, path, options, &reader, &cli->error);
    while (code == GW_OK && error == 0 &&
           (code = gw_reader_next(reader, &data, &len, GW_FOREVER, &cli->error)) == GW_OK)
        error = write_fully(fd, data, len) ? 0 : errno;
    gw_reader_close(reader);
    if (error == EPIPE || error == EINTR)
        return EXIT_SIGNALED + (error == EPIPE ? SIGPIPE : cli_pending_signal());
    if (error != 0)
        return cli_fail("cannot write out %s: %s", path, strerror(error));
    return code == GW_END ? 0 : cli_report(cli);
}

/* Keeps the link alive while the input is silent. Returns -1 with errno set, even for a signal. */
static ssize_t read_block(struct cli *cli, int fd, char *block)
{
    while (!cli_pending_signal()) {
        struct pollfd input = {.fd = fd, .events = POLLIN};
        cli_poll(cli, &input, 1, GW_FOREVER);
        ssize_t got = input.revents ? read(fd, block, BLOCK_SIZE) : -1;
        if (input.revents && (got >= 0 || (errno != EINTR && errno != EAGAIN)))
            return got;
    }
    errno = EINTR;
    return -1;
}

int write_from_fd(struct cli *cli, gw_view *view, const char *path, uint32_t flags, int fd)
{
    static char block[BLOCK_SIZE];
    gw_write_options options = {.size = sizeof options, .flags = flags};
    gw_writer *writer;
    ssize_t got = 0;
    gw_code code = gw_writer_open(view, path, &options, &writer, &cli->error);
    while (code == GW_OK && (got = read_block(cli, fd, block)) > 0)
        code = gw_writer_write(writer, block, (size_t)got, &cli->error);
    int error = got < 0 ? errno : 0;
    /* Ctrl-C also ends the program that feeds us, and its end-of-file must not pass for the end. */
    int signal = cli_pending_signal();
    if (code == GW_OK && error == 0 && signal == 0)
        code = gw_writer_commit(writer, GW_FOREVER, &cli->error);
    gw_writer_close(writer);
    if (signal != 0)
        return EXIT_SIGNALED + signal;
    if (error != 0)
        return cli_fail("cannot read the input for %s: %s", path, strerror(error));
    return code == GW_OK ? 0 : cli_report(cli);
}
