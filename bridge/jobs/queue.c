#include "bridge/jobs/queue.h"

#include <fcntl.h>
#include <unistd.h>

#include "bridge/os/system.h"
#include "protocol/disk/disk.h"

/* The pipe refers to the file's pages, so they are freed well behind, and never a part of a huge
 * one, which would be zeroed. */
#define FREE_STEP (2 * MIB)

void queue_use_file(struct queue *queue, int file, uint64_t end)
{
    off_t position = lseek(file, 0, SEEK_CUR);
    queue->file = file;
    queue->ring = (struct ring){.start = min_u64((uint64_t)position, end), .end = end};
}

void queue_clear(struct queue *queue)
{
    if (queue->file >= 0 && queue_len(queue) > 0)
        lseek(queue->file, (off_t)queue->ring.end, SEEK_SET);
    ring_free(&queue->ring);
}

void queue_free(struct queue *queue)
{
    queue_clear(queue);
    close_fd(&queue->file);
}

bool queue_prepare(struct queue *queue, const void *data, size_t len)
{
    return queue->file < 0 ? ring_reserve(&queue->ring, len)
                           : write_at(queue->file, data, len, (off_t)queue->ring.end);
}

void queue_add(struct queue *queue, const void *data, size_t len)
{
    if (queue->file < 0)
        ring_add(&queue->ring, data, len);
    else
        queue->ring.end += len;
}

static ssize_t deliver_from_ring(struct ring *ring, int fd)
{
    struct span spans[2];
    ring_spans(ring, ring->start, ring_len(ring), spans);
    ssize_t written = write(fd, spans[0].data, spans[0].len);
    if (written > 0)
        ring_drop(ring, ring->start + (size_t)written);
    return written;
}

/* The position moves first, so that nothing is ever typed twice. */
static ssize_t type_from_file(const struct queue *queue, int fd)
{
    char keys[4 * KIB];
    ssize_t len = read(queue->file, keys, min_u64(queue_len(queue), sizeof keys));
    ssize_t written = len > 0 ? write(fd, keys, (size_t)len) : len;
    if (written < len)
        lseek(queue->file, (off_t)queue->ring.start + (written > 0 ? written : 0), SEEK_SET);
    return written;
}

ssize_t queue_deliver(struct queue *queue, int fd, bool is_terminal)
{
    if (queue->file < 0)
        return deliver_from_ring(&queue->ring, fd);
    ssize_t written =
        is_terminal ? type_from_file(queue, fd)
                    : splice(queue->file, NULL, fd, NULL, queue_len(queue), SPLICE_F_NONBLOCK);
    if (written <= 0)
        return written;
    queue->ring.start += (size_t)written;
    uint64_t behind = excess(queue->ring.start, FREE_STEP) / FREE_STEP * FREE_STEP;
    if (behind > queue->freed) {
        punch_hole(queue->file, queue->freed, behind);
        queue->freed = behind;
    }
    return written;
}
