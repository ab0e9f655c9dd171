/* The bytes that wait for a job's stdin. They lie in memory, or for a durable job in a file in
 * memory, whose position is how many have been delivered: splice() moves it as it delivers them,
 * and the keeper shares it. The job's input owns the queue. */
#ifndef BRIDGE_JOBS_QUEUE_H
#define BRIDGE_JOBS_QUEUE_H

#include <sys/types.h>

#include "protocol/base/ring.h"

struct queue {
    struct ring ring; /* with a file, only its offsets are in use */
    int file;         /* or -1 */
    uint64_t freed;
};

static inline size_t queue_len(const struct queue *queue)
{
    return ring_len(&queue->ring);
}

/* For an empty queue. Takes the file, which holds bytes up to `end`. */
void queue_use_file(struct queue *queue, int file, uint64_t end);
void queue_clear(struct queue *queue);
void queue_free(struct queue *queue);

/* Adding takes two steps, of which only the first can fail. */
bool queue_prepare(struct queue *queue, const void *data, size_t len);
void queue_add(struct queue *queue, const void *data, size_t len);

/* Returns as write() does. A terminal may lose the bytes if the bridge dies meanwhile. */
ssize_t queue_deliver(struct queue *queue, int fd, bool is_terminal);

#endif
