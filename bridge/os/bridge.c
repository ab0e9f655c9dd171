#include "bridge/os/bridge.h"

struct bridge bridge;
