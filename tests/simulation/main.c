/* simulate FIRST COUNT: runs the schedules with seeds FIRST, FIRST + 1 and so on, then prints a
 * tally as JSON. At the first broken promise it names the seed and exits with 1. */
#include "tests/simulation/simulation.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STORM_STEPS_MAX 1500
#define CALM_ROUNDS_MAX 2000

/* SplitMix64. */
uint64_t below(struct world *world, uint64_t bound)
{
    uint64_t bits = world->random += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return (bits ^ bits >> 31) % bound;
}

uint64_t any_size(struct world *world, uint64_t max)
{
    uint64_t magnitudes = 64 - (uint64_t)__builtin_clzll(max);
    return 1 + below(world, max >> below(world, magnitudes));
}

void require(const struct world *world, bool holds, const char *complaint)
{
    if (holds)
        return;
    (void)fprintf(stderr, "seed %" PRIu64 ", at %" PRIu64 " ms: %s\n", world->seed, world->now,
                  complaint);
    _Exit(1);
}

static void take_turn(struct end *end)
{
    if (network_turn(end))
        workload_turn(end);
}

/* Anything may happen next, to either client. */
static void storm_step(struct world *world, uint64_t fault_odds)
{
    struct pair *pair = &world->pairs[below(world, COUNT_OF(world->pairs))];
    struct end *end = one_in(world, 2) ? &pair->client : &pair->bridge;
    if (one_in(world, fault_odds))
        network_fault(pair);
    else if (one_in(world, 6))
        world->now += any_size(world, world->ping_interval);
    else if (one_in(world, 2))
        take_turn(end);
    else if (pair->client.connection && !one_in(world, 4))
        network_deliver(end, pair->client.connection);
    else
        network_deliver(end, &pair->connections[below(world, CONNECTIONS_MAX)]);
}

/* The other client stands still meanwhile, with whatever share of the budget it holds. */
static void finish(struct pair *pair)
{
    struct world *world = pair->world;
    for (int round = 0; !workload_is_done(pair); round++) {
        require(world, round < CALM_ROUNDS_MAX, "the work did not finish on a sound link");
        take_turn(&pair->client);
        take_turn(&pair->bridge);
        for (size_t i = 0; i < CONNECTIONS_MAX; i++) {
            network_deliver(&pair->bridge, &pair->connections[i]);
            network_deliver(&pair->client, &pair->connections[i]);
        }
        world->now += 1 + below(world, world->ping_interval / 4);
    }
}

static void begin_pair(struct world *world, struct pair *pair, size_t budget)
{
    pair->world = world;
    pair->client.pair = pair->bridge.pair = pair;
    pair->client_budget.left = budget;
    pair->planned = 1 + below(world, OPERATIONS_MAX);
    list_init(&pair->client.flows);
    list_init(&pair->bridge.flows);
    network_init(&pair->client, &pair->client_budget);
    network_init(&pair->bridge, &world->bridge_budget);
}

static void end_pair(struct pair *pair, size_t budget)
{
    const struct mux *client = &pair->client.mux, *bridge = &pair->bridge.mux;
    require(pair->world, client->stream_count + bridge->stream_count == 0, "a stream stayed open");
    require(pair->world, pair->client_budget.left == budget, "a client's budget did not come back");
    mux_reset(&pair->client.mux, NULL);
    mux_reset(&pair->bridge.mux, NULL);
    network_free(pair);
}

static void run_schedule(uint64_t seed, struct tally *tally)
{
    struct world world = {.seed = seed, .random = seed * 0xD1342543DE82EF95, .tally = tally};
    size_t budget = one_in(&world, 4) ? 0 : below(&world, 16 * WINDOW_MIN);
    world.bridge_budget.left = budget;
    world.ping_interval = 50 + below(&world, 1000);
    for (size_t i = 0; i < COUNT_OF(world.pairs); i++)
        begin_pair(&world, &world.pairs[i], budget);

    uint64_t fault_odds = 8 + any_size(&world, 200);
    for (uint64_t steps = below(&world, STORM_STEPS_MAX); steps > 0; steps--)
        storm_step(&world, fault_odds);

    world.calm = true;
    for (size_t i = 0; i < COUNT_OF(world.pairs); i++) {
        finish(&world.pairs[i]);
        end_pair(&world.pairs[i], budget);
    }
    require(&world, world.bridge_budget.left == budget, "the bridge's budget did not come back");
}

static bool print_tally(uint64_t schedules, const struct tally *tally)
{
    struct buf out = {0};
    json_open_object(&out, NULL);
    json_put_u64(&out, "schedules", schedules);
    json_put_u64(&out, "operations", tally->operations);
    json_put_u64(&out, "bytes", tally->bytes);
    json_put_u64(&out, "connections", tally->connections);
    json_put_u64(&out, "late_connections", tally->late_connections);
    json_put_u64(&out, "cuts", tally->cuts);
    json_put_u64(&out, "cuts_in_frames", tally->cuts_in_frames);
    json_put_u64(&out, "lost_replies", tally->lost_replies);
    json_put_u64(&out, "stalls", tally->stalls);
    json_put_u64(&out, "silent_deaths", tally->silent_deaths);
    json_put_u64(&out, "clock_jumps", tally->clock_jumps);
    json_put_u64(&out, "freezes", tally->freezes);
    json_close_object(&out);
    bool printed = !out.failed && puts(out.data) >= 0;
    buf_free(&out);
    return printed;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: simulate FIRST-SEED COUNT\n", stderr);
        return 2;
    }
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    struct tally tally = {0};
    workload_prepare();
    for (uint64_t i = 0; i < count; i++)
        run_schedule(first + i, &tally);
    return print_tally(count, &tally) ? 0 : 1;
}
