/* The bridge behind its WebSocket: the mux, the clients, the dispatch table and every operation but
 * bridge.stop, for real, in the cell. An input is a script of peer.h's lines, and of these:
 *
 *   as N         the client that speaks from here on: see `cast`
 *   connect      again, displacing its connection; any other line connects only if need be
 *   drop [TEXT]  loses the connection, perhaps in the middle of a message
 *   wait         until no thread or process has anything left to do
 *   sleep MS     moves the bridge's clock on
 *
 * Afterwards every request must get its one answer, and all that was taken must come back.
 * With GANGWAY_FUZZ_TRACE set, the conversation is printed. */
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "bridge/clients/dispatch.h"
#include "bridge/clients/tokens.h"
#include "bridge/files/work.h"
#include "bridge/jobs/journal/store.h"
#include "bridge/jobs/process/run.h"
#include "bridge/jobs/recovery.h"
#include "bridge/jobs/registry.h"
#include "bridge/os/bridge.h"
#include "bridge/serve.h"
#include "protocol/base/encoding.h"
#include "tests/fuzz/cell/cell.h"
#include "tests/fuzz/cell/jobs.h"
#include "tests/fuzz/cell/visitor.h"

#define BUDGET       (512 * KIB) /* these three are small, so that a short script reaches them */
#define JOB_QUOTA    (256 * KIB)
#define TOTAL_QUOTA  (512 * KIB)
#define LINES_MAX    100
#define SLEEP_MAX_MS (25 * 60 * MINUTE_MS)
#define PATIENCE_S   60

static const struct role {
    const char *secret, *id, *scope;
} cast[] = {
    {"owner", "first", "owner"},
    {"restricted", "first", "restricted"},
    {"observer", "first", "observer"},
    {"owner", "second", "owner"},
    {"owner", "", "owner"},
    {"guest", "first", NULL}, /* until a script adds its token */
};

static struct visitor visitors[COUNT_OF(cast)];
static struct visitor janitor = {.secret = "janitor", .id = ""};
static size_t descriptors_at_rest, tasks_at_rest;
static _Atomic uint64_t skipped_ms;

/* ---- Time ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names. */
int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int status = __real_clock_gettime(clock, now);
    if (status == 0 && clock != CLOCK_REALTIME) {
        uint64_t ns = (uint64_t)now->tv_nsec + skipped_ms % SECOND_MS * 1000000;
        now->tv_sec += (time_t)(skipped_ms / SECOND_MS + ns / 1000000000);
        now->tv_nsec = (long)(ns % 1000000000);
    }
    return status;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool has_events(int timeout_ms)
{
    return poll(&(struct pollfd){uv_backend_fd(bridge.loop), POLLIN, 0}, 1, timeout_ms) != 0;
}

static bool turn(void)
{
    uv_run(bridge.loop, UV_RUN_NOWAIT);
    bool has_heard = visitor_listen(&janitor);
    for (size_t i = 0; i < COUNT_OF(visitors); i++)
        has_heard |= visitor_listen(&visitors[i]);
    return has_heard || has_events(0) || uv_backend_timeout(bridge.loop) == 0;
}

static bool is_quiet(void)
{
    if (turn())
        return false;
    bool others_are_busy = cell_take_census().busy > 0;
    return !has_events(others_are_busy ? 1 : 0) && !others_are_busy;
}

/* Who is awake is asked twice, since one may wake another that the census has already passed. */
static void settle(void)
{
    time_t began = time(NULL);
    for (int quiet_rounds = 0; quiet_rounds < 2;) {
        REQUIRE(time(NULL) - began < PATIENCE_S);
        quiet_rounds = is_quiet() ? quiet_rounds + 1 : 0;
    }
}

/* In steps, since an alarm takes no notice of a jump. */
static void sleep_for(uint64_t ms)
{
    for (int steps = 0; ms > 0 && steps < 200; steps++) {
        int timeout = uv_backend_timeout(bridge.loop);
        uint64_t step = timeout < 0 ? ms : min_u64(ms, (uint64_t)timeout);
        skipped_ms += step;
        ms -= step;
        turn();
    }
}

/* ---- The script ---- */

static void admit(const char *secret, const char *scope)
{
    uint8_t hash[SHA256_LEN];
    char hex[2 * SHA256_LEN + 1];
    struct fault fault;
    sha256_of(secret, strlen(secret), hash);
    hex_encode(hash, sizeof hash, hex);
    REQUIRE(tokens_add(hex, scope, &fault));
}

static void begin(void)
{
    struct fault fault;
    REQUIRE(recover_jobs(&fault));
    for (size_t i = 0; i < COUNT_OF(cast); i++) {
        visitors[i] = (struct visitor){.secret = cast[i].secret, .id = cast[i].id};
        if (cast[i].scope)
            admit(cast[i].secret, cast[i].scope);
    }
}

static void play(struct input script)
{
    struct visitor *speaker = visitors;
    for (int lines = 0; script.len > 0 && lines < LINES_MAX; lines++) {
        struct input line = take_until(&script, '\n');
        if (take_word(&line, "as"))
            speaker = &visitors[take_number(&line) % COUNT_OF(visitors)];
        else if (take_word(&line, "connect"))
            visitor_connect(speaker);
        else if (take_word(&line, "drop"))
            visitor_break_off(speaker, line.len % 2 ? FRAME_BINARY : FRAME_TEXT, line);
        else if (take_word(&line, "wait"))
            settle();
        else if (take_word(&line, "sleep"))
            sleep_for(min_u64(take_number(&line), SLEEP_MAX_MS));
        else if (speaker->peer.far || visitor_connect(speaker))
            peer_perform(&speaker->peer, line);
    }
}

/* ---- Clearing up, by the protocol's own means ---- */

static void await(bool (*is_done)(void))
{
    time_t began = time(NULL);
    for (turn(); !is_done(); sleep_for(5)) {
        bool all_comes_to_rest = time(NULL) - began < PATIENCE_S;
        REQUIRE(all_comes_to_rest);
        if (!turn() && !is_done())
            (void)has_events(1);
    }
}

static void close_streams(struct visitor *visitor)
{
    struct peer *peer = &visitor->peer;
    if (visitor->conversation && !peer->far)
        visitor_connect(visitor);
    for (const struct stream *stream;
         peer->far && (stream = LIST_HEAD_ITEM(struct stream, &peer->far->streams, in_mux));)
        peer_say(peer, "{\"op\":\"close\",\"stream\":%" PRIu32 "}", stream->id);
}

static void undo(struct buf *lines)
{
    for (struct input rest = {(const uint8_t *)lines->data, lines->len}; rest.len > 0;)
        peer_perform(&janitor.peer, take_until(&rest, '\n'));
    buf_free(lines);
}

static void remove_jobs(void)
{
    struct buf jobs = {0};
    jobs_put_state(&jobs);
    for (const char *line = buf_text(&jobs); *line; line = strchr(line, '\n') + 1)
        peer_say(&janitor.peer, "{\"op\":\"job.remove\",\"grace_ms\":0,\"job\":\"%.*s\"}",
                 (int)strcspn(line, " "), line);
    buf_free(&jobs);
}

static void revoke_tokens(void)
{
    struct json_doc doc = {0};
    peer_say(&janitor.peer, "{\"op\":\"token.list\"}");
    visitor_listen(&janitor);
    struct buf *list = &janitor.last_reply;
    JSON_EACH (token,
               json_get(json_parse(&doc, list->data, list->len, MESSAGE_DEPTH_MAX), "tokens"))
        if (!json_is_true(json_get(token, "own")))
            peer_say(&janitor.peer, "{\"op\":\"token.revoke\",\"id\":\"%s\"}",
                     json_text(json_get(token, "id")));
    json_doc_free(&doc);
}

static bool all_is_answered(void)
{
    for (size_t i = 0; i < COUNT_OF(visitors); i++)
        if (visitors[i].peer.far && visitors[i].questions.len > 0)
            return false;
    return janitor.questions.len == 0;
}

static bool all_is_returned(void)
{
    return list_is_empty(&registry) && bridge.loop->active_reqs.count == 0 &&
           cell_take_census().tasks <= tasks_at_rest && !turn() && bridge.budget.left == BUDGET &&
           store_total_size() == 0 && cell_count_descriptors() == descriptors_at_rest;
}

static void clear_up(void)
{
    admit(janitor.secret, "owner");
    REQUIRE(visitor_connect(&janitor));
    for (size_t i = 0; i < COUNT_OF(visitors); i++) {
        close_streams(&visitors[i]);
        undo(&visitors[i].undo);
    }
    remove_jobs();
    await(all_is_answered);
    revoke_tokens();
    visitor_disconnect(&janitor);
    visitor_forget(&janitor);
    for (size_t i = 0; i < COUNT_OF(visitors); i++)
        visitor_forget(&visitors[i]);
    REQUIRE(clients_stream_count() == 0);
    await(all_is_returned);
    cell_empty("/work");
    cell_empty("/state");
}

static void run(struct input script)
{
    begin();
    play(script);
    clear_up();
}

/* ---- Starting ---- */

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

/* As serve() does, less the port, the log's thread, and files_start(), whose handler at exit would
 * run outside the cell. */
static void set_up(void)
{
    static uv_work_t first_work;
    struct fault fault;
    bridge = (struct bridge){
        .loop = uv_default_loop(),
        .directory = "/work",
        .state_dir = "/state",
        .program = "/keeper",
        .budget.left = BUDGET,
        .job_quota = JOB_QUOTA,
        .total_quota = TOTAL_QUOTA,
        .open_files_limit = 64,
    };
    REQUIRE(bridge.loop && runs_start(&fault));
    work_init();
    dispatch_start(served_ops);
    REQUIRE(setenv("UV_THREADPOOL_SIZE", "2", 1) == 0);
    REQUIRE(uv_queue_work(bridge.loop, &first_work, do_nothing, NULL) == 0);
    settle();
    descriptors_at_rest = cell_count_descriptors();
    tasks_at_rest = cell_take_census().tasks;
}

static char keeper[PATH_MAX], inmate[PATH_MAX];

/* A keeper has to be static, so it is the plain build's bridge. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    char *folder = realpath("/proc/self/exe", NULL);
    REQUIRE(folder);
    *strrchr(folder, '/') = '\0';
    (void)snprintf(keeper, sizeof keeper, "%s/../../gangway-bridge", folder);
    (void)snprintf(inmate, sizeof inmate, "%s/inmate", folder);
    free(folder);
    visitors_are_traced = getenv("GANGWAY_FUZZ_TRACE") != NULL;
    return setvbuf(stdout, NULL, _IOLBF, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct guest guests[] = {{keeper, "/keeper"}, {inmate, "/bin/inmate"}, {0}};
    static const struct cell cell = {guests, set_up, run};
    cell_run(&cell, data, len);
    return 0;
}
