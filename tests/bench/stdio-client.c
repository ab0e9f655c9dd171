/* Does the same work over Gangway's library and over each peer, and prints one figure. The far end
 * runs a shell that reads one command line, which this program sends.
 *
 * Usage: stdio-client WORK AMOUNT TRANSPORT TARGET
 *   WORK       down or up: AMOUNT MiB, prints MiB/s
 *              echo: AMOUNT bytes in turn, prints the median in µs
 *   TRANSPORT  tcp PORT, ws PORT, pipe SHELL-COMMAND, gangway URL, recorded URL */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define CHUNK   ((size_t)128 * 1024)
#define FAR_END "read -r line; eval \"$line\""

static struct {
    void (*send)(const char *data, size_t len);
    size_t (*receive)(void); /* returns how many bytes came */
} transport;

static char space[2 * CHUNK];
static int in_fd, out_fd;
static gw_job *job;

/* ---- Descriptors ---- */

static void send_plain(const char *data, size_t len)
{
    if (write(out_fd, data, len) != (ssize_t)len)
        err(1, "write");
}

static size_t read_up_to(size_t len)
{
    ssize_t got = read(in_fd, space, len);
    if (got <= 0)
        errx(1, "the far end has gone");
    return (size_t)got;
}

static size_t receive_plain(void)
{
    return read_up_to(sizeof space);
}

static void open_tcp(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)number(port)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    in_fd = out_fd = socket(AF_INET, SOCK_STREAM, 0);
    if (setsockopt(in_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        connect(in_fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "connect");
}

static void open_pipe(const char *command)
{
    int to[2], from[2];
    pid_t child = pipe(to) < 0 || pipe(from) < 0 ? -1 : fork();
    if (child == 0 && dup2(to[0], STDIN_FILENO) >= 0 && dup2(from[1], STDOUT_FILENO) >= 0 &&
        close(to[1]) == 0)
        execl("/bin/sh", "sh", "-c", command, NULL);
    if (child <= 0)
        err(1, "%s", command);
    close(from[1]);
    in_fd = from[0];
    out_fd = to[1];
}

/* ---- The least of a WebSocket client, so that the peers' servers are what is measured ---- */

static void send_frame(const char *data, size_t len)
{
    static const uint64_t mask = 0x5A3C96E15A3C96E1;
    static uint8_t frame[14 + CHUNK + 8];
    size_t at = 2, len_bytes = len < 126 ? 0 : len <= UINT16_MAX ? 2 : 8;
    frame[0] = 0x82;
    frame[1] = (uint8_t)(0x80 | (len_bytes == 0 ? len : len_bytes == 2 ? 126 : 127));
    while (len_bytes-- > 0)
        frame[at++] = (uint8_t)(len >> 8 * len_bytes);
    memcpy(frame + at, &mask, 4);
    at += 4;
    for (size_t i = 0; i < len; i += 8) {
        uint64_t word;
        memcpy(&word, data + i, sizeof word);
        word ^= mask;
        memcpy(frame + at + i, &word, sizeof word);
    }
    send_plain((const char *)frame, at + len);
}

static size_t receive_frames(void)
{
    static uint8_t header[10];
    static size_t header_len, left;
    size_t len = receive_plain(), payload = 0;
    for (size_t at = 0; at < len;) {
        size_t taken = left < len - at ? left : len - at;
        payload += taken;
        left -= taken;
        if ((at += taken) == len)
            break;
        header[header_len++] = (uint8_t)space[at++];
        if (header_len < 2 || header_len < (header[1] == 127 ? 10U : header[1] == 126 ? 4U : 2U))
            continue;
        left = header_len == 2 ? header[1] : 0;
        for (size_t i = 2; i < header_len; i++)
            left = left << 8 | header[i];
        header_len = 0;
    }
    return payload;
}

static void open_websocket(const char *port)
{
    open_tcp(port);
    dprintf(out_fd,
            "GET / HTTP/1.1\r\nHost: 127.0.0.1:%s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n",
            port);
    for (uint32_t last = 0; last != 0x0D0A0D0A && read_up_to(1);)
        last = last << 8 | (uint8_t)space[0];
    transport.send = send_frame;
    transport.receive = receive_frames;
}

/* ---- Gangway ---- */

static void send_to_job(const char *data, size_t len)
{
    must(gw_job_write(job, data, len, &error));
}

static size_t receive_from_job(void)
{
    const gw_record *record;
    must(gw_job_next(job, &record, GW_FOREVER, &error));
    return record->type == GW_RECORD_STDOUT ? record->len : 0;
}

static gw_client *open_job(const char *url, uint32_t flags)
{
    gw_client *client = connect_to(new_loop(), url, 0);
    gw_job_options options = {
        .size = sizeof options, .shell = FAR_END, .flags = GW_JOB_STDIN | flags};
    must(gw_spawn(gw_client_view(client), &options, &job, &error));
    transport.send = send_to_job;
    transport.receive = receive_from_job;
    return client;
}

/* ---- The work ---- */

static void expect(size_t len)
{
    for (size_t got = 0; got < len;)
        got += transport.receive();
}

/* The clock starts once the far end is known to be running. */
static double start(const char *format, size_t blocks)
{
    char command[128] = "", line[192] = "";
    snprintf(command, sizeof command, format, blocks);
    transport.send(line,
                   (size_t)snprintf(line, sizeof line, "printf r; read -r go; %s\n", command));
    expect(1);
    transport.send("\n\0\0\0\0\0\0", 1);
    return seconds();
}

static double download(size_t mib)
{
    double began = start("exec dd if=/dev/zero bs=128K count=%zu status=none", 8 * mib);
    expect(mib << 20);
    return (double)mib / (seconds() - began);
}

static double upload(size_t mib)
{
    static const char zeros[CHUNK];
    double began =
        start("dd of=/dev/null bs=128K count=%zu iflag=fullblock status=none; printf d", 8 * mib);
    for (size_t i = 0; i < 8 * mib; i++)
        transport.send(zeros, CHUNK);
    expect(1);
    return (double)mib / (seconds() - began);
}

static double echo(size_t count)
{
    double *times = allocate(count, sizeof *times);
    start("exec dd bs=1 count=%zu status=none", count);
    for (size_t i = 0; i < count; i++) {
        double began = seconds();
        transport.send("x\0\0\0\0\0\0", 1);
        expect(1);
        times[i] = seconds() - began;
    }
    double median = percentile(times, count, 50);
    free(times);
    return 1e6 * median;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: stdio-client WORK AMOUNT TRANSPORT TARGET");
    gw_client *client = NULL;
    transport.send = send_plain;
    transport.receive = receive_plain;
    if (strcmp(argv[3], "tcp") == 0)
        open_tcp(argv[4]);
    else if (strcmp(argv[3], "ws") == 0)
        open_websocket(argv[4]);
    else if (strcmp(argv[3], "pipe") == 0)
        open_pipe(argv[4]);
    else
        client = open_job(argv[4], strcmp(argv[3], "recorded") == 0 ? GW_JOB_RECORD : 0);

    size_t amount = number(argv[2]);
    printf("%.1f\n", strcmp(argv[1], "down") == 0 ? download(amount)
                     : strcmp(argv[1], "up") == 0 ? upload(amount)
                                                  : echo(amount));
    if (client)
        must(gw_job_remove(gw_client_view(client), gw_job_id(job), &error));
    gw_job_close(job);
    gw_client_free(client);
    return 0;
}
