/* What mux.c and stream.c ask of each other. Nobody else includes this. */
#ifndef PROTOCOL_WIRE_MUX_PRIVATE_H
#define PROTOCOL_WIRE_MUX_PRIVATE_H

#include "protocol/wire/mux.h"

#define REPORT_DELAY_MS 20

/* Reports progress within `delay`, together with whatever else happens by then. */
void mux_report_within(struct mux *mux, uint64_t delay);

/* What the peer said. Those that return a string return NULL or the violation. */
const char *stream_got_data(struct stream *stream, uint64_t offset, const uint8_t *data,
                            size_t len);
const char *stream_got_credit(struct stream *stream, uint64_t received, uint64_t consumed,
                              uint64_t limit);
const char *stream_got_end(struct stream *stream, uint64_t size);
void stream_got_close(struct stream *stream, uint64_t consumed, const struct fault *why);

void stream_connected(struct stream *stream);
void stream_disconnected(struct stream *stream);

/* Moves a receiver's limit on as far as its window allows. */
void stream_grant(struct stream *stream);
/* Copies what a sender may send now, and returns how much. After 0 the stream may be gone. */
size_t stream_produce(struct stream *stream, uint8_t *out, size_t size);

#endif
