/* The three agent drivers, through the decoder. The input is a transcript, with a mark before each
 * record: "S" spawned, whose meta names the agent, ">" stdin, "<" stdout, "-" stdout with no end of
 * line, "!" stderr, "#" a note, "G" a gap, "X" exited. At "y" or "n" the host answers the oldest
 * request, and at "g", "p" or "i" it greets, prompts or interrupts, in the driver's own words.
 *
 * Events must be well formed, come in turns, and not depend on how the records are cut. Whatever
 * the agent has said, all that a driver writes to it must be lines of JSON. */
#include "host/agent/session/decoder.h"
#include "tests/fuzz/fuzz.h"

#define NONCE    "0123456789abcdef0123456789abcdef"
#define CUTS_MAX 3
#define LINE_SPACE                                                                                 \
    (64 * KIB) /* of offsets, so that a line's place is the same however it is cut                 \
                */

struct reading {
    gw_decoder *decoder;
    uint64_t offset;
    uint64_t cuts; /* 0 for whole lines */
    bool in_turn;
    struct buf story;
};

/* ---- Events ---- */

static void check_order(struct reading *reading, const gw_event *event)
{
    if (event->type == GW_EVENT_TURN_START || event->type == GW_EVENT_TURN_END) {
        REQUIRE(reading->in_turn == (event->type == GW_EVENT_TURN_END));
        reading->in_turn = !reading->in_turn;
    }
    REQUIRE(event->type != GW_EVENT_STEER || reading->in_turn);
    REQUIRE(event->type != GW_EVENT_EXIT || !reading->in_turn);
}

static void check_event(const gw_event *event)
{
    gw_event_type type = event->type;
    REQUIRE(strcmp(gw_event_type_name(type), "unknown") != 0 && event->job);
    REQUIRE(!event->text || event->text[event->text_len] == '\0');
    if (type == GW_EVENT_TEXT || type == GW_EVENT_REASONING || type == GW_EVENT_RAW)
        REQUIRE(event->text && event->text_len);
    if (type == GW_EVENT_TOOL_CALL || type == GW_EVENT_TOOL_RESULT)
        REQUIRE(event->call_id && event->name && event->kind);
    if (type == GW_EVENT_APPROVAL_REQUEST || type == GW_EVENT_TOOL_REQUEST)
        REQUIRE(event->id && event->name && event->kind && event->json);
    if (type == GW_EVENT_TURN_END)
        REQUIRE(event->text && event->usage && event->failed == (event->error != NULL) &&
                event->failed == (event->outcome != GW_TURN_COMPLETED));
}

static void tell(struct reading *reading, gw_event event)
{
    if (event.type >= GW_EVENT_APPROVAL_REQUEST && event.type <= GW_EVENT_TOOL_REQUEST)
        event.id = NULL; /* it counts the bytes of the record before the end of the line */
    char *json = gw_event_json(&event);
    REQUIRE(json && !strchr(json, '\n') && is_json(json, strlen(json)));
    buf_add_text(&reading->story, json);
    free(json);
}

static void feed(struct reading *reading, gw_record_type type, struct input bytes)
{
    char *data = calloc(1, bytes.len + 1);
    const gw_record record = {.type = type,
                              .offset = reading->offset,
                              .next = reading->offset + LINE_SPACE,
                              .data = memcpy(data, bytes.data, bytes.len),
                              .len = bytes.len};
    gw_decoder_feed(reading->decoder, &record);
    const gw_event *event;
    gw_code code;
    while ((code = gw_decoder_next(reading->decoder, &event, NULL)) == GW_OK) {
        check_event(event);
        check_order(reading, event);
        tell(reading, *event);
    }
    REQUIRE(code == GW_AGAIN);
    free(data);
}

static void feed_stream(struct reading *reading, gw_record_type type, struct input bytes)
{
    for (size_t i = 0; reading->cuts && i < CUTS_MAX; i++)
        feed(reading, type, take_some(&bytes, &reading->cuts));
    feed(reading, type, bytes);
}

/* ---- What the host says ---- */

static void write_lines(gw_decoder *decoder, uint8_t mark, struct buf *out)
{
    static const gw_tool tool = {.name = "add", .description = "Adds."};
    static const gw_tool *const tools[] = {&tool, NULL};
    static const gw_agent_options options = {.model = "m", .tools = tools, .mcp_servers = "{}"};
    static const struct cli_launch launch = {.options = &options, .cwd = "/work"};
    const struct driver *driver = decoder->driver;
    const struct conversation *talk = &decoder->talk;
    const struct cli_request *request = LIST_HEAD_ITEM(struct cli_request, &talk->requests, link);

    if (mark == 'g')
        driver->greet(talk, &launch, out);
    else if (mark == 'p')
        driver->prompt(talk, &launch, &(struct prompt){.text = "go", .nonce = NONCE}, out);
    else if (mark == 'i')
        driver->interrupt(talk, NONCE, out);
    else if (request)
        driver->answer(request, &launch, &(struct cli_answer){.yes = mark == 'y', .text = "so"},
                       out);
}

static void speak(struct reading *reading, uint8_t mark)
{
    struct buf out = {0};
    write_lines(reading->decoder, mark, &out);
    const struct input all = {(const uint8_t *)buf_text(&out), out.len};
    REQUIRE(!out.failed && (!out.len || out.data[out.len - 1] == '\n'));
    for (struct input lines = all; lines.len;) {
        struct input line = take_until(&lines, '\n');
        REQUIRE(is_json((const char *)line.data, line.len));
    }
    feed_stream(reading, GW_RECORD_STDIN, all);
    buf_free(&out);
}

/* ---- A transcript ---- */

static void take_line(struct reading *reading, struct input *lines)
{
    static const char marks[] = "S#GX><-!";
    static const gw_record_type types[] = {GW_RECORD_SPAWNED, GW_RECORD_NOTE,  GW_RECORD_GAP,
                                           GW_RECORD_EXITED,  GW_RECORD_STDIN, GW_RECORD_STDOUT,
                                           GW_RECORD_STDOUT,  GW_RECORD_STDERR};
    uint8_t mark = take_u8(lines);
    struct input ahead = *lines;
    struct input ended = take(lines, take_until(&ahead, '\n').len + 1);
    struct input bare = {ended.data, excess(ended.len, 1)};
    const char *found = memchr(marks, mark, strlen(marks));

    reading->offset += LINE_SPACE;
    reading->in_turn &= mark != 'S';
    if (found && found < strchr(marks, '>'))
        feed(reading, types[found - marks], bare);
    else if (found)
        feed_stream(reading, types[found - marks], mark == '-' ? bare : ended);
    else if (reading->decoder->driver && memchr("yngpi", mark, 5))
        speak(reading, mark);
}

static void check_status(struct reading *reading)
{
    const gw_agent_status *status = gw_decoder_describe(reading->decoder);
    REQUIRE(status->state != GW_AGENT_WORKING || reading->in_turn);
    for (const gw_event *const *request = status->requests; *request; request++)
        check_event(*request);
    for (const gw_event *const *call = status->calls; *call; call++)
        check_event(*call);

    struct buf checkpoint = {0};
    conversation_save(&reading->decoder->talk, &checkpoint, NULL, true);
    REQUIRE(is_json(checkpoint.data, checkpoint.len));
    buf_add(&reading->story, checkpoint.data, checkpoint.len);
    buf_free(&checkpoint);
}

static struct buf read_transcript(struct input lines, uint64_t cuts)
{
    struct reading reading = {.cuts = cuts};
    REQUIRE(gw_decoder_new(&reading.decoder, NULL) == GW_OK);
    while (lines.len)
        take_line(&reading, &lines);
    check_status(&reading);
    gw_decoder_free(reading.decoder);
    return reading.story;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    struct buf whole = read_transcript((struct input){data, len}, 0);
    struct buf cut = read_transcript((struct input){data, len}, len + 1);
    REQUIRE(same_bytes(whole.data, whole.len, cut.data, cut.len));
    buf_free(&whole);
    buf_free(&cut);
    return 0;
}
