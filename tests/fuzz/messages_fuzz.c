/* The mux, with a peer that may say anything. Each line of the input is one step: a letter for what
 * the peer, the link, the clock or the mux's owner does, and then a byte for each of its numbers.
 *
 * Messages and bytes must arrive once and in order, nothing may be sent beyond its credit, the
 * budget must come back, and none of it may depend on how the frames are cut. */
#include <inttypes.h>

#include "protocol/wire/mux.h"
#include "tests/fuzz/fuzz.h"

#define STREAMS     4
#define PING_MS     1000
#define BUDGET_SIZE (256 * KIB)
#define AMOUNT_MAX  (15 << 13)
#define PERIOD      251
#define STEPS_MAX   200

enum { KIND_DATA = 1, KIND_CREDIT = 2, CREDIT_LEN = 32 };

struct trial {
    struct mux mux;
    struct budget budget;
    struct stream streams[STREAMS];
    uint64_t delivered[STREAMS], last_seq;
    bool forged;        /* a raw frame has come, so a stream may hold anything */
    bool broken;        /* how much of an offending frame takes effect does depend on the cuts */
    uint64_t cuts;      /* 0 for whole frames */
    struct buf sending; /* the message that the mux has half sent */
    struct buf story;
};

/* Every stream carries this, over and over. */
static uint8_t pattern[PERIOD + FRAME_MAX];
static uint8_t space[STREAM_HEADER_LEN + FRAME_MAX];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)(i % PERIOD);
    return 0;
}

static bool is_pattern(const uint8_t *data, uint64_t offset, size_t len)
{
    return memcmp(data, pattern + offset % PERIOD, len) == 0;
}

/* '0' is none, '1' is one, and each further 16 doubles it. */
static size_t take_amount(struct input *args)
{
    uint8_t code = (uint8_t)(take_u8(args) - '0');
    return min_u64((size_t)(code & 15) << (code >> 4), AMOUNT_MAX);
}

/* '0' is `base` itself. */
static uint64_t take_near(struct input *args, uint64_t base)
{
    return base + (uint64_t)(int8_t)(take_u8(args) - '0');
}

static void tell(struct trial *trial, const void *data, size_t len)
{
    if (!trial->broken)
        buf_add(&trial->story, data, len);
}

/* ---- The owner ---- */

static void on_message(struct mux *mux, uint64_t seq, struct json message)
{
    struct trial *trial = CONTAINER_OF(mux, struct trial, mux);
    REQUIRE(json_type(message) == JSON_OBJECT && (seq == 0 || seq > trial->last_seq));
    trial->last_seq = max_u64(trial->last_seq, seq);
    size_t len;
    const char *source = json_source(message, &len);
    tell(trial, source, len);
}

static void on_wake(struct mux *mux)
{
    (void)mux;
}

static void on_bytes(struct stream *stream, const uint8_t *data, size_t len)
{
    struct trial *trial = CONTAINER_OF(stream->mux, struct trial, mux);
    REQUIRE(trial->forged || is_pattern(data, trial->delivered[stream->id], len));
    trial->delivered[stream->id] += len;
    REQUIRE(trial->delivered[stream->id] == stream->position);
}

/* Streams 0 and 1 send, 2 receives into its own buffer, and 3 has its bytes delivered. */
static bool sends(const struct stream *stream)
{
    return stream->id < 2;
}

static void reopen(struct trial *trial, struct stream *stream, uint64_t offset)
{
    static const struct stream_ops delivering = {.deliver = on_bytes};
    uint32_t id = (uint32_t)(stream - trial->streams);
    stream_close(stream, NULL);
    stream_open(stream, &trial->mux, id, id < 2 ? STREAM_SENDS : STREAM_RECEIVES, offset,
                id == 3 ? &delivering : NULL);
    trial->delivered[id] = offset;
}

static void use(struct trial *trial, struct stream *stream, size_t len)
{
    uint64_t from = stream->consumed;
    if (sends(stream)) {
        len = min_u64(len, stream_room(stream));
        REQUIRE(stream_write(stream, pattern + stream->ring.end % PERIOD, len));
    } else if (stream->id == 3) {
        stream_consume(stream, from + len);
    } else if (stream->ring.data) {
        size_t got = stream_read(stream, space, len);
        REQUIRE(got == min_u64(len, stream->position - from));
        REQUIRE(trial->forged || is_pattern(space, from, got));
    }
}

static void act_on_stream(struct trial *trial, uint8_t step, struct input args)
{
    struct stream *stream = &trial->streams[take_u8(&args) % STREAMS];
    size_t amount = take_amount(&args);
    if (step == 'o')
        reopen(trial, stream, (uint64_t)amount << take_u8(&args) % 40);
    else if (step == 'u')
        use(trial, stream, amount);
    else if (step == 'e' && sends(stream))
        stream_end(stream, stream->ring.end);
    else if (step == 'w' && !sends(stream))
        stream_want_window(stream, 4 * amount);
    else if (step == 'x')
        stream_close(stream, NULL);
}

/* ---- The link ---- */

static void reconnect(struct trial *trial)
{
    mux_disconnect(&trial->mux);
    buf_clear(&trial->sending);
    mux_connect(&trial->mux);
}

static void check_data(struct trial *trial, const struct frame *frame)
{
    const struct stream *stream = &trial->streams[load_u32(frame->data + 4)];
    uint64_t offset = load_u64(frame->data + 8);
    size_t len = frame->len - STREAM_HEADER_LEN;
    REQUIRE(sends(stream) && offset >= stream->consumed && offset + len <= stream->limit);
    REQUIRE(is_pattern(frame->data + STREAM_HEADER_LEN, offset, len));
}

static void drain(struct trial *trial, size_t size, unsigned frames)
{
    for (struct frame frame; frames-- && mux_poll(&trial->mux, space, size, &frame);) {
        REQUIRE(frame.len <= size && frame.first == (trial->sending.len == 0));
        if (frame.kind == FRAME_BINARY && frame.data[0] == KIND_DATA)
            check_data(trial, &frame);
        if (frame.kind == FRAME_TEXT)
            buf_add(&trial->sending, frame.data, frame.len);
        if (frame.kind == FRAME_TEXT && frame.last) {
            REQUIRE(is_json(trial->sending.data, trial->sending.len));
            buf_clear(&trial->sending);
        }
        tell(trial, frame.data, min_u64(frame.len, CREDIT_LEN));
    }
}

static void feed(struct trial *trial, enum frame_kind kind, const void *data, size_t len)
{
    struct input rest = {data, len};
    const char *violation = NULL;
    for (bool first = true; !violation && (first || rest.len); first = false) {
        bool is_cut = trial->cuts && kind != FRAME_PONG && len - rest.len < 2 * CREDIT_LEN;
        struct input piece = is_cut ? take_some(&rest, &trial->cuts) : take(&rest, len);
        violation = mux_feed(&trial->mux,
                             &(struct frame){kind, piece.data, piece.len, first, rest.len == 0});
    }
    if (violation) {
        tell(trial, violation, strlen(violation));
        trial->broken |= kind == FRAME_BINARY;
        reconnect(trial);
    }
}

/* ---- The peer ---- */

static const struct stream *put_header(struct trial *trial, uint8_t kind, struct input *args)
{
    uint32_t id = take_u8(args) % STREAMS;
    store_u32(space, (uint32_t)kind << 24);
    store_u32(space + 4, id);
    store_u64(space + 8, take_near(args, trial->streams[id].position));
    return &trial->streams[id];
}

static void send_data(struct trial *trial, struct input args)
{
    put_header(trial, KIND_DATA, &args);
    size_t len = take_amount(&args);
    memcpy(space + STREAM_HEADER_LEN, pattern + load_u64(space + 8) % PERIOD, len);
    feed(trial, FRAME_BINARY, space, STREAM_HEADER_LEN + len);
}

static void send_credit(struct trial *trial, struct input args)
{
    const struct stream *stream = put_header(trial, KIND_CREDIT, &args);
    store_u64(space + 16, stream->consumed + take_amount(&args));
    store_u64(space + 24, stream->position + take_amount(&args));
    feed(trial, FRAME_BINARY, space, CREDIT_LEN);
}

static void send_numbered(struct trial *trial, struct input args)
{
    struct buf text = {0};
    buf_printf(&text, "{\"seq\":%" PRIu64 ",", take_near(&args, trial->mux.received_seq + 1));
    buf_add(&text, args.data, args.len);
    feed(trial, FRAME_TEXT, text.data, text.len);
    buf_free(&text);
}

static void send_pong(struct trial *trial, struct input args)
{
    store_u64(space, trial->mux.now - take_amount(&args));
    feed(trial, FRAME_PONG, space, sizeof(uint64_t));
}

/* ---- A trial ---- */

static void take_step(struct trial *trial, struct input args)
{
    struct mux *mux = &trial->mux;
    uint8_t step = take_u8(&args);
    size_t size;
    switch (step) {
    case 'T':
    case 'B':
        trial->forged |= step == 'B';
        feed(trial, step == 'T' ? FRAME_TEXT : FRAME_BINARY, args.data, args.len);
        break;
    case 'N':
        send_numbered(trial, args);
        break;
    case 'D':
        send_data(trial, args);
        break;
    case 'C':
        send_credit(trial, args);
        break;
    case 'P':
        send_pong(trial, args);
        break;
    case 't':
        mux_advance(mux, mux->clock + take_amount(&args) - take_amount(&args));
        break;
    case 'p':
        size = 64 + take_amount(&args);
        drain(trial, size, take_u8(&args) % 16);
        break;
    case 'm':
        REQUIRE(mux_send(mux, "a name that is long enough to fill the smallest frame", NULL));
        break;
    case 'r':
        reconnect(trial);
        break;
    default:
        act_on_stream(trial, step, args);
    }
}

static void check_state(struct trial *trial)
{
    size_t shares = 0;
    for (const struct stream *stream = trial->streams; stream < trial->streams + STREAMS;
         stream++) {
        REQUIRE(stream->consumed <= stream->position || stream->peer_closed);
        REQUIRE(stream->position <= stream->limit);
        if (!sends(stream) && stream_is_open(stream))
            REQUIRE(stream->limit - stream->consumed <= WINDOW_MIN + stream->window_share);
        shares += stream->window_share;
        const uint64_t state[] = {stream->consumed, stream->position, stream->limit, stream->end};
        tell(trial, state, sizeof state);
    }
    REQUIRE(shares + trial->budget.left == BUDGET_SIZE && !trial->mux.failed);
    REQUIRE(mux_timeout(&trial->mux) <= PING_MS);
}

static struct buf run_trial(struct input steps, uint64_t cuts)
{
    static const struct mux_ops ops = {.message = on_message, .wake = on_wake};
    struct trial trial = {.budget.left = BUDGET_SIZE, .cuts = cuts};
    mux_init(&trial.mux, &ops, &trial.budget, PING_MS, 0);
    mux_connect(&trial.mux);
    for (size_t i = 0; i < STREAMS; i++)
        reopen(&trial, &trial.streams[i], 0);

    for (size_t i = 0; i < STEPS_MAX && steps.len; i++) {
        take_step(&trial, take_until(&steps, '\n'));
        check_state(&trial);
    }
    mux_reset(&trial.mux, NULL);
    for (size_t i = 0; i < STREAMS; i++)
        stream_close(&trial.streams[i], NULL);
    REQUIRE(trial.budget.left == BUDGET_SIZE && trial.mux.stream_count == 0);
    buf_free(&trial.sending);
    return trial.story;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct buf whole = run_trial((struct input){data, len}, 0);
    struct buf cut = run_trial((struct input){data, len}, len + 1);
    REQUIRE(same_bytes(whole.data, whole.len, cut.data, cut.len));
    buf_free(&whole);
    buf_free(&cut);
    return 0;
}
