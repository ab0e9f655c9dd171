/* A keeper's tie to its bridge, and for a durable run to each that follows: the socket, what it has
 * reported, and the descriptors that it holds. The keeper embeds it, and it owns all of those. */
#ifndef BRIDGE_JOBS_PROCESS_TETHER_H
#define BRIDGE_JOBS_PROCESS_TETHER_H

#include "bridge/jobs/process/keepers.h"

struct tether {
    int control;  /* -1 while there is no bridge */
    int listener; /* -1 unless the run is durable */

    /* private */
    int folder;
    char name[16];
    int held[HELD_COUNT];
    struct keeper_message reports[3]; /* of the start, the exit and the end */
    size_t report_count;
};

static inline bool tether_is_durable(const struct tether *tether)
{
    return tether->listener >= 0;
}

void tether_init(struct tether *tether, int control);
/* Takes what is to be held, and listens; or tells the bridge why not. False if the bridge has gone,
 * since the next may have looked for keepers already. */
bool tether_make_durable(struct tether *tether, const char *state_dir);
void tether_release(struct tether *tether);

void tether_report(struct tether *tether, enum keeper_message_kind kind, int64_t value, int detail);
/* What to poll. When that is readable, tether_take() is true if it has an order for the tree. */
int tether_fd(const struct tether *tether);
bool tether_take(struct tether *tether, struct keeper_message *order);

#endif
