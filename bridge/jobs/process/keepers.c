#include "bridge/jobs/process/keepers.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/os/packet.h"
#include "bridge/os/system.h"
#include "protocol/base/buf.h"
#include "protocol/disk/disk.h"

#define PATIENCE_S 30

bool keeper_send(int socket, enum keeper_message_kind kind, int64_t value)
{
    struct keeper_message message = {.kind = kind, .value = value};
    return packet_send(socket, &message, sizeof message, NULL, 0);
}

bool keeper_send_held(int socket, const int held[HELD_COUNT])
{
    struct keeper_message message = {.kind = KEEPER_HELD, .detail = KEEPER_VERSION};
    int fds[HELD_COUNT];
    size_t count = 0;
    for (size_t place = 0; place < HELD_COUNT; place++) {
        if (held[place] >= 0) {
            message.value |= 1 << place;
            fds[count++] = held[place];
        }
    }
    return packet_send(socket, &message, sizeof message, fds, count);
}

void held_close(int held[HELD_COUNT])
{
    for (size_t place = 0; place < HELD_COUNT; place++)
        close_fd(&held[place]);
}

static bool unpack(uint64_t filled, int fds[HELD_COUNT], int held[HELD_COUNT])
{
    bool is_whole = true;
    for (size_t place = 0, next = 0; place < HELD_COUNT; place++) {
        if (filled >> place & 1) {
            is_whole &= (held[place] = fds[next]) >= 0;
            fds[next++] = -1;
        }
    }
    if (!is_whole)
        held_close(held);
    return is_whole || fail_with(EMFILE);
}

bool keeper_receive(int socket, struct keeper_message *message, int held[HELD_COUNT])
{
    int fds[HELD_COUNT];
    for (size_t place = 0; place < HELD_COUNT; place++)
        held[place] = -1;
    /* An end that closes with a message unread resets the socket, but what it sent remains. */
    ssize_t len;
    do
        len = packet_receive(socket, message, sizeof *message, fds, HELD_COUNT);
    while (len < 0 && (errno == ECONNRESET || errno == EINTR));
    bool is_whole = len == (ssize_t)sizeof *message || (len >= 0 && fail_with(EPIPE));
    if (is_whole && message->kind == KEEPER_HELD)
        is_whole = message->detail == KEEPER_VERSION ? unpack((uint64_t)message->value, fds, held)
                                                     : fail_with(EPROTO);
    held_close(fds);
    return is_whole;
}

static void wake(int socket)
{
    pid_t keeper = packet_peer(socket);
    if (keeper > 0)
        kill(keeper, SIGCONT); /* its job may have stopped it */
}

void keepers_connect_all(const char *state_dir, void (*take)(int socket, void *user), void *user)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/" KEEPERS_DIR, state_dir) < PATH_MAX;
    DIR *folder = fits ? opendir(path) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        int socket = packet_connect(dirfd(folder), entry->d_name, PATIENCE_S);
        if (socket >= 0) {
            wake(socket);
            take(socket, user);
        } else if (errno == ECONNREFUSED) {
            unlinkat(dirfd(folder), entry->d_name, 0);
        }
    }
    closedir(folder);
}

void keeper_dismiss(int socket)
{
    keeper_send(socket, KEEPER_RELEASE, 0);
    shutdown(socket, SHUT_WR);
}

static void dismiss_and_note(int socket, void *sockets)
{
    keeper_dismiss(socket);
    if (!buf_add(sockets, &socket, sizeof socket))
        close(socket);
}

void keepers_stop_all(const char *state_dir)
{
    struct buf sockets = {0};
    keepers_connect_all(state_dir, dismiss_and_note, &sockets);
    for (size_t i = 0; i < sockets.len / sizeof(int); i++) {
        int socket = ((const int *)(const void *)sockets.data)[i];
        for (struct keeper_message report; recv(socket, &report, sizeof report, 0) > 0;)
            continue;
        close(socket);
    }
    buf_free(&sockets);
}
