#ifndef GANGWAY_SANDBOX_H
#define GANGWAY_SANDBOX_H

#include "client.h"

#endif
