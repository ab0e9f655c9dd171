#ifndef GANGWAY_FILES_H
#define GANGWAY_FILES_H

#include "client.h"

#endif
