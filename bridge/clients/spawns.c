#include "bridge/clients/spawns.h"

#include <stdlib.h>
#include <string.h>

#include "bridge/os/system.h"

#define PLACES     1024
#define KEY_DIGITS 16

/* Two clients with one key would only make each other doubt more spawns. */
struct place {
    _Atomic uint64_t key;
    _Atomic uint64_t since; /* changes whenever the place starts afresh */
    _Atomic uint64_t last;
};

static struct spawn_table {
    uint64_t taken, last_since;
    struct place places[PLACES];
} * table;

bool spawns_prepare(struct fault *fault)
{
    return (table = map_for_forks(sizeof *table)) ||
           fault_set_errno(fault, errno, "cannot set the process up");
}

static uint64_t key_of(const struct client *client)
{
    char digits[KEY_DIGITS + 1] = "";
    return strtoull(memcpy(digits, client->id, KEY_DIGITS), NULL, 16);
}

static struct place *find(uint64_t key)
{
    for (size_t i = 0; i < min_u64(table->taken, PLACES); i++)
        if (table->places[i].key == key)
            return &table->places[i];
    return NULL;
}

/* In this order, a crash between two steps misleads nobody. */
static struct place *take_oldest(uint64_t key)
{
    struct place *place = &table->places[table->taken++ % PLACES];
    table->last_since = max_u64(table->last_since + 1, wall_clock_us());
    place->since = table->last_since;
    place->last = 0;
    place->key = key;
    return place;
}

void spawns_put(struct buf *out, const struct client *client)
{
    if (!table || !client->id[0])
        return;
    const struct place *place = find(key_of(client));
    if (!place)
        place = take_oldest(key_of(client));
    json_open_object(out, "spawns");
    json_put_u64(out, "since", place->since);
    json_put_u64(out, "last", place->last);
    json_close_object(out);
}

void spawns_note(const struct rpc *rpc, uint64_t request)
{
    const struct client *client = table ? client_find(rpc->client) : NULL;
    struct place *place = client && client->id[0] ? find(key_of(client)) : NULL;
    if (place)
        place->last = max_u64(place->last, request);
}
