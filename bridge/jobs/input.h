/* A job's stdin: one queue, apart from the journal so that neither can block the other. The
 * consumer's stream feeds it, and so do whole lines from anyone. It outlives both.
 * The job embeds its input, which owns the queue and our end of the pipe. */
#ifndef BRIDGE_JOBS_INPUT_H
#define BRIDGE_JOBS_INPUT_H

#include "bridge/clients/rpc.h"
#include "bridge/jobs/journal/journal.h"
#include "bridge/jobs/process/spec.h"
#include "bridge/jobs/queue.h"
#include "bridge/os/bulk_pipe.h"
#include "bridge/os/poller.h"

struct job_input {
    bool is_open;           /* more may be queued */
    uint64_t accepted;      /* in all */
    uint64_t from_consumer; /* of those, over all the streams of the latest consumer */
    uint64_t unlogged;
    bool is_mid_line;
    struct queue queue;
    struct poller pipe;

    /* private */
    const struct spec *spec;
    struct journal *journal;
    void (*changed)(struct job_input *input);
    struct bulk_pipe bulk;
    struct stream stream;
    size_t share;      /* of the allowance for queued bytes that no stream's window covers */
    uint64_t repeated; /* how much of what the stream is about to bring was accepted before */
    struct alarm log_alarm;
    bool is_pipe_full;
};

/* It borrows the job's spec and journal. Answer `changed` with input_update(), and after the
 * savepoint with input_deliver(). */
void input_init(struct job_input *input, const struct spec *spec, struct journal *journal,
                void (*changed)(struct job_input *input));

/* Takes `fd` even if it fails. */
bool input_connect(struct job_input *input, int fd);
/* The same for an earlier bridge's, which is -1 if it was closed. */
bool input_reconnect(struct job_input *input, int fd);
/* The program has exited: whatever is queued can never be read. */
void input_end(struct job_input *input);
void input_free(struct job_input *input);
void input_update(struct job_input *input);
void input_deliver(struct job_input *input);
/* Journals the length of what has come in, so that it stands before the output that it causes. */
void input_log_length(struct job_input *input);

/* Opens the stream args["stdin_stream"], if there is one. That of a consumer who is coming back
 * may begin with bytes that were accepted before. */
bool input_attach(struct job_input *input, const struct rpc *rpc, struct json args, bool is_back,
                  struct fault *fault);
void input_detach(struct job_input *input, const struct fault *why);

/* Queues all of it, or none. */
bool input_add_whole(struct job_input *input, const void *data, size_t len, struct fault *fault);

#endif
