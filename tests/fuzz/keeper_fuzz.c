/* Both ends of the keeper's protocol. The input is a run of packets: a byte for the length, a byte
 * for the number of descriptors that go with it, and its bytes. Each descriptor is a file that
 * holds the whole input. A keeper takes the packets as orders, and then a new bridge as reports.
 *
 * Only orders for the tree get through, a bridge gets every descriptor that was promised or none,
 * and no descriptor is left open. */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/jobs/process/keepers.h"
#include "bridge/jobs/process/tether.h"
#include "bridge/jobs/savepoint.h"
#include "bridge/os/packet.h"
#include "bridge/os/system.h"
#include "tests/fuzz/fuzz.h"

#define PACKETS_MAX   16
#define FDS_LOOKED_AT 256

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < FDS_LOOKED_AT; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Returns a socket on which the packets wait, and then the end. */
static int deliver(struct input input, int file)
{
    int ends[2], fds[PACKET_FDS_MAX];
    for (size_t i = 0; i < PACKET_FDS_MAX; i++)
        fds[i] = file;
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    for (int packets = 0; input.len > 0 && packets < PACKETS_MAX; packets++) {
        size_t len = take_u8(&input), count = take_u8(&input) % (PACKET_FDS_MAX + 1);
        struct input packet = take(&input, len);
        packet_send(ends[0], packet.data, packet.len, fds, count);
    }
    close(ends[0]);
    return ends[1];
}

static void play_keeper(int socket)
{
    struct tether tether;
    struct keeper_message order;
    tether_init(&tether, socket);
    keeper_receive(socket, &order, tether.held);
    while (tether.control >= 0)
        REQUIRE(!tether_take(&tether, &order) || order.kind == KEEPER_SIGNAL ||
                order.kind == KEEPER_STOP);
    tether_release(&tether);
    close(socket);
}

static void play_bridge(int socket)
{
    struct run run;
    struct savepoint saved;
    int held[HELD_COUNT];
    bool is_heard = run_interview(&run, socket, held);
    for (size_t place = 0; place < HELD_COUNT; place++)
        REQUIRE(held[place] == -1 || (is_heard && fcntl(held[place], F_GETFD) == FD_CLOEXEC));
    REQUIRE(run.is_live || run.outcome != RUN_PENDING);
    if (savepoint_read(held[HELD_SAVEPOINT], &saved))
        REQUIRE(saved.journal_end > 0 && saved.journal_end < INT64_MAX);
    held_close(held);
    close(socket);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    int before = count_descriptors();
    int file = open_memory_file("input", 0);
    REQUIRE(write_at(file, data, len, 0));
    play_keeper(deliver((struct input){data, len}, file));
    play_bridge(deliver((struct input){data, len}, file));
    close(file);
    REQUIRE(count_descriptors() == before);
    return 0;
}
