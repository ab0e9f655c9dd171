#ifndef GANGWAY_AGENT_H
#define GANGWAY_AGENT_H

#include "client.h"

#endif
