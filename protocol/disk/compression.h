/* zstd for a channel. Each run of bytes is flushed, so it can be expanded as soon as it arrives,
 * but it may refer to the runs before it. Both structs start zeroed, take memory when they are
 * first used, and own it. */
#ifndef PROTOCOL_DISK_COMPRESSION_H
#define PROTOCOL_DISK_COMPRESSION_H

#include "protocol/base/fault.h"
#include "protocol/wire/stream.h"

/* A run that does not shrink grows by less than this. */
#define COMPRESSION_MARGIN (1 * KIB)

/* zstd's own levels. */
enum { LEVEL_NONE = 0, LEVEL_FAST = 1, LEVEL_THOROUGH = 6 };

/* The level that gets the most through a sending stream: the faster the link
 * has shown itself to be, the less time there is to compress. */
int compression_level(const struct stream *stream);
/* False of what is short, or is compressed already. It looks only at a sample. */
bool is_worth_compressing(const uint8_t *data, size_t len);

struct compressor {
    struct ZSTD_CCtx_s *context;
    int level; /* of the frame that is open, if one is */
};

/* `out` has room for `len` and the margin. Returns how much it got, or 0 with the fault set. */
size_t compress_run(struct compressor *compressor, int level, const uint8_t *data, size_t len,
                    uint8_t *out, struct fault *fault);
void compressor_free(struct compressor *compressor);

struct expander {
    struct ZSTD_DCtx_s *context;
};

/* Fails unless `data` holds exactly `size` bytes. `out` has room for one more. */
bool expand_run(struct expander *expander, const uint8_t *data, size_t len, uint8_t *out,
                size_t size, struct fault *fault);
void expander_free(struct expander *expander);

#endif
