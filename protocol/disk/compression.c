#include "protocol/disk/compression.h"

#include <zstd.h>

#include "protocol/wire/mux_state.h"

#define WINDOW_LOG_MAX 21 /* bounds the memory that a sender can make its receiver take */

/* ---- Whether, and how hard ---- */

#define NEAR_MS 2 /* a round trip within one machine, or one room */

/* Each that is compressed takes a few MiB at both ends, so a crowd goes as it is. */
#define STREAMS_MAX 32

/* Bytes in a millisecond. The thorough level only just fills a link of the first rate. A near link
 * that shows the second is better than 100 Mbit/s, and so at least as fast as a disk. */
#define THOROUGH_RATE_MAX (5 * KIB)
#define NEAR_RATE_MAX     (14 * KIB)

int compression_level(const struct stream *stream)
{
    const struct mux *mux = stream->mux;
    if (!mux || mux->stream_count > STREAMS_MAX)
        return LEVEL_NONE;
    uint64_t rate = stream_rate(stream);
    if (mux->round_trip > 0 && mux->round_trip <= NEAR_MS)
        return rate > NEAR_RATE_MAX ? LEVEL_NONE : LEVEL_FAST;
    return rate > THOROUGH_RATE_MAX ? LEVEL_FAST : LEVEL_THOROUGH;
}

#define SAMPLE_LEN    (4 * KIB)
#define SAMPLE_SLICES 128

/* In random bytes, one pair in 256 is alike. A twentieth of text among them makes that 4% more. */
bool is_worth_compressing(const uint8_t *data, size_t len)
{
    if (len < SAMPLE_LEN)
        return false;
    uint16_t seen[256] = {0};
    size_t alike = 0, pairs = SAMPLE_LEN * (SAMPLE_LEN - 1) / 2;
    for (size_t slice = 0; slice < SAMPLE_SLICES; slice++)
        for (size_t i = 0; i < SAMPLE_LEN / SAMPLE_SLICES; i++)
            alike += seen[data[slice * (len / SAMPLE_SLICES) + i]]++;
    return alike > pairs / 256 * 103 / 100;
}

/* ---- Compressing ---- */

static bool lacks_memory(struct fault *fault)
{
    return fault_set(fault, FAULT_NO_MEMORY, "no memory for a transfer");
}

/* A level holds for a whole frame, so a new one takes effect after this run has ended that. */
size_t compress_run(struct compressor *compressor, int level, const uint8_t *data, size_t len,
                    uint8_t *out, struct fault *fault)
{
    if (!compressor->context && !(compressor->context = ZSTD_createCCtx()))
        return lacks_memory(fault);
    if (compressor->level == LEVEL_NONE) {
        (void)ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, level);
        compressor->level = level;
    }
    bool ends_frame = level != compressor->level;
    if (ends_frame)
        compressor->level = LEVEL_NONE;
    ZSTD_inBuffer from = {data, len, 0};
    ZSTD_outBuffer to = {out, len + COMPRESSION_MARGIN, 0};
    size_t left = ZSTD_compressStream2(compressor->context, &to, &from,
                                       ends_frame ? ZSTD_e_end : ZSTD_e_flush);
    return left == 0 ? to.pos : lacks_memory(fault);
}

void compressor_free(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
    *compressor = (struct compressor){0};
}

/* ---- Expanding ---- */

bool expand_run(struct expander *expander, const uint8_t *data, size_t len, uint8_t *out,
                size_t size, struct fault *fault)
{
    if (!expander->context) {
        if (!(expander->context = ZSTD_createDCtx()))
            return lacks_memory(fault);
        (void)ZSTD_DCtx_setParameter(expander->context, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
    }
    ZSTD_inBuffer from = {data, len, 0};
    ZSTD_outBuffer to = {out, size + 1, 0};
    size_t result = 0;
    while (!ZSTD_isError(result) && from.pos < len && to.pos <= size)
        result = ZSTD_decompressStream(expander->context, &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return lacks_memory(fault);
    if (to.pos > size)
        return fault_set(fault, FAULT_CORRUPT, "a transfer expands past its stated size");
    return (!ZSTD_isError(result) && to.pos == size) ||
           fault_set(fault, FAULT_CORRUPT,
                     "a transfer was damaged on its way (it cannot be expanded); try it again");
}

void expander_free(struct expander *expander)
{
    ZSTD_freeDCtx(expander->context);
    expander->context = NULL;
}
