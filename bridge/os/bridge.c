#include "bridge/os/bridge.h"

#include "bridge/os/system.h"

struct bridge bridge;

uint64_t wall_clock_us(void)
{
    return read_clock_us(CLOCK_REALTIME);
}
