#include "bridge/jobs/process/tether.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/os/packet.h"
#include "protocol/disk/disk.h"

void tether_init(struct tether *tether, int control)
{
    *tether = (struct tether){.control = control, .listener = -1, .folder = -1};
    for (size_t place = 0; place < HELD_COUNT; place++)
        tether->held[place] = -1;
}

static bool listen_in(struct tether *tether, const char *state_dir)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/" KEEPERS_DIR, state_dir);
    (void)snprintf(tether->name, sizeof tether->name, "%d", (int)getpid());
    return (tether->folder = open(path, O_PATH | O_CLOEXEC)) >= 0 &&
           (tether->listener = packet_listen(tether->folder, tether->name)) >= 0;
}

bool tether_make_durable(struct tether *tether, const char *state_dir)
{
    struct keeper_message order;
    if (!keeper_receive(tether->control, &order, tether->held) || !listen_in(tether, state_dir)) {
        keeper_send(tether->control, KEEPER_NOT_DURABLE, errno);
        tether_release(tether);
    }
    struct pollfd hangup = {.fd = tether->control};
    if (poll(&hangup, 1, 0) <= 0)
        return true;
    tether_release(tether);
    return false;
}

void tether_release(struct tether *tether)
{
    if (tether_is_durable(tether))
        unlinkat(tether->folder, tether->name, 0);
    close_fd(&tether->listener);
    close_fd(&tether->folder);
    held_close(tether->held);
}

/* If the bridge cannot be told it has gone, which poll() reports. */
static void tell(const struct tether *tether, const struct keeper_message *report)
{
    packet_send(tether->control, report, sizeof *report, NULL, 0);
}

void tether_report(struct tether *tether, enum keeper_message_kind kind, int64_t value, int detail)
{
    struct keeper_message report = {kind, detail, value};
    if (tether->report_count < COUNT_OF(tether->reports))
        tether->reports[tether->report_count++] = report;
    tell(tether, &report);
}

int tether_fd(const struct tether *tether)
{
    return tether->control >= 0 ? tether->control : tether->listener;
}

static void greet_bridge(struct tether *tether)
{
    if ((tether->control = accept4(tether->listener, NULL, NULL, SOCK_CLOEXEC)) < 0) {
        usleep(100 * 1000); /* the caller stays in the queue, and would keep us spinning */
        return;
    }
    for (size_t i = 0; i < tether->report_count; i++)
        tell(tether, &tether->reports[i]);
    keeper_send_held(tether->control, tether->held);
}

bool tether_take(struct tether *tether, struct keeper_message *order)
{
    int unwanted[HELD_COUNT];
    if (tether->control < 0) {
        greet_bridge(tether);
        return false;
    }
    if (!keeper_receive(tether->control, order, unwanted)) {
        /* Whoever has dismissed us waits for the socket to close, when we end. */
        if (tether_is_durable(tether))
            close(tether->control);
        tether->control = -1;
        return false;
    }
    held_close(unwanted);
    if (order->kind == KEEPER_CLOSE_STDIN)
        close_fd(&tether->held[HELD_STDIN]);
    else if (order->kind == KEEPER_RELEASE)
        tether_release(tether);
    return order->kind == KEEPER_SIGNAL || order->kind == KEEPER_STOP;
}
